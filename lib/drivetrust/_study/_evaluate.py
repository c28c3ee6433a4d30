"""`evaluate`: a run of the notebooks in this process, on objects that are in its memory."""

import itertools
import random
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from drivetrust._engine import tell
from drivetrust._errors import UserError
from drivetrust._models import ModelSpec, answerers
from drivetrust._runs import Run
from drivetrust._study._cells import execute_cells
from drivetrust._study._notebooks import Notebooks
from drivetrust._study._params import QuestionParams
from drivetrust._study._params_file import StudyKeys
from drivetrust._study._question_sets import QuestionSets
from drivetrust._study._steps import Execution, Step, plan_step, require_ready
from drivetrust._study._workbench import workbench_of

_WHERE = "evaluate"


def evaluate(model: Any, data: Any, *, processor: Any = None, **keys: Any) -> Run:
    """Run the notebooks on a model and its questions, print the scorecard, and return the run.

    A model in memory is not copied, and comes back as it was. So do the random generators of
    Python, NumPy and torch.

    Args:
        model: A transformers or peft model, a function `f(images, prompt)`, a name such as
            `hf:FOLDER`, a mapping with one of those under `model`, or a list of several.
        data: Anything that `datasets` takes: a file, a DataFrame, a `datasets.Dataset`, a mapping
            with one of those under `questions`, or a list of several.
        processor: The processor of a model in memory; by default that of the checkpoint which
            it was loaded from. Or the processor's options, such as `{"do_image_splitting": False}`.
        **keys: Those of a params file, such as `limit`, `system` or `notebooks`. Without `name`
            or `out`, each call gets a new folder in `outputs`, named after the model.
    """
    with _keeping_global_state():
        steps = plan_evaluation(model, data, processor, keys)
        execution = Execution(steps)
        with execution.invocation.in_this_process():
            for step in steps:
                execution.run(step, lambda step: execute_cells(step.file, step.injected))
        return execution.finish()[0]


def check_evaluation(model: Any, data: Any, processor: Any, keys: Mapping[str, Any]) -> None:
    """Raises what `evaluate` would for its arguments and its questions, without asking any."""
    with _keeping_global_state():
        for step in plan_evaluation(model, data, processor, keys):
            if isinstance(step.params, QuestionParams):
                sets = QuestionSets(step.params, lambda name, **facts: None)
                sets.serving(step.notebook.use, needs_images=True)


def plan_evaluation(model: Any, data: Any, processor: Any, keys: Mapping[str, Any]) -> list[Step]:
    for key, argument in ("models", "first"), ("datasets", "second"):
        if key in keys:
            raise UserError(f"{_WHERE}: give `{key}` as the {argument} argument only.")
    if data is None:
        raise UserError(f'{_WHERE}: `data` is None; give questions, or {{"rendered": 12}}.')
    # Parsed once, so that all notebooks get the same ones.
    models = answerers(model if isinstance(model, list | tuple) else [model], processor, _WHERE)
    given = {"models": models, "datasets": data, **keys}
    if "name" not in given:
        given["name"] = _name(models) if given.get("out") else _unused(_name(models))
    study = StudyKeys(given, Notebooks(Path.cwd()), _WHERE)
    notebooks = sorted((study.notebooks[name] for name in study.sections), key=lambda n: n.position)
    if not notebooks:
        raise UserError(f"{_WHERE}: `notebooks` is empty; name one, or leave it out for all five.")
    for key in study.unread_keys([]):
        tell(f"Warning: none of these notebooks reads `{key}`.")
    steps = [plan_step(notebook, None, study.values(notebook)) for notebook in notebooks]
    require_ready(steps, _WHERE)
    return steps


def _name(models: list[ModelSpec]) -> str:
    label = models[0].label if len(models) == 1 else ""
    return re.sub(r"[^\w.-]+", "-", label).strip(".-") or "study"


def _unused(name: str) -> str:
    """A `Run` reads its folder lazily, so a later call must not replace an earlier one's."""
    outputs = workbench_of(Path.cwd()) / "outputs"
    names = itertools.chain([name], (f"{name}-{number}" for number in itertools.count(2)))
    return next(each for each in names if not (outputs / each).exists())


@contextmanager
def _keeping_global_state() -> Iterator[None]:
    """Loading a further model draws random numbers, as may a figure or a user's notebook."""
    with ExitStack() as restore:
        restore.callback(random.setstate, random.getstate())
        restore.callback(np.random.set_state, np.random.get_state())
        if torch := sys.modules.get("torch"):
            # Asking a GPU for its generator would start a context on it.
            gpus = [torch.cuda.current_device()] if torch.cuda.is_initialized() else []
            restore.enter_context(torch.random.fork_rng(gpus, device_type="cuda"))
        if logging := sys.modules.get("transformers.utils.logging"):
            restore.callback(logging.set_verbosity, logging.get_verbosity())
            if logging.is_progress_bar_enabled():
                restore.callback(logging.enable_progress_bar)
        yield
