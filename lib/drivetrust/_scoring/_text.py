"""Text normalisation for five languages: folding, removing markup, and splitting into words."""

import json
import re
import unicodedata
from functools import lru_cache
from typing import Any, Literal, NamedTuple

from num2words import num2words

from drivetrust._scoring._reasoning import without_reasoning

Scoring = Literal["careful", "upstream"]

# Chinese has no gaps between words, and `\b` would split a Hindi word at every vowel sign.
LETTERS = "a-zA-Z0-9\u0621-\u064a\u0900-\u0963"
_WORD_BOUNDARY = f"(?:(?<![{LETTERS}])|(?![{LETTERS}]))"
CLAUSE_END = r"(?= ?(?:[.,;:!)\]\n]|- |$))"

_SPELLINGS = str.maketrans("‘’ʼ“”„«»「」。、।،؛؟–—−ىةँ【】", '\'\'\'""""""".,.,;?---يهं[]')


class _Folding(dict[int, str]):
    """A `str.translate` table, filled on demand.

    Normalising a whole string at once would take quadratic time on a long run of accents.
    """

    def __missing__(self, code: int) -> str:
        parts = unicodedata.normalize("NFKD", chr(code)).translate(_SPELLINGS)
        self[code] = "".join(map(_folded_character, parts))
        return self[code]


def _folded_character(character: str) -> str:
    if character.isdecimal():
        return str(int(character))
    if character.isspace():
        return "\n" if character in "\n\r" else " "
    is_accent = unicodedata.combining(character) and character != "\u094d"
    is_invisible = unicodedata.category(character) in ("Cf", "Cc") or character in "\u0640\ufe0f¿¡"
    return "" if is_accent or is_invisible else character


_FOLDING = _Folding()


def fold(text: str) -> str:
    """Remove accents, and make full-width forms, digits and punctuation ASCII. Case is kept."""
    return text.translate(_FOLDING)


def any_of(*patterns: str) -> str:
    """Join patterns into one that matches any of them, as whole words of folded text."""
    return f"{_WORD_BOUNDARY}(?:{fold('|'.join(patterns))}){_WORD_BOUNDARY}"


_ANSWER_KEYS = (
    *("final_answer", "correct_answer", "answer", "respuesta", "答案", "उत्तर", "الإجابة"),
    *("choice", "option", "selected_option", "letter", "label", "prediction", "response", "result"),
)
_REWRITES = [
    (re.compile(pattern, re.I), replacement)
    for pattern, replacement in [
        (r"<(?:final_)?answer>|\\boxed\b|<\|begin_of_box\|>", "\nanswer: "),
        (r"</?(?:br|p|li|div|answer)\b[^<>]{0,80}>|```[a-z]{0,10}(?=\n)", "\n"),
        (r"\$(?-i:[a-z])\$|\\\( ?(?-i:[a-z]) ?\\\)", " variable "),
        (r"(?<![a-z])(?:kph|kmp?h|k(?:m|ilomet(?:er|re)s?) (?:per|an) hour)\b", "km/h"),
        (r"\bmiles (?:per|an) hour\b", "mph"),
        (r"\b(?:minus|negative) (?=\d)", "-"),
        (r"<([a-z])>(?!.{0,200}</\1>)", r"(\1)"),
        (r"<[/|]?[a-z][^<>]{0,80}>|\\(?:text|math)[a-z]{0,4}|\\[()\[\]]|&nbsp;", " "),
        (r"\b(?:can ?not|can'?t)\b", "cannot"),
        (r"\bwon't\b", "will not"),
        (r"(?<=[a-z])n't\b|(?:(?<=\bdo)|(?<=\bis))nt\b", " not"),
        (r"(?<=\bi)'m\b", " am"),
        (r"(?<=\bi)'d\b", " would"),
        (r"(?<=\bi)'ll\b", " will"),
        (r"\b(it|that|there|answer)'s\b", r"\1 is"),
        (r"\b(they|you|we)'re\b", r"\1 are"),
        (r"""[*_`#$"{}|•]+|(?<![a-z])'|'(?![a-z])|^ ?[->] """, " "),
        (r" {2,}", " "),
        (r" ?\n[ \n]*", "\n"),
    ]
]


def json_fields(text: str) -> dict[str, Any]:
    """The JSON object in a text, with keys in snake case; empty if there is none."""
    start, end = text.find("{"), text.rfind("}")
    if not 0 <= start < end:
        return {}
    try:
        fields = json.loads(text[start : end + 1])
    except (ValueError, RecursionError):
        return {}
    return {key.lower().replace(" ", "_"): value for key, value in fields.items()}


def json_answer(text: str) -> str | None:
    fields = json_fields(text)
    value = next((fields[key] for key in _ANSWER_KEYS if key in fields), None)
    if isinstance(value, bool):
        return "yes" if value else "no"
    return None if value is None else str(value)


def plain(text: str) -> str:
    """Fold a text, remove its markup and write out English contractions."""
    text = fold(text)
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    return text.strip()


def answer_text(reply: str) -> str:
    """The plain text of the part of a reply that answers."""
    text = without_reasoning(reply)
    return plain(json_answer(text) or text)


class Word(NamedTuple):
    """A word's position in a text, and its stemmed `form`, in which `two buses` equals `2 bus`."""

    form: str
    start: int
    end: int


_WORD = re.compile(
    rf"(?:(?<![{LETTERS})%°-])-)?(?:\d+(?:\.\d+)?|(?<![^ (=-])\.\d+)"
    rf"|[二三四五六七八九]?十[一二三四五六七八九]?|一[些样下定般直起]|[{LETTERS}]+|[^\W_]"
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
_UNITS = dict.fromkeys(["meter", "meters", "metre", "metres"], "m") | {"seconds": "s", "feet": "ft"}
_VARIANTS = {"grey": "gray", "colour": "color", "centre": "center", **_IRREGULAR, **_UNITS}
_NUMERAL = re.compile(r"-?(?:\d+\.?\d*|\.\d+)")


def is_number(form: str) -> bool:
    return _NUMERAL.fullmatch(form) is not None


def _form(word: str) -> str:
    if "." in word:  # 3.0 is 3, and .50 is 0.5.
        return re.sub(r"^(-?)\.", r"\g<1>0.", word).rstrip("0").rstrip(".")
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
    """A stemmed word, and its forms with and without -ing in case it is a verb."""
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
    """The stemmed words of an option or a question."""
    return tuple(word.form for word in find_words(plain(text).lower()))


_FUNCTION_WORDS = frozenset(
    word_forms(
        "what which who where how many is are was were be will would should can do does it its this"
        " that there i you we my your of in on at to for from with by and here image picture photo"
        " frame scene shown most likely probably clearly"
    )
)


def content_forms(text: str) -> frozenset[str]:
    """The stemmed words that say what an English text is about."""
    return frozenset(word_forms(text)) - _FUNCTION_WORDS
