"""The parameters of `train_reference_planner`."""

from pydantic import Field, PositiveInt

from drivetrust._models import TRAINING_BATCH
from drivetrust._study._params._base import Params


class TrainingParams(Params):
    episodes: int = Field(12_000, ge=TRAINING_BATCH, le=200_000)
    epochs: PositiveInt = 20
    history_epochs: PositiveInt = 40
    held_out: PositiveInt = 300
