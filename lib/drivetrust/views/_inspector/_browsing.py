"""Finding samples: the filters, the table of failures, and the pages of thumbnails."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from html import escape
from typing import Any

import ipywidgets as w
import numpy as np
import pandas as pd

from drivetrust._runs import (
    FAILURES,
    OUTCOMES,
    VERDICTS,
    Indices,
    Key,
    Mark,
    Sample,
    Samples,
    key_of,
    stored_thumbnail,
)
from drivetrust.views._card_pictures import address
from drivetrust.views._display import render
from drivetrust.views._inspector._controls import button, labelled, row, set_visible

ANY_FAILURE = "any failure"
ANY_MARK = "any mark"
COLUMNS = ("model", "dimension", "task", "dataset", "condition")
_MOST_OPTIONS = 1000


class Filters:
    def __init__(self, samples: Samples, on_change: Callable[[], None]) -> None:
        self._samples, self._on_change, self._quiet = samples, on_change, False
        present = set(samples.values("outcome"))
        options = {
            **{name: samples.values(name) for name in COLUMNS},
            "outcome": [ANY_FAILURE, *(name for name in OUTCOMES if name in present)],
            "group": samples.groups,
            "value": [],
            "mark": [ANY_MARK, *VERDICTS],
        }
        self.controls = {
            name: labelled(
                w.Dropdown, name.capitalize(), options=_with_all(values, self.labels(name))
            )
            for name, values in options.items()
        }
        self.controls["text"] = labelled(
            w.Text, "Text", "404px", placeholder="in prompt, reply, id or scene; then Enter"
        )
        self.controls["text"].continuous_update = False
        for control in self.controls.values():
            control.observe(self._changed, "value")
        clear = button("Clear", lambda _: self.set(dict.fromkeys(self.controls, "")))
        self.widget = row(*self.controls.values(), clear)

    def __getitem__(self, name: str) -> str:
        return self.controls[name].value or ""

    def labels(self, column: str) -> Mapping[str, str]:
        """What stands for a column's values on the screen."""
        return self._samples.titles if column == "dimension" else {}

    def set(self, values: Mapping[str, str]) -> None:
        """Change several controls, and refresh once."""
        with self._together():
            for name, value in values.items():
                _offer(self.controls[name], value)
                self.controls[name].value = value

    def select(self, marks: Mapping[Key, Mark], *, any_outcome: bool = False) -> Indices:
        where: dict[str, str | Sequence[str]] = {name: self[name] for name in COLUMNS if self[name]}
        if self["value"]:
            where[self["group"]] = self["value"]
        if self["outcome"] and not any_outcome:
            where["outcome"] = FAILURES if self["outcome"] == ANY_FAILURE else self["outcome"]
        indices = self._samples.select(where, self["text"])
        if not self["mark"]:
            return indices
        wanted = (key for key, mark in marks.items() if self["mark"] in (ANY_MARK, mark.verdict))
        return self._samples.with_keys(indices, wanted)

    def _changed(self, change: Mapping[str, object]) -> None:
        with self._together():
            if change["owner"] is self.controls["group"]:
                values = sorted(self._samples.values(self["group"])) if self["group"] else []
                self._list("value", values, "")
            elif change["owner"] is self.controls["dimension"]:
                own = self._samples.select(
                    {"dimension": self["dimension"]} if self["dimension"] else {}
                )
                for name in ("task", "condition"):
                    self._list(name, self._samples.values(name, own), self[name])

    def _list(self, name: str, values: list[str], chosen: str) -> None:
        self.controls[name].options = _with_all(values, self.labels(name))
        self.controls[name].value = chosen if chosen in values[:_MOST_OPTIONS] else ""

    @contextmanager
    def _together(self) -> Iterator[None]:
        is_outermost, self._quiet = not self._quiet, True
        try:
            yield
        finally:
            self._quiet = not is_outermost
        if is_outermost:
            self._on_change()


def _with_all(values: Sequence[str], labels: Mapping[str, str]) -> list[tuple[str, str]]:
    return [("all", ""), *((labels.get(value, value), value) for value in values[:_MOST_OPTIONS])]


def _offer(control: w.Widget, value: str) -> None:
    """A summary's cell may name a value beyond those that are listed."""
    if (
        isinstance(control, w.Dropdown)
        and value
        and value not in dict(map(reversed, control.options))
    ):
        control.options = [*control.options, (value, value)]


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

    def show(self, counts: pd.DataFrame, by: str, labels: Mapping[str, str]) -> None:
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
            children.append(self._label(labels.get(value, value), "span"))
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


PAGE = 12
_LONGEST_LINE = 200


class Gallery:
    def __init__(self, samples: Samples, on_open: Callable[[int], None]) -> None:
        self._samples, self._on_open = samples, on_open
        self._indices: Indices = np.zeros(0, int)
        self._marks: Mapping[Key, Mark] = {}
        self._page = 0
        self._opened: int | None = None
        self._tiles = [self._tile(slot) for slot in range(PAGE)]
        self._position = w.Label()
        self._previous = button("Previous", lambda _: self.turn_to(self._page - 1))
        self._next = button("Next", lambda _: self.turn_to(self._page + 1))
        self.pager = [self._previous, self._next, self._position]
        self.widget = w.GridBox(
            self._tiles, layout={"grid_template_columns": "repeat(6, minmax(0, 1fr))"}
        )
        self.widget.add_class("dt-gallery")

    def show(self, indices: Indices, marks: Mapping[Key, Mark], *, keep_page: bool = False) -> None:
        self._indices, self._marks = indices, marks
        self.turn_to(self._page if keep_page else 0)

    def turn_to(self, page: int) -> None:
        total = len(self._indices)
        last = max(math.ceil(total / PAGE) - 1, 0)
        self._page = min(max(page, 0), last)
        start = self._page * PAGE
        shown = self._samples.previews(self._indices[start : start + PAGE])
        for slot, tile in enumerate(self._tiles):
            set_visible(tile, slot < len(shown))
        for tile, sample in zip(self._tiles, shown, strict=False):
            self._fill(tile, sample)
        self._previous.disabled, self._next.disabled = self._page == 0, self._page == last
        position = f"{start + 1:,} to {start + len(shown):,} of {total:,}, worst first"
        self._position.value = position if total else "No sample passes these filters."

    def highlight(self, index: int) -> None:
        self._opened = index
        for tile, own in zip(self._tiles, self._indices[self._page * PAGE :], strict=False):
            tile.children[1].button_style = "primary" if own == index else ""

    def _tile(self, slot: int) -> w.VBox:
        opener = button("", lambda _: self._on_open(int(self._indices[self._page * PAGE + slot])))
        return w.VBox([w.HTML(), opener], layout={"overflow": "hidden"})

    def _fill(self, tile: w.VBox, sample: Sample) -> None:
        keys = sample["image_keys"].split()
        picture = stored_thumbnail(self._samples.run.folder, keys[0]) if keys else None
        said = sample["reply"].strip()
        lines = [
            f"{sample['condition']} · {sample['model']}",
            sample["question"] or sample["item"],
            said,
        ]
        view, opener = tile.children
        view.value = render(
            "tile",
            sample=sample,
            picture=picture and address(picture, 240),
            lines=[line[:_LONGEST_LINE] for line in lines],
        )
        mark = self._marks.get(key_of(sample))
        opener.description = f"Open: {sample['outcome']}"
        opener.icon, opener.tooltip = ("flag", mark.verdict) if mark else ("", "")
        opener.button_style = "primary" if sample["index"] == self._opened else ""
