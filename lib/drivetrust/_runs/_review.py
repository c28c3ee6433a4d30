"""What a reader makes of a run's samples: marks, and a selection exported as a question file.

No notebook owns these files, so a rerun leaves them alone.
"""

import json
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

from drivetrust._errors import UserError, describe_error
from drivetrust._imaging import ImageFile, ImageSource, as_png
from drivetrust._paths import write_atomically
from drivetrust._runs._index import KEY, Indices, Key, Sample
from drivetrust._runs._manifest import run_lock
from drivetrust._runs._samples import Samples, source_keys
from drivetrust._runs._thumbnails import thumbnail_name

MARKS = "marks.json"
VERDICTS = ("model wrong", "label wrong", "parser wrong")
NOTE_ONLY = "note only"
"""Stands in the place of a verdict."""


@dataclass(frozen=True)
class Mark:
    verdict: str
    note: str
    reply: str
    """The reply that was marked, which a rerun may change."""


def key_of(sample: Sample) -> Key:
    return tuple(sample[name] for name in KEY)


def read_marks(folder: Path) -> dict[Key, Mark]:
    path = folder / MARKS
    if not path.exists():
        return {}
    try:
        return {tuple(map(str, key_of(row))): _mark(row) for row in json.loads(path.read_bytes())}
    except (ValueError, KeyError, TypeError) as error:
        raise UserError(
            f"{path} cannot be read ({describe_error(error)}); mend it, or move it away."
        ) from None


def _mark(row: Sample) -> Mark:
    verdict, note, reply = (str(row[name]) for name in ("verdict", "note", "reply"))
    # Release 0.1.0 saved a note without a verdict so.
    return Mark(NOTE_ONLY if verdict == "no mark" else verdict, note, reply)


def save_mark(folder: Path, key: Key, mark: Mark | None) -> dict[Key, Mark]:
    """Set one mark, or remove it. Gives them all, with any that another window has added."""
    try:
        with run_lock(folder):
            marks = {k: m for k, m in {**read_marks(folder), key: mark}.items() if m}
            rows = [{**dict(zip(KEY, k, strict=True)), **asdict(m)} for k, m in marks.items()]
            text = json.dumps(rows, indent=1, ensure_ascii=False)
            write_atomically(folder / MARKS, text.encode(errors="replace"))
    except OSError as error:
        raise UserError(
            f"The mark cannot be saved in {folder} ({describe_error(error)}); copy the run to a "
            "folder that you can write to."
        ) from None
    return marks


Originals = Callable[[Sample], Sequence[ImageSource] | None]
"""A question's images, or None if its data is not at hand."""


@dataclass
class Export:
    path: Path
    questions: int = 0
    from_thumbnails: int = 0
    without_image: int = 0

    def __str__(self) -> str:
        notes = {
            "have only a thumbnail, since their data is not at hand": self.from_thumbnails,
            "more have no picture at all, and were left out": self.without_image,
        }
        caveats = "".join(f" {count:,} {text}." for text, count in notes.items() if count)
        return f"Exported {self.questions:,} to {self.path}.{caveats}"


def export_questions(
    samples: Samples, indices: Indices, path: Path, originals: Originals | None = None
) -> Export:
    """Each question once, as it was asked clean. Pictures that are no file go beside `path`."""
    if path.suffix != ".jsonl":
        raise UserError(f"{path} will hold JSON lines; end its name in .jsonl.")
    if path.exists():
        raise UserError(f"{path} exists; choose another name.")
    marks = _marks_by_item(samples)
    export, lines = Export(path), []
    questions = list(samples.clean_questions(indices))
    for sample, name in zip(questions, _ids(questions), strict=True):
        images = _images(samples.run.folder, sample, export, originals and originals(sample))
        if not images:
            export.without_image += 1
            continue
        own = marks[sample["item"]]
        row = {
            "id": name,
            "image": images,
            **{name: sample[name] for name in ("question", "answer", "kind", "scene")},
            "from_dataset": sample["dataset"],
            "mark": ", ".join(dict.fromkeys(mark.verdict for mark in own)),
            "note": "\n".join(mark.note for mark in own if mark.note),
        }
        for column, value in sample["columns"].items():
            if column not in row or (value and value != row[column]):
                row[f"data_{column}" if column in row else column] = value
        lines.append(json.dumps(row, ensure_ascii=False) + "\n")
    if not lines:
        raise UserError("The selection has no question with a picture; clips are not exported.")
    write_atomically(path, "".join(lines).encode(errors="replace"))
    export.questions = len(lines)
    return export


def _ids(questions: Sequence[Sample]) -> list[str]:
    """Their own ids, each after its data set's name if two sets share one."""
    named = [(each["dataset"], each["source_id"] or each["item"]) for each in questions]
    collide = len(set(named)) > len({name for _, name in named})
    return [f"{dataset}/{name}" if collide else name for dataset, name in named]


def _marks_by_item(samples: Samples) -> dict[str, list[Mark]]:
    marks = defaultdict(list)
    for key, mark in read_marks(samples.run.folder).items():
        marks[key[KEY.index("item")]].append(mark)
    return marks


def _images(
    run: Path, sample: Sample, export: Export, sources: Sequence[ImageSource] | None
) -> list[str]:
    folder = export.path.with_name(f"{export.path.stem}_images")
    if sources:
        return [
            str(source.path)
            if isinstance(source, ImageFile)
            else _saved(folder, f"{source.checksum}.png", partial(_png, source))
            for source in sources
        ]
    thumbnails = [run / thumbnail_name(key) for key in source_keys(sample)]
    if not thumbnails or not all(map(Path.is_file, thumbnails)):
        return []
    export.from_thumbnails += 1
    return [_saved(folder, file.name, file.read_bytes) for file in thumbnails]


def _saved(folder: Path, name: str, content: Callable[[], bytes]) -> str:
    if not (folder / name).exists():
        write_atomically(folder / name, content())
    return f"{folder.name}/{name}"


def _png(source: ImageSource) -> bytes:
    return as_png(source.load())
