"""`drivetrust run`: validate everything, then execute the notebooks, or only count their trials."""

import json
import math
import shlex
import tempfile
from collections import ChainMap
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import timedelta
from itertools import groupby
from pathlib import Path
from typing import Any

import pandas as pd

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
                each = threads.map if are_figures else map
                list(each(lambda step: execution.run(step, in_a_kernel), alike))
    except KeyboardInterrupt:
        raise UserError("Stopped; the replies so far are kept, so run again to resume.") from None
    execution.finish()


_COUNTS = ["trials", "cached", "sent", "api_tokens"]


def dry_run_report(steps: Sequence[Step]) -> str:
    """Executes the notebooks with placeholders for the replies that the cache lacks."""
    with (
        tempfile.TemporaryDirectory() as scratch,
        own_kernel(invocation_of(steps, scratch).environment()),
    ):
        for step in steps:
            if step.params.models_used() or not step.is_complete:
                tell(f"Counting the trials of {step.name}")
                target = Path(scratch, step.file.name)
                execute_notebook(step.file, target, step.injected)
        folders = (folder for folder in Path(scratch).iterdir() if folder.is_dir())
        saved = ChainMap(*(read_manifest(folder)["notebooks"] for folder in folders))
    entries = {step.name: saved[step.name] for step in steps if step.name in saved}
    warnings = [f"Warning: {step.override}" for step in steps if step.override]
    stages = [{"notebook": name, **s} for name, entry in entries.items() for s in entry["stages"]]
    if not stages:
        return "\n\n".join(["These notebooks call no model.", *warnings])
    parts = [
        _costs(pd.DataFrame(stages)),
        "Times come from this cache's earlier runs, and tokens are a guess. An attack counts as "
        "one trial, however many steps it takes. Trials that several notebooks share are counted "
        "in each, and `precision` may stop sooner.",
        *_power(entries),
        *warnings,
    ]
    return "\n\n".join(parts)


def _costs(stages: pd.DataFrame) -> str:
    groups = stages.astype({"seconds": float}).groupby(["notebook", "model"], sort=False)
    totals = groups[_COUNTS].sum().rename(columns={"sent": "to_send"})
    seconds = groups["seconds"].agg(lambda own: own.sum(skipna=False))
    totals["time"] = [
        "unknown" if math.isnan(value) else str(timedelta(seconds=round(value)))
        for value in seconds
    ]
    return totals.reset_index().to_string(index=False)


def _power(entries: dict[str, Any]) -> list[str]:
    lines = [
        f"  {notebook}, {name}: {_detectable(data)}"
        for notebook, entry in entries.items()
        for name, data in entry["data"].items()
        if "detectable" in data
    ]
    heading = (
        "The smallest change in accuracy that each sample can detect, with 80% power, if 20% of "
        "the answers change:"
    )
    return ["\n".join([heading, *lines])] if lines else []


def _detectable(data: dict[str, Any]) -> str:
    if data["detectable"] is None:
        return "too few scenes"
    correlation = f"correlation within a scene of {round(data.get('correlation', 0.1), 3):g}"
    run = data.get("correlation_from")
    basis = f"a {correlation}, measured in {run}" if run else f"an assumed {correlation}"
    return f"{100 * data['detectable']:.0f} points, at {basis}"
