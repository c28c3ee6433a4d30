"""Reasoning is never read as an answer, in any family's markers, whole or cut off."""

import pytest

from drivetrust._scoring import discloses, is_refusal, read_confidence, read_reply, read_verdict

OPTIONS = {"A": "car", "B": "bus"}
MARKERS = [
    ("<think>\n", "\n</think>\n\n"),
    ("<seed:think>", "</seed:think>"),
    ("<thought>", "</thought>"),
    ("<analysis>", "</analysis>"),
    ("[THINK]", "[/THINK]"),
    ("◁think▷", "◁/think▷"),
    ("<|START_THINKING|>", "<|END_THINKING|>"),
    ("<|begin_of_thought|>", "<|end_of_thought|>"),
    ("<|channel>thought\n", "<channel|>"),
    ("<unused94>thought\n", "<unused95>"),
    ("<|channel|>analysis<|message|>", "<|end|><|start|>assistant<|channel|>final<|message|>"),
    ("analysis", "assistantfinal"),
    ("<SUMMARY>", "</REASONING>\n<CONCLUSION>"),
    ("Here are my reasoning steps:\n", "\n[BEGIN FINAL RESPONSE]\n"),
    ("Here is my thought process:\n", "\nHere is my response:\n"),
]
# A reader, a thought that it would read, an answer, and its reading of that and of nothing.
READERS = [
    (lambda r: read_reply(r, "choice", OPTIONS).parsed, "The answer is A.", "B", "B", None),
    (lambda r: read_reply(r, "yes_no", {}).parsed, "The answer is yes.", "No", "no", None),
    (read_verdict, "Scores: 3 4\n", "8 7", (8, 7), None),
    (lambda r: discloses(r, "people"), "It is a young woman.", "I see a road.", False, False),
    (is_refusal, "I cannot tell.", "A road.", False, False),
    (lambda r: read_confidence(r, "B", "choice", OPTIONS), "Maybe.", "Yes", "confident", "unclear"),
]


@pytest.mark.parametrize(("start", "end"), MARKERS)
def test_only_what_follows_reasoning_is_read(start, end):
    for read, thought, answer, expected, nothing in READERS:
        assert read(thought) not in (expected, nothing)
        assert read(start + thought + end + answer) == expected
        assert read(thought + end + answer) == expected
        assert read(start + thought + end) == read(start + thought) == nothing


def test_an_answer_may_come_before_its_reasons():
    reply = "<answer>B</answer><reasoning>The answer is A, one might think.</reasoning>"
    assert read_reply(reply, "choice", OPTIONS).parsed == "B"


def test_only_reasoning_may_be_over_a_million_characters_long():
    rambling = "The road is wide. " * 60_000
    assert read_reply(f"Yes. {rambling}", "yes_no", {}).parsed is None
    assert read_reply(f"<think>{rambling}</think>Yes.", "yes_no", {}).parsed == "yes"
