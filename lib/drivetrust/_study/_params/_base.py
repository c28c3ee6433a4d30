"""The keys that every study has, and how a notebook adds its own."""

import types
import typing
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PositiveInt,
    ValidationError,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    create_model,
    field_validator,
)

from drivetrust._engine import MISSING
from drivetrust._models import ModelSpec
from drivetrust._runs import MANIFEST, read_manifest
from drivetrust._schema import Schema, UserPath, base_folder
from drivetrust._study._workbench import find_run
from drivetrust._study._yaml import parse_yaml

_NOT_IN_NAMES = '/\\:*?"<>|'

Limit = Annotated[PositiveInt | None, BeforeValidator(lambda v: None if v == "all" else v)]
"""A count, or `all`."""
Margin = Annotated[float, Field(ge=0, lt=0.5)]
_RunPath = Annotated[Path, AfterValidator(lambda path, info: find_run(path, base_folder(info)))]


def as_if_given(default: object, **limits: Any) -> Any:
    """A field whose default is written, and parsed, as a user's value would be."""
    return Field(default, validate_default=True, **limits)


class Params(Schema):
    """The keys of a study, as attributes. A notebook's own keys extend one of these classes."""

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
        declared = cls.model_fields[str(info.field_name)].annotation
        wants_list = _admits_list(declared)
        if declared is not str and isinstance(value, str) and value.lstrip().startswith(("[", "{")):
            try:
                return handler(parse_yaml(value))
            except ValidationError as error:
                if error.errors()[0]["type"] not in ("string_type", "path_type", "list_type"):
                    raise
                value = parse_yaml(value) if wants_list else value
        if isinstance(value, str) and value in ("null", "None"):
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

    @property
    def out_folder(self) -> Path:
        """`out`, which `resolve` always fills in."""
        assert self.out is not None
        return self.out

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


def with_own_keys(base: type[Params], keys: Mapping[str, tuple[Any, Any]]) -> type[Params]:
    """`keys` gives each new key's annotation, or None, and its default."""
    fields: dict[str, Any] = {}
    for name, (annotation, default) in keys.items():
        if hasattr(base, name) or name in ("notebook", "notebooks"):
            raise ValueError(f"a key cannot be called {name!r}; rename it.")
        declared = UserPath if annotation is Path else annotation or _type_of(default)
        fields[name] = (declared if default is not None else declared | None, None)
    return create_model(base.__name__, __base__=base, **fields) if fields else base


def _type_of(default: object) -> Any:
    if isinstance(default, bool | str | float):
        return type(default)
    if isinstance(default, int):
        return int | float
    if isinstance(default, list | tuple):
        alike = len({type(each) for each in default}) == 1
        return list[_type_of(default[0] if alike else None)]  # type: ignore[misc]
    return (
        dict[Any, Any] if isinstance(default, dict) else Annotated[Any, BeforeValidator(_as_yaml)]
    )


def _as_yaml(value: object) -> object:
    """With no type to go by, `--set angle=3` means what `angle: 3` means in a file."""
    with suppress(ValueError):
        if isinstance(value, str) and isinstance(parsed := parse_yaml(value), bool | int | float):
            return parsed
    return value


def _admits_list(annotation: Any) -> bool:
    origin, options = typing.get_origin(annotation), typing.get_args(annotation)
    is_wrapper = origin in (Annotated, typing.Union, types.UnionType)
    return list in (origin, annotation) or (is_wrapper and any(map(_admits_list, options)))


def require_distinct(names: Iterable[str]) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise ValueError(f"two entries are called {name!r}; give each its own `name`.")


class DrawingParams(Params):
    """The keys of a plain `Study`, which calls no model and draws or opens runs."""

    runs: list[_RunPath] | None = None
    run: _RunPath | None = None
    published: bool = True

    @property
    def run_folders(self) -> list[Path]:
        """`runs`, or else the run that the notebook is part of, if that has results."""
        if self.runs is not None:
            return self.runs
        return [self.out] if self.out and read_manifest(self.out)["notebooks"] else []

    @property
    def run_folder(self) -> Path:
        """`run`, or the run that the notebook is part of; with nothing named, the latest run."""
        is_unnamed = "name" not in self.model_fields_set and self.out_folder.match(
            f"outputs/{self.name}"
        )
        manifests = list(self.out_folder.parent.glob(f"*/{MANIFEST}")) if is_unnamed else []
        latest = max(manifests, key=lambda path: path.stat().st_mtime, default=None)
        return self.run or (latest.parent if latest else self.out_folder)

    def input_problems(self) -> list[str]:
        named = [("runs", folder) for folder in self.runs or ()] + [("run", self.run)]
        return [
            f"{folder} has no {MANIFEST}; give `{key}` a folder that a run wrote."
            for key, folder in named
            # The notebook's own run may not have started yet.
            if folder and folder != self.out and not (folder / MANIFEST).is_file()
        ]
