"""The parameters of `train_reference_planner`."""

from pydantic import Field, PositiveInt

from drivetrust.batch.params._base import Params
from drivetrust.models.reference._weights import TRAINING_BATCH


class TrainingParams(Params):
    episodes: int = Field(12_000, ge=TRAINING_BATCH, le=200_000)
    epochs: PositiveInt = 20
    history_epochs: PositiveInt = 40
    held_out: PositiveInt = 300
