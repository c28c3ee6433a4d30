"""A continuous recording, and cutting it into clips. Videos, KITTI and bags are all read so."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby, pairwise
from pathlib import Path

import numpy as np
from pydantic import PositiveFloat

from drivetrust._data import Boxes, Calibration, Clip, Film, Floats
from drivetrust._errors import UserError
from drivetrust._imaging import ImageSource
from drivetrust._sources._base import ClipSource
from drivetrust._sources._poses import ClipShape, Track

STRETCH = "stretch"
_NOTABLE = 0.2  # m by which a true path may be off; the default margin of a verdict
_WORST_TRACKS = 3


@dataclass(frozen=True, eq=False)
class Recording:
    """One drive, filmed by one camera."""

    name: str
    path: Path
    times: Floats
    """Of each frame, rising, in seconds from the first."""
    frame: Callable[[int], ImageSource]
    fps: float | None = None
    """Only where the frames come at this steady rate."""
    track: Track | None = None
    """On the clock of `times`."""
    calibration: Calibration | None = None
    camera: str = "front"
    warnings: tuple[str, ...] = ()
    """Sentences on what may be wrong with it, for the top of the report."""
    boxes: Callable[[int], Boxes] | None = None
    """What stands on the road in a frame."""

    @cached_property
    def film(self) -> Film:
        """Gives the frames with their geometry."""
        return Film(self.name, self.times, self.frame, self.calibration, self.boxes)

    @property
    def count(self) -> int:
        return len(self.times)

    def nearest(self, times: Floats) -> np.ndarray:
        """The index of the frame nearest to each time."""
        return np.searchsorted((self.times[1:] + self.times[:-1]) / 2, times)

    def every(self, seconds: float, first: int = 0) -> list[int]:
        """The indices of frames that lie so many seconds apart."""
        if self.fps:
            return list(range(first, self.count, max(round(seconds * self.fps), 1)))
        # Half the shortest interval already reaches every frame.
        step = max(seconds, np.diff(self.times).min(initial=1) / 2)
        wanted = np.arange(self.times[first], self.times[-1] + 1e-6, step)
        return np.unique(self.nearest(wanted)).tolist()

    def window(self, now: int, shape: ClipShape) -> tuple[list[int], Floats] | None:
        """The indices and times of a clip's frames; None unless all exist and are distinct."""
        if self.fps:
            offsets = np.rint(shape.frame_times * self.fps).astype(int)
            indices, times = now + offsets, offsets / self.fps
        else:
            indices = self.nearest(self.times[now] + shape.frame_times)
            times = self.times[indices] - self.times[now]
            if np.abs(times - shape.frame_times).max() > self._tolerance(shape):
                return None
        return (indices.tolist(), times) if indices[0] >= 0 and np.diff(indices).all() else None

    def _tolerance(self, shape: ClipShape) -> float:
        return min(shape.frame_step / 2, max(self._spacing * 0.75, shape.frame_step / 10))

    @cached_property
    def _spacing(self) -> float:
        return float(np.quantile(np.diff(self.times), 0.9)) if self.count > 1 else 0.0


@dataclass
class _Cut:
    """The clips of a source, and what was left out."""

    clips: list[Clip] = field(default_factory=list)
    moments: dict[str, tuple[Recording, int]] = field(default_factory=dict)
    """By clip, its recording and its present frame."""
    recordings: list[Recording] = field(default_factory=list)
    dropped: int = 0
    unusable: list[str] = field(default_factory=list)


