"""What the findings of both planner studies share: picking rows of a long table, and words."""

import math
from collections.abc import Iterator
from typing import Any

import pandas as pd

from drivetrust.planning._scored import STUDY

Row = dict[Any, Any]


def defined(table: pd.DataFrame, measure: str, **keys: object) -> list[Row]:
    """The rows of a measure that have these keys, and an estimate."""
    wanted = {"measure": measure, **keys}
    return [
        row
        for row in table.to_dict("records")
        if pd.notna(row["estimate"]) and all(row[key] == wanted[key] for key in wanted)
    ]


def first(table: pd.DataFrame, measure: str, **keys: object) -> Row | None:
    return next(iter(defined(table, measure, **keys)), None)


def studies(table: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    """The rows of each planner on each data set, under that name."""
    for _, rows in table.groupby(STUDY, sort=False) if len(table) else ():
        yield subject(rows.iloc[0].to_dict()), rows


def subject(row: Row) -> str:
    return f"{row['model']} on {row['dataset']}"


def l2_caveat(threshold: float, waypoints: int) -> str:
    return (
        f"L2 is the Frobenius norm over all waypoints: {threshold:g} m is "
        f"{threshold / math.sqrt(waypoints):.3g} m RMS at {waypoints} waypoints, "
        "and is not comparable across horizons."
    )
