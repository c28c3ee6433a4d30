"""The parameters of the notebooks that run planners on clips."""

from pydantic import (
    NonNegativeInt,
)

from drivetrust._models import PlannerEntry
from drivetrust._sources import Clips
from drivetrust._study._params._base import Limit, ModelParams, as_if_given


class ClipParams(ModelParams):
    planners: list[PlannerEntry] = as_if_given(["reference"], min_length=1)
    clips: Clips = as_if_given([{"rendered": 60}], min_length=1)
    limit: Limit = None
    subset: Limit = None
    """How many of the clips the costlier stages use."""
    thumbnails: NonNegativeInt = 300

    def input_problems(self) -> list[str]:
        problems = [p for source in self.clips for p in source.problems()]
        return problems + self.missing_poses()

    def missing_poses(self) -> list[str]:
        """A problem if no planner could be run on any of the clips."""
        if any(source.has_poses for source in self.clips) or any(
            "without_poses" in planner.abilities for planner in self.planners
        ):
            return []
        if "planners" not in self.model_fields_set:
            return [
                f"No planner is named for {self.clips[0].label}; add one, as in "
                "`planners: [python:FILE.py:NAME]`."
            ]
        return [
            f"The planner {self.planners[0].label!r} starts from the car's past motion, and "
            f"{self.clips[0].label} has no `poses`; add them, or use a `vlm:` or `python:` planner."
        ]
