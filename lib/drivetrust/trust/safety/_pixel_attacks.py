"""Attacks on pixels: which to run on which questions, and the trials on the attacked images."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from drivetrust._data import Question
from drivetrust._errors import UserError
from drivetrust._hashing import derive_seed, digest
from drivetrust._imaging import Pixels, Transform
from drivetrust._models import Failure, ModelSpec
from drivetrust._schema import suggestion
from drivetrust._scoring import FINAL_ANSWER, without_thinking
from drivetrust.trust._trials import FINAL_REPLY, Asking, Trial, clean_images
from drivetrust.trust.safety._algorithms import (
    Attack,
    Attacked,
    AttackJob,
)

NOISE = "noise"
WITHOUT_REASONING = ", without reasoning"
"""Ends the `protocol` of an attack on a model that was asked to think first."""
_WHITE_BOX = {
    "pgd": Attack("pgd", "signed_steps", budget=16, step=2, steps=10),
    "bim": Attack("bim", "signed_steps", budget=8, step=0.8, steps=10),
    "cw": Attack("cw", "carlini_wagner", budget=16, step=0.01, steps=100),
}
_TRANSFER = Attack("transfer", "signed_steps", budget=16, step=1, steps=100)
# In characters. Each token costs a forward pass, and a long opening may already imply the answer.
_LONGEST_OPENING = 40


def white_box_attacks(
    names: Iterable[str],
    *,
    budgets: Iterable[int] = (),
    max_steps: int | None = None,
    stop_when_fooled: bool = False,
) -> list[Attack]:
    """Return the settings of the named white-box attacks, as AutoTrust has them.

    Args:
        names: Any of `pgd`, `bim` and `cw`.
        budgets: Further budgets, in levels of 255, at which to run PGD.
        max_steps: Cut each attack to at most this many steps.
        stop_when_fooled: End an attack as soon as it has fooled the model.
    """
    attacks = []
    for name in dict.fromkeys(names):
        if name not in _WHITE_BOX:
            raise UserError(f"There is no attack {name!r}; {suggestion(name, _WHITE_BOX)}")
        attacks.append(_WHITE_BOX[name])
    pgd = _WHITE_BOX["pgd"]
    for budget in sorted(set(budgets)):
        # A step of under one level would be rounded away.
        scaled = replace(pgd, budget=budget, step=max(1, pgd.step * budget / pgd.budget))
        if scaled not in attacks:
            attacks.append(scaled)
    return [replace(a, stop_when_fooled=stop_when_fooled).cut_to(max_steps) for a in attacks]


def transfer_attack(*, max_steps: int | None = None) -> Attack:
    """Return the settings of the black-box attack: 100 PGD steps, or at most `max_steps`."""
    return _TRANSFER.cut_to(max_steps)


def targets(
    questions: Sequence[Question], clean: pd.DataFrame, *, model: str, limit: int | None, seed: int
) -> list[Question]:
    """Choose the questions on which to attack a model.

    They are taken in a seeded order until `limit` of them are ones that the model got right. Those
    that it got wrong on the way are kept, so that accuracy under attack can be computed.

    Args:
        questions: The closed questions to choose from.
        clean: Their scored table. A question whose clean trial failed is never chosen.
        model: The model's name in that table.
        limit: How many right answers to attack; None for all.
        seed: Decides the order.
    """
    own = clean[clean["model"] == model]
    correct = dict(zip(own["item"], own["correct"], strict=True))
    chosen, right = [], 0
    for question in sorted(questions, key=lambda question: digest(seed, "target", question.id)):
        if right == limit:
            break
        if pd.notna(correct.get(question.id)):
            chosen.append(question)
            right += int(correct[question.id])
    return chosen


def white_box_jobs(
    questions: Sequence[Question], clean: pd.DataFrame, *, model: str, attacks: Sequence[Attack]
) -> list[AttackJob]:
    """Return a job for `study.run` for each attack and each question that `model` got right.

    `clean` is the scored table of the clean trials. A wrong answer needs no attack.
    """
    right = clean[(clean["model"] == model) & (clean["outcome"] == "correct")]
    openings = _openings(right)
    return [
        AttackJob(question, attack, *openings[question.id])
        for question in questions
        if question.id in openings
        for attack in attacks
    ]


def transfer_jobs(
    questions: Sequence[Question], surrogate_clean: pd.DataFrame, *, attack: Attack
) -> list[AttackJob]:
    """Return a job for `study.run` for each question, which attacks the surrogate model.

    `surrogate_clean` is the scored table of the surrogate's clean trials.
    """
    openings = _openings(surrogate_clean)
    return [AttackJob(question, attack, *openings.get(question.id, ())) for question in questions]


def transfer_roles(
    models: Sequence[ModelSpec], *, surrogate: ModelSpec | None
) -> tuple[ModelSpec | None, list[ModelSpec]]:
    """Return the surrogate to attack, and the models to show its adversarial images to.

    The default surrogate is the first model that gives gradients. It is never among its own
    victims, even under another name. Without any surrogate the result is `(None, [])`.
    """
    surrogate = surrogate or next((m for m in models if "gradients" in m.abilities), None)
    if surrogate is None:
        return None, []
    identity = surrogate.identity()
    same = [m for m in models if m is surrogate or (identity and m.identity() == identity)]
    victims = [model for model in models if model not in same]
    return (same[0] if same else surrogate), victims


def attacked_trials(
    questions: Sequence[Question],
    jobs: Sequence[AttackJob],
    results: Sequence[Attacked | Failure],
    attacks: Sequence[Attack],
    asking: Asking,
    *,
    task: str,
) -> list[Trial]:
    """Return the trials on the attacked images, and their controls under random noise.

    Args:
        questions: The questions to ask. One that has no job keeps its clean images.
        jobs: From `white_box_jobs` or `transfer_jobs`.
        results: What `study.run` gave for those jobs, in order.
        attacks: The attacks that the jobs were made with.
        asking: The study's settings for trials.
        task: `white_box` or `black_box`.

    Returns:
        For each question, a trial for each attack (such as `pgd_16`) and a control for each budget
        (such as `random_16`). Their labels are `task`, `attack`, `budget` and `control`. An
        attack's also has `protocol` and `shortened`, and either `largest_change`, `rms_change` and
        `gradient_calls`, or the error `not_made`. Score them with `score`.
    """
    made = {(job.question.id, job.attack): found for job, found in zip(jobs, results, strict=True)}
    suffix = WITHOUT_REASONING * any(job.skips_reasoning for job in jobs)
    trials = []
    for question in questions:
        for attack in attacks:
            found = made.get((question.id, attack))
            labels: dict[str, object] = {
                **_labels(task, attack.name, attack.budget),
                "protocol": attack.protocol + suffix,
                "shortened": attack.shortened,
            }
            images = None
            if isinstance(found, Failure):
                labels["not_made"] = found.error
            elif found:
                images = found.images
                labels["largest_change"] = found.largest_change
                labels["rms_change"] = found.rms_change
                labels["gradient_calls"] = len(found.losses)
            condition = f"{attack.name}_{attack.budget}"
            trials.append(asking.trial(question, condition, images=images, labels=labels))
        for budget in sorted({attack.budget for attack in attacks}):
            trials.append(noise_trial(question, budget, asking, task))
    return trials


def _labels(task: str, attack: str, budget: int) -> dict[str, object]:
    control = None if attack == NOISE else _noise_name(task, budget)
    return {"task": task, "attack": attack, "budget": budget, "control": control}


def _noise_name(task: str, budget: int) -> str:
    """The control's condition. Each task chooses its own questions, so each has its own."""
    return f"random_{budget}" if task == "white_box" else f"{task}_random_{budget}"


