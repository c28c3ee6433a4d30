"""What both papers share: reading their printed numbers, and checking a claim against them."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import NamedTuple

import pandas as pd

PUBLISHED = "published"
MEASURED = "measured"


REPRODUCES = "reproduces"
WITHIN_ROUNDING = "reproduces within rounding"
DIFFERS = "differs"
QUALIFIED = "needs a qualification"


def read(name: str) -> pd.DataFrame:
    """One of the package's CSV files, as a frame that the caller may change."""
    return _read(name).copy()


@cache
def _read(name: str) -> pd.DataFrame:
    path = Path(__file__).with_name(f"{name}.csv")
    return pd.read_csv(path, encoding="utf-8", keep_default_na=False, dtype={"table": str})


def published_name(model: str) -> str:
    return f"{model} ({PUBLISHED})"


class Claim(NamedTuple):
    """One row of an audit."""

    where: str
    claim: str
    published: str
    recomputed: str
    verdict: str
    comment: str = ""


def check_number(
    where: str,
    claim: str,
    printed: float,
    value: float,
    decimals: int,
    allowed: tuple[float, float] | None = None,
    comment: str = "",
) -> Claim:
    """Compare a `printed` number with its recomputed `value`, to the printed `decimals`.

    `allowed` is the range that the value could have, given that its inputs were rounded too.
    """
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
