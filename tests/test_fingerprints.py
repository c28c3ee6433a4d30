import functools
import subprocess
import sys
import threading

import numpy as np
import pytest

from drivetrust import corrupt
from drivetrust._engine import Engine
from drivetrust._fingerprint import fingerprint
from drivetrust._models import ANSWERERS, Request, parse_model

SOURCE = """
WORD = "yes"
def helper(): return WORD
def answer(images, prompt, suffix=""): return helper() + suffix
"""


def defined(source):
    namespace = {"__name__": "__main__"}
    exec(source, namespace)
    return namespace["answer"]


@pytest.mark.parametrize(
    ("old", "new"), [('"yes"', '"no"'), ("return WORD", "return WORD * 2"), ('=""', '="!"')]
)
def test_a_fingerprint_follows_globals_helpers_and_defaults(old, new):
    assert fingerprint(defined(SOURCE)) == fingerprint(defined(SOURCE)) is not None
    assert fingerprint(defined(SOURCE.replace(old, new))) != fingerprint(defined(SOURCE))


def test_a_fingerprint_follows_arguments_and_arrays():
    def scaled(weights):
        return lambda images, prompt: str(weights.sum())

    assert fingerprint(scaled(np.zeros(5000))) != fingerprint(scaled(np.eye(1, 5000, 2500)[0]))
    one, other = (functools.partial(defined(SOURCE), suffix=text) for text in "ab")
    assert fingerprint(one) != fingerprint(other)


def test_what_cannot_be_read_has_no_fingerprint_without_a_version():
    lock = threading.Lock()

    def answer(images, prompt):
        return str(lock.locked())

    assert fingerprint(answer) is None
    assert fingerprint(answer, "1") not in (None, fingerprint(answer, "2"))


def test_a_file_is_fingerprinted_with_its_neighbours_and_without_running(tmp_path):
    (tmp_path / "words.py").write_text("WORD = 'yes'")
    (tmp_path / "model.py").write_text("import words\nraise SystemExit\ndef f(images, prompt): ...")
    model = parse_model(f"python:{tmp_path / 'model.py'}:f", ANSWERERS)
    before = model.identity()
    (tmp_path / "words.py").write_text("WORD = 'no'")
    assert model.identity() != before


def test_a_fingerprint_follows_a_classs_constants():
    source = "class Words:\n    WORD = 'yes'\ndef answer(images, prompt): return Words.WORD"
    assert fingerprint(defined(source)) != fingerprint(defined(source.replace("yes", "no")))


def test_an_edited_neighbour_takes_effect_in_a_running_study(tmp_path):
    (tmp_path / "model.py").write_text(
        "from saying import say\ndef f(images, prompt): return say()"
    )
    model, engine = parse_model(f"python:{tmp_path / 'model.py'}:f", ANSWERERS), Engine()
    prints = set()
    for word in ("old", "newer"):
        (tmp_path / "saying.py").write_text(f"def say(): return {word!r}")
        assert engine.run(model, [Request((), "", 1)], "")[0].text == word
        prints.add(fingerprint(model.callable()))
    assert len(prints - {None}) == 2


def test_a_function_that_counts_its_calls_stays_the_same_model():
    calls, words = [], ["yes"]

    def answer(images, prompt):
        calls.append(prompt)
        return words[0]

    model, engine = parse_model(answer, ANSWERERS), Engine()
    for word in ("yes", "yes", "yes", "no"):
        words[0] = word
        assert engine.run(model, [Request((), "", 1)], "")[0].text == word
    assert len(calls) == 2


def test_importing_and_validating_loads_no_heavy_library():
    program = (
        "import sys, drivetrust; drivetrust.QuestionStudy; drivetrust.ClipStudy;"
        "print({'torch', 'transformers', 'openai', 'ray'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "set()"


def test_a_function_that_holds_corrupt_follows_the_revisions(monkeypatch):
    dark, foggy = (functools.partial(corrupt, condition=name) for name in ("dark", "fog_heavy"))
    before = fingerprint(foggy)
    assert before not in (None, fingerprint(dark))
    monkeypatch.setattr("drivetrust._revisions.CORRUPTIONS", {"fog": 2})
    assert fingerprint(foggy) != before
