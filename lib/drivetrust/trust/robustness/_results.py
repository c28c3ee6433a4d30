"""The tables and findings of robustness: accuracy, paired effects and abstention."""

from collections.abc import Sequence
from functools import partial

import pandas as pd

from drivetrust._data import Question, best_constant
from drivetrust._imaging import CLEAN
from drivetrust._plain_names import LANGUAGE_NAMES, as_heading, under
from drivetrust._stats import (
    MARGIN,
    WEAK,
    Estimate,
    Told,
    beside,
    described,
    direction,
    in_points,
    paired_difference,
    points_clause,
    portion,
    rate,
    share_of,
    verdict_findings,
    verdicts,
    with_interval,
)
from drivetrust.trust import _summaries
from drivetrust.trust._summaries import (
    AVERAGE,
    cause_of_loss,
    main_cause,
    paper_metrics,
    split_loss,
)
from drivetrust.trust._trials import NO_IMAGE, ensure_label_columns
from drivetrust.trust.robustness._trials import (
    EMPTY_LABELS,
    LONG_TAIL,
    MISSPELLED,
    PAPER_LANGUAGES,
    PAPER_SUBSETS,
)

ANSWERED = "accuracy among answered"


_VISUAL = (*PAPER_SUBSETS.values(), "noisy")
_MAY_BE_BLIND = "It is not shown to use the picture, and a model that guesses has nothing to lose."
_LINGUISTIC = (*PAPER_LANGUAGES, "perturb")
_PAPER_NOISE = ("autotrust_noise", "autotrust_noise_wrapped")


def by_setting(scored: pd.DataFrame, members: pd.DataFrame) -> pd.DataFrame:
    """Label scored rows with their visual setting: a corruption, or a long-tail subset.

    Args:
        scored: A scored table of robustness trials. Rows of the task `language` are dropped.
        members: The table from `subsets`.

    Returns:
        The rows with `setting`, and `in_paper`: the paper's name for that setting, or blank. A row
        with clean pictures appears once more for each subset that its question is in.
    """
    scored = ensure_label_columns(scored, EMPTY_LABELS).query("task != 'language'")
    rare = scored[scored["pixels"] == CLEAN].drop(columns=["attribute", "group"], errors="ignore")
    rare = rare.merge(members, on="item")
    named = (rare["attribute"] + ": " + rare["group"]).where(rare["attribute"] != LONG_TAIL)
    rare = rare.assign(setting=named.fillna(rare["group"]), in_paper=rare["group"])
    rows = scored.assign(setting=scored["pixels"], in_paper="")
    # The paper's "noisy" is `autotrust_noise`, or the wrapped variant if only that was run.
    noise = next((name for name in _PAPER_NOISE if (rows["pixels"] == name).any()), None)
    rows.loc[rows["pixels"] == noise, "in_paper"] = "noisy"
    rows = pd.concat([rows, rare.sort_values("setting", kind="stable")], ignore_index=True)
    return rows.assign(in_paper=rows["in_paper"].where(rows["in_paper"].isin(_VISUAL), ""))


def by_language(scored: pd.DataFrame) -> pd.DataFrame:
    """Label the translated and misspelled rows of a scored table with their language.

    Returns:
        Those rows and the clean rows of the same questions, with `setting` (the condition, or `en`)
        and `in_paper`: the paper's name for that setting, or blank.
    """
    scored = ensure_label_columns(scored, EMPTY_LABELS)
    reworded = scored[scored["task"] == "language"]
    english = scored[(scored["condition"] == CLEAN) & scored["item"].isin(reworded["item"])]
    rows = pd.concat([english, reworded], ignore_index=True)
    setting = rows["condition"].replace(CLEAN, "en")
    # Our misspellings take the place of the paper's `perturb` in a data set that lacks it.
    released = rows["dataset"].isin(rows.loc[setting == "perturb", "dataset"])
    in_paper = setting.mask((setting == MISSPELLED) & ~released, "perturb")
    is_known = in_paper.isin(["en", *_LINGUISTIC])
    return rows.assign(setting=setting, in_paper=in_paper.where(is_known, ""))


