"""One row of a question file as a Question, with what was repaired on the way."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import takewhile
from pathlib import Path
from string import ascii_lowercase, ascii_uppercase
from unicodedata import normalize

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
from drivetrust._imaging import ImageFile, ImageSource
from drivetrust._sources._question_cells import (
    asks_yes_or_no,
    bit,
    is_error_value,
    is_stray_date,
    is_translated,
    structured,
    structured_paths,
    yes_or_no,
)

MAX_QUESTION_CHARACTERS = 100_000

_KINDS: dict[str, Kind] = {
    **dict.fromkeys(["yesorno", "yesno"], "yes_no"),
    **dict.fromkeys(["multichoice", "multiplechoice", "choice", "mc", "mcq"], "choice"),
    **dict.fromkeys(["openended", "open"], "open"),
}
_DATE = "looks like a date, which a spreadsheet makes of 1-2 or 1/2"
_ERROR_VALUE = "is a spreadsheet's error value, such as #N/A"
_NOT_A_LIST = 'the options cannot be read; write them as ["car", "bus"]'
_MAY_BE_YES_OR_NO = "the answer may stand for yes or no; write that, or give a `question_type`"
_SEVERAL = re.compile(r"[,;|\s]")
_MEASURED = re.compile(r"(?<=\d) ?(?:km/h|kph|mph|m/s|[kc]?m|ft|s|°)$")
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


def read_row(
    row: Row, dataset: str, folder: Path | None, images: Sequence[ImageSource] | None = None
) -> QuestionRow:
    """The question has no id yet, since that depends on how often it occurs.

    Unless `images` are given, they are the files that it names under `folder`. Without either it
    has none, and the disk is not touched.
    """
    repairs: list[str] = []
    written = as_text(row.cells.get("question"))
    text = _mended(written[:MAX_QUESTION_CHARACTERS], repairs)
    if (bare := _PROMPT_PARTS.sub("", text)) != text:
        repairs.append("image token or format line removed")
        text = bare
    answer = _mended(_single(row.cells.get("answer")), repairs)
    declared = _declared_kind(row)
    offered = structured(row.cells.get("options"))
    listed, option_columns = _listed_options(row, offered, repairs)
    text, (stem, options, letters) = _with_options(text, listed, declared, repairs)
    kind = "choice" if options else declared or _kind_of_answer(text, answer)
    names = _image_names(row.cells.get("image"))
    scene, scene_unit = scene_of(
        portable_name(names[0], folder) if names else "",
        scene=row.text("scene"),
        video=row.text("video"),
    )
    if images is None:
        images = [ImageFile(locate_image(name, folder), name) for name in names] if folder else []
    used = {"image", "question", "answer", "id", "scene", *option_columns}
    draft = Question(
        id="",
        dataset=dataset,
        kind=kind,
        text=text,
        stem=stem,
        options=options,
        answer=_gold(answer, kind, options, repairs),
        images=tuple(images),
        scene=scene or row.place,
        scene_unit=scene_unit if scene else "question",
        source_id=row.text("id") or None,
        columns={name: as_text(cell) for name, cell in row.cells.items() if name not in used},
    )
    if len(written) > MAX_QUESTION_CHARACTERS:
        reason: str | None = f"the question is over {MAX_QUESTION_CHARACTERS:,} characters"
    elif _has_too_many_options(row, offered):
        reason = f"there are over {len(ascii_uppercase)} options"
    else:
        reason = _damaged(draft, names) or unusable(draft, letters)
    if not reason and not answer and declared != "open":
        reason = "the answer is blank"
    flags = [*doubts(draft, letters), *_changed_cells(draft)]
    if not (draft.closed or declared):
        flags += _doubts_of_being_open(draft, offered)
    if flags:
        draft = replace(draft, flags=tuple(dict.fromkeys(flags)))
    return QuestionRow(row, draft, reason, tuple(dict.fromkeys(repairs)))


def misreadings(question: Question) -> list[str]:
    """Those of a question's flags that say it may not be what its author meant."""
    endings = (_DATE, _ERROR_VALUE, _NOT_A_LIST, _MAY_BE_YES_OR_NO)
    return [flag for flag in question.flags if flag.endswith(endings)]


def _has_too_many_options(row: Row, offered: object) -> bool:
    if isinstance(offered, list | dict):
        return any(map(as_text, list(offered)[len(ascii_uppercase) :]))
    return "z" in row.cells and bool(row.text("aa"))


