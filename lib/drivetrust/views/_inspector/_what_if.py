"""Asking an open sample again, with another prompt or severity."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass

import ipywidgets as w
from PIL import Image

from drivetrust._errors import UserError
from drivetrust._imaging import CLEAN, as_condition
from drivetrust._runs import Sample
from drivetrust.views._cards import card
from drivetrust.views._inspector._controls import Status, button, labelled, row, set_visible
from drivetrust.views._pages import render


@dataclass(frozen=True)
class Answered:
    sample: Sample
    clean: Sample | None
    pictures: Mapping[str, Image.Image]
    caution: str = ""


AskAgain = Callable[[Sample, Sample | None, str, str], Answered]
"""From a sample, its clean partner, a prompt and a condition's name."""

_SLIDERS = {  # least, most, step and first value
    CLEAN: (0, 1, 1, 0),
    "noise": (0, 100, 1, 30),
    "fog": (0, 1, 0.05, 0.7),
    "brightness": (0, 3, 0.05, 0.4),
    "rain": (0, 1, 0.05, 0.5),
    "snow": (0, 1, 0.05, 0.5),
    "soiled_lens": (0, 1, 0.05, 0.3),
    "motion_blur": (0, 0.2, 0.01, 0.03),
    "jpeg": (1, 100, 1, 10),
    "wrapped_noise": (0, 100, 1, 2),
}


class WhatIf:
    def __init__(self, ask_again: AskAgain) -> None:
        self._ask_again = ask_again
        self._opened: tuple[Sample, Sample | None] = {}, None
        self._status, self._result = Status(), w.HTML()
        self.prompt = labelled(w.Textarea, "Prompt", "98%", rows=4)
        self.family = labelled(w.Dropdown, "Pixels", options=list(_SLIDERS))
        self._slider_place = w.Box()
        self._new_slider()
        self.family.observe(lambda _: self._new_slider(), "value")
        ask = button("Ask again", self._status.guarded(self._ask))
        parts = [
            self.prompt,
            row(self.family, self._slider_place, ask),
            self._status.widget,
            self._result,
        ]
        self.widget = w.Accordion([w.VBox(parts)], titles=["What if"])

    def open(self, sample: Sample, clean: Sample | None) -> None:
        self._opened = sample, clean
        self.prompt.value = sample["prompt"]
        set_visible(self.prompt, not sample["is_clip"])
        self.family.value, self._result.value = CLEAN, ""
        with suppress(UserError):  # The condition is one of words, or an attack.
            condition = as_condition(sample.get("pixels") or sample["condition"])
            if condition.family in _SLIDERS and condition.severity is not None:
                self.family.value = condition.family
                self._new_slider(condition.severity)
        self._status.say("This starts from the clean picture, and changes nothing in the run.")

    def _new_slider(self, severity: float | None = None) -> None:
        # When a slider's range changes, the browser sends back its value rounded to the old steps.
        least, most, step, first = _SLIDERS[self.family.value]
        value = first if severity is None else severity
        limits = {"min": least, "max": max(most, value), "step": step}
        self.severity = labelled(w.FloatSlider, "Severity", "360px", value=value, **limits)
        self.severity.disabled = self.family.value == CLEAN
        self._slider_place.children = [self.severity]

    def _ask(self) -> None:
        family = self.family.value
        condition = CLEAN if family == CLEAN else f"{family}_{round(self.severity.value, 4):g}"
        self._status.say("Asking; the first time, this loads the model.")
        answered = self._ask_again(*self._opened, self.prompt.value, condition)
        made = card(answered.sample, answered.clean, answered.pictures.get)
        self._result.value = render("card", card=made)
        self._status.say(answered.caution)
