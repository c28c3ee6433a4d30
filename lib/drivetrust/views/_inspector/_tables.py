"""Tables whose cells lead to their samples: the scorecard, and counts of failures."""

from collections.abc import Callable, Mapping
from html import escape
from typing import Any

import ipywidgets as w
import pandas as pd

from drivetrust._text import inert
from drivetrust.views._names import short_names
from drivetrust.views._scorecard import Cell, Grid, footnotes

_MOST_ROWS = 40
_LONGEST_NAME = 26

Label = Callable[[str, str], str]
"""From a column and one of its values."""


def scorecard(grids: list[Grid], on_click: Callable[[Cell], None]) -> w.VBox:
    parts = [_grid(grid, on_click) for grid in grids]
    if notes := footnotes(grids):
        parts.append(w.HTML(f"<small>{escape(inert(notes))}</small>"))
    return w.VBox(parts).add_class("dt-scorecard")


def _grid(grid: Grid, on_click: Callable[[Cell], None]) -> w.GridBox:
    names = short_names((name for name, _ in grid.rows), _LONGEST_NAME)
    children = [w.HTML(_text(title, title, "b")) for title in (grid.corner, *grid.columns)]
    for name, cells in grid.rows:
        children.append(w.HTML(_text(names[name], name, "span")))
        children += [_verdict(cell, on_click) if cell else w.HTML() for cell in cells]
    columns = f"max-content repeat({len(grid.columns)}, minmax(92px, 190px))"
    return w.GridBox(children, layout={"grid_template_columns": columns})


def _verdict(cell: Cell, on_click: Callable[[Cell], None]) -> w.Button:
    lines = inert("\n".join(filter(None, (cell.label, cell.check, cell.tally))))
    made = w.Button(description=lines, tooltip=lines, layout={"width": "auto", "height": "auto"})
    made.on_click(lambda _: on_click(cell))
    return made.add_class(f"dt-{cell.look}")


def count_text(cell: Mapping[Any, Any]) -> str:
    scored = f"{cell['failures']:,} of {cell['n']:,}" if cell["n"] else "not scored"
    return scored + (f", {cell['failed']:,} failed" if cell["failed"] else "")


class Summary:
    def __init__(self, on_click: Callable[[str, str], None], label: Label) -> None:
        self._on_click, self._label_of = on_click, label
        # Widgets are slow to make and are never freed, so those of earlier tables are reused.
        self._buttons: list[w.Button] = []
        self._labels: list[w.HTML] = []
        self._labels_used = 0
        self._cells: dict[w.Button, tuple[str, str]] = {}
        self._cell_layout = w.Layout(width="auto", height="22px", margin="1px")
        self.widget = w.GridBox().add_class("dt-summary")

    def show(self, counts: pd.DataFrame, by: str, title: str) -> None:
        """A row for each value, worst first but controls last, and a column for each model."""
        counts = counts[counts["value"] != ""]
        totals = counts.groupby("value", sort=False).agg(
            {"failures": "sum", "n": "sum", "is_aside": "all", "is_control": "all"}
        )
        ranked = totals.assign(spared=-totals["failures"] / totals["n"]).sort_values(
            ["is_aside", "spared"], kind="stable"
        )
        values, models = list(ranked.index[:_MOST_ROWS]), list(counts["model"].unique())
        cells = {
            (c["value"], c["model"]): c
            for c in counts[counts["value"].isin(values)].to_dict("records")
        }
        title += f" (worst {len(values)} of {len(ranked):,})" * (len(ranked) > len(values))
        self._cells, self._labels_used = {}, 0
        children = [self._label(title, title, "b")]
        children += [self._label(self._label_of("model", model), model, "b") for model in models]
        for value in values:
            text = self._label_of(by, value) + " (control)" * bool(ranked.at[value, "is_control"])
            children.append(self._label(text, text, "span"))
            for model in models:
                cell = cells.get((value, model))
                children.append(self._button(cell) if cell else self._label("", "", "span"))
        columns = f"fit-content(320px) repeat({len(models)}, minmax(min-content, 170px))"
        self.widget.layout.grid_template_columns = columns if models else None
        nothing = "There is nothing to count under these filters."
        self.widget.children = children if models else [self._label(nothing, "", "span")]

    def _label(self, text: str, whole: str, tag: str) -> w.HTML:
        if self._labels_used == len(self._labels):
            self._labels.append(w.HTML(layout=self._cell_layout))
        label = self._labels[self._labels_used]
        self._labels_used += 1
        label.value = _text(text, whole, tag)
        return label

    def _button(self, cell: Mapping[Any, Any]) -> w.Button:
        if len(self._cells) == len(self._buttons):
            self._buttons.append(w.Button(layout=self._cell_layout))
            self._buttons[-1].on_click(lambda clicked: self._on_click(*self._cells[clicked]))
        made = self._buttons[len(self._cells)]
        self._cells[made] = cell["value"], cell["model"]
        made.description = count_text(cell)
        share = cell["failures"] / max(cell["n"], 1)
        made.style.button_color = f"rgba(213, 94, 0, {0.03 + 0.5 * share:.2f})"
        return made


def _text(text: str, whole: str, tag: str) -> str:
    return inert(f'<{tag} dir="auto" title="{escape(whole)}">{escape(text)}</{tag}>')
