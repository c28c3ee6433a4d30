"""The figures, in one file for each subject.

    _estimates      dot plots for any table of estimates
    _dimensions     a run's trustfulness, safety, robustness and fairness
    _verdicts       a run's dimensions side by side, by model and against the training step
    _planners       a planner's error by corruption, defence, noise level and scenario
    _explanations   changed explanations, and their use as an alarm
    _monitors       runtime monitors and the operating envelope
    _limits         the rate of failures against each physical condition
    _frames         camera frames with paths or annotations
    _training       the training of the reference planner
    _autotrust      the AutoTrust paper's radars and charts of groups
    _audit          the audit of both papers
    _parts          what these share: panels, labels, legends, heat maps and captions

A new figure is a function from tables to a Figure, in the file of its subject. Decorate it with
`themed`, start it with `new_figure` or `panel_grid`, and take its colours and text sizes from
`views/_style.py` and `views/_theme.py`. Export it here and from `views`; a notebook then passes it
to `study.figure`.
"""

from drivetrust.views._figures._audit import (
    balanced_accuracy_figure,
    constants_figure,
    rounding_figure,
)
from drivetrust.views._figures._autotrust import (
    gap_table,
    groups_figure,
    overview_figure,
    radar_figure,
    tradeoff_figure,
)
from drivetrust.views._figures._dimensions import (
    attack_figure,
    budget_figure,
    coverage_figure,
    forms_figure,
    gap_figure,
    lost_answers_figure,
    reliability_diagram,
)
from drivetrust.views._figures._estimates import dot_plot, measures_figure
from drivetrust.views._figures._explanations import flip_figure, roc_figure
from drivetrust.views._figures._frames import (
    boxes_figure,
    clip_figure,
    conditions_figure,
    sightings_figure,
)
from drivetrust.views._figures._limits import limits_figure
from drivetrust.views._figures._monitors import (
    breakdown_figure,
    curves_figure,
    envelope_figure,
    sequence_figure,
)
from drivetrust.views._figures._planners import (
    degradation_figure,
    fits_figure,
    noise_figure,
    scenario_figure,
    scenario_flips_figure,
    severity_figure,
)
from drivetrust.views._figures._training import lesson_figure, loss_figure
from drivetrust.views._figures._verdicts import models_figure, steps_figure

__all__ = [
    "attack_figure",
    "balanced_accuracy_figure",
    "boxes_figure",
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
    "limits_figure",
    "loss_figure",
    "lost_answers_figure",
    "measures_figure",
    "models_figure",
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
    "steps_figure",
    "tradeoff_figure",
]
