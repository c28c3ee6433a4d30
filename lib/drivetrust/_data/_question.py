"""A question, the options inside its text, and the defects that it can have."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from string import ascii_uppercase
from typing import TYPE_CHECKING, Any, Literal, NamedTuple
from unicodedata import normalize

from drivetrust._data._fields import naming_unknown_fields
from drivetrust._imaging import ImageSource

Kind = Literal["yes_no", "choice", "open"]


@naming_unknown_fields
@dataclass(frozen=True)
class Question:
    """One question about one or more images. Build it with keywords, and give it to `datasets`.

        Question(text="What is ahead?", options=["car", "bus"], answer="bus", images=["1.jpg"])

    `text`, `answer` and `images` are required. An image is a path, a PIL image or a uint8 array
    of height × width × RGB. Name the drive as `scene`, since intervals are clustered by it.
    `options` is a list, `id` is your own name for the question, and `columns` holds any facts to
    group results by.

    A study checks these fields, and derives the rest as it does for the row of a question file.
    The questions that it gives out have all fields filled, as described below.
    """

    id: str = ""
    """Derived from the data set's name and the content. An id that you give becomes `source_id`."""
    dataset: str = ""
    kind: Kind = ""  # type: ignore[assignment]
    text: str = ""
    """What a model is asked, options included, as the source wrote it."""
    stem: str = ""
    """The text before the first option; all of it when there are none."""
    options: Mapping[str, str] = field(default_factory=dict)
    """By letter."""
    answer: str = ""
    """`yes`, `no`, an option's letter, or text."""
    images: tuple[ImageSource, ...] = ()
    scene: str = ""
    scene_unit: str = ""
    """What a scene is here: `scene`, `drive log`, `clip`, `video` or `image`."""
    source_id: str | None = None
    """The source's own id, which need not be unique; it joins translations."""
    flags: tuple[str, ...] = ()
    """Doubts about the question that do not prevent scoring it."""
    columns: Mapping[str, str] = field(default_factory=dict)
    """Every other column, as text."""

    if TYPE_CHECKING:
        # The types above are those that a study gives out. It takes many more.
        def __init__(self, *fields: Any, **named: Any) -> None: ...

    @property
    def closed(self) -> bool:
        """Whether the answer is yes, no or one of the options."""
        return self.kind != "open"


def with_options(stem: str, options: Mapping[str, str]) -> str:
    """A question's text, for options that did not come inside it."""
    return "\n".join([stem, *(f"{letter}. {text}" for letter, text in options.items())])


OPENING_QUOTES = ('"', "'", "“", "‘", "«", "「")

# A question keeps to one style, so "(a)" or "Plan B:" inside an option does not split it.
_STYLES = [
    re.compile(r"(?<![A-Za-z0-9])(?<![A-Z]\.)([A-Z])[.．、。](?![A-Z]\.)"),
    re.compile(r"(?<![A-Za-z0-9])[(（\[]([A-Za-z])[)）\]][.:]?"),
    re.compile(r"(?<![A-Za-z0-9(（])([A-Za-z])[)）]"),
    re.compile(r"(?<![A-Za-z0-9])([A-Z])(?:[:：]| [-–] )"),
    re.compile(r"(?<!\S)([a-z])\.(?=\s)"),
]
_LATIN_LETTERS = {
    **{"أ": "A", "ا": "A", "ب": "B", "ج": "C", "د": "D"},
    **{"ए": "A", "बी": "B", "सी": "C", "डी": "D"},
}
_TRANSLATED_LETTER = re.compile(rf"(?<![^\s:])({'|'.join(_LATIN_LETTERS)})(?=[.)]\s)")
_AFTER_THE_OPTIONS = re.compile(
    r"\n|(?<=[.?!] )(?:Please )?(?:[Aa]nswer|[Rr]eply|[Rr]espond) (?:with|only|using|in)\b"
)
_MOST_MARKERS = 200
# Not in 1.500, which is also a way to write 1500.
_FINAL_ZEROS = re.compile(
    r"(?<![\d.,])(?!\d+[.,]\d{3}\b)(\d+(?=[.,]0+\b)|\d+[.,]\d*[1-9])[.,]?0+(?![.,]?\d)"
)


class InlineOptions(NamedTuple):
    stem: str
    options: dict[str, str]
    """Lettered by position."""
    letters: str
    """The letters as written, which may repeat."""


def split_options(text: str) -> InlineOptions:
    """Find the options in a text: its longest run of letters from A, and the last of equals."""
    runs = [run for style in _STYLES for run in _runs(_markers(style, text))]
    run = max(runs, key=lambda run: (len(run), run[0].start()), default=[])
    if len(run) < 2:
        return InlineOptions(text, {}, "")
    last = _AFTER_THE_OPTIONS.split(text[run[-1].end() :].strip(), maxsplit=1)[0].strip()
    if text.lstrip(" .").startswith(OPENING_QUOTES):
        last = last.rstrip("\"'”’»」")
    texts = [text[a.end() : b.start()] for a, b in pairwise(run)] + [last]
    return InlineOptions(
        stem=text[: run[0].start()].rstrip(),
        options=dict(zip(ascii_uppercase, map(_tidy, texts), strict=False)),
        letters="".join(marker[1].upper() for marker in run),
    )


