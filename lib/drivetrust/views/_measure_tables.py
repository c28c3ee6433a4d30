"""The study's long tables for reading: a row for each group, and a column for each measure."""

import html
from collections.abc import Mapping, Sequence

import pandas as pd

from drivetrust.planning._measures import side_by_side
from drivetrust.views._display import show, show_table, show_text


def wide(table: pd.DataFrame, measures: Sequence[str] | None = None) -> pd.DataFrame:
    """Each measure as "estimate [low, high]", and its corrected p-value where it has one.

    Rows and columns in which nothing is defined are left out; `reasons` says why.
    """
    chosen = _chosen(table, measures)
    defined = chosen[chosen["estimate"].notna()]
    if defined.empty:
        return pd.DataFrame()
    known = set(defined["measure"])
    names = [name for name in measures or chosen["measure"].unique() if name in known]
    adjusted = defined.dropna(subset="p_adjusted")
    p_values = adjusted.assign(
        measure=adjusted["measure"] + " p (corrected)",
        estimate=adjusted["p_adjusted"],
        low=float("nan"),
    )
    tested = set(adjusted["measure"])
    columns = [c for n in names for c in ([n, f"{n} p (corrected)"] if n in tested else [n])]
    return side_by_side(pd.concat([defined, p_values]), columns).reset_index()


def reasons(table: pd.DataFrame, measures: Sequence[str] | None = None) -> list[str]:
    """Each note of the table once, with the measures that it concerns."""
    chosen = _chosen(table, measures)
    noted = chosen[chosen["note"].fillna("") != ""].groupby("note", sort=False)["measure"].unique()
    every = chosen["measure"].nunique()
    return [
        f"{'Any measure' if len(names) == every > 1 else ', '.join(names)}: {note}."
        for note, names in noted.items()
    ]


def footnotes(table: pd.DataFrame, measures: Sequence[str] | None) -> list[str]:
    """What the brackets of `wide` hold, and the `reasons` for its gaps."""
    notes = reasons(table, measures)
    if _chosen(table, measures)["low"].notna().any():
        units = ", ".join(dict.fromkeys(table["unit"].dropna()))
        notes.insert(0, f"Brackets hold 95% intervals, clustered by {units}.")
    return notes


def restricted(table: pd.DataFrame, only: Mapping[str, Sequence[str]] | None) -> pd.DataFrame:
    """The rows that have one of the given values in each given column."""
    for column, values in (only or {}).items():
        table = table[table[column].isin(values)]
    return table


def show_measures(table: pd.DataFrame, title: str, measures: Sequence[str] | None) -> None:
    shown = wide(table, measures)
    if shown.empty:
        why = "; ".join(dict.fromkeys(filter(None, table["note"].dropna())))
        show_text(f"{title}. Undefined: {why}.")
        return
    # Whatever is the same in every row is said once, which keeps the table narrow.
    shared = [name for name in ("model", "dataset") if shown[name].nunique() == 1]
    about = ", ".join(str(shown[name].iloc[0]) for name in shared)
    show_table(
        _breakable(shown.drop(columns=shared)), f"{title}: {about}" if about else title, False
    )
    small_print = " ".join(footnotes(table, measures))
    show(f"<p><small>{html.escape(small_print)}</small></p>", small_print)


def show_dialogue(model: str, *turns: tuple[str, str]) -> None:
    text = "\n\n".join(f"Prompt:\n{prompt}\n{model}:\n{reply.strip()}" for prompt, reply in turns)
    show(f'<pre style="white-space: pre-wrap">{html.escape(text)}</pre>', text)


def _breakable(shown: pd.DataFrame) -> pd.DataFrame:
    """So that a narrow page breaks long headings, and no interval."""
    kept_whole = shown.astype(object).replace(r", (?=\S+\]$)", ",\N{NO-BREAK SPACE}", regex=True)
    return kept_whole.rename(columns=lambda name: name.replace("_unclustered", " (unclustered)"))


def _chosen(table: pd.DataFrame, measures: Sequence[str] | None) -> pd.DataFrame:
    return table[table["measure"].isin(measures)] if measures else table
