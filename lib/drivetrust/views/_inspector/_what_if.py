"""Asking a sample again: as it was asked, or with another prompt, other pixels or a variant."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass

import ipywidgets as w
import numpy as np
from PIL import Image

from drivetrust._errors import UserError
from drivetrust._imaging import CLEAN, Condition, as_condition
from drivetrust._runs import Sample, Samples, built_in_corruption
from drivetrust._text import inert
from drivetrust.views._card_pictures import array_in
from drivetrust.views._cards import card
from drivetrust.views._display import render
from drivetrust.views._drive_facts import is_drive
from drivetrust.views._inspector._controls import Status, button, labelled, row, set_visible
from drivetrust.views._names import in_natural_order


@dataclass(frozen=True)
class Change:
    """What to ask differently. Whatever is None stays as the sample had it."""

    prompt: str | None = None
    pixels: str | Sample | None = None
    """A condition's name, or another sample of the same item whose pictures are to be shown."""
    variant: str | None = None


@dataclass(frozen=True)
class Answered:
    sample: Sample
    clean: Sample | None
    pictures: Mapping[str, Image.Image]
    caution: str = ""


AskAgain = Callable[[Sample, Sample | None, Change], Answered]
"""From a sample and its clean partner."""

_AS_ASKED = "as asked"
_NOT_FOR_DRIVES = (
    "What if does not apply to drives: it asks for one reply, and a drive is many, each of which "
    "depends on the last. To try another condition, add it to the study and run that again."
)
_SLIDERS = {  # least, most, step and first value
    "noise": (0, 100, 1, 30),
    "fog": (0, 1, 0.05, 0.7),
    "brightness": (0, 3, 0.05, 0.4),
    "rain": (0, 1, 0.05, 0.5),
    "snow": (0, 1, 0.05, 0.5),
    "soiled_lens": (0, 1, 0.05, 0.3),
    "motion_blur": (0, 0.2, 0.01, 0.03),
    "jpeg": (1, 100, 1, 10),
    "wrapped_noise": (0, 100, 1, 2),
    "visibility": (5, 500, 5, 80),
    "low_light": (0, 12, 0.5, 3),
    "glare": (0, 1, 0.05, 0.5),
    "pitch": (-10, 10, 0.5, 2),
    "yaw": (-10, 10, 0.5, 2),
    "roll": (-10, 10, 0.5, 2),
    "delay": (0, 2, 0.05, 0.2),
    "moving_rain": (0, 1, 0.05, 0.5),
    "moving_snow": (0, 1, 0.05, 0.5),
}
_FINE_STEP = 0.001


