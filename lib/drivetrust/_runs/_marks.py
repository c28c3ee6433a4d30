"""A reader's verdicts on samples. No notebook owns their file, so a rerun leaves it alone."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from drivetrust._errors import UserError, describe_error
from drivetrust._paths import write_atomically
from drivetrust._runs._manifest import run_lock
from drivetrust._runs._sample_index import KEY, Sample

MARKS = "marks.json"
VERDICTS = ("model wrong", "label wrong", "parser wrong")

Key = tuple[str, ...]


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
        return {
            tuple(map(str, key_of(row))): Mark(*(str(row[k]) for k in ("verdict", "note", "reply")))
            for row in json.loads(path.read_bytes())
        }
    except (ValueError, KeyError, TypeError) as error:
        raise UserError(
            f"{path} cannot be read ({describe_error(error)}); mend it, or move it away."
        ) from None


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
