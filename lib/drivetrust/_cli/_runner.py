"""`drivetrust run`: validate everything, then execute the notebooks, or only count their trials."""

import json
import shlex
import tempfile
import time
from collections import ChainMap
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import groupby
from pathlib import Path

from drivetrust._cli._forecast import REPORT, forecast, remember_times
from drivetrust._cli._papermill import NotebookError, execute_notebook, own_kernel
from drivetrust._engine import tell
from drivetrust._errors import UserError
from drivetrust._paths import write_atomically
from drivetrust._runs import read_manifest
from drivetrust._schema import suggestion
from drivetrust._study import (
    COMPUTED,
    Execution,
    Notebooks,
    ParamsFile,
    Step,
    invocation_of,
    plan_step,
    require_ready,
)

_FIGURES_AT_ONCE = 2


def plan_steps(
    params: Path, only: Sequence[str], settings: Sequence[str], out: Path | None
) -> list[Step]:
    """Raises one error that lists everything missing, before any kernel starts."""
    file = ParamsFile(params)
    wanted = [file.notebooks.known(name, "--only") for name in only] or list(file.sections)
    if not wanted:
        raise UserError(f"{file.path} runs nothing; add `models`, `planners` or `notebooks`.")
    for key in file.unread_keys(wanted):
        tell(f"Warning: no notebook of {file.path.name} reads `{key}`.")
    wanted.sort(key=lambda name: file.notebooks[name].position)
    steps = []
    for name, values in _read_settings(settings, wanted, file.notebooks).items():
        if out:
            values["out"] = str(out.resolve())
        steps.append(plan_step(file.notebooks[name], file, values))
    require_ready(steps, str(file.path))
    typed = [
        *(word for name in only for word in ("--only", name)),
        *(word for setting in settings for word in ("--set", setting)),
        *(["--out", str(out.resolve())] if out else []),
    ]
    command = _command([str(file.path), *typed], steps)
    return [replace(step, command=command) for step in steps]


def _command(arguments: list[str], steps: Sequence[Step]) -> str:
    """With what the notebooks' cells chose, so that it stays true when they are edited again."""
    words, comments = ["drivetrust", "run", *arguments], []
    for step in steps:
        for key, value in step.chosen.items():
            if value is COMPUTED:
                comments.append(f"# {step.file.name} must set `{key}` as its copy in the run does.")
            else:
                text = (
                    value
                    if isinstance(value, str)
                    else json.dumps(value, ensure_ascii=False, default=list)
                )
                words += ["--set", f"{step.name}.{key}={text}"]
    return "\n".join([*comments, shlex.join(["cd", str(Path.cwd())]), shlex.join(words)])


def _read_settings(
    settings: Sequence[str], wanted: Sequence[str], notebooks: Notebooks
) -> dict[str, dict[str, str]]:
    """`KEY=VALUE` reaches every notebook that has the key, and `NOTEBOOK.KEY=VALUE` one."""
    given: dict[str, dict[str, str]] = {name: {} for name in wanted}
    for setting in settings:
        path, equals, value = setting.partition("=")
        if not equals:
            raise UserError(f"--set {setting} has no value; write it as KEY=VALUE.")
        scope, _, key = path.strip().removeprefix("notebooks.").rpartition(".")
        scoped = [notebooks.known(scope, f"--set {path}")] if scope else wanted
        keys = {field for name in scoped for field in notebooks[name].schema.model_fields}
        if key not in keys:
            raise UserError(f"--set: unknown key {key!r}; {suggestion(key, keys)}")
        for name in scoped:
            if name in given and key in notebooks[name].schema.model_fields:
                given[name][key] = value
    return given


def run_steps(steps: Sequence[Step]) -> None:
    execution = Execution(steps)
    seconds: dict[str, float] = {}

    def in_a_kernel(step: Step) -> None:
        target = step.out / "notebooks" / step.file.name
        try:
            execute_notebook(step.file, target, step.injected)
        except NotebookError as error:
            if execution.has_saved(step):
                write_atomically(target, error.executed)
            raise

    environment = execution.invocation.environment()
    try:
        with own_kernel(environment), ThreadPoolExecutor(_FIGURES_AT_ONCE) as threads:
            # Figure notebooks call no model and read none of one another's results.
            for are_figures, alike in groupby(
                steps, lambda step: step.file.parent.name == "figures"
            ):
                for group in [list(alike)] if are_figures else ([step] for step in alike):
                    each, started = threads.map if are_figures else map, time.monotonic()
                    list(each(lambda step: execution.run(step, in_a_kernel), group))
                    share = (time.monotonic() - started) / len(group)
                    seconds.update((step.name, share) for step in group)
    except KeyboardInterrupt:
        raise UserError("Stopped; the replies so far are kept, so run again to resume.") from None
    started = time.monotonic()
    saved = ChainMap(*(run.manifest["notebooks"] for run in execution.finish()))
    seconds[REPORT] = time.monotonic() - started
    remember_times(seconds, {name: saved[name] for name in seconds if name in saved})


def dry_run_report(steps: Sequence[Step]) -> str:
    """Executes the notebooks with placeholders for the replies that the cache lacks."""
    seconds: dict[str, float] = {}
    with (
        tempfile.TemporaryDirectory() as scratch,
        own_kernel(invocation_of(steps, scratch).environment()),
    ):
        for step in steps:
            if step.params.models_used() or not step.is_complete:
                tell(f"Counting the trials of {step.name}")
                started = time.monotonic()
                execute_notebook(step.file, Path(scratch, step.file.name), step.injected)
                seconds[step.name] = time.monotonic() - started
        folders = (folder for folder in Path(scratch).iterdir() if folder.is_dir())
        saved = ChainMap(*(read_manifest(folder)["notebooks"] for folder in folders))
    entries = {step.name: saved[step.name] for step in steps if step.name in saved}
    return forecast(steps, entries, seconds)
