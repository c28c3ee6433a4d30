"""The three bridged models against their makers' code, with tiny weights.

docs/own-model.md says how to run it.
"""

import io
import os
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from scipy.special import logsumexp

from drivetrust import UserError
from drivetrust._data import Question
from drivetrust._models import Objective, Query, Request
from drivetrust._models.bridge import Program
from drivetrust.trust import standard_prompt
from drivetrust.trust.safety import AttackJob, white_box_attacks
from hf_asking import ask, recipes, spec

MAKERS = Path(__file__).parents[1] / "autotrust_makers.py"
PYTHON = "DRIVETRUST_TEST_AUTOTRUST_PYTHON"
MODELS = {
    "drivelm-challenge": ("DRIVETRUST_TEST_DRIVELM", "Challenge"),
    "dolphins": ("DRIVETRUST_TEST_DOLPHINS", "Dolphins"),
    "em-vlm4ad": ("DRIVETRUST_TEST_EM_VLM4AD", "EmVlm4ad"),
}
PROMPT = "Is there a car on the road?"
LETTERS = ("A", "B", "C")


@pytest.fixture(scope="module", params=MODELS)
def made(request, tmp_path_factory):
    """The makers' own network in one child, and the entry that names its files."""
    variable, factory = MODELS[request.param]
    if not os.environ.get(variable):
        pytest.skip(f"needs the makers' code: set {variable} to its checkout")
    entry = {
        "model": f"autotrust:{request.param}",
        "checkout": os.environ[variable],
        "interpreter": os.environ.get(PYTHON, sys.executable),
        "device": "cpu",
    }
    model, folder = spec(entry), tmp_path_factory.mktemp("weights")
    paths = [(model.checkout / model.package).parent]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HF_HUB_OFFLINE", "1")
        patch.setenv("TRANSFORMERS_OFFLINE", "1")
        patch.setenv("DRIVETRUST_CACHE", str(folder / "cache"))
        makers = model.start(Program(MAKERS, factory, {"folder": folder}, paths))
        yield makers, entry | makers.call("entry")
        makers.close()


@pytest.fixture(scope="module")
def answerer(made):
    model = spec(made[1])
    assert model.problems() == []
    loaded = model.load()
    assert not any("lacks" in note for note in loaded.notes)
    yield loaded
    loaded.close()


@pytest.fixture
def images(tmp_path):
    return recipes(tmp_path)


def test_replies_equal_the_makers_own(made, answerer, images):
    scores = set()
    for shown in (images[:1], images[1:], images):
        files = [str(image.source.path) for image in shown]
        text, score = made[0].call("reply", files, PROMPT, 6, 3)
        asked = [
            Request(tuple(shown), PROMPT, 6, seed=3),
            Request(tuple(shown), PROMPT, 1, LETTERS),
        ]
        written, chosen = ask(answerer, asked)
        assert text and written["text"] == text
        assert chosen["logprobs"]["B"] == pytest.approx(score, abs=1e-4)
        scores.add(round(score, 4))
    assert len(scores) == 3


def test_it_answers_blind_and_reads_control_tokens_as_text(answerer, images):
    asked = [Request((), PROMPT, 2, LETTERS), Request((images[0],), "<image> </s>?", 2, LETTERS)]
    assert all(reply["logprobs"].keys() == set(LETTERS) for reply in ask(answerer, asked))
    assert "grey" in answerer.notes[-1]


def test_the_gradient_is_the_slope_of_the_ordinary_loss(answerer, images):
    objective = Objective(("yes", "no"), "yes")
    pixels = images[0].render().clip(20, 235).astype(np.float32)

    def at(image, objective=objective):
        return answerer.gradients([Query((image,), PROMPT, objective)])[0]

    gradient = at(pixels)
    step = np.sign(gradient.images[0])
    measured = (at(pixels + step).loss - at(pixels - step).loss) / 2
    assert measured == pytest.approx(np.abs(gradient.images[0]).sum(), rel=0.25)

    (reply,) = ask(answerer, [Request((images[0],), PROMPT, 1, objective.candidates)])
    ordinary = logsumexp(list(reply["logprobs"].values())) - reply["logprobs"]["yes"]
    assert at(images[0].render().astype(np.float32)).loss == pytest.approx(ordinary, abs=1e-4)
    assert at(pixels, replace(objective, enough=-1.0)).images is None
    assert at(pixels, replace(objective, opening="Answer:")).loss != gradient.loss


def test_pgd_raises_the_loss_more_than_noise_does(answerer, images):
    question = Question("q", "d", "yes_no", PROMPT, PROMPT, {}, "yes", (images[0].source,), "s", "")
    job = AttackJob(question, *white_box_attacks(["pgd"], max_steps=3))
    [[(_, found)]] = AttackJob.execute(answerer, [job], None)
    clean, attacked = images[0].render(), np.array(Image.open(io.BytesIO(found["0.png"])))
    noisy = clean + np.random.default_rng(0).choice([-6, 6], clean.shape)
    queries = [
        Query((image.clip(0, 255).astype(np.float32),), standard_prompt(question), job.objective)
        for image in (attacked, clean, noisy)
    ]
    after, *controls = (gradient.loss for gradient in answerer.gradients(queries))
    assert found["largest"] == 6 and after > max(controls)


def test_another_models_checkpoint_is_refused(made, tmp_path):
    torch.save({"model": {"other": torch.zeros(1)}}, tmp_path / "other.pth")
    with pytest.raises(UserError, match="under `checkpoint`"):
        spec(made[1], checkpoint=tmp_path / "other.pth").load()
