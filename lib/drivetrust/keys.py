"""Types with which a notebook's parameters cell can annotate its own keys.

A key so annotated is written as the shared keys are, and is checked before any notebook runs.
"""

from drivetrust._models import AnswererEntry, PlannerEntry
from drivetrust._study import Conditions, Limit, WhiteBoxEntry

__all__ = ["Conditions", "Limit", "Model", "Planner", "WhiteBoxModel"]

Model = AnswererEntry
"""One entry as in `models`, such as a judge."""
WhiteBoxModel = WhiteBoxEntry
"""A `Model` that gives gradients."""
Planner = PlannerEntry
"""One entry as in `planners`."""
