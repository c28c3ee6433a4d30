"""What the notebook `train_reference_planner` uses. Importing this imports torch."""

from drivetrust.batch._training_study import TrainingStudy
from drivetrust.models.reference._training import (
    render_examples,
    train_history_planner,
    train_reference_planner,
)
from drivetrust.views._figures._training import lesson_figure, loss_figure
from drivetrust.world._clips import training_clips

__all__ = [
    "TrainingStudy",
    "lesson_figure",
    "loss_figure",
    "render_examples",
    "train_history_planner",
    "train_reference_planner",
    "training_clips",
]
