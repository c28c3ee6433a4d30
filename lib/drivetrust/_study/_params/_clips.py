"""The keys of the studies that run planners on clips, and of the one that trains them."""

from collections import Counter
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PlainSerializer,
    PlainValidator,
    PositiveInt,
    ValidationInfo,
    model_validator,
)

from drivetrust._errors import UserError
from drivetrust._imaging import CLEAN, Condition
from drivetrust._models import TRAINING_BATCH, ModelSpec, PlannerEntry
from drivetrust._schema import UserPath, base_folder
from drivetrust._sources import Clips
from drivetrust._stats import MARGIN, MARGIN_M
from drivetrust._study._params._base import (
    Limit,
    Margin,
    ModelParams,
    Params,
    as_if_given,
    require_distinct,
)
from drivetrust._user_code import imported_condition


def _condition(entry: Any, info: ValidationInfo) -> Condition:
    try:
        return imported_condition(entry, base_folder(info))
    except UserError as error:
        raise ValueError(str(error)) from None


ConditionEntry = Annotated[
    Condition, PlainValidator(_condition), PlainSerializer(lambda condition: condition.name)
]


def besides_clean(conditions: list[Condition] | None) -> list[Condition] | None:
    """Clean is always run, and a condition named twice is run once."""
    if conditions is None:
        return None
    distinct = [one for one in dict.fromkeys(conditions) if one.name != CLEAN]
    for name, count in Counter(one.name for one in distinct).items():
        if count > 1:
            raise ValueError(f"two conditions are called {name!r}; rename your function.")
    return distinct


Conditions = Annotated[list[ConditionEntry], AfterValidator(besides_clean)]

_TABLE_9 = ("noise_30", "noise_70", "dark", "fog_heavy")


class ClipParams(ModelParams):
    planners: list[PlannerEntry] = as_if_given(["reference"], min_length=1)
    clips: Clips = as_if_given([{"rendered": 60}], min_length=1)
    limit: Limit = None
    subset: Limit = None
    """How many of the clips the costlier stages use."""
    margin: Margin = MARGIN
    margin_m: NonNegativeFloat = MARGIN_M
    thumbnails: NonNegativeInt = 300
    videos: NonNegativeInt = 3
    """How many of the worst failures become videos."""
    recorded: UserPath | None = None
    """A file of plans, in place of `planners` and `clips`."""
    paper_seed: NonNegativeInt | None = None

    # What follows from keys that a notebook may declare: `baselines`, `controls`, `conditions`
    # and `defended`.

    @model_validator(mode="after")
    def _own_keys_agree(self) -> Self:
        if getattr(self, "conditions", None) == [] and not self.drives:
            raise ValueError("conditions: name at least one besides clean, such as noise_30.")
        run = self._own("conditions")
        if stray := [one for one in self._own("defended") if one not in run]:
            name = getattr(stray[0], "name", stray[0])
            raise ValueError(f"defended: {name} is not run undefended; add it to `conditions`.")
        require_distinct(model.label for model in [*self.planners, *self.further_baselines])
        return self

    @property
    def drives(self) -> bool:
        """Whether the car follows the plans, so that a clean scene alone is a test."""
        return False

    @property
    def further_baselines(self) -> list[ModelSpec]:
        """Those of `baselines` that are not already run as planners."""
        baselines = self._own("baselines")
        return [one for one in baselines if isinstance(one, ModelSpec) and one not in self.planners]

    @property
    def compares_seeding(self) -> bool:
        """Under `paper_seed` every call has a single stream, and nothing to compare it with."""
        return "single_stream" in self._own("controls") and self.paper_seed is None

    @property
    def defended_conditions(self) -> list[Condition]:
        """`defended`; by default those of Table 9 that are run or, if none is, all that are run."""
        if getattr(self, "defended", None) is not None:
            return self._own("defended")
        run = self._own("conditions")
        return [one for one in run if one.name in _TABLE_9] or run

    def _own(self, key: str) -> list[Any]:
        value = getattr(self, key, None)
        return value if isinstance(value, list) else []

    def models_used(self) -> list[ModelSpec]:
        return [] if self.recorded else super().models_used()

    def input_problems(self) -> list[str]:
        if self.recorded:
            missing = f"{self.recorded} does not exist; correct `recorded`."
            return [] if self.recorded.is_file() else [missing]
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
            f"{self.clips[0].label} has no `poses`; add them (to a Clip, as `history`), or use a "
            "`vlm:` or `python:` planner."
        ]


class TrainingParams(Params):
    episodes: int = Field(12_000, ge=TRAINING_BATCH, le=200_000)
    epochs: PositiveInt = 20
    history_epochs: PositiveInt = 40
    held_out: PositiveInt = 300
