"""Any text as LaTeX that pdfLaTeX compiles, whatever the document's font encoding."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from functools import cache

import pandas as pd

BREAK = "\N{ZERO WIDTH SPACE}"
"""Marks where a word may be broken."""
DEFINITION = r"\providecommand{\otherscript}[2]{[#1]}"
NOTE = "Square brackets such as [{}] stand for text that pdfLaTeX cannot set."

_MATH = {
    **{"×": r"\times", "±": r"\pm", "−": "-", "·": r"\cdot", "≈": r"\approx", "∞": r"\infty"},
    **{"≤": r"\leq", "≥": r"\geq", "≠": r"\neq", "→": r"\rightarrow", "←": r"\leftarrow"},
    **{"°": r"^\circ", "¹": "^1", "²": "^2", "³": "^3", "µ": r"\mu", "ο": "o", "ς": r"\varsigma"},
}
_SIGNS = {
    # pandas leaves these, which the default encoding prints as other signs.
    **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", '"': r"\texttt{\char34}"},
    # At the start of a row, they would be read as options of the line break before it.
    **{"[": "{[}", "]": "{]}", "*": "{*}"},
    **{"`": r"\`{}", "‘": "{`}", "’": "{'}", "“": "{``}", "”": "{''}", "–": "{--}", "—": "{---}"},
    **{"…": r"\dots{}", "¿": "{?`}", "¡": "{!`}", "§": r"\S{}", "£": r"\pounds{}"},
    **{"ß": r"\ss{}", "ø": r"\o{}", "Ø": r"\O{}", "ł": r"\l{}", "Ł": r"\L{}", "ı": r"\i{}"},
    **{"æ": r"\ae{}", "Æ": r"\AE{}", "œ": r"\oe{}", "Œ": r"\OE{}"},
    **{"\N{NO-BREAK SPACE}": "~", BREAK: r"\allowbreak{}"},
    **{sign: f"${command}$" for sign, command in _MATH.items()},
}
_GREEK = "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΥΦΨΩ"
_ACCENTS = dict(
    zip(
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327",
        "`'^~=u.\"rHvc",
        strict=True,
    )
)
_MINUS = re.compile(r"(?<![^\s(])-(?=\d)")
_LIGATURE = re.compile(r"([-',])(?=\1)")


@cache
def _commands() -> dict[int, str]:
    """For each character that pandas does not escape, and that can be set only by a command."""
    commands = dict(_SIGNS)
    for letter in _GREEK:
        name = unicodedata.name(letter).split()[-1].lower().replace("lamda", "lambda")
        commands[letter] = f"$\\{name.capitalize() if letter.isupper() else name}$"
    for letter in map(chr, range(0xC0, 0x250)):
        parts = unicodedata.normalize("NFD", letter)
        if parts[0].isascii() and parts[1:] in _ACCENTS:
            commands[letter] = f"\\{_ACCENTS[parts[1:]]}{{{parts[0]}}}"
    return str.maketrans(commands)


@cache
def _other_script() -> re.Pattern[str]:
    """A passage of characters that have no command, with the spaces between its words."""
    other = f"[^ -~{re.escape(''.join(map(chr, _commands())))}]"
    return re.compile(f"{other}(?: ?{other})*")


class Escaper:
    """Escapes the texts of one table.

    A passage in another script becomes `\\otherscript{NAME}{passage}`, which prints only the name.
    Different passages get different names, so that models called in Chinese can be told apart.
    """

    def __init__(self, texts: Iterable[str]) -> None:
        found = (passage for text in texts for passage in _other_script().findall(_composed(text)))
        scripts = {passage: _script(passage) for passage in found}
        counts, seen = Counter(scripts.values()), Counter[str]()
        self.names: dict[str, str] = {}
        for passage, script in scripts.items():
            seen[script] += 1
            self.names[passage] = f"{script} {seen[script]}" if counts[script] > 1 else script

    def printed(self, text: str) -> str:
        """What a reader will see, for measuring it."""
        text = _MINUS.sub("−", _composed(text))
        return _other_script().sub(lambda found: f"[{self.names[found[0]]}]", text)

    def escaped(self, texts: Iterable[str]) -> list[str]:
        """`texts` are single lines. They may have gained a `BREAK`, outside other scripts."""
        return list(map(self._finished, _escaped_by_pandas(list(map(_composed, texts)))))

    def _finished(self, text: str) -> str:
        text = _LIGATURE.sub(r"\1{}", _MINUS.sub("−", text)).translate(_commands())
        return _other_script().sub(
            lambda found: rf"\otherscript{{{self.names[found[0]]}}}{{{found[0]}}}", text
        )


def _escaped_by_pandas(texts: list[str]) -> list[str]:
    styler = pd.DataFrame({"text": texts}, dtype=object).style.format(escape="latex")
    with pd.option_context("styler.render.max_elements", len(texts) + 2):
        lines = styler.hide(axis="index").hide(axis="columns").to_string(max_rows=len(texts) + 1)
    return lines.split("\n")[: len(texts)]


def _composed(text: str) -> str:
    return unicodedata.normalize("NFC", text)


def _script(passage: str) -> str:
    """Such as `Arabic text`; or for a single character or for signs, the first one's number."""
    letters = [letter for letter in passage if letter.isalpha()]
    if len(passage) == 1 or not letters:
        return f"U+{ord(passage[0]):04X}"
    script = unicodedata.name(letters[0], "other").split()[0]
    return f"{script if script == 'CJK' else script.capitalize()} text"
