"""`inspect`: the inspector, joined to a run's models and data, which views know nothing of."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from drivetrust._runs import Run
from drivetrust._study._replay import Replay
from drivetrust._study._run_pictures import RunPictures
from drivetrust._study._workbench import find_run
from drivetrust.views import Inspector


def inspect(
    run: Run | str | Path,
    *,
    models: Sequence[Any] = (),
    corruptions: Sequence[Any] = (),
    data: Any = None,
) -> Inspector:
    """Browse a run's samples, as the last line of a notebook cell.

    A relative path starts from the current folder, or else from the working folder above it.

    "What if" finds models, data and corruptions from the run's parameters. `models` and
    `corruptions` (or defences) supply those that it cannot find, such as functions defined in a
    notebook, under the names that the run gave them. `data` supplies its `datasets`, if they were
    objects in memory or have moved.
    """
    opened = Run(run.folder if isinstance(run, Run) else find_run(run, Path.cwd()))
    pictures = RunPictures(opened, corruptions, data)
    replay = Replay(opened, pictures, models)
    return Inspector(opened, ask_again=replay.ask_again, originals=pictures.originals)
