"""The filters, and the samples that they let through."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager

import ipywidgets as w
import numpy as np

from drivetrust._runs import FAILURES, NOTE_ONLY, OUTCOMES, VERDICTS, Indices, Key, Mark, Samples
from drivetrust._text import inert
from drivetrust.views._inspector._controls import button, labelled, row, set_visible
from drivetrust.views._names import in_natural_order, short_names

LOST = "right when clean, now wrong"
ANY_FAILURE = "any failure"
WITH_VIDEO = "with a video"
ANY_MARK = "any mark"
COLUMNS = ("model", "dimension", "task", "dataset", "condition")

_CONTROLS = {  # Label and width.
    "outcome": ("Outcome", 285),
    "model": ("Model", 235),
    "dimension": ("Study", 185),
    "condition": ("Condition", 200),
    "task": ("Task", 145),
    "dataset": ("Data set", 155),
    "group": ("Group", 135),
    "value": ("Value", 150),
    "mark": ("Mark", 130),
}
_NARROWED_BY = {"task": ("model", "dimension"), "condition": ("model", "dimension", "task")}
_MOST_OPTIONS = 1000
_LONGEST_MODEL = 22


class Filters:
    def __init__(self, samples: Samples, on_change: Callable[[], None]) -> None:
        self._samples, self._on_change, self._quiet = samples, on_change, False
        self._models = short_names(samples.values("model"), _LONGEST_MODEL)
        self._listed_for: dict[str, object] = {}
        self.controls = {
            name: labelled(w.Dropdown, label, f"{width}px", options=[("all", "")])
            for name, (label, width) in _CONTROLS.items()
        }
        present = set(samples.values("outcome"))
        broad = [LOST, ANY_FAILURE, *[WITH_VIDEO] * bool(samples.videos)]
        for name, values in {
            "outcome": [*broad, *(name for name in OUTCOMES if name in present)],
            **{name: samples.values(name) for name in ("model", "dimension", "dataset")},
            "group": samples.groups,
            "mark": [ANY_MARK, *VERDICTS, NOTE_ONLY],
        }.items():
            self._list(name, values)
        set_visible(self.controls["dataset"], len(samples.values("dataset")) > 1)
        self.controls["text"] = labelled(
            w.Text, "Text", "275px", placeholder="in prompt, reply, note, id or scene"
        )
        self.controls["text"].continuous_update = False
        for control in self.controls.values():
            control.observe(self._changed, "value")
        self.widget = row(*self.controls.values(), button("Clear", lambda _: self.only({})))

    def __getitem__(self, name: str) -> str:
        return self.controls[name].value or ""

    def label(self, column: str, value: str) -> str:
        """What stands for a column's value on the screen."""
        known = {"dimension": self._samples.titles, "model": self._models}.get(column, {})
        return inert(known.get(value, value))

    def set(self, values: Mapping[str, str]) -> None:
        """Change several controls, and refresh once."""
        with self._together():
            for name, value in values.items():
                self._offer(name, value)
                self.controls[name].value = value

    def only(self, values: Mapping[str, str]) -> None:
        """Set these controls, and clear the others."""
        self.set({**dict.fromkeys(self.controls, ""), **values})

    def select(self, marks: Mapping[Key, Mark]) -> Indices:
        """Those that pass every filter but that of the outcome."""
        where = {name: self[name] for name in COLUMNS if self[name]}
        if self["value"]:
            where[self["group"]] = self["value"]
        text = self["text"]
        noted = [k for k, mark in marks.items() if text and text.casefold() in mark.note.casefold()]
        indices = self._samples.select(where, text, noted)
        if not self["mark"]:
            return indices
        wanted = (key for key, mark in marks.items() if self["mark"] in (ANY_MARK, mark.verdict))
        return self._samples.with_keys(indices, wanted)

    def _changed(self, change: Mapping[str, object]) -> None:
        with self._together():
            if change["owner"] is self.controls["group"]:
                self.controls["value"].value = ""

    def _narrow(self) -> None:
        """Offer only the tasks, conditions and values that go with what is chosen."""
        samples = self._samples
        for name, columns in _NARROWED_BY.items():
            where = {column: self[column] for column in columns if self[column]}
            if self._listed_for.get(name) != where:
                self._listed_for[name] = where
                self._list(name, in_natural_order(samples.values(name, samples.select(where))))
        if self._listed_for.get("value") != (group := self["group"]):
            self._listed_for["value"] = group
            self._list("value", in_natural_order(samples.values(group)) if group else [])
            set_visible(self.controls["value"], bool(group))

    def _list(self, name: str, values: Sequence[str]) -> None:
        control, chosen = self.controls[name], self[name] if self[name] in values else ""
        listed = ((self.label(name, value), value) for value in values[:_MOST_OPTIONS])
        control.options = [("all", ""), *listed]
        self._offer(name, chosen)
        control.value = chosen

    def _offer(self, name: str, value: str) -> None:
        """A table's cell may name a value beyond those that are listed."""
        control = self.controls[name]
        if isinstance(control, w.Dropdown) and all(value != known for _, known in control.options):
            control.options = [*control.options, (self.label(name, value), value)]

    @contextmanager
    def _together(self) -> Iterator[None]:
        is_outermost, self._quiet = not self._quiet, True
        try:
            yield
            if is_outermost:
                self._narrow()
        finally:
            self._quiet = not is_outermost
        if is_outermost:
            self._on_change()


def with_outcome(samples: Samples, indices: Indices, outcome: str) -> Indices:
    """Those of `indices` that a value of the filter `outcome` lets through."""
    if outcome == LOST:
        return samples.lost(indices)
    if outcome == WITH_VIDEO:
        return indices[np.isin(indices, list(samples.videos))]
    wanted = FAILURES if outcome == ANY_FAILURE else [outcome]
    return samples.having(indices, "outcome", wanted) if outcome else indices


def telling_outcome(samples: Samples, indices: Indices) -> str:
    """The narrowest of lost answers, failures and everything that leaves something to look at."""
    found = (name for name in (LOST, ANY_FAILURE) if len(with_outcome(samples, indices, name)))
    return next(found, "")
