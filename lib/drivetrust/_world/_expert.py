"""The rule-based driver of the rendered world, and its reasons."""

import math
from dataclasses import dataclass

import numpy as np

from drivetrust._data import Floats
from drivetrust._world._motion import Route, Script, Traffic, Walker
from drivetrust._world._scene import VEHICLE_SIZES, Pedestrian, Road, Signal, Vehicle

EGO_SIZE = VEHICLE_SIZES["car"]
"""Length, width and height. The ego's pose is the middle of its footprint."""

STEP = 0.1
START = -1.5
"""When a drive begins, so that time 0 has a history."""

_ACCELERATION = 1.6
_BRAKING = 2.2
_HARDEST_BRAKING = 5.0
_JERK = 4.0
_PEDAL_LAG = 0.25
_SETTLING_TIME = 0.5
_HEADWAY = 1.3
_STANDING_GAP = 3.0
_STOP_MARGIN = EGO_SIZE[0] / 2 + 1.2
_WALKER_CLEARANCE = 2.5


@dataclass(frozen=True)
class Manoeuvre:
    """The bend of a route: why it is there, and how fast it may be taken."""

    reason: str
    command: str = "straight"
    speed: float = math.inf


@dataclass(frozen=True)
class Situation:
    """All that is settled before the expert drives. The ego is near x = 0 at time 0."""

    road: Road
    route: Route
    speed: float
    """At the start."""
    cruise: float
    """The speed that the expert keeps on a free road."""
    manoeuvre: Manoeuvre | None = None
    lead: Traffic | None = None
    crosser: Walker | None = None
    signals: tuple[Signal, ...] = ()
    green_from: float = -math.inf
    traffic: tuple[Traffic, ...] = ()
    walkers: tuple[Walker, ...] = ()

    @property
    def users(self) -> list[tuple[Vehicle | Pedestrian, Script]]:
        """The other road users, as they stand at time 0."""
        return [
            *((one.vehicle, one.script) for one in (self.lead, *self.traffic) if one),
            *((one.pedestrian, one.script) for one in (self.crosser, *self.walkers) if one),
        ]

    def manoeuvre_at(self, distance: float) -> Manoeuvre | None:
        """The manoeuvre, until it is over."""
        return self.manoeuvre if distance < self.route.bend[1] else None

    def command_at(self, distance: float) -> str:
        manoeuvre = self.manoeuvre_at(distance)
        return manoeuvre.command if manoeuvre else "straight"

    def is_red(self, time: float) -> bool:
        return time < self.green_from

    def must_yield(self, time: float) -> bool:
        """Whether somebody on the crossing has yet to clear the ego's lane."""
        if self.crosser is None:
            return False
        pose = self.crosser.script.move(self.crosser.pedestrian.pose, time)
        return (pose.y - self.route.poses[0, 1]) * math.sin(pose.yaw) < _WALKER_CLEARANCE


def stopping_place(stop_line: float) -> float:
    return stop_line - _STOP_MARGIN


def braking_distance(speed: float, final_speed: float = 0.0) -> float:
    """About how far ahead of a place the expert begins to slow for it."""
    return ((speed + _BRAKING * _SETTLING_TIME) ** 2 - final_speed**2) / (2 * _BRAKING)


def wanted_gap(speed: float, lead_speed: float) -> float:
    """Bumper to bumper, as in the intelligent driver model."""
    closing = speed * (speed - lead_speed) / (2 * math.sqrt(_ACCELERATION * _BRAKING))
    return _STANDING_GAP + max(0.0, speed * _HEADWAY + closing)


def drive(situation: Situation, until: float) -> tuple[Floats, Floats]:
    """The distance along the route and the speed, at every step from `START`."""
    distance, speed, acceleration = START * situation.speed, situation.speed, 0.0
    states = [(distance, speed)]
    for step in range(round((until - START) / STEP)):
        wanted = _wanted_acceleration(situation, START + step * STEP, distance, speed)
        jerk = (max(wanted, -_HARDEST_BRAKING) - acceleration) / _PEDAL_LAG
        acceleration += STEP * max(-_JERK, min(_JERK, jerk))
        # Easing off the brake as the car comes to rest also keeps it from rolling back.
        acceleration = max(acceleration, -speed / _SETTLING_TIME)
        speed += STEP * acceleration
        distance += STEP * speed
        states.append((distance, speed))
    distances, speeds = np.array(states).T
    return distances, speeds


