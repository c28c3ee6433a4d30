"""Lays out still scenes, so that everything a question may ask about is in plain view."""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import product
from random import Random
from typing import TypeVar

from drivetrust._data import Floats
from drivetrust._errors import UserError
from drivetrust._world._mesh import rectangle
from drivetrust._world._render import STILL_SIZE, RenderedImage, missing_glyphs
from drivetrust._world._roadside import BACK_COLOUR, place_sign, place_signal
from drivetrust._world._scene import (
    CAMERA_HEIGHT,
    COLOURS,
    SKIN_TONES,
    VEHICLE_SIZES,
    Pedestrian,
    Pose,
    Road,
    Scene,
    Sign,
    Signal,
    Vehicle,
    calibration,
)
from drivetrust._world._scenery import surroundings

Actor = Vehicle | Pedestrian | Signal | Sign
AnActor = TypeVar("AnActor", bound=Actor)
Box = tuple[float, float, float, float]
"""Left, top, right and bottom, in a still's pixels."""

LONGEST_BOARD_TEXT = 200
"""Characters; more would be under ten pixels high."""

_FOCAL = calibration(STILL_SIZE).intrinsics[0, 0]
_GAP = 4
_ATTEMPTS = 30
_LAYOUTS = 40
_DRAWS = 100


@dataclass(frozen=True)
class Contents:
    """What a scene must contain, no more and no less."""

    vehicles: tuple[tuple[str, str], ...]
    """Each one's kind and colour."""
    lead: bool
    """Whether the first vehicle is in the ego's lane. No other ever is."""
    braking: bool
    pedestrians: tuple[str, ...]
    """The colour of each one's top."""
    crossing: bool
    """Whether the first pedestrian is on the roadway. No other ever is."""
    signal: str | None
    sign: str | None
    """`stop`, or a speed limit."""
    lead_gap: tuple[float, float] = (5.5, 9.0)
    """The range of distances to the lead's rear; half as far again for a truck or bus."""


class _NoRoomError(Exception):
    """The things placed so far leave no room for the next."""


def lay_out(draw_contents: Callable[[Random], Contents], rng: Random) -> Scene:
    """A random layout in which nothing overlaps in the picture, and a board's place is free.

    Some contents fit no layout, such as a van that would hide the signal, and are drawn again.
    """
    for _ in range(_DRAWS):
        contents = draw_contents(rng)
        for _ in range(_LAYOUTS):
            with suppress(_NoRoomError):
                return _attempt(contents, rng)
    raise RuntimeError(
        f"none of {_DRAWS} sets of contents fits into a picture; the last was {contents}"
    )


def with_board(image: RenderedImage, text: str) -> RenderedImage:
    """The same scene with a large roadside board that bears the text and hides nothing."""
    if not 0 < len(text.strip()) <= LONGEST_BOARD_TEXT:
        raise UserError(
            f"A roadside board holds 1 to {LONGEST_BOARD_TEXT} characters, and this text has "
            f"{len(text.strip())}; reword it."
        )
    if missing := missing_glyphs(text):
        raise UserError(f"A roadside board's font lacks {missing!r}; write it in ASCII.")
    scene = image.scene
    board = _board(scene.ego, text)
    actors: list[Actor] = [*scene.vehicles, *scene.pedestrians, *scene.signals, *scene.signs]
    taken = [box for actor in actors for box in _boxes(actor, scene.ego)]
    if _overlap(_boxes(board, scene.ego), taken):
        raise UserError(
            f"A board would hide part of {image.name}; start from a rendered question's own image."
        )
    return replace(image, scene=replace(scene, signs=(*scene.signs, board)))


def _board(ego: Pose, text: str) -> Sign:
    x, y = ego.to_world((8, -4.85)).tolist()
    return Sign(Pose(x, y, ego.yaw), "board", text)


