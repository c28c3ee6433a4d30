"""What other files add to a set of questions: translations and labels."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from drivetrust._data import Question, as_text, read_rows
from drivetrust._errors import UserError

_LABEL_ALIASES = {"question_id": "id", "image_path": "image", "file_name": "image"}


def as_translations(
    questions: Sequence[Question], translated: Sequence[Question], where: str
) -> dict[str, Question]:
    """By each question's id: itself in other words. Rows are paired by the files' own ids."""
    originals, others = _by_source_id(questions), _by_source_id(translated)
    pairs = [(originals[key], other) for key, other in others.items() if key in originals]
    if not pairs:
        raise UserError(f"{where} shares no id with its original; give both files an `id` column.")
    return {
        one.id: replace(
            one, text=other.text, stem=other.stem, options=other.options, answer=other.answer
        )
        for one, other in pairs
        if one.kind == other.kind
    }


def with_labels(questions: Sequence[Question], path: Path) -> list[Question]:
    """Adds a label file's columns, matched by `id`, or else by the image's file name."""
    rows = read_rows(path, (), _LABEL_ALIASES)
    key = next((name for name in ("id", "image") if rows and name in rows[0].cells), None)
    if key is None:
        raise UserError(f"{path} has no column `id` or `image`; add one, to match its labels by.")
    labels: dict[str, dict[str, str]] = {}
    for row in rows:
        cells = {k: as_text(v) for k, v in row.cells.items() if k not in ("id", "image")}
        name = _file_name(row.text(key)) if key == "image" else row.text(key)
        if labels.setdefault(name, cells) != cells:
            raise UserError(f"{path}, {row.place}: {name!r} has other labels above; keep one row.")
    names = [q.source_id if key == "id" else _file_name(q.images[0].name) for q in questions]
    if labels.keys().isdisjoint(names):
        raise UserError(f"{path} labels none of the questions; check its column `{key}`.")
    return [
        replace(question, columns={**question.columns, **labels.get(name or "", {})})
        for question, name in zip(questions, names, strict=True)
    ]


def _by_source_id(questions: Sequence[Question]) -> dict[str, Question]:
    counts = Counter(question.source_id for question in questions)
    return {q.source_id: q for q in questions if q.source_id and counts[q.source_id] == 1}


def _file_name(image: str) -> str:
    return image.replace("\\", "/").rpartition("/")[2]