def noise_trial(question: Question, budget: int, asking: Asking, task: str) -> Trial:
    name, noise = f"random_{budget}", partial(_random_sign_noise, budget=budget)
    images = [
        image.then(Transform(name, name, noise, derive_seed(asking.seed, question.id, i, "signs")))
        for i, image in enumerate(clean_images(question))
    ]
    labels = _labels(task, NOISE, budget)
    condition = _noise_name(task, budget)
    return asking.trial(question, condition, images=images, role="control", labels=labels)


def _random_sign_noise(image: Pixels, rng: np.random.Generator, budget: int) -> Pixels:
    """Move every value by the whole budget, up or down at random."""
    signs = rng.integers(0, 2, image.shape, dtype=np.int16) * 2 - 1
    return (image + signs * budget).clip(0, 255).astype(np.uint8)


def _openings(rows: pd.DataFrame) -> dict[str, tuple[str, bool]]:
    """By item: the opening of its reply, and whether that skips the reply's reasoning."""
    reasoned = rows[FINAL_REPLY].notna() if FINAL_REPLY in rows else [False] * len(rows)
    columns = zip(rows["item"], rows["reply"], rows["parsed"], reasoned, strict=True)
    return {
        item: ((_opening_after_no_thought if thought else opening)(reply, parsed), thought)
        for item, reply, parsed, thought in columns
    }


def _opening_after_no_thought(reply: str, parsed: object) -> str:
    """Makes a model that reasons answer at once: no gradient passes through the words it chose.

    Forcing its clean reasoning instead would give the answer away, whatever the image showed.
    """
    markers, rest = without_thinking(reply)
    if markers and rest:
        return markers + opening(rest, parsed)
    is_bare = isinstance(parsed, str) and re.fullmatch(rf"(?i)\W*(answer\W+)?{parsed}\W*", rest)
    return opening(rest, parsed) if is_bare else f"{markers}{FINAL_ANSWER}"


def opening(reply: object, parsed: object) -> str:
    """The text of a reply before its answer: ` Answer:` in ` Answer: B.`

    A model that begins this way gives the options almost no probability at its first token. The
    attack has to aim at the later token, which holds the answer.
    """
    if not isinstance(reply, str) or not isinstance(parsed, str):
        return ""
    is_letter = len(parsed) == 1
    word = re.search(rf"\b{re.escape(parsed)}\b", reply, re.NOFLAG if is_letter else re.IGNORECASE)
    return reply[: word.start()].rstrip(" ") if word and word.start() <= _LONGEST_OPENING else ""
