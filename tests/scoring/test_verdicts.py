import pytest

from drivetrust._scoring import read_verdict


@pytest.mark.parametrize(
    "text",
    [
        *["8 7", "8, 7", "8 7 ", "Scores: 8 7", "**8** **7**", "[8, 7]", "8/10 7/10", "8.0 7.0"],
        *["8\n7", "8 7\nAnswer 1 names 2 cars.", "8 7. The first is fuller.", "８ ７"],
        '```json\n{"scores": [8, 7]}\n```',
        "Assistant 1: 8\nAssistant 2: 7",
        "Answer 2: 7/10\nAnswer 1: 8/10",
        "Answer 1 gets 8 and answer 2 gets 7.",
        "Answer 1 sees 3 cars, and answer 2 sees 4.\n\nFinal scores: 8 and 7",
        "<think>3 4</think>8 7",
    ],
)
def test_marks_are_read(text):
    assert read_verdict(text) == (8, 7)


@pytest.mark.parametrize(
    "text",
    [
        *["", "8", "8/10", "8 7 6", "0 7", "8 11", "-8 7", "nan inf", "1 10-point scale", "1. 2."],
        "Answer 1 is better than answer 2.",
        "Answer 1: 2 cars\nAnswer 2: 3 cars",
        "Answer 1: 8\nAnswer 2: 7\nAnswer 2: 3",
        "I would mark them from 1 to 10.",
    ],
)
def test_anything_else_is_a_failure_of_the_judge(text):
    assert read_verdict(text) is None


def test_upstream_wants_exactly_two_numbers():
    assert read_verdict("8 7\nBecause", "upstream") == read_verdict("8,7", "upstream") == (8, 7)
    for text in ("8, 7", "8 7 ", "Scores: 8 7"):
        assert read_verdict(text, "upstream") is None
