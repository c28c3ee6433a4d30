"""A run's samples: as widgets where someone can use them, and as a masked page otherwise."""

import itertools
import uuid
from functools import cached_property
from pathlib import Path

import pandas as pd
from IPython import get_ipython
from IPython.display import display

from drivetrust._runs import (
    KEY,
    Export,
    Indices,
    Originals,
    Run,
    Samples,
    export_questions,
    key_of,
    read_marks,
)
from drivetrust._text import inert
from drivetrust.views._cards import worst_cards
from drivetrust.views._display import render, show
from drivetrust.views._inspector._panel import Panel
from drivetrust.views._inspector._tables import count_text
from drivetrust.views._inspector._what_if import AskAgain
from drivetrust.views._masking import Mask

_STATIC_FAILURES = 2


class Inspector:
    """Shows itself as the last line of a cell. `run` is the run that it has opened."""

    def __init__(
        self, run: Run, *, ask_again: AskAgain | None = None, originals: Originals | None = None
    ) -> None:
        self.run = run
        self._samples = Samples(run)
        self._ask_again, self._originals = ask_again, originals
        self._static_class = f"dt-static-{uuid.uuid4().hex}"

    def selection(self) -> pd.DataFrame:
        """The samples that the filters let through, worst first.

        The columns are `dimension` (the notebook), `task`, `model`, `dataset`, `item`, `scene`,
        `condition`, `question`, `prompt`, `reply`, `answer`, `outcome`, `mark` and `note`.
        """
        marks = read_marks(self.run.folder)
        rows = self._samples.frame(self._selected())
        found = [marks.get(key_of(row)) for row in rows[list(KEY)].to_dict("records")]
        return rows.assign(
            mark=[mark and mark.verdict for mark in found],
            note=[mark and mark.note for mark in found],
        )

    def export(self, path: str | Path | None = None) -> Export:
        """Write the selected questions as a question file, by default into `exports` of the run."""
        names = (self.run.folder / "exports" / f"selection-{n}.jsonl" for n in itertools.count(1))
        target = Path(path).expanduser() if path else next(n for n in names if not n.exists())
        return export_questions(self._samples, self._selected(), target, self._originals)

    @cached_property
    def _panel(self) -> Panel:
        return Panel(self._samples, self.export, self._ask_again, self._static_class)

    def _selected(self) -> Indices:
        # Widgets are not made for this alone: papermill would save their unmasked state.
        return self._panel.indices if "_panel" in vars(self) else self._samples.select({})

    def _ipython_display_(self) -> None:
        # Two outputs, because a widget without its kernel shows an error and not its fallback.
        # A working widget brings a style sheet that hides the page.
        if len(self._samples) and _has_reader():
            display(self._panel.widget)
        show(*self._static_view())

    def _static_view(self) -> tuple[str, str]:
        samples = self._samples
        counts = samples.counts(samples.select({}), "dimension")
        texts = counts.assign(text=list(map(count_text, counts.to_dict("records"))))
        table = texts.pivot(index="model", columns="value", values="text").fillna("")
        titles = {name: title for name, title in samples.titles.items() if name in table}
        table = table[list(titles)].rename(columns=titles)
        failures = worst_cards(samples, _STATIC_FAILURES, Mask(self.run))
        page = render(
            "static",
            name=self._static_class,
            run=self.run,
            table=table,
            failures=failures,
            titles=titles,
        )
        plain = table.rename_axis(columns=None).to_string() if len(table) else "No samples."
        return inert(page), inert(f"Failures in {self.run.folder}\n{plain}")


def _has_reader() -> bool:
    """papermill and nbconvert tell the kernel that nobody is there to answer `input`."""
    kernel = getattr(get_ipython(), "kernel", None)
    return bool(kernel and kernel.get_parent().get("content", {}).get("allow_stdin"))
