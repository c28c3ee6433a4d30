"""The inspector, joined to the models and the data that views know nothing of."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from drivetrust._runs import Run
from drivetrust._study._what_if import Replay
from drivetrust.views import Inspector


def inspect(run: Run | str | Path, *, models: Sequence[Any] = ()) -> Inspector:
    """Browse a run's samples, as the last line of a notebook cell.

    "What if" finds models and data from the run's parameters. `models` supplies those that it
    cannot find, such as functions defined in a notebook, under the names that the run gave them.
    """
    opened = Run(run.folder if isinstance(run, Run) else run)
    replay = Replay(opened, models)
    return Inspector(opened, ask_again=replay.ask_again, originals=replay.originals)
