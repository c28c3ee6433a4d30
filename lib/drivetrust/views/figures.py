"""The figures of both papers, for published and measured results.

A function that takes tables returns None where they hold nothing to draw.
"""

from drivetrust.views._figures._audit import (
    balanced_accuracy_figure,
    constants_figure,
    rounding_figure,
)
from drivetrust.views._figures._flips import flip_figure, roc_figure
from drivetrust.views._figures._groups import gap_table, groups_figure, tradeoff_figure
from drivetrust.views._figures._noise import fits_figure, noise_figure
from drivetrust.views._figures._radars import overview_figure, radar_figure
from drivetrust.views._figures._scenarios import scenario_figure
from drivetrust.views._sources import Sources

__all__ = [
    "Sources",
    "balanced_accuracy_figure",
    "constants_figure",
    "fits_figure",
    "flip_figure",
    "gap_table",
    "groups_figure",
    "noise_figure",
    "overview_figure",
    "radar_figure",
    "roc_figure",
    "rounding_figure",
    "scenario_figure",
    "tradeoff_figure",
]
