"""`drivetrust run`: validate everything, then execute the notebooks one by one."""

import time
import uuid
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

from drivetrust._cli._papermill import execute_notebook, own_kernel
from drivetrust._engine import tell
from drivetrust._errors import UserError
from drivetrust._runs import Run, read_manifest
from drivetrust._schema import suggestion
from drivetrust._study import (
    FIGURES,
    INVOCATION,
    NOTEBOOKS,
    Params,
    ParamsFile,
    all_problems,
    known_notebook,
    notebook_file,
    resolve,
    workbench_of,
)
from drivetrust.views import write_report

_FIGURES_AT_ONCE = 2


@dataclass(frozen=True)
class Step:
    """One notebook, ready to execute."""

    name: str
    file: Path
    injected: dict[str, str]
    params: Params

    @property
    def out(self) -> Path:
        assert self.params.out is not None
        return self.params.out


def plan_steps(
    params: Path, only: Sequence[str], settings: Sequence[str], out: Path | None
) -> list[Step]:
    """Raises one error that lists everything missing, before any kernel starts."""
    file = ParamsFile(params)
    wanted = [known_notebook(name, "--only") for name in only] or list(file.sections)
    if not wanted:
        raise UserError(f"{file.path} runs nothing; add `models`, `planners` or `notebooks`.")
    for key in file.unread_keys(wanted):
        tell(f"Warning: no notebook of {file.path.name} reads `{key}`.")
    given = _read_settings(settings, [name for name in NOTEBOOKS if name in wanted])
    steps = []
    for name, values in given.items():
        if out:
            values["out"] = str(out.resolve())
        source = notebook_file(name, workbench_of(file.path.parent))
        steps.append(
            Step(name, source, {"params": str(file.path), **values}, resolve(name, file, values))
        )
        read_manifest(steps[-1].out)
    if problems := all_problems(step.params for step in steps):
        raise UserError(("\n- " if len(problems) > 1 else " ").join([f"{file.path}:", *problems]))
    return steps


def _read_settings(settings: Sequence[str], notebooks: Sequence[str]) -> dict[str, dict[str, str]]:
    """`KEY=VALUE` reaches every notebook that has the key, and `NOTEBOOK.KEY=VALUE` one."""
    given: dict[str, dict[str, str]] = {name: {} for name in notebooks}
    for setting in settings:
        path, equals, value = setting.partition("=")
        if not equals:
            raise UserError(f"--set {setting} has no value; write it as KEY=VALUE.")
        scope, _, key = path.strip().removeprefix("notebooks.").rpartition(".")
        scoped = [known_notebook(scope, f"--set {path}")] if scope else notebooks
        keys = {field for name in scoped for field in NOTEBOOKS[name].model_fields}
        if key not in keys:
            raise UserError(f"--set: unknown key {key!r}; {suggestion(key, keys)}")
        for name in scoped:
            if name in given and key in NOTEBOOKS[name].model_fields:
                given[name][key] = value
    return given


def run_steps(steps: Sequence[Step]) -> None:
    invocation = uuid.uuid4().hex
    errors: list[UserError] = []

    def run_step(step: Step) -> None:
        label, started = f"[{steps.index(step) + 1}/{len(steps)}] {step.name}", time.monotonic()
        tell(label)
        try:
            execute_notebook(step.file, step.out / "notebooks" / step.file.name, step.injected)
        except UserError as error:
            # One that fails after saving its results, as for one broken model, stops no other.
            entry = read_manifest(step.out)["notebooks"].get(step.name, {})
            if entry.get("invocation") != invocation:
                raise
            errors.append(error)
        tell(f"{label} took {time.monotonic() - started:.0f} s")

    try:
        with own_kernel({INVOCATION: invocation}), ThreadPoolExecutor(_FIGURES_AT_ONCE) as threads:
            # Figure notebooks call no model and read none of one another's results.
            for are_figures, alike in groupby(steps, lambda step: step.name in FIGURES):
                each = threads.map if are_figures else map
                list(each(run_step, alike))
    except KeyboardInterrupt:
        raise UserError("Stopped; the replies so far are kept, so run again to resume.") from None
    for out in dict.fromkeys(step.out for step in steps):
        run = Run(out)
        entries = run.manifest["notebooks"].values()
        calls = sum(entry["model_calls"] for entry in entries if entry["invocation"] == invocation)
        tell(f"Saved in {out}, after {calls} model calls.")
        tell(f"The report is {write_report(run)}")
    if errors:
        raise errors[0]
