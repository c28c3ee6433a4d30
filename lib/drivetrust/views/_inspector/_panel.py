"""The inspector's widgets, joined."""

from collections.abc import Callable, Mapping

import ipywidgets as w

from drivetrust._runs import Key, Mark, Samples, read_marks
from drivetrust.views._inspector._controls import Status, button, row
from drivetrust.views._inspector._detail import Detail
from drivetrust.views._inspector._filters import ANY_FAILURE, Filters
from drivetrust.views._inspector._gallery import Gallery
from drivetrust.views._inspector._summary import Summary
from drivetrust.views._inspector._what_if import AskAgain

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
        self.gallery = Gallery(samples, lambda place: status.guarded(lambda: self.open(place))())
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

    def open(self, place: int) -> None:
        self.detail.open(place)
        self.gallery.highlight(place)

    def _refresh(self) -> None:
        self.places = self.filters.select(self._marks)
        by = self._summarised_by()
        every_outcome = self.filters.select(self._marks, any_outcome=True)
        self.summary.show(self._samples.counts(every_outcome, by), by)
        self.gallery.show(self.places, self._marks)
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
        self.places = self.filters.select(marks)
        self.gallery.show(self.places, marks, keep_page=True)
