"""Planner outputs that were recorded elsewhere, read one row at a time."""

import json
import re
import unicodedata
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from drivetrust._data import stream_records, waypoint_times
from drivetrust._errors import UserError
from drivetrust._imaging import CLEAN
from drivetrust._models import FARTHEST
from drivetrust.planning._measures import POOLED
from drivetrust.planning._scored import STANDARD

_COLUMNS = ("clip", "condition", "explanation", "trajectory", "truth", "scene", "rate")
_DEFAULT_RATE = 10.0  # Hz
_SAME_TRUTH = 1e-3  # m
_MAXIMUM_CONDITIONS = 500
_MOST_BYTES = 4_000_000_000
_MOST_BYTES_A_ROW = 200_000

Row = dict[str, Any]


@dataclass
class _Clip:
    """What the rows of one clip must agree on, and what each of them holds."""

    waypoints: int
    truth: np.ndarray | None = None
    scene: str | None = None
    rate: float | None = None
    plans: dict[str, tuple[str | None, np.ndarray]] = field(default_factory=dict)


def read_plans(path: str | Path) -> pd.DataFrame:
    """Read plans that were recorded elsewhere, from a JSONL or Parquet file.

    The file has a row for each `clip` and `condition`, in any order, with a `trajectory` of [x, y]
    points in metres. Each clip needs the condition `clean`. `explanation`, `truth`, `scene` and
    `rate` (waypoints a second, by default 10) are optional.

    Returns a row for each plan, as `score_plans` and `analyze` take them, with the columns `item`
    (the clip), `condition`, `explanation`, `trajectory`, `scene`, `scene_unit`, `truth`, `times`,
    `model` (the file's name), `dataset`, `variant` and `error`. A faulty row raises UserError.
    """
    path = Path(path)
    clips: dict[str, _Clip] = {}
    rows = stream_records(
        path, _COLUMNS, most_bytes=_MOST_BYTES, most_bytes_a_row=_MOST_BYTES_A_ROW
    )
    for place, row in rows:
        _add_row(clips, row, f"{path}, {place}")
    if not clips:
        raise UserError(f"{path} has no rows; give it one for each clip and condition.")
    return _frame(clips, path)


def _add_row(clips: dict[str, _Clip], row: Row, where: str) -> None:
    row = {key.strip().lower(): value for key, value in row.items()}
    name = _label(row, "clip", where)
    where += f": clip {name!r}"
    condition = _label(row, "condition", where)
    condition = CLEAN if condition.lower() == CLEAN else condition
    where += f" under {condition!r}"
    if condition == POOLED:
        raise UserError(f"{where} uses the name of the pooled results; rename the condition.")
    trajectory = _path(row.get("trajectory"), "trajectory", where)
    clip = clips.setdefault(name, _Clip(len(trajectory)))
    if condition in clip.plans:
        raise UserError(f"{where} is repeated; keep one row for each clip and condition.")
    truth = None if _is_blank(row.get("truth")) else _path(row["truth"], "truth", where)
    for key, points in [("trajectory", trajectory), ("truth", truth)]:
        if points is not None and len(points) != clip.waypoints:
            raise UserError(
                f"{where} has {len(points)} waypoints in its {key}, but the clip's first "
                f"trajectory has {clip.waypoints}; give them all the same length."
            )
    scene = None if _is_blank(row.get("scene")) else _label(row, "scene", where)
    for key, value in [("truth", truth), ("scene", scene), ("rate", _rate(row, where))]:
        _agree(clip, key, value, where)
    clip.plans[condition] = (_explanation(row, where), trajectory)


def _agree(clip: _Clip, key: str, value: Any, where: str) -> None:
    known = getattr(clip, key)
    if known is None:
        setattr(clip, key, value)
    elif value is not None and (
        np.abs(known - value).max() > _SAME_TRUTH if key == "truth" else known != value
    ):
        raise UserError(f"{where} has another {key} than the clip's other rows; a clip has one.")


