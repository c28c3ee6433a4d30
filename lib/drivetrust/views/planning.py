"""Pictures of the perturbation study. Each is None where there is nothing to draw."""

from drivetrust.views._clip_figures import clip_figure, conditions_figure
from drivetrust.views._effect_figures import degradation_figure, severity_figure
from drivetrust.views._scenario_figures import scenario_flips_figure

__all__ = [
    "clip_figure",
    "conditions_figure",
    "degradation_figure",
    "scenario_flips_figure",
    "severity_figure",
]
