"""A run's samples: as widgets where someone can use them, and as a masked page otherwise."""

import itertools
import uuid
from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path

import ipywidgets as w
import pandas as pd
from IPython import get_ipython
from IPython.display import display

from drivetrust._runs import (
    KEY,
    Export,
    Indices,
    Key,
    Mark,
    Originals,
    Run,
    Samples,
    export_questions,
    key_of,
    read_marks,
)
from drivetrust.views._cards import worst_cards
from drivetrust.views._display import render, show
from drivetrust.views._inspector._browsing import ANY_FAILURE, Filters, Gallery, Summary, count_text
from drivetrust.views._inspector._controls import Status, button, row
from drivetrust.views._inspector._detail import AskAgain, Detail
from drivetrust.views._masking import Mask

_STYLE = """<style>
.%s { display: none }
.dt-summary .widget-html-content, .dt-summary .widget-button { line-height: 22px }
.dt-summary .widget-html-content { overflow: hidden; white-space: nowrap; text-overflow: ellipsis }
.dt-summary .widget-html { padding-right: 10px }
.dt-gallery .widget-html-content, .dt-detail .widget-html-content { min-width: 0 }
.dt-gallery .widget-button { height: 22px; line-height: 22px; font-size: 12px }
.dt-detail { margin-top: 8px; border-top: 1px solid #8884 }
</style>"""


class Panel:
    def __init__(
        self,
        samples: Samples,
        export: Callable[[], object],
        ask_again: AskAgain | None,
        static_class: str,
    ) -> None:
        self._samples = samples
        self._marks: Mapping[Key, Mark] = read_marks(samples.run.folder)
        self.status = status = Status()
        self.filters = Filters(samples, status.guarded(self._refresh))
        self.summary = Summary(self._go_to)
        self.gallery = Gallery(samples, lambda index: status.guarded(lambda: self.open(index))())
        self.detail = Detail(samples, self._marked, ask_again)
        exporter = button("Export selection", status.guarded(lambda: status.say(str(export()))))
        self.widget = w.VBox(
            [
                w.HTML(_STYLE % static_class, layout={"display": "none"}),
                self.filters.widget,
                self.summary.widget,
                row(exporter, *self.gallery.pager, status.widget),
                self.gallery.widget,
                self.detail.widget,
            ]
        )
        self.widget.add_class("dt-inspector")
        self._refresh()

    def open(self, index: int) -> None:
        self.detail.open(index)
        self.gallery.highlight(index)

    def _refresh(self) -> None:
        self.indices = self.filters.select(self._marks)
        by = self._summarised_by()
        every_outcome = self.filters.select(self._marks, any_outcome=True)
        self.summary.show(self._samples.counts(every_outcome, by), by, self.filters.labels(by))
        self.gallery.show(self.indices, self._marks)
        self.status.say("")

    def _summarised_by(self) -> str:
        """One level below what is chosen."""
        filters, samples = self.filters, self._samples
        if filters["group"]:
            return filters["group"]
        if not filters["dimension"] and len(samples.values("dimension")) > 1:
            return "dimension"
        has_tasks = len(filters.controls["task"].options) > 2  # beside "all"
        return (
            "task" if has_tasks and not (filters["task"] or filters["condition"]) else "condition"
        )

    def _go_to(self, value: str, model: str) -> None:
        control = "value" if self.filters["group"] else self._summarised_by()
        self.filters.set({control: value, "model": model, "outcome": ANY_FAILURE})

    def _marked(self, marks: Mapping[Key, Mark]) -> None:
        self._marks = marks
        self.indices = self.filters.select(marks)
        self.gallery.show(self.indices, marks, keep_page=True)


_STATIC_FAILURES = 2


class Inspector:
    """Shows itself as the last line of a cell. `run` is the run that it has opened."""

    def __init__(
        self, run: Run, *, ask_again: AskAgain | None = None, originals: Originals | None = None
    ) -> None:
        self.run = run
        self._samples = Samples(run)
        self._ask_again, self._originals = ask_again, originals
        self._static_class = f"dt-static-{uuid.uuid4().hex}"

    def selection(self) -> pd.DataFrame:
        """The samples that the filters let through, worst first.

        The columns are `dimension` (the notebook), `task`, `model`, `dataset`, `item`, `scene`,
        `condition`, `question`, `prompt`, `reply`, `answer`, `outcome`, `mark` and `note`.
        """
        marks = read_marks(self.run.folder)
        rows = self._samples.frame(self._selected())
        found = [marks.get(key_of(row)) for row in rows[list(KEY)].to_dict("records")]
        return rows.assign(
            mark=[mark and mark.verdict for mark in found],
            note=[mark and mark.note for mark in found],
        )

    def export(self, path: str | Path | None = None) -> Export:
        """Write the selected questions as a question file, by default into `exports` of the run."""
        names = (self.run.folder / "exports" / f"selection-{n}.jsonl" for n in itertools.count(1))
        target = Path(path).expanduser() if path else next(n for n in names if not n.exists())
        return export_questions(self._samples, self._selected(), target, self._originals)

    @cached_property
    def _panel(self) -> Panel:
        return Panel(self._samples, self.export, self._ask_again, self._static_class)

    def _selected(self) -> Indices:
        # Widgets are not made for this alone: papermill would save their unmasked state.
        return self._panel.indices if "_panel" in vars(self) else self._samples.select({})

    def _ipython_display_(self) -> None:
        # Two outputs, because a widget without its kernel shows an error and not its fallback.
        # A working widget brings a style sheet that hides the page.
        if len(self._samples) and _has_reader():
            display(self._panel.widget)
        show(*self._static_view())

    def _static_view(self) -> tuple[str, str]:
        samples = self._samples
        counts = samples.counts(samples.select({}), "dimension")
        texts = counts.assign(text=list(map(count_text, counts.to_dict("records"))))
        table = texts.pivot(index="model", columns="value", values="text").fillna("")
        titles = {name: title for name, title in samples.titles.items() if name in table}
        table = table[list(titles)].rename(columns=titles)
        failures = worst_cards(samples, _STATIC_FAILURES, Mask(self.run))
        page = render(
            "static", name=self._static_class, table=table, failures=failures, titles=titles
        )
        plain = table.rename_axis(columns=None).to_string() if len(table) else "No samples."
        return page, f"Failures in {self.run.folder}\n{plain}"


def _has_reader() -> bool:
    """papermill and nbconvert tell the kernel that nobody is there to answer `input`."""
    kernel = getattr(get_ipython(), "kernel", None)
    return bool(kernel and kernel.get_parent().get("content", {}).get("allow_stdin"))
