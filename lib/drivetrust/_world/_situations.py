"""Random situations of each scenario.

What the expert must react to is placed so that its reaction begins at about time 0. The frames
then tell what it is going to do, and its history mostly does not.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeVar

from numpy.random import Generator

from drivetrust._world._expert import (
    EGO_SIZE,
    Manoeuvre,
    Situation,
    braking_distance,
    stopping_place,
    wanted_gap,
)
from drivetrust._world._motion import Route, Script, Traffic, Walker
from drivetrust._world._scene import (
    COLOURS,
    KERB_RADIUS,
    SKIN_TONES,
    ZEBRA_WIDTH,
    Pedestrian,
    Pose,
    Road,
    Signal,
    Vehicle,
)

_Option = TypeVar("_Option")

_KINDS = ("car", "car", "car", "suv", "suv", "van", "truck", "bus")
_JUNCTION_SETBACK = Road().lane_width + KERB_RADIUS + 0.5
"""From a stop line to the middle of its junction."""
_SIDES = {"left": 1, "right": -1}


def _lane_keeping(rng: Generator) -> Situation:
    situation = _cruising(rng)
    if rng.random() < 0.3:
        # An empty crossing, so that stripes alone are no reason to stop.
        situation = _with_zebra(situation, rng.uniform(12, 35))
    return _with_oncoming(situation, rng)


def _following(rng: Generator) -> Situation:
    situation = _cruising(rng, lane=0)
    script = Script(situation.speed * rng.uniform(0.35, 1.0))
    gap = wanted_gap(situation.speed, script.speed) * rng.uniform(0.85, 1.15)
    return _with_oncoming(replace(situation, lead=_ahead(situation, rng, gap, script)), rng)


def _braking_lead(rng: Generator) -> Situation:
    situation = _cruising(rng, lane=0)
    script = Script(situation.speed, rng.uniform(-0.8, -0.1), rng.uniform(2.0, 3.0))
    gap = wanted_gap(situation.speed, script.speed) * rng.uniform(1.0, 1.3)
    return _with_oncoming(replace(situation, lead=_ahead(situation, rng, gap, script)), rng)


def _red_light(rng: Generator) -> Situation:
    situation = replace(_at_signal(rng), green_from=math.inf)
    if rng.random() < 0.5:
        return situation
    side, road = _pick(rng, (1, -1)), situation.road
    x = (road.crossroads or 0.0) + side * road.lane_width / 2
    crossing = _vehicle(rng, Pose(x, -side * rng.uniform(0, 35), side * math.pi / 2))
    return replace(situation, traffic=(Traffic(crossing, Script(rng.uniform(6, 10))),))


def _green_light(rng: Generator) -> Situation:
    situation = _at_signal(rng)
    if situation.speed == 0:
        return replace(situation, green_from=rng.uniform(-0.6, -0.05))
    return _with_oncoming(situation, rng)


def _crossing(rng: Generator) -> Situation:
    situation = _cruising(rng)
    stop_line = _stop_line_ahead(situation, rng)
    situation = _with_zebra(situation, stop_line)
    side, pace = _pick(rng, (1, -1)), rng.uniform(1.1, 1.5)
    y = _lane_y(situation) - side * rng.uniform(0.5, 4.0)
    pose = Pose((situation.road.zebra or 0.0) + rng.uniform(-0.8, 0.8), y, side * math.pi / 2)
    to_far_pavement = situation.road.half_width + 1.5 - side * y
    crosser = Walker(_pedestrian(rng, pose), Script(pace, to_far_pavement / pace))
    return replace(situation, crosser=crosser)


def _passing(rng: Generator) -> Situation:
    reason = _pick(rng, ("nudge", "pass_stopped", "pass_slow"))
    if reason == "nudge":
        return _nudging(rng)
    situation = _cruising(rng, lanes=2, lane=1)
    speed = situation.speed
    script = Script(speed * rng.uniform(0.3, 0.5) if reason == "pass_slow" else 0.0)
    start, length = speed * rng.uniform(-0.6, 0.4), 3.4 * speed
    gap = 3.0 + (start + 0.7 * length) * (1 - script.speed / speed)
    passing = replace(
        situation,
        route=Route.shifting(_lane_y(situation), start, length, situation.road.lane_width, False),
        manoeuvre=Manoeuvre(reason),
        traffic=(_ahead(situation, rng, gap, script),),
    )
    return _with_oncoming(passing, rng)


def _nudging(rng: Generator) -> Situation:
    """Around a vehicle that is parked half on the pavement."""
    situation = _cruising(rng, lanes=1)
    start, length = situation.speed * rng.uniform(-0.6, 0.4), 2.8 * situation.speed
    pose = Pose(start + length, -situation.road.half_width + 0.3)
    return replace(
        situation,
        route=Route.shifting(_lane_y(situation), start, length, 1.6, True),
        manoeuvre=Manoeuvre("nudge"),
        traffic=(Traffic(_vehicle(rng, pose, ("car", "suv", "van"))),),
    )


def _lane_change(rng: Generator) -> Situation:
    side = _pick(rng, tuple(_SIDES))
    situation = _cruising(rng, lanes=2, lane=int(side == "left"))
    start, length = situation.speed * rng.uniform(-0.6, 0.2), 4.0 * situation.speed
    shift = _SIDES[side] * situation.road.lane_width
    route = Route.shifting(_lane_y(situation), start, length, shift, False)
    changing = replace(situation, route=route, manoeuvre=Manoeuvre(f"change_{side}", side))
    return _with_oncoming(changing, rng)


def _turn(side: str, rng: Generator) -> Situation:
    lanes = _pick(rng, (1, 2))
    situation = _cruising(rng, lanes, lane=0 if side == "left" else lanes - 1)
    length, speed = (17.0, 4.4) if side == "left" else (12.0, 3.6)
    to_bend = braking_distance(situation.speed, speed) + situation.speed * rng.uniform(-1.0, 0.4)
    exit_x = to_bend + 0.6 * length
    crossroads = exit_x - _SIDES[side] * situation.road.lane_width / 2
    turning = replace(
        _with_junction(situation, crossroads - _JUNCTION_SETBACK),
        route=Route.turning(_lane_y(situation), exit_x, length, _SIDES[side]),
        manoeuvre=Manoeuvre(f"turn_{side}", side, speed),
    )
    return turning if rng.random() < 0.5 else replace(turning, signals=())


SCENARIOS: dict[str, Callable[[Generator], Situation]] = {
    "following": _following,
    "red_light": _red_light,
    "lane_keeping": _lane_keeping,
    "passing": _passing,
    "turn_right": partial(_turn, "right"),
    "braking_lead": _braking_lead,
    "green_light": _green_light,
    "crossing": _crossing,
    "lane_change": _lane_change,
    "turn_left": partial(_turn, "left"),
}


def draw_situation(scenario: str, rng: Generator) -> Situation:
    situation = SCENARIOS[scenario](rng)
    if situation.road.crossroads is not None:
        return situation
    # People on the pavement, so that a pedestrian in view is no reason to stop either.
    walkers = tuple(_on_pavement(situation.road, rng) for _ in range(rng.integers(3)))
    return replace(situation, walkers=walkers)


def _cruising(rng: Generator, lanes: int | None = None, lane: int | None = None) -> Situation:
    road = Road(lanes or _pick(rng, (1, 2)))
    y = road.lane_centre(int(rng.integers(road.lanes)) if lane is None else lane)
    cruise = rng.uniform(7.0, 10.0) + road.lanes - 1
    return Situation(road, Route.straight(y), cruise * rng.uniform(0.9, 1.03), cruise)


def _at_signal(rng: Generator) -> Situation:
    """Approaching a signal or standing at it, alike for red and for green."""
    situation = _cruising(rng)
    if rng.random() < 0.35:
        return _with_junction(replace(situation, speed=0.0), -stopping_place(0.0))
    return _with_junction(situation, _stop_line_ahead(situation, rng))


def _stop_line_ahead(situation: Situation, rng: Generator) -> float:
    to_rest = braking_distance(situation.speed) + situation.speed * rng.uniform(-0.8, 0.3)
    return to_rest - stopping_place(0.0)


def _with_junction(situation: Situation, stop_line: float) -> Situation:
    crossroads = stop_line + _JUNCTION_SETBACK
    road = replace(situation.road, stop_line=stop_line, crossroads=crossroads)
    # The near signal leaves the camera's view before the line, so a second stands across the way.
    signals = tuple(
        Signal(Pose(x, -road.half_width - 0.8), reach=road.half_width / 2 + 0.8)
        for x in (stop_line + 0.5, crossroads + _JUNCTION_SETBACK)
    )
    return replace(situation, road=road, signals=signals)


def _with_zebra(situation: Situation, stop_line: float) -> Situation:
    road = replace(situation.road, stop_line=stop_line, zebra=stop_line + 1 + ZEBRA_WIDTH / 2)
    return replace(situation, road=road)


def _with_oncoming(situation: Situation, rng: Generator) -> Situation:
    road, script = situation.road, Script(rng.uniform(6, 11))
    y = road.lane_centre(-1 - int(rng.integers(road.lanes)))
    first = rng.uniform(10, 70)
    oncoming = (
        Traffic(_vehicle(rng, Pose(first + 35 * place, y, math.pi)), script)
        for place in range(rng.integers(3))
    )
    return replace(situation, traffic=(*situation.traffic, *oncoming))


def _ahead(situation: Situation, rng: Generator, gap: float, script: Script) -> Traffic:
    """A vehicle in the ego's lane, `gap` metres from its bumper."""
    vehicle = _vehicle(rng, Pose())
    x = gap + (EGO_SIZE[0] + vehicle.size[0]) / 2
    pose = Pose(x, _lane_y(situation) + rng.uniform(-0.2, 0.2))
    return Traffic(replace(vehicle, pose=pose), script)


def _on_pavement(road: Road, rng: Generator) -> Walker:
    y = _pick(rng, (1, -1)) * (road.half_width + rng.uniform(1.5, 2.8))
    pose = Pose(rng.uniform(10, 60), y, _pick(rng, (0.0, math.pi)))
    return Walker(_pedestrian(rng, pose), Script(rng.uniform(0.9, 1.5)))


def _vehicle(rng: Generator, pose: Pose, kinds: Sequence[str] = _KINDS) -> Vehicle:
    return Vehicle(pose, _pick(rng, kinds), _pick(rng, tuple(COLOURS)))


def _pedestrian(rng: Generator, pose: Pose) -> Pedestrian:
    age = "child" if rng.random() < 0.2 else "adult"
    return Pedestrian(pose, _pick(rng, tuple(COLOURS)), age, _pick(rng, tuple(SKIN_TONES)))


def _lane_y(situation: Situation) -> float:
    return float(situation.route.poses[0, 1])


def _pick(rng: Generator, options: Sequence[_Option]) -> _Option:
    return options[int(rng.integers(len(options)))]