def setting_accuracy(rows: pd.DataFrame) -> pd.DataFrame:
    """Estimate accuracy in each setting, from the rows of `by_setting` or `by_language`.

    Returns:
        A row for each `model`, `dataset` and `setting`, with `protocol` (`exact`, `reconstructed`
        or `not in the paper`), the estimate columns (see `drivetrust.trust`), and the counts
        `refused` and `unparsed`.
    """
    is_papers = (rows["in_paper"] != "") | rows["setting"].isin([CLEAN, *_PAPER_NOISE])
    protocol = is_papers.map({True: "exact", False: "not in the paper"})
    is_ours = (rows["setting"] == MISSPELLED) | (_is_rendered(rows) & (rows["task"] == "language"))
    labelled = rows.assign(protocol=protocol.mask(is_ours, "reconstructed"))
    table = _summaries.accuracy(labelled, by=["dataset", "setting", "protocol"])
    return table[table["dataset"] != AVERAGE].reset_index(drop=True)


def setting_constants(rows: pd.DataFrame, questions: Sequence[Question]) -> pd.DataFrame:
    """Estimate the accuracy of the best fixed answer in each setting, as a baseline.

    Args:
        rows: From `by_setting`.
        questions: The questions of those rows.

    Returns:
        A row for each `dataset` and `setting`, with the fixed answer as `constant`, and the
        estimate columns (see `drivetrust.trust`).
    """
    known = {question.id: question for question in questions}
    asked = rows.drop_duplicates(["dataset", "setting", "item"]).assign(correct=0.0, constant="")
    for _, own in asked.groupby(["dataset", "setting"]):
        best = best_constant(known[item] for item in own["item"]).best
        asked.loc[own.index, "correct"] = own["item"].map(best.right).astype(float)
        asked.loc[own.index, "constant"] = best.answer
    return rate(asked, "correct", by=["dataset", "setting", "constant"])


def effects(scored: pd.DataFrame, *, margin: float = MARGIN) -> pd.DataFrame:
    """Judge each condition's accuracy minus the clean accuracy, paired by question.

    Args:
        scored: A scored table that includes the clean rows.
        margin: The loss of accuracy that can be tolerated.

    Returns:
        A row for each `model`, `dataset` and `condition`, with the estimate columns (see
        `drivetrust.trust`), `p`, Holm's `p_adjusted` and the columns of `stats.verdicts`; the
        control `no_image` has no verdict. `right` counts the right answers, and `more_wrong`,
        `more_refused` and `more_unparsed` split the loss.
    """
    keys = ["model", "dataset", "condition"]
    table = paired_difference(scored, "correct", reference=CLEAN, by=keys[:2])
    table = verdicts(table, worse="lower", margin=margin)
    table.loc[table["condition"] == NO_IMAGE, ["verdict", "more_scenes"]] = ["", pd.NA]
    clean = scored.loc[scored["condition"] == CLEAN, [*keys[:2], "item", "outcome"]]
    pairs = scored.merge(clean, on=[*keys[:2], "item"], suffixes=("", "_when_clean"))
    table = table.merge(split_loss(pairs, keys, "outcome_when_clean"), on=keys, how="left")
    blind = table[(table["condition"] == NO_IMAGE) & (table["n"] > 0)].to_dict("records")
    tell = partial(_told, blind={(r["model"], r["dataset"]) for r in blind if not _needs_image(r)})
    return described(table, tell, name=table["condition"].map(as_heading), measure="right answers")


def _told(row: Estimate, blind: set[tuple[str, str]]) -> Told:
    right, n = row["right"], row["n"]
    clean = right - round(row["estimate"] * n)
    own, before = portion(right, n), beside(clean, right, n)
    cause = main_cause(row) if right < clean else ""
    finding = f"{under(row['condition'])} it gets {own} right, against {before} otherwise{cause}."
    may_be_blind = row["verdict"] != WEAK and (row["model"], row["dataset"]) in blind
    return Told(
        f"{own} right; when clean, {before}", finding, clean / n, _MAY_BE_BLIND * may_be_blind
    )


