"""The base of everything that a user configures, and its error messages."""

import difflib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    ValidationError,
    ValidationInfo,
    model_validator,
)

from drivetrust._errors import UserError


def suggestion(word: str, choices: Iterable[str], *, otherwise: str = "") -> str:
    """The remedy for an unknown name."""
    known = sorted(choices)
    close = difflib.get_close_matches(word.lower(), known, n=1)
    return (
        f"did you mean {close[0]!r}?" if close else otherwise or f"use one of {', '.join(known)}."
    )


class Schema(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        arbitrary_types_allowed=True,
        coerce_numbers_to_str=True,
        allow_inf_nan=False,
        defer_build=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _name_unknown_keys(cls, values: Any) -> Any:
        for key in values if isinstance(values, Mapping) else ():
            if key not in cls.model_fields:
                raise ValueError(f"unknown key {key!r}; {suggestion(str(key), cls.model_fields)}")
        return values


def base_folder(info: ValidationInfo) -> Path:
    """What the relative paths in the value being validated are relative to."""
    return (info.context or {}).get("base") or Path.cwd()


def resolve_path(path: str | Path, base: Path) -> Path:
    # Params files travel between Windows and other systems.
    return (base / Path(str(path).replace("\\", "/")).expanduser()).resolve()


UserPath = Annotated[Path, AfterValidator(lambda path, info: resolve_path(path, base_folder(info)))]

_S = TypeVar("_S", bound=BaseModel)


def validate(schema: type[_S], values: object, where: str, **context: object) -> _S:
    try:
        return schema.model_validate(values, context=context)
    except ValidationError as error:
        raise UserError(f"{where}: {explain(error)}") from None


def explain(error: ValidationError) -> str:
    first = error.errors()[0]
    key = ".".join(str(part) for part in first["loc"] if "[" not in str(part))
    if first["type"] == "value_error":
        problem = str(first["ctx"]["error"])
    elif first["type"] == "missing":
        problem = "is missing; add it."
    elif first["type"] == "model_type":
        problem = f"should be a mapping, as in {{key: value}}, but is {first['input']!r:.80}."
    else:
        problem = f"{first['msg'].removeprefix('Input ')}, but is {first['input']!r:.80}."
    return f"{key}: {problem}" if key else problem
