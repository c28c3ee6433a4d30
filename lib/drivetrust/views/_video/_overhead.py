"""The view from above, which follows the car that fails, with its heading upward."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from drivetrust._data import Floats, Reel, Shot, Size
from drivetrust._imaging import Pixels
from drivetrust.views._theme import INK
from drivetrust.views._video._lettering import rgb, write
from drivetrust.views._video._shapes import dot, fill, line, placed, planned_path

ALARM = "#b00020"
_GROUND, _VERGE, _ROAD, _ROUTE = "#eef0f2", "#e2ecdc", "#c3c7cc", "#70757a"
_USER, _GREEN = "#4a4f55", "#009E73"
_NEAREST_SCALE, _FURTHEST_SCALE = 9.0, 3.0  # pixels for a metre
_CAR_HEIGHT = 0.72  # of the view, from its top
_TURN_SECONDS = 1.5  # by which the view lags, so that a swerve is the car's and not the road's
_TILE_M, _TILE_CELLS = 16, 64
_LONGEST_TRAIL = 300  # shots
_RULER_M = 10
_BOX = np.array([(1, 1), (1, -1), (-1, -1), (-1, 1)]) / 2
_CAR = np.array([(0.7, 1), (1, 0.45), (1, -0.45), (0.7, -1), (-1, -1), (-1, 1)]) / 2


@dataclass(frozen=True)
class Car:
    shots: Sequence[Shot]
    now: int
    colour: str
    is_in_trouble: bool

    @property
    def shot(self) -> Shot:
        return self.shots[self.now]


def _nearest_scale(reel: Reel, height: int) -> float:
    """Where the two cars never part, as in open loop, the ends of their plans are what differs."""
    if [shot.pose for shot in reel.clean] != [shot.pose for shot in reel.corrupted]:
        return _NEAREST_SCALE
    paths = (planned_path(shot) for shot in (*reel.clean, *reel.corrupted))
    reach = max([1.0, *(path[:, 0].max() for path in paths if path is not None)])
    return float(np.clip(0.95 * _CAR_HEIGHT * height / reach, _FURTHEST_SCALE, _NEAREST_SCALE))


class OverheadView:
    """Draws one reel's frames, in order."""

    def __init__(self, reel: Reel, size: Size) -> None:
        self._scene, self._size = reel.overhead, size
        self._nearest_scale = _nearest_scale(reel, size[1])
        self._route = np.asarray(reel.overhead.route, float)[..., :2]
        self._heading: tuple[float, float] | None = None  # and its time
        self._to_pixels = np.eye(2, 3)
        self._tile = lru_cache(maxsize=256)(self._road_in_tile)

    def draw(self, time: float, cars: Sequence[Car]) -> Pixels:
        """The last of `cars` is followed, and drawn on top."""
        scale = self._aim(time, cars)
        view = self._ground()
        self._draw_route(view, scale)
        self._draw_stop_line(view, time)
        followed = cars[-1].shot
        if cars[-1].is_in_trouble and time > followed.time:
            # Whoever was hit moves on with the clean drive, and leaves an outline behind.
            for box in self._users(followed.time, scale):
                if np.linalg.norm(box - followed.pose[:2], axis=1).min() < self._scene.car[0]:
                    line(view, self._pixels(box), _USER, 2, closed=True)
        for box in self._users(time, scale):
            fill(view, self._pixels(box), _USER)
        for car, width in zip(cars, (4, 2)[-len(cars) :], strict=True):
            self._draw_paths(view, car, width)
        for car in cars:
            self._draw_car(view, car, is_followed=car is cars[-1])
        bottom = self._size[1] - 10
        line(view, np.array([(10, bottom), (10 + _RULER_M * scale, bottom)]), INK, 2)
        write(view, f"{_RULER_M} m", (10, bottom - 22), 60, 13)
        return view

    def _aim(self, time: float, cars: Sequence[Car]) -> float:
        """Zoom out as far as it takes to hold both cars, within reason. Returns the scale."""
        *place, yaw = cars[-1].shot.pose
        heading, before = self._heading or (yaw, time)
        turn = (yaw - heading + np.pi) % (2 * np.pi) - np.pi
        heading += turn * (1 - np.exp((before - time) / _TURN_SECONDS))
        self._heading = heading, time
        cos, sin = np.cos(heading), np.sin(heading)
        upright = np.array([[sin, -cos], [-cos, -sin]])
        apart, size = upright @ np.subtract(cars[0].shot.pose[:2], place), np.array(self._size)
        room = size * (0.6, 0.4)
        fitting = (room / np.maximum(np.abs(apart), 1e-6)).min()
        scale = float(np.clip(fitting, _FURTHEST_SCALE, self._nearest_scale))
        anchor = size * (0.5, _CAR_HEIGHT) - np.clip(apart * scale, -room, room) / 2
        self._to_pixels = np.column_stack([scale * upright, anchor - scale * upright @ place])
        return scale

    def _pixels(self, points: Floats) -> Floats:
        return points @ self._to_pixels[:, :2].T + self._to_pixels[:, 2]

    def _users(self, time: float, scale: float) -> Iterator[Floats]:
        """The corners of each. A pedestrian is enlarged so far as to stay visible."""
        for box in np.asarray(self._scene.users(time), float) if self._scene.users else ():
            if np.isfinite(box).all():
                yield placed(_BOX * np.maximum(box[3:], 6 / scale), box[:3])

    def _ground(self) -> Pixels:
        width, height = self._size
        if self._scene.on_road is None:
            return cv2.add(np.zeros((height, width, 3), np.uint8), (*rgb(_GROUND), 0))
        corners = np.array([(0, 0, 1), (width, 0, 1), (0, height, 1), (width, height, 1)])
        tiles = corners @ cv2.invertAffineTransform(self._to_pixels).T // _TILE_M
        (west, south), (east, north) = tiles.min(axis=0).astype(int), tiles.max(axis=0).astype(int)
        columns, rows = range(west, east + 1), range(south, north + 1)
        road = np.vstack([np.hstack([self._tile(x, y) for x in columns]) for y in rows])
        cell = _TILE_M / _TILE_CELLS
        origin = self._pixels(np.array([west, south]) * _TILE_M + cell / 2)
        to_view = np.column_stack([self._to_pixels[:, :2] * cell, origin])
        return cv2.warpAffine(road, to_view, self._size, borderMode=cv2.BORDER_REPLICATE)

    def _road_in_tile(self, column: int, row: int) -> Pixels:
        """Kept, as asking for every pixel of every frame would take longer than all the rest."""
        assert self._scene.on_road
        cells = (np.arange(_TILE_CELLS) + 0.5) / _TILE_CELLS
        points = np.stack(np.meshgrid(column + cells, row + cells), axis=-1) * _TILE_M
        colours = np.array([rgb(_VERGE), rgb(_ROAD)], np.uint8)
        return colours[np.asarray(self._scene.on_road(points), int)]

    def _draw_route(self, view: Pixels, scale: float) -> None:
        if len(self._route) < 2:
            return
        route = self._pixels(self._route)
        if self._scene.corridor and self._scene.on_road is None:
            line(view, route, _ROAD, max(round(2 * self._scene.corridor * scale), 1))
        line(view, route, _ROUTE, 1)

    def _draw_stop_line(self, view: Pixels, time: float) -> None:
        if self._scene.stop_line is None:
            return
        ends, is_red = self._pixels(np.asarray(self._scene.stop_line)), self._scene.is_red
        colour = "white" if is_red is None else ALARM if is_red(time) else _GREEN
        line(view, ends, colour, 3)
        if is_red:
            # The upper lamp is red, so that the signal can be read without its colours.
            lamp, step = ends[ends[:, 0].argmax()] + (16, 0), np.array([0, 7])
            line(view, np.array([lamp - step, lamp + step]), INK, 16)
            dot(
                view,
                lamp - step if is_red(time) else lamp + step,
                "#ff4d4d" if is_red(time) else "#2ee6a8",
                6,
            )

    def _draw_paths(self, view: Pixels, car: Car, width: int) -> None:
        past = car.shots[max(car.now - _LONGEST_TRAIL, 0) : car.now + 1]
        for point in self._pixels(np.array([shot.pose[:2] for shot in past])):
            if (point > 0).all() and (point < self._size).all():
                dot(view, point, car.colour, 1)
        if (path := planned_path(car.shot)) is not None:
            points = self._pixels(placed(path, car.shot.pose))
            line(view, points, car.colour, width)
            dot(view, points[-1], car.colour, width + 2)

    def _draw_car(self, view: Pixels, car: Car, *, is_followed: bool) -> None:
        outline = self._pixels(placed(_CAR * self._scene.car, car.shot.pose))
        fill(view, outline, car.colour)
        # A rim of its own colour shows the clean car even where the other covers it.
        line(view, outline, *(("white", 1) if is_followed else (car.colour, 4)), closed=True)
        if car.is_in_trouble:
            centre = outline.mean(axis=0)
            radius = 1.5 * np.linalg.norm(outline - centre, axis=1).max()
            angles = np.linspace(0, 2 * np.pi, 40)
            line(
                view, centre + radius * np.column_stack([np.cos(angles), np.sin(angles)]), ALARM, 2
            )
