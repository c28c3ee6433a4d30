"""Depth from a calibration alone: a flat road, and upright boxes that stand on it."""

import threading
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image

from drivetrust._hashing import digest
from drivetrust._imaging import Depth, ImageFile, ImageSource, Metres

Floats = NDArray[np.float64]
Size = tuple[int, int]
"""Width and height."""
Boxes = Callable[[], Floats]
"""Gives n × 7 in the ego frame: the middle's x, y and z, then yaw, length, width and height."""

_CORNERS = np.array(list(product((-1, 1), repeat=3)))


class RecentArrays:
    """The arrays that were used last, up to so many bytes. Each caller gets a copy."""

    def __init__(self, capacity: int) -> None:
        self._room, self._lock = capacity, threading.Lock()
        self._kept: OrderedDict[object, NDArray[Any]] = OrderedDict()

    def get(self, key: object, compute: Callable[[], NDArray[Any]]) -> NDArray[Any]:
        with self._lock:
            if key in self._kept:
                self._kept.move_to_end(key)
                return self._kept[key].copy()
        array = compute()
        with self._lock:
            if self._kept.setdefault(key, array) is array:
                self._room -= array.nbytes
            while self._room < 0:
                self._room += self._kept.popitem(last=False)[1].nbytes
        return array.copy()


recent_depths = RecentArrays(64 * 2**20)


def picture_size(source: ImageSource) -> Size:
    """Upright. Only a source that can tell it in no other way is decoded."""
    if known := getattr(source, "size", None):
        return known
    if isinstance(source, ImageFile):
        width, height = source.stored_size()
        with Image.open(source.path) as image:
            if image.format == "JPEG":
                is_turned = image.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
                return (height, width) if is_turned else (width, height)
    height, width = source.load().shape[:2]
    return width, height


def pixel_rays(intrinsics: Floats, size: Size) -> NDArray[np.float32]:
    """3 × height × width: right, down and forward of the lens, where forward is 1."""
    u, v = np.arange(size[0], dtype=np.float32), np.arange(size[1], dtype=np.float32)[:, None]
    return np.stack([a * u + (b * v + c) for a, b, c in np.linalg.inv(intrinsics).tolist()])


def resized_depth(metres: Metres, size: Size) -> Metres:
    """By the nearest pixel, since a mean across an edge lies on neither surface."""
    return np.asarray(cv2.resize(metres, size, interpolation=cv2.INTER_NEAREST_EXACT), np.float32)


@dataclass(frozen=True, eq=False)
class FlatRoad:
    """A ray ends at a box or on the plane under the car. Any other is taken for sky."""

    picture: ImageSource
    intrinsics: Floats
    ego_to_camera: Floats
    boxes: Boxes | None = None

    @property
    def method(self) -> str:
        return "flat road with boxes" if self.boxes else "flat road"

    @property
    def checksum(self) -> str:
        boxes = self.boxes().round(4).tolist() if self.boxes else []
        return digest("flat road", self.intrinsics.tolist(), self.ego_to_camera.tolist(), boxes)

    def load(self) -> Metres:
        size = picture_size(self.picture)
        return recent_depths.get((self.checksum, size), lambda: self._cast(size))

    def _cast(self, size: Size) -> Metres:
        to_ego = np.linalg.inv(self.ego_to_camera)
        lens = to_ego[:3, 3].astype(np.float64)
        rays = np.tensordot(to_ego[:3, :3].astype(np.float32), pixel_rays(self.intrinsics, size), 1)
        rays /= np.linalg.norm(rays, axis=0)
        with np.errstate(divide="ignore", invalid="ignore"):
            metres = (-lens[2] / rays[2]).astype(np.float32)
            metres[~(metres > 0)] = np.inf
            for box in self.boxes() if self.boxes else ():
                self._stand(box, lens, rays, metres)
        return metres

    def _stand(self, box: Floats, lens: Floats, rays: NDArray[np.float32], metres: Metres) -> None:
        """The slab method: a ray is in the box where it lies between all three pairs of faces."""
        cos, sin, half = np.cos(box[3]), np.sin(box[3]), box[4:] / 2
        to_box = np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]])
        corners = np.c_[(_CORNERS * half) @ to_box + box[:3], np.ones(8)]
        seen = corners @ (self.intrinsics @ self.ego_to_camera[:3]).T
        if (seen[:, 2] <= 0).all():
            return
        window = np.s_[:, :]
        if (seen[:, 2] > 0).all():
            pixels = (seen[:, :2] / seen[:, 2:]).clip(0, metres.shape[::-1]).astype(int)
            (left, top), (right, bottom) = pixels.min(axis=0), pixels.max(axis=0) + 1
            window = np.s_[top:bottom, left:right]
        along, start = np.tensordot(to_box, rays[:, *window], 1), to_box @ (lens - box[:3])
        low, high = ((side * half - start)[:, None, None] / along for side in (-1, 1))
        enters, leaves = np.minimum(low, high).max(axis=0), np.maximum(low, high).min(axis=0)
        is_hit = (enters > 0) & (enters <= leaves)
        metres[window] = np.minimum(metres[window], np.where(is_hit, enters, np.inf))


@dataclass(frozen=True)
class ResizedDepth:
    picture: ImageSource
    """At its own size, as `original` is."""
    original: Depth
    size: Size

    @property
    def method(self) -> str:
        return self.original.method

    @property
    def checksum(self) -> str:
        return digest(self.original.checksum, self.size)

    def load(self) -> Metres:
        key = self.picture.checksum, self.checksum
        return recent_depths.get(key, lambda: resized_depth(self.original.load(), self.size))
