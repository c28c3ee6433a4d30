"""Parts that the figures of "Lost in Fog" share. A study is one planner on one data set."""

from collections.abc import Iterable, Sequence

import pandas as pd

from drivetrust.planning import STUDY
from drivetrust.views._figures._panels import model_label
from drivetrust.views._style import short

L2_UNITS = (
    "L2 is the norm over all waypoints (5 m is 0.625 m RMS at 64), so it is not comparable across "
    "horizons."
)

_CONDITION_MARKERS = {
    **{"noise_10": "v", "noise_30": "<", "noise_50": ">", "noise_70": "^"},
    **{"dark": "s", "bright": "D", "fog_light": "P", "fog_heavy": "o"},
}
_FURTHER_MARKERS = "Xpdh1234+x"


def measure(table: pd.DataFrame, name: str) -> pd.DataFrame:
    """The rows of a long table in which that measure is defined."""
    if "measure" not in table:
        return pd.DataFrame(columns=[*STUDY, "condition", "estimate", "low", "high", "n"])
    return table[(table["measure"] == name) & table["estimate"].notna()]


def studies(rows: pd.DataFrame) -> list[tuple[str, str]]:
    return list(dict.fromkeys(zip(rows["model"], rows["dataset"], strict=True)))


def of_study(table: pd.DataFrame, study: tuple[str, str]) -> pd.DataFrame:
    if "model" not in table:
        return table
    return table[(table["model"] == study[0]) & (table["dataset"] == study[1])]


def study_name(study: Sequence[object]) -> str:
    return f"{short(study[0], 36)} on {short(study[1], 24)}"


def heading(study: tuple[str, str]) -> str:
    """For a figure that may set published studies beside measured ones."""
    return f"{model_label(study[0], 28)}\n{short(study[1], 36)}"


def condition_markers(conditions: Iterable[str]) -> dict[str, str]:
    names = list(dict.fromkeys(conditions))
    further = [name for name in names if name not in _CONDITION_MARKERS]
    markers = {name: _FURTHER_MARKERS[i % len(_FURTHER_MARKERS)] for i, name in enumerate(further)}
    return {name: mark for name, mark in _CONDITION_MARKERS.items() if name in names} | markers