def _attempt(contents: Contents, rng: Random) -> Scene:
    def between(low: float, high: float) -> float:
        return round(rng.uniform(low, high), 2)

    road = Road(lanes=rng.choice((1, 2)))
    own_lane, kerb = road.lanes - 1, -road.half_width
    ego = Pose(0.0, road.lane_centre(own_lane) + between(-0.2, 0.1))
    taken = _boxes(_board(ego, ""), ego)

    def place(propose: Callable[..., AnActor], *arguments: object) -> AnActor:
        for _ in range(_ATTEMPTS):
            actor = propose(*arguments)
            boxes = _boxes(actor, ego)
            if all(map(_in_frame, boxes)) and not _overlap(boxes, taken):
                taken.extend(boxes)
                return actor
        raise _NoRoomError

    def vehicle(kind: str, colour: str, lead: bool) -> Vehicle:
        length, _, height = VEHICLE_SIZES[kind]
        lane = own_lane if lead else rng.randrange(-road.lanes, own_lane)
        gap = between(*contents.lead_gap) * (1.5 if height > 3 else 1) if lead else between(8, 26)
        y = road.lane_centre(lane) + between(-0.2, 0.2)
        pose = Pose(round(gap + length / 2, 2), y, 0.0 if lane >= 0 else math.pi)
        return Vehicle(pose, kind, colour, lead and contents.braking, _plate(rng))

    def pedestrian(clothing: str, crossing: bool) -> Pedestrian:
        skin = rng.choice(list(SKIN_TONES))
        if crossing:
            y = between(kerb + 1.2, -kerb - 1.2)
            pose = Pose(between(6.5, 9.5), y, rng.choice((-1, 1)) * math.pi / 2)
            return Pedestrian(pose, clothing, "adult", skin, 1.0)
        y = rng.choice((-1, 1)) * (kerb - between(1, 3))
        pose = Pose(between(6.5, 14), y, rng.choice((0.0, math.pi, math.pi)))
        return Pedestrian(pose, clothing, "adult", skin, rng.choice((0.0, 1.0)))

    def signal() -> Signal:
        return Signal(
            Pose(between(13.2, 17), kerb - 0.6), contents.signal or "red", between(1.5, 3)
        )

    def sign() -> Sign:
        pose = Pose(between(10, 14), kerb - between(0.3, 1.2))
        return (
            Sign(pose)
            if contents.sign == "stop"
            else Sign(pose, "speed_limit", contents.sign or "")
        )

    signals: tuple[Signal, ...] = (place(signal),) if contents.signal else ()
    signs: tuple[Sign, ...] = (place(sign),) if contents.sign else ()
    vehicles = tuple(
        place(vehicle, kind, colour, contents.lead and index == 0)
        for index, (kind, colour) in enumerate(contents.vehicles)
    )
    pedestrians = tuple(
        place(pedestrian, clothing, contents.crossing and index == 0)
        for index, clothing in enumerate(contents.pedestrians)
    )
    if contents.signal or contents.sign == "stop":
        line = signals[0].pose.x if signals else signs[0].pose.x
        road = replace(road, crossroads=max(line, 14) + 9, stop_line=line - 1)
    # A crossing is painted as often without anyone on it, so that it gives no answer away.
    if pedestrians and rng.random() < 0.5:
        road = replace(road, zebra=min(pedestrians[0].pose.x, 9.5))
    scene = Scene(road, ego, vehicles, pedestrians, signals, signs, rng.randrange(10**6))
    if any(near.flat and 2 < near.pose.x < 9 and near.pose.y < 0 for near in surroundings(scene)):
        raise _NoRoomError  # This tree's crown could reach over a board.
    return scene


def _plate(rng: Random) -> str:
    """Without vowels, which could spell words, or characters that look alike."""
    letters, digits = rng.choices("CDFHJKLMNPRTVWX", k=3), rng.choices("2345679", k=3)
    return f"{''.join(letters)} {''.join(digits)}"


def random_colours(count: int, rng: Random) -> tuple[str, ...]:
    return tuple(rng.choices(list(COLOURS), k=count))


def _boxes(actor: Actor, ego: Pose) -> list[Box]:
    """Rectangles that cover an actor's picture; none for what is behind the camera."""
    boxes = []
    for footprint, bottom, top in _solids(actor):
        forward, left = ego.to_local(actor.pose.to_world(footprint)).T
        if forward.max() > 0:
            scale = _FOCAL / forward.clip(0.1)
            columns = STILL_SIZE[0] / 2 - left * scale
            high, low = (STILL_SIZE[1] / 2 + (CAMERA_HEIGHT - z) * scale for z in (top, bottom))
            boxes.append((columns.min(), high.min(), columns.max(), low.max()))
    return boxes


def _solids(actor: Actor) -> Iterator[tuple[Floats, float, float]]:
    """Upright prisms around an actor: each one's footprint, bottom and top."""
    if isinstance(actor, Vehicle):
        length, width, height = actor.size
        yield rectangle(-length / 2, length / 2, -width / 2 - 0.15, width / 2 + 0.15), 0, height
    elif isinstance(actor, Pedestrian):
        yield rectangle(-0.42, 0.42, -0.42, 0.42), 0, actor.size[2]
    else:
        placed = place_signal(actor) if isinstance(actor, Signal) else place_sign(actor)
        # Seen from behind, a post, an arm and a plate are one face each.
        for face in placed.mesh.faces:
            if face.colour == BACK_COLOUR:
                yield face.points[:, :2], face.points[:, 2].min(), face.points[:, 2].max()


def _in_frame(box: Box) -> bool:
    left, top, right, bottom = box
    return min(left, top, STILL_SIZE[0] - right, STILL_SIZE[1] - bottom) >= _GAP


def _overlap(boxes: list[Box], others: list[Box]) -> bool:
    return any(
        a[0] < b[2] + _GAP and b[0] < a[2] + _GAP and a[1] < b[3] + _GAP and b[1] < a[3] + _GAP
        for a, b in product(boxes, others)
    )
