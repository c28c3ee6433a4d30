"""Messages, on standard error, and progress lines."""

import io
import os
import sys
import threading
import time
from contextlib import suppress

from tqdm import tqdm

from drivetrust._text import without_overrides

IN_FLIGHT = "DRIVETRUST_IN_FLIGHT"
"""Set by `drivetrust run` to a file, which says what a model was doing if the kernel dies."""

_SECONDS_BETWEEN_LINES = 10.0


def tell(message: str) -> None:
    print(f"{without_overrides(message)}\n", end="", file=sys.stderr, flush=True)


def in_kernel() -> bool:
    """Whether output goes into a notebook, which shows standard error as an error."""
    return "ipykernel" in type(sys.stderr).__module__


def tell_progress(message: str, end: str = "\n") -> None:
    """As `tell`, for what is no warning, and so should not be red in a notebook."""
    stream = sys.stdout if in_kernel() else sys.stderr
    print(without_overrides(message) + end, end="", file=stream, flush=True)


class Progress:
    """Plain text, which reads the same live, in a log and in a saved notebook."""

    def __init__(self, label: str, total: int, cached: int) -> None:
        self._label = f"{label} ({cached} cached)" if cached else label
        self._total, self._cached, self._done = total, cached, cached
        self._started = self._shown = time.monotonic()
        # JupyterLab names its session, and redraws a line as a terminal does.
        self._redraws = sys.stderr.isatty() or "JPY_SESSION_NAME" in os.environ
        self._interval = 0.5 if self._redraws else _SECONDS_BETWEEN_LINES
        # One job can take minutes, as an attack does on a CPU, and silence looks like a hang.
        self._opening = threading.Timer(self._interval, self._show, ["" if self._redraws else "\n"])
        self._opening.daemon = True
        if cached < total:
            self._opening.start()

    def advance(self, count: int) -> None:
        self._opening.cancel()
        self._done += count
        now = time.monotonic()
        if now - self._shown >= self._interval and self._done < self._total:
            self._shown = now
            if not self._redraws:
                # Ever rarer, so that a run of days does not flood its log.
                self._interval = min(self._interval * 1.3, 300.0)
            self._show("" if self._redraws else "\n")

    def close(self) -> None:
        self._opening.cancel()
        if self._cached < self._total:
            self._show("\n")

    def _show(self, end: str) -> None:
        line = tqdm.format_meter(
            self._done,
            self._total,
            time.monotonic() - self._started,
            initial=self._cached,
            bar_format="{n}/{total} in {elapsed}"
            + (", {remaining} left" if self._cached < self._done < self._total else ""),
        )
        text = without_overrides(f"{self._label}: {line}")
        text = (f"\r{text:<100}" if self._redraws else text) + end
        tell_progress(text, end="")
        if in_kernel() and IN_FLIGHT in os.environ:
            _write_past_the_notebook(text)


def _write_past_the_notebook(text: str) -> None:
    """To the standard error of `drivetrust run`, which its kernel inherited."""
    try:
        # A kernel that captures what C prints has moved it to another number.
        descriptor = sys.stderr.fileno()
    except io.UnsupportedOperation:
        descriptor = 2
    with suppress(OSError):  # A closed terminal must not stop the run.
        os.write(descriptor, text.encode(errors="replace"))
