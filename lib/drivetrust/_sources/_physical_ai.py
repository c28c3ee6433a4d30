"""`physical_ai: {...}`: clips of NVIDIA's PhysicalAI-AV, cut as Alpamayo's loader cuts them."""

import json
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self, get_args

import numpy as np
from pydantic import Field, PositiveInt, ValidationInfo, field_validator, model_validator

from drivetrust._data import Clip, EgoHistory, Size, read_rows
from drivetrust._errors import UserError, describe_error
from drivetrust._hashing import digest
from drivetrust._paths import cache_folder, write_atomically
from drivetrust._schema import Schema, UserPath, base_folder, resolve_path, suggestion
from drivetrust._sources._base import ClipSource
from drivetrust._sources._physical_ai_store import METADATA, CameraFrame, Store
from drivetrust._sources._poses import ClipShape

if TYPE_CHECKING:
    import pandas as pd

Camera = Literal[
    "camera_cross_left_120fov",
    "camera_front_wide_120fov",
    "camera_cross_right_120fov",
    "camera_rear_left_70fov",
    "camera_rear_tele_30fov",
    "camera_rear_right_70fov",
    "camera_front_tele_30fov",
]
CAMERAS: tuple[Camera, ...] = get_args(Camera)
"""In the order of Alpamayo's camera numbers."""
FORWARD_CAMERAS = (*CAMERAS[:3], CAMERAS[6])
SHAPE = ClipShape(frames_per_camera=4, frame_step=0.1)
REPOSITORY = "nvidia/PhysicalAI-Autonomous-Vehicles"
_MOTION = "egomotion"
_FACTS = ("country", "month", "hour_of_day")
_READERS = 8
_INSTALL = "pip install --upgrade physical-ai-av scipy"


class PhysicalAi(Schema):
    """Which clips to take, and from where."""

    split: str = "val"
    ids: list[str] | Path | None = None
    """In place of a split: clip ids, or a table with the column `clip_id`."""
    exclude: list[str] = Field(default_factory=list)
    count: PositiveInt | None = None
    """A seeded sample, drawn before any clip is read."""
    t0: float = Field(5.1, gt=1.6)
    """The present, in seconds into each clip."""
    cameras: list[Camera] = Field(list(FORWARD_CAMERAS), min_length=1)
    folder: UserPath | None = None
    revision: str | None = None
    hub_cache: UserPath | None = None
    stream: bool = True
    """Read what the hub cache lacks from the hub, clip by clip."""

    @field_validator("ids")
    @classmethod
    def _resolve_file(cls, ids: Any, info: ValidationInfo) -> Any:
        return resolve_path(ids, base_folder(info)) if isinstance(ids, Path) else ids

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        changed = self.model_dump(exclude_defaults=True)
        for key, other in [("ids", "split"), ("folder", "revision"), ("folder", "hub_cache")]:
            if key in changed and other in changed:
                raise ValueError(f"give `{key}` or `{other}`, not both.")
        return self

    def problems(self) -> list[str]:
        problems = []
        if not find_spec("physical_ai_av"):
            problems.append(f"PhysicalAI-AV needs NVIDIA's reader; run `{_INSTALL}`.")
        for check in (self._listed, self._store):
            try:
                check()
            except UserError as error:
                problems.append(str(error))
        return problems

    def read(self, name: str, seed: int) -> list[Clip]:
        for problem in self.problems():
            raise UserError(problem)
        store = self._store()
        chosen = self._choose(store, seed)
        first = self._frames(store, chosen[0], self.cameras[0], (0, 0))[-1]
        width, height = _cached(first.checksum, lambda: first.load().shape[1::-1])
        pool = ThreadPoolExecutor(_READERS if store.stream else 1)
        try:
            return list(pool.map(lambda c: self._clip(store, name, c, (width, height)), chosen))
        finally:
            pool.shutdown(cancel_futures=True)

    def _store(self) -> Store:
        folder = self.folder or snapshot(self.revision, self.hub_cache, self.stream)
        store = Store(folder) if self.folder else Store(folder, folder.name, self.stream)
        missing = [file for file in METADATA if not (store.stream or (folder / file).is_file())]
        if missing:
            raise UserError(
                f"{folder} lacks {', '.join(missing)}; download PhysicalAI-AV's index and "
                "metadata/ into it, beside camera/ and labels/."
            )
        return store

    def _listed(self) -> list[str] | None:
        if not isinstance(self.ids, Path):
            return self.ids
        return [row.text("clip_id") for row in read_rows(self.ids, ["clip_id"], {"id": "clip_id"})]

    def _choose(self, store: Store, seed: int) -> list[str]:
        index, listed = store.interface.clip_index, self._listed()
        if listed is None:
            if self.split not in (splits := set(index["split"].dropna())):
                remedy = suggestion(self.split, splits)
                raise UserError(f"PhysicalAI-AV has no split {self.split!r}; {remedy}")
            index = index[(index["split"] == self.split) & index["clip_is_valid"]]
        elif unknown := [clip for clip in listed if clip not in index.index]:
            raise UserError(f"PhysicalAI-AV has no clip {unknown[0]!r}; correct `ids`.")
        else:
            index = index.loc[list(dict.fromkeys(listed))]
        index = index.drop(self.exclude, errors="ignore")
        usable = self._usable(store, index)
        needs = f"poses and all {len(self.cameras)} cameras"
        needs += "" if store.stream else f" in {store.folder}"
        if listed and not usable.all():
            raise UserError(
                f"{(~usable).sum()} of the listed PhysicalAI-AV clips, first {usable.idxmin()}, "
                f"do not have {needs}; download their chunks, or `exclude` them."
            )
        if usable.sum() < (self.count or 1):
            raise UserError(
                f"{usable.sum()} of the chosen PhysicalAI-AV clips have {needs}; lower `count`, "
                "or download more chunks."
            )
        return sorted(sorted(index.index[usable], key=lambda c: digest(seed, c))[: self.count])

    def _usable(self, store: Store, index: "pd.DataFrame") -> "pd.Series":
        features = [_MOTION, *self.cameras]
        if absent := set(features) - store.interface.features.ALL:
            raise UserError(
                f"{store.folder / METADATA[0]} lists no {min(absent)}; correct `cameras`."
            )
        presence = store.interface.feature_presence.filter(features)
        usable = presence.all(axis=1).reindex(index.index, fill_value=False)
        if store.stream:
            return usable
        on_disk = [
            chunk
            for chunk in index["chunk"].unique()
            if all(store.chunk_file(chunk, feature).is_file() for feature in features)
        ]
        return usable & index["chunk"].isin(on_disk)

    def _clip(self, store: Store, name: str, clip: str, size: Size) -> Clip:
        key = digest(store.checksum(clip, _MOTION), self.t0)
        positions, rotations = map(np.array, _cached(key, lambda: self._motion(store, clip)))
        facts = store.interface.data_collection
        known = [fact for fact in _FACTS if fact in facts and clip in facts.index]
        cameras = tuple(dict.fromkeys(self.cameras))
        return Clip(
            id=f"{name}/{clip}/{self.t0:g}",
            dataset=name,
            scene=clip,
            scene_unit="clip",
            frames=tuple(self._frames(store, clip, camera, size) for camera in cameras),
            cameras=cameras,
            frame_times=SHAPE.frame_times,
            future_times=SHAPE.future_times,
            history=EgoHistory(SHAPE.history_times, positions[: SHAPE.history], rotations),
            truth=positions[SHAPE.history :, :2],
            columns={
                "id": clip,
                "t0": f"{self.t0:g}",
                "split": str(store.interface.clip_index.at[clip, "split"]),
                "revision": store.revision or "folder",
                **{fact: str(facts.at[clip, fact]) for fact in known},
            },
        )

    def _motion(self, store: Store, clip: str) -> list[Any]:
        """Past and future positions, and past rotations, in the ego frame at t0."""
        times = self._microseconds(np.concatenate([SHAPE.history_times, SHAPE.future_times]))
        with store.reading(clip, _MOTION):
            motion = store.feature(clip, _MOTION)
            start, end = motion.timestamps[[0, -1]]
            if times[0] < start or times[-1] > end:
                raise UserError(
                    f"The PhysicalAI-AV clip {clip} has poses from {start / 1e6:g} to "
                    f"{end / 1e6:g} s, and t0 needs {SHAPE.needs}; change `t0`, or `exclude` it."
                )
            pose = motion(times).pose
        past = pose.rotation[: SHAPE.history]
        to_ego = past[-1].inv()
        positions = to_ego.apply(pose.translation - pose.translation[SHAPE.history - 1])
        return [positions.tolist(), (to_ego * past).as_matrix().tolist()]

    def _frames(self, store: Store, clip: str, camera: str, size: Size) -> tuple[CameraFrame, ...]:
        times = tuple(self._microseconds(SHAPE.frame_times).tolist())
        video = (store, clip, camera, store.checksum(clip, camera))
        return tuple(CameraFrame(*video, times, index, size) for index in range(len(times)))

    def _microseconds(self, offsets: Any) -> Any:
        return np.rint((self.t0 + offsets) * 1e6).astype(np.int64)


