"""The parameters of the perturbation study."""

from typing import Literal, Self

from pydantic import NonNegativeInt, PositiveFloat, PositiveInt, field_validator, model_validator

from drivetrust._imaging import DEFENCES, PAPER_CONDITIONS, Condition
from drivetrust._models import ModelSpec, PlannerEntry
from drivetrust._schema import UserPath
from drivetrust._study._params._base import as_if_given, require_distinct
from drivetrust._study._params._clips import ClipParams
from drivetrust._study._params._conditions import ConditionEntry, besides_clean

Control = Literal["reseeded", "single_stream", "blackout"]
Ablation = Literal["one_token", "empty_explanation"]

_TABLE_9 = ("noise_30", "noise_70", "dark", "fog_heavy")


class PerturbationParams(ClipParams):
    recorded: UserPath | None = None
    baselines: list[PlannerEntry] = as_if_given(["baseline:constant_velocity", "baseline:history"])
    conditions: list[ConditionEntry] = as_if_given(list(PAPER_CONDITIONS))
    controls: list[Control] = ["reseeded", "single_stream", "blackout"]
    ablations: list[Ablation] = ["one_token", "empty_explanation"]
    defences: list[ConditionEntry] = as_if_given(list(DEFENCES))
    defended: list[ConditionEntry] | None = None
    samples: PositiveInt = 1
    paper_seed: NonNegativeInt | None = None
    l2_threshold: PositiveFloat = 5.0
    min_scenario_clips: PositiveInt = 1
    embeddings: bool = True

    _besides_clean = field_validator("conditions", "defences", "defended")(besides_clean)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if not self.conditions:
            raise ValueError("conditions: name at least one besides clean, such as noise_30.")
        if stray := [one.name for one in self.defended or [] if one not in self.conditions]:
            raise ValueError(f"defended: {stray[0]} is not run undefended; add it to `conditions`.")
        require_distinct(model.label for model in [*self.planners, *self.further_baselines])
        return self

    @property
    def further_baselines(self) -> list[ModelSpec]:
        """Those that are not already run as planners."""
        return [baseline for baseline in self.baselines if baseline not in self.planners]

    @property
    def compares_seeding(self) -> bool:
        """Under `paper_seed` every call has a single stream, and nothing to compare it with."""
        return "single_stream" in self.controls and self.paper_seed is None

    @property
    def defended_conditions(self) -> list[Condition]:
        """By default those of Table 9 that are run or, if none is, all that are run."""
        if self.defended is not None:
            return self.defended
        return [one for one in self.conditions if one.name in _TABLE_9] or self.conditions

    def models_used(self) -> list[ModelSpec]:
        return [] if self.recorded else super().models_used()

    def input_problems(self) -> list[str]:
        if not self.recorded:
            return super().input_problems()
        missing = f"{self.recorded} does not exist; correct `recorded`."
        return [] if self.recorded.is_file() else [missing]
