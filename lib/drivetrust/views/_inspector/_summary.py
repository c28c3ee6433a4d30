"""A table of failures, each cell of which leads to its samples."""

from collections.abc import Callable, Mapping
from html import escape
from typing import Any

import ipywidgets as w
import pandas as pd

_MOST_ROWS = 40


def count_text(cell: Mapping[Any, Any]) -> str:
    scored = f"{cell['failures']:,} of {cell['n']:,}" if cell["n"] else "not scored"
    return scored + (f", {cell['failed']:,} failed" if cell["failed"] else "")


class Summary:
    def __init__(self, on_click: Callable[[str, str], None]) -> None:
        self._on_click = on_click
        # Widgets are slow to make and are never freed, so those of earlier tables are reused.
        self._buttons: list[w.Button] = []
        self._labels: list[w.HTML] = []
        self._labels_used = 0
        self._cells: dict[w.Button, tuple[str, str]] = {}
        self._cell_layout = w.Layout(width="auto", height="22px", margin="1px")
        self.widget = w.GridBox(layout={"max_height": "175px", "overflow": "auto"})
        self.widget.add_class("dt-summary")

    def show(self, counts: pd.DataFrame, by: str) -> None:
        """A row for each value, worst first, and a column for each model."""
        counts = counts[counts["value"] != ""]
        totals = counts.groupby("value", sort=False)[["failures", "n"]].sum()
        ranked = (totals["failures"] / totals["n"]).sort_values(ascending=False, kind="stable")
        values, models = list(ranked.index[:_MOST_ROWS]), list(counts["model"].unique())
        cells = {
            (c["value"], c["model"]): c
            for c in counts[counts["value"].isin(values)].to_dict("records")
        }
        part = f" (worst {len(values)} of {len(ranked):,})" if len(ranked) > len(values) else ""
        self._cells, self._labels_used = {}, 0
        children = [self._label(text, "b") for text in [f"Failures by {by}{part}", *models]]
        for value in values:
            children.append(self._label(value, "span"))
            for model in models:
                cell = cells.get((value, model))
                children.append(self._button(cell) if cell else self._label("", "span"))
        columns = f"minmax(150px, max-content) repeat({len(models)}, minmax(105px, 170px))"
        self.widget.layout.grid_template_columns = columns
        self.widget.children = children if models else []

    def _label(self, text: str, tag: str) -> w.HTML:
        if self._labels_used == len(self._labels):
            self._labels.append(w.HTML(layout=self._cell_layout))
        label = self._labels[self._labels_used]
        self._labels_used += 1
        label.value = f'<{tag} dir="auto" title="{escape(text)}">{escape(text)}</{tag}>'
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
