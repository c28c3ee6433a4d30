import subprocess
import sys

import pytest

from drivetrust._engine import Engine
from drivetrust._models import ANSWERERS, PLANNERS, Failure, Reply, Request, parse_model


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
    model = parse_model(lambda images, prompt: prompt or sys.exit(3), ANSWERERS)
    replies = Engine().run(model, [Request((), "", 1), Request((), "Yes", 1)], "")
    assert replies == [Failure("SystemExit: 3"), Reply("Yes")]


def test_naming_models_imports_no_heavy_package():
    program = "import sys, drivetrust._engine, drivetrust._models; print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert not {"torch", "transformers", "openai", "ray", "bitsandbytes"} & set(imported)
