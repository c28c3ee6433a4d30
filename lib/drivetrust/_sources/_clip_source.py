"""One entry of `clips`: where clips come from."""

from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import (
    Field,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from drivetrust._data import Clip
from drivetrust._errors import UserError
from drivetrust._schema import UserPath
from drivetrust._sources._footage import find_frames, find_videos, footage_clips
from drivetrust._sources._nuscenes import read_nuscenes
from drivetrust._sources._physical_ai import PhysicalAi
from drivetrust._sources._track import ClipShape
from drivetrust._world import world_clips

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

    @model_validator(mode="before")
    @classmethod
    def _video_alone(cls, values: Any) -> Any:
        return {"video": values} if isinstance(values, str | Path) else values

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
