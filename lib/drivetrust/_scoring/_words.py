"""Words reduced to a form in which `two buses` equals `2 bus`."""

import re
from functools import lru_cache
from typing import NamedTuple

from num2words import num2words

from drivetrust._scoring._text import LETTERS, fold, plain


class Word(NamedTuple):
    form: str
    start: int
    end: int


_WORD = re.compile(
    rf"\d+(?:\.\d+)?|[二三四五六七八九]?十[一二三四五六七八九]?|一[些样下定般直起]|[{LETTERS}]+|[^\W_]"
)
_ARTICLES = frozenset(["a", "an", "the", "el", "la", "los", "las", "un", "una", "unos", "unas"])
_CHINESE_DIGITS = "零一二三四五六七八九"
_COUNTING_FROM_ZERO = (
    " ".join(_CHINESE_DIGITS),
    "शून्य एक दो तीन चार पांच छह सात आठ नौ दस ग्यारह बारह",
    "صفر واحد اثنان ثلاثة أربعة خمسة ستة سبعة ثمانية تسعة عشرة",
    "صفر واحدة اثنين ثلاث أربع خمس ست سبع ثمان تسع عشر",
)
_NUMBERS = {
    **{
        fold(num2words(number, lang=language)): number
        for number in (*range(30), *range(30, 100, 10))
        for language in ("es", "en")
    },
    **{
        word: number
        for series in _COUNTING_FROM_ZERO
        for number, word in enumerate(fold(series).split())
    },
    "两": 2,
    "single": 1,
}
del _NUMBERS["once"]  # Far more often the English word than the Spanish eleven.
_IRREGULAR = {"people": "person", "men": "man", "women": "woman", "children": "child"}
_VARIANTS = {"grey": "gray", "colour": "color", "centre": "center", **_IRREGULAR}


def _form(word: str) -> str:
    if word in _NUMBERS:
        return str(_NUMBERS[word])
    if "十" in word:
        tens, units = word.split("十")
        return str(10 * _NUMBERS.get(tens, 1) + _NUMBERS.get(units, 0))
    if word.startswith("ال") and len(word) > 4:
        return word[2:]
    word = _VARIANTS.get(word, word)
    # Crude, but a singular and its plural meet: bus and buses, cone and cones, lorry and lorries.
    for ending in ("s", "e", "s"):
        if len(word) > 3 and word.endswith(ending):
            word = word[:-1]
    return word[:-1] + "i" if len(word) > 3 and word.endswith("y") else word


@lru_cache(maxsize=4096)
def verb_forms(form: str) -> tuple[str, ...]:
    """A reduced word, and what it would be with or without -ing, were it a verb."""
    stem = form.removesuffix("ing")
    if len(stem) < 2 or not stem.isalpha():
        return (form,)
    return form, stem, f"{stem}e", f"{stem}ing", f"{stem}{stem[-1]}ing"


def find_words(lowered: str) -> list[Word]:
    """The words of plain, lower-case text, without articles."""
    words: list[Word] = []
    for match in _WORD.finditer(lowered):
        if match[0] in _ARTICLES:
            continue
        word = Word(_form(match[0]), *match.span())
        if words and match[0].isalpha() and _continues_number(words[-1], word, lowered):
            tens = words.pop()
            word = Word(tens.form[0] + word.form, tens.start, word.end)
        words.append(word)
    return words


def _continues_number(tens: Word, units: Word, lowered: str) -> bool:
    is_pair = len(units.form) == 1 and units.form.isdigit() and units.start == tens.end + 1
    return is_pair and tens.form.isdigit() and lowered.endswith("ty", 0, tens.end)


@lru_cache(maxsize=50_000)
def word_forms(text: str) -> tuple[str, ...]:
    """The reduced words of an option or a question."""
    return tuple(word.form for word in find_words(plain(text).lower()))
