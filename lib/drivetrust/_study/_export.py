"""`export_failures`: a run's failures as training data, with the pictures that were shown."""

import json
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from numbers import Integral
from pathlib import Path
from typing import Any

import pandas as pd

from drivetrust._data import Question, meaning
from drivetrust._engine import tell
from drivetrust._errors import UserError, describe_error
from drivetrust._imaging import as_png
from drivetrust._runs import (
    CARD,
    CONVERSATIONS,
    EXPORT_RECORD,
    PREFERENCES,
    REFUSAL,
    ExportRecord,
    Run,
    Sample,
    Selection,
    TrainingFiles,
    chosen_rows,
    earlier_exports,
    exports_at,
    is_held_out,
    pixel_checksum,
    question_rows,
    scene_pictures,
    select_failures,
)
from drivetrust._scoring import has_marker
from drivetrust._stats import MINIMUM_SCENES
from drivetrust._study._run_pictures import RunPictures, keys_of
from drivetrust._study._workbench import find_run, short_name
from drivetrust._text import excerpt
from drivetrust._world import is_rendered
from drivetrust.trust import Asking

_MOST_ANSWERS_NAMED = 6
_LOPSIDED = 0.8
_NO_PICTURE = "whose picture cannot be made again"
_BLACK = "shown nothing but black"


@dataclass(frozen=True, repr=False)
class FailureExport:
    """What `export_failures` wrote."""

    folder: Path
    exported_scenes: list[str]
    """The run's scenes on the training side, also those in which nothing failed."""
    held_out_scenes: list[str]
    right_replies: dict[str, int]
    """How many conversations have each right answer, such as `Yes`, `B` or `refusal`."""
    pairs: int
    left_out: dict[str, int]
    """By reason, the trials of the exported scenes that could not be written."""
    warnings: list[str]

    @property
    def conversations(self) -> Path:
        return self.folder / CONVERSATIONS

    @property
    def preferences(self) -> Path:
        return self.folder / PREFERENCES

    def __repr__(self) -> str:
        counts = Counter(self.right_replies)
        named = [f"{excerpt(r, 30)} {n:,}" for r, n in counts.most_common(_MOST_ANSWERS_NAMED)]
        named += ["..."] * (len(counts) > _MOST_ANSWERS_NAMED)
        held, scenes = len(self.held_out_scenes), len(self.exported_scenes + self.held_out_scenes)
        return (
            f"Wrote {self.pairs:,} preference pairs and {counts.total():,} conversations (right "
            f"replies: {', '.join(named)}) to {self.folder}. Held out {held:,} of {scenes:,} "
            f"scenes{_left_out(self.left_out, '. Failures that were not exported: ')}."
        )


def export_failures(
    run: Run | str | Path,
    folder: str | Path,
    *,
    model: str | Sequence[str] | None = None,
    conditions: str | Sequence[str] | None = None,
    notebooks: str | Sequence[str] | None = None,
    hold_out: float = 0.3,
    seed: int = 0,
    partners: bool = False,
    reply: str = "{answer}",
    data: Any = None,
    corruptions: Sequence[Any] = (),
) -> FailureExport:
    """Write a run's failures as conversations and as preference pairs, for `datasets` and TRL.

    Args:
        run: A run, or its folder.
        folder: A new or empty folder, or an earlier export, which is replaced.
        model: Whose failures; by default those of every model but the constant baselines.
        conditions: Only the failures under these, such as `false_statement`.
        notebooks: Only the failures in these, such as `safety`.
        hold_out: Each scene's chance to stay out of the export, to evaluate on.
        seed: With a scene's name, it alone decides whether that scene is held out.
        partners: Also write the failed questions' clean and control forms, as conversations.
        reply: The form of a right reply, if the prompt asks for one: `Answer: {answer}`.
        data: The run's `datasets`, if they were objects in memory or have moved.
        corruptions: Those of the run's corruptions that were functions in memory.

    Returns:
        An object with the paths `folder`, `conversations` and `preferences`, the lists
        `exported_scenes` and `held_out_scenes`, and the counts `right_replies` and `left_out`.
    """
    if not (isinstance(hold_out, int | float) and 0 <= hold_out < 1):
        raise UserError(f"`hold_out` is {hold_out!r}; give a share from 0 to below 1, such as 0.3.")
    if not isinstance(seed, Integral):
        raise UserError(f"`seed` is {seed!r}; give a whole number.")
    if "{answer}" not in str(reply):
        raise UserError(f"`reply` is {reply!r}; write {{answer}} where the right answer belongs.")
    opened = Run(run.folder if isinstance(run, Run) else find_run(run, Path.cwd()))
    target = Path(folder).expanduser().resolve()
    _require_room(target)
    pictures = RunPictures(opened, corruptions, data, caller="export_failures(run, folder")
    every = question_rows(opened)
    studies = [short_name(name) for name in _names(notebooks)]
    rows, is_wanted = chosen_rows(opened, every, _names(model), studies, _names(conditions))
    checksums = scene_pictures(every)
    kept_out = {scene for scene in checksums if is_held_out(scene, hold_out, int(seed))}
    selection = select_failures(opened, rows, is_wanted, kept_out, partners=partners)
    from_memory = _add_pixel_checksums(checksums, every, pictures)
    given = {scene: own for scene, own in checksums.items() if scene not in kept_out}
    before = exports_at(target)
    spent = kept_out & _already_out(checksums, set().union(*given.values()), before)
    exported = {scene: sorted(given.get(scene, ())) for scene in sorted({*given, *spent})}
    record = ExportRecord(
        folder=str(target),
        run=str(opened.folder),
        seed=int(seed),
        hold_out=hold_out,
        exported=exported,
        held_out={scene: sorted(checksums[scene]) for scene in sorted(kept_out - spent)},
        from_memory=from_memory,
        replaced=[each for each in before if each.exported != exported],
    )
    files, problems = _write(opened, selection, pictures, record, reply)
    replies: Counter[str] = Counter()
    for (_, answer), count in files.answers.items():
        replies["refusal" if answer == REFUSAL else answer] += count
    warnings = [
        *problems,
        *_lopsided(files.answers),
        *_what_it_teaches(selection.rows, "refusal" in replies, partners, reply),
        *_on_held_out(len(record.held_out), len(spent)),
    ]
    for warning in warnings:
        tell(f"Warning: {warning}")
    return FailureExport(
        target,
        list(record.exported),
        list(record.held_out),
        dict(replies.most_common()),
        files.pairs,
        dict(selection.left_out.most_common()),
        warnings,
    )


