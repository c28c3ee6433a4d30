"""A study of answerers: its questions, and asking them."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import islice

import pandas as pd

from drivetrust._errors import UserError
from drivetrust._hashing import digest
from drivetrust.batch._study import Study
from drivetrust.data._question import Question
from drivetrust.data._selection import require_images, sample_questions
from drivetrust.imaging._recipes import ImageRecipe, Pixels
from drivetrust.models._jobs import Failure
from drivetrust.models._requests import Reply
from drivetrust.trust._trials import Asking, Scorer, Trial, score_answer, scored_table


class QuestionStudy(Study):
    """A study whose parameters name `models` and `datasets`."""

    @property
    def asking(self) -> Asking:
        return Asking(self.params.seed, self.params.closed_tokens, self.params.open_tokens)

    @cached_property
    def questions(self) -> list[Question]:
        """The usable questions of all data sets, sampled down to `limit`."""
        loaded = {source.label: source.read(self.params.seed) for source in self.params.datasets}
        usable = [question for found in loaded.values() for question in found.questions]
        questions, without_image = self.select(usable)
        if not questions:
            raise UserError(
                "No question has a readable image; point `images` at the folder that the "
                "question file's paths start from."
            )
        missing = Counter(question.dataset for question in without_image)
        for name, found in loaded.items():
            used = [question for question in questions if question.dataset == name]
            self.record_data(
                name,
                **found.record,
                usable=len(found.questions),
                set_aside=found.set_aside,
                without_image=missing[name],
                checksum=digest([(q.id, [image.checksum for image in q.images]) for q in used]),
            )
        return questions

    def select(self, questions: Sequence[Question]) -> tuple[list[Question], list[Question]]:
        """Apply `missing_images` and `limit`: the questions to ask, and those without an image."""
        params = self.params
        if params.missing_images == "skip":
            present, _ = require_images(questions, "skip")
            kept = {question.id for question in present}
            absent = [question for question in questions if question.id not in kept]
            return sample_questions(present, params.limit, params.seed), absent
        sample = sample_questions(questions, params.limit, params.seed)
        return require_images(sample, "error")[0], []

    def data_summary(self) -> pd.DataFrame:
        """For each data set: what is asked, and what was left out."""
        questions = self.questions
        rows = []
        for name, record in self._data.items():
            used = [question for question in questions if question.dataset == name]
            closed = sum(question.closed for question in used)
            rows.append(
                {
                    "dataset": name,
                    **{key: record.get(key) for key in ("usable", "set_aside", "without_image")},
                    "closed": closed,
                    "open": len(used) - closed,
                    "flagged": sum(bool(question.flags) for question in used),
                    "scenes": len({question.scene for question in used}),
                    "unit": ", ".join(sorted({question.scene_unit for question in used})),
                }
            )
        return pd.DataFrame(rows)

    def ask(
        self,
        trials: Iterable[Trial],
        stage: str,
        *,
        score: Scorer = score_answer,
        batch_size: int | None = None,
    ) -> pd.DataFrame:
        """Put the trials to every model, and score the replies: one row for each."""
        trials = list(trials)
        answered: dict[str, Iterable[tuple[str, Trial, Reply | Failure]]] = {}
        for model in self._engine.loaded_first(self.params.models):
            label = model.label
            own = [trial for trial in trials if trial.model in (None, label)]
            replies = self.run(model, [t.request for t in own], stage, batch_size=batch_size)
            answered[label] = zip([label] * len(own), own, replies, strict=True)
        for trial in trials:
            self._recipes.update((image.key, image) for image in trial.request.images)
        in_order = (row for model in self.params.models for row in answered[model.label])
        return scored_table(in_order, score, self.params.scoring)

    def rows(self, name: str, frame: pd.DataFrame) -> None:
        """Keep a scored table, with thumbnails of its failures first and then of the rest."""
        super().rows(name, frame)
        if "image_keys" in frame:
            ordered = frame.sort_values("outcome", key=lambda o: o == "correct", kind="stable")
            keys = dict.fromkeys(" ".join(ordered["image_keys"].dropna().unique()).split())
            wanted = islice((key for key in keys if key in self._recipes), self.params.thumbnails)
            self.keep_thumbnails(self._recipes[key] for key in wanted)

    def pictures(self, image_keys: str) -> list[Pixels]:
        """The pixels that a scored row's model was shown."""
        return [self._recipes[key].render() for key in image_keys.split()]

    @cached_property
    def _recipes(self) -> dict[str, ImageRecipe]:
        return {}
