"""The figures of the monitors notebook. Each is None when there is nothing to draw."""

from drivetrust.views._figures._envelope import envelope_figure
from drivetrust.views._figures._monitors import (
    breakdown_figure,
    curves_figure,
    measures_figure,
    sequence_figure,
)

__all__ = [
    "breakdown_figure",
    "curves_figure",
    "envelope_figure",
    "measures_figure",
    "sequence_figure",
]