def _wanted_acceleration(situation: Situation, time: float, distance: float, speed: float) -> float:
    """The most cautious of the rules that apply."""
    rules = [_ACCELERATION * (1 - (speed / situation.cruise) ** 4)]
    stop_line = situation.road.stop_line
    if stop_line is not None and (situation.is_red(time) or situation.must_yield(time)):
        rules.append(_slow_for(stopping_place(stop_line) - distance, speed, 0.0))
    if manoeuvre := situation.manoeuvre_at(distance):
        rules.append(_slow_for(situation.route.bend[0] - distance, speed, manoeuvre.speed))
    if lead := situation.lead:
        rear = lead.vehicle.pose.x + lead.script.distance_at(time) - lead.vehicle.size[0] / 2
        gap = rear - distance - EGO_SIZE[0] / 2
        crowding = wanted_gap(speed, lead.script.speed_at(time)) / gap
        rules.append(_ACCELERATION * (1 - crowding**2))
    return min(rules)


def _slow_for(remaining: float, speed: float, final_speed: float) -> float:
    """Tracks the speed from which steady braking reaches `final_speed` in `remaining` metres."""
    if remaining <= 0:
        return (final_speed - speed) / _SETTLING_TIME
    allowed = math.sqrt(final_speed**2 + 2 * _BRAKING * remaining)
    return (allowed - speed) / _SETTLING_TIME - _BRAKING * min(1.0, speed / allowed)


def reason(situation: Situation, time: float, distance: float, speed: float) -> str:
    """The key in `WORDINGS` of the rule that governs the next seconds."""
    if situation.is_red(time):
        return "red" if speed > 0.5 else "waiting"
    if situation.must_yield(time):
        return "pedestrian"
    if manoeuvre := situation.manoeuvre_at(distance):
        return manoeuvre.reason
    if situation.lead:
        return "lead_brakes" if time >= situation.lead.script.brakes_at else "follow"
    slow = speed < 0.7 * situation.cruise
    if any(distance < signal.pose.x - 10 for signal in situation.signals):
        return "set_off" if slow else "green"
    return "resume" if slow else "clear"


WORDINGS = {
    "clear": (
        "Keep lane because the road ahead is clear",
        "Keep lane and maintain speed since the lane is clear",
        "Continue straight because the lane ahead is free",
    ),
    "resume": (
        "Accelerate to resume speed because the road ahead is clear",
        "Resume speed since the lane is clear",
        "Speed up because the lane ahead is free",
    ),
    "follow": (
        "Keep distance to the lead vehicle because it is directly ahead",
        "Keep distance to the lead vehicle since it is in the same lane",
        "Follow the vehicle ahead at a safe distance",
    ),
    "lead_brakes": (
        "Slow down for the lead vehicle because it is braking",
        "Slow down to keep distance to the braking lead vehicle",
        "Brake because the vehicle ahead is stopping",
    ),
    "red": (
        "Stop for the red traffic light",
        "Stop at the stop line because the traffic light is red",
        "Slow to a stop since the signal ahead is red",
    ),
    "waiting": (
        "Remain stopped because the traffic light is red",
        "Wait at the stop line for the red traffic light",
        "Stay stopped since the signal is still red",
    ),
    "green": (
        "Proceed through the intersection because the traffic light is green",
        "Continue through the intersection since the signal is green",
        "Maintain speed through the intersection on the green light",
    ),
    "set_off": (
        "Accelerate through the intersection because the traffic light is green",
        "Accelerate into the intersection since the signal turned green",
        "Proceed through the intersection now that the light is green",
    ),
    "pedestrian": (
        "Yield to the pedestrian in the crosswalk",
        "Yield at the crosswalk because a pedestrian is crossing",
        "Stop for the pedestrian crossing the road ahead",
    ),
    "nudge": (
        "Nudge left to pass the parked vehicle",
        "Nudge left because a parked vehicle is blocking the lane",
        "Pass the parked vehicle on the left to keep clearance",
    ),
    "pass_stopped": (
        "Pass the stopped vehicle on the left because it is blocking the lane",
        "Move left to pass the stopped vehicle ahead",
        "Overtake the stopped vehicle since the left lane is clear",
    ),
    "pass_slow": (
        "Pass the slow vehicle because the left lane is clear",
        "Move left to pass the slow vehicle ahead",
        "Overtake the slow vehicle since the left lane is clear",
    ),
    **{
        f"change_{side}": (
            f"Change lanes to the {side} because the route requires it",
            f"Change to the {side} lane since it is clear",
            f"Merge into the {side} lane to stay on the route",
        )
        for side in ("left", "right")
    },
    **{
        f"turn_{side}": (
            f"Turn {side} at the intersection because the route goes {side}",
            f"Turn {side} at the intersection since the way is clear",
            f"Slow down to turn {side} at the intersection",
        )
        for side in ("left", "right")
    },
}
"""Each reason's sentences, the commonest first."""

WORDING_SHARES = (0.6, 0.25, 0.15)
