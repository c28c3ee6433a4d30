"""Refuses two models of one name before either is called."""

import json
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

from drivetrust._errors import UserError
from drivetrust._models import ModelSpec, VlmPlannerSpec
from drivetrust._runs import outdated_notebooks, read_manifest, same_model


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
        if first != model and not same_model(_record(first), _record(model)):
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
    records = {name: _record(model) for name, model in by_name.items() if name in held}
    outdated_notebooks(folder, entries, records, running, invocation)


def _record(model: ModelSpec) -> dict[str, Any]:
    return {"identity": json.loads(json.dumps(model.identity(), default=str))}
