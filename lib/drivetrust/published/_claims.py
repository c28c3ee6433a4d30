"""One line of an audit."""

from collections.abc import Iterable
from typing import NamedTuple

import pandas as pd

REPRODUCES = "reproduces"
WITHIN_ROUNDING = "reproduces within rounding"
DIFFERS = "differs"
QUALIFIED = "needs a qualification"


class Claim(NamedTuple):
    where: str
    claim: str
    published: str
    recomputed: str
    verdict: str
    comment: str = ""


def compared(
    where: str,
    claim: str,
    printed: float,
    value: float,
    decimals: int,
    allowed: tuple[float, float] | None = None,
    comment: str = "",
) -> Claim:
    """`allowed` is the range of values that the rounding of the inputs permits."""
    half = 0.5 * 10.0**-decimals + 1e-12
    low, high = allowed or (value, value)
    if abs(printed - value) <= half:
        verdict = REPRODUCES
    else:
        verdict = WITHIN_ROUNDING if low - half <= printed <= high + half else DIFFERS
    if allowed and verdict != REPRODUCES:
        comment = f"Rounding permits {low:.{decimals}f} to {high:.{decimals}f}. {comment}".strip()
    return Claim(where, claim, f"{printed:.{decimals}f}", f"{value:.{decimals}f}", verdict, comment)


def as_table(claims: Iterable[Claim]) -> pd.DataFrame:
    return pd.DataFrame(claims, columns=Claim._fields)
