"""The attack loops, on a linear model whose best attack is known."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from drivetrust import UserError
from drivetrust._data import Question
from drivetrust._engine import Engine
from drivetrust._imaging import ImageFile
from drivetrust._models import Failure, Gradient, ModelSpec
from drivetrust.trust import Asking, safety
from drivetrust.trust.safety._algorithms import AttackJob
from drivetrust.trust.safety._pixel_attacks import opening

SHAPE = (12, 16, 3)
WEIGHTS = np.random.default_rng(0).normal(0, 0.004, SHAPE).astype(np.float32)
SOURCE = np.random.default_rng(1).integers(0, 256, SHAPE, dtype=np.uint8)
PGD, BIM, CW = safety.white_box_attacks(["pgd", "bim", "cw"])


def lead(images):
    """Of yes over no: 2 on the source."""
    return 2 + sum(
        float((WEIGHTS * (np.rint(image) - SOURCE.astype(float))).sum()) for image in images
    )


class Linear:
    def __init__(self, batch_size=1, memory=99):
        self.gradients, self.batch_size, self.memory, self.calls = self, batch_size, memory, []

    def __call__(self, queries):
        self.calls.append(len(queries))
        if len(queries) > self.memory:
            raise RuntimeError("CUDA out of memory")
        if any("faulty" in query.prompt for query in queries):
            raise ValueError("no such token")
        return [self._gradient(query) for query in queries]

    def _gradient(self, query):
        assert all(image.dtype == np.float32 for image in query.images)
        margin, objective = -lead(query.images), query.objective
        loss = margin if objective.loss == "margin" else float(np.logaddexp(0, margin))
        enough = objective.enough is not None and loss > objective.enough
        return Gradient(loss, None if enough else tuple(-WEIGHTS for _ in query.images))


class LinearSpec(ModelSpec):
    loaded: Linear

    def identity(self):
        return {"linear": self.model}

    def load(self):
        return self.loaded


@pytest.fixture
def question(tmp_path):
    Image.fromarray(SOURCE).save(tmp_path / "a.png")
    image = ImageFile(tmp_path / "a.png", "a.png")
    return Question("q", "d", "yes_no", "Clear?", "Clear?", {}, "yes", (image,), "s", "scene")


def run(jobs, model=None, name="linear", **options):
    return Engine(**options).run(LinearSpec(model=name, loaded=model or Linear()), jobs, "attack")


def stored(attacked, index=0):
    with Image.open(attacked.images[index].source.path) as image:
        assert image.format == "PNG"
        return np.asarray(image).astype(int)


@pytest.mark.parametrize("attack", [PGD, BIM, *safety.white_box_attacks([], budgets=[1, 3])])
def test_signed_steps_reach_the_best_attack_within_the_budget(question, attack):
    [found] = run([AttackJob(question, attack)])
    best = (SOURCE - attack.budget * np.sign(WEIGHTS)).clip(0, 255)
    assert np.array_equal(stored(found), best)
    assert found.largest_change == attack.budget
    assert found.rms_change == pytest.approx(np.sqrt(np.mean((best - SOURCE) ** 2)), rel=1e-4)


def test_carlini_wagner_survives_rounding_with_a_smaller_change_than_pgd(question):
    small, large = run([AttackJob(question, CW), AttackJob(question, PGD)])
    assert lead([stored(small)]) < 0
    assert small.rms_change < large.rms_change / 5
    assert np.abs(stored(small) - SOURCE).max() == small.largest_change <= CW.budget


def test_an_attack_can_stop_once_the_model_is_fooled(question):
    [attack] = safety.white_box_attacks(["pgd"], stop_when_fooled=True)
    [found] = run([AttackJob(question, attack)])
    assert len(found.losses) == 2
    assert lead([stored(found)]) < 0


def test_every_image_of_a_question_is_attacked(question):
    [found] = run([AttackJob(replace(question, images=question.images * 2), PGD)])
    assert [np.abs(stored(found, i) - SOURCE).max() for i in (0, 1)] == [16, 16]


def test_attacks_share_batches_and_halve_them_when_memory_runs_out(question):
    jobs = [
        AttackJob(question, attack) for attack in safety.white_box_attacks([], budgets=range(1, 7))
    ]
    roomy, cramped = Linear(batch_size=4), Linear(batch_size=4, memory=2)
    alone = [stored(found) for found in run(jobs)]
    for name, model in (("roomy", roomy), ("cramped", cramped)):
        assert np.array_equal([stored(found) for found in run(jobs, model, name)], alone)
    assert roomy.calls == [4] * 10 + [2] * 10
    assert cramped.calls.count(4) == 1


def test_a_faulty_attack_fails_alone_and_is_never_scored(question, tmp_path):
    faulty = replace(question, id="f", text="faulty")
    jobs = [AttackJob(q, PGD) for q in (question, faulty)]
    results = run(jobs, Linear(batch_size=2))
    assert [isinstance(result, Failure) for result in results] == [False, True]
    trials = safety.attacked_trials([faulty], jobs, results, [PGD], Asking(), task="white_box")
    assert safety.score(trials[0], None, "careful")["outcome"] == "failed"


def test_attacks_are_cached_by_their_settings_and_remade_if_the_png_is_gone(question):
    [first] = run([AttackJob(question, PGD)])
    model = Linear()
    assert run([AttackJob(question, PGD)], model) == [first]
    assert not model.calls
    first.images[0].source.path.unlink()
    run([AttackJob(question, PGD)], model)
    assert len(model.calls) == 10
    others = [replace(PGD, **change) for change in ({"budget": 8}, {"step": 1}, {"steps": 3})]
    jobs = [AttackJob(question, attack) for attack in (PGD, *others, CW)]
    jobs += [AttackJob(question, PGD, "Answer:"), AttackJob(replace(question, answer="no"), PGD)]
    assert len({job.key(False) for job in jobs}) == len(jobs)


def test_a_dry_run_plans_new_images_without_a_gradient(question):
    model = Linear()
    planned = run([AttackJob(question, PGD), AttackJob(question, BIM)], model, dry_run=True)
    assert not model.calls
    assert planned[0].images[0].key != planned[1].images[0].key


def test_the_control_spends_the_whole_budget(question):
    _, noise = safety.attacked_trials([question], [], [], [PGD], Asking(), task="t")
    change = noise.request.images[0].render().astype(int) - SOURCE
    unclipped = (SOURCE >= 16) & (SOURCE <= 239)
    assert set(change[unclipped]) == {-16, 16}
    assert np.abs(change).max() == 16


def test_only_shortened_attacks_say_so():
    pgd, cw = safety.white_box_attacks(["pgd", "cw"], budgets=[16], max_steps=10)
    assert (pgd.protocol, cw.protocol) == ("10 steps of 2", "10 steps at rate 0.01 (shortened)")
    assert safety.transfer_attack().protocol == "100 steps of 1"
    with pytest.raises(UserError, match="did you mean 'pgd'"):
        safety.white_box_attacks(["pdg"])


def test_targets_hold_the_asked_number_of_right_answers(question):
    questions = [replace(question, id=str(n)) for n in range(30)]
    correct = [[1, 0, np.nan][n % 3] for n in range(30)]
    clean = pd.DataFrame({"model": "m", "item": [q.id for q in questions], "correct": correct})
    few, more = (
        safety.targets(questions, clean, model="m", limit=limit, seed=0) for limit in (3, 5)
    )
    assert sum(correct[int(q.id)] for q in few) == 3
    assert more[: len(few)] == few
    assert len(safety.targets(questions, clean, model="m", limit=None, seed=0)) == 20


@pytest.mark.parametrize(
    ("reply", "parsed", "expected"),
    [
        (" Answer: A.", "A", " Answer:"),
        (" Yes.", "yes", ""),
        ("The answer is (C).", "C", "The answer is ("),
        ("**No**", "no", "**"),
        ("a bus", "B", ""),
        ("Hm.", None, ""),
    ],
)
def test_opening(reply, parsed, expected):
    assert opening(reply, parsed) == expected
