"""The shapes of pedestrians, signals and signs. Each shows its face towards -x."""

import math
from functools import cache, lru_cache

import numpy as np

from drivetrust._data import Floats
from drivetrust._world._mesh import (
    Face,
    Mesh,
    Placed,
    darker,
    ellipse,
    lettering,
    panel,
    rectangle,
    rounded,
)
from drivetrust._world._scene import (
    COLOURS,
    PEDESTRIAN_HEIGHTS,
    SKIN_TONES,
    Colour,
    Pedestrian,
    Pose,
    Sign,
    Signal,
)
from drivetrust._world._vehicles import SHADOW

# Lamps and signs are larger than life, so that they cover a pixel or two of a planner's frame.
_LAMP_RADIUS = 0.29
_LAMP_HEIGHTS = {"red": 5.46, "yellow": 4.8, "green": 4.14}
_SIGN_RADIUS = 0.6
_SIGN_HEIGHT = 2.7
BACK_COLOUR = (83, 86, 91)

_LAMP_COLOURS = {"red": (255, 34, 28), "yellow": (255, 208, 20), "green": (20, 240, 110)}
_STEEL = (104, 108, 114)
_INK = (16, 16, 18)
_WHITE = (250, 250, 248)
_SIGN_RED = (206, 22, 30)
_TROUSERS = (40, 48, 78)
_HAIR = (44, 32, 26)


def place_pedestrian(person: Pedestrian, ego: Pose) -> Placed:
    pose = person.pose
    turn = pose.yaw - math.atan2(pose.y - ego.y, pose.x - ego.x)
    sideways = round(math.sin(turn) * 0.8)
    away = not sideways and math.cos(turn) > 0
    stride = round(person.stride * 3) / 3
    figure = _figure(person.clothing, person.age, person.skin, stride, sideways, away)
    return Placed(figure, pose, flat=True)


def place_signal(signal: Signal) -> Placed:
    return Placed(_signal(signal.state, signal.reach), signal.pose, 0.2, 2 * signal.reach)


def place_sign(sign: Sign) -> Placed:
    return Placed(_sign(sign.kind, sign.text), sign.pose)


@cache
def _figure(clothing: str, age: str, skin: str, stride: float, sideways: int, away: bool) -> Mesh:
    """`sideways` is 1 for one who faces the camera's left, -1 for its right, otherwise 0."""
    top, tone = COLOURS[clothing], SKIN_TONES[skin]
    chest, hip, swing = (0.15, 0.02, 0.34 * stride) if sideways else (0.22, 0.1, 0.03 * stride)
    shoulder = 0.0 if sideways else chest + 0.02
    parts: list[tuple[Floats, Colour]] = []
    arms: list[list[tuple[Floats, Colour]]] = []
    for limb in (-1, 1):
        foot = limb * (hip + swing)
        knee = (limb * (hip + swing * 0.55) + 0.05 * sideways, 0.5)
        cloth = darker(_TROUSERS, 0.12 - 0.12 * limb)
        parts += [
            (_limb((limb * hip, 0.92), knee, 0.1), cloth),
            (_limb(knee, (foot, 0.12), 0.075), cloth),
            (ellipse(foot + 0.05 * sideways, 0.05, 0.11, 0.5, 8), _INK),
        ]
        wrist = (limb * (shoulder * 1.25 - swing * 0.75), 0.92)
        sleeve = _limb((limb * shoulder, 1.39), wrist, 0.058)
        arms.append([(ellipse(wrist[0], 0.84, 0.05, 1.4, 8), tone), (sleeve, darker(top, 0.2))])
    head = 0.115 if age == "adult" else 0.145
    parts += [
        *arms[0],
        (rectangle(-0.048, 0.048, 1.44, 1.58), darker(tone, 0.12)),
        (rounded(-chest, chest, 0.86, 1.48, 0.08), top),
        *arms[1],
        (ellipse(-0.012 * sideways, 1.76 - head, head * 1.04), _HAIR),
    ]
    if not away:
        parts.append((ellipse(0.025 * sideways, 1.72 - head, head * 0.86, 1.12), tone))
        eyes = [0.075 * sideways] if sideways else [-0.04, 0.04]
        parts += [(ellipse(y, 1.74 - head, 0.013, corners=6), _INK) for y in eyes]
    scale = PEDESTRIAN_HEIGHTS[age] / 1.76
    shadow = panel("+z", 0, ellipse(0, 0, 0.42 * scale), SHADOW)
    return Mesh([shadow, *(panel("-x", 0, outline * scale, colour) for outline, colour in parts)])


def _limb(start: tuple[float, float], end: tuple[float, float], radius: float) -> Floats:
    """A capsule whose `start` is above its `end`."""
    return ellipse(0, 0, radius, corners=8) + np.repeat([start, end], 4, axis=0)


def _two_sided(outline: Floats, colour: Colour) -> list[Face]:
    return [panel("-x", 0, outline, colour), panel("+x", 0, outline, BACK_COLOUR)]


def _post(y: float, height: float, radius: float) -> list[Face]:
    edge_on = rectangle(-radius, radius, 0, height)
    return [
        panel("+y", y, edge_on, _STEEL),
        panel("-y", y, edge_on, _STEEL),
        *_two_sided(rectangle(y - radius, y + radius, 0, height), _STEEL),
    ]


@lru_cache(maxsize=256)
def _signal(state: str, reach: float) -> Mesh:
    faces = [
        *_post(0, 5.3, 0.09),
        *_two_sided(rectangle(0, reach, 5.1, 5.24), _STEEL),
        *_two_sided(rounded(reach - 0.44, reach + 0.44, 3.7, 5.9, 0.16), _INK),
    ]
    for name, height in _LAMP_HEIGHTS.items():
        lamp = _LAMP_COLOURS[name]
        if name == state:
            faces.append(panel("-x", 0, ellipse(reach, height, 0.37), darker(lamp, 0.45)))
        colour = lamp if name == state else (46, 46, 48)
        faces.append(panel("-x", 0, ellipse(reach, height, _LAMP_RADIUS), colour))
    return Mesh(faces)


@lru_cache(maxsize=256)
def _sign(kind: str, text: str) -> Mesh:
    if kind == "board":
        return Mesh(
            [
                *_post(0, 4.1, 0.05),
                *_two_sided(rounded(-0.08, 2.6, 2.3, 4.2, 0.08), _INK),
                panel("-x", 0, rounded(-0.04, 2.56, 2.34, 4.16, 0.06), _WHITE),
                lettering("-x", 0, rectangle(0.04, 2.48, 2.42, 4.08), _INK, text),
            ]
        )
    stop = kind == "stop"
    outer, inner = (
        ellipse(0, _SIGN_HEIGHT, _SIGN_RADIUS * share, corners=8 if stop else 24)
        for share in (1, 0.92 if stop else 0.77)
    )
    half = 0.44 if stop else 0.33
    box = rectangle(-half, half, _SIGN_HEIGHT - 0.24, _SIGN_HEIGHT + 0.24)
    return Mesh(
        [
            *_post(0, _SIGN_HEIGHT, 0.045),
            *_two_sided(outer, _WHITE if stop else _SIGN_RED),
            panel("-x", 0, inner, _SIGN_RED if stop else _WHITE),
            lettering("-x", 0, box, _WHITE if stop else _INK, "STOP" if stop else text),
        ]
    )
