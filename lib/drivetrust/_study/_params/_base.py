"""The parameters that every notebook has."""

import typing
from collections import Counter
from collections.abc import Iterable
from importlib.util import find_spec
from typing import Annotated, Any

from pydantic import (
    BeforeValidator,
    Field,
    PositiveInt,
    ValidationError,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    field_validator,
)

from drivetrust._engine import MISSING
from drivetrust._models import ModelSpec
from drivetrust._schema import Schema, UserPath
from drivetrust._study._yaml import parse_yaml

_NOT_IN_NAMES = '/\\:*?"<>|'

Limit = Annotated[PositiveInt | None, BeforeValidator(lambda v: None if v == "all" else v)]
"""A count, or `all`."""


def as_if_given(default: object, **limits: Any) -> Any:
    """A field whose default is written, and parsed, as a user's value would be."""
    return Field(default, validate_default=True, **limits)


class Params(Schema):
    name: str = "study"
    out: UserPath | None = None
    seed: int = 0

    @field_validator("*", mode="wrap")
    @classmethod
    def _read_as_declared(
        cls, value: Any, handler: ValidatorFunctionWrapHandler, info: ValidationInfo
    ) -> Any:
        """A command line gives text: read it as the field's type. One value makes a list of one."""
        if info.context and "bases" in info.context:
            info.context["base"] = info.context["bases"].get(info.field_name)
        wants_list = _admits_list(cls.model_fields[str(info.field_name)].annotation)
        if isinstance(value, str) and value.lstrip().startswith(("[", "{")):
            try:
                return handler(parse_yaml(value))
            except ValidationError as error:
                if error.errors()[0]["type"] not in ("string_type", "path_type", "list_type"):
                    raise
                value = parse_yaml(value) if wants_list else value
        if value in ("null", "None"):
            try:
                return handler(None)
            except ValidationError:
                pass  # Then it is text like any other.
        is_single = value is not None and not isinstance(value, list | tuple)
        return handler([value] if wants_list and is_single else value)

    @field_validator("name")
    @classmethod
    def _can_name_a_folder(cls, name: str) -> str:
        if not name or name.startswith(".") or set(name) & set(_NOT_IN_NAMES):
            raise ValueError(
                f"{name!r} cannot name a folder; leave out {_NOT_IN_NAMES} and a leading dot, and "
                "give a path as `out`."
            )
        return name

    def models_used(self) -> list[ModelSpec]:
        return [
            part
            for _, value in self
            for part in (value if isinstance(value, list) else [value])
            if isinstance(part, ModelSpec)
        ]

    def input_problems(self) -> list[str]:
        """What is missing besides the models, each with its remedy."""
        return []

    def problems(self) -> list[str]:
        return all_problems([self])


class ModelParams(Params):
    """The parameters of a notebook that calls models."""

    batch_size: PositiveInt | None = None
    workers: PositiveInt | None = None
    ray_address: str | None = None

    @field_validator("models", "datasets", "planners", "clips", check_fields=False)
    @classmethod
    def _have_distinct_labels(cls, entries: list[Any]) -> list[Any]:
        require_distinct(entry.label for entry in entries)
        return entries


def all_problems(notebooks: Iterable[Params]) -> list[str]:
    """All that is missing before the notebooks can run, each with its remedy."""
    problems, checked = [], []
    for params in notebooks:
        for model in params.models_used():
            # Once for each, since a check may wait for the network.
            if model not in checked:
                checked.append(model)
                problems += model.problems()
        wants_ray = isinstance(params, ModelParams) and (params.workers or params.ray_address)
        if wants_ray and not find_spec("ray"):
            problems.append(MISSING)
        problems += params.input_problems()
    return list(dict.fromkeys(problems))


def _admits_list(annotation: Any) -> bool:
    options = (annotation, *typing.get_args(annotation))
    return any(typing.get_origin(option) is list for option in options)


def require_distinct(names: Iterable[str]) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise ValueError(f"two entries are called {name!r}; give each its own `name`.")
