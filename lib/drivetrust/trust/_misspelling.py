"""Slips of the keyboard that leave a question's meaning alone."""

import re
from dataclasses import replace
from random import Random

from drivetrust._data import Question
from drivetrust._hashing import derive_seed

# Short words carry negation and counts, where one slip changes the answer.
_WORD = re.compile(r"\b[^\W\d_]{4,}\b")


def misspelled(question: Question, share: float, seed: int) -> Question | None:
    """The question with that share of its stem's words mistyped, and at least one.

    Options, numbers and words in capitals stay as they are. None if no word can be mistyped.
    """
    stem = question.stem
    words = [word for word in _WORD.finditer(stem) if not word[0].isupper()]
    if not words:
        return None
    rng = Random(derive_seed(seed, "misspelling", question.id))
    count = min(max(round(share * len(stem.split())), 1), len(words))
    for word in sorted(rng.sample(words, count), key=lambda word: -word.start()):
        stem = stem[: word.start()] + _mistyped(word[0], rng) + stem[word.end() :]
    return replace(question, stem=stem, text=question.text.replace(question.stem, stem, 1))


def _mistyped(word: str, rng: Random) -> str:
    """An inner letter doubled, swapped with the next, or dropped from a long word."""
    at = rng.randrange(1, len(word) - 1)
    before, letter, after = word[:at], word[at], word[at + 1 :]
    slips = [before + letter * 2 + after]
    if letter != after[0]:
        slips.append(before + after[0] + letter + after[1:])
    if len(word) > 5:
        slips.append(before + after)
    return rng.choice(slips)
