"""The notebooks of one run: checked together, executed in turn, and ended with one report.

`drivetrust run` executes them in kernels, and `evaluate` in its own process.
"""

import time
import uuid
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from drivetrust._engine import tell, tell_progress
from drivetrust._errors import UserError
from drivetrust._runs import Run, read_manifest
from drivetrust._study._invocation import Invocation
from drivetrust._study._names import require_one_model_a_name
from drivetrust._study._notebooks import COMPUTED, Notebook
from drivetrust._study._params import ModelParams, Params, all_problems
from drivetrust._study._params_file import ParamsFile, resolve
from drivetrust._study._precedence import override_notice
from drivetrust._study._workbench import short_name
from drivetrust.views import scorecard_text, write_report


@dataclass(frozen=True)
class Step:
    """One notebook, ready to execute."""

    notebook: Notebook
    injected: dict[str, Any]
    params: Params
    is_complete: bool = True
    """False where a value is computed in the parameters cell, so that only the kernel knows it."""
    chosen: dict[str, Any] = field(default_factory=dict)
    """The values of its parameters cell that apply whatever the params file says."""
    override: str | None = None
    """The notice that some of those beat the file's."""
    command: str | None = None
    """Lines of shell that repeat the run that it is part of."""

    @property
    def name(self) -> str:
        return self.notebook.name

    @property
    def file(self) -> Path:
        assert self.notebook.file is not None
        return self.notebook.file

    @property
    def out(self) -> Path:
        return self.params.out_folder


def plan_step(notebook: Notebook, file: ParamsFile | None, settings: Mapping[str, Any]) -> Step:
    """`settings` beat both the file and the notebook's parameters cell."""
    notebook.require_own_name()
    defaults, chosen = notebook.split(notebook.cell_values())
    applied = {**defaults, **(file.values(notebook) if file else {}), **chosen, **settings}
    computed = {key for key, value in applied.items() if value is COMPUTED}
    given = {key: value for key, value in {**chosen, **settings}.items() if key not in computed}
    defaults = {key: value for key, value in defaults.items() if key not in computed}
    params = resolve(notebook, file, given, defaults)
    step = Step(
        notebook,
        {"params": str(file.path) if file else None, **settings},
        params,
        is_complete=not computed,
        chosen={key: value for key, value in chosen.items() if key not in settings},
        override=override_notice(notebook, file, chosen, settings, params),
    )
    read_manifest(step.out)  # Refuses a foreign or newer manifest before any notebook runs.
    for other in step.file.parent.glob("*.ipynb"):
        if other != step.file and short_name(other.name) == step.name:
            tell(f"Warning: {step.file.name} is run, and not {other.name}; rename one of them.")
    return step


def require_ready(steps: Sequence[Step], where: str) -> None:
    """Raises one error that lists everything missing, before any notebook starts."""
    if problems := all_problems(step.params for step in steps if step.is_complete):
        raise UserError(("\n- " if len(problems) > 1 else " ").join([f"{where}:", *problems]))
    for folder in dict.fromkeys(step.out for step in steps):
        own = [step for step in steps if step.out == folder]
        models = (model for step in own if step.is_complete for model in step.params.models_used())
        require_one_model_a_name(folder, models, [step.name for step in own], None)


def invocation_of(steps: Sequence[Step], scratch: str | None = None) -> Invocation:
    folders = {step.name: str(step.out) for step in steps}
    told = [step.override for step in steps if step.override]
    return Invocation(uuid.uuid4().hex, folders, steps[0].command, told, scratch)


class Execution:
    """One pass through the steps."""

    def __init__(self, steps: Sequence[Step]) -> None:
        self._steps = steps
        self._errors: list[UserError] = []
        self.invocation = invocation_of(steps)
        for notice in self.invocation.told:
            tell(f"Warning: {notice}")

    def run(self, step: Step, execute: Callable[[Step], object]) -> None:
        number = [each.name for each in self._steps].index(step.name) + 1
        label, started = f"[{number}/{len(self._steps)}] {step.name}", time.monotonic()
        tell_progress(label)
        try:
            execute(step)
        except UserError as error:
            # One that fails after saving its results, as for one broken model, stops no other.
            if not self.has_saved(step):
                raise
            self._errors.append(error)
        if isinstance(step.params, ModelParams) and not self.has_saved(step):
            raise UserError(f"{step.file.name} saved nothing; end it with `study.finish()`.")
        tell_progress(f"{label} took {time.monotonic() - started:.0f} s")

    def has_saved(self, step: Step) -> bool:
        entry = read_manifest(step.out)["notebooks"].get(step.name, {})
        return entry.get("invocation") == self.invocation.id

    def finish(self) -> list[Run]:
        """Print each run's scorecard and write its report. Then raise what a step held back."""
        runs = [Run(out) for out in dict.fromkeys(step.out for step in self._steps)]
        for run in runs:
            entries = run.manifest["notebooks"].values()
            calls = sum(e["model_calls"] for e in entries if e["invocation"] == self.invocation.id)
            if scorecard := scorecard_text(run):
                print(f"\n{scorecard}\n", flush=True)
            tell_progress(f"Saved in {run.folder}, after {calls} model calls.")
            tell_progress(f"The report is {write_report(run)}")
        if self._errors:
            raise self._errors[0]
        return runs
