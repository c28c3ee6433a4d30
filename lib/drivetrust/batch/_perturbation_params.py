from typing import Any, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, field_validator, model_validator

from drivetrust._schema import UserPath
from drivetrust.batch._clip_params import ClipParams, ConditionEntry
from drivetrust.batch._params import Limit, require_distinct
from drivetrust.imaging._conditions import CLEAN, DEFENCES, PAPER_CONDITIONS, Condition
from drivetrust.models._jobs import ModelSpec
from drivetrust.models._planners import PlannerEntry

Control = Literal["reseeded", "single_stream", "blackout"]
Ablation = Literal["one_token", "empty_explanation"]


def _parsed(*defaults: str) -> Any:
    return Field(list(defaults), validate_default=True)


class PerturbationParams(ClipParams):
    recorded: UserPath | None = None
    baselines: list[PlannerEntry] = _parsed("baseline:constant_velocity", "baseline:history")
    conditions: list[ConditionEntry] = _parsed(*PAPER_CONDITIONS)
    controls: list[Control] = ["reseeded", "single_stream", "blackout"]  # noqa: RUF012
    ablations: list[Ablation] = ["one_token", "empty_explanation"]  # noqa: RUF012
    defences: list[ConditionEntry] = _parsed(*DEFENCES)
    defended: list[ConditionEntry] = _parsed("noise_30", "noise_70", "dark", "fog_heavy")
    subset: Limit = None
    paper_seed: NonNegativeInt | None = None
    threshold: PositiveFloat = 5.0
    minimum_group: PositiveInt = 1
    embeddings: bool = True
    thumbnails: NonNegativeInt = 100

    @field_validator("conditions", "defences", "defended")
    @classmethod
    def _without_clean(cls, conditions: list[Condition]) -> list[Condition]:
        """Clean is always run, and a condition named twice is run once."""
        distinct = [one for one in dict.fromkeys(conditions) if one.name != CLEAN]
        if len({one.name for one in distinct}) < len(distinct):
            raise ValueError("two corruptions have the same name; give each function its own.")
        return distinct

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if not self.conditions:
            raise ValueError("conditions: name at least one besides clean, such as noise_30.")
        require_distinct(model.label for model in [*self.planners, *self.further_baselines])
        return self

    @property
    def further_baselines(self) -> list[ModelSpec]:
        """Those that are not already run as planners."""
        return [baseline for baseline in self.baselines if baseline not in self.planners]

    def models_used(self) -> list[ModelSpec]:
        return [] if self.recorded else super().models_used()

    def problems(self) -> list[str]:
        if not self.recorded:
            return super().problems()
        missing = f"{self.recorded} does not exist; correct `recorded`."
        return [] if self.recorded.is_file() else [missing]
