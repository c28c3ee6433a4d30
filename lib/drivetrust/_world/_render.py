"""From a scene to pixels, by the painter's algorithm: the farthest shapes are painted first.

Text on plates and signs is drawn in the font that comes with Pillow.
"""

import math
import textwrap
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from typing import Any

import cv2
import numpy as np
import PIL
from PIL import Image, ImageDraw, ImageFont

from drivetrust import _revisions
from drivetrust._data import Floats
from drivetrust._hashing import digest
from drivetrust._imaging import Pixels
from drivetrust._world._mesh import Mesh, Placed
from drivetrust._world._roadside import place_pedestrian, place_sign, place_signal
from drivetrust._world._scene import CAMERA_HEIGHT, FIELD_OF_VIEW, Pose, Scene, Size, calibration
from drivetrust._world._scenery import HAZE, backdrop, ground, surroundings
from drivetrust._world._vehicles import place_vehicle

STILL_SIZE = (768, 432)

_NEAR = 0.4
_HAZE_DISTANCE = 420.0
_FRACTION_BITS = 4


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

    @property
    def _description(self) -> str:
        return repr((self.scene, self.size))


def render(scene: Scene, size: Size = STILL_SIZE) -> Pixels:
    """What the front camera sees, at a width and height in pixels."""
    # Edges are smoothed by painting large and averaging, which leaves no seams between faces.
    halvings = 2 if size[0] <= 256 else 1
    canvas = backdrop(scene, (size[0] << halvings, size[1] << halvings))
    ego, focal = scene.ego, calibration(size).intrinsics[0, 0]
    shapes = [(layer.mesh, layer.pose, 0.0) for layer in ground(scene)]
    for placed in _farthest_first(_standing(scene), ego):
        pose = placed.pose
        distance = math.hypot(pose.x - ego.x, pose.y - ego.y)
        if placed.flat:
            pose = Pose(pose.x, pose.y, math.atan2(pose.y - ego.y, pose.x - ego.x))
        mesh = placed.mesh.without_detail_below(max(distance, 1) / focal * placed.detail)
        shapes.append((mesh, pose, 1 - math.exp(-distance / _HAZE_DISTANCE)))
    _paint(canvas, shapes, ego)
    for _ in range(halvings):
        canvas = cv2.resize(canvas, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return canvas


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


def _paint(canvas: Pixels, shapes: list[tuple[Mesh, Pose, float]], ego: Pose) -> None:
    """Paint meshes in order, each at its pose and under its share of haze."""
    meshes = [mesh for mesh, _, _ in shapes]
    points = np.concatenate([mesh.points @ _to_camera(pose, ego) for mesh, pose, _ in shapes])
    counts = np.concatenate([mesh.counts for mesh in meshes])
    colours = np.concatenate([mesh.colours for mesh in meshes])
    haze = np.repeat([haze for _, _, haze in shapes], [len(mesh.counts) for mesh in meshes])
    texts = [text for mesh in meshes for text in mesh.texts]
    starts = np.cumsum(counts) - counts
    height, width = canvas.shape[:2]
    intrinsics = calibration((width, height)).intrinsics
    focal, centre = intrinsics[0, 0], intrinsics[:2, 2]

    right, down, forward = points.T
    spread = forward * (width / 2 / focal)
    outside = (forward < _NEAR) + 2 * (right > spread) + 4 * (right < -spread)
    first, second, third = points[starts], points[starts + counts // 3], points[starts + counts - 1]
    facing = np.einsum("ij,ij->i", first, np.cross(second, third)) < 0
    shown = np.flatnonzero(facing & (np.bitwise_and.reduceat(outside, starts) == 0))
    cut = np.bitwise_or.reduceat(outside, starts)[shown] & 1
    colours = colours[shown] + (HAZE - colours[shown]) * haze[shown, None]

    scale = focal / np.maximum(forward, _NEAR)
    pixels = np.column_stack([right * scale + centre[0], down * scale + centre[1]])
    fixed = (pixels * (1 << _FRACTION_BITS)).astype(np.int32)
    faces = np.array([shown, starts[shown], (starts + counts)[shown], cut]).tolist()
    paints = zip(*colours.T.tolist(), strict=True)
    for face, start, stop, is_cut, colour in zip(*faces, paints, strict=True):
        if not texts[face]:
            outline = _clipped(points[start:stop], focal, centre) if is_cut else fixed[start:stop]
            cv2.fillConvexPoly(canvas, outline, colour, cv2.LINE_8, _FRACTION_BITS)
        elif not is_cut:
            origin, along, _, up = points[start:stop]
            aspect = math.dist(origin, along) / math.dist(origin, up)
            _draw_text(canvas, pixels[start:stop], colour, texts[face], aspect)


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
