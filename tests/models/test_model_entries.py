import sys

import pytest

from drivetrust._models import ANSWERERS, PLANNERS, Failure, parse_model
from drivetrust._models._jobs import one_by_one


@pytest.mark.parametrize(
    ("entry", "kinds", "remedy"),
    [
        ("planner.py", PLANNERS, "python:FILE.py:NAME"),
        ("code/planner.py:plan", PLANNERS, "python:FILE.py:NAME"),
        ({"hf": "org/name"}, ANSWERERS, "remove the space after `hf:`"),
        ({"baseline": "history"}, PLANNERS, "remove the space after `baseline:`"),
        ({"name": "mine"}, ANSWERERS, "a mapping with `model`"),
        ("org/name", ANSWERERS, "did you mean 'hf:org/name'"),
        ("org/name", PLANNERS, "did you mean 'vlm:hf:org/name'"),
    ],
)
def test_a_miswritten_model_gets_its_remedy(entry, kinds, remedy):
    with pytest.raises(ValueError, match=remedy):
        parse_model(entry, kinds)


def test_a_function_that_exits_fails_alone():
    batches = one_by_one([3, 0], lambda status: sys.exit(status) if status else {"text": "Yes"})
    assert list(batches) == [[(0, Failure("SystemExit: 3"))], [(1, {"text": "Yes"})]]
