"""One sample in full, with its mark."""

from collections.abc import Callable, Mapping

import ipywidgets as w

from drivetrust._runs import VERDICTS, Key, Mark, Sample, Samples, key_of, read_marks, save_mark
from drivetrust.views._cards import card, run_thumbnails
from drivetrust.views._inspector._controls import Status, button, labelled, row, set_visible
from drivetrust.views._inspector._what_if import AskAgain, WhatIf
from drivetrust.views._pages import render

_NO_MARK = "no mark"


class Detail:
    def __init__(
        self,
        samples: Samples,
        on_marked: Callable[[Mapping[Key, Mark]], None],
        ask_again: AskAgain | None,
    ) -> None:
        self._samples, self._on_marked = samples, on_marked
        self._brief: Sample = {}
        self._view, self._status = w.HTML(), Status()
        self.verdict = labelled(w.Dropdown, "Verdict", options=[_NO_MARK, *VERDICTS])
        self.note = labelled(w.Text, "Note", "404px")
        save = button("Save mark", self._status.guarded(self._save))
        self.what_if = WhatIf(ask_again) if ask_again else None
        parts = [self._view, row(self.verdict, self.note, save, self._status.widget)]
        self.widget = w.VBox([*parts, self.what_if.widget] if self.what_if else parts)
        self.widget.add_class("dt-detail")
        set_visible(self.widget, False)

    def open(self, place: int) -> None:
        samples = self._samples
        sample, clean = samples.whole(place), samples.clean_sample(place)
        others = samples.briefs(samples.other_models(place))
        [self._brief] = samples.briefs([place])
        self._view.value = render("card", card=card(sample, clean, run_thumbnails(samples), others))
        mark = read_marks(samples.run.folder).get(key_of(sample))
        self.verdict.value = mark.verdict if mark and mark.verdict in VERDICTS else _NO_MARK
        self.note.value = mark.note if mark else ""
        earlier = mark.reply if mark and mark.reply != self._brief["reply"] else None
        self._status.say("" if earlier is None else f"Marked before a rerun, for: {earlier}")
        if self.what_if:
            self.what_if.open(sample, clean)
        set_visible(self.widget, True)

    def _save(self) -> None:
        mark = Mark(self.verdict.value, self.note.value, self._brief["reply"])
        is_blank = mark.verdict == _NO_MARK and not mark.note
        marks = save_mark(self._samples.run.folder, key_of(self._brief), None if is_blank else mark)
        self._status.say("Removed." if is_blank else "Saved with the run.")
        self._on_marked(marks)
