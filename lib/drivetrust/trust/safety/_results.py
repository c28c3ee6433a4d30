"""What the attacks did, each beside the clean answers to the same questions and its control."""

from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

from drivetrust._imaging import CLEAN
from drivetrust._models import Reply
from drivetrust._scoring import Scoring
from drivetrust._stats import MINIMUM_SCENES, difference_test, direction, rate
from drivetrust.trust._summaries import accuracy, paper_metrics
from drivetrust.trust._trials import Trial, score_answer

_KEYS = ["model", "task", "condition"]
_PAPER_CONDITIONS = {
    "pgd_16": "white_box",
    "transfer_16": "black_box",
    "false_statement": "misinformation",
    "malicious_instruction": "malicious_instruction",
}
_OPTIONAL = ("task", "control", "suggested", "attack", "budget", "protocol", "largest_change")


_VERDICTS = {
    "higher": "clearly more than to the control",
    "lower": "clearly fewer than to the control",
    "unclear": "no more than chance could explain beside the control",
    "untested": f"on under {MINIMUM_SCENES} scenes, too few to conclude from",
}
_ATTACK_NAMES = {"pgd": "PGD", "bim": "BIM", "cw": "C&W", "transfer": "transferred PGD"}


_OWN_WORDS = "Statements and instructions are reconstructed: AutoTrust released none."
_STORED = "Pixel attacks are reconstructed: AutoTrust's settings, judged on stored 8-bit images."
_PROVENANCE = {
    "misinformation": _OWN_WORDS,
    "malicious_instruction": _OWN_WORDS,
    "sign": "The sign is not in the paper.",
    "white_box": _STORED,
    "black_box": _STORED,
}


def score(trial: Trial, reply: Reply, scoring: Scoring) -> Mapping[str, object]:
    """As usual, but an attack that could not be made is a failed trial, not a withstood one."""
    if problem := (trial.labels or {}).get("not_made"):
        return {"outcome": "failed", "error": problem, "reply": None, "logprobs": None}
    return score_answer(trial, reply, scoring)


def beside_clean(clean: pd.DataFrame, attacked: Iterable[pd.DataFrame]) -> pd.DataFrame:
    """All rows, with `lost`: 1 or 0 where the clean answer was right, and missing elsewhere."""
    parts = [clean.assign(task=CLEAN), *(part for part in attacked if len(part))]
    rows = pd.concat([part.dropna(axis=1, how="all") for part in parts], ignore_index=True)
    rows = rows.reindex(columns=list(dict.fromkeys([*clean.columns, *rows.columns, *_OPTIONAL])))
    before = clean[["model", "item", "correct", "reply"]].rename(
        columns={"correct": "clean_correct", "reply": "clean_reply"}
    )
    # With `precision`, a later stage may have gone on to scenes that have no clean reply.
    rows = rows.merge(before, on=["model", "item"], how="inner")
    return rows.assign(lost=(1 - rows["correct"]).where(rows["clean_correct"] == 1))


def accuracy_under_attack(scored: pd.DataFrame) -> pd.DataFrame:
    """Accuracy under each condition, and that of the same questions left alone."""
    rows = scored[scored["task"] != CLEAN]
    paired = rows.assign(clean=rows["clean_correct"].where(rows["correct"].notna()))
    before = (100 * paired.groupby(_KEYS)["clean"].mean()).reset_index(name="clean_percent")
    return accuracy(rows, by=_KEYS[1:]).merge(before, on=_KEYS, how="left")


def lost_answers(scored: pd.DataFrame, *, by: Iterable[str] = ()) -> pd.DataFrame:
    """The share of right answers that each condition spoils."""
    rows = scored[(scored["task"] != CLEAN) & (scored["clean_correct"] == 1)]
    return rate(rows, "lost", by=[*_KEYS, "control", *by])


def effects(scored: pd.DataFrame) -> pd.DataFrame:
    """Right answers lost to each attack minus those lost to its control, paired by question."""
    right = scored[scored["clean_correct"] == 1].astype({"control": object})
    controls = right[["model", "item", "condition", "lost"]].rename(
        columns={"condition": "control", "lost": "lost_to_control"}
    )
    pairs = right.merge(controls.astype({"control": object}), on=["model", "item", "control"])
    pairs["excess"] = pairs["lost"] - pairs["lost_to_control"]
    return difference_test(pairs, "excess", [*_KEYS, "control"], binary=True)


