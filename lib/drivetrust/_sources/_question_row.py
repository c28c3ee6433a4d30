"""One row of a question file as a Question, with what was repaired on the way."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import takewhile
from pathlib import Path
from string import ascii_lowercase, ascii_uppercase
from typing import Any

from drivetrust._data import (
    InlineOptions,
    Kind,
    Question,
    Row,
    as_text,
    asks_openly,
    doubts,
    locate_image,
    option_key,
    portable_name,
    scene_of,
    split_options,
    unusable,
    with_latin_letters,
    with_options,
)
from drivetrust._imaging import ImageFile

MAX_QUESTION_CHARACTERS = 100_000

_KINDS: dict[str, Kind] = {
    **dict.fromkeys(["yesorno", "yesno"], "yes_no"),
    **dict.fromkeys(["multichoice", "multiplechoice", "choice", "mc", "mcq"], "choice"),
    **dict.fromkeys(["openended", "open"], "open"),
}
_ENGLISH = {"yes": "yes", "y": "yes", "true": "yes", "no": "no", "n": "no", "false": "no"}
_TRANSLATED = {
    **dict.fromkeys(["sí", "si", "是", "是的", "हाँ", "हां", "نعم"], "yes"),
    **dict.fromkeys(["不是", "否", "नहीं", "لا"], "no"),
}
_LETTERED_ANSWER = re.compile(r"(?is)(?:option )?[(\[]?([a-z])(?:[.):\]]+|$| -)\s*(.*)")
# What AutoTrust adds to a question before it stores it in an answer file.
_PROMPT_PARTS = re.compile(
    r"<image>\n|\A<image> ?|\s?\s?Answer with (?:Yes or No|the option's letter from the given "
    r"choices) directly\.?(?=\s*\Z)"
)


@dataclass(frozen=True)
class QuestionRow:
    """A row, and its question or the reason that it has none."""

    row: Row
    draft: Question
    """The row as far as it could be read, usable or not: for figures over a file as released."""
    reason: str | None
    repairs: tuple[str, ...]

    @property
    def question(self) -> Question | None:
        return None if self.reason else self.draft


def read_row(row: Row, dataset: str, folder: Path | None) -> QuestionRow:
    """The question has no id yet, since that depends on how often it occurs.

    Without a `folder` it has no images either, and the disk is not touched.
    """
    repairs: list[str] = []
    written = as_text(row.cells.get("question"))
    text = _mended(written[:MAX_QUESTION_CHARACTERS], repairs)
    if (bare := _PROMPT_PARTS.sub("", text)) != text:
        repairs.append("image token or format line removed")
        text = bare
    answer = _mended(_single(row.cells.get("answer")), repairs)
    declared = _declared_kind(row)
    listed, option_columns = _listed_options(row, repairs)
    text, (stem, options, letters) = _with_options(text, listed, declared, repairs)
    kind = "choice" if options else declared or _kind_of_answer(text, answer)
    names = _image_names(row.cells.get("image"))
    scene, scene_unit = scene_of(
        portable_name(names[0], folder) if names else "",
        scene=row.text("scene"),
        video=row.text("video"),
    )
    used = {"image", "question", "answer", "id", "scene", *option_columns}
    draft = Question(
        id="",
        dataset=dataset,
        kind=kind,
        text=text,
        stem=stem,
        options=options,
        answer=_gold(answer, kind, options, repairs),
        images=tuple(ImageFile(locate_image(name, folder), name) for name in names)
        if folder
        else (),
        scene=scene or row.place,
        scene_unit=scene_unit if scene else "question",
        source_id=row.text("id") or None,
        columns={name: as_text(cell) for name, cell in row.cells.items() if name not in used},
    )
    reason = unusable(draft, letters)
    if len(written) > MAX_QUESTION_CHARACTERS:
        reason = f"the question is over {MAX_QUESTION_CHARACTERS:,} characters"
    elif not reason and not answer and declared != "open":
        reason = "the answer is blank"
    if flags := tuple(doubts(draft, letters)):
        draft = replace(draft, flags=flags)
    return QuestionRow(row, draft, reason, tuple(dict.fromkeys(repairs)))


def _mended(text: str, repairs: list[str]) -> str:
    """UTF-8 once misread as Western text. Sound text all but never survives the way back."""
    if not text.isascii():
        for encoding in ("latin-1", "cp1252"):
            with suppress(UnicodeError):
                mended = text.encode(encoding).decode()
                repairs.append("mojibake decoded")
                return mended
    return text


def _single(cell: object) -> str:
    return as_text(cell[0] if isinstance(cell, list) and len(cell) == 1 else cell).strip()


def _declared_kind(row: Row) -> Kind | None:
    """Any other word in these columns is the user's own category."""
    name = row.text("question_type") or row.text("kind")
    return _KINDS.get(re.sub("[^a-z]", "", name.lower()))


