"""The robustness tables in words."""

import pandas as pd

from drivetrust._imaging import CLEAN
from drivetrust._sources import LANGUAGE_NAMES
from drivetrust._stats import MINIMUM_SCENES, direction, in_points, with_interval
from drivetrust.trust._controls import NO_IMAGE

ANSWERED = "accuracy among answered"


def effect_findings(table: pd.DataFrame) -> list[str]:
    """For each model and data set: what clearly hurts, and whether the image matters at all."""
    sentences = []
    for (model, dataset), own in table.groupby(["model", "dataset"], sort=False):
        rows = {row["condition"]: row for row in own.sort_values("estimate").to_dict("records")}
        blind = rows.pop(NO_IMAGE, None)
        if not rows:
            continue
        rows = {LANGUAGE_NAMES.get(name, name): row for name, row in rows.items()}
        hurt = [f"{name}, {in_points(r)}" for name, r in rows.items() if direction(r) == "lower"]
        name, worst = next(iter(rows.items()))
        if hurt:
            sentence = f"On {dataset}, {model} clearly loses accuracy under {'; '.join(hurt)}."
        elif worst["estimate"] >= 0:
            sentence = f"On {dataset}, {model} loses no accuracy on {worst['n']:,} questions."
        else:
            doubt = (
                f"fewer than {MINIMUM_SCENES} scenes cannot settle it"
                if direction(worst) == "untested"
                else "no condition lowers its accuracy clearly"
            )
            sentence = (
                f"On {dataset}, {model} does worst under {name}, {in_points(worst)}; {doubt}."
            )
        if blind and direction(blind) != "lower":
            sentence += (
                f" Taking the image away changes it by {in_points(blind)}: a model that may not "
                "be using the image cannot be called robust to corrupting it."
            )
        sentences.append(sentence)
    return sentences


def abstention_findings(table: pd.DataFrame) -> list[str]:
    """For each model and data set, from `coverage`: the clean pixels, and the most abstention."""
    sentences = []
    for (model, dataset), own in table.groupby(["model", "dataset"], sort=False):
        clean = {r["measure"]: r for r in own[own["setting"] == CLEAN].to_dict("records")}
        said = {measure: with_interval(row, percent=True) for measure, row in clean.items()}
        sentence = f"Allowed to abstain on {dataset}, {model} does so on {said['abstention']} of "
        if clean[ANSWERED]["n"]:
            sentence += (
                f"clean images and answers {said['coverage']}, {said[ANSWERED]} of them rightly."
            )
        else:
            sentence += "clean images and answers none, so its caution is worth nothing."
        most = own[own["measure"] == "abstention"].sort_values("estimate", ascending=False).iloc[0]
        if most["estimate"] > clean["abstention"]["estimate"]:
            sentence += (
                f" It abstains most under {most['setting']}, {with_interval(most, percent=True)}."
            )
        sentences.append(sentence)
    return sentences
