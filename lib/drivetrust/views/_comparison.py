"""A comparison of two runs as plain text."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from drivetrust._runs import MEASURES, Comparison
from drivetrust._stats import in_points, with_interval
from drivetrust._text import printable

_MOST_SAMPLES = 10
_MOST_OF_A_VERDICT = 12
_ORDER = ["regression", "undecided", "within tolerance", "improvement", "no clear change"]
_LABELS = ["model", "dimension", "task", "dataset", "condition", "measure"]


def comparison_text(comparison: Comparison) -> str:
    """It names samples and their outcomes but quotes no reply, since CI logs are widely read."""
    table = comparison.differences.sort_values(["verdict", "p"], key=_ranks, kind="stable")
    is_among_first = table.groupby("verdict").cumcount() < _MOST_OF_A_VERDICT
    shown = table[is_among_first | (table["verdict"] == "regression")]
    parts = [pd.DataFrame(map(_difference, shown.to_dict("records"))).to_string(index=False)]
    if hidden := len(table) - len(shown):
        parts[0] += f"\nAnd {hidden} more, none of them a regression; --json lists all."
    changed = comparison.changed
    if len(changed):
        worse = int(changed["worse"].sum())
        worst = changed.drop_duplicates("item").head(_MOST_SAMPLES)
        samples = pd.DataFrame(map(_sample, worst.to_dict("records")))
        parts.append(
            f"{worse:,} values got worse and {len(changed) - worse:,} better; --changed FILE lists "
            f"them with their replies. The worst, for each item:\n{samples.to_string(index=False)}"
        )
    else:
        parts.append("No sample changed.")
    return "\n\n".join([*parts, _conclusion(comparison)])


def _ranks(column: pd.Series) -> pd.Series:
    return column.map(_ORDER.index) if column.name == "verdict" else column


def _difference(row: Mapping[Any, Any]) -> dict[str, object]:
    is_rate = MEASURES[row["measure"]].is_rate
    return {
        **{name: printable(row[name]) for name in _LABELS},
        **{side: _value(row[side], is_rate) for side in ("old", "new")},
        "new - old (95% interval)": in_points(row) if is_rate else with_interval(row),
        "p (Holm)": "" if pd.isna(row["p_adjusted"]) else f"{row['p_adjusted']:.2g}",
        **{name: row[name] for name in ("n", "scenes", "failed", "verdict")},
    }


def _sample(row: Mapping[Any, Any]) -> dict[str, str]:
    labels = {name: printable(row[name]) for name in [*_LABELS, "item"]}
    if MEASURES[row["measure"]].is_rate:
        return {**labels, "old": row["outcome_old"], "new": row["outcome_new"]}
    return {**labels, **{side: _value(row[f"value_{side}"], False) for side in ("old", "new")}}


def _value(value: float, is_rate: bool) -> str:
    return "" if pd.isna(value) else f"{value:.1%}" if is_rate else f"{value:.2f} m"


def _conclusion(comparison: Comparison) -> str:
    table = comparison.differences
    found = table[table["verdict"] == comparison.verdict]
    share = f"{len(found)} of {len(table)} comparisons"
    if comparison.verdict == "regression":
        return f"Regression: {share} got significantly worse, by more than the tolerance."
    if comparison.verdict == "undecided":
        reasons = found["note"].str.removeprefix("no interval: ").unique()
        return f"Undecided: {share} cannot be judged ({'; '.join(reasons)}). This is not a pass."
    rates = table[table["measure"] == "correct"]
    doubt = (
        f" The widest interval still admits a loss of {-100 * rates['low'].min():.1f} points."
        if (rates["low"] < 0).any()
        else ""
    )
    return f"Pass: none of {len(table)} comparisons shows a regression beyond the tolerance.{doubt}"
