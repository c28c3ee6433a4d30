"""The JSON tables of nuScenes, which its clips, boxes and views are all read from."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from drivetrust._errors import UserError, describe_error
from drivetrust._schema import suggestion

Record = dict[str, Any]


def table_folder(root: Path, version: str | None) -> Path:
    found = sorted(path.parent.name for path in root.glob("*/sample_data.json"))
    if not found:
        raise UserError(
            f"{root} holds no nuScenes tables; name the folder with v1.0-mini and samples in it."
        )
    if version not in found and (version or len(found) > 1):
        raise UserError(f"{root} holds {', '.join(found)}; choose one with `version`.")
    return root / (version or found[0])


def read_table(folder: Path, name: str, keep: Callable[[Record], bool] = bool) -> dict[str, Record]:
    """Rows by token. Filtered while parsing, since the full tables have millions."""
    path = folder / f"{name}.json"
    try:
        rows = json.loads(path.read_bytes(), object_hook=lambda row: row if keep(row) else None)
    except (OSError, ValueError, RecursionError) as error:
        raise UserError(
            f"{path} cannot be read ({describe_error(error)}); unpack the nuScenes metadata again."
        ) from error
    return {row["token"]: row for row in rows if row}


def require_known(wanted: Sequence[str], known: set[str], complaint: str) -> None:
    for name in wanted:
        if name not in known:
            spelled = name.upper() if name.upper() in known else None
            remedy = f"did you mean {spelled!r}?" if spelled else suggestion(name, known)
            raise UserError(f"{complaint} {name!r}; {remedy}")


@contextmanager
def fitting_together(what: str, folder: Path) -> Iterator[None]:
    """Words the error of a row that lacks a field, or refers to a row that is not there."""
    try:
        yield
    except (KeyError, IndexError, TypeError, ValueError) as error:
        raise UserError(
            f"The {what} in {folder} do not fit together ({describe_error(error)}); "
            "unpack the nuScenes metadata again."
        ) from error
