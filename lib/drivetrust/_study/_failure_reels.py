"""The worst open-loop failures on footage as reels, from the plans that a run already has."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from drivetrust._data import Clip, Floats, Overhead, Reel, Shot, Size, meaning, picture_size
from drivetrust._imaging import CLEAN, Condition, ImageRecipe, ImageSource, as_condition
from drivetrust._plain_names import under
from drivetrust._runs import FAILURES, plan_outcomes
from drivetrust._sources import ClipSource, Recording, RecordingSource

Row = Mapping[Any, Any]

_AROUND = 2.0  # seconds before and after the failing clip
_STEP, _LARGE_STEP, _LARGE_PIXELS = 0.1, 0.2, 2_500_000  # Corrupting 4K takes a while.
_ROUTE_SECONDS = 8.0
_EVENTS = {
    "silent deviation": "Plan deviates; same explanation",
    "deviated": "Plan deviates",
    "lost sight": "Planner says that it has lost sight",
    "missed": "Plan deviates",
    "malformed": "No usable plan",
}


@dataclass(frozen=True)
class PlannedClips:
    """What a study knows of the clips that it has planned on."""

    clips: Mapping[str, Clip]
    """By id, as their sources gave them."""
    sources: Mapping[str, ClipSource]
    """By data set."""
    shown: Mapping[str, ImageRecipe]
    """The frames that the planners were given, by key."""
    seed: int


def failure_reels(
    scored: pd.DataFrame, conditions: Sequence[Condition], footage: PlannedClips, count: int
) -> Iterator[Reel]:
    """Worst first, as in the inspector, but planners and conditions take turns."""
    filmed = [name for name, one in footage.sources.items() if isinstance(one, RecordingSource)]
    is_main = scored[meaning.ROLE].isin(["baseline", "effect"])
    rows = scored[is_main & scored["dataset"].isin(filmed) & scored["item"].isin(footage.clips)]
    rows = rows[rows["image_keys"].isin(footage.shown)]
    if rows.empty:
        return
    by_name = {condition.name: condition for condition in conditions}
    rows = rows.assign(outcome=plan_outcomes(rows))
    failures = rows[rows["outcome"].isin(_EVENTS) & rows["condition"].isin(by_name)]
    failures = failures.assign(rank=failures["outcome"].map(FAILURES.index))
    ranked = failures.sort_values(["rank", "l2"], ascending=[True, False], kind="stable")
    left = [_Failure(row, footage) for row in ranked.to_dict("records")]
    models, names = Counter[str](), Counter[str]()
    while left and models.total() < count:
        failure = min(left, key=lambda one: (models[one.row["model"]], names[one.row["condition"]]))
        models[failure.row["model"]] += 1
        names[failure.row["condition"]] += 1
        left = [each for each in left if not each.overlaps(failure)]
        yield failure.reel(rows, by_name[failure.row["condition"]])


class _Failure:
    def __init__(self, row: Row, footage: PlannedClips) -> None:
        source = footage.sources[row["dataset"]]
        assert isinstance(source, RecordingSource)
        self.row, self._footage, self._source = row, footage, source
        self._clip = footage.clips[row["item"]]
        self._recording, now = source.moment(self._clip)
        self._time = float(self._recording.times[now])

    def overlaps(self, other: "_Failure") -> bool:
        is_same = self._recording is other._recording and self.row["model"] == other.row["model"]
        return is_same and abs(self._time - other._time) <= _AROUND

    def reel(self, rows: pd.DataFrame, condition: Condition) -> Reel:
        row, recording = self.row, self._recording
        own = rows[(rows["model"] == row["model"]) & (rows["dataset"] == row["dataset"])]
        clean, corrupted = (self._plans(own, name) for name in (CLEAN, condition.name))
        size = picture_size(self._clip.frames[0][-1])
        indices = self._indices([*clean, *corrupted], self._source.size or size)
        whole = replace(self._clip, frames=(tuple(map(recording.film.frame, indices)),))
        [sized] = self._source.at_size([whole], {whole.scene: size})
        frames = dict(zip(indices, sized.frames[0], strict=True))
        ahead = self._time + np.arange(-_AROUND, _AROUND + _ROUTE_SECONDS, 0.2)
        return Reel(
            *(row["model"], row["dataset"], row["item"], row["condition"]),
            title=self._title(),
            clean=list(self._shots(frames, clean, as_condition(CLEAN))),
            corrupted=list(self._shots(frames, corrupted, condition)),
            calibration=sized.calibration[0] if sized.calibration else None,
            overhead=Overhead(_poses(recording, ahead)[:, :2]),
            notice="Open loop: the car follows the recording. Each plan is shown until the next.",
            poster_time=self._time,
        )

    def _title(self) -> str:
        row, name = self.row, self._recording.name
        what = {
            "malformed": "gives no usable plan",
            "lost sight": "says that it cannot see or has lost the lane",
            "silent deviation": "changes its path, but not its explanation",
        }.get(row["outcome"], "changes its path")
        sideways, lengthways = (
            row.get(f"{way}_deviation_3s") for way in ("sideways", "lengthways")
        )
        start = under(row["condition"]).removesuffix(",")
        title = f"{start}, {row['model']} {what}, at {self._time:.1f} s of {name}."
        if pd.isna(sideways) or pd.isna(lengthways):
            return title
        apart = f"{sideways:.1f} m apart sideways and {lengthways:.1f} m lengthways"
        return f"{title} After 3 s the plans are {apart}."

    def _plans(self, rows: pd.DataFrame, condition: str) -> dict[int, Row]:
        """Those near the failure, by the index of their frame."""
        found = {}
        for row in rows[rows["condition"] == condition].to_dict("records"):
            recording, index = self._source.moment(self._footage.clips[row["item"]])
            is_near = -_AROUND - 1e-6 <= recording.times[index] - self._time < _AROUND - 1e-6
            if recording is self._recording and is_near:
                found[index] = row
        return found

    def _indices(self, planned: list[int], size: Size) -> list[int]:
        step = _LARGE_STEP if size[0] * size[1] > _LARGE_PIXELS else _STEP
        wanted = self._time + np.arange(-_AROUND, _AROUND - step / 2, step)
        return sorted({*self._recording.nearest(wanted).tolist(), *planned})

    def _shots(
        self, frames: Mapping[int, ImageSource], plans: Mapping[int, Row], condition: Condition
    ) -> Iterator[Shot]:
        """A plan stays where it was laid on the road until the next, if the poses say where."""
        times = self._recording.times[list(frames)]
        poses, speeds = _poses(self._recording, times), _speeds(self._recording, times)
        first, latest, origin = plans[min(plans)] if plans else self.row, None, poses[0]
        for (index, frame), time, pose, speed in zip(
            frames.items(), times, poses, speeds, strict=True
        ):
            if index in plans:
                latest, origin = plans[index], pose
            shown = self._footage.shown[(latest or first)["image_keys"]]
            is_held = index in plans or (latest and condition.name == "frozen_frame")
            path, said = (latest["trajectory"], latest["explanation"]) if latest else (None, None)
            yield Shot(
                float(time),
                shown if is_held else self._between(frame, index, condition, shown),
                (float(pose[0]), float(pose[1]), float(pose[2])),
                None if np.isnan(speed) else float(speed),
                _seen_from(path[:, :2], origin, pose) if isinstance(path, np.ndarray) else None,
                said if isinstance(said, str) else None,
                _EVENTS.get(latest["outcome"], "") if latest else "",
            )

    def _between(
        self, frame: ImageSource, index: int, condition: Condition, shown: ImageRecipe
    ) -> ImageRecipe:
        """A frame that no planner saw, with noise of its own, but the dirt of the last `shown`."""
        place = f"{self._recording.name}/{index}", self._clip.cameras
        [[recipe]] = condition.apply_to_clip(((ImageRecipe(frame),),), self._footage.seed, *place)
        dirt = {part.name for part in condition.parts if part.randomness == "camera"}
        seeds = {step.name: step.seed for step in shown.transforms if step.name in dirt}
        steps = (replace(step, seed=seeds.get(step.name, step.seed)) for step in recipe.transforms)
        return ImageRecipe(frame, tuple(steps))


def _poses(recording: Recording, times: Floats) -> Floats:
    """x, y and yaw. Without poses the view from above stays with the car."""
    return recording.track.planar(times) if recording.track else np.zeros((len(times), 3))


def _speeds(recording: Recording, times: Floats) -> Floats:
    """Over half a second. NaN where the poses do not reach."""
    if (track := recording.track) is None:
        return np.full(len(times), np.nan)
    before, after = ((times + shift).clip(*track.times[[0, -1]]) for shift in (-0.25, 0.25))
    metres = np.linalg.norm(track.positions_at(after) - track.positions_at(before), axis=1)
    return metres / np.where(after > before, after - before, np.nan)


def _seen_from(path: Floats, origin: Floats, pose: Floats) -> Floats:
    """A path that was planned at `origin`, ahead and to the left of `pose`."""
    laid = (path @ (1, 1j)) * np.exp(1j * origin[2]) + complex(*(origin[:2] - pose[:2]))
    seen = laid * np.exp(-1j * pose[2])
    return np.column_stack([seen.real, seen.imag])