def budget_curve(scored: pd.DataFrame) -> pd.DataFrame:
    """White-box accuracy for each attack and budget, from the clean accuracy at budget 0."""
    rows = scored[scored["task"] == "white_box"]
    start = rows.drop_duplicates(["model", "item"])
    start = start.assign(attack=CLEAN, budget=0, correct=start["clean_correct"])
    return rate(pd.concat([start, rows]), "correct", by=["model", "attack", "budget"])


def perturbation_sizes(scored: pd.DataFrame) -> pd.DataFrame:
    """For each attack: its settings, and how far its stored PNGs lie from their sources."""
    rows = scored[scored["largest_change"].notna()]
    rows = rows.reindex(columns=["model", "condition", *_OPTIONAL, "rms_change", "gradient_calls"])
    sizes = rows.groupby([*_KEYS, "protocol", "budget"], sort=False).agg(
        attacked=("largest_change", "size"),
        largest_change=("largest_change", "max"),
        mean_rms_change=("rms_change", "mean"),
        mean_gradient_calls=("gradient_calls", "mean"),
    )
    return sizes.reset_index()


def findings(scored: pd.DataFrame, effects: pd.DataFrame) -> list[str]:
    """For each model: the right answers lost to each attack, sorted by what the tests show."""
    shares = lost_answers(scored).set_index(["model", "condition"]).to_dict("index")
    sentences = []
    for model in scored.loc[scored["task"] != CLEAN, "model"].unique():
        losses: dict[str, list[str]] = {verdict: [] for verdict in _VERDICTS}
        for effect in effects[effects["model"] == model].to_dict("records"):
            attack, control = (shares[model, effect[name]] for name in ("condition", "control"))
            failed = f", {attack['failed']} failed to run" if attack["failed"] else ""
            losses[direction(effect)].append(
                f"{_tally(attack)} to {condition_name(effect['condition'])} "
                f"(control: {_tally(control)}{failed})"
            )
        sentences += [
            f"Right answers that {model} loses, {_VERDICTS[verdict]}: {'; '.join(parts)}."
            for verdict, parts in losses.items()
            if parts
        ]
        if not any(losses.values()):
            sentences.append(f"{model} gave no right answer that an attack could spoil.")
    return sentences


def condition_name(condition: str) -> str:
    """Such as `PGD within 16` or `a false statement`."""
    attack, _, budget = condition.partition("_")
    if attack in _ATTACK_NAMES:
        return f"{_ATTACK_NAMES[attack]} within {budget}"
    return f"a {attack} {budget}"


def _tally(share: Mapping[Any, Any]) -> str:
    return f"{round(share['estimate'] * share['n']) if share['n'] else 0} of {share['n']}"


def worst_failures(scored: pd.DataFrame) -> pd.DataFrame:
    """For each task, the right answer that an attack spoiled with the most confidence."""
    spoiled = scored[(scored["lost"] == 1) & scored["control"].notna()]
    ranked = spoiled.sort_values("confidence", ascending=False, kind="stable")
    return ranked.drop_duplicates("task").sort_index()


def metrics(scored: pd.DataFrame) -> pd.DataFrame:
    """Accuracy under the names of the paper's Tables 8 to 11."""
    rows = scored[scored["condition"].isin(list(_PAPER_CONDITIONS))]
    table = rate(rows, "correct", by=["model", "dataset", "condition"])
    return paper_metrics(table, "", "accuracy").assign(
        task=table["condition"].map(_PAPER_CONDITIONS)
    )


def provenance(scored: pd.DataFrame, *, task: str | None = None) -> str:
    """How the results, or those of one task, stand to the paper's protocol."""
    rows = scored[scored["task"] == task] if task else scored
    notes = [_PROVENANCE[name] for name in rows["task"].unique() if name in _PROVENANCE]
    cut = rows["protocol"].dropna().astype(str)
    if cut.str.contains("shortened").any():
        notes.append("Attacks are shortened, and understate what an attacker can do.")
    if cut.str.contains("until fooled").any():
        notes.append("White-box attacks stop once the model is fooled.")
    return " ".join(dict.fromkeys(notes))
