"""Shapes made of flat convex faces, listed in the order in which they are painted."""

import math
from collections.abc import Sequence
from functools import cached_property
from itertools import compress
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from drivetrust._data import Floats
from drivetrust._world._scene import Colour, Pose

Direction = Literal["+x", "-x", "+y", "-y", "+z"]


class Face(NamedTuple):
    points: Floats
    """Counter-clockwise as seen from outside; a face is not painted from behind."""
    colour: Colour
    text: str = ""
    """Makes the face lettering of that colour, between four corners from the bottom left."""


class Mesh:
    """Faces packed into arrays, so that a whole scene is projected in a few operations."""

    def __init__(self, faces: Sequence[Face]) -> None:
        self.faces = faces
        points = np.concatenate([np.empty((0, 3)), *(face.points for face in faces)])
        self.points = np.column_stack([points, np.ones(len(points))])
        self.counts = np.array([len(face.points) for face in faces], int)
        self.colours = np.array([face.colour for face in faces], float).reshape(-1, 3)
        self.texts = [face.text for face in faces]
        self._coarser: dict[int, Mesh] = {}

    def without_detail_below(self, metres: float) -> "Mesh":
        level = round(math.log2(metres))
        if level not in self._coarser:
            self._coarser[level] = Mesh(list(compress(self.faces, self._spans >= 2.0**level)))
        return self._coarser[level]

    @cached_property
    def _spans(self) -> Floats:
        return np.array([_span(face) for face in self.faces])


class Placed(NamedTuple):
    mesh: Mesh
    pose: Pose
    length: float = 0.2
    width: float = 0.2
    """Of the footprint around the pose, which decides what stands in front of what."""
    flat: bool = False
    """Drawn on one plane, which turns its -x side to the camera whatever the yaw."""
    detail: float = 0.6
    """Faces that span fewer pixels are left out."""


def _span(face: Face) -> float:
    """A square's side, a disc's diameter, or twice a strip's width; less for lettering."""
    corners = face.points.tolist()
    perimeter = sum(map(math.dist, corners, corners[1:] + corners[:1]))
    return 2 * math.hypot(*_normal(face.points)) / perimeter / (10 if face.text else 1)


# The cross product's places in a 3×3 matrix. Indexing by pairs takes six times as long.
_CROSSED = np.ravel_multi_index([(1, 2, 0), (2, 0, 1)], (3, 3))


def _normal(points: Floats) -> Floats:
    following = np.concatenate([points[1:], points[:1]])
    products = points.T @ following
    return (products - products.T).take(_CROSSED)


def rectangle(left: float, right: float, bottom: float, top: float) -> Floats:
    return np.array([(left, bottom), (right, bottom), (right, top), (left, top)])


def ellipse(x: float, y: float, radius: float, stretch: float = 1, corners: int = 16) -> Floats:
    angles = (np.arange(corners) + 0.5) * 2 * math.pi / corners
    return np.column_stack([x + radius * np.cos(angles), y + radius * stretch * np.sin(angles)])


def rounded(left: float, right: float, bottom: float, top: float, radius: float) -> Floats:
    centres = rectangle(left + radius, right - radius, bottom + radius, top - radius)
    return ellipse(0, 0, radius, corners=12) + np.repeat(centres[[2, 3, 0, 1]], 3, axis=0)


def panel(direction: Direction, offset: float, outline: ArrayLike, colour: Colour) -> Face:
    """A face across an axis, whose outline is given in the other two axes, in their order."""
    axis = "xyz".index(direction[1])
    points = np.insert(np.asarray(outline, float), axis, offset, axis=1)
    outward = (_normal(points)[axis] > 0) == (direction[0] == "+")
    return Face(points if outward else points[::-1], colour)


def lettering(direction: Direction, offset: float, box: Floats, colour: Colour, text: str) -> Face:
    """Text in a `rectangle` that faces along x."""
    from_bottom_left = box if direction == "+x" else box[[1, 0, 3, 2]]
    return Face(np.insert(from_bottom_left, 0, offset, axis=1), colour, text)


def prism(profile: ArrayLike, colour: Colour) -> list[Face]:
    """A shaded convex solid, from its side view's corners: x, z and the half-width there.

    The corners run counter-clockwise. The two sides come first, then one face for each edge.
    """
    right = np.asarray(profile, float)[:, [0, 2, 1]] * (1, -1, 1)
    left = right * (1, -1, 1)
    edges = [np.array([right[i - 1], left[i - 1], left[i], right[i]]) for i in range(len(right))]
    return [_lit(points, colour) for points in (right, left[::-1], *edges[1:], edges[0])]


def block(
    back: float, front: float, bottom: float, top: float, half_width: float, colour: Colour
) -> list[Face]:
    return prism([(x, z, half_width) for x, z in rectangle(back, front, bottom, top)], colour)


def patch(face: Face, outline: Floats, colour: Colour) -> Face:
    """A part of a four-cornered face; the outline runs from 0 to 1 along its first two edges."""
    along, across = outline.T[:, :, None]
    first, second, third, fourth = face.points
    near, far = first + (second - first) * along, fourth + (third - fourth) * along
    return Face(near + (far - near) * across, colour)


def mix(colour: Colour, other: Colour, share: float) -> Colour:
    red, green, blue = (round(a + (b - a) * share) for a, b in zip(colour, other, strict=True))
    return red, green, blue


def darker(colour: Colour, share: float) -> Colour:
    return mix(colour, (0, 0, 0), share)


def _lit(points: Floats, colour: Colour) -> Face:
    normal = _normal(points)
    _, sideways, upward = normal / np.linalg.norm(normal)
    shaded = darker(colour, 0.06 + 0.16 * abs(sideways) + 0.5 * max(-upward, 0))
    return Face(points, mix(shaded, (255, 255, 255), 0.22 * max(upward, 0)))
