"""A study that trains the packaged planners anew, and tries them on held-out clips."""

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from drivetrust._data import Clip
from drivetrust._errors import UserError, describe_error
from drivetrust._models import (
    HISTORY_WEIGHTS,
    REFERENCE_WEIGHTS,
    TRAINING_BATCH,
    ConstantVelocitySpec,
    HistorySpec,
    ModelSpec,
    ReferenceSpec,
)
from drivetrust._sources import clip_source
from drivetrust._study._clip_study import ClipStudy
from drivetrust._study._params import TrainingParams

if TYPE_CHECKING:
    from drivetrust._models.reference import HistoryPlanner, ReferencePlanner


class TrainingStudy(ClipStudy):
    """A study that trains the reference planner, and tries it on held-out clips."""

    params: TrainingParams  # type: ignore[assignment]

    def __init__(self, notebook: str, params: str | Path | None = None, **options: Any) -> None:
        super().__init__(notebook, params, **options)
        if self.dry_run:
            least = {"episodes": TRAINING_BATCH, "epochs": 1, "history_epochs": 1}
            self.params = self.params.model_copy(update=least)

    @cached_property
    def clips(self) -> list[Clip]:
        """The held-out clips."""
        source = clip_source({"rendered": self.params.held_out})
        return self._prepared(source, source.read(self.params.seed))

    def keep_weights(
        self, reference: "ReferencePlanner", history: "HistoryPlanner"
    ) -> list[ModelSpec]:
        """The saved planners and constant velocity, as a study would hold them.

        The files are written at once, so that a failure further down loses no training.
        """
        folder = self._writer.folder / "weights"
        reference_file, history_file = (
            folder / REFERENCE_WEIGHTS.name,
            folder / HISTORY_WEIGHTS.name,
        )
        try:
            reference.save(reference_file)
            history.save(history_file)
        except OSError as error:
            raise UserError(
                f"The weights cannot be written to {folder} ({describe_error(error)}); free some "
                "space and run this cell again."
            ) from error
        # Named apart from the packaged ones, which another notebook of the run may use.
        return [
            ReferenceSpec(
                model="reference", name="reference planner (retrained)", weights=reference_file
            ),
            HistorySpec(
                model="baseline:history", name="history only (retrained)", weights=history_file
            ),
            ConstantVelocitySpec(model="baseline:constant_velocity"),
        ]
