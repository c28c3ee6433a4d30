"""The keys of the studies in which a planner drives."""

from typing import ClassVar, Literal, Self, get_args

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, model_validator

from drivetrust._schema import suggestion
from drivetrust._study._params._base import as_if_given
from drivetrust._study._params._clips import ClipParams, Conditions
from drivetrust._study._params._monitors import MonitorEntry, named_monitors
from drivetrust.planning.closed_loop import MARGIN_PER_KM, Rules
from drivetrust.planning.monitors import BASELINE, Monitor, rule_monitors

Analysis = Literal["signals", "monitors"]


class DrivingParams(ClipParams):
    paper_seed: ClassVar[None] = None  # type: ignore[misc]
    recorded: ClassVar[None] = None  # type: ignore[misc]
    drive_seconds: float = Field(Rules.drive_seconds, ge=2, le=3600)
    replan_rate: float | None = Field(None, ge=0.2, le=10)
    onset_s: NonNegativeFloat = Rules.onset_s
    speed: float | None = Field(None, ge=1, le=70)
    max_offset: float = Field(Rules.max_offset, gt=0, le=3)
    crosswind: float = Field(Rules.crosswind, ge=-5, le=5)

    @property
    def rules(self) -> Rules:
        return Rules(**{key: getattr(self, key) for key in Rules.__annotations__})

    @property
    def drives(self) -> bool:
        return True

    def missing_poses(self) -> list[str]:
        """On a road that is taken as straight, the car's past follows from `speed`."""
        return [] if self.speed and self.drives else super().missing_poses()


class ClosedLoopParams(DrivingParams):
    conditions: Conditions = as_if_given(["noise_30", "noise_70", "dark", "fog_heavy"])
    analyses: list[Analysis] = list(get_args(Analysis))
    margin_per_km: NonNegativeFloat = MARGIN_PER_KM
    l2_threshold: PositiveFloat = 5.0
    monitors: list[MonitorEntry] = []
    brake_for: list[str] = ["temporal: path", BASELINE]
    false_alarms: float = Field(0.1, gt=0, lt=1)
    thumbnails: NonNegativeInt = 60

    @model_validator(mode="after")
    def _monitors_are_known(self) -> Self:
        known = [*rule_monitors(), BASELINE, *self.own_monitors]
        for name in self.brake_for:
            if name not in known:
                raise ValueError(
                    f"brake_for: no monitor is called {name!r}; {suggestion(name, known)}"
                )
        return self

    @property
    def own_monitors(self) -> dict[str, Monitor]:
        return named_monitors(self.monitors)
