"""The controls that choose samples."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager

import ipywidgets as w

from drivetrust._runs import FAILURES, OUTCOMES, VERDICTS, Key, Mark, Places, Samples
from drivetrust.views._inspector._controls import button, labelled, row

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
            name: labelled(w.Dropdown, name.capitalize(), options=_with_all(values))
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

    def set(self, values: Mapping[str, str]) -> None:
        """Change several controls, and refresh once."""
        with self._together():
            for name, value in values.items():
                _offer(self.controls[name], value)
                self.controls[name].value = value

    def select(self, marks: Mapping[Key, Mark], *, any_outcome: bool = False) -> Places:
        where: dict[str, str | Sequence[str]] = {name: self[name] for name in COLUMNS if self[name]}
        if self["value"]:
            where[self["group"]] = self["value"]
        if self["outcome"] and not any_outcome:
            where["outcome"] = FAILURES if self["outcome"] == ANY_FAILURE else self["outcome"]
        places = self._samples.select(where, self["text"])
        if not self["mark"]:
            return places
        wanted = (key for key, mark in marks.items() if self["mark"] in (ANY_MARK, mark.verdict))
        return self._samples.with_keys(places, wanted)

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
        self.controls[name].options = _with_all(values)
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


def _with_all(values: Sequence[str]) -> list[tuple[str, str]]:
    return [("all", ""), *((value, value) for value in values[:_MOST_OPTIONS])]


def _offer(control: w.Widget, value: str) -> None:
    """A summary's cell may name a value beyond those that are listed."""
    if isinstance(control, w.Dropdown) and value and (value, value) not in control.options:
        control.options = [*control.options, (value, value)]
