"""Pictures of the perturbation study. Each is None where there is nothing to draw."""

from drivetrust.views._plans_clip import clip_figure, conditions_figure
from drivetrust.views._plans_effects import degradation_figure, severity_figure

__all__ = ["clip_figure", "conditions_figure", "degradation_figure", "severity_figure"]
