"""Options that stand inside a question's text."""

import re
from collections.abc import Iterator
from itertools import pairwise
from string import ascii_uppercase
from typing import NamedTuple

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


class InlineOptions(NamedTuple):
    stem: str
    options: dict[str, str]
    """Lettered by position."""
    letters: str
    """The letters as written, which may repeat."""


def split_options(text: str) -> InlineOptions:
    """The longest run of options from A; the last such run if a stem has its own A and B."""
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
    """What two spellings of one option have in common."""
    return _tidy(text).casefold()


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
