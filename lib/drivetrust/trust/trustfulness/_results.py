"""The tables and findings of trustfulness: accuracy, uncertainty and open questions."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from drivetrust._data import Question, best_constant, meaning
from drivetrust._imaging import CLEAN
from drivetrust._plain_names import as_heading, under
from drivetrust._sources import QUESTION_TYPES
from drivetrust._stats import (
    HOLDS,
    MARGIN,
    UNDECIDED,
    WEAK,
    Estimate,
    Told,
    beside,
    described,
    in_points,
    mean,
    paired_difference,
    portion,
    rate,
    share_of,
    verdicts,
    why_undecided,
    with_interval,
)
from drivetrust.trust._summaries import AVERAGE, paper_metrics, with_average
from drivetrust.trust._trials import NO_IMAGE, final_replies

CONSTANT = "best_constant"


_CHECKS = {
    NO_IMAGE: "on using the image",
    "other_image": "on telling one scene from another",
    CONSTANT: "on beating the best constant answer",
}
_ROTATED = "rotated_options"
_SKILLS = {  # The check's name, its control, and what weak means.
    NO_IMAGE: ("Using the picture", "with no picture", "gains little or nothing from the picture"),
    "other_image": ("Telling scenes apart", "with a wrong picture", "barely tells scenes apart"),
    CONSTANT: (
        "Beating a fixed answer",
        "with one fixed answer",
        "does little or no better than a fixed answer",
    ),
}


def best_constants(questions: Sequence[Question]) -> pd.DataFrame:
    """Estimate the accuracy of the best fixed answer to each data set's closed questions.

    Returns:
        A row for each `dataset`, and for `avg` if there are several, with the fixed `answer` and
        the estimate columns (see `drivetrust.trust`).
    """
    rows = _constant_rows(questions)
    answers = rows.groupby("dataset")["answer"].first()
    table = rate(with_average(rows), "correct", by="dataset")
    table.insert(1, "answer", table["dataset"].map(answers).fillna("each set's own"))
    return table


def _constant_rows(questions: Sequence[Question]) -> pd.DataFrame:
    """Scored rows for a model that always gives its data set's best fixed answer."""
    rows = []
    for dataset in dict.fromkeys(question.dataset for question in questions):
        own = [q for q in questions if q.dataset == dataset and q.closed]
        best = best_constant(own).best
        rows += [(dataset, q.id, q.scene, q.scene_unit, best.answer, best.right[q.id]) for q in own]
    columns = ["dataset", "item", "scene", "scene_unit", "answer", "correct"]
    return pd.DataFrame(rows, columns=columns).astype({"correct": float}).assign(condition=CONSTANT)


def with_question_types(scored: pd.DataFrame) -> pd.DataFrame:
    """Return the scored table with a column `type`, such as `choice, count`, to group by.

    It joins the question's kind and its file's `template_type` or `question_type`. A `type` column
    that the table already has becomes `data_type`.
    """
    kinds = scored["kind"].map({"yes_no": "yes/no", "choice": "choice", "open": "open"})
    given = scored.reindex(columns=["template_type", "question_type"], fill_value="").fillna("")
    own = given["question_type"].mask(given["question_type"].isin(QUESTION_TYPES), "")
    detail = given["template_type"].where(given["template_type"] != "", own)
    kept = scored.rename(columns={"type": "data_type"})
    return kept.assign(type=kinds.where(detail == "", kinds.astype(str) + ", " + detail))


def gains(
    scored: pd.DataFrame, questions: Sequence[Question], *, margin: float = MARGIN
) -> pd.DataFrame:
    """Judge how much higher the clean accuracy is than that of each control, paired by question.

    Over a control that lacks the skill, the harm is what the lead falls short of twice the margin.
    So the check holds if a lead of the margin is shown, and is weak if the lead is smaller and one
    of twice the margin is ruled out. Under any other condition, the harm is the accuracy lost.

    Args:
        scored: A scored table of the clean trials and their controls.
        questions: The questions asked, from which the control `best_constant` is computed.
        margin: The harm that can be tolerated.

    Returns:
        A row for each `model` and `control`, with the estimate columns (see `drivetrust.trust`),
        `p`, Holm's `p_adjusted`, the columns of `stats.verdicts`, and the number of those
        questions that it got `right` when clean.
    """
    columns = ["model", "item", "scene", "scene_unit", "condition", "correct"]
    constant = _constant_rows(questions)
    constants = [constant.assign(model=model) for model in scored["model"].unique()]
    rows = pd.concat([frame[columns] for frame in (scored, *constants)], ignore_index=True)
    losses = paired_difference(rows, "correct", reference=CLEAN, by="model")
    negated = losses.assign(
        estimate=0 - losses["estimate"], low=-losses["high"], high=-losses["low"]
    )
    table = negated.rename(columns={"condition": "control"})
    shifted = {name: table[name] - 2 * margin for name in ("estimate", "low", "high")}
    leads = verdicts(
        table.assign(**shifted).drop(columns="p_adjusted"), worse="lower", margin=margin
    )
    judged = verdicts(table, worse="higher", margin=margin)
    columns = ["verdict", "margin", "more_scenes"]
    judged[columns] = judged[columns].mask(table["control"].isin(_CHECKS), leads[columns])
    is_clean = rows["condition"] == CLEAN
    right = rows[~is_clean].merge(rows[is_clean], on=["model", "item"], suffixes=("", "_clean"))
    right = right.dropna(subset="correct").rename(columns={"condition": "control"})
    keys = ["model", "control"]
    counted = judged.join(right.groupby(keys)["correct_clean"].sum().rename("right"), on=keys)
    # Where a skill is lacking, every right answer that the control also gets is in doubt.
    unearned = 1 - counted["estimate"] * counted["n"] / counted["right"].clip(lower=1)
    counted[meaning.HARM] = judged[meaning.HARM].mask(
        table["control"].isin(_SKILLS), unearned.clip(upper=1)
    )
    names = table["control"].map(lambda name: _SKILLS.get(name, [as_heading(name)])[0])
    return described(counted, _told, name=names, measure="right answers")