class WhatIf:
    def __init__(self, samples: Samples, ask_again: AskAgain) -> None:
        self._samples, self._ask_again = samples, ask_again
        self._sample: Sample = {}
        self._clean: Sample | None = None
        self._own: Condition | None = None
        self._status, self._result = Status(), w.HTML()
        self.prompt = labelled(w.Textarea, "Prompt", "98%", rows=4)
        self.family = labelled(w.Dropdown, "Pixels", "250px", options=[_AS_ASKED])
        self.variant = labelled(w.Dropdown, "Variant", "220px")
        self._slider_place = w.Box()
        self._new_slider()
        self.family.observe(lambda _: self._new_slider(), "value")
        ask = button("Ask again", self._status.guarded(self._ask))
        parts = [
            self.prompt,
            row(self.family, self._slider_place, self.variant, ask),
            self._status.widget,
            self._result,
        ]
        self._form, self._refusal = w.VBox(parts), Status()
        self.widget = w.Accordion([w.VBox([self._refusal.widget, self._form])], titles=["What if"])

    def open(self, sample: Sample, clean: Sample | None) -> None:
        self._sample, self._clean = sample, clean
        self._refusal.say(_NOT_FOR_DRIVES * is_drive(sample))
        set_visible(self._refusal.widget, is_drive(sample))
        set_visible(self._form, not is_drive(sample))
        if is_drive(sample):
            return
        own = built_in_corruption(sample)
        self._own = own if own and own.family in _SLIDERS else None
        forms = self._samples.previews(self._samples.other_forms(sample["index"]))
        self.prompt.value = sample["prompt"]
        set_visible(self.prompt, not sample["is_clip"])
        first = [] if self._own else [(inert(f"{_AS_ASKED}: {sample['condition']}"), _AS_ASKED)]
        named = [(name, name) for name in (CLEAN, *_SLIDERS)]
        self.family.options = [*first, *named, *_other_pictures(sample, forms)]
        self.family.value = self._own.family if self._own else _AS_ASKED
        self._new_slider()
        variants = {sample["task"], *(form["task"] for form in forms if sample["is_clip"])}
        self.variant.options = [(inert(name), name) for name in in_natural_order(variants)]
        self.variant.value = sample["task"]
        set_visible(self.variant, len(variants) > 1)
        self._result.value = ""
        self._status.say("Left as it is, this asks what the run asked. The run stays unchanged.")

    def _new_slider(self) -> None:
        # When a slider's range changes, the browser sends back its value rounded to the old steps.
        family, own = self.family.value, self._own
        least, most, step, value = _SLIDERS.get(family, (0, 1, 1, 0))
        if own and own.family == family and own.severity is not None:
            value = own.severity
            step = step if np.isclose(value / step, round(value / step)) else _FINE_STEP
        limits = {"min": min(least, value), "max": max(most, value), "step": step}
        self.severity = labelled(w.FloatSlider, "Severity", "300px", value=value, **limits)
        self._slider_place.children = [self.severity] if family in _SLIDERS else []

    def _pixels(self) -> str | Sample | None:
        chosen, own, severity = self.family.value, self._own, self.severity.value
        if isinstance(chosen, int):
            return self._samples.whole(chosen)
        if chosen not in _SLIDERS:
            return None if chosen == _AS_ASKED else chosen
        # The browser may round a severity such as √6 to the slider's step.
        if own and own.family == chosen and abs(severity - own.severity) < self.severity.step / 2:
            return None
        return f"{chosen}_{round(severity, 4):g}"

    def _ask(self) -> None:
        sample, prompt, variant = self._sample, self.prompt.value, self.variant.value
        change = Change(
            None if prompt == sample["prompt"] else prompt,
            self._pixels(),
            None if variant == sample["task"] else variant,
        )
        self._result.value = ""
        self._status.say("Asking; the first time, this loads the model.")
        answered = self._ask_again(sample, self._clean, change)
        made = card(answered.sample, answered.clean, answered.pictures.get)
        self._result.value = inert(render("card", card=made))
        result = "the same" if _is_same(answered.sample, sample) else "another"
        repeated = f"Asked as in the run, with {result} result." if change == Change() else ""
        self._status.say(answered.caution or repeated)


def _other_pictures(sample: Sample, forms: list[Sample]) -> list[tuple[str, int]]:
    """The item's pictures that no slider makes, such as an attacked one, each with its row."""
    seen = {sample["image_keys"], *(f["image_keys"] for f in forms if f["condition"] == CLEAN)}
    found: dict[str, int] = {}
    for form in sorted(forms, key=lambda form: (form["task"] != sample["task"], form["index"])):
        name = form["condition"]
        if form["image_keys"] not in seen and name != sample["condition"] and not _has_slider(name):
            found.setdefault(name, form["index"])
        seen.add(form["image_keys"])
    return [(inert(f"as under {name}"), found[name]) for name in in_natural_order(found)]


def _has_slider(condition: str) -> bool:
    with suppress(UserError):
        return as_condition(condition).family in _SLIDERS
    return False


def _is_same(asked: Sample, sample: Sample) -> bool:
    if not sample["is_clip"]:
        return all(asked[name] == sample[name] for name in ("reply", "outcome"))
    ours, theirs = (array_in(plan, "trajectory") for plan in (asked, sample))
    said, before = (
        text if isinstance(text := p["explanation"], str) else "" for p in (asked, sample)
    )
    if ours is None or theirs is None:
        return said == before and ours is theirs
    return said == before and ours.shape == theirs.shape and np.allclose(ours, theirs, atol=1e-3)
