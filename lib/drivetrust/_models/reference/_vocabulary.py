"""Explanations as tokens, one a word."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

START, END, UNKNOWN = range(3)
_MARKERS = ("<start>", "<end>", "<unknown>")


@dataclass(frozen=True)
class Vocabulary:
    words: tuple[str, ...]

    @classmethod
    def of(cls, sentences: Iterable[str]) -> "Vocabulary":
        return cls((*_MARKERS, *sorted({word for text in sentences for word in _split(text)})))

    def encode(self, sentence: str) -> list[int]:
        return [START, *(self._tokens.get(word, UNKNOWN) for word in _split(sentence)), END]

    def decode(self, tokens: Iterable[int]) -> str:
        return " ".join(self.words[token] for token in tokens if token > UNKNOWN).capitalize()

    @cached_property
    def _tokens(self) -> dict[str, int]:
        return {word: token for token, word in enumerate(self.words)}


def _split(sentence: str) -> list[str]:
    return re.findall(r"\w+", sentence.lower())
