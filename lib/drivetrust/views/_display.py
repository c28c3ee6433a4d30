"""Sentences and tables as HTML, in which users' and models' text stays text."""

import html
import math
import re
from collections.abc import Sequence

import pandas as pd
from IPython import get_ipython
from IPython.display import display

from drivetrust.stats._wording import number, with_interval
from drivetrust.views._tables import by_measure, footnotes

# MathJax would otherwise typeset whatever stands between two dollar signs.
NO_MATH = "tex2jax_ignore mathjax_ignore"
_MOST_ROWS = 80


def show(page: str, plain: str) -> None:
    """Display HTML in a notebook, and its plain form anywhere else."""
    if get_ipython() is None:
        print(plain)
    else:
        display(
            {"text/html": f'<div class="{NO_MATH}">{page}</div>', "text/plain": plain}, raw=True
        )


def show_png(png: bytes, description: str) -> None:
    if get_ipython() is not None:
        bundle = {"image/png": png, "text/plain": description}
        width = screen_width(png)
        display(bundle, metadata={"image/png": {"width": width, "alt": description}}, raw=True)


def screen_width(png: bytes) -> int:
    """Figures are drawn at 150 dots an inch, for print; a screen wants two thirds of that."""
    return int.from_bytes(png[16:20]) * 2 // 3


def show_text(text: str) -> None:
    show(f'<p dir="auto">{html.escape(text)}</p>', text)


def show_table(frame: pd.DataFrame, title: str | None, percent: bool) -> None:
    shown = readable(frame, percent)
    caption = f"<p><b>{html.escape(title)}</b></p>" if title else ""
    page = shown.to_html(index=False, border=0, max_rows=_MOST_ROWS)
    page = re.sub("<(t[dh])>", r'<\1 style="text-align:left">', page)
    show(caption + page, f"{title or ''}\n{shown.to_string(index=False, max_rows=_MOST_ROWS)}")


def readable(frame: pd.DataFrame, percent: bool = False) -> pd.DataFrame:
    """A summary with each estimate and its interval in one cell, and no empty columns."""
    shown = frame.copy()
    if {"estimate", "low", "high"} <= set(frame.columns):
        shown["estimate"] = [with_interval(row, percent) for row in frame.to_dict("records")]
        shown = shown.drop(columns=["low", "high"])
        shown = shown.rename(columns={"estimate": "estimate (95% interval)"})
    shown = shown.map(_cell)
    return shown.loc[:, (shown != "").any()] if len(shown) else shown


def _cell(value: object) -> str:
    if value is None or value is pd.NA or (isinstance(value, float) and math.isnan(value)):
        return ""
    return number(value) if isinstance(value, float) else str(value)


def show_measures(table: pd.DataFrame, title: str, measures: Sequence[str] | None) -> None:
    shown = by_measure(table, measures)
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
    kept_whole = shown.astype(object).replace(r" to (?=\S+\)$)", "\xa0to\xa0", regex=True)
    return kept_whole.rename(columns=lambda name: name.replace("_unclustered", " (unclustered)"))
