"""Figures: one file a subject, built from the parts in `_panels` and `_captions`."""

from drivetrust.views._figures._audit import (
    balanced_accuracy_figure,
    constants_figure,
    rounding_figure,
)
from drivetrust.views._figures._clips import clip_figure, conditions_figure
from drivetrust.views._figures._effects import degradation_figure, severity_figure
from drivetrust.views._figures._envelope import envelope_figure
from drivetrust.views._figures._estimates import dot_plot, reliability_diagram
from drivetrust.views._figures._fairness import gap_figure
from drivetrust.views._figures._flips import flip_figure, roc_figure
from drivetrust.views._figures._groups import gap_table, groups_figure, tradeoff_figure
from drivetrust.views._figures._monitors import (
    breakdown_figure,
    curves_figure,
    measures_figure,
    sequence_figure,
)
from drivetrust.views._figures._noise import fits_figure, noise_figure
from drivetrust.views._figures._radars import overview_figure, radar_figure
from drivetrust.views._figures._robustness import coverage_figure, forms_figure
from drivetrust.views._figures._safety import attack_figure, budget_figure, lost_answers_figure
from drivetrust.views._figures._scenarios import scenario_figure, scenario_flips_figure
from drivetrust.views._figures._sightings import sightings_figure
from drivetrust.views._figures._training import lesson_figure, loss_figure

__all__ = [
    "attack_figure",
    "balanced_accuracy_figure",
    "breakdown_figure",
    "budget_figure",
    "clip_figure",
    "conditions_figure",
    "constants_figure",
    "coverage_figure",
    "curves_figure",
    "degradation_figure",
    "dot_plot",
    "envelope_figure",
    "fits_figure",
    "flip_figure",
    "forms_figure",
    "gap_figure",
    "gap_table",
    "groups_figure",
    "lesson_figure",
    "loss_figure",
    "lost_answers_figure",
    "measures_figure",
    "noise_figure",
    "overview_figure",
    "radar_figure",
    "reliability_diagram",
    "roc_figure",
    "rounding_figure",
    "scenario_figure",
    "scenario_flips_figure",
    "sequence_figure",
    "severity_figure",
    "sightings_figure",
    "tradeoff_figure",
]
