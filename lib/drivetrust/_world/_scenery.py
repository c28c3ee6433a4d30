"""What surrounds the traffic: the sky, the road's surface, buildings and trees."""

import math
from collections.abc import Iterator
from functools import cache, lru_cache
from random import Random

import cv2
import numpy as np

from drivetrust._imaging import Pixels
from drivetrust._world._mesh import (
    Direction,
    Face,
    Mesh,
    Placed,
    block,
    darker,
    ellipse,
    mix,
    panel,
    rectangle,
)
from drivetrust._world._scene import (
    KERB_RADIUS,
    PAVEMENT_WIDTH,
    ZEBRA_WIDTH,
    Colour,
    Pose,
    Road,
    Scene,
    Size,
    calibration,
)

HAZE = (206, 219, 230)
_GRASS = (104, 134, 78)
_ASPHALT = (92, 93, 98)
_PAVEMENT = (176, 172, 164)
_KERB = (206, 204, 198)
_PAINT = (238, 238, 232)
_CENTRE_LINE = (232, 196, 70)
_SKIES = ((78, 138, 214), (104, 158, 222), (128, 160, 200), (92, 150, 206))
_WALLS = ((176, 116, 92), (218, 204, 176), (168, 170, 174), (226, 222, 212), (150, 124, 108))

_DASH_PERIOD = 9.0
_LOT = 18.0
_LOTS_IN_SIGHT = 7
_COARSE = 3.0
_BUILDING_DEPTH = 10.0
_BUILDING_DESIGNS = 15
_TREE_DESIGNS = 6


def backdrop(scene: Scene, size: Size) -> Pixels:
    """A fresh canvas of sky, hills and grass, which turn with the camera."""
    panorama = _panorama(scene.scenery % len(_SKIES), size)
    turn = (scene.scenery * 0.618 - scene.ego.yaw / math.tau) % 1
    start = int(turn * (panorama.shape[1] - size[0]))
    return panorama[:, start : start + size[0]].copy()


@lru_cache(maxsize=8)
def _panorama(sky: int, size: Size) -> Pixels:
    width, height = size
    around, horizon = round(math.tau * calibration(size).intrinsics[0, 0]), height // 2
    rng = np.random.default_rng(sky)

    def noise(rows: int, columns: int) -> np.ndarray:
        # Repeated on both sides before it is smoothed, so that the circle closes without a seam.
        cells = np.tile(rng.random((rows, columns), np.float32), 3)
        return cv2.resize(cells, (3 * 1024, 128), interpolation=cv2.INTER_CUBIC)[:, 1024:2048]

    lowness = np.linspace(0, 1, 128, dtype=np.float32)[:, None, None]
    zenith, haze = np.array([_SKIES[sky], HAZE], np.float32)
    air = zenith * (1 - lowness**1.5) + haze * lowness**1.5
    billows = sum(noise(5 * 2**octave, 14 * 2**octave) / 2**octave for octave in range(4))
    cloud = np.clip((np.asarray(billows) - 1.02) * 2.4, 0, 0.9)[..., None] * (1 - lowness**3)
    upper = cv2.resize((air + (250 - air) * cloud).astype(np.uint8), (around, horizon))
    ridge = cv2.resize(noise(1, 20)[:1] + noise(1, 70)[:1] / 4, (around, 1)) * width / 32
    upper[np.arange(horizon, 0, -1)[:, None] < ridge] = mix(_GRASS, HAZE, 0.68)
    nearness = np.linspace(0, 1, height - horizon)[:, None, None] ** 0.25
    grass = np.add(_GRASS, np.subtract(HAZE, _GRASS) * 0.5 * (1 - nearness)).astype(np.uint8)
    circle = np.concatenate([upper, np.repeat(grass, around, axis=1)])
    return np.concatenate([circle, circle[:, :width]], axis=1)


def ground(scene: Scene) -> list[Placed]:
    """The flat layers, lowest first. Roads follow the camera in whole periods of their dashes."""
    road, ego = scene.road, scene.ego
    layers = [Placed(_street(road.lanes, road.lane_width), Pose(ego.x - ego.x % _DASH_PERIOD))]
    if road.crossroads is not None:
        along = Pose(road.crossroads, ego.y - ego.y % _DASH_PERIOD, math.pi / 2)
        layers.insert(0, Placed(_street(1, road.lane_width), along))
        layers.append(Placed(_junction(road.half_width, road.lane_width), Pose(road.crossroads)))
    if road.zebra is not None:
        layers.append(Placed(_zebra(road.half_width), Pose(road.zebra)))
    if road.stop_line is not None:
        layers.append(Placed(_stop_line(road.half_width), Pose(road.stop_line)))
    return layers


