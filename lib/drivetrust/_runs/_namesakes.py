"""In one run folder, a name stands for one model."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from drivetrust._engine import same_model
from drivetrust._errors import UserError

Record = Mapping[str, Any]
"""What a manifest holds of a model, or of a notebook."""


def merged_models(entries: Mapping[str, Record]) -> dict[str, Record]:
    """A record for each name, with the files, notes and caveats that any notebook has of it."""
    merged: dict[str, Record] = {}
    for entry in entries.values():
        for name, record in entry["models"].items():
            both = merged.get(name, {}), record
            merged[name] = {
                **record,
                "files": {
                    file: checksum for r in both for file, checksum in r.get("files", {}).items()
                },
                **{
                    key: list(dict.fromkeys(text for r in both for text in r.get(key, ())))
                    for key in ("notes", "caveats")
                },
            }
    return merged


def outdated_notebooks(
    folder: Path,
    entries: Mapping[str, Record],
    models: Mapping[str, Record],
    running: Collection[str],
    invocation: str | None,
) -> list[str]:
    """The notebooks of `entries` that cannot stay in `folder` once it holds results of `models`.

    Where one of the notebooks that are `running` had a model's name before, the model has been
    edited, and what is left of its earlier state is outdated. Any other namesake is refused.
    """
    outdated = []
    for name, model in models.items():
        held = {each: e["models"][name] for each, e in entries.items() if name in e["models"]}
        if _has_only_changed_itself(model, held.values()):
            continue
        others = [each for each, record in held.items() if not same_model(record, model)]
        if just_run := [each for each in others if entries[each]["invocation"] == invocation]:
            raise UserError(
                f"{name!r} is not the model that {just_run[0]} has just run under that name; give "
                "each its own `name` or, if it was edited meanwhile, run again."
            )
        if others and held.keys().isdisjoint(running):
            raise UserError(
                f"{folder} holds results of another model called {name!r}, from "
                f"{', '.join(others)}; give this one its own `name`, choose another `out`, or "
                f"first run {others[0]} again with it."
            )
        outdated += others
    # With no `runs` of its own, a notebook of figures has drawn this folder's.
    drawn = [each for each, entry in entries.items() if entry["params"].get("runs", ()) is None]
    return list(dict.fromkeys(outdated + drawn)) if outdated else []


def _has_only_changed_itself(model: Record, held: Collection[Record]) -> bool:
    """A function that counts its calls has another identity after each notebook."""
    return any(
        same_model(model, {**record, "identity": record[moment]})
        for record in held
        if "identity_after" in record
        for moment in ("identity", "identity_after")
    )