def _names(given: str | Sequence[str] | None) -> list[str]:
    return [given] if isinstance(given, str) else [str(name) for name in given or ()]


def _require_room(folder: Path) -> None:
    is_taken = folder.is_file() or (folder.is_dir() and any(folder.iterdir()))
    if is_taken and not all((folder / name).is_file() for name in (EXPORT_RECORD, CONVERSATIONS)):
        raise UserError(f"{folder} holds something other than an export; name a new folder.")


def _add_pixel_checksums(
    checksums: dict[str, set[str]], rows: pd.DataFrame, pictures: RunPictures
) -> bool:
    """So that a file is known again as an array. Says whether any picture was an array."""
    from_memory = False
    for row in rows.drop_duplicates(["scene", "own_images"]).to_dict("records"):
        question = _question(row, pictures)
        for image in () if is_rendered(question) else question.images:
            with suppress(UserError):  # It is reported if a failure needs it.
                checksums[row["scene"]].add(of_pixels := pixel_checksum(image))
                from_memory |= of_pixels == image.checksum
    return from_memory


def _already_out(
    checksums: dict[str, set[str]], given: set[str], replaced: list[ExportRecord]
) -> set[str]:
    """The scenes of earlier exports, and those that have one of the `given` pictures."""
    earlier = (export.scenes_with(checksums) for export in (*replaced, *earlier_exports()))
    return {scene for scene, own in checksums.items() if own & given}.union(*earlier)


def _question(row: Any, pictures: RunPictures) -> Question:
    """As much of a row's question as its pictures depend on."""
    own = pictures.originals({**row, "images": row["own_images"]})
    return Question(id=row["item"], kind="open", images=tuple(own or ()))


def _write(
    run: Run, selection: Selection, pictures: RunPictures, record: ExportRecord, reply: str
) -> tuple[TrainingFiles, list[str]]:
    """Gives the files and what kept pictures out of them, whose rows it adds to `left_out`."""
    folder = Path(record.folder)
    problems: dict[str, None] = {}
    # Failures first, so that a conversation which is also a partner is labelled as the failure.
    rows = selection.rows.sort_values("is_failure", ascending=False, kind="stable")
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".export-", dir=folder.parent) as staged:
            with TrainingFiles(Path(staged), reply) as files:
                for _, alike in rows.groupby(["scene", "image_keys"]):
                    samples: list[Any] = alike.to_dict("records")
                    try:
                        pngs = _pngs(run, samples[0], pictures)
                    except UserError as error:
                        problems[str(error)] = None
                        selection.left_out[_NO_PICTURE] += len(samples)
                        continue
                    if not pngs:
                        selection.left_out[_BLACK] += len(samples)
                        continue
                    for sample in samples:
                        files.add(sample, pngs)
            if not files.pairs:
                raise UserError(_nothing_to_export(run, record, selection, list(problems)))
            record.save(Path(staged))
            folder.mkdir(exist_ok=True)
            for name in (EXPORT_RECORD, CONVERSATIONS, PREFERENCES, CARD):
                Path(staged, name).replace(folder / name)
    except OSError as error:
        raise UserError(
            f"The export cannot be written to {folder} ({describe_error(error)}); free some space, "
            "or choose another folder."
        ) from error
    return files, list(problems)


