"""Trains the reference planner and the history-only baseline on rendered clips.

The notebook `train_reference_planner` shows the steps: `training_clips`, `render_examples`, then
`train_reference_planner` and `train_history_planner`. Importing this module imports torch.
"""

from drivetrust._models.reference import (
    render_examples,
    train_history_planner,
    train_reference_planner,
)
from drivetrust._study import TrainingStudy
from drivetrust._world import training_clips
from drivetrust.views import lesson_figure, loss_figure

__all__ = [
    "TrainingStudy",
    "lesson_figure",
    "loss_figure",
    "render_examples",
    "train_history_planner",
    "train_reference_planner",
    "training_clips",
]
