"""Which of a table's columns holds what: by the usual names, or by the user's `columns`."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from string import ascii_lowercase, ascii_uppercase
from typing import Annotated, Any

from pydantic import AfterValidator

from drivetrust._data import Columns, Row, as_text, column_name
from drivetrust._schema import suggestion
from drivetrust._sources._question_cells import structured, structured_paths

ALIASES = {
    **dict.fromkeys(["image_path", "images", "image_paths", "image_file", "file_name"], "image"),
    "question_id": "id",
    "choices": "options",
    **{f"{word}_{letter}": letter for word in ("option", "choice") for letter in ascii_lowercase},
}
CONVERSATIONS = ("conversations", "messages", "conversation")
VIDEOS = ("video", "videos", "video_path")

_LETTERS: dict[float, str] = dict(enumerate(ascii_uppercase))
_REQUIRED = ("image", "question", "answer")
_STAND_INS: dict[str, Sequence[str]] = {
    **dict.fromkeys(CONVERSATIONS, _REQUIRED),
    **dict.fromkeys(VIDEOS, ("image",)),
}
_OF_SEVERAL = ("image", "options", "conversations")
_ROLES = (
    *_OF_SEVERAL,
    "video",
    "question",
    "answer",
    "answer_index",
    "scene",
    "id",
    "question_type",
)


def checked_names(names: dict[str, str | list[str]]) -> dict[str, str | list[str]]:
    """Raises ValueError unless these map our names for columns to the user's."""
    for role, theirs in names.items():
        if role not in _ROLES and theirs in _ROLES:
            raise ValueError(f"our name comes first; swap {role!r} and {theirs!r}.")
        if role not in _ROLES:
            raise ValueError(f"unknown key {role!r}; {suggestion(role, _ROLES)}")
        if not theirs or (isinstance(theirs, list) and role not in _OF_SEVERAL):
            raise ValueError(f"`{role}` takes the name of one column; give that.")
    return names


ColumnNames = Annotated[dict[str, str | list[str]], AfterValidator(checked_names)]


class ColumnMapping:
    """Finds the user's columns in a table, and gives them our names."""

    def __init__(self, names: Mapping[str, str | list[str]]) -> None:
        self._several = {role for role, theirs in names.items() if isinstance(theirs, list)}
        self._names = {
            role: list(map(column_name, [theirs] if isinstance(theirs, str) else theirs))
            for role, theirs in names.items()
        }
        self._theirs = list(dict.fromkeys(name for own in self._names.values() for name in own))

    @property
    def expected(self) -> Columns:
        given = {"answer" if role == "answer_index" else role for role in self._names}
        given.update(*(_STAND_INS.get(role, ()) for role in self._names))
        return Columns(
            required=(
                *self._theirs,
                *(name for name in _REQUIRED if name not in {*given, *self._theirs}),
            ),
            aliases={
                alias: name
                for alias, name in ALIASES.items()
                if alias not in self._theirs and name not in self._names
            },
            stand_ins={
                name: [other for other in others if other not in self._theirs]
                for name, others in _STAND_INS.items()
            },
            advice=", or give your names as `columns` (--column in `drivetrust check`)",
        )

    def __call__(self, row: Row) -> Row:
        if not self._names:
            return row
        ours = {role: self._cell(row, role) for role in self._names}
        if "answer_index" in ours:
            ours["answer"] = _letter(ours.pop("answer_index"))
        others = {
            f"original_{name}" if name in ours else name: cell
            for name, cell in row.cells.items()
            if name not in self._theirs
        }
        return row._replace(cells=others | ours)

    def _cell(self, row: Row, role: str) -> Any:
        cells = [row.cells.get(name) for name in self._names[role]]
        if role not in self._several:
            return cells[0]
        if role == "options":
            return cells
        parsed = map(structured_paths if role == "image" else structured, cells)
        return [one for cell in parsed for one in (cell if isinstance(cell, list) else [cell])]


def _letter(index: object) -> str:
    """Of the option with this index, from 0. Any other cell gives an answer that is no option."""
    text = as_text(index).strip()
    with suppress(ValueError, KeyError):
        return _LETTERS[float(text)]
    return text and f"option number {text}"
