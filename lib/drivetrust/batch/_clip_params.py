"""The parameters of the notebooks that run planners on clips."""

from typing import Annotated, Any, Self

from pydantic import (
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from drivetrust._errors import UserError
from drivetrust._schema import UserPath
from drivetrust.batch._params import Limit, ModelParams, as_if_given
from drivetrust.data._clip import Clip
from drivetrust.data._footage import find_frames, find_videos, footage_clips
from drivetrust.data._nuscenes import read_nuscenes
from drivetrust.data._physical_ai import PhysicalAi
from drivetrust.data._track import ClipShape
from drivetrust.models._planners import PlannerEntry
from drivetrust.world._clips import world_clips

_SHAPE = {*ClipShape.model_fields}
_OPTIONS: dict[str, set[str]] = {
    "rendered": {"moments"},
    "nuscenes": {"version", "cameras", "scenes", *_SHAPE},
    "video": {"poses", "every", *_SHAPE},
    "frames": {"poses", "every", "fps", *_SHAPE},
    "physical_ai": set(),
}
_Side = Annotated[int, Field(ge=16, le=8192)]


class ClipSource(ClipShape):
    """One entry of `clips`."""

    name: str | None = None
    rendered: PositiveInt | None = None
    """That many episodes of the rendered world, held out from the reference planner."""
    nuscenes: UserPath | None = None
    video: UserPath | None = None
    frames: UserPath | None = None
    physical_ai: PhysicalAi | None = None
    size: tuple[_Side, _Side] | None = None
    """The width and height at which frames are corrupted; by default the source's own."""
    moments: PositiveInt = 1
    version: str | None = None
    cameras: list[str] = Field(["CAM_FRONT"], min_length=1)
    scenes: list[str] = []
    poses: UserPath | None = None
    every: PositiveFloat = 1.0
    fps: PositiveFloat | None = None

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        kinds = [kind for kind in _OPTIONS if getattr(self, kind) is not None]
        if len(kinds) != 1:
            raise ValueError(f"give one of {', '.join(f'`{kind}`' for kind in _OPTIONS)}.")
        changed = set(self.model_dump(exclude_defaults=True))
        if stray := changed - {"name", "size", kinds[0], *_OPTIONS[kinds[0]]}:
            raise ValueError(f"`{min(stray)}` does not apply to `{kinds[0]}`; remove it.")
        if self.frames and not self.fps:
            raise ValueError("a folder of frames has no rate of its own; add `fps`.")
        return self

    @property
    def label(self) -> str:
        path = self.video or self.frames
        kind = "nuscenes" if self.nuscenes else "PhysicalAI-AV" if self.physical_ai else "rendered"
        return self.name or (path.stem if path else kind)

    @property
    def has_poses(self) -> bool:
        return bool(self.poses) or not (self.video or self.frames)

    def problems(self) -> list[str]:
        if self.physical_ai:
            return self.physical_ai.problems()
        paths = {key: getattr(self, key) for key in ("nuscenes", "video", "frames", "poses")}
        absent = {key: path for key, path in paths.items() if path and not path.exists()}
        download = {"nuscenes": ", or run `drivetrust download nuscenes-mini`"}
        return [
            f"{path} does not exist; correct `{key}`{download.get(key, '')}."
            for key, path in absent.items()
        ]

    def read(self, seed: int) -> list[Clip]:
        """Rendered clips come at `size`; all others at their own."""
        if problems := self.problems():
            raise UserError(problems[0])
        if self.rendered:
            size: dict[str, Any] = {"size": self.size} if self.size else {}
            return world_clips(self.rendered, seed, name=self.label, moments=self.moments, **size)
        if self.physical_ai:
            return self.physical_ai.read(self.label, seed)
        if self.nuscenes:
            return read_nuscenes(
                self.nuscenes,
                name=self.label,
                version=self.version,
                cameras=self.cameras,
                scenes=self.scenes,
                shape=self,
            )
        if self.video:
            drives = find_videos(self.video)
        else:
            assert self.frames and self.fps
            drives = find_frames(self.frames, self.fps)
        return footage_clips(
            drives, name=self.label, poses=self.poses, every=self.every, shape=self
        )


class ClipParams(ModelParams):
    planners: list[PlannerEntry] = as_if_given(["reference"], min_length=1)
    clips: list[ClipSource] = as_if_given([{"rendered": 60}], min_length=1)
    limit: Limit = None
    subset: Limit = None
    """How many of the clips the costlier stages use."""
    thumbnails: NonNegativeInt = 300

    def problems(self) -> list[str]:
        problems = super().problems() + [p for source in self.clips for p in source.problems()]
        return problems + self.missing_poses()

    def missing_poses(self) -> list[str]:
        """A problem if no planner could be run on any of the clips."""
        if any(source.has_poses for source in self.clips) or any(
            "without_poses" in planner.abilities for planner in self.planners
        ):
            return []
        return [
            f"The planner {self.planners[0].label!r} starts from the car's past motion, and "
            f"{self.clips[0].label} has no `poses`; add them, or use a `vlm:` or `python:` planner."
        ]
