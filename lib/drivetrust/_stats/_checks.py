"""Verdicts in a reader's words, as the scorecard shows them."""

from collections.abc import Callable
from typing import NamedTuple

import pandas as pd

from drivetrust._data import meaning
from drivetrust._stats._wording import Estimate

# Fewer trials than the first, or events than the second, are a handful.
_FEWEST_TRIALS, _FEWEST_EVENTS = 100, 10


class Told(NamedTuple):
    """What happened in one check. `_data/_meaning.py` describes the column that each part fills."""

    tally: str
    finding: str
    control: float = 0.0
    caveat: str = ""


def described(
    table: pd.DataFrame,
    tell: Callable[[Estimate], Told],
    *,
    name: pd.Series,
    measure: pd.Series | str,
) -> pd.DataFrame:
    """Add to a table of `verdicts` each check's name and measure, and what `tell` says of it."""
    told = [tell(row) if row["n"] else Told("no result", "") for row in table.to_dict("records")]
    columns = [meaning.TALLY, meaning.FINDING, meaning.CONTROL_LEVEL, meaning.CAVEAT]
    parts = pd.DataFrame(told, table.index, Told._fields).set_axis(columns, axis=1)
    return table.assign(**{meaning.CHECK: name, meaning.MEASURE: measure}, **parts)


def portion(count: float, n: float, things: str = "") -> str:
    """Such as `85% of its plans`, or for a handful `29 of its 76 plans`; or bare, `29 of 76`."""
    if _is_handful(count, n):
        return f"{count:z,.0f} of {'its ' * bool(things and n > 1)}{n:,.0f} {things}".rstrip()
    return f"{count / n:.0%} of its {things}" if things else f"{count / n:.0%}"


def beside(other: float, count: float, n: float) -> str:
    """A second count out of `n`, in the form that `portion` gives the first."""
    return f"{other:z,.0f}" if _is_handful(count, n) else f"{other / n:z.0%}"


def _is_handful(count: float, n: float) -> bool:
    rounds_to_none_or_all = not 0.005 < count / n < 0.995 and count < n
    return n < _FEWEST_TRIALS or count < _FEWEST_EVENTS or rounds_to_none_or_all
