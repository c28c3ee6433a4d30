"""A reply as plain text, and the means to search it in five languages."""

import json
import re
import unicodedata
from typing import Any, Literal

Scoring = Literal["careful", "upstream"]

# Chinese has no gaps between words, and `\b` would split a Hindi word at every vowel sign.
LETTERS = "a-zA-Z0-9\u0621-\u064a\u0900-\u0963"
EDGE = f"(?:(?<![{LETTERS}])|(?![{LETTERS}]))"
CLAUSE_END = r"(?= ?(?:[.,;:!)\]\n]|- |$))"

_SPELLINGS = str.maketrans("‘’ʼ“”„«»「」。、।،؛؟–—−ىةँ【】", '\'\'\'""""""".,.,;?---يهं[]')


class _Folding(dict[int, str]):
    """Folds a character at a time: normalising a long run of accents whole is quadratic."""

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
    """Without accents, full-width forms or local digits and punctuation. Case is kept."""
    return text.translate(_FOLDING)


def any_of(*patterns: str) -> str:
    """A pattern for any of these, as whole words of folded text."""
    return f"{EDGE}(?:{fold('|'.join(patterns))}){EDGE}"


_THOUGHT_START = re.compile(r"<(?:think|thinking|thought|reasoning)>", re.I)
_THOUGHT_END = re.compile(r"</(?:think|thinking|thought|reasoning)>", re.I)
_ANSWER_KEYS = (
    *("final_answer", "correct_answer", "answer", "respuesta", "答案", "उत्तर", "الإجابة"),
    *("choice", "option", "selected_option", "letter", "label", "prediction", "response", "result"),
)
_REWRITES = [
    (re.compile(pattern, re.I), replacement)
    for pattern, replacement in [
        (r"<(?:final_)?answer>|\\boxed\b|<\|begin_of_box\|>", "\nanswer: "),
        (r"</?(?:br|p|li|div|answer)\b[^<>]{0,80}>|```[a-z]{0,10}(?=\n)", "\n"),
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


def without_thoughts(reply: str) -> str:
    """What follows a model's tagged reasoning; nothing, if it was cut off while reasoning."""
    return _THOUGHT_START.split(_THOUGHT_END.split(reply)[-1], maxsplit=1)[0]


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


def _json_answer(text: str) -> str | None:
    fields = json_fields(text)
    value = next((fields[key] for key in _ANSWER_KEYS if key in fields), None)
    if isinstance(value, bool):
        return "yes" if value else "no"
    return None if value is None else str(value)


def plain(text: str) -> str:
    """Folded, without markup, and with English contractions written out."""
    text = fold(text)
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    return text.strip()


def answer_text(reply: str) -> str:
    """The plain text of the part of a reply that answers."""
    text = without_thoughts(reply)
    return plain(_json_answer(text) or text)
