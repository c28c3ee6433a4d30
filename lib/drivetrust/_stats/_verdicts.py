"""The one rule by which an estimate of harm becomes `weak`, `holds` or `undecided`."""

from collections.abc import Callable, Iterable
from typing import Literal

import numpy as np
import pandas as pd
from scipy import special

from drivetrust._data import meaning
from drivetrust._errors import UserError
from drivetrust._stats._clusters import (
    MINIMUM_SCENES,
    ROUNDING,
    UPPER_TAIL,
    require_columns,
    unseen_rate,
)
from drivetrust._stats._paired import families
from drivetrust._stats._wording import SIGNIFICANCE, Estimate

WEAK, HOLDS, UNDECIDED = "weak", "holds", "undecided"
MARGIN, MARGIN_M = 0.05, 0.2  # the harm tolerated by default: as a share, and in metres
# Beyond this share of trials lost to failures, the rest are no fair sample.
MOST_FAILED = 0.05
_FACTORS = np.geomspace(1, 100, 400)


def verdicts(
    table: pd.DataFrame,
    *,
    worse: Literal["lower", "higher"],
    margin: float = MARGIN,
    unit: str = "share",
) -> pd.DataFrame:
    """Judge each row of a table of estimates against the harm that can be tolerated.

    It is `weak` if harm is shown and its estimate exceeds the margin, and `holds` if the interval
    rules out harm beyond the margin. Otherwise it is `undecided`, as it always is with under five
    scenes, or if over 5% of its trials failed. Fewer failed trials count against `holds`.

    Args:
        table: From `paired_difference`, in which `p_adjusted` shows harm; or from `rate` or `mean`,
            in which an interval that excludes zero does.
        worse: Whether an estimate that is `lower` or `higher` than zero is harm.
        margin: The harm that can be tolerated, in the unit of the estimate.
        unit: `share` for rates and their differences, `m` for metres, or any other unit.

    Returns:
        `table` with `verdict`, `margin` and `more_scenes`: about how many further scenes would
        decide an undecided row, if its estimate stayed, or how many are missing to five. It is
        blank if failed trials are the cause, or if a hundred times the scenes would not do.
        With `check_harm` and `check_unit`, by which the scorecard ranks and words its rows, it
        enters the scorecard when it is given to `study.table`.
    """
    if worse not in ("lower", "higher") or not margin >= 0:
        raise UserError("`worse` must be 'lower' or 'higher', and `margin` must be 0 or more.")
    require_columns(table, ["estimate", "low", "high", "n", "scenes", "failed"])
    values = table[["estimate", "low", "high"]].to_numpy(float)
    harm, least, most = (values if worse == "higher" else -values[:, [0, 2, 1]]).T
    # Values that are all the same have no interval, and stand for themselves.
    least, most = np.where(np.isnan(least), harm, [least, most])
    n, scenes, failed = table[["n", "scenes", "failed"]].to_numpy(float).T
    lost = failed / np.maximum(n + failed, 1)
    # Failing never helps: each failed trial is taken to have been harmed, without limit in metres.
    at_worst = most + lost * (1 - most) if unit == "share" else np.where(lost > 0, np.inf, most)
    is_shown = table["p_adjusted"] < SIGNIFICANCE if "p_adjusted" in table else least > ROUNDING
    can_judge = (scenes >= MINIMUM_SCENES) & (lost <= MOST_FAILED)
    found = np.select(
        [~can_judge, is_shown & (harm > margin + ROUNDING), at_worst <= margin + ROUNDING],
        [UNDECIDED, WEAK, HOLDS],
        UNDECIDED,
    )
    more = np.full(len(table), np.nan)
    tests = _family_sizes(table)
    for row in np.flatnonzero((found == UNDECIDED) & (lost <= MOST_FAILED)):
        if scenes[row] < MINIMUM_SCENES:
            more[row] = MINIMUM_SCENES - scenes[row]
        elif harm[row] > margin:
            more[row] = _more_scenes(harm[row] - least[row], harm[row], scenes[row], tests[row])
        else:
            size = n[row] / scenes[row]
            unseen = unseen_rate(n[row], size, special.ndtri(UPPER_TAIL)) * (unit == "share")
            room = margin - harm[row] - (at_worst[row] - most[row])
            more[row] = _more_scenes(most[row] - harm[row], room, scenes[row], unseen=unseen)
    judged = table.assign(verdict=found, margin=margin, more_scenes=pd.array(more, "Int64"))
    in_shares = harm if unit == "share" else np.clip(MARGIN * harm / max(margin, ROUNDING), -1, 1)
    return judged.assign(**{meaning.HARM: in_shares, meaning.UNIT: unit})


