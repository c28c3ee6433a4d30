"""One sample in full: its card, its mark, and asking it again."""

from collections.abc import Callable, Mapping

import ipywidgets as w

from drivetrust._runs import (
    NOTE_ONLY,
    VERDICTS,
    Key,
    Mark,
    Sample,
    Samples,
    key_of,
    read_marks,
    save_mark,
)
from drivetrust._text import inert
from drivetrust.views._cards import card, run_thumbnails
from drivetrust.views._display import render
from drivetrust.views._inspector._controls import Status, button, labelled, row, set_visible
from drivetrust.views._inspector._what_if import AskAgain, WhatIf
from drivetrust.views._video import player

_NO_MARK = "no mark"


class Detail:
    def __init__(
        self,
        samples: Samples,
        on_marked: Callable[[Mapping[Key, Mark]], None],
        on_back: Callable[[], None],
        ask_again: AskAgain | None,
    ) -> None:
        self._samples, self._on_marked = samples, on_marked
        self._preview: Sample = {}
        self._is_filling = False
        self._view, self._status = w.HTML(), Status()
        self.verdict = labelled(w.Dropdown, "Verdict", options=[_NO_MARK, *VERDICTS, NOTE_ONLY])
        self.note = labelled(
            w.Text, "Note", "380px", placeholder="saved on Enter, or on leaving it"
        )
        self.note.continuous_update = False
        self.verdict.observe(self._status.guarded(self._verdict_chosen), "value")
        self.note.observe(self._status.guarded(self._note_written), "value")
        self._back = button("Back to the thumbnails", lambda _: on_back(), icon="arrow-up")
        self._back.add_class("dt-back")
        self.what_if = WhatIf(samples, ask_again) if ask_again else None
        parts = [row(self._back, self.verdict, self.note, self._status.widget), self._view]
        self.widget = w.VBox([*parts, self.what_if.widget] if self.what_if else parts)
        self.widget.add_class("dt-detail")
        self.close()

    def open(self, index: int) -> None:
        samples = self._samples
        sample, clean = samples.whole(index), samples.clean_sample(index)
        others = samples.previews(samples.other_models(index))
        mark = read_marks(samples.run.folder).get(key_of(sample))
        [self._preview] = samples.previews([index])
        titled = {**sample, "dimension": samples.titles[sample["dimension"]]}
        made = card(titled, clean, run_thumbnails(samples), others)
        video = samples.videos.get(index)
        shown = video and player(video, video.read(samples.run.folder))
        playing = render("video", video=shown) if shown else ""
        self._view.value = inert(playing + render("card", card=made))
        self._fill(mark)
        earlier = mark.reply if mark and mark.reply != self._preview["reply"] else None
        self._status.say("" if earlier is None else f"Marked before a rerun, for: {earlier}")
        if self.what_if:
            self.what_if.open(sample, clean)
        set_visible(self.widget, True)
        self._back.focus()  # A kernel has no other way to scroll the page.

    def close(self) -> None:
        set_visible(self.widget, False)

    def _verdict_chosen(self) -> None:
        if not self._is_filling:
            self._save(self.verdict.value, self.note.value)

    def _note_written(self) -> None:
        if self._is_filling:
            return
        verdict, note = self.verdict.value, self.note.value
        self._save(verdict if verdict in VERDICTS else NOTE_ONLY if note else _NO_MARK, note)

    def _save(self, verdict: str, note: str) -> None:
        mark = None if verdict == _NO_MARK else Mark(verdict, note, self._preview["reply"])
        marks = save_mark(self._samples.run.folder, key_of(self._preview), mark)
        self._fill(mark)
        removed = f"Removed, with its note: {note}" if note else "Removed."
        self._status.say("Saved with the run." if mark else removed)
        self._on_marked(marks)

    def _fill(self, mark: Mark | None) -> None:
        verdict = _NO_MARK if mark is None else mark.verdict
        self._is_filling = True
        try:
            self.verdict.value = verdict if verdict in self.verdict.options else NOTE_ONLY
            self.note.value = mark.note if mark else ""
        finally:
            self._is_filling = False
