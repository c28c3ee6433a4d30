"""What a notebook holds: its parameters, the engine, and its part of the run folder."""

import os
import platform
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path
from typing import Any, ClassVar, Self, TypeVar

import pandas as pd

from drivetrust._engine import Engine, tell
from drivetrust._errors import UserError
from drivetrust._imaging import ImageRecipe, Pixels
from drivetrust._models import Failure, Job, ModelSpec
from drivetrust._runs import Run, RunWriter, worst_recipes
from drivetrust._stats import rendered_notice
from drivetrust._study._injected import given_values
from drivetrust._study._notebooks import NOTEBOOKS
from drivetrust._study._params import Params
from drivetrust._study._resolve import ParamsFile, known_notebook, resolve
from drivetrust.views import (
    figure_files,
    rendered_sets,
    show_png,
    show_table,
    show_text,
    start_palette_with,
    write_report,
)

INVOCATION = "DRIVETRUST_INVOCATION"
"""Set by `drivetrust run`, so that its notebooks count their model calls together."""
DRY_RUN = "DRIVETRUST_DRY_RUN"
"""Set by `--dry-run` to a scratch folder, which then takes the run folder's place."""

_ENGINE_KEYS = ("batch_size", "workers", "ray_address")
_RECORDED_PACKAGES = (
    *("drivetrust", "torch", "transformers", "openai", "numpy", "pandas", "scipy", "pillow"),
    "opencv-python-headless",
)

Result = TypeVar("Result")


class Study:
    """One notebook's work. Nothing reaches the run folder before `finish`."""

    _SERVES: ClassVar[type[Params]] = Params

    def __init__(self, notebook: str, params: str | Path | None = None, **options: Any) -> None:
        # Threads that spin while they wait make torch ten times slower on a busy machine.
        os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
        self._notebook = known_notebook(notebook, "Study")
        served = [name for name, keys in NOTEBOOKS.items() if issubclass(keys, self._SERVES)]
        if self._notebook not in served:
            remedy = f"name one of {', '.join(served)}."
            raise UserError(f"A {type(self).__name__} cannot hold {notebook!r}; {remedy}")
        self._file = ParamsFile(params) if params else None
        self.params: Any = resolve(self._notebook, self._file, options)
        self.dry_run = DRY_RUN in os.environ
        out = Path(os.environ.get(DRY_RUN, str(self.params.out)))
        self._writer = RunWriter(out, self._notebook)
        settings = {key: getattr(self.params, key, None) for key in _ENGINE_KEYS}
        self._engine = Engine(**settings, dry_run=self.dry_run)
        self._contents: dict[tuple[str, str], dict[str, Any]] = {}
        self._data: dict[str, Mapping[str, object]] = {}
        self._recipes: dict[str, ImageRecipe] = {}
        start_palette_with([*self._writer.manifest["models"], *self._labels()])
        self._resume_spending()

    @classmethod
    def from_notebook(cls, notebook: str, namespace: Mapping[str, Any]) -> Self:
        """Read the parameters cell, and whatever papermill injected, from `globals()`."""
        fields = NOTEBOOKS[known_notebook(notebook, "Study")].model_fields
        given = given_values(namespace, ["params", *fields])
        if "notebook" in given:
            raise UserError(f"{notebook}: unknown key 'notebook'; remove it.")
        return cls(notebook, **given)

    def run(
        self,
        model: ModelSpec,
        jobs: Sequence[Job[Result]],
        stage: str,
        *,
        batch_size: int | None = None,
    ) -> list[Result | Failure]:
        """A result for each job, from the cache where it has one."""
        return self._engine.run(model, jobs, stage, batch_size=batch_size)

    def say(self, *sentences: str) -> None:
        """Show findings, and keep them for the report."""
        for sentence in sentences:
            self._contents["finding", sentence] = {"text": sentence}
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
        column `measure`, side by side.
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

    def rows(self, name: str, frame: pd.DataFrame) -> None:
        """Keep a table of single trials as Parquet, with thumbnails of the worst."""
        self._writer.add_table(name, frame, summary=False)
        self._contents["rows", name] = {"name": self._writer.full_name(name)}
        if self._recipes and not self.dry_run:
            most = getattr(self.params, "thumbnails", 0)
            self._writer.add_thumbnails(worst_recipes(frame, self._recipes, most))

    def figure(self, name: str, figure: object) -> None:
        """Show a figure, and keep it in the run folder as PNG and PDF.

        `figure` is a matplotlib Figure or Axes, or a seaborn grid. None, which `views` returns
        when there is nothing to draw, is passed over.
        """
        if figure is None or self.dry_run:
            return
        full_name = self._writer.full_name(name)
        title, png, pdf = figure_files(figure, rendered_notice(rendered_sets(self._data)))
        self._writer.add_file(f"figures/{full_name}.png", png)
        self._writer.add_file(f"figures/{full_name}.pdf", pdf)
        self._contents["figure", name] = {"name": full_name, "title": title}
        show_png(png, title or name)

    def pictures(self, image_keys: str | None) -> list[Pixels]:
        """What a scored row's model was shown: its images, or each camera's present frame."""
        keys = image_keys.split() if isinstance(image_keys, str) else []
        return [self._recipes[key].render() for key in keys]

    def finish(self) -> Run:
        """Free the model, and replace this notebook's part of the run folder."""
        self._engine.unload()
        self._writer.commit(self._entry())
        run = Run(self._writer.folder)
        if INVOCATION not in os.environ:
            tell(f"Saved in {run.folder}; the report is {write_report(run).name}.")
        self._require_replies()
        return run

    def _record_data(self, name: str, **facts: object) -> None:
        """Keep a data set's checksum and counts in the manifest."""
        self._data[name] = facts

    def _labels(self) -> list[str]:
        return [model.label for model in self.params.models_used()]

    def _resume_spending(self) -> None:
        """A budget holds for all the notebooks of one `drivetrust run` together."""
        for entry in self._writer.manifest["notebooks"].values():
            for stage in entry["stages"] if entry["invocation"] == os.getenv(INVOCATION) else ():
                spent = self._engine.spent[stage["model"]]
                spent.requests += stage["sent"]
                spent.tokens += stage["api_tokens"]

    def _require_replies(self) -> None:
        for model in self._engine.models:
            stages = [stage for stage in self._engine.stages if stage.model == model]
            if all(stage.failed == stage.trials for stage in stages):
                raise UserError(
                    f"Every trial of {model} failed, the first with: {stages[0].first_error}"
                )

    def _entry(self) -> dict[str, Any]:
        return {
            "invocation": os.environ.get(INVOCATION) or uuid.uuid4().hex,
            "finished": datetime.now(UTC).isoformat(timespec="seconds"),
            "params_file": str(self._file.path) if self._file else None,
            "params": self.params.model_dump(),
            "packages": {"python": platform.python_version(), **_package_versions()},
            "models": {name: asdict(model) for name, model in self._engine.models.items()},
            "data": self._data,
            "model_calls": sum(stage.sent for stage in self._engine.stages),
            "stages": [asdict(stage) for stage in self._engine.stages],
            "contents": [{"kind": kind, **part} for (kind, _), part in self._contents.items()],
        }


def _package_versions() -> dict[str, str]:
    found = (next(iter(metadata.distributions(name=name)), None) for name in _RECORDED_PACKAGES)
    return {package.name.lower(): package.version for package in found if package}
