"""Pictures of the perturbation study. Each is None where there is nothing to draw."""

from drivetrust.views._figures._clips import clip_figure, conditions_figure
from drivetrust.views._figures._effects import degradation_figure, severity_figure
from drivetrust.views._figures._scenarios import scenario_flips_figure

__all__ = [
    "clip_figure",
    "conditions_figure",
    "degradation_figure",
    "scenario_flips_figure",
    "severity_figure",
]
