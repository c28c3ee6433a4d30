"""The selected samples as pages of thumbnails."""

import math
from collections.abc import Callable, Mapping

import ipywidgets as w
import numpy as np

from drivetrust._runs import Indices, Key, Mark, Sample, Samples, key_of, stored_thumbnail
from drivetrust._text import inert
from drivetrust.views._card_pictures import address
from drivetrust.views._display import render
from drivetrust.views._inspector._controls import button, set_visible
from drivetrust.views._inspector._tables import Label

PAGE = 12
_LONGEST_LINE = 200


class Gallery:
    def __init__(self, samples: Samples, on_open: Callable[[int], None], label: Label) -> None:
        self._samples, self._on_open, self._label = samples, on_open, label
        self._indices: Indices = np.zeros(0, int)
        self._marks: Mapping[Key, Mark] = {}
        self._page = 0
        self._opened: int | None = None
        self._tiles = [self._tile(slot) for slot in range(PAGE)]
        self._position = w.Label()
        self._previous = button("Previous", lambda _: self.turn_to(self._page - 1))
        self._next = button("Next", lambda _: self.turn_to(self._page + 1))
        self.pager = [self._previous, self._next, self._position]
        self.widget = w.GridBox(
            self._tiles, layout={"grid_template_columns": "repeat(6, minmax(0, 1fr))"}
        )
        self.widget.add_class("dt-gallery")

    def show(self, indices: Indices, marks: Mapping[Key, Mark], *, keep_page: bool = False) -> None:
        self._indices, self._marks = indices, marks
        self.turn_to(self._page if keep_page else 0)

    def turn_to(self, page: int) -> None:
        total = len(self._indices)
        last = max(math.ceil(total / PAGE) - 1, 0)
        self._page = min(max(page, 0), last)
        start = self._page * PAGE
        shown = self._samples.previews(self._indices[start : start + PAGE])
        for slot, tile in enumerate(self._tiles):
            set_visible(tile, slot < len(shown))
        for tile, sample in zip(self._tiles, shown, strict=False):
            self._fill(tile, sample)
        self._previous.disabled, self._next.disabled = self._page == 0, self._page == last
        position = f"{start + 1:,} to {start + len(shown):,} of {total:,}, worst first"
        self._position.value = position if total else "No sample passes these filters."

    def highlight(self, index: int | None) -> None:
        self._opened = index
        for tile, own in zip(self._tiles, self._indices[self._page * PAGE :], strict=False):
            tile.children[1].button_style = "primary" if own == index else ""

    def come_into_view(self) -> None:
        """At the tile that was opened last, or else at the first."""
        openers = [tile.children[1] for tile in self._tiles]
        next((each for each in openers if each.button_style), openers[0]).focus()

    def _tile(self, slot: int) -> w.VBox:
        opener = button("", lambda _: self._on_open(int(self._indices[self._page * PAGE + slot])))
        return w.VBox([w.HTML(), opener], layout={"overflow": "hidden"})

    def _fill(self, tile: w.VBox, sample: Sample) -> None:
        keys = sample["image_keys"].split()
        picture = stored_thumbnail(self._samples.run.folder, keys[0]) if keys else None
        texts = [sample["condition"], sample["question"] or sample["item"], sample["reply"].strip()]
        lines = [inert(text[:_LONGEST_LINE]) for text in texts]
        view, opener = tile.children
        view.value = render(
            "tile",
            sample=sample,
            picture=picture and address(picture, 240),
            lines=[self._label("model", sample["model"]), *lines],
        )
        mark = self._marks.get(key_of(sample))
        opener.description = f"Open: {inert(sample['outcome'])}"
        opener.icon = "flag" if mark else "play" * (sample["index"] in self._samples.videos)
        marked = [f"{mark.verdict}: {mark.note[:_LONGEST_LINE]}"] if mark else []
        opener.tooltip = inert("\n".join([sample["model"], *lines, *marked]))
        opener.button_style = "primary" if sample["index"] == self._opened else ""
