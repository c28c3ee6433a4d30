"""Comparing short texts."""

import re

_NUMBERS = "zero one two three four five six seven eight nine ten eleven twelve".split()  # noqa: SIM905
_SAME = {
    **{word: str(number) for number, word in enumerate(_NUMBERS)},
    **{"none": "0", "grey": "gray", "bike": "bicycle", "lorry": "truck", "stationary": "stopped"},
}
# Vowel signs of Indic scripts are not word characters, so words are found by what parts them.
_WORD = re.compile(r"""[^\s.,;:!?¿¡"“”'‘’()\[\]*。，？؟،।]+(?:\.\d+)?""")


def plain_words(text: str) -> list[str]:
    """Without case, punctuation and articles, and with numbers as digits."""
    words = _WORD.findall(text.casefold())
    return [_SAME.get(word, word) for word in words if word not in ("a", "an", "the")] or words


def plain(text: str) -> str:
    return " ".join(plain_words(text))


def mentions(text: str, phrase: str) -> bool:
    return f" {plain(phrase)} " in f" {plain(text)} "


def fields(reply: str, *names: str) -> dict[str, list[str]]:
    """The texts of lines such as `Question: ...`, whatever their markup and numbering."""
    found: dict[str, list[str]] = {name: [] for name in names}
    label = rf"(?i)[\W\d]*({'|'.join(names)})(?: answers?| options?)? ?\d*\W{{0,2}}[:：](.*)"
    for line in reply.splitlines():
        if (match := re.fullmatch(label, line.strip())) and (text := match[2].strip(' \t*"“”')):
            found[match[1].casefold().replace("ı", "i")].append(text)
    return found
