"""A comparison of two runs as plain text."""

from collections.abc import Callable, Mapping
from typing import Any

import pandas as pd

from drivetrust._data import Measure
from drivetrust._runs import NO_WORSE, POOLED, Comparison
from drivetrust._stats import in_points, margin_text, with_interval
from drivetrust._text import printable

_MOST_SAMPLES = 10
_MOST_OF_A_VERDICT = 12
_ORDER = ["regression", "undecided", NO_WORSE, "within tolerance", "improvement", "no clear change"]
_LABELS = ["model", "study", "task", "dataset", "condition", "measure"]

Row = Mapping[Any, Any]


def comparison_text(comparison: Comparison) -> str:
    """It names samples and their outcomes but quotes no reply, since CI logs are widely read."""
    table = comparison.differences.sort_values(
        ["verdict", "condition", "p"], key=_ranks, kind="stable"
    )
    is_among_first = table.groupby("verdict").cumcount() < _MOST_OF_A_VERDICT
    shown = table[is_among_first | (table["verdict"] == "regression")]
    titles = dict(zip(table["dimension"], table["title"], strict=True))

    def as_text(rows: pd.DataFrame, cells: Callable[[Row, Measure], dict[str, object]]) -> str:
        lines = (
            cells(
                {**row, "study": titles[row["dimension"]]},
                comparison.measures[row["dimension"], row["measure"]],
            )
            for row in rows.to_dict("records")
        )
        return pd.DataFrame(lines).to_string(index=False)

    parts = [as_text(shown, _difference)]
    if hidden := len(table) - len(shown):
        parts[0] += f"\nAnd {hidden} more, none of them a regression; --json lists all."
    changed = comparison.changed
    if len(changed):
        worse = int(changed["worse"].sum())
        worst = changed[changed["worse"]].drop_duplicates("item").head(_MOST_SAMPLES)
        listed = f" The worst, for each item:\n{as_text(worst, _sample)}" if worse else ""
        parts.append(
            f"{worse:,} values got worse and {len(changed) - worse:,} better; --changed FILE lists "
            f"them with their replies.{listed}"
        )
    else:
        parts.append("No sample changed in what was compared.")
    return "\n\n".join([*parts, *map(printable, comparison.caveats), _conclusion(comparison)])


def _ranks(column: pd.Series) -> pd.Series:
    if column.name == "condition":
        return column != POOLED
    return column.map(_ORDER.index) if column.name == "verdict" else column


def _difference(row: Row, measure: Measure) -> dict[str, object]:
    is_rate = measure.unit == "share"
    return {
        **{name: printable(row[name]) for name in _LABELS},
        **{side: _value(row[side], measure) for side in ("old", "new")},
        "new - old (95% interval)": in_points(row) if is_rate else with_interval(row),
        "p (Holm)": "" if pd.isna(row["p_adjusted"]) else f"{row['p_adjusted']:.2g}",
        **{name: row[name] for name in ("n", "scenes", "failed", "verdict")},
    }


def _sample(row: Row, measure: Measure) -> dict[str, object]:
    labels = {name: printable(row[name]) for name in [*_LABELS, "item"]}
    if measure.column in ("correct", "malformed", "ends_badly"):
        return {**labels, "old": row["outcome_old"], "new": row["outcome_new"]}
    return {**labels, **{side: _value(row[f"value_{side}"], measure) for side in ("old", "new")}}


def _value(value: float, measure: Measure) -> str:
    if pd.isna(value):
        return ""
    return f"{value:.1%}" if measure.unit == "share" else printable(f"{value:.2f} {measure.unit}")


def _conclusion(comparison: Comparison) -> str:
    table = comparison.differences
    found = table[table["verdict"] == comparison.verdict]
    share = f"{len(found)} of {len(table)} comparisons"
    if comparison.verdict == "regression":
        return f"Regression: {share} got significantly worse, by more than the tolerance."
    if comparison.verdict == "undecided":
        reasons = found["note"].str.removeprefix("no interval: ").str.split(": ").explode().unique()
        return f"Undecided: {share} cannot be judged ({'; '.join(reasons)}). This is not a pass."
    pooled = table[table["condition"] == POOLED].to_dict("records")
    if comparison.margins:
        limits = " or ".join(margin_text(size, unit) for unit, size in comparison.margins.items())
        unbounded = {row["measure"] for row in pooled if row["verdict"] != NO_WORSE}
        unbounded.discard("malformed")  # A margin in metres lets no new one pass.
        rest = f" No margin applies to {printable(', '.join(sorted(unbounded)))}." * bool(unbounded)
        return (
            f"Pass: in each study as a whole, a loss of more than {limits} is ruled out "
            f"(one-sided, at 95%). A single condition may have lost more.{rest}"
        )
    admitted: dict[str, float] = {}
    for row in pooled:
        measure = comparison.measures[row["dimension"], row["measure"]]
        loss = row["high"] if measure.worse == "higher" else -row["low"]
        if loss > admitted.get(measure.unit, 0):
            admitted[measure.unit] = loss
    sizes = [
        f"{100 * loss:.1f} points" if unit == "share" else printable(f"{loss:.2g} {unit}")
        for unit, loss in admitted.items()
    ]
    doubt = f" A study as a whole may still have lost {' or '.join(sizes)}." * bool(sizes)
    return (
        f"No regression found in {len(table)} comparisons, which does not prove that there is "
        f"none.{doubt} To pass only what is shown to be no worse, give --margin."
    )