def _is_blank(value: object) -> bool:
    if isinstance(value, str):
        return not value.strip()
    return value is None or (isinstance(value, float) and np.isnan(value))


def _label(row: Row, key: str, where: str) -> str:
    value = row.get(key)
    if _is_blank(value) or isinstance(value, list | dict | np.ndarray):
        raise UserError(f"{where} has no {key}; give every row one, as text or a number.")
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return _encodable(str(value).strip())


def _explanation(row: Row, where: str) -> str | None:
    value = row.get("explanation")
    if isinstance(value, str):
        return _encodable(value)
    if not _is_blank(value):
        raise UserError(f"{where} has an explanation that is not text; use a string or null.")
    return None


def _encodable(text: str) -> str:
    # A model cut off inside an emoji leaves half a surrogate pair, which tables cannot store.
    return unicodedata.normalize("NFC", text.encode(errors="backslashreplace").decode())


def _rate(row: Row, where: str) -> float | None:
    value: Any = row.get("rate")
    if _is_blank(value):
        return None
    if type(value) not in (int, float) or not 0.01 <= value <= 1000:
        raise UserError(f"{where} has no usable rate; give the waypoints a second, such as 10.")
    return float(value)


def _path(value: object, key: str, where: str) -> np.ndarray:
    try:
        # A table that has been through CSV holds its lists as text.
        points = np.array(json.loads(value) if isinstance(value, str) else value, dtype=float)
    except (TypeError, ValueError, OverflowError, RecursionError):
        points = np.empty(0)
    if points.ndim != 2 or points.shape[1] not in (2, 3):
        raise UserError(f"{where} has no usable {key}; give a list of [x, y] points in metres.")
    points = points[:, :2]
    usable = np.abs(points) < FARTHEST
    if not usable.all():
        raise UserError(
            f"{where} has NaN, a missing or an infinite value in waypoint "
            f"{usable.all(axis=1).argmin() + 1} of its {key}; mend or remove that row."
        )
    return points


def _frame(clips: dict[str, _Clip], path: Path) -> pd.DataFrame:
    names = {condition for clip in clips.values() for condition in clip.plans}
    if len(names) > _MAXIMUM_CONDITIONS:
        raise UserError(
            f"{path} has {len(names):,} conditions, and the limit is {_MAXIMUM_CONDITIONS}; "
            "check that `condition` names the corruption and not the row."
        )
    order = {name: place for place, name in enumerate(sorted(names, key=_natural_order))}
    any_scene = any(clip.scene for clip in clips.values())
    times = cache(waypoint_times)
    rows = []
    for name, clip in sorted(clips.items()):
        if CLEAN not in clip.plans:
            raise UserError(
                f"{path}: clip {name!r} has no {CLEAN!r} row to compare with, only "
                f"{', '.join(map(repr, sorted(clip.plans)[:10]))}; add one, or remove the clip."
            )
        if any_scene and clip.scene is None:
            raise UserError(f"{path}: clip {name!r} has no scene; give one to every clip or none.")
        scene = (clip.scene, "scene") if any_scene else (name, "clip")
        shared = (*scene, clip.truth, times(clip.waypoints, clip.rate or _DEFAULT_RATE))
        rows += [(name, condition, *plan, *shared) for condition, plan in clip.plans.items()]
    rows.sort(key=lambda row: order[row[1]])
    columns = ["item", "condition", "explanation", "trajectory", "scene", "scene_unit"]
    plans = pd.DataFrame(rows, columns=[*columns, "truth", "times"])
    model = _encodable(path.stem)
    return plans.assign(model=model, dataset="recorded", variant=STANDARD, error=None)


def _natural_order(condition: str) -> tuple[bool, str, str]:
    """Clean first, and noise_5 before noise_10."""
    padded = re.sub(r"\d+", lambda digits: digits[0].zfill(12), condition)
    return condition != CLEAN, padded, condition
