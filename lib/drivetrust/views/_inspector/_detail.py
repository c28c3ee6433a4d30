"""One sample in full: its card, its mark, and asking it again with another prompt or severity."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass

import ipywidgets as w
from PIL import Image

from drivetrust._errors import UserError
from drivetrust._imaging import CLEAN, as_condition
from drivetrust._runs import VERDICTS, Key, Mark, Sample, Samples, key_of, read_marks, save_mark
from drivetrust.views._cards import card, run_thumbnails
from drivetrust.views._display import render
from drivetrust.views._inspector._controls import Status, button, labelled, row, set_visible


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


_NO_MARK = "no mark"


class Detail:
    def __init__(
        self,
        samples: Samples,
        on_marked: Callable[[Mapping[Key, Mark]], None],
        ask_again: AskAgain | None,
    ) -> None:
        self._samples, self._on_marked = samples, on_marked
        self._preview: Sample = {}
        self._view, self._status = w.HTML(), Status()
        self.verdict = labelled(w.Dropdown, "Verdict", options=[_NO_MARK, *VERDICTS])
        self.note = labelled(w.Text, "Note", "404px")
        save = button("Save mark", self._status.guarded(self._save))
        self.what_if = WhatIf(ask_again) if ask_again else None
        parts = [self._view, row(self.verdict, self.note, save, self._status.widget)]
        self.widget = w.VBox([*parts, self.what_if.widget] if self.what_if else parts)
        self.widget.add_class("dt-detail")
        set_visible(self.widget, False)

    def open(self, index: int) -> None:
        samples = self._samples
        sample, clean = samples.whole(index), samples.clean_sample(index)
        others = samples.previews(samples.other_models(index))
        [self._preview] = samples.previews([index])
        titled = {**sample, "dimension": samples.titles[sample["dimension"]]}
        self._view.value = render("card", card=card(titled, clean, run_thumbnails(samples), others))
        mark = read_marks(samples.run.folder).get(key_of(sample))
        self.verdict.value = mark.verdict if mark and mark.verdict in VERDICTS else _NO_MARK
        self.note.value = mark.note if mark else ""
        earlier = mark.reply if mark and mark.reply != self._preview["reply"] else None
        self._status.say("" if earlier is None else f"Marked before a rerun, for: {earlier}")
        if self.what_if:
            self.what_if.open(sample, clean)
        set_visible(self.widget, True)

    def _save(self) -> None:
        mark = Mark(self.verdict.value, self.note.value, self._preview["reply"])
        is_blank = mark.verdict == _NO_MARK and not mark.note
        marks = save_mark(
            self._samples.run.folder, key_of(self._preview), None if is_blank else mark
        )
        self._status.say("Removed." if is_blank else "Saved with the run.")
        self._on_marked(marks)
