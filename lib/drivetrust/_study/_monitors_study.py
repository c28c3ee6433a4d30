"""A study of monitors: sequences, splits of scenes, and forced explanations."""

from collections.abc import Mapping, Sequence
from functools import cached_property, partial

import numpy as np
import pandas as pd

from drivetrust._data import Clip, frame_sizes
from drivetrust._errors import UserError
from drivetrust._imaging import CLEAN, ConditionLike
from drivetrust._models import KEEPS_STATE
from drivetrust._scoring import embed_texts
from drivetrust._study._mixed_study import MixedStudy
from drivetrust._study._params import MonitorsParams
from drivetrust._study._question_study import ask_questions
from drivetrust._study._study import reads_data, stacked
from drivetrust.planning import PlanTrial, plans_table, sample_clips
from drivetrust.planning.monitors import (
    ClipSequence,
    Monitor,
    Splits,
    Step,
    find_sequences,
    forced_trials,
    split_scenes,
    watch,
)
from drivetrust.trust import Asking, corruption_trials


class MonitorStudy(MixedStudy):
    """Runs planners on clips and, for their envelope, answerers on questions."""

    params: MonitorsParams

    @cached_property
    @reads_data
    def sequences(self) -> list[ClipSequence]:
        """Runs of `moments` clips, sampled like `subset`; single clips where there are none."""
        params = self.params
        found = [sequence for clips in self._by_dataset() for sequence in self._sequences(clips)]
        count = min(filter(None, [params.subset, params.limit]), default=None)
        chosen = set(sample_clips([sequence.clips[0] for sequence in found], count, params.seed))
        sequences = [sequence for sequence in found if sequence.clips[0] in chosen]
        unseen = [clip for one in sequences for clip in one.clips if clip.id not in self._views]
        self._keep_views(unseen, frame_sizes(unseen))
        return sequences

    @cached_property
    def splits(self) -> Splits:
        """Whether each scene of `subset` and `sequences` is to train, calibrate or test on."""
        starts = [sequence.clips[0] for sequence in self.sequences]
        return split_scenes([*self.subset, *starts], self.params.seed)

    def subset_of(self, *splits: str) -> list[Clip]:
        """The clips of `subset` in these splits, of `train`, `calibration` and `test`."""
        return [clip for clip in self.subset if self.splits[clip.dataset, clip.scene] in splits]

    def watch(self, steps: Sequence[Step], monitors: Mapping[str, Monitor]) -> pd.DataFrame:
        """The rows of `plan` at each step, with a column `score:NAME` for each monitor."""
        watched = []
        for planner in self.params.planners:
            own = steps
            if KEEPS_STATE in planner.abilities:
                reason = "it keeps state, which the monitors' further calls would disturb."
                self.skip(f"the monitors of {planner.label}", reason)
                own = []
            run = partial(self.plan, planners=[planner])
            watched.append(watch(own, monitors, run, self.seeding, blind=self.dry_run))
        return stacked(watched)

    def embed(self, texts: Sequence[str]) -> np.ndarray | None:
        """A unit vector for each text; None, with a recorded skip, if none can be had."""
        try:
            if self.params.embeddings:
                return None if self.dry_run else embed_texts(texts)
            reason = "`embeddings` is off."
        except UserError as error:
            reason = str(error)
        self.skip("the surrogate monitor", reason)
        return None

    def force_explanations(self, trials: Sequence[PlanTrial]) -> pd.DataFrame:
        """The rows of `plan` for clean and corrupted pixels, each with both explanations."""
        forced = [plans_table([])]
        for planner in self._engine.loaded_first(self.params.planners):
            task = f"the causal split of {planner.label}"
            if "explanation" not in planner.abilities:
                self.skip(task, "it does not take the keyword explanation.")
            elif own := forced_trials(
                trials, self.plan(trials, "explanations", planners=[planner])
            ):
                forced.append(self.plan(own, "forced explanations", planners=[planner]))
            else:
                self.skip(task, "it gave no explanations.")
        return stacked(forced)

    def ask_under(self, conditions: Sequence[ConditionLike]) -> pd.DataFrame:
        """The rows of `QuestionStudy.ask` for each closed question, clean and corrupted."""
        params = self.params
        asking = Asking(params.seed, params.closed_tokens)
        trials = corruption_trials(self._questions(), asking, conditions=[CLEAN, *conditions])
        if not trials:
            self.skip("the answerers' envelope", "no data set has closed questions for robustness.")
        return ask_questions(self, params.models, trials, "envelope", scoring=params.scoring)

    def _sequences(self, clips: list[Clip]) -> list[ClipSequence]:
        """One data set's runs of `moments` clips; if it has none, each of `clips` alone."""
        source, moments = self._sources[clips[0].dataset], self.params.moments
        singles = [ClipSequence((clip,), 0.0) for clip in clips]
        if source.interval is None or moments == 1:
            return singles
        consecutive = source.consecutive_clips(self.params.seed, moments)
        return find_sequences(consecutive, moments, source.interval) or singles