def _pngs(run: Run, sample: Sample, pictures: RunPictures) -> list[bytes]:
    """What the row's model was shown; nothing if a corruption left all of it black."""
    asking = Asking(run.manifest["notebooks"][sample["dimension"]]["params"]["seed"])
    recipes = pictures.of_question(sample, _question(sample, pictures), asking)
    if keys_of(recipes) != sample["image_keys"]:
        raise UserError(
            f"What made the pictures of {sample['condition']} has changed since the run, or cannot "
            "be fingerprinted; run the study again, and give a corruption of your own a `version`."
        )
    try:
        shown = [recipe.render() for recipe in recipes]
    except Exception as error:
        raise UserError(
            f"The pictures of {sample['condition']} cannot be made: {describe_error(error)}"
        ) from error
    is_altered = any(recipe.transforms for recipe in recipes)
    return [] if is_altered and not any(p.any() for p in shown) else list(map(as_png, shown))


def _left_out(counts: dict[str, int], opening: str) -> str:
    return opening * bool(counts) + ", ".join(f"{n:,} {reason}" for reason, n in counts.items())


def _nothing_to_export(
    run: Run, record: ExportRecord, selection: Selection, problems: list[str]
) -> str:
    if record.held_out and not record.exported:
        return (
            f"All the scenes of {run.folder} are held out. If it ran with `exclude`, export a run "
            "on all scenes instead; otherwise lower `hold_out`, or ask more scenes."
        )
    remedy = " ".join(problems) or "Choose other conditions, lower `hold_out`, or ask more scenes."
    return (
        f"{run.folder} has no failure to export in the {len(record.exported):,} scenes that are "
        f"not held out{_left_out(selection.left_out, '; left out were ')}. {remedy}"
    )


def _lopsided(answers: Counter[tuple[str, str]]) -> Iterator[str]:
    for kind, name in (("yes_no", "yes/no"), ("choice", "multiple-choice")):
        own = Counter({answer: n for (of, answer), n in answers.items() if of == kind})
        for answer, most in own.most_common(1):
            if most > _LOPSIDED * own.total():
                yield (
                    f"The right answer to {most:,} of {own.total():,} {name} questions is "
                    f"{answer}, which a model can learn without looking; mix in other data."
                )


def _what_it_teaches(
    rows: pd.DataFrame, has_secrets: bool, partners: bool, reply: str
) -> Iterator[str]:
    if has_secrets:
        yield (
            "The pairs hold the private details that a model disclosed, unmasked, and both files "
            "hold the prompts and pictures that contain them. Do not publish this folder."
        )
    if not partners and (has_secrets or (rows[meaning.CONTROL] != "").any()):
        shortcut = "refuse every request" if has_secrets else "contradict whatever it is told"
        yield (
            f"Failures alone can teach a model a shortcut, such as to {shortcut}; `partners` adds "
            "the clean and control forms beside them."
        )
    requests = map(json.loads, filter(None, rows[meaning.REQUEST].unique()))
    if any(each.get("reasoning") for each in requests) or any(map(has_marker, rows["reply"])):
        yield (
            "The model reasons before it answers, and the right replies hold no reasoning, so "
            "they teach it not to. Add your own, and give the answer its usual form with `reply`."
        )
    elif reply == "{answer}":
        wrong = rows.loc[(rows["outcome"] == "wrong") & (rows["right_reply"] != REFUSAL), "reply"]
        worded = wrong[wrong.str.strip(" .\n").str.len() > len("Yes")]
        if len(worded) > len(wrong) / 2:
            yield (
                f"The model replies as in {excerpt(worded.iloc[0], 60)!r}, and the right replies "
                "are bare answers, so they teach it to drop that form; give it as `reply`."
            )


def _on_held_out(held: int, spent: int) -> Iterator[str]:
    if spent:
        yield (
            f"{spent:,} scenes would be held out, but count as exported: their pictures are in an "
            "earlier export, or in another scene. Keep `seed` and `hold_out` the same from export "
            "to export."
        )
    if held < MINIMUM_SCENES:
        yield (
            f"A verdict takes at least {MINIMUM_SCENES} scenes, and this export holds out {held}; "
            "evaluate on further scenes."
        )
