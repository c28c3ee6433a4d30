"""What a notebook holds: its parameters, the engine, and its part of the run folder."""

import functools
import os
import platform
import uuid
from collections.abc import Callable, Mapping, MutableMapping, Sequence
from dataclasses import asdict, replace
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path
from typing import Any, Self, TypeVar, cast

import pandas as pd

from drivetrust._data import Measure
from drivetrust._engine import Engine, tell
from drivetrust._errors import UserError, describe_error
from drivetrust._hashing import digest
from drivetrust._imaging import ImageRecipe, Pixels
from drivetrust._models import Failure, FunctionSpec, Job, ModelSpec
from drivetrust._runs import Run, RunWriter, absent_controls, with_declarations, worst_recipes
from drivetrust._schema import suggestion
from drivetrust._stats import rendered_notice
from drivetrust._study._injected import injected_values, named_notebooks
from drivetrust._study._invocation import Invocation
from drivetrust._study._names import require_one_model_a_name
from drivetrust._study._notebooks import COMPUTED, Notebook, Notebooks
from drivetrust._study._params import PARAMS_OF_STUDY, DrawingParams, Params
from drivetrust._study._params_file import ParamsFile, find_params, resolve
from drivetrust._study._precedence import override_notice, renamed_copy_notice
from drivetrust._study._workbench import short_name
from drivetrust.views import (
    figure_files,
    rendered_sets,
    show_png,
    show_saved,
    show_table,
    show_text,
    start_palette_with,
    write_report,
)

_RUNNING = "running notebook"
"""The option, which no key can be called, by which `from_notebook` hands over its notebook."""
_ENGINE_KEYS = ("batch_size", "workers", "ray_address")
_RECORDED_PACKAGES = (
    *("drivetrust", "torch", "transformers", "openai", "numpy", "pandas", "scipy", "pillow"),
    "opencv-python-headless",
)

Result = TypeVar("Result")
Method = TypeVar("Method", bound=Callable[..., Any])


def reads_data(method: Method) -> Method:
    """After this method fails, its study calls no model and saves nothing, until it succeeds.

    Jupyter may go on to the later cells, whose variables still hold an earlier study's data.
    """

    @functools.wraps(method)
    def reading(study: "Study", *arguments: Any, **keywords: Any) -> Any:
        call = repr((method.__name__, arguments, keywords))
        try:
            data = method(study, *arguments, **keywords)
        except BaseException as error:
            study._failures[call] = describe_error(error)
            raise
        study._failures.pop(call, None)
        return data

    return cast(Method, reading)


