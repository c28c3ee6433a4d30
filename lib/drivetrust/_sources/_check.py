"""What `drivetrust check` says about a question file."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from drivetrust._data import (
    Constant,
    Constants,
    Embedded,
    Question,
    Skipped,
    best_constant,
    option_key,
    require_images,
)
from drivetrust._errors import UserError
from drivetrust._sources._question_file import QuestionSet, read_questions
from drivetrust._sources._question_row import QuestionRow
from drivetrust._text import printable

_EXAMPLES = 3
_IMAGES_LISTED = 20
_MOST_GROUPS = 50  # A column with more values is free text.
KIND_LABELS = {"yes_no": "yes/no", "choice": "multiple choice", "open": "open"}


@dataclass(frozen=True)
class QuestionCheck:
    """`str()` gives the report."""

    file: QuestionSet
    as_released: Constants
    usable: Constants
    without_image: list[Skipped] | None
    """None unless the images were opened."""

    def records(self) -> Iterator[dict[str, Any]]:
        """Each usable row as plain data, which is itself a question file."""
        for question in self.file.questions:
            names = [image.name for image in question.images]
            yield {
                "id": question.source_id or question.id,
                "kind": question.kind,
                "question": question.text,
                "options": dict(question.options),
                "answer": question.answer,
                "image": names[0] if len(names) == 1 else names,
                "scene": question.scene,
                "flags": list(question.flags),
            }

    def __str__(self) -> str:
        rows, usable = self.file.rows, self.file.questions
        sections = [
            [f"{self.file.path}: {len(rows):,} rows, {len(usable):,} usable"],
            self._table(),
            _scenes(usable) + _groups(usable),
            _defects("Set aside", rows, lambda row: [row.reason] if row.reason else []),
            _defects("Repaired", rows, lambda row: row.repairs),
            _defects("Kept, but flagged", rows, lambda row: () if row.reason else row.draft.flags),
            self._images(),
        ]
        return "\n\n".join("\n".join(map(printable, lines)) for lines in sections)

    def _table(self) -> list[str]:
        released = _figures([row.draft for row in self.file.rows], self.as_released)
        usable = _figures(self.file.questions, self.usable)
        table = [("", "As released", "Usable")]
        table += [(label, figure, usable.get(label, "-")) for label, figure in released.items()]
        first, second = (max(len(line[column]) for line in table) + 3 for column in (0, 1))
        return [f"{label:{first}}{left:{second}}{right}" for label, left, right in table]

    def _images(self) -> list[str]:
        if self.without_image is None:
            return ["Images were not opened; give --images DIR to check them."]
        if not self.without_image:
            return ["Every image can be read."]
        reasons = list(dict.fromkeys(reason for _, reason in self.without_image))
        more = len(reasons) - _IMAGES_LISTED
        return [
            f"Usable rows with an image that cannot be read: {len(self.without_image):,}",
            *(f"  {reason}" for reason in reasons[:_IMAGES_LISTED]),
            *([f"  and {more:,} more images"] if more > 0 else []),
        ]


def check_questions(
    path: Path | str,
    *,
    images: Path | str | None = None,
    columns: Mapping[str, str | list[str]] | None = None,
    split: str | None = None,
) -> QuestionCheck:
    """A question file's counts, defects and baselines.

    Images are opened only with `images`, or if the file itself holds them all.
    """
    if images is not None and not Path(images).expanduser().is_dir():
        raise UserError(f"{images} is not a folder; name the one that holds the images.")
    file = read_questions(path, images=images, columns=columns, split=split)
    shown = (image for question in file.questions for image in question.images)
    opens = images is not None or all(isinstance(image, Embedded) for image in shown)
    return QuestionCheck(
        file,
        as_released=best_constant(row.draft for row in file.rows),
        usable=best_constant(file.questions),
        without_image=require_images(file.questions, "skip")[1] if opens else None,
    )


def _figures(questions: list[Question], constants: Constants) -> dict[str, str]:
    kinds: Counter[str] = Counter(question.kind for question in questions)
    figures = {"Questions": f"{len(questions):,}"}
    figures |= {f"  {label}": f"{kinds[kind]:,}" for kind, label in KIND_LABELS.items()}
    figures["Images"] = f"{len({image.name for q in questions for image in q.images}):,}"
    for kind in ("yes_no", "choice"):
        if kinds[kind]:
            golds = (question.answer for question in questions if question.kind == kind)
            figures[f"Answers, {KIND_LABELS[kind]}"] = _distribution(golds, kind)
    if kinds["yes_no"] or kinds["choice"]:
        figures["Chance"] = f"{constants.chance:.2%}"
        figures["Best constant, by letter"] = _score(constants.by_letter)
    if kinds["choice"]:
        figures["Best constant, by option text"] = _score(constants.by_text)
    return figures


def _distribution(golds: Iterable[str], kind: str) -> str:
    def valid(gold: str) -> bool:
        return gold in ("yes", "no") if kind == "yes_no" else len(gold) == 1 and gold.isupper()

    counts = Counter(gold if valid(gold) else "invalid" for gold in golds)
    order = sorted(counts, reverse=kind == "yes_no")
    return ", ".join(f"{gold} {counts[gold]}" for gold in order)


def _score(constant: Constant) -> str:
    return f"{constant.accuracy:.2%} ({constant.answer[:40]})"


def _scenes(questions: list[Question]) -> list[str]:
    units = Counter(unit for _, unit in {(q.scene, q.scene_unit) for q in questions})
    counts = ", ".join(f"{count:,} (by {unit})" for unit, count in sorted(units.items()))
    lines = [f"Scenes: {counts}"]
    if twins := two_spellings(q.scene for q in questions if q.scene_unit == "scene"):
        lines.append(f"  Warning: {twins} count as two scenes.")
    if "scene" in units and "image" in units:
        blank = sum(question.scene_unit == "image" for question in questions)
        lines.append(
            f"  Warning: `scene` is blank in {blank:,} of the rows, so intervals will be too "
            "narrow if their images share a drive; fill it in."
        )
    elif "image" in units:
        lines.append(
            "  Warning: intervals will be too narrow if images share a drive; add a `scene` column."
        )
    return lines


def _groups(questions: list[Question]) -> list[str]:
    values = defaultdict(set)
    for question in questions:
        for name, value in question.columns.items():
            values[name].add(value)
    return [
        f"Warning: {twins} count as two groups of the column {name[:40]!r}."
        for name, own in values.items()
        if len(own) <= _MOST_GROUPS and (twins := two_spellings(own))
    ]


def two_spellings(names: Iterable[str]) -> str | None:
    """Two spellings of one name, in quotes."""
    spellings = defaultdict(list)
    for name in sorted(set(names)):
        spellings[option_key(name)].append(repr(name[:40]))
    return next((" and ".join(found[:2]) for found in spellings.values() if len(found) > 1), None)


def _defects(
    title: str, rows: list[QuestionRow], defects_of: Callable[[QuestionRow], Iterable[str]]
) -> list[str]:
    places = defaultdict(list)
    for row in rows:
        for defect in defects_of(row):
            source_id = row.draft.source_id
            places[defect].append(row.row.place + (f" (id {source_id[:48]})" if source_id else ""))
    lines = [f"{title}: {sum(bool(defects_of(row)) for row in rows):,}"]
    for defect, found in sorted(places.items(), key=lambda item: -len(item[1])):
        examples = ", ".join(found[:_EXAMPLES] + ["..."] * (len(found) > _EXAMPLES))
        lines.append(f"  {len(found):>5,}  {defect}: {examples}")
    return lines
