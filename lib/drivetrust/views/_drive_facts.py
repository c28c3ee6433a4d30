"""What a card says of one drive."""

from collections.abc import Iterator

import pandas as pd

from drivetrust._data import meaning
from drivetrust._runs import Sample

_NUMBERS = {
    "seconds": "{:.1f} s",
    "metres": "{:.0f} m driven",
    "progress": "progress {:.0%}",
    "least_ttc": "least time to collision {:.1f} s",
    "interventions": "interventions: {:.0f}",
    "mean_offset": "{:.2f} m from the path on average",
}


def is_drive(sample: Sample) -> bool:
    return sample.get(meaning.KIND) == "drive"


def ending_facts(drive: Sample, clean: Sample | None) -> Iterator[tuple[str, str]]:
    """Labels and texts: how it and its clean twin ended, and what the planner last said."""
    yield "What happened", drive.get("summary") or drive.get("ending") or drive["outcome"]
    if clean:
        yield "When clean", clean.get("summary") or clean.get("ending") or clean["outcome"]
    yield "It last said", drive.get("explanation") or ""


def drive_numbers(drive: Sample) -> str:
    values = pd.to_numeric(pd.Series(drive).reindex(list(_NUMBERS)), errors="coerce")
    known = values[values.abs() < float("inf")]
    return "; ".join(_NUMBERS[str(name)].format(value) for name, value in known.items())
