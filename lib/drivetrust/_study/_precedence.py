"""What to say when a notebook's parameters cell and a params file give one key two values."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from drivetrust._errors import UserError
from drivetrust._study._notebooks import COMPUTED, Notebook, Notebooks
from drivetrust._study._params import Params
from drivetrust._study._params_file import ParamsFile, resolve
from drivetrust._study._workbench import packaged_workbench


def override_notice(
    notebook: Notebook,
    file: ParamsFile | None,
    chosen: Mapping[str, Any],
    given: Mapping[str, Any],
    params: Params,
) -> str | None:
    """Says which of the file's values lost to those `chosen` in the notebook, giving `params`."""
    if not file:
        return None
    keys = [key for key in file.values(notebook) if key in chosen and key not in given]
    with suppress(UserError):  # Then the file's own values are of no use, and so differ.
        if keys:
            others = {key: value for key, value in chosen.items() if key not in keys} | dict(given)
            known = {key: value for key, value in others.items() if value is not COMPUTED}
            theirs = resolve(notebook, file, known, {})
            keys = [
                key
                for key in keys
                if chosen[key] is COMPUTED or getattr(theirs, key) != getattr(params, key)
            ]
    if not keys:
        return None
    return (
        f"The notebook {notebook.name} overrides {_quoted(keys)} of {file.path.name} with its own "
        "value; to let the file decide, write None in its parameters cell."
    )


def renamed_copy_notice(
    notebook: Notebook,
    file: ParamsFile | None,
    defaults: Mapping[str, Any],
    given: Mapping[str, Any],
) -> str | None:
    """Under a new name a copy's changed values yield to the file, against its author's habit."""
    if not file or notebook.original or notebook.is_packaged:
        return None
    if not notebook.metadata.get("cell_holds_defaults"):
        return None
    packaged = [
        each.cell_values() for each in Notebooks(packaged_workbench()).studies() if each.is_packaged
    ]
    keys = [
        key
        for key, value in file.values(notebook).items()
        if key in defaults and key not in given and defaults[key] != value
        if (usual := [cell[key] for cell in packaged if key in cell]) and defaults[key] not in usual
    ]
    if not keys:
        return None
    return (
        f"{file.path.name} overrides {_quoted(keys)} of the notebook {notebook.name}, since under "
        "a name of your own its parameters cell holds only defaults; set your value in the file."
    )


def _quoted(keys: Sequence[str]) -> str:
    return ", ".join(f"`{key}`" for key in keys)