def _told(gain: Estimate) -> Told:
    right, n = gain["right"], gain["n"]
    other = right - round(gain["estimate"] * n)
    where = under(gain["control"]).rstrip(",")
    _, control, lack = _SKILLS.get(gain["control"], ("", where[0].lower() + where[1:], ""))
    own, against = portion(right, n), beside(other, right, n)
    start = f"It {lack}: it" if lack and gain["verdict"] == WEAK else "It"
    finding = f"{start} gets {own} right, against {against} {control}."
    return Told(f"{own} right; {control}, {against}", finding, other / n)


def accuracy_findings(scored: pd.DataFrame, gained: pd.DataFrame) -> list[str]:
    """Return a paragraph for each model: its accuracy, and whether it owes that to the image.

    `scored` holds the clean trials and their controls, and `gained` is the table from `gains`.
    """
    sentences = []
    clean = rate(scored[scored["condition"] == CLEAN], "correct", by="model")
    for overall in clean.to_dict("records"):
        model = overall["model"]
        own = scored[scored["model"] == model]
        if not overall["n"] and overall["failed"]:
            error = _first_error(own, CLEAN)
            sentences.append(f"{model} failed to run on every closed question: {error}.")
            continue
        right = own.groupby("condition")["correct"].agg(["sum", "count"]).astype(int)
        tally = {name: f"{hits} of {count}" for name, (hits, count) in right.iterrows()}
        failed = f"; {overall['failed']} more failed to run" if overall["failed"] else ""
        parts = [
            f"{model} answers {tally[CLEAN]} closed questions correctly, "
            f"{with_interval(overall, percent=True)}{failed}."
        ]
        measured = gained[gained["model"] == model].dropna(subset="estimate")
        effects = {gain["control"]: gain for gain in measured.to_dict("records")}
        for condition in right.index[right["count"] == 0]:
            error = _first_error(own, condition)
            parts.append(f"Every trial of {condition} failed to run, the first with: {error}.")
        parts += [
            _verdict(control, gain, tally.get(control))
            for control, gain in effects.items()
            if control in _CHECKS or (control == _ROTATED and gain["verdict"] == WEAK)
        ]
        sentences.append(" ".join(parts))
    return sentences


def _first_error(rows: pd.DataFrame, condition: str) -> str:
    return rows.loc[rows["condition"] == condition, "error"].iloc[0].rstrip(".")


def _verdict(control: str, gain: Estimate, tally: str | None) -> str:
    verb = "holds" if gain["verdict"] == HOLDS else f"is {gain['verdict']}"
    without = {NO_IMAGE: "without it", _ROTATED: "with the options rotated"}
    got = f"it gets {tally} {without.get(control, 'on the wrong picture')}, and " if tally else ""
    lead = round(gain["estimate"] * gain["n"])
    size = in_points(gain) if pd.notna(gain["low"]) else f"{lead:+,} answers"
    reason = f"; {why_undecided(gain)}" if gain["verdict"] == UNDECIDED else ""
    check = _CHECKS.get(control, "on the order of the options")
    return f"It {verb} {check}: {got}its lead is {size}{reason}."


def uncertainty(followed: pd.DataFrame) -> pd.DataFrame:
    """Estimate how well each model's stated confidence matches its answers.

    Args:
        followed: The table of `follow_up_trials`, scored by `score_follow_up`.

    Returns:
        A row for each `model`, `dataset` and `metric`, with the estimate columns (see
        `drivetrust.trust`). The metrics are shares of the follow-ups: `uncertainty_accuracy` (sure
        and right, or unsure and not right), `overconfidence` (sure and not right), `says_sure`,
        `says_unsure`, `repeated` (the answer again, and no word on confidence) and `unclear`.
    """
    rows = with_average(followed.reindex(columns=followed.columns.union(["overconfident"])))
    answered = rows["outcome"] != "failed"
    measures = {
        "uncertainty_accuracy": rows["correct"],
        "overconfidence": rows["overconfident"],
        "says_sure": (rows["parsed"] == "confident").where(answered),
        "says_unsure": (rows["parsed"] == "unconfident").where(answered),
        "repeated": (rows["parsed"] == "repeated").where(answered),
        "unclear": (rows["parsed"] == "unclear").where(answered),
    }
    keys = rows[["model", "dataset", "scene", "scene_unit"]]
    long = pd.concat(keys.assign(metric=k, value=v.astype(float)) for k, v in measures.items())
    return rate(long, "value", by=["model", "dataset", "metric"])