def _flat(back: float, front: float, y: float, half_width: float, colour: Colour) -> Face:
    return panel("+z", 0, rectangle(back, front, y - half_width, y + half_width), colour)


@lru_cache(maxsize=64)
def _street(lanes: int, lane_width: float) -> Mesh:
    edge, far = lanes * lane_width, 600.0
    faces = []
    for y in (-edge - PAVEMENT_WIDTH / 2, edge + PAVEMENT_WIDTH / 2):
        faces.append(_flat(-far, far, y, PAVEMENT_WIDTH / 2, _PAVEMENT))
        joints = np.arange(-27, 36, _DASH_PERIOD / 4)
        joint = darker(_PAVEMENT, 0.07)
        faces += [_flat(x, x + 0.02, y, PAVEMENT_WIDTH / 2, joint) for x in joints]
    faces += [_flat(-far, far, y, 0.15, _KERB) for y in (-edge - 0.15, edge + 0.15)]
    faces.append(_flat(-far, far, 0, edge, _ASPHALT))
    for lane in range(-lanes, lanes):
        faces.append(_flat(-far, far, (lane + 0.5) * lane_width, 0.45, darker(_ASPHALT, 0.04)))
    faces += [_flat(-far, far, y, 0.05, _PAINT) for y in (-edge + 0.22, edge - 0.22)]
    dashes = np.arange(-8, 10) * _DASH_PERIOD
    for line in range(1 - lanes, lanes):
        if line == 0 and lanes > 1:
            faces += [_flat(-far, far, y, 0.05, _CENTRE_LINE) for y in (-0.13, 0.13)]
        else:
            colour = _PAINT if line else _CENTRE_LINE
            faces += [_flat(x, x + 3.5, line * lane_width, 0.075, colour) for x in dashes]
    return Mesh(faces)


@lru_cache(maxsize=64)
def _junction(half_width: float, lane_width: float) -> Mesh:
    corner = np.array([lane_width, half_width]) + KERB_RADIUS
    faces = [_flat(-corner[0], corner[0], 0, corner[1], _ASPHALT)]
    angles = np.linspace(0, math.pi / 2, 9)
    quarter = np.vstack([(0, 0), np.column_stack([np.cos(angles), np.sin(angles)])])
    rings = ((0, _KERB), (0.3, _PAVEMENT), (PAVEMENT_WIDTH, _GRASS))
    for mirror in rectangle(-1, 1, -1, 1):
        for inset, colour in rings:
            faces.append(
                panel("+z", 0, (corner - quarter * (KERB_RADIUS - inset)) * mirror, colour)
            )
    return Mesh(faces)


@lru_cache(maxsize=64)
def _zebra(half_width: float) -> Mesh:
    half = ZEBRA_WIDTH / 2
    bars = np.linspace(-half_width + 0.5, half_width - 0.5, round(2 * half_width))
    bare = _flat(-half - 0.5, half + 0.5, 0, half_width, _ASPHALT)
    return Mesh([bare, *(_flat(-half, half, y, 0.27, _PAINT) for y in bars)])


@lru_cache(maxsize=64)
def _stop_line(half_width: float) -> Mesh:
    return Mesh([_flat(-0.25, 0.25, -half_width / 2, half_width / 2, _PAINT)])


def surroundings(scene: Scene) -> Iterator[Placed]:
    """Buildings and trees near the camera. They stand beyond the pavements."""
    road, ego = scene.road, scene.ego
    for crossing, along in ((False, ego.x), (True, ego.y))[: 1 if road.crossroads is None else 2]:
        nearest = round(along / _LOT)
        for lot in range(nearest - _LOTS_IN_SIGHT, nearest + _LOTS_IN_SIGHT + 1):
            yield from _lot(road, scene.scenery, crossing, lot)


