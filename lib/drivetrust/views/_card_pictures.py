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
_STRETCHES = (1, 2, 3, 5, 10, 20)
# A gap between paths is widened to so many pixels, if it has so many metres.
_VISIBLE_GAP, _LEAST_GAP_M = 20, 0.2


def address(image: Image.Image, longest_side: int) -> str:
    return data_address("image/jpeg", small_jpeg(image, longest_side))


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
            if len(visible):  # A car that stands still stays behind its camera.
                ImageDraw.Draw(drawn).line(visible.ravel().tolist(), fill, width, joint="curve")
    return drawn


def array_in(plan: Sample, column: str) -> np.ndarray | None:
    """Parquet gives a path back as an array of arrays, and a missing one as None or NaN."""
    value = plan.get(column)
    return np.array(list(value), float) if isinstance(value, Collection) and len(value) else None


def from_above(plan: Sample, clean: Sample | None) -> str | None:
    """The true, clean and perturbed paths, with forward upward.

    Where a drift would vanish beside their length, the sideways axis is stretched, and says so.
    """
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
    return data_address("image/svg+xml", _drawing(paths).encode()) if paths else None


def _drawing(paths: Sequence[tuple[str, np.ndarray, str]]) -> str:
    # Not matplotlib, which would take longer over one clip than a page of samples takes now.
    width, height = _ABOVE
    points = np.vstack([path for _, path, _ in paths])
    low, high = points.min(axis=0), points.max(axis=0)
    fitting = (np.array(_ABOVE) - 2 * _MARGIN) / np.maximum(high - low, (2, 4))
    scale = float(fitting.min())
    stretch = _stretch([path for _, path, _ in paths], scale, most=fitting[0] / scale)
    parts = [f'<rect width="{width}" height="{height}" fill="#f6f7f8"/>', *_rulers(scale, stretch)]
    for number, (name, path, colour) in reversed(list(enumerate(paths))):
        placed = (path - (low + high) / 2) * (scale * stretch, scale) + np.array(_ABOVE) / 2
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


def _stretch(paths: Sequence[np.ndarray], scale: float, most: float) -> int:
    """The least that makes the widest sideways gap between the last two paths plain to see."""
    if len(paths) < 2:
        return 1
    ours, theirs = paths[-2:]
    count = min(len(ours), len(theirs))
    gap = np.abs(ours[:count, 0] - theirs[:count, 0]).max()
    fitting = [each for each in _STRETCHES if each <= most]
    enough = (each for each in fitting if gap < _LEAST_GAP_M or each * gap * scale >= _VISIBLE_GAP)
    return next(enough, fitting[-1])


def _rulers(scale: float, stretch: int) -> list[str]:
    """One for the sideways axis and, if that is stretched, another for the forward one."""
    right, bottom = _ABOVE[0] - 6, _ABOVE[1] - 8
    across, ahead = (10 ** np.floor(np.log10(70 / each)) for each in (scale * stretch, scale))
    ink = f'stroke="{INK}" stroke-width="2"'
    parts = [
        f'<path d="M10 {bottom}h{across * scale * stretch:.1f}" {ink}/>',
        f'<text x="10" y="{bottom - 5}">{across:g} m</text>',
    ]
    if stretch > 1:
        parts += [
            f'<text x="{right}" y="{bottom}" text-anchor="end">width stretched ×{stretch}</text>',
            f'<path d="M10 {bottom - 30}v{-ahead * scale:.1f}" {ink}/>',
            f'<text x="15" y="{bottom - 30}">{ahead:g} m</text>',
        ]
    return parts


def data_address(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"
