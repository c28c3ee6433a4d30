"""The files of PhysicalAI-AV, and the frames in them."""

import contextlib
import math
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import IO, Any

import numpy as np

from drivetrust._data import Size
from drivetrust._errors import UserError, describe_error
from drivetrust._hashing import digest
from drivetrust._imaging import Geometry, Pixels

METADATA = ("features.csv", "clip_index.parquet", "metadata/data_collection.parquet")


@dataclass(frozen=True)
class Store:
    """The data set's files, read by NVIDIA's `physical-ai-av` wherever they lie."""

    folder: Path
    """A plain folder, or a revision's snapshot in the hub cache."""
    revision: str | None = None
    stream: bool = False

    @property
    def interface(self) -> Any:
        return _interface(self, (self.folder / METADATA[0]).stat().st_mtime_ns)

    def chunk_file(self, chunk: int, feature: str) -> Path:
        return self.folder / self.interface.features.get_chunk_feature_filename(chunk, feature)

    def checksum(self, clip: str, feature: str) -> str:
        """A revision fixes the content; in a plain folder, the archive's own checksums do."""
        if self.revision:
            return digest(self.revision, clip, feature)
        with self.reading(clip, feature):
            file = self.chunk_file(self.interface.get_clip_chunk(clip), feature)
            members = _members(file, file.stat().st_mtime_ns)
            names = self.interface.features.get_clip_files_in_zip(clip, feature).values()
            return digest(clip, feature, [members.get(name) for name in names])

    def feature(self, clip: str, feature: str) -> Any:
        return self.interface.get_clip_feature(clip, feature, maybe_stream=self.stream)

    @contextlib.contextmanager
    def reading(self, clip: str, feature: str) -> Iterator[None]:
        try:
            yield
        except UserError:
            raise
        except Exception as error:
            check = "the network" if self.stream else f"the files in {self.folder}"
            raise UserError(
                f"{feature} of the PhysicalAI-AV clip {clip} cannot be read "
                f"({describe_error(error)[:200]}); check `t0` and {check}, or `exclude` the clip."
            ) from error


@dataclass(frozen=True)
class CameraFrame:
    """One of the few frames that a clip takes from a camera, which are decoded together."""

    store: Store
    clip: str
    camera: str
    video_checksum: str
    microseconds: tuple[int, ...]
    index: int
    size: Size = (0, 0)
    """Width and height, so that describing a data set need not fetch every video."""

    @property
    def name(self) -> str:
        return f"{self.clip}, {self.camera} at {self.microseconds[self.index] / 1e6:g} s"

    @property
    def checksum(self) -> str:
        return digest(self.video_checksum, self.microseconds[self.index])

    def load(self) -> Pixels:
        video = (self.store, self.clip, self.camera, self.video_checksum)
        return _decode(*video, self.microseconds)[self.index].copy()

    @cached_property
    def geometry(self) -> Geometry:
        """With no calibration, since these lenses are no pinholes."""
        time = self.microseconds[self.index] / 1e6
        return Geometry(scene=self.clip, time=time, earlier=self._earlier)

    def _earlier(self, seconds: float) -> "CameraFrame":
        times = tuple(max(time - round(seconds * 1e6), 0) for time in self.microseconds)
        return replace(self, microseconds=times)


@lru_cache(maxsize=7)
def _decode(
    store: Store, clip: str, camera: str, _checksum: str, microseconds: tuple[int, ...]
) -> Pixels:
    with store.reading(clip, camera), contextlib.closing(store.feature(clip, camera)) as video:
        return video.decode_images_from_timestamps(np.array(microseconds, np.int64))[0]


@lru_cache(maxsize=64)
def _members(file: Path, _stamp: int) -> dict[str, tuple[int, int]]:
    with zipfile.ZipFile(file) as archive:
        return {member.filename: (member.CRC, member.file_size) for member in archive.infolist()}


@lru_cache(maxsize=4)
def _interface(store: Store, _stamp: int) -> Any:
    from physical_ai_av import PhysicalAIAVDatasetInterface

    try:
        if not store.stream:
            return _folder_interface()(store.folder)
        # Below its threshold it never asks for confirmation, which nobody could type.
        return PhysicalAIAVDatasetInterface(
            store.revision,
            cache_dir=store.folder.parents[2],
            confirm_download_threshold_gb=math.inf,
        )
    except Exception as error:
        remedy = "check the network and HF_TOKEN" if store.stream else "download it again"
        raise UserError(
            f"The index of PhysicalAI-AV in {store.folder} cannot be read "
            f"({describe_error(error)[:200]}); {remedy}."
        ) from error


@cache
def _folder_interface() -> type:
    """The package itself reads only the hub cache, and asks the hub about what that lacks."""
    from physical_ai_av import PhysicalAIAVDatasetInterface

    class FolderInterface(PhysicalAIAVDatasetInterface):
        is_offline_mode = property(lambda self: True, lambda self, value: None)

        def __init__(self, folder: Path) -> None:
            self.folder = folder
            super().__init__("local")

        def is_file_cached(self, filename: str) -> bool:
            return self.download_file(filename).is_file()

        def download_file(self, filename: str) -> Path:
            # Offline too, the package asks the hub before it falls back on the older table.
            path = self.folder / filename
            older = path.with_name(path.name.replace("feature_presence", "sensor_presence"))
            return path if path.is_file() or not older.is_file() else older

        def open_file(self, filename: str, maybe_stream: bool = False) -> IO[bytes]:
            return (self.folder / filename).open("rb")

    return FolderInterface