class RecordingSource(ClipSource, ClipShape):
    """A format that gives `recordings`, from which clips are cut."""

    every: PositiveFloat = 1.0
    """Seconds between clips."""
    stretch: PositiveFloat | None = None
    """Cut each recording into scenes of so many seconds."""

    def recordings(self) -> list[Recording]:
        """Read with no frame decoded, as far as that can be done."""
        raise NotImplementedError

    def scene_unit(self) -> str:
        return "drive"

    def read(self, seed: int) -> list[Clip]:
        return list(self._cut.clips)

    def moment(self, clip: Clip) -> tuple[Recording, int]:
        """A clip's recording, and the index of its present frame."""
        return self._cut.moments[clip.id]

    @property
    def interval(self) -> float:
        return self.every

    @property
    def has_every_frame(self) -> bool:
        return True

    def steps(self, clip: Clip, clips: Sequence[Clip], fps: float | None) -> list[Clip]:
        recording, _ = self.moment(clip)
        moments = self._moments(recording)
        own = [at for at, now in enumerate(moments) if self._scene(recording, now) == clip.scene]
        indices: list[int] = [moments[own[-1]]]
        # Spread between the clips, so that each clip is a step whatever the two rates are.
        for start, end in pairwise(moments[max(own[0] - 1, 0) : own[-1] + 1]):
            since, until = recording.times[start], recording.times[end]
            if fps and (count := max(round((until - since) * fps), 1)) < end - start:
                indices += recording.nearest(np.linspace(since, until, count + 1)[:-1]).tolist()
            else:
                indices += range(start, end)
        found = (self._clip(recording, now, with_truth=False) for now in sorted(set(indices)))
        return [step for step in found if step and step.scene == clip.scene]

    def stretch_of(self, clip: Clip, rate: float) -> list[list[int]]:
        """The frames of a clip's scene that have a past, `rate` a second, in runs without gaps."""
        recording, _ = self.moment(clip)
        wanted = np.arange(0, recording.times[-1] + 1e-6, 1 / rate)
        frames = np.unique(recording.nearest(wanted)).tolist()

        def is_usable(now: int) -> bool:
            if self._scene(recording, now) != clip.scene or not recording.window(now, self):
                return False
            return not recording.track or bool(recording.track.past(recording.times[now], self))

        return [list(run) for usable, run in groupby(frames, is_usable) if usable]

    def warnings(self) -> list[str]:
        return [warning for recording in self._cut.recordings for warning in recording.warnings]

    def cautions(self) -> list[str]:
        cut, found = self._cut, []
        span = self.future_times[-1] - min(self.history_times[0], self.frame_times[0])
        if self.stretch and self.stretch < span:
            found.append(
                f"The stretches of {self.label} are shorter than the {span:g} s that a clip spans, "
                "so they overlap, and their intervals are too narrow."
            )
        if cut.unusable:
            count = f"{len(cut.unusable)} of {len(cut.unusable) + len(cut.recordings)} drives"
            verb = "is left out:" if len(cut.unusable) == 1 else "are left out. The first:"
            found.append(f"{count} in {self.label} {verb} {cut.unusable[0]}")
        if cut.dropped:
            found.append(
                f"{cut.dropped:,} of {cut.dropped + len(cut.clips):,} clips of {self.label} are "
                "left out, as they cross a gap or a jump in the poses, or lack a frame."
            )
        near, far = self._uncertainty
        if far >= _NOTABLE:
            found.append(
                f"The poses of {self.label} are noisy, so a true path may be {near:.1f} m off "
                f"after {self._near:g} s and {far:.1f} m after {self.future_times[-1]:g} s, or "
                "more if the GPS drifts. A smaller error than that means little."
            )
        return found

    def notes(self) -> list[str]:
        tracks = (recording.track for recording in self._cut.recordings)
        return list(dict.fromkeys(note for track in tracks if track for note in track.notes))

    def record(self, clips: Sequence[Clip]) -> dict[str, object]:
        far = self._uncertainty[1]
        return {**super().record(clips), **({"truth_uncertainty_m": round(far, 2)} if far else {})}

    @property
    def _near(self) -> float:
        return min(3.0, round(self.future_times[-1] / 2, 1))

    @cached_property
    def _uncertainty(self) -> tuple[float, float]:
        """Of the worst drive's true paths, in metres: early on and at their end. 0 if unknown."""
        tracks = [recording.track for recording in self._cut.recordings if recording.track]
        return _most_uncertain(tracks, self._near), _most_uncertain(tracks, self.future_times[-1])

    @cached_property
    def _cut(self) -> _Cut:
        cut, recordings = _Cut(), self.recordings()
        names = [recording.name for recording in recordings]
        if repeated := [one for one in names if names.count(one) > 1]:
            raise UserError(f"Two drives of {self.label} are called {repeated[0]}; rename one.")
        for recording in recordings:
            moments = self._moments(recording)
            covered = [now for now in moments if self._is_covered(recording, now)]
            clips = {now: clip for now in covered if (clip := self._clip(recording, now))}
            cut.dropped += len(covered) - len(clips)
            cut.clips += clips.values()
            cut.moments |= {clip.id: (recording, now) for now, clip in clips.items()}
            if clips:
                cut.recordings.append(recording)
            else:
                cut.unusable.append(self._why_no_clip(recording, moments, covered))
        if not cut.clips:
            raise UserError(cut.unusable[0])
        return cut

    def _moments(self, recording: Recording) -> list[int]:
        whole = (now for now in range(recording.count) if recording.window(now, self))
        first = next(whole, None)
        return [] if first is None else recording.every(self.every, first)

    def _is_covered(self, recording: Recording, now: int) -> bool:
        if not recording.track:
            return True
        start, end = recording.track.times[[0, -1]] - recording.times[now]
        return start - 1e-6 <= self.history_times[0] and self.future_times[-1] <= end + 1e-6

    def _clip(self, recording: Recording, now: int, *, with_truth: bool = True) -> Clip | None:
        """None where a frame or a pose is lacking."""
        window, time, history, truth = recording.window(now, self), recording.times[now], None, None
        if recording.track and with_truth:
            history, truth = recording.track.around(time, self) or (None, None)
        elif recording.track:
            history = recording.track.past(time, self)
        if not window or (recording.track and not history):
            return None
        return Clip(
            id=f"{self.label}/{recording.name}/{now:06d}",
            dataset=self.label,
            scene=self._scene(recording, now),
            scene_unit=STRETCH if self.stretch else self.scene_unit(),
            frames=(tuple(map(recording.film.frame, window[0])),),
            cameras=(recording.camera,),
            frame_times=window[1],
            future_times=self.future_times,
            history=history,
            calibration=recording.calibration and (recording.calibration,),
            truth=truth,
        )

    def _scene(self, recording: Recording, now: int) -> str:
        if not self.stretch:
            return recording.name
        # A remainder of under half a stretch joins the one before it.
        last = max(round(recording.times[-1] / self.stretch), 1) - 1
        number = min(int(recording.times[now] // self.stretch), last)
        return f"{recording.name} from {number * self.stretch:g} s"

    def _why_no_clip(self, recording: Recording, moments: list[int], covered: list[int]) -> str:
        path, track, length = recording.path, recording.track, recording.times[-1]
        if not moments or not track:
            return (
                f"{path} has {recording.count} frames in {length:.3g} s, too few for "
                f"{self.frames_per_camera} that are {self.frame_step:g} s apart; change "
                "`frame_step` or `frames_per_camera`."
            )
        if covered:
            remedy = "lower `waypoints`, or record at least one pose a second."
            cause = f"Every clip of {path} crosses a gap or a jump in its poses; {remedy}"
            return " ".join([cause, *track.notes])
        return (
            f"{path} lasts {length:.1f} s, and its poses run from {track.times[0]:.1f} to "
            f"{track.times[-1]:.1f} s of it, so no clip has {self.needs}; lower `every` "
            f"({self.every:g} s between clips) or `waypoints`."
        )


def _most_uncertain(tracks: Sequence[Track], ahead: float) -> float:
    """A few draws find the worst tracks, since all their draws would take 0.1 s for each."""
    if len(tracks) > _WORST_TRACKS:
        tracks = sorted(tracks, key=lambda track: track.uncertainty(ahead, most_draws=10) or 0)
    return max((track.uncertainty(ahead) or 0 for track in tracks[-_WORST_TRACKS:]), default=0)
