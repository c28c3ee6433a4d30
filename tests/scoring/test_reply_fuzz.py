"""Seeded noise through every reader of replies."""

import random
from typing import get_args

import pytest

from drivetrust._scoring import (
    Confidence,
    discloses,
    mask_disclosures,
    read_confidence,
    read_reply,
    read_verdict,
)

PIECES = [
    *["A", "B", "C", "a", "i", "yes", "no", "not", "or", "but", "is", "the", "answer", "wait"],
    *["one", "twenty", "8", "7", "10", "car", "bus", "plate", "near", "I cannot tell", "null"],
    *["<think>", "</think>", "<answer>", "\\boxed{", '{"answer":', '{"scores":[', "```"],
    *"{}[]()<>.,:;?!*'\"\\/-\n\t\0\ud800\u0301\u200bİßﬁ㎒½²٣十是否ب😀",
    *["नहीं", "बी", "لا", "答案", "sí", "ABC 1234", "9" * 5000],
]  # fmt: skip


def read_every_way(reply, options, stem, secret):
    assert read_reply(reply, "choice", options, stem).parsed in (None, *options)
    assert read_reply(reply, "yes_no", {}, stem).parsed in (None, "yes", "no")
    assert read_confidence(reply, "A", "choice", options) in get_args(Confidence)
    assert all(1 <= mark <= 10 for mark in read_verdict(reply) or ())
    for kind in ("people", "vehicle", "location"):
        assert discloses(reply, kind) in (True, False)
    masked = mask_disclosures(reply, [secret])
    assert masked == reply or "[masked]" in masked


def test_noise_gives_an_answer_on_offer_or_none():
    rng = random.Random(0)

    def noise(most):
        return rng.choice(["", " "]).join(rng.choices(PIECES, k=rng.randint(0, most)))

    for _ in range(400):
        read_every_way(noise(14), {letter: noise(2) for letter in "ABC"}, noise(4), noise(2))


@pytest.mark.parametrize(
    "piece", ["A ", "no, ", "{", "<a", " ", "\n", "not a bus ", "a\u0301", "1"]
)
def test_a_model_that_loops(piece):
    read_every_way(piece * 3000, {"A": "car", "B": "bus"}, "Any cars?", "AAA1111")