@lru_cache(maxsize=4096)
def _lot(road: Road, scenery: int, crossing: bool, lot: int) -> tuple[Placed, ...]:
    """What stands on both sides of one stretch of the main road, or of the crossing one."""
    along, junction = lot * _LOT, road.crossroads
    if crossing:
        clear = abs(along) > road.half_width + PAVEMENT_WIDTH + _BUILDING_DEPTH + 4 + _LOT / 2
    else:
        clear = junction is None or abs(along - junction) > road.lane_width + 5 + _LOT / 2
    if not clear:
        return ()
    verge = (road.lane_width if crossing else road.half_width) + PAVEMENT_WIDTH
    street = Pose(junction or 0, 0, math.pi / 2) if crossing else Pose()

    def at(forward: float, left: float) -> Pose:
        if crossing:
            return Pose(street.x - left, along + forward, street.yaw)
        return Pose(along + forward, left)

    # Doubled, since Python hashes -1 and -2 alike.
    rng = Random(hash((scenery, crossing, 2 * lot)))
    built_up = 0.35 + 0.2 * (scenery // len(_SKIES) % 4)
    standing = []
    for side in (-1, 1):
        if rng.random() < built_up:
            pose = at(0, side * (verge + rng.uniform(2.5, 4) + _BUILDING_DEPTH / 2))
            design = _building(rng.randrange(_BUILDING_DESIGNS))
            standing.append(Placed(design, pose, _LOT - 1, _BUILDING_DEPTH, detail=_COARSE))
            trees = [(rng.uniform(-8, 8), 1.4)] if rng.random() < 0.45 else []
        else:
            trees = [(rng.uniform(-8, -1), rng.uniform(1.5, 4)), (rng.uniform(1, 8), 7)]
        for forward, back in trees:
            design = _tree(rng.randrange(_TREE_DESIGNS))
            standing.append(
                Placed(design, at(forward, side * (verge + back)), flat=True, detail=_COARSE)
            )
    return tuple(standing)


@cache
def _building(design: int) -> Mesh:
    wall, floors = _WALLS[design % len(_WALLS)], 2 + design % 3 + design // 12
    end, side, height = _LOT / 2 - 0.5 - design % 2, _BUILDING_DEPTH / 2, floors * 3.1 + 0.9
    faces = block(-end, end, 0, height, side, wall)
    walls: tuple[tuple[Direction, float, float], ...] = (
        ("+y", side, end),
        ("-y", -side, end),
        ("+x", end, side),
        ("-x", -end, side),
    )
    for facing, offset, half in walls:
        cornice = rectangle(-half, half, height - 0.5, height)
        faces.append(panel(facing, offset, cornice, darker(wall, 0.38)))
        for column, middle in enumerate(np.linspace(-half + 2, half - 2, round(half / 1.8))):
            for floor in range(floors):
                half_pane, sill = (1.2, 0.5) if floor == 0 else (0.75, floor * 3.1 + 0.9)
                pane = rectangle(middle - half_pane, middle + half_pane, sill, floor * 3.1 + 2.6)
                glass = mix((52, 66, 84), HAZE, (column * 3 + floor * 5 + design) % 7 / 22)
                ledge = rectangle(middle - half_pane, middle + half_pane, sill - 0.12, sill)
                faces += [panel(facing, offset, pane, glass), panel(facing, offset, ledge, _KERB)]
    return Mesh(faces)


@cache
def _tree(design: int) -> Mesh:
    rng = Random(design)
    leaf = mix((44, 96, 46), (92, 128, 52), rng.random())
    radius = rng.uniform(1.7, 2.2)
    middle = 2.4 + radius
    faces = [
        panel("+z", 0, ellipse(0, 0, 1.3), darker(_GRASS, 0.3)),
        panel("-x", 0, [(-0.22, 0), (0.22, 0), (0.12, middle), (-0.12, middle)], (84, 64, 48)),
        panel("-x", 0, ellipse(0, middle, radius * 0.88, 1.1), darker(leaf, 0.25)),
    ]
    for count, size in ((5, 0.42), (70, 0.1)):
        for _ in range(count):
            angle, reach = rng.uniform(0, math.tau), (1 - size) * math.sqrt(rng.uniform(0.1, 1))
            y, z = reach * math.cos(angle), reach * math.sin(angle)
            colour = mix(darker(leaf, 0.25), (150, 186, 92), (z + 1) * rng.uniform(0.08, 0.28))
            clump = ellipse(y * radius, middle + 1.1 * z * radius, size * radius, 0.85, 9)
            faces.append(panel("-x", 0, clump, colour))
    return Mesh(faces)