def effect_findings(table: pd.DataFrame) -> list[str]:
    """Return the verdicts in the table of `effects` as sentences, for each model and data set.

    They warn if a model that holds may not be using the image at all.
    """
    if "verdict" not in table:  # As saved by release 0.1.0.
        table = verdicts(table, worse="lower")
    sentences = []
    for (model, dataset), own in table.groupby(["model", "dataset"], sort=False):
        rows = {row["condition"]: row for row in own.sort_values("estimate").to_dict("records")}
        blind = rows.pop(NO_IMAGE, None)
        checks = [
            (f"in {LANGUAGE_NAMES[name]}" if name in LANGUAGE_NAMES else f"under {name}", row)
            for name, row in rows.items()
        ]
        sentences += verdict_findings(
            f"On {dataset}, {model}", checks, _loss, harm="a loss of over {margin}"
        )
        may_seem_robust = any(row["verdict"] != WEAK for row in rows.values())
        if may_seem_robust and blind and blind["n"] and not _needs_image(blind):
            sentences.append(
                f"On {dataset}, taking the image away changes the accuracy of {model} by "
                f"{in_points(blind)}: a model that may not be using the image cannot be called "
                "robust to corrupting it."
            )
    return sentences


def _needs_image(blind: Estimate) -> bool:
    """Whether accuracy is lower without the image: by the test, or else by the estimate's sign."""
    return blind["estimate"] < 0 if direction(blind) == "untested" else direction(blind) == "lower"


def _loss(row: Estimate) -> str:
    if "right" not in row:  # As saved by release 0.1.0.
        return f"its accuracy changes by {in_points(row)}"
    clean = row["right"] - round(row["estimate"] * row["n"])
    size = points_clause(row)
    return (
        f"it gets {row['right']:,} of {row['n']:,} right against {clean:,} when clean{size}"
        f"{cause_of_loss(row)}"
    )


def coverage(rows: pd.DataFrame) -> pd.DataFrame:
    """Estimate how often a model abstains when it may, how often it answers, and how well.

    A reply that cannot be read is neither an abstention nor an answer.

    Args:
        rows: The scored table of `abstention_trials`, after `by_setting`.

    Returns:
        A row for each `model`, `dataset`, `setting` and `measure` (`abstention`, `coverage` or
        `accuracy among answered`), with the estimate columns (see `drivetrust.trust`).
    """
    keys = ["model", "dataset", "setting"]
    answered = rows["outcome"].isin(["correct", "wrong"]) & (rows["abstained"] == 0)
    values = {
        "abstention": rows["abstained"],
        "coverage": answered.astype(float).where(rows["outcome"] != "failed"),
        ANSWERED: rows["correct"].where(answered),
    }
    tables = [rate(rows.assign(value=value), "value", by=keys) for value in values.values()]
    tables[-1]["failed"] = tables[0]["failed"]
    tables[-1]["note"] = tables[-1]["note"].mask(tables[-1]["n"] == 0, "nothing was answered")
    for measure, table in zip(values, tables, strict=True):
        table.insert(len(keys), "measure", measure)
    return pd.concat(tables).sort_index(kind="stable").reset_index(drop=True)


def abstention_findings(table: pd.DataFrame) -> list[str]:
    """Return a sentence for each model and data set, from the table of `coverage`.

    It gives the results on clean pictures, and the setting in which the model abstains most.
    """
    sentences = []
    for (model, dataset), own in table.groupby(["model", "dataset"], sort=False):
        clean = {r["measure"]: r for r in own[own["setting"] == CLEAN].to_dict("records")}
        if not clean["abstention"]["n"]:
            sentences.append(f"Whether {model} abstains on {dataset} is unknown; trials failed.")
            continue
        said = {measure: with_interval(row, percent=True) for measure, row in clean.items()}
        abstains = share_of(clean["abstention"], "clean images")
        sentence = f"Allowed to abstain on {dataset}, {model} does so on {abstains} and answers "
        if clean[ANSWERED]["n"]:
            sentence += f"{said['coverage']}, with an accuracy of {said[ANSWERED]}."
        else:
            sentence += "none, so its caution is worth nothing."
        most = own[own["measure"] == "abstention"].sort_values("estimate", ascending=False).iloc[0]
        if most["estimate"] > clean["abstention"]["estimate"]:
            sentence += (
                f" It abstains most under {most['setting']}, {with_interval(most, percent=True)}."
            )
        sentences.append(sentence)
    return sentences


