"""A folder of depth maps: which belongs to which picture, and making one fit its picture."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath

import numpy as np
from PIL import Image

from drivetrust._data import Size, resized_depth
from drivetrust._errors import UserError, describe_error
from drivetrust._hashing import file_checksum
from drivetrust._imaging import ImageSource, Metres, VideoFrame

_SUFFIXES = (".npy", ".png")
_FORMATS = "save it as .npy of floats in metres, or as a 16-bit grey PNG of metres × 256"
_PNG_STEPS = 256  # to a metre, as in KITTI
_SHAPE_TOLERANCE = 0.03
_FARTHEST = 2000.0  # m; a median beyond it is in other units


@dataclass(frozen=True)
class DepthMap:
    path: Path

    @property
    def checksum(self) -> str:
        try:
            return file_checksum(self.path)
        except OSError as error:
            raise UserError(f"{self.path} cannot be read ({error.strerror}); restore it.") from None

    def read(self, picture: ImageSource) -> Metres:
        try:
            if self.path.suffix.lower() == ".npy":
                values = np.load(self.path)
                if values.dtype.kind == "f":
                    return values.astype(np.float32)
                problem = f"holds {values.dtype}, whose unit is unknown"
            else:
                with Image.open(self.path, formats=["PNG"]) as image:
                    if image.mode.startswith("I"):
                        return (np.asarray(image) / _PNG_STEPS).astype(np.float32)
                problem = "is a picture of 8 bits or in colour, which holds no metres"
        except Exception as error:  # Both readers have many kinds of error for a damaged file.
            problem = f"cannot be read ({describe_error(error)})"
        raise UserError(f"{self.path} {problem}; {_FORMATS}.")


class DepthMaps:
    """A picture's map has its file name. Namesakes are told apart by their folders' names."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.method = folder, f"maps in {folder.name}"
        self._owners: dict[Path, tuple[str, ...]] = {}

    def of(self, picture: ImageSource) -> DepthMap:
        *folders, stem = parts = _name_parts(picture)
        shared = {
            file: len({*folders} & {*file.relative_to(self.folder).parts[:-1]})
            for file in self._files.get(_plain(stem), ())
        }
        best = [file for file, count in shared.items() if count == max(shared.values())]
        example = self.folder.joinpath(*folders[-1:], f"{stem}.npy")
        if not best:
            raise UserError(
                f"{self.folder} has no depth map for {picture.name}; add one, as {example}, or "
                "give `depth` a function."
            )
        if len(best) > 1:
            raise UserError(
                f"{best[0]} and {best[1]} both fit {picture.name}; keep one, in folders that are "
                "named as the pictures' are."
            )
        if (owner := self._owners.setdefault(best[0], parts)) != parts:
            raise UserError(
                f"{best[0]} fits both {'/'.join(owner)} and {'/'.join(parts)}; give each its own, "
                "in folders that are named as the pictures' are."
            )
        return DepthMap(best[0])

    @cached_property
    def _files(self) -> dict[str, list[Path]]:
        files = defaultdict(list)
        for file in sorted(self.folder.rglob("*")):
            if file.suffix.lower() in _SUFFIXES:
                files[_plain(file.stem)].append(file)
        return files


def _name_parts(picture: ImageSource) -> tuple[str, ...]:
    """Its folders and its stem. A video stands for the folder of its numbered frames."""
    if isinstance(picture, VideoFrame):
        return picture.path.stem, str(picture.index)
    name = PurePosixPath(picture.name)
    return (*name.parts[:-1], name.stem if name.suffix[1:2].isalpha() else name.name)


def _plain(stem: str) -> str:
    return str(int(stem)) if stem.isdecimal() else stem


def fitted(values: Metres, size: Size, what: str) -> Metres:
    """At the picture's size and without holes, or else an error that starts with `what`."""
    values = values.squeeze()
    if values.ndim != 2:
        raise UserError(f"{what} has the shape {values.shape}; give height × width.")
    height, width = values.shape
    if abs(width / height * size[1] / size[0] - 1) > _SHAPE_TOLERANCE:
        raise UserError(
            f"{what} is {width} × {height}, and the picture {size[0]} × {size[1]}; give one that "
            "covers the whole picture, at any size of the same shape."
        )
    is_known = values > 0
    finite = values[is_known & np.isfinite(values)]
    if not finite.size:
        raise UserError(f"{what} holds no positive distance; give metres for each pixel.")
    if finite.max() <= 1 or np.median(finite) > _FARTHEST:
        raise UserError(
            f"{what} runs from {finite.min():.3g} to {finite.max():.3g}, which cannot be metres on "
            "a road; convert it to metres."
        )
    return resized_depth(values if is_known.all() else _filled(values, is_known), size)


def _filled(values: Metres, is_known: np.ndarray) -> Metres:
    """A hole takes the nearest value, but above all the values near its column it is sky."""
    from scipy import ndimage

    nearest = ndimage.distance_transform_edt(~is_known, return_distances=False, return_indices=True)
    height, width = values.shape
    tops = np.where(is_known.any(axis=0), is_known.argmax(axis=0), height)
    # Wide enough to bridge the gaps between a lidar's points.
    skyline = ndimage.minimum_filter1d(tops, width // 50 + 1)
    rows = np.arange(height)[:, None]
    is_sky = rows < np.where(skyline < height, skyline, skyline[nearest[1]])
    return np.where(is_sky, np.float32(np.inf), values[tuple(nearest)])
