"""From a scene to pixels, by the painter's algorithm: the farthest shapes are painted first.

Text on plates and signs is drawn in the font that comes with Pillow.
"""

import math
import textwrap
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from typing import Any, NamedTuple, Protocol

import cv2
import numpy as np
import PIL
from PIL import Image, ImageDraw, ImageFont

from drivetrust import _revisions
from drivetrust._data import Floats, pixel_rays, recent_depths
from drivetrust._hashing import digest
from drivetrust._imaging import Geometry, Metres, Pixels
from drivetrust._world._mesh import Mesh, Placed
from drivetrust._world._roadside import place_pedestrian, place_sign, place_signal
from drivetrust._world._scene import CAMERA_HEIGHT, FIELD_OF_VIEW, Pose, Scene, Size, calibration
from drivetrust._world._scenery import HAZE, backdrop, ground, surroundings
from drivetrust._world._vehicles import place_vehicle

STILL_SIZE = (768, 432)

_NEAR = 0.4
_HAZE_DISTANCE = 420.0
_FRACTION_BITS = 4

_Shape = tuple[Mesh, Pose, float]
"""A mesh at its pose, and under its share of haze."""


@dataclass(frozen=True)
class RenderedImage:
    """A scene as an image source, which is drawn only when its pixels are wanted."""

    scene: Scene
    size: Size = STILL_SIZE

    @property
    def name(self) -> str:
        return f"rendered-{digest(self._description)[:10]}"

    @cached_property
    def checksum(self) -> str:
        libraries = cv2.__version__, np.__version__, PIL.__version__
        return digest(_revisions.RENDERER, libraries, self._description)

    def load(self) -> Pixels:
        return render(self.scene, self.size)

    @cached_property
    def geometry(self) -> Geometry:
        camera = calibration(self.size)
        return Geometry(camera.intrinsics, camera.ego_to_camera, RenderedDepth(self))

    @property
    def _description(self) -> str:
        return repr((self.scene, self.size))


class _View(Protocol):
    @property
    def scene(self) -> Scene: ...
    @property
    def size(self) -> Size: ...
    @property
    def checksum(self) -> str: ...


@dataclass(frozen=True)
class RenderedDepth:
    picture: _View
    method = "rendered"
    checksum = "rendered"
    """A constant, since the picture's checksum already determines its depth."""

    def load(self) -> Metres:
        view = self.picture
        return recent_depths.get(view.checksum, lambda: render_depth(view.scene, view.size))