class PhysicalAiClips(ClipSource):
    usage = "physical_ai: {split: NAME}"

    physical_ai: PhysicalAi

    def default_label(self) -> str:
        return "PhysicalAI-AV"

    def problems(self) -> list[str]:
        return self.physical_ai.problems()

    def read(self, seed: int) -> list[Clip]:
        return self.physical_ai.read(self.label, seed)


def _cached(key: str, compute: Callable[[], Any]) -> Any:
    """Kept on disk, since each costs a request to the hub and every notebook needs them all."""
    file = cache_folder() / "physical-ai" / f"{key}.json"
    try:
        return json.loads(file.read_bytes())
    except (OSError, ValueError):
        value = compute()
    write_atomically(file, json.dumps(value).encode())
    return value


def snapshot(revision: str | None, hub_cache: Path | None, may_fetch: bool) -> Path:
    """A revision's folder in the hub cache. A branch stays at the commit first seen."""
    from huggingface_hub import errors, hf_hub_download, try_to_load_from_cache

    where: dict[str, Any] = {"repo_type": "dataset", "revision": revision, "cache_dir": hub_cache}
    path = try_to_load_from_cache(REPOSITORY, METADATA[0], **where)
    if isinstance(path, str):
        return Path(path).parent
    access = f"accept its licence at https://huggingface.co/datasets/{REPOSITORY}, set HF_TOKEN"
    if not may_fetch:
        raise UserError(
            f"PhysicalAI-AV at {revision or 'main'} is not in the hub cache; give the `revision` "
            f"that is, or {access} and set `stream: true`."
        )
    try:
        return Path(hf_hub_download(REPOSITORY, METADATA[0], **where)).parent
    except errors.GatedRepoError:
        raise UserError(f"PhysicalAI-AV is gated; {access} and run again.") from None
    except errors.RevisionNotFoundError:
        raise UserError(f"PhysicalAI-AV has no revision {revision}; correct it.") from None
    except Exception as error:
        cause = describe_error(error.__cause__ or error)[:160]
        raise UserError(
            f"PhysicalAI-AV cannot be fetched ({cause}); {access} and check the network, or name "
            "a `folder` that holds it."
        ) from None