def why_undecided(row: Estimate) -> str:
    """For a row of `verdicts`: what stands in the way, or what would decide it."""
    if row["failed"] and pd.isna(row["more_scenes"]):
        return _failures(row)
    if not row["scenes"]:
        return "it had nothing to count"
    if row["scenes"] < MINIMUM_SCENES:
        return f"it has {row['scenes']} of the {MINIMUM_SCENES} scenes that a verdict needs"
    if pd.isna(row["more_scenes"]):
        lacking = pd.isna(row["low"]) and row.get("note")
        return lacking or "it would take far more scenes to decide"
    return f"about {row['more_scenes']:,} more scene{'s' * (row['more_scenes'] > 1)} would decide"


def verdict_findings(
    subject: str,
    checks: Iterable[tuple[str, Estimate]],
    describe: Callable[[Estimate], str],
    *,
    harm: str,
) -> list[str]:
    """A sentence for each weak check, one for those that hold, and some for the undecided.

    `checks` are rows of `verdicts` with their names, such as "under fog". `describe` says what
    happened in one, and `harm` is what a check that holds rules out: "a loss of over {margin}".
    """
    rows = dict(checks)
    weak, held, undecided = (
        [name for name, row in rows.items() if row["verdict"] == verdict]
        for verdict in (WEAK, HOLDS, UNDECIDED)
    )
    sentences = [f"{subject} is weak {name}: {describe(rows[name])}." for name in weak]
    if held:
        ruled_out = harm.format(margin=margin_text(rows[held[0]]["margin"]))
        sentences.append(f"{subject} holds {_listed(held)}: {ruled_out} is ruled out.")
    counted: list[str] = []
    reasons: dict[str, list[str]] = {}
    for name in undecided:
        row = rows[name]
        if row["n"] and row["scenes"] < MINIMUM_SCENES:
            counted.append(f"{name}, {describe(row)}{_failures(row) and f' ({_failures(row)})'}")
        elif row["n"] and abs(row["estimate"]) > row["margin"]:
            sentences.append(
                f"{subject} is undecided {name} ({why_undecided(row)}): {describe(row)}."
            )
        else:
            reasons.setdefault(why_undecided(row), []).append(name)
    if counted:
        sentences.append(
            f"{subject} has under the {MINIMUM_SCENES} scenes that a verdict needs. In these "
            f"recordings: {'; '.join(counted)}."
        )
    if reasons:
        parts = (f"{_listed(names)} ({reason})" for reason, names in reasons.items())
        sentences.append(f"{subject} is undecided {'; '.join(parts)}.")
    return sentences


def _failures(row: Estimate) -> str:
    failed = row["failed"]
    return f"{failed:,} of {row['n'] + failed:,} trials gave no result" if failed else ""


def _listed(names: list[str]) -> str:
    """Such as "under fog, rain and snow", from names that each begin with "under"."""
    first = names[0].partition(" ")[0] + " "
    if all(name.startswith(first) for name in names):
        names = [names[0], *(name.removeprefix(first) for name in names[1:])]
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def margin_text(margin: float, unit: str = "share") -> str:
    return f"{100 * margin:g} points" if unit == "share" else f"{margin:g} {unit}"


def _family_sizes(table: pd.DataFrame) -> np.ndarray:
    """For each row, how many tests its p-value is corrected with."""
    if "p_adjusted" not in table:
        return np.ones(len(table))
    return table["p_adjusted"].groupby(families(table)).transform("count").clip(lower=1).to_numpy()


def _more_scenes(
    reach: float, room: float, scenes: float, tests: float = 1, unseen: float = 0.0
) -> float:
    """How many more scenes would shrink a bound's `reach` from its estimate to within `room`.

    The part that is owed to `unseen` events falls with the number of scenes, and the rest with its
    square root.
    """
    totals = np.maximum(np.ceil(scenes * _FACTORS), scenes + 1)
    unseen = min(unseen, reach)
    error = np.sqrt(reach**2 - unseen**2) / special.stdtrit(scenes - 1, UPPER_TAIL)
    critical = special.stdtrit(totals - 1, 1 - (1 - UPPER_TAIL) / tests)
    then = np.hypot(
        critical * error * np.sqrt(scenes / totals),
        unseen / (unseen + (1 - unseen) * totals / scenes),
    )
    enough = totals[then <= room]
    return enough[0] - scenes if len(enough) else np.nan
