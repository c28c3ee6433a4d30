"""All that a monitor is given."""

from collections.abc import Callable
from dataclasses import dataclass, field

from drivetrust._data import EgoHistory, Floats, Observation
from drivetrust._imaging import ConditionLike
from drivetrust._models import Plan


@dataclass(frozen=True, eq=False, slots=True)
class Moment:
    """What a car has: what it sees and saw, its plans, and its planner.

    There is no clean frame, no true path, and no name of a clip or a condition.
    """

    plan: Plan
    """Its `explanation` and `trajectory`, either of which may be None."""
    future_times: Floats
    history: EgoHistory | None
    age: float
    """Seconds before the present."""
    past: tuple["Moment", ...]
    """Oldest first."""
    observe: Callable[[], Observation] = field(repr=False)
    """What the planner was given, with its frames."""
    plan_under: Callable[[ConditionLike], Plan] = field(repr=False)
    """The plan under a further corruption, with the same seeds."""
    samples: Callable[[int], list[Plan]] = field(repr=False)
    """So many further plans for the same pixels, with other seeds."""


Monitor = Callable[[Moment], float | None]
"""The higher, the louder the alarm; None where it cannot say. It must keep no state."""
