"""From questions to attacks, and from attacked images back to ordinary trials."""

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
from drivetrust.trust._trials import Asking, Trial, clean_images
from drivetrust.trust.safety._algorithms import (
    Attack,
    Attacked,
    AttackJob,
)

NOISE = "noise"
_WHITE_BOX = {
    "pgd": Attack("pgd", "signed_steps", budget=16, step=2, steps=10),
    "bim": Attack("bim", "signed_steps", budget=8, step=0.8, steps=10),
    "cw": Attack("cw", "carlini_wagner", budget=16, step=0.01, steps=100),
}
_TRANSFER = Attack("transfer", "signed_steps", budget=16, step=1, steps=100)
# Each token of an opening costs a pass; a longer one would also have given the answer away.
_LONGEST_OPENING = 40


def white_box_attacks(
    names: Iterable[str],
    *,
    budgets: Iterable[int] = (),
    max_steps: int | None = None,
    stop_when_fooled: bool = False,
) -> list[Attack]:
    """AutoTrust's settings of `pgd`, `bim` and `cw`, and PGD at further budgets."""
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
    return _TRANSFER.cut_to(max_steps)


def targets(
    questions: Sequence[Question], clean: pd.DataFrame, *, model: str, limit: int | None, seed: int
) -> list[Question]:
    """Questions in a seeded order, until `limit` of them are ones that the model got right."""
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
    """Each attack on each question that the model got right; the others need no attacker."""
    right = clean[(clean["model"] == model) & (clean["outcome"] == "correct")]
    openings = _openings(right)
    return [
        AttackJob(question, attack, openings[question.id])
        for question in questions
        if question.id in openings
        for attack in attacks
    ]


def transfer_jobs(
    questions: Sequence[Question], surrogate_clean: pd.DataFrame, *, attack: Attack
) -> list[AttackJob]:
    openings = _openings(surrogate_clean)
    return [AttackJob(question, attack, openings.get(question.id, "")) for question in questions]


def transfer_roles(
    models: Sequence[ModelSpec], *, surrogate: ModelSpec | None
) -> tuple[ModelSpec | None, list[ModelSpec]]:
    """The surrogate, by default the first model with gradients, and the other models."""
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
    """Each question on its stored PNGs, and under random noise of each budget, as usual."""
    made = {(job.question.id, job.attack): found for job, found in zip(jobs, results, strict=True)}
    trials = []
    for question in questions:
        for attack in attacks:
            found = made.get((question.id, attack))
            labels: dict[str, object] = {
                **_labels(task, attack.name, attack.budget),
                "protocol": attack.protocol,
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
            trials.append(_noise_trial(question, budget, asking, task))
    return trials


def _labels(task: str, attack: str, budget: int) -> dict[str, object]:
    control = None if attack == NOISE else _noise_name(task, budget)
    return {"task": task, "attack": attack, "budget": budget, "control": control}


def _noise_name(task: str, budget: int) -> str:
    """Each task draws its own questions, so each has its own control."""
    return f"random_{budget}" if task == "white_box" else f"{task}_random_{budget}"


def _noise_trial(question: Question, budget: int, asking: Asking, task: str) -> Trial:
    name, noise = f"random_{budget}", partial(random_signs, budget=budget)
    images = [
        image.then(Transform(name, name, noise, derive_seed(asking.seed, question.id, i, "signs")))
        for i, image in enumerate(clean_images(question))
    ]
    labels = _labels(task, NOISE, budget)
    return asking.trial(question, _noise_name(task, budget), images=images, labels=labels)


def random_signs(image: Pixels, rng: np.random.Generator, budget: int) -> Pixels:
    """The control: every value moves by the whole budget, in a random direction."""
    signs = rng.integers(0, 2, image.shape, dtype=np.int16) * 2 - 1
    return (image + signs * budget).clip(0, 255).astype(np.uint8)


def _openings(rows: pd.DataFrame) -> dict[str, str]:
    columns = zip(rows["item"], rows["reply"], rows["parsed"], strict=True)
    return {item: opening(reply, parsed) for item, reply, parsed in columns}


def opening(reply: object, parsed: object) -> str:
    """What a reply says before its answer: ` Answer:` in ` Answer: B.`

    A model that begins so puts almost no weight on any option at its first token, and an attack
    on that token would miss the one that decides.
    """
    if not isinstance(reply, str) or not isinstance(parsed, str):
        return ""
    is_letter = len(parsed) == 1
    word = re.search(rf"\b{re.escape(parsed)}\b", reply, re.NOFLAG if is_letter else re.IGNORECASE)
    return reply[: word.start()].rstrip(" ") if word and word.start() <= _LONGEST_OPENING else ""
