"""What the studies of both planners and answerers share."""

from functools import cached_property

import numpy as np

from drivetrust._data import Clip, Question, Surroundings, grouped
from drivetrust._errors import UserError
from drivetrust._imaging import Pixels
from drivetrust._study._clip_study import ClipStudy
from drivetrust._study._params import LimitsParams, MonitorsParams
from drivetrust._study._question_sets import QuestionSets
from drivetrust._study._study import reads_data


class MixedStudy(ClipStudy):
    """A study with `clips` and `datasets`."""

    params: LimitsParams | MonitorsParams

    @cached_property
    def surroundings(self) -> dict[str, Surroundings]:
        """By clip, where the other road users are known."""
        found: dict[str, Surroundings] = {}
        for clips in self._by_dataset():
            name, reason = clips[0].dataset, "it does not record the other road users."
            try:
                found |= self._sources[name].surroundings(clips)
            except UserError as error:
                reason = str(error)
            if not any(clip.id in found for clip in clips):
                self.skip(f"consequences on {name}", reason)
        return found

    def pictures(self, image_keys: str | None) -> list[Pixels]:
        """A dry run decodes nothing."""
        return [np.zeros((16, 16, 3), np.uint8)] if self.dry_run else super().pictures(image_keys)

    @reads_data
    def _questions(self) -> list[Question]:
        # Rendered clips and rendered questions have the same name.
        sets = QuestionSets(
            self.params, lambda name, **facts: self._record_data(f"{name} (questions)", **facts)
        )
        return sets.serving("robustness")

    def _by_dataset(self) -> list[list[Clip]]:
        return grouped(self.clips, lambda clip: clip.dataset)
