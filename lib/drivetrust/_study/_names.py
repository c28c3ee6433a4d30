"""Refuses two models of one name before either is called."""

import json
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

from drivetrust._engine import same_model
from drivetrust._errors import UserError
from drivetrust._models import FunctionSpec, ModelSpec, VlmPlannerSpec
from drivetrust._runs import outdated_notebooks, read_manifest


def require_one_model_a_name(
    folder: Path, models: Iterable[ModelSpec], running: Collection[str], invocation: str | None
) -> None:
    """Among `models`, and between them and what `folder` holds, into which `running` write.

    Only a name that occurs twice costs an identity, which may mean reading the weights.
    """
    by_name: dict[str, ModelSpec] = {}
    for given in models:
        model = given.answerer if isinstance(given, VlmPlannerSpec) else given
        first = by_name.setdefault(model.label, model)
        if first != model and not same_model(present_record(first), present_record(model)):
            raise UserError(
                f"Two different models are called {model.label!r} ({first.model} and "
                f"{model.model}); give each its own `name`."
            )
    entries = read_manifest(folder)["notebooks"]
    staying = [
        entry
        for name, entry in entries.items()
        if name not in running or entry["invocation"] == invocation
    ]
    held = {name for entry in staying for name in entry["models"]}
    records = {name: present_record(model) for name, model in by_name.items() if name in held}
    # Called for its refusals. What is merely outdated leaves the run at the commit.
    outdated_notebooks(folder, entries, records, running, invocation)


def present_record(model: ModelSpec) -> dict[str, Any]:
    """As a manifest would hold it, with the files that are known before it is called."""
    identity, inputs = (
        model.identity_and_inputs() if isinstance(model, FunctionSpec) else (model.identity(), None)
    )
    return {
        "identity": json.loads(json.dumps(identity, default=str)),
        "files": inputs.named_files if inputs else {},
    }
