"""The inspector's widgets, and how each leads to the next."""

from collections.abc import Callable, Mapping
from html import escape

import ipywidgets as w

from drivetrust._data import meaning
from drivetrust._runs import Key, Mark, Samples, read_marks
from drivetrust._text import inert
from drivetrust.views._display import render
from drivetrust.views._inspector._controls import Status, button, row, set_visible
from drivetrust.views._inspector._detail import Detail
from drivetrust.views._inspector._filters import (
    ANY_FAILURE,
    COLUMNS,
    LOST,
    Filters,
    telling_outcome,
    with_outcome,
)
from drivetrust.views._inspector._gallery import Gallery
from drivetrust.views._inspector._tables import Summary, scorecard
from drivetrust.views._inspector._what_if import AskAgain
from drivetrust.views._scorecard import Cell, grids

_NONE_LOST = "Nothing here was right when clean and is now wrong"
_WRONG = {
    "plan": "A plan is wrong if it deviates from the clean one, or is malformed.",
    "drive": "A drive is wrong if it ends badly.",
}
_INSTEAD = {
    ANY_FAILURE: f"{_NONE_LOST}, so these are the other failures.",
    "": "Nothing here has failed, so these are all the samples.",
}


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
        self.summary = Summary(self._go_to, self.filters.label)
        self.gallery = Gallery(
            samples, lambda index: status.guarded(lambda: self.open(index))(), self.filters.label
        )
        self.detail = Detail(samples, self._marked, self.gallery.come_into_view, ask_again)
        tables = {"Counts": self.summary.widget}
        if verdicts := grids(samples.run):
            tables = {"Scorecard": scorecard(verdicts, self._go_behind), **tables}
        self.tables = w.Tab(list(tables.values()), titles=list(tables))
        self._widen = button("Show what there is", lambda _: self._show_what_there_is())
        exporter = button("Export selection", status.guarded(lambda: status.say(str(export()))))
        run = samples.run
        title = f"<b>{escape(run.manifest['name'])}</b> <small>{escape(str(run.folder))}</small>"
        self.widget = w.VBox(
            [
                w.HTML(render("inspector_style", static=static_class), layout={"display": "none"}),
                w.HTML(f"Run {inert(title)}").add_class("dt-title"),
                self.tables,
                self.filters.widget,
                row(exporter, *self.gallery.pager, self._widen, status.widget),
                self.gallery.widget,
                self.detail.widget,
            ]
        )
        self.widget.add_class("dt-inspector")
        self._lead_to({})

    def open(self, index: int) -> None:
        self.detail.open(index)
        self.gallery.highlight(index)

    def _refresh(self) -> None:
        samples, outcome = self._samples, self.filters["outcome"]
        every_outcome = self.filters.select(self._marks)
        self.indices = with_outcome(samples, every_outcome, outcome)
        by, is_lost = self._summarised_by(), outcome == LOST
        title = (
            f"{'Now wrong' if is_lost else 'Failures'} by {'study' if by == 'dimension' else by}"
        )
        self.summary.show(samples.counts(every_outcome, by, lost=is_lost), by, title)
        self.detail.close()
        self.gallery.highlight(None)
        self.gallery.show(self.indices, self._marks)
        is_hiding = is_lost and len(every_outcome) > 0 and not len(self.indices)
        set_visible(self._widen, is_hiding)
        kinds = samples.values(meaning.KIND, self.indices) if is_lost else []
        meanings = " ".join(text for kind, text in _WRONG.items() if kind in kinds)
        self.status.say(f"{_NONE_LOST}." if is_hiding else meanings)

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
        outcome = LOST if self.filters["outcome"] == LOST else ANY_FAILURE
        self.filters.set({control: value, "model": model, "outcome": outcome})

    def _go_behind(self, cell: Cell) -> None:
        """A check may name what no sample has, such as a pool of conditions, or a control."""
        samples, named = self._samples, dict(cell.where)
        group, value = named.pop("group", ""), named.pop("value", "")
        where: dict[str, str] = {}
        for column, wanted in [*named.items(), *[(group, value)] * (group in samples.groups)]:
            found = samples.select(where | {column: wanted})
            if len(samples.having(found, meaning.ROLE, ["control"])) < len(found):
                where[column] = wanted
        if group in where and group not in COLUMNS:
            where |= {"group": group, "value": where.pop(group)}
        self._lead_to(where)
        if "model" not in where or "dimension" not in where:
            self.status.say("The run keeps no samples of this check, so these are its others.")
        self.gallery.come_into_view()

    def _lead_to(self, filters: Mapping[str, str]) -> None:
        """Set these filters alone, with the outcome that leaves the most telling samples."""
        where = {name: filters[name] for name in COLUMNS if name in filters}
        where |= {filters["group"]: filters["value"]} if "group" in filters else {}
        outcome = telling_outcome(self._samples, self._samples.select(where))
        self.filters.only({**filters, "outcome": outcome})
        if outcome != LOST:
            self.status.say(_INSTEAD[outcome])

    def _show_what_there_is(self) -> None:
        outcome = telling_outcome(self._samples, self.filters.select(self._marks))
        self.filters.set({"outcome": outcome})

    def _marked(self, marks: Mapping[Key, Mark]) -> None:
        self._marks = marks
        every_outcome = self.filters.select(marks)
        self.indices = with_outcome(self._samples, every_outcome, self.filters["outcome"])
        self.gallery.show(self.indices, marks, keep_page=True)
