"""`drivetrust run`: validate everything, then execute the notebooks, or only count their trials."""

import json
import math
import shlex
import tempfile
import time
import uuid
from collections import ChainMap
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from datetime import timedelta
from itertools import groupby
from pathlib import Path
from typing import Any

import pandas as pd
import typer

from drivetrust._cli._papermill import NotebookError, execute_notebook, own_kernel
from drivetrust._engine import tell
from drivetrust._errors import UserError
from drivetrust._paths import write_atomically
from drivetrust._runs import Run, read_manifest
from drivetrust._schema import suggestion
from drivetrust._study import (
    COMPUTED,
    Invocation,
    ModelParams,
    Notebook,
    Notebooks,
    Params,
    ParamsFile,
    all_problems,
    override_notice,
    require_one_model_a_name,
    resolve,
    short_name,
)
from drivetrust.views import scorecard_text, write_report

_FIGURES_AT_ONCE = 2


@dataclass(frozen=True)
class Step:
    """One notebook, ready to execute."""

    notebook: Notebook
    injected: dict[str, str]
    params: Params
    is_complete: bool = True
    """False where a value is computed in the parameters cell, so that only the kernel knows it."""
    chosen: dict[str, Any] = field(default_factory=dict)
    """The values of its parameters cell that apply whatever the params file says."""
    override: str | None = None
    """The notice that some of those beat the file's."""
    command: str = ""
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
        steps.append(_step(file.notebooks[name], file, values))
        read_manifest(steps[-1].out)
        _warn_of_namesakes(steps[-1])
    if problems := all_problems(step.params for step in steps if step.is_complete):
        raise UserError(("\n- " if len(problems) > 1 else " ").join([f"{file.path}:", *problems]))
    for folder in dict.fromkeys(step.out for step in steps):
        own = [step for step in steps if step.out == folder]
        models = (model for step in own if step.is_complete for model in step.params.models_used())
        require_one_model_a_name(folder, models, [step.name for step in own], None)
    typed = [
        *(word for name in only for word in ("--only", name)),
        *(word for setting in settings for word in ("--set", setting)),
        *(["--out", str(out.resolve())] if out else []),
    ]
    command = _command([str(file.path), *typed], steps)
    return [replace(step, command=command) for step in steps]


def _step(notebook: Notebook, file: ParamsFile, settings: dict[str, str]) -> Step:
    notebook.require_own_name()
    defaults, chosen = notebook.split(notebook.cell_values())
    applied = {**defaults, **file.values(notebook), **chosen, **settings}
    computed = {key for key, value in applied.items() if value is COMPUTED}
    given = {key: value for key, value in {**chosen, **settings}.items() if key not in computed}
    defaults = {key: value for key, value in defaults.items() if key not in computed}
    params = resolve(notebook, file, given, defaults)
    return Step(
        notebook,
        {"params": str(file.path), **settings},
        params,
        is_complete=not computed,
        chosen={key: value for key, value in chosen.items() if key not in settings},
        override=override_notice(notebook, file, chosen, settings, params),
    )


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


def _invocation(steps: Sequence[Step], scratch: str | None = None) -> Invocation:
    folders = {step.name: str(step.out) for step in steps}
    told = [step.override for step in steps if step.override]
    return Invocation(uuid.uuid4().hex, folders, steps[0].command, told, scratch)


def _warn_of_namesakes(step: Step) -> None:
    for other in step.file.parent.glob("*.ipynb"):
        if other != step.file and short_name(other.name) == step.name:
            tell(f"Warning: {step.file.name} is run, and not {other.name}; rename one of them.")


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
    invocation = _invocation(steps)
    for notice in invocation.told:
        tell(f"Warning: {notice}")
    errors: list[UserError] = []

    def has_saved(step: Step) -> bool:
        entry = read_manifest(step.out)["notebooks"].get(step.name, {})
        return entry.get("invocation") == invocation.id

    def run_step(step: Step) -> None:
        label, started = f"[{steps.index(step) + 1}/{len(steps)}] {step.name}", time.monotonic()
        tell(label)
        target = step.out / "notebooks" / step.file.name
        try:
            execute_notebook(step.file, target, step.injected)
        except UserError as error:
            # One that fails after saving its results, as for one broken model, stops no other.
            if not has_saved(step):
                raise
            if isinstance(error, NotebookError):
                write_atomically(target, error.executed)
            errors.append(error)
        if isinstance(step.params, ModelParams) and not has_saved(step):
            raise UserError(f"{step.file.name} saved nothing; end it with `study.finish()`.")
        tell(f"{label} took {time.monotonic() - started:.0f} s")

    try:
        with own_kernel(invocation.environment()), ThreadPoolExecutor(_FIGURES_AT_ONCE) as threads:
            # Figure notebooks call no model and read none of one another's results.
            for are_figures, alike in groupby(
                steps, lambda step: step.file.parent.name == "figures"
            ):
                each = threads.map if are_figures else map
                list(each(run_step, alike))
    except KeyboardInterrupt:
        raise UserError("Stopped; the replies so far are kept, so run again to resume.") from None
    for out in dict.fromkeys(step.out for step in steps):
        run = Run(out)
        entries = run.manifest["notebooks"].values()
        calls = sum(
            entry["model_calls"] for entry in entries if entry["invocation"] == invocation.id
        )
        if scorecard := scorecard_text(run):
            typer.echo(f"\n{scorecard}\n")
        tell(f"Saved in {out}, after {calls} model calls.")
        tell(f"The report is {write_report(run)}")
    if errors:
        raise errors[0]


_COUNTS = ["trials", "cached", "sent", "api_tokens"]


def dry_run_report(steps: Sequence[Step]) -> str:
    """Executes the notebooks with placeholders for the replies that the cache lacks."""
    with (
        tempfile.TemporaryDirectory() as scratch,
        own_kernel(_invocation(steps, scratch).environment()),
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
