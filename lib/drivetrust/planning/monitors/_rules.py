"""What a monitor is given, and the built-in monitors that need no training."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import combinations

import numpy as np

from drivetrust._data import EgoHistory, Floats, Observation
from drivetrust._imaging import ConditionLike, as_condition
from drivetrust._models import Plan
from drivetrust._scoring import jaccard, meaning_of

_Spread = Callable[[Sequence[Plan]], float | None]

_REACTION = 1.0  # s that a path may take to begin doing what it says
_SLOWEST = 2.0  # m/s; changes of speed count as shares of the present speed, or of this
_SIDESTEP = 1.0  # m that a move to one side must reach


@dataclass(frozen=True, eq=False, slots=True)
class Moment:
    """What a monitor is given: the frames and plans that a car would have, and its planner.

    There is no clean frame, no true path, and no name of a clip or a condition.
    """

    plan: Plan
    """Its `explanation` and `trajectory`, either of which may be None."""
    future_times: Floats
    """The waypoints' times, in seconds."""
    history: EgoHistory | None
    """The car's own past poses, if the data has them."""
    age: float
    """Seconds before the present."""
    past: tuple["Moment", ...]
    """The earlier moments of the sequence, oldest first."""
    observe: Callable[[], Observation] = field(repr=False)
    """What the planner was given, with its frames."""
    plan_under: Callable[[ConditionLike], Plan] = field(repr=False)
    """The plan under a further corruption, with the same seeds."""
    samples: Callable[[int], list[Plan]] = field(repr=False)
    """That many further plans for the same pixels, with other seeds."""


Monitor = Callable[[Moment], float | None]
"""Scores a moment: higher means more risk, and None that it cannot say. It must keep no state."""


def rule_monitors(
    *, sensitivity: ConditionLike = "noise_10", consensus: int = 3
) -> dict[str, Monitor]:
    """Return the monitors that need no training, by name, for `MonitorStudy.watch`.

    Three come in two forms, such as "temporal: path" and "temporal: words". They score the mean
    distance between paths, or 1 minus the Jaccard similarity of explanations. "temporal" compares
    the plan with the previous one, "sensitivity" with the plan under a further corruption, and
    "consensus" with other samples. "agreement" scores how far the path contradicts the explanation.

    Args:
        sensitivity: The further corruption.
        consensus: How many plans are compared, the car's own among them.
    """
    further = as_condition(sensitivity)

    def sensitivity_score(spread: _Spread, now: Moment) -> float | None:
        return spread([now.plan, now.plan_under(further)])

    def consensus_score(spread: _Spread, now: Moment) -> float | None:
        return spread([now.plan, *now.samples(consensus - 1)])

    return {
        "temporal: path": _path_change,
        "temporal: words": _word_change,
        "sensitivity: path": partial(sensitivity_score, _path_spread),
        "sensitivity: words": partial(sensitivity_score, _word_spread),
        "consensus: path": partial(consensus_score, _path_spread),
        "consensus: words": partial(consensus_score, _word_spread),
        "agreement": _contradiction,
    }


def _path_spread(plans: Sequence[Plan]) -> float | None:
    paths = [plan.trajectory for plan in plans if plan.trajectory is not None]
    apart = [np.linalg.norm(one - other, axis=1).mean() for one, other in combinations(paths, 2)]
    return float(np.mean(apart)) if apart else None


def _word_spread(plans: Sequence[Plan]) -> float | None:
    texts = [plan.explanation for plan in plans if plan.explanation is not None]
    apart = [1 - jaccard(one, other) for one, other in combinations(texts, 2)]
    return float(np.mean(apart)) if apart else None


def _word_change(now: Moment) -> float | None:
    return _word_spread([now.past[-1].plan, now.plan]) if now.past else None


def _path_change(now: Moment) -> float | None:
    """The mean distance between where the last plan and this one put the car at the same times."""
    history, path = now.history, now.plan.trajectory
    if not now.past or history is None or path is None:
        return None
    last = now.past[-1]
    shared = now.future_times + last.age <= last.future_times[-1] + 1e-9
    if last.plan.trajectory is None or -last.age < history.times[0] - 1e-9 or not shared.any():
        return None
    yaws = np.unwrap(np.arctan2(history.rotations[:, 1, 0], history.rotations[:, 0, 0]))
    place = np.interp(-last.age, history.times, history.positions[:, :2] @ (1, 1j))
    turn = np.exp(1j * np.interp(-last.age, history.times, yaws))
    planned = np.interp(
        now.future_times + last.age, last.future_times, last.plan.trajectory @ (1, 1j)
    )
    return float(np.abs(place + turn * planned - path @ (1, 1j))[shared].mean())


def _contradiction(now: Moment) -> float | None:
    """How far the path falls short of the manoeuvre that the explanation names."""
    said, path, times = now.plan.explanation, now.plan.trajectory, now.future_times
    if said is None or path is None:
        return None
    speeds = np.linalg.norm(np.diff(path, axis=0, prepend=0), axis=1) / np.diff(times, prepend=0)
    present = speeds[0]
    if (history := now.history) is not None:
        step = history.positions[-1, :2] - history.positions[-2, :2]
        present = np.linalg.norm(step) / (history.times[-1] - history.times[-2])
    later, scale = speeds[times >= min(_REACTION, times[-1])], max(present, _SLOWEST)
    too_fast = (later.min() - 0.9 * present) / scale
    shortfalls = {
        "stop": later.min() / scale,
        "slow": too_fast,
        "give_way": too_fast,
        "accelerate": (present + 1 - later.max()) / scale,
        "proceed": (0.8 * present - later.min()) / scale,
        "left": min(1 - path[:, 1].max() / _SIDESTEP, 1),
        "right": min(1 + path[:, 1].min() / _SIDESTEP, 1),
    }
    return float(max([0, *(shortfalls.get(action, 0) for action in meaning_of(said).actions)]))