class Study:
    """One notebook's work. Nothing reaches the run folder before `finish`.

    Args:
        notebook: The study's name. If a notebook has that name, in the working folder or in the
            package, the study takes its keys and its title.
        params: A params file.
        **options: Keys, which beat the file's.

    `params` then holds every key as an attribute, and `dry_run` says whether replies are only
    being counted. A plain `Study` calls no model; it draws or opens runs.
    """

    params: Params

    def __init__(self, notebook: str, params: str | Path | None = None, **options: Any) -> None:
        # Threads that spin while they wait make torch ten times slower on a busy machine.
        os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
        running: tuple[Notebook, dict[str, Any], dict[str, Any]] | None = options.pop(
            _RUNNING, None
        )
        self._notebook, defaults, chosen = running or (*self._saved(notebook, params), {})
        notebooks = _notebooks_for(params)
        notebooks.hold(self._notebook)
        self._file = ParamsFile(params, notebooks) if params else None
        self.params = resolve(self._notebook, self._file, chosen | options, defaults)
        self._invocation = Invocation.current()
        self.dry_run = self._invocation.scratch is not None
        self._override = override_notice(self._notebook, self._file, chosen, options, self.params)
        for notice in (
            self._override,
            renamed_copy_notice(self._notebook, self._file, defaults, options),
        ):
            if notice and notice not in self._invocation.told:
                tell(f"Warning: {notice}")
        out, scratch = self.params.out_folder, self._invocation.scratch
        self._running = {self._notebook.name, *self._invocation.writing_into(out)}
        self._writer = RunWriter(
            Path(scratch, digest(str(out))) if scratch else out, self._notebook.name
        )
        settings = {key: getattr(self.params, key, None) for key in _ENGINE_KEYS}
        self._engine = Engine(**settings, dry_run=self.dry_run)
        self._contents: dict[tuple[str, str], dict[str, Any]] = {}
        self._data: dict[str, Mapping[str, object]] = {}
        self._recipes: dict[str, ImageRecipe] = {}
        self._failures: dict[str, str] = {}
        self._admitted: list[ModelSpec] = []
        self._has_replied: dict[str, bool] = {}
        self._models_in_rows: dict[str, set[str]] = {}
        start_palette_with([*self._writer.manifest["models"], *self._labels()])
        self._resume_invocation()

    @classmethod
    def from_notebook(cls, notebook: str, namespace: Mapping[str, Any]) -> Self:
        """The study of a running notebook, from its name and its `globals()`.

        What papermill was given beats the params file, which beats the defaults of the parameters
        cell. The variables of the notebook's own keys are set to the values that result.
        """
        try:
            return cls._opened(notebook, namespace)
        except BaseException as error:
            # The later cells would find the study of an earlier Run All in its place.
            for earlier in list(namespace.values()):
                if isinstance(earlier, Study) and earlier._notebook.name == short_name(notebook):
                    earlier._failures["from_notebook"] = describe_error(error)
            raise

    def run(
        self,
        model: ModelSpec,
        jobs: Sequence[Job[Result]],
        stage: str,
        *,
        batch_size: int | None = None,
    ) -> list[Result | Failure]:
        """A result or a failure for each job, in order, from the cache where it has one.

        `stage` names this step in the progress line and in the manifest.
        """
        self._require_no_failure()
        self._has_replied.setdefault(model.label, False)
        self._admit(model)
        results = self._engine.run(model, jobs, stage, batch_size=batch_size)
        self._has_replied[model.label] = True
        return results

    def say(self, *sentences: str, headline: bool = False) -> None:
        """Show findings, and keep them for the report: a `headline` for its short first part."""
        for sentence in sentences:
            self._contents["finding", sentence] = {"text": sentence, "headline": headline}
            show_text(sentence)

    def skip(self, task: str, reason: str) -> None:
        """Record that a task cannot be run, which is not the same as scoring zero."""
        self._contents["skipped", task] = {"task": task, "reason": reason}
        show_text(f"Skipped, {task}: {reason}")

    def table(
        self,
        name: str,
        frame: pd.DataFrame,
        title: str,
        *,
        percent: bool = False,
        measures: Sequence[str] | None = None,
        only: Mapping[str, Sequence[str]] | None = None,
    ) -> None:
        """Show a summary, and keep the whole of it as Parquet and CSV.

        Shown are `only` the rows with those values, and `measures`, which are values of its
        column `measure`, side by side. `percent` shows `estimate`, `low` and `high` in percent.
        The run keeps it as `NOTEBOOK_name`.
        """
        self._writer.add_table(name, frame, summary=True)
        self._contents["table", name] = {
            "name": self._writer.full_name(name),
            "title": title,
            "percent": percent,
            "measures": measures and list(measures),
            "only": only,
        }
        show_table(frame, title, percent=percent, measures=measures, only=only)

    def rows(self, name: str, frame: pd.DataFrame, *, measures: Sequence[Measure] = ()) -> None:
        """Keep a table as Parquet, under `NOTEBOOK_name`, without showing it.

        Scored questions or plans also reach the report, the inspector and `compare`, with
        thumbnails of the worst. A condition that the column `control` names is a control.
        `measures` are further columns for `compare` to test.
        """
        frame, declared = with_declarations(frame, measures, self._notebook.name, name)
        for control in absent_controls(frame) if declared["of"] else ():
            remedy = suggestion(control, map(str, frame["condition"].unique()))
            tell(
                f"Warning: the rows {name!r} lack the control {control!r} that they name; {remedy}"
            )
        self._writer.add_table(name, frame, summary=False)
        self._contents["rows", name] = {"name": self._writer.full_name(name), **declared}
        self._models_in_rows[name] = set(frame["model"].unique()) if declared["of"] else set()
        if declared["of"] and self._recipes and not self.dry_run:
            most = getattr(self.params, "thumbnails", 0)
            self._writer.add_thumbnails(worst_recipes(frame, declared["of"], self._recipes, most))

    def figure(self, name: str, figure: object, *, headline: bool = False) -> None:
        """Show a figure, and keep it in the run folder as PNG and PDF.

        `figure` is a matplotlib Figure or Axes, or a seaborn grid. None, which `views` returns
        when there is nothing to draw, is passed over. A `headline` stands in the report's body.
        """
        if figure is None or self.dry_run:
            return
        full_name = self._writer.full_name(name)
        title, png, pdf = figure_files(figure, rendered_notice(rendered_sets(self._data)))
        self._writer.add_file(f"figures/{full_name}.png", png)
        self._writer.add_file(f"figures/{full_name}.pdf", pdf)
        self._contents["figure", name] = {"name": full_name, "title": title, "headline": headline}
        show_png(png, title or name)

    def pictures(self, image_keys: str | None) -> list[Pixels]:
        """From a scored row's `image_keys`, what its model was shown, as RGB arrays.

        Those are a question's images, or each camera's present frame.
        """
        return [recipe.render() for recipe in self._recipes_of(image_keys)]

    def finish(self) -> Run:
        """Free the model, replace this notebook's part of the run folder, and return the run."""
        self._engine.unload()
        self._require_no_failure()
        self._require_own_rows()
        self._engine.require_one_version()
        self._writer.commit(self._entry(), self._running)
        run = Run(self._writer.folder)
        if not self._invocation.id:
            show_saved(write_report(run))
        self._require_replies()
        return run

    def _recipes_of(self, keys: str | None) -> list[ImageRecipe]:
        return [self._recipes[key] for key in keys.split()] if isinstance(keys, str) else []

    @classmethod
    def _opened(cls, notebook: str, namespace: Mapping[str, Any]) -> Self:
        injected = injected_values(namespace)
        if "notebook" in injected:
            raise UserError(f"{notebook}: unknown key 'notebook'; remove it.")
        params = injected.pop("params", namespace.get("params"))
        nearby = [*Path.cwd().glob("*.ipynb"), *named_notebooks()]
        saved = _notebooks_for(params, nearby).find(short_name(notebook))
        running = replace(saved.as_executed(namespace.get("In", ())), held_by=cls._keys())
        defaults, chosen = running.split(running.cell_values(namespace))
        study = cls(notebook, params, **{**injected, _RUNNING: (running, defaults, chosen)})
        if isinstance(study.params, DrawingParams) and not study.dry_run:
            # The runs that it draws are its data, which it does not read itself.
            for problem in study.params.input_problems():
                raise UserError(problem)
        shared = running.inherited.schema if running.inherited else running.base
        if isinstance(namespace, MutableMapping):
            namespace.update({k: v for k, v in study.params if k not in shared.model_fields})
        return study

    @classmethod
    def _keys(cls) -> type[Params]:
        names = (each.__name__ for each in cls.__mro__)
        return next(PARAMS_OF_STUDY[name] for name in names if name in PARAMS_OF_STUDY)

    @classmethod
    def _saved(cls, name: str, params: str | Path | None) -> tuple[Notebook, dict[str, Any]]:
        """In plain Python: the notebook of this name, and the defaults that its cell holds."""
        notebook = _notebooks_for(params).find(short_name(name))
        if not (notebook.original or notebook.is_packaged):
            notebook = replace(notebook, held_by=cls._keys())
        elif cls._keys() is not DrawingParams and not issubclass(notebook.base, cls._keys()):
            fitting = next(k for k, keys in PARAMS_OF_STUDY.items() if keys is notebook.base)
            raise UserError(
                f"A {cls.__name__} cannot hold {name!r}; use a {fitting}, or another name."
            )
        defaults, _ = notebook.split(notebook.cell_values())
        return notebook, {key: value for key, value in defaults.items() if value is not COMPUTED}

    def _record_data(self, name: str, **facts: object) -> None:
        """Keep a data set's checksum and counts in the manifest."""
        self._data[name] = facts

    def _warn(self, subject: str, sentence: str, *, minor: bool = False) -> None:
        """Once for each subject: now, and in the report above the results."""
        if ("warning", subject) not in self._contents:
            self._contents["warning", subject] = {"text": sentence, "minor": minor}
            tell(f"Warning: {sentence}")

    def _labels(self) -> list[str]:
        return [model.label for model in self.params.models_used()]

    def _resume_invocation(self) -> None:
        """The notebooks of one `drivetrust run` share a budget, and give a caveat once."""
        for entry in self._writer.manifest["notebooks"].values():
            if entry["invocation"] != self._invocation.id:
                continue
            for model in entry["models"].values():
                self._engine.told.update(model["caveats"])
            for stage in entry["stages"]:
                spent = self._engine.spent[stage["model"]]
                spent.requests += stage["sent"]
                spent.tokens += stage["api_tokens"]

    def _admit(self, model: ModelSpec) -> None:
        """Before the first call of any model, check the names of all."""
        if not any(model is known for known in self._admitted):
            models = [*(self._admitted or self.params.models_used()), model]
            as_run = map(self._engine.as_run, models)
            require_one_model_a_name(
                self.params.out_folder, as_run, self._running, self._invocation.id
            )
            self._admitted = models

    def _model_records(self) -> dict[str, dict[str, Any]]:
        records = {name: asdict(model) for name, model in self._engine.models.items()}
        for model in self._admitted:
            is_live = isinstance(model, FunctionSpec) and model.function and model.label in records
            if is_live and (after := model.identity()) not in (
                None,
                records[model.label]["identity"],
            ):
                records[model.label]["identity_after"] = after
            if model.label in records and (step := model.training_step()) is not None:
                records[model.label]["step"] = step
        return records

    def _require_no_failure(self) -> None:
        for failure in self._failures.values():
            raise UserError(
                "The study could not read its input, so it asks and saves nothing; mend that, and "
                f"run it again from the top. The cause: {failure}"
            )

    def _require_own_rows(self) -> None:
        """Rows of a model that this study tried in vain to ask are left from an earlier one."""
        for name, models in self._models_in_rows.items():
            for model in sorted(one for one in models if not self._has_replied.get(one, True)):
                raise UserError(
                    f"The rows {name!r} are left from an earlier study, as this one got no reply "
                    f"from {model}; nothing is saved, so mend the error above and run it again."
                )

    def _require_replies(self) -> None:
        for model in self._engine.models:
            stages = [stage for stage in self._engine.stages if stage.model == model]
            if all(stage.failed == stage.trials for stage in stages):
                raise UserError(
                    f"Every trial of {model} failed, the first with: {stages[0].first_error}"
                )

    def _entry(self) -> dict[str, Any]:
        return {
            "title": self._notebook.title,
            "question": self._notebook.question,
            "position": self._notebook.position,
            "invocation": self._invocation.id or uuid.uuid4().hex,
            "command": self._invocation.command,
            "override": self._override,
            "finished": datetime.now(UTC).isoformat(timespec="seconds"),
            "params_file": str(self._file.path) if self._file else None,
            "params": self.params.model_dump(),
            "packages": {"python": platform.python_version(), **_package_versions()},
            "models": self._model_records(),
            "data": self._data,
            "model_calls": sum(stage.sent for stage in self._engine.stages),
            "stages": [asdict(stage) for stage in self._engine.stages],
            "contents": [{"kind": kind, **part} for (kind, _), part in self._contents.items()],
        }


def stacked(frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Without the empty ones, which would change the columns' types; the first, if all are."""
    return pd.concat([frame for frame in frames if len(frame)] or frames[:1], ignore_index=True)


def _notebooks_for(params: str | Path | None, further: Sequence[Path] = ()) -> Notebooks:
    return Notebooks(find_params(params).parent if params else Path.cwd(), further)


def _package_versions() -> dict[str, str]:
    found = (next(iter(metadata.distributions(name=name)), None) for name in _RECORDED_PACKAGES)
    return {package.name.lower(): package.version for package in found if package}
