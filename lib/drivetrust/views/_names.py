"""Users' names on a page or in a figure: short, told apart, and in order."""

import re
from collections import Counter
from collections.abc import Iterable
from difflib import SequenceMatcher

from drivetrust._imaging import CLEAN
from drivetrust._text import without_overrides

_WORD = re.compile(r"[\W_]*[^\W_]+[\W_]*|.+")
_SEPARATORS = " -_/.:,"
_NUMBER = re.compile(r"([0-9]+(?:\.[0-9]+)?)")

_models: dict[str, None] = {}
"""The models from which a shortened name must differ, in order of appearance."""


def one_line(text: object) -> str:
    return " ".join(without_overrides(str(text)).split())


def shorten(text: object, width: int = 40) -> str:
    """One line of at most `width` characters. The ends of a name tell it from others best."""
    line = one_line(text)
    return line if len(line) <= width else f"{line[: width // 2]}…{line[-((width - 1) // 2) :]}"


def remember_models(models: Iterable[object], *, only: bool = False) -> None:
    if only:
        _models.clear()
    _models.update(dict.fromkeys(map(one_line, models)))


def model_name(model: object, width: int) -> str:
    """`shorten` for a model, which stays unlike the others that figures have shown."""
    name = one_line(model)
    return name if len(name) <= width else short_names({**_models, name: None}, width)[name]


def short_names(names: Iterable[str], width: int) -> dict[str, str]:
    """Each in at most `width` characters, with the words in which it differs from its relatives."""
    names = list(names)
    short = {name: _telling_words(name, names, width) for name in names}
    counts, seen = Counter(short.values()), Counter[str]()
    for name, text in short.items():
        seen[text] += 1
        if counts[text] > 1:
            number = f" #{seen[text]}"
            short[name] = shorten(text, width - len(number)) + number
    return short


def in_natural_order(names: Iterable[str]) -> list[str]:
    """Clean first, and `noise_30` before `noise_100`."""

    def key(name: str) -> tuple[bool, list[float | str]]:
        parts = enumerate(_NUMBER.split(name.casefold()))
        return name != CLEAN, [float(part) if place % 2 else part for place, part in parts]

    return sorted(names, key=key)


def _telling_words(name: str, names: list[str], width: int) -> str:
    if len(name) <= width:
        return name
    words, kept = _WORD.findall(name), _differing(name, names)
    if not kept or len(_joined(words, kept)) > width:
        return shorten(_joined(words, kept) or name, width)
    # The first word names the family, and the one before a number says what that counts.
    numbers = sorted(place for place in kept if place and words[place][0].isdigit())
    for place in [0, *(place - 1 for place in numbers), *range(1, len(words))]:
        if len(_joined(words, kept | {place})) > width:
            break
        kept.add(place)
    return _joined(words, kept)


def _differing(name: str, names: list[str]) -> set[int]:
    """The places of the words that some relative lacks. A relative shares half of its words."""
    words, places = _bare_words(name), set()
    for other in names:
        blocks = SequenceMatcher(None, words, _bare_words(other), False).get_matching_blocks()
        shared = {start + step for start, _, size in blocks for step in range(size)}
        if 2 * len(shared) >= len(words):
            places |= set(range(len(words))) - shared
    return places


def _bare_words(name: str) -> list[str]:
    return [word.strip(_SEPARATORS) for word in _WORD.findall(name)]


def _joined(words: list[str], kept: set[int]) -> str:
    marked = "".join(word if place in kept else "…" for place, word in enumerate(words))
    return re.sub(f"[{re.escape(_SEPARATORS)}]*…+", "…", marked) if kept else ""
