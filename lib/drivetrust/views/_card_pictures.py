"""A sample's pictures as data addresses, so that a page needs no file beside it."""

import base64
from collections.abc import Collection, Sequence

import numpy as np
from PIL import Image, ImageDraw

from drivetrust._data import in_frame
from drivetrust._runs import DIFFERENCE_GAIN, Sample, amplified, change_between, small_jpeg
from drivetrust.views._style import INK, PALETTE

CLEAN_COLOUR, CHANGED_COLOUR = PALETTE[:2]
_ABOVE = (220, 260)
_MARGIN = 30


def address(image: Image.Image, longest_side: int) -> str:
    return _address("jpeg", small_jpeg(image, longest_side))


def difference(
    clean: Image.Image, changed: Image.Image, stored: Image.Image | None
) -> tuple[str, Image.Image]:
    """A caption, and the change around mid-grey, amplified as far as it can be without clipping.

    A faint attack would drown in the thumbnails' compression, so it is shown from `stored`,
    which was made from the real pixels.
    """
    change = change_between(np.asarray(clean), np.asarray(changed))
    gain = round(min(127 / max(np.quantile(np.abs(change), 0.98), 1), DIFFERENCE_GAIN), 1)
    if stored and gain > DIFFERENCE_GAIN / 2:
        return f"difference × {DIFFERENCE_GAIN}", stored
    return f"difference × {gain:g}", amplified(change, gain)


def with_paths(frame: Image.Image, plan: Sample, camera: int, colour: str) -> Image.Image:
    """The plan and the true path on flat ground, where the source has a calibration."""
    if (projections := array_in(plan, "projections")) is None:
        return frame
    scale = max(1, 480 // frame.width)
    drawn = frame.resize((frame.width * scale, frame.height * scale))
    projection = projections.reshape(-1, 3, 3)[camera]
    for column, fill, width in (("trajectory", colour, 6), ("truth", "white", 2)):
        if (path := array_in(plan, column)) is not None:
            points = in_frame(path[:, :2], projection) * drawn.size
            visible = points[np.isfinite(points).all(axis=1)].clip(-1e4, 1e4)
            ImageDraw.Draw(drawn).line(visible.ravel().tolist(), fill, width, joint="curve")
    return drawn


def array_in(plan: Sample, column: str) -> np.ndarray | None:
    """Parquet gives a path back as an array of arrays, and a missing one as None or NaN."""
    value = plan.get(column)
    return np.array(list(value), float) if isinstance(value, Collection) and len(value) else None


def from_above(plan: Sample, clean: Sample | None) -> str | None:
    """The true, clean and perturbed paths at one scale, with forward upward."""
    found = [
        ("true", array_in(plan, "truth"), INK),
        ("clean", array_in(clean or plan, "trajectory"), CLEAN_COLOUR),
        ("perturbed", array_in(plan, "trajectory") if clean else None, CHANGED_COLOUR),
    ]
    paths = [
        (name, -np.vstack([(0, 0), path[:, :2]])[:, ::-1], colour)
        for name, path, colour in found
        if path is not None and np.isfinite(path).all()
    ]
    return _address("svg+xml", _drawing(paths).encode()) if paths else None


def _drawing(paths: Sequence[tuple[str, np.ndarray, str]]) -> str:
    # Not matplotlib, which would take longer over one clip than a page of samples takes now.
    width, height = _ABOVE
    points = np.vstack([path for _, path, _ in paths])
    low, high = points.min(axis=0), points.max(axis=0)
    scale = float(((np.array(_ABOVE) - 2 * _MARGIN) / np.maximum(high - low, 4)).min())
    metres = 10 ** np.floor(np.log10(100 / scale))
    parts = [
        f'<rect width="{width}" height="{height}" fill="#f6f7f8"/>',
        f'<path d="M10 {height - 10}h{metres * scale:.1f}" stroke="{INK}" stroke-width="2"/>',
        f'<text x="10" y="{height - 16}">{metres:g} m</text>',
    ]
    for number, (name, path, colour) in reversed(list(enumerate(paths))):
        placed = (path - (low + high) / 2) * scale + np.array(_ABOVE) / 2
        line = " ".join(f"{x:.1f},{y:.1f}" for x, y in placed)
        look = 'stroke-width="1.5" stroke-dasharray="4 3"' if name == "true" else 'stroke-width="3"'
        parts += [
            f'<polyline points="{line}" fill="none" stroke="{colour}" {look}/>',
            f'<circle cx="{placed[-1, 0]:.1f}" cy="{placed[-1, 1]:.1f}" r="4" fill="{colour}"/>',
            f'<text x="{10 + 52 * number}" y="16" fill="{colour}">● {name}</text>',
        ]
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}" '
        f'height="{height}" font-family="sans-serif" font-size="12">{"".join(parts)}</svg>'
    )


def _address(kind: str, content: bytes) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
