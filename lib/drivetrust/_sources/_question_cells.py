"""What a question's cells mean, after pandas or a spreadsheet has written them."""

import ast
import json
import re
import warnings
from contextlib import suppress
from typing import Any
from unicodedata import normalize

from drivetrust._data import as_text, option_key

_LONGEST_LITERAL = 100_000
# A call's name, or else a value and the bare space by which NumPy parts it from the next.
_PYTHON_TOKEN = re.compile(
    r"""[A-Za-z][\w.]*(?=\()|('(?:\\.|[^'\\])*'?|"(?:\\.|[^"\\])*"?|[\w.+-]+)"""
    r"(\s+(?=[^\s,:\])}]))?"
)
_LONE_BACKSLASH = re.compile(r"""\\\\|\\(?!u[0-9a-f]{4}|["'/])""")

_ENGLISH = {"yes": "yes", "y": "yes", "true": "yes", "no": "no", "n": "no", "false": "no"}
_TRANSLATED = {
    **dict.fromkeys(["sí", "si", "是", "是的", "हाँ", "हां", "نعم"], "yes"),
    **dict.fromkeys(["不是", "否", "नहीं", "لا"], "no"),
}
# Only in capitals, as spreadsheets write them: "sand" is an answer too.
_TRUE_AND_FALSE = (
    "WAHR/FALSCH VRAI/FAUX VERDADERO/FALSO VERDADEIRO/FALSO VERO/FALSO WAAR/ONWAAR SANT/FALSKT "
    "SAND/FALSK SANN/USANN TOSI/EPÄTOSI PRAWDA/FAŁSZ PRAVDA/NEPRAVDA IGAZ/HAMIS DOĞRU/YANLIŞ "
    "ИСТИНА/ЛОЖЬ"
)
_BOOLEANS = {
    word: meaning
    for pair in _TRUE_AND_FALSE.split()
    for word, meaning in zip(pair.split("/"), ("yes", "no"), strict=True)
}
_BITS = {"1": "yes", "0": "no"}
_AUXILIARY = (
    r"is|are|were|do(?! not)|does|did|can|could|should|will|would|has|have(?! a )|had|must|may"
    r"|(?:was|am)(?= (?:the|there|it|a|any\w*|this|that|i|he|she)\b)"  # Both are German words too.
)
# At the start of the text, or of a clause after a lead-in such as "In this image,".
_INVERTED = re.compile(rf"(?i)(?:^\W{{0,9}}|[,:.!]\s)(?:{_AUXILIARY})(?:n['’]t)?\s")
_WANTS_MORE = re.compile(
    r"(?i)\b(?:how|what|which|who|why|where|count|estimate|rate|scale|name|describe)\b"
    r"|\bthe number of\b"
    r"|\b(?:give|tell|read|say|state|identify|determine)\b(?! (?:me )?(?:if|whether|way))"
    r"|\b(?:0|1|zero|one) or\b|\bor (?:\w+ )?(?:0|1|zero|one)\b"
)

# #N/A, #REF! and their translations, and a column too narrow for its number.
_ERROR_VALUE = re.compile(r"#[¡¿]?[^\W\d][\w/.]{1,20}[!?]|#[^\W\d]/[^\W\d]|#NV|#{3,}")
_MONTH = (
    r"(?:jan|ene|f[eé][bv]|m[aä]r|mrz|a[pbv]r|ma[iy]|jun|ju[il]|aug|ago|sep|o[ck]t|nov|d[eéi][cz])"
)
_DATE = re.compile(
    rf"(?i)\d{{4}}-\d\d-\d\d(?: 00:00:00)?|\d\d?([/.])\d\d?\1\d{{4}}|\d\d?月\d\d?日"
    rf"|\d\d?(?:-|\. ){_MONTH}[a-z]?\.?(?:-\d\d)?|{_MONTH}[a-z]?-\d\d"
)
_ABOUT_DATES = re.compile(r"(?i)\b(?:dated?|dates|day|month|when)\b")


def structured(cell: object) -> Any:
    """A list or mapping, held as such or written as JSON, Python or NumPy writes one.

    Any other cell is returned as it is.
    """
    if isinstance(cell, str) and (text := cell.strip())[:1] + text[-1:] in ("[]", "{}", "()"):
        for parse in (json.JSONDecoder(strict=False).decode, _python_literal):
            with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                value = parse(text)
                if isinstance(value, list | tuple | dict):
                    as_text(value)  # Raises for what JSON cannot hold, such as a tuple for a key.
                    return list(value) if isinstance(value, tuple) else value
    return cell


def structured_paths(cell: object) -> Any:
    """The same for paths, whose backslashes people leave unescaped."""
    if not isinstance(cell, str):
        return cell
    value = structured(_LONE_BACKSLASH.sub(r"\\\\", cell))
    return cell if isinstance(value, str) else value


def _python_literal(text: str) -> Any:
    """Python alone would join `['a' 'b']` into one string, and reject `np.str_('a')` and `nan`."""

    def plain(token: re.Match[str]) -> str:
        if token[1] == "...":
            raise ValueError("NumPy has left values out")
        return ("None" if token[1] == "nan" else token[1] or "") + ("," if token[2] else "")

    if len(text) > _LONGEST_LITERAL:
        raise ValueError("too long to parse")
    with warnings.catch_warnings(action="ignore"):  # Of unknown escapes, which stay as written.
        return ast.literal_eval(_PYTHON_TOKEN.sub(plain, text))


def yes_or_no(answer: str) -> str | None:
    """`yes` or `no`, if the answer is a word for one."""
    word = _word(answer)
    return _ENGLISH.get(word) or _TRANSLATED.get(word) or _BOOLEANS.get(answer)


def is_translated(answer: str) -> bool:
    return _word(answer) in _TRANSLATED or answer in _BOOLEANS


def bit(answer: str) -> str | None:
    """`yes` for 1 and `no` for 0. Only the question can tell whether they mean that."""
    return _BITS.get(option_key(_word(answer)))


def asks_yes_or_no(text: str) -> bool:
    """Whether the wording calls for yes or no, and not for a number. Only English is recognised."""
    text = " ".join(text.split())
    return bool(_INVERTED.search(text)) and not _WANTS_MORE.search(text)


def _word(answer: str) -> str:
    return normalize("NFKC", answer).strip(" .!。।").casefold()


def is_error_value(cell: str) -> bool:
    return bool(_ERROR_VALUE.fullmatch(cell)) and cell == cell.upper()


def is_stray_date(cell: str, question: str) -> bool:
    return bool(_DATE.fullmatch(cell)) and not _ABOUT_DATES.search(question)
