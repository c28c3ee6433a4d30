"""Messages and progress lines, on standard error."""

import os
import sys
import time

from tqdm import tqdm

_SECONDS_BETWEEN_LINES = 10.0


def tell(message: str) -> None:
    print(f"{message}\n", end="", file=sys.stderr, flush=True)


class Progress:
    """Plain text, which reads the same live, in a log and in a saved notebook."""

    def __init__(self, label: str, total: int, cached: int) -> None:
        self._label = f"{label} ({cached} cached)" if cached else label
        self._total, self._cached, self._done = total, cached, cached
        self._started = self._shown = time.monotonic()
        # JupyterLab names its session, and redraws a line as a terminal does.
        self._redraws = sys.stderr.isatty() or "JPY_SESSION_NAME" in os.environ
        self._interval = 0.5 if self._redraws else _SECONDS_BETWEEN_LINES

    def advance(self, count: int) -> None:
        self._done += count
        now = time.monotonic()
        if now - self._shown >= self._interval and self._done < self._total:
            self._shown = now
            if not self._redraws:
                # Ever rarer, so that a run of days does not flood its log.
                self._interval = min(self._interval * 1.3, 300.0)
            self._show("" if self._redraws else "\n")

    def close(self) -> None:
        if self._cached < self._total:
            self._show("\n")

    def _show(self, end: str) -> None:
        line = tqdm.format_meter(
            self._done,
            self._total,
            time.monotonic() - self._started,
            initial=self._cached,
            bar_format="{n}/{total} in {elapsed}"
            + (", {remaining} left" if self._done < self._total else ""),
        )
        text = f"{self._label}: {line}"
        print(f"\r{text:<100}" if self._redraws else text, end=end, file=sys.stderr, flush=True)