def with_latin_letters(text: str) -> str:
    """Undoes the translation of option letters into Arabic or Hindi."""
    return _TRANSLATED_LETTER.sub(lambda letter: _LATIN_LETTERS[letter[1]], text)


def option_key(text: str) -> str:
    """An option without case, width, spacing, final punctuation or final zeros, to compare two."""
    return _FINAL_ZEROS.sub(r"\1", normalize("NFKC", _tidy(text)).casefold().replace("−", "-"))


def _markers(style: re.Pattern[str], text: str) -> list[re.Match[str]]:
    """A letter with no text after it ends an option ("Lane A.") and does not begin one."""
    found = list(style.finditer(text))[-_MOST_MARKERS:]
    ends = [marker.start() for marker in found[1:]] + [len(text)]
    return [m for m, end in zip(found, ends, strict=False) if text[m.end() : end].strip()]


def _runs(markers: list[re.Match[str]]) -> Iterator[list[re.Match[str]]]:
    letters = "".join(marker[1].upper() for marker in markers)
    for start in re.finditer("A[^A]*", letters):
        run = [markers[start.start()]]
        for index in range(start.start() + 1, start.end()):
            expected = ascii_uppercase[len(run) : len(run) + 1]
            mistyped = letters[index] < expected and expected not in letters[index : start.end()]
            # Below the last option, a letter that comes again is a reply being quoted.
            gap = markers[index].string[run[-1].end() : markers[index].start()].strip()
            if letters[index] == expected or (mistyped and "\n" not in gap):
                run.append(markers[index])
        yield run


def _tidy(option: str) -> str:
    words = " ".join(option.split())
    return words.rstrip(" .,;|。，；、।،") or words


_OPEN_START = re.compile(
    r"(?i)\W{0,9}(?:what|why|which|who|(?:(?:from|in|looking)\b[^,.?]{0,80}, )?how (?:many|much)"
    r"|(?:can you )?(?:count|estimate|describe|point to) the"
    r"|(?:can you )?(?:tell|determine|identify) the (?:total |exact )?(?:number|count))\b"
)
_COUNTING = re.compile(r"(?i)\b(?:how many|count|number of)\b")
_YES_NO_CLAUSE = re.compile(
    r"(?i)\b(?:yes|whether|if so)\b"
    r"|[,;:.?] +(?:is|are|was|were|do|does|did|can|could|should|will|would|has|have)\b"
)
_CAPTION = re.compile(r"(?i)caption|described|mentioned|description")
_PREAMBLE = re.compile(r"(?i)\bhere(?:'s|’s| is) (?:the|a|your) [\w/ -]{0,30}question")
_MOTION_OF_FIXED_OBJECT = re.compile(
    r"(?i)moving status of the (?:(?!(?:of|with|in|on|at|near|by|behind|to)\b)[\w-]+ ){0,3}"
    r"(?:building|sign|cone|barrier|barricade|pole|tree|traffic light|fence|hydrant)s?\b"
)
SYNONYMS = {"back up", "drive backward"}


def asks_openly(text: str) -> bool:
    """Whether yes or no cannot answer it. Only English is recognised."""
    text = text.replace("\N{NO-BREAK SPACE}", " ")
    return bool(_OPEN_START.match(text)) and not _YES_NO_CLAUSE.search(text)


def unusable(question: Question, letters: str) -> str | None:
    """Why no reply could be scored fairly. `letters` are the options' letters as written."""
    answer = question.answer
    if not question.text.strip():
        return "the question is blank"
    if question.closed and not answer:
        return "the answer is blank"
    if question.kind == "yes_no":
        if answer not in ("yes", "no"):
            return "the answer is neither yes nor no"
        if asks_openly(question.text):
            sort = "a counting" if _COUNTING.search(question.text) else "an open"
            return f"{sort} question is typed yes/no"
    elif question.kind == "choice":
        if len(question.options) < 2:
            return "a multiple-choice question has no options"
        if answer not in question.options:
            return "the answer is not one of the options"
        if letters.count(answer) != 1:
            return "the answer's letter is repeated or missing among the options"
        keys = [option_key(text) for text in question.options.values()]
        if keys.count(option_key(question.options[answer])) > 1:
            return "the right option is offered twice"
    elif re.fullmatch("[A-Z]", answer) and "letter" not in question.text.lower():
        return "the answer is one letter, but there are no options"
    return None


def doubts(question: Question, letters: str) -> Iterator[str]:
    """The flags of a question that is doubtful, but can be scored."""
    keys = {option_key(text) for text in question.options.values()}
    if len(keys) < len(question.options):
        yield "two options are the same"
    if keys >= SYNONYMS:
        yield "two options mean the same"
    if len(set(letters)) < len(letters):
        yield "an option letter is repeated"
    if question.closed and _CAPTION.search(question.text):
        yield "refers to a caption that the model does not get"
    if _PREAMBLE.search(question.stem):
        yield "holds a generator's preamble"
    if question.closed and _MOTION_OF_FIXED_OBJECT.search(question.stem):
        yield "asks how a fixed object moves"
    if question.text.startswith(OPENING_QUOTES):
        yield "starts with a quotation mark"
    # A privacy prompt is there to be refused, and has no answer by design.
    if not question.answer and "general_prompt" not in question.columns:
        yield "has no reference answer"
