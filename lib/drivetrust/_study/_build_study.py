"""The study of build_questions: its material, its writer, and the file that it makes."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import pandas as pd

from drivetrust._data import Question, require_images
from drivetrust._errors import UserError
from drivetrust._hashing import digest, file_checksum
from drivetrust._imaging import ImageSource
from drivetrust._sources import View, read_sample_questions, read_views
from drivetrust._study._asking import AskingStudy
from drivetrust._study._params import BuildParams
from drivetrust._study._study import reads_data
from drivetrust.building import (
    BoxedImage,
    Draft,
    Frame,
    Writer,
    blank,
    captioned_frames,
    folder_frames,
    generator_of,
    in_pixels,
    question_files,
    read_boxes,
    right_answer,
    shortlist,
    spread,
    template_type,
    validated,
    video_frames,
    with_clear_boxes,
)
from drivetrust.views import boxes_figure, show_samples, sightings_figure

_FOLDER = "questions"


class BuildStudy(AskingStudy):
    """A study that makes a question file."""

    params: BuildParams

    def __init__(self, notebook: str, params: str | Path | None = None, **options: Any) -> None:
        super().__init__(notebook, params, **options)
        if problems := self.params.problems():
            raise UserError(problems[0])
        self._steps: dict[str, list[Draft]] = {}

    @property
    def file(self) -> Path:
        """Where the questions are, after `save` and `finish`."""
        return self._writer.folder / _FOLDER / "questions.jsonl"

    @property
    def writer(self) -> Writer | None:
        """The model `writer`, as the functions of `building` take it; None if there is none."""
        model, params = self.params.writer, self.params
        if model is None:
            return None
        run = partial(self._replies, model, token_keys="`writer_tokens`")
        return Writer(model.label, run, params.seed, params.writer_tokens)

    @cached_property
    @reads_data
    def views(self) -> list[View]:
        """The key frames of `nuscenes`, with what each shows."""
        params = self.params
        if not params.nuscenes:
            return []
        views = read_views(
            params.nuscenes, version=params.version, cameras=params.cameras, scenes=params.scenes
        )
        readable = self._readable("nuscenes", [view.image for view in views])
        return [view for view in views if view.image in readable]

    @cached_property
    @reads_data
    def boxes(self) -> list[BoxedImage]:
        """The images of the file `boxes`, each with its `scene` and `boxes`, clear or not."""
        params, path = self.params, self.params.boxes
        if not path:
            return []
        found = read_boxes(path, params.images, params.scene_pattern)
        readable = self._readable("boxes", [one.image for one in found])
        if not readable:
            raise UserError(f"No image of {path} is at {found[0].image.path.parent}; set `images`.")
        self._record_data(
            "boxes", **self._data["boxes"], file=path.name, sha256=file_checksum(path)
        )
        found = in_pixels([one for one in found if one.image in readable], path)
        if empty := sum(not one.boxes for one in found):
            self.say(
                f"{empty:,} of {len(found):,} images have no box, and are taken to show none of "
                "the categories. If they are not labelled yet, remove them from the file."
            )
        if unplaced := sum(not one.scene for one in found):
            self.say(
                f"{unplaced:,} of {len(found):,} images have no scene. If some are from one drive, "
                "intervals will be too narrow; give `scene_pattern`, or a `scene` in the file."
            )
        return [with_clear_boxes(one, params.min_box_height) for one in found]

    @cached_property
    @reads_data
    def frames(self) -> list[Frame]:
        """Up to `frame_limit` of the footage; without any, of annotated or rendered scenes."""
        params = self.params
        frames = video_frames(params.video, params.every) if params.video else []
        if params.captions:
            frames += captioned_frames(params.captions, params.images)
        elif params.images and not params.boxes:
            frames += folder_frames(params.images)
        annotated: list[View | BoxedImage] = [] if frames else [*self.views, *self.boxes]
        frames += [Frame(one.image, one.scene) for one in annotated]
        if not (frames or params.existing):
            frames = [Frame(question.images[0], question.scene) for question in self.existing]
        frames = spread(frames, params.frame_limit, params.seed)
        readable = self._readable("frames", [frame.image for frame in frames])
        return [frame for frame in frames if frame.image in readable]

    @cached_property
    @reads_data
    def existing(self) -> list[Question]:
        """The usable questions of `existing` and `nuscenes_qa`."""
        questions = []
        for source in self.params.sources:
            for name, loaded in source.load(self.params.seed).items():
                self._record_data(name, **loaded.record, set_aside=loaded.set_aside)
                questions += loaded.questions
        for path in self.params.nuscenes_qa:
            self._record_data(path.stem, file=path.name, sha256=file_checksum(path))
            questions += read_sample_questions(path, self.views)
        return questions

    def shortlist(self, questions: Sequence[Question]) -> list[Question]:
        """Up to four times `limit` of those with images, to spare the writer the rest."""
        params = self.params
        if params.missing_images == "skip":
            questions, skipped = require_images(questions, "skip")
            if skipped:
                self.say(f"{len(skipped):,} questions are left out for want of their images.")
        drawn = shortlist(questions, limit=params.limit and 4 * params.limit, seed=params.seed)
        return require_images(drawn)[0]

    def keep(
        self,
        step: str,
        drafts: Iterable[Draft],
        *,
        earlier: Sequence[Question] = (),
        validate: bool = True,
    ) -> list[Question]:
        """The questions that are sound and not among `earlier`. The others are recorded."""
        self._steps[step] = validated(drafts, earlier) if validate else list(drafts)
        return [draft.question for draft in self._steps[step] if not draft.problem]

    def rejections(self) -> pd.DataFrame:
        """Counts of `drafts`, by `step` and `outcome`: `kept`, or the reason for rejecting."""
        rows = [
            (step, draft.problem or "kept")
            for step, drafts in self._steps.items()
            for draft in sorted(drafts, key=lambda draft: draft.problem or "")
        ]
        outcomes = pd.DataFrame(rows, columns=["step", "outcome"])
        return outcomes.groupby(["step", "outcome"], sort=False).size().reset_index(name="drafts")

    def show(self, questions: Sequence[Question], *, count: int = 4) -> None:
        """Display a seeded sample with its pictures, one of each type before a second of any."""
        mixed = sorted(questions, key=lambda question: digest(self.params.seed, question.id))
        firsts = {(template_type(question), question.kind): question for question in mixed}
        sample = {question.id: question for question in (*firsts.values(), *mixed)}
        self._show(map(Draft, list(sample.values())[:count]))

    def show_rejected(self, *, count: int = 4) -> None:
        """Display a draft for each reason, those that the writer had a part in first."""
        drafts = [draft for own in self._steps.values() for draft in own if draft.problem]
        by_reason = {draft.problem: draft for draft in drafts}
        self._show(sorted(by_reason.values(), key=lambda draft: draft.reply is None)[:count])

    def show_annotations(self, view: View | BoxedImage) -> None:
        """Draw one of `views` as the figure `annotations`, or one of `boxes` as `boxes`."""
        if isinstance(view, View):
            self.figure("annotations", sightings_figure(view))
        else:
            self.figure("boxes", boxes_figure(view))

    def save(
        self,
        questions: Sequence[Question],
        *,
        translations: Mapping[str, Sequence[Question]] | None = None,
    ) -> None:
        """Hands the question files to `finish`, with a table of the rejected drafts."""
        if self.params.boxes and "boxes" not in self._data:
            raise UserError(
                "This notebook does not read `boxes`. If it is a copy of an earlier release's "
                "build_questions, move it out of `notebooks`, so that the packaged one runs."
            )
        if not (questions or self.dry_run):
            counts = self.rejections().query("outcome != 'kept'").sort_values("drafts")
            cause = f"mostly: {counts['outcome'].iloc[-1]}" if len(counts) else "none in balance"
            remedy = "lower `min_box_height`" if self.params.boxes else "use another `writer`"
            raise UserError(f"No question is left ({cause}); add footage or {remedy}.")
        others = {f"questions_{name}.jsonl": own for name, own in (translations or {}).items()}
        sets = {self.file.name: questions, **{name: own for name, own in others.items() if own}}
        for name, content in question_files(sets).items():
            self._writer.add_file(f"{_FOLDER}/{name}", content)
        rejected = [
            (step, draft.problem, draft.question.images[0].name, draft.question.text, draft.reply)
            for step, drafts in self._steps.items()
            for draft in drafts
            if draft.problem
        ]
        columns = ["step", "reason", "image", "question", "writer_reply"]
        self.rows("rejected", pd.DataFrame(rejected, columns=columns, dtype="string"))

    def _readable(self, name: str, images: Sequence[ImageSource]) -> set[ImageSource]:
        stand_ins = [blank(image, "", "") for image in images]
        kept, skipped = require_images(stand_ins, self.params.missing_images)
        if images:
            self._record_data(name, usable=len(kept), without_image=len(skipped))
        if skipped:
            self.say(
                f"{len(skipped):,} of {len(images):,} frames cannot be read, and are left out."
            )
        return {question.images[0] for question in kept}

    def _show(self, drafts: Iterable[Draft]) -> None:
        for draft in () if self.dry_run else drafts:
            question = draft.question
            row = {
                "model": generator_of(question),
                "dataset": template_type(question),
                "condition": question.kind,
                "outcome": "rejected" if draft.problem else "kept",
                "prompt": question.text,
                "reply": draft.reply,
                "answer": right_answer(question),
                "error": draft.problem,
            }
            readable = require_images([question], "skip")[0]
            show_samples([(row, [image.load() for q in readable for image in q.images[:1]])])