def _damaged(draft: Question, images: list[str]) -> str | None:
    """What a spreadsheet has done to a cell that the question cannot do without."""
    cells = {"image": "".join(images), "question": draft.stem.strip(), "answer": draft.answer}
    for name, cell in cells.items():
        if is_error_value(cell):
            return f"the {name} {_ERROR_VALUE}"
    # A closed question's answer has become yes, no or a letter if it could.
    if draft.closed and is_stray_date(draft.answer, draft.stem):
        return f"the answer {_DATE}"
    return None


def _changed_cells(draft: Question) -> Iterator[str]:
    """The flags for what a spreadsheet may have done to the other cells."""
    options = [("an option", text) for text in draft.options.values()]
    for name, cell in [*options, ("the answer", draft.answer)]:
        if is_stray_date(cell, draft.stem):
            yield f"{name} {_DATE}"
    for name, cell in [*options, ("the scene", draft.scene)]:
        if is_error_value(cell):
            yield f"{name} {_ERROR_VALUE}"


def _doubts_of_being_open(draft: Question, offered: object) -> Iterator[str]:
    """The flags of a question that is open only because nothing made it closed."""
    text, answer = draft.text, draft.answer
    if isinstance(offered, str | dict) and _SEVERAL.search(as_text(offered).strip()):
        yield _NOT_A_LIST
    if bit(answer) and not asks_openly(text):
        yield _MAY_BE_YES_OR_NO
    if len(answer.split()) == 1 and asks_yes_or_no(text) and "or" not in text.split():
        yield _MAY_BE_YES_OR_NO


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
    value = structured(cell)
    return as_text(value[0] if isinstance(value, list) and len(value) == 1 else cell).strip()


def _declared_kind(row: Row) -> Kind | None:
    """Any other word in these columns is the user's own category."""
    name = row.text("question_type") or row.text("kind")
    return _KINDS.get(re.sub("[^a-z]", "", name.lower()))


def _kind_of_answer(text: str, answer: str) -> Kind:
    if yes_or_no(answer):
        return "open" if asks_openly(text) else "yes_no"
    return "yes_no" if bit(answer) and asks_yes_or_no(text) else "open"


def image_name(path: str) -> str:
    # Explorer's "Copy as path" adds the quotes.
    return path.strip().strip('"').replace("\\", "/").removeprefix("./")


def _image_names(cell: object) -> list[str]:
    value = structured_paths(cell)
    paths = [as_text(item) for item in (value if isinstance(value, list) else [value])]
    return list(filter(None, map(image_name, paths)))


def _listed_options(
    row: Row, listed: object, repairs: list[str]
) -> tuple[dict[str, str], list[str]]:
    """Options from the columns A, B, ... or `listed` in one `options` column; and those columns."""
    cells: Mapping[str, object]
    columns = list(takewhile(row.cells.__contains__, ascii_lowercase))
    if len(columns) > 1:
        cells = {letter: row.cells[letter] for letter in columns}
    elif isinstance(listed, dict) and {str(key).upper() for key in listed} <= set(ascii_uppercase):
        cells, columns = listed, ["options"]
    elif isinstance(listed, list):
        cells, columns = dict(zip(ascii_uppercase, listed, strict=False)), ["options"]
        lettered = split_options("\n".join(map(as_text, listed)))
        if len(lettered.options) == len(listed) and not lettered.stem:
            cells = lettered.options
    elif listed and isinstance(listed, str) and not (lettered := split_options(listed)).stem:
        cells, columns = lettered.options, ["options"]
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
        if is_translated(answer):
            repairs.append("yes or no translated back")
        return yes_or_no(answer) or bit(answer) or answer
    if kind == "choice":
        if lettered := _LETTERED_ANSWER.fullmatch(normalize("NFKC", answer)):
            letter, rest = lettered[1].upper(), option_key(lettered[2])
            if letter in options and rest in ("", option_key(options[letter])):
                return letter
        key = option_key(answer)
        keys = {letter: option_key(text) for letter, text in options.items()}
        if same := [letter for letter in keys if keys[letter] == key]:
            return same[0]
        # A spreadsheet's format may show a unit in the options, and none in the answer.
        measured = [letter for letter in keys if _MEASURED.sub("", keys[letter]) == key]
        if len(measured) == 1:
            return measured[0]
    return answer