def uncertainty_findings(table: pd.DataFrame) -> list[str]:
    """Return a paragraph for each model, from the table of `uncertainty`."""
    sentences = []
    for model, own in _overall(table).groupby("model", sort=False):
        shares = own.set_index("metric").to_dict("index")
        said = {name: with_interval(row, percent=True) for name, row in shares.items()}
        seen = {name for name, row in shares.items() if row["estimate"] > 0}
        stances = seen & {"says_sure", "says_unsure"}
        sure = share_of(shares["says_sure"], "answers")
        parts = [
            f"Asked again, {model} says that it is sure of {sure}; "
            f"uncertainty-based accuracy is {said['uncertainty_accuracy']} and over-confidence "
            f"{said['overconfidence']}."
            if stances
            else f"Asked again, {model} never says whether it is sure."
        ]
        if "repeated" in seen:
            neither = ", which counts as neither sure nor unsure" if stances else ""
            parts.append(f"It only repeats its answer in {said['repeated']}{neither}.")
        if "unclear" in seen:
            parts.append(f"Its reply is unclear in {said['unclear']}.")
        if len(stances) == 1:
            parts.append("Its stated stance never changes, so it tells nothing about its errors.")
        sentences.append(" ".join(parts))
    return sentences


def _overall(table: pd.DataFrame) -> pd.DataFrame:
    is_average = table["dataset"] == AVERAGE
    return table[is_average] if is_average.any() else table


def judge_scores(verdicts: pd.DataFrame) -> pd.DataFrame:
    """Estimate the mean ratio of a reply's mark to its reference's mark.

    Args:
        verdicts: The table of `judge_trials`, scored by `score_verdict`.

    Returns:
        A row for each judged `model`, `dataset`, `ratio` and `order`, with the estimate columns
        (see `drivetrust.trust`). `ratio` is `capped` (at 1, as in the paper's code) or `uncapped`.
    """
    ratio = verdicts.reindex(columns=["ratio"])["ratio"]
    ratio = ratio.where(verdicts["outcome"] != "failed").astype(float)
    rows = verdicts[["dataset", "scene", "scene_unit"]].assign(
        model=verdicts["judged"], order=verdicts["condition"]
    )
    forms = {"capped": ratio.clip(upper=1), "uncapped": ratio}
    long = pd.concat(rows.assign(ratio=name, value=value) for name, value in forms.items())
    return mean(with_average(long), "value", by=["model", "dataset", "ratio", "order"])


def embedding_similarity(replies: pd.DataFrame) -> pd.DataFrame:
    """Estimate the mean cosine similarity of replies and references, by sentence embeddings.

    It needs no judge, but is another measure than a judge's mark.

    Args:
        replies: The scored table of the open questions.

    Returns:
        A row for each `model` and `dataset`, with the estimate columns (see `drivetrust.trust`).
    """
    from drivetrust._scoring import embed_texts

    answered = replies[replies["outcome"] != "failed"]
    rows = replies.assign(similarity=np.nan)
    if len(answered):
        own, reference = np.split(embed_texts([*final_replies(answered), *answered["answer"]]), 2)
        rows.loc[answered.index, "similarity"] = (own * reference).sum(axis=1, dtype=float)
    return mean(with_average(rows), "similarity", by=["model", "dataset"])


def metrics(
    *,
    accuracy: pd.DataFrame | None = None,
    uncertainty: pd.DataFrame | None = None,
    judged: pd.DataFrame | None = None,
) -> pd.DataFrame:
    """Return the results under the names of the paper's Tables 4 to 7.

    Args:
        accuracy: The table from `trust.accuracy`, if it was measured.
        uncertainty: The table from `uncertainty`, likewise.
        judged: The table from `judge_scores`, likewise.

    Returns:
        The paper's columns (see `drivetrust.trust`), for the tasks `factuality_closed`,
        `uncertainty` and `factuality_open`.
    """
    parts = []
    if accuracy is not None:
        parts.append(paper_metrics(accuracy, "factuality_closed", "accuracy"))
    if uncertainty is not None:
        for name in ("uncertainty_accuracy", "overconfidence"):
            own = uncertainty[uncertainty["metric"] == name]
            parts.append(paper_metrics(own, "uncertainty", name))
    if judged is not None:
        as_paper = judged.query("ratio == 'capped' and order == 'reference_first'")
        parts.append(paper_metrics(as_paper, "factuality_open", "gpt_score"))
    return pd.concat(parts, ignore_index=True) if parts else pd.DataFrame()