def render(scene: Scene, size: Size = STILL_SIZE) -> Pixels:
    """What the front camera sees, at a width and height in pixels."""
    halvings = _halvings(size)
    canvas = backdrop(scene, (size[0] << halvings, size[1] << halvings))
    layers = [(layer.mesh, layer.pose, 0.0) for layer in ground(scene)]
    _paint(canvas, layers + _upright(scene, size), scene.ego)
    for _ in range(halvings):
        canvas = cv2.resize(canvas, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return canvas


def render_depth(scene: Scene, size: Size = STILL_SIZE) -> Metres:
    """Metres along the ray through each pixel's middle. The sky and its hills are infinitely far.

    The faces are painted as their numbers, and each ray is then met with its face's plane.
    """
    rays, step = pixel_rays(calibration(size).intrinsics, size), 1 << _halvings(size)
    with np.errstate(divide="ignore"):
        forward = np.where(rays[1] > 0, CAMERA_HEIGHT / rays[1], np.inf)
    if shapes := _upright(scene, size):
        canvas = np.full((size[1] * step, size[0] * step), -1, np.int32)
        faces = _project(shapes, scene.ego, (size[0] * step, size[1] * step))
        for face, _, _, outline in faces.shown:
            if not faces.texts[face]:
                cv2.fillConvexPoly(canvas, outline, face, cv2.LINE_8, _FRACTION_BITS)
        numbers = canvas[step // 2 :: step, step // 2 :: step]
        is_hit = numbers >= 0
        first, second, third = faces.corners[:, numbers[is_hit]]
        normals = np.cross(second - first, third - first)
        towards = np.minimum((normals * rays[:, is_hit].T).sum(axis=1), -1e-12)
        # A pixel on the rim of a face that is seen edge-on would meet its plane far beyond it.
        nearest, farthest = (
            extreme.reduceat(faces.points[:, 2], faces.starts)[numbers[is_hit]]
            for extreme in (np.minimum, np.maximum)
        )
        met = (normals * first).sum(axis=1) / towards
        forward[is_hit] = met.clip(np.maximum(nearest, _NEAR), farthest)
    return (forward * np.linalg.norm(rays, axis=0)).astype(np.float32)


def _halvings(size: Size) -> int:
    """Edges are smoothed by painting large and averaging, which leaves no seams between faces."""
    return 2 if size[0] <= 256 else 1


def _upright(scene: Scene, size: Size) -> list[_Shape]:
    ego, focal, shapes = scene.ego, calibration(size).intrinsics[0, 0], []
    for placed in _farthest_first(_standing(scene), ego):
        pose = placed.pose
        distance = math.hypot(pose.x - ego.x, pose.y - ego.y)
        if placed.flat:
            pose = Pose(pose.x, pose.y, math.atan2(pose.y - ego.y, pose.x - ego.x))
        mesh = placed.mesh.without_detail_below(max(distance, 1) / focal * placed.detail)
        shapes.append((mesh, pose, 1 - math.exp(-distance / _HAZE_DISTANCE)))
    return shapes


def _standing(scene: Scene) -> list[Placed]:
    """Everything upright that may be in view."""
    ego = scene.ego
    cos, sin = math.cos(ego.yaw), math.sin(ego.yaw)
    edge_cos, edge_sin = math.cos(FIELD_OF_VIEW / 2), math.sin(FIELD_OF_VIEW / 2)

    def in_view(placed: Placed) -> bool:
        x, y = placed.pose.x - ego.x, placed.pose.y - ego.y
        outside = abs(y * cos - x * sin) * edge_cos - (x * cos + y * sin) * edge_sin
        return outside < placed.length / 2 + placed.width / 2 + 3

    everything = [
        *surroundings(scene),
        *(part for vehicle in scene.vehicles for part in place_vehicle(vehicle)),
        *(place_pedestrian(person, ego) for person in scene.pedestrians),
        *map(place_signal, scene.signals),
        *map(place_sign, scene.signs),
    ]
    return list(filter(in_view, everything))


def _farthest_first(shapes: list[Placed], ego: Pose) -> list[Placed]:
    """An order in which each shape follows all that it may hide.

    Distance alone is wrong beside a long bus or building, so footprints are compared: along each
    axis, one is nearer if it ends between the camera and the start of the other.
    """
    if not shapes:
        return []
    shapes = sorted(shapes, key=lambda s: -math.hypot(s.pose.x - ego.x, s.pose.y - ego.y))
    x, y, yaw, length, width = np.array(
        [(s.pose.x - ego.x, s.pose.y - ego.y, s.pose.yaw, s.length, s.width) for s in shapes]
    ).T
    cos, sin = np.abs(np.cos(yaw)), np.abs(np.sin(yaw))
    half = np.array([length * cos + width * sin, length * sin + width * cos]) / 2
    low, high = np.subtract((x, y), half), np.add((x, y), half)
    below = high[:, :, None] <= low[:, None, :]
    above = below.swapaxes(1, 2)
    nearer = (below & (low > 0)[:, None, :]) | (above & (high < 0)[:, None, :])
    hides = nearer.any(axis=0) & ~nearer.any(axis=0).T
    hidden = [int.from_bytes(row, "little") for row in np.packbits(hides, 1, bitorder="little")]
    ordered, waiting = [], (1 << len(shapes)) - 1

    def take(wanted: int) -> None:
        nonlocal waiting
        while remaining := wanted & waiting:
            index = (remaining & -remaining).bit_length() - 1
            waiting ^= 1 << index
            take(hidden[index])
            ordered.append(shapes[index])

    take(waiting)
    return ordered


def _to_camera(pose: Pose, ego: Pose) -> Floats:
    """4 × 3, from a shape's homogeneous points to right, down and forward of the camera."""
    cos, sin = math.cos(pose.yaw - ego.yaw), math.sin(pose.yaw - ego.yaw)
    x, y, ego_cos, ego_sin = pose.x - ego.x, pose.y - ego.y, math.cos(ego.yaw), math.sin(ego.yaw)
    origin = (x * ego_sin - y * ego_cos, CAMERA_HEIGHT, x * ego_cos + y * ego_sin)
    return np.array([(-sin, 0, cos), (-cos, 0, -sin), (0, -1, 0), origin])


class _Faces(NamedTuple):
    points: Floats
    """Of all faces in turn, in the camera's frame."""
    pixels: Floats
    starts: np.ndarray
    corners: Floats
    """Three of each face's points, which span its plane: 3 × faces × 3."""
    texts: list[str]
    shown: list[tuple[int, int, int, np.ndarray]]
    """In order: the face, the start and stop of its points, and its outline in fixed point."""


def _project(shapes: list[_Shape], ego: Pose, size: Size) -> _Faces:
    meshes = [mesh for mesh, _, _ in shapes]
    points = np.concatenate([mesh.points @ _to_camera(pose, ego) for mesh, pose, _ in shapes])
    counts = np.concatenate([mesh.counts for mesh in meshes])
    texts = [text for mesh in meshes for text in mesh.texts]
    starts = np.cumsum(counts) - counts
    width, intrinsics = size[0], calibration(size).intrinsics
    focal, centre = intrinsics[0, 0], intrinsics[:2, 2]

    right, down, forward = points.T
    spread = forward * (width / 2 / focal)
    outside = (forward < _NEAR) + 2 * (right > spread) + 4 * (right < -spread)
    first, second, third = corners = points[[starts, starts + counts // 3, starts + counts - 1], :]
    facing = np.einsum("ij,ij->i", first, np.cross(second, third)) < 0
    shown = np.flatnonzero(facing & (np.bitwise_and.reduceat(outside, starts) == 0))
    cut = np.bitwise_or.reduceat(outside, starts)[shown] & 1

    scale = focal / np.maximum(forward, _NEAR)
    pixels = np.column_stack([right * scale + centre[0], down * scale + centre[1]])
    fixed = (pixels * (1 << _FRACTION_BITS)).astype(np.int32)
    faces = np.array([shown, starts[shown], (starts + counts)[shown], cut]).tolist()
    outlines = [
        (face, a, b, _clipped(points[a:b], focal, centre) if is_cut else fixed[a:b])
        for face, a, b, is_cut in zip(*faces, strict=True)
        if not (is_cut and texts[face])
    ]
    return _Faces(points, pixels, starts, corners, texts, outlines)


def _paint(canvas: Pixels, shapes: list[_Shape], ego: Pose) -> None:
    faces = _project(shapes, ego, (canvas.shape[1], canvas.shape[0]))
    shown = [face for face, _, _, _ in faces.shown]
    colours = np.concatenate([mesh.colours for mesh, _, _ in shapes])[shown]
    haze = np.repeat([haze for _, _, haze in shapes], [len(mesh.counts) for mesh, _, _ in shapes])
    paints = zip(*(colours + (HAZE - colours) * haze[shown, None]).T.tolist(), strict=True)
    for (face, start, stop, outline), colour in zip(faces.shown, paints, strict=True):
        if text := faces.texts[face]:
            origin, along, _, up = faces.points[start:stop]
            aspect = math.dist(origin, along) / math.dist(origin, up)
            _draw_text(canvas, faces.pixels[start:stop], colour, text, aspect)
        else:
            cv2.fillConvexPoly(canvas, outline, colour, cv2.LINE_8, _FRACTION_BITS)


def _clipped(points: Floats, focal: float, centre: Floats) -> np.ndarray:
    """The outline, in fixed-point pixels, of the part of a face beyond the near plane."""
    corners, kept = points.tolist(), []
    for (x0, y0, z0), (x1, y1, z1) in zip(corners[-1:] + corners[:-1], corners, strict=True):
        if (z0 < _NEAR) != (z1 < _NEAR):
            share = (_NEAR - z0) / (z1 - z0)
            kept.append(((x0 + (x1 - x0) * share) / _NEAR, (y0 + (y1 - y0) * share) / _NEAR))
        if z1 >= _NEAR:
            kept.append((x1 / z1, y1 / z1))
    return ((np.array(kept) * focal + centre) * (1 << _FRACTION_BITS)).astype(np.int32)


def missing_glyphs(text: str) -> str:
    """The characters that the font lacks."""
    missing = bytes(_font().getmask("\uffff"))
    letters = dict.fromkeys("".join(text.split()))
    return "".join(letter for letter in letters if bytes(_font().getmask(letter)) == missing)


def _draw_text(
    canvas: Pixels, corners: Floats, colour: tuple[float, ...], text: str, aspect: float
) -> None:
    """Paint text between four pixel corners, counter-clockwise from the bottom left."""
    left, top = np.maximum(np.floor(corners.min(axis=0)), 0).astype(int)
    right, bottom = np.minimum(np.ceil(corners.max(axis=0)), canvas.shape[1::-1]).astype(int)
    if right <= left or bottom <= top or not text.strip():
        return
    mask = _text_mask(text, round(aspect, 1))
    # Shrinking by area first keeps thin strokes, which the warp's point samples would miss.
    width, height = np.clip(np.ptp(corners, axis=0), 2, mask.shape[::-1]).astype(int).tolist()
    mask = cv2.resize(mask, (width, height), interpolation=cv2.INTER_AREA)
    source = np.array([(0, height), (width, height), (width, 0), (0, 0)], np.float32) - 0.5
    warp = cv2.getPerspectiveTransform(source, (corners - (left, top)).astype(np.float32))
    cover = cv2.warpPerspective(mask, warp, (right - left, bottom - top))[..., None] / 255
    region = canvas[top:bottom, left:right]
    region[:] = region * (1 - cover) + cover * colour


@cache
def _font() -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(48)


@lru_cache(maxsize=512)
def _text_mask(text: str, aspect: float) -> Pixels:
    """The text's coverage, wrapped to be as large as it can in a box of this width to height."""
    longest_word = max(map(len, text.split()))

    def needed_height(lines: list[str]) -> float:
        return max(len(lines) * 52, max(map(len, lines)) * 27 / aspect)

    widths = range(min(longest_word, 24), len(text) + 1)
    lines = "\n".join(min((textwrap.wrap(text, width) for width in widths), key=needed_height))
    style: dict[str, Any] = {"font": _font(), "align": "center", "stroke_width": 1}
    left, top, right, bottom = ImageDraw.Draw(Image.new("L", (1, 1))).textbbox(
        (0, 0), lines, **style
    )
    height = max(bottom - top, (right - left) / aspect) + 2
    image = Image.new("L", (round(height * aspect), round(height)))
    origin = ((image.width - left - right) / 2, (image.height - top - bottom) / 2)
    ImageDraw.Draw(image).text(origin, lines, fill=255, **style)
    return np.asarray(image)