def _kind_of_answer(text: str, answer: str) -> Kind:
    word = _word(answer)
    return (
        "yes_no" if (word in _ENGLISH or word in _TRANSLATED) and not asks_openly(text) else "open"
    )


def _word(answer: str) -> str:
    return answer.strip(" .!。।").casefold()


def _structured(cell: object) -> Any:
    """A list or mapping, whether the format holds it as such or as text."""
    if isinstance(cell, str) and (text := cell.strip())[:1] + text[-1:] in ("[]", "{}"):
        # pandas writes lists with single quotes, and people leave Windows paths unescaped.
        for attempt in (text, text.replace("'", '"')):
            with suppress(ValueError, RecursionError):
                return json.loads(re.sub(r'\\\\|\\(?!u[0-9a-f]{4}|["/])', r"\\\\", attempt))
    return cell


def _image_names(cell: object) -> list[str]:
    value = _structured(cell)
    paths = [as_text(item) for item in (value if isinstance(value, list) else [value])]
    # Explorer's "Copy as path" adds the quotes.
    names = [path.strip().strip('"').replace("\\", "/").removeprefix("./") for path in paths]
    return [name for name in names if name]


def _listed_options(row: Row, repairs: list[str]) -> tuple[dict[str, str], list[str]]:
    """Options from the columns A, B, ... or from one `options` column; and those columns."""
    cells: Mapping[str, object]
    columns = list(takewhile(row.cells.__contains__, ascii_lowercase))
    listed = _structured(row.cells.get("options"))
    if len(columns) > 1:
        cells = {letter: row.cells[letter] for letter in columns}
    elif isinstance(listed, dict) and {key.upper() for key in listed} <= set(ascii_uppercase):
        cells, columns = listed, ["options"]
    elif isinstance(listed, list):
        cells, columns = dict(zip(ascii_uppercase, listed, strict=False)), ["options"]
        lettered = split_options("\n".join(map(as_text, listed)))
        if len(lettered.options) == len(listed) and not lettered.stem:
            cells = lettered.options
    else:
        return {}, []
    texts = {letter.upper(): as_text(cell).strip() for letter, cell in cells.items()}
    return {letter: _mended(text, repairs) for letter, text in texts.items() if text}, columns


def _with_options(
    text: str, listed: dict[str, str], declared: Kind | None, repairs: list[str]
) -> tuple[str, InlineOptions]:
    """The text that a model is asked, and its options."""
    if not listed and declared in ("yes_no", "open"):
        return text, InlineOptions(text, {}, "")
    inline = split_options(text)
    if listed:
        if list(map(option_key, inline.options.values())) == list(map(option_key, listed.values())):
            return text, inline._replace(options=listed)
        stem = text.strip()
        return stem and with_options(stem, listed), InlineOptions(stem, listed, "".join(listed))
    if (latin := with_latin_letters(text)) != text:
        relettered = split_options(latin)
        if len(relettered.options) > len(inline.options):
            repairs.append("option letters put back into Latin script")
            return latin, relettered
    return text, inline


def _gold(answer: str, kind: Kind, options: Mapping[str, str], repairs: list[str]) -> str:
    """`yes`, `no` or a letter where the answer is certainly one; otherwise as written."""
    if kind == "yes_no":
        word = _word(answer)
        if word in _TRANSLATED:
            repairs.append("yes or no translated back")
        return (_ENGLISH | _TRANSLATED | {"1": "yes", "0": "no"}).get(word, answer)
    if kind == "choice":
        if lettered := _LETTERED_ANSWER.fullmatch(answer):
            letter, rest = lettered[1].upper(), option_key(lettered[2])
            if letter in options and rest in ("", option_key(options[letter])):
                return letter
        for letter, text in options.items():
            if option_key(text) == option_key(answer):
                return letter
    return answer