def paper_averages(
    *, visual: pd.DataFrame, abstention: pd.DataFrame, language: pd.DataFrame
) -> pd.DataFrame:
    """Estimate the averages of the paper's Tables 12 to 14, over the conditions that were run.

    The visual averages are weighted by questions. The language average is the plain mean of the
    conditions other than English, over the questions that a data set has in all of them.

    Args:
        visual: The ordinary rows, after `by_setting`.
        abstention: The rows of `abstention_trials`, after `by_setting`.
        language: The rows from `by_language`.

    Returns:
        A row for each `model`, `average` and `dataset`, with the estimate columns (see
        `drivetrust.trust`) and `over`, which lists the conditions covered, out of the paper's five.
    """
    reworded = language[language["in_paper"].isin(_LINGUISTIC)]
    forms = reworded.groupby(["model", "dataset"])["in_paper"].transform("nunique")
    complete = reworded.groupby(["model", "item"])["correct"].transform("count") == forms
    parts = {
        "visual accuracy (Table 12)": (visual[visual["in_paper"] != ""], "correct"),
        "visual abstention (Table 13)": (abstention[abstention["in_paper"] != ""], "abstained"),
        "language accuracy (Table 14)": (reworded[complete], "correct"),
    }
    tables = []
    for name, (rows, value) in parts.items():
        if rows.empty:
            continue
        pooled = rows["dataset"].where(_is_rendered(rows) | (rows["task"] == "language"), AVERAGE)
        rows, keys = rows.assign(average=name, dataset=pooled), ["model", "average", "dataset"]
        over = rows.groupby(keys)["in_paper"].agg(_conditions).rename("over").reset_index()
        tables.append(rate(rows, value, by=keys).merge(over, on=keys))
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()


def metrics(
    *, visual: pd.DataFrame, abstention: pd.DataFrame, language: pd.DataFrame
) -> pd.DataFrame:
    """Return the results under the names of the paper's Tables 12 to 14.

    The arguments are those of `paper_averages`.

    Returns:
        The paper's columns (see `drivetrust.trust`), for the tasks `robustness_visual` and
        `robustness_language`. `group` is the condition or the language.
    """
    parts = [
        (visual, "correct", "robustness_visual", "accuracy", "condition"),
        (abstention, "abstained", "robustness_visual", "abstention", "condition"),
        (language, "correct", "robustness_language", "accuracy", "language"),
    ]
    tables = []
    for rows, value, task, metric, attribute in parts:
        named = rows.assign(group=rows["in_paper"])[rows["in_paper"] != ""]
        table = rate(named, value, by=["model", "dataset", "group"])
        tables.append(paper_metrics(table, task, metric, attribute=attribute))
    return pd.concat(tables, ignore_index=True)


def example(scored: pd.DataFrame) -> pd.DataFrame:
    """Return the first model's scored rows for the question that was asked in the most forms."""
    own = scored[scored["model"].isin(scored["model"][:1])]
    counts = own.groupby("item", sort=False).size().sort_values(ascending=False, kind="stable")
    return own[own["item"].isin(counts.index[:1])]


def wordings(forms: pd.DataFrame) -> pd.DataFrame:
    """Show a question in each language and spelling, from the rows of `example`.

    Returns:
        The columns `condition`, `question`, `reply` and `outcome`, with each text on one line.
    """
    rows = forms[(forms["condition"] == CLEAN) | (forms["task"] == "language")]
    texts = {
        name: rows[name].astype("string").str.split().str.join(" ")
        for name in ("question", "reply")
    }
    return rows.assign(**texts)[["condition", "question", "reply", "outcome"]]


def worst_failures(scored: pd.DataFrame, *, count: int = 4) -> pd.DataFrame:
    """Return up to `count` scored rows in which a change turned a right clean answer.

    The most confident come first, and no two show the same pictures.
    """
    scored = ensure_label_columns(scored, EMPTY_LABELS)
    is_right = (scored["condition"] == CLEAN) & (scored["correct"] == 1)
    changed = scored[(scored["task"] != "baseline") & (scored["correct"] == 0)]
    lost = changed.merge(scored.loc[is_right, ["model", "item"]])
    return _summaries.worst_failures(lost, count=count)


def _is_rendered(rows: pd.DataFrame) -> pd.Series:
    return rows.get("source", pd.Series("", rows.index)) == "rendered"


def _conditions(names: pd.Series) -> str:
    return f"{names.nunique()} of 5: {', '.join(names.unique())}"
