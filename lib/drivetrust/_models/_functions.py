"""`python:` models: a user's function, and the answerers that are one."""

import ast
import functools
import inspect
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, Self, cast

from PIL import Image
from pydantic import Field, ValidationInfo, model_validator

from drivetrust._errors import UserError
from drivetrust._fingerprint import fingerprint_file, fingerprint_source, local_sources
from drivetrust._hashing import digest
from drivetrust._inputs import Inputs, audit, loader, strings_in
from drivetrust._models._jobs import Batch, Payload, TrainedSpec, one_by_one
from drivetrust._models._requests import RecipeRenderer, Request
from drivetrust._models.bridge import CHILD_FOLDER, BridgeableSpec, Program, RemoteFunction
from drivetrust._schema import base_folder
from drivetrust._user_code import import_function, locate_function

_TIMEOUTS = {"timeout", "load_timeout"}

_loaded_versions: dict[str, str | None] = {}
"""The `version` with which each function of a file was last loaded in this process."""


class FunctionSpec(BridgeableSpec):
    """A user's function, given as the object or as `python:FILE.py:NAME`."""

    arguments: dict[str, Any] = Field(default_factory=dict)
    """Keywords passed on every call."""
    version: str | None = None
    """Change it when the replies change through something that cannot be seen from Python."""
    function: Callable[..., Any] | None = Field(None, exclude=True)
    file: Path | None = Field(None, exclude=True)

    @model_validator(mode="before")
    @classmethod
    def _find_function(cls, values: Any, info: ValidationInfo) -> Any:
        given = values["model"]
        if inspect.isclass(given):
            # A class in memory has no fingerprint, but an instance has.
            given, values = given(**values.get("arguments", {})), {**values, "arguments": {}}
        if callable(given):
            named = given.func if isinstance(given, functools.partial) else given
            name = getattr(named, "__name__", type(named).__name__)
            return {**values, "model": f"python:{name}", "function": given}
        file, name = locate_function(given, base_folder(info))
        return {**values, "model": f"python:{file.as_posix()}:{name}", "file": file}

    @model_validator(mode="after")
    def _check_interpreter(self) -> Self:
        if self.interpreter and not self.file:
            raise ValueError(
                "another interpreter cannot be handed a function; save it in a file and name it "
                "as python:FILE.py:NAME."
            )
        if not self.interpreter and self.model_dump(exclude_defaults=True).keys() & _TIMEOUTS:
            raise ValueError("only another process can be timed out; add `interpreter`.")
        return self

    @property
    def function_name(self) -> str:
        return self.model.rpartition(":")[2]

    @property
    def label(self) -> str:
        return self.name or self.function_name

    def identity(self) -> dict[str, Any] | None:
        return self.identity_and_inputs()[0]

    def identity_and_inputs(self) -> tuple[dict[str, Any], Inputs] | tuple[None, None]:
        """Its source, and the record of what it reads, which the engine extends as it runs."""
        function, sources = None, {}
        if self.file:
            named = local_sources(self.file)
            code = fingerprint_file(named, self.function_name, self.arguments)
            sources = {self.file.parent / name: checksum for name, checksum in named.items()}
        else:
            function = self.callable()
            code = fingerprint_source(function, self.version)
        if not code:
            return None, None
        # The same source gives other replies among other packages.
        where = {"interpreter": self.interpreter.as_posix()} if self.interpreter else {}
        identity = {"function": code, "version": self.version, **where}
        arguments = getattr(function, "keywords", self.arguments)
        inputs = Inputs(digest(identity), function=function, sources=sources, arguments=arguments)
        return identity if inputs.is_first else {**identity, "inputs": inputs.tag}, inputs

    def problems(self) -> list[str]:
        return self.interpreter_problems() if self.interpreter else []

    def callable(self) -> Callable[..., Any]:
        if self.interpreter:
            recipe = {"file": self.file, "name": self.function_name, "arguments": self.arguments}
            program = Program(CHILD_FOLDER / "_function.py", "Function", recipe)
            return RemoteFunction(self.start(program))
        function = self.named()
        if inspect.isclass(function):
            return cast(Any, function)(**self.arguments)
        return functools.partial(function, **self.arguments) if self.arguments else function

    def named(self) -> Callable[..., Any]:
        """The function, object or class, as this process has it."""
        if self.function is not None:
            return self.function
        assert self.file is not None
        return import_function(self.file, self.function_name)

    def parameters(self) -> tuple[set[str], bool]:
        """The names of the function's parameters, and whether it takes any other keyword."""
        # Read from the source where that is certain, since importing it may load weights.
        if self.file and (written := declared_arguments(self.file, self.function_name)):
            return {each.arg for each in written.args + written.kwonlyargs}, bool(written.kwarg)
        function = self.callable() if self.interpreter else self.named()
        called = function.__call__ if inspect.isclass(function) else function
        found = inspect.signature(called).parameters
        return set(found), any(each.kind is each.VAR_KEYWORD for each in found.values())

    def recorded(self) -> "RecordedFunction":
        """The function, with what it reads going to the log that has the model's label."""
        log = audit.logs[self.label] = audit.Log(strings_in(self.arguments))
        if not self.file or self.interpreter:
            return RecordedFunction(self.callable(), self.label)
        loaded = f"{self.model} {self.arguments}"
        if _loaded_versions.setdefault(loaded, self.version) != self.version:
            loader.forget_imports()
            _loaded_versions[loaded] = self.version
        self.named()
        log.events.update(dict.fromkeys(audit.imports[str(self.file)].replay()))
        with audit.recording_a_call(log):  # A class may read its weights.
            function = self.callable()
        return RecordedFunction(function, self.label)


class RecordedFunction:
    def __init__(self, function: Callable[..., Any], label: str) -> None:
        self.function, self._label = function, label

    def __call__(self, *arguments: object, **keywords: object) -> Any:
        return self.record(functools.partial(self.function, *arguments, **keywords))

    def record(self, call: Callable[[], Any]) -> Any:
        log = audit.logs[self._label]
        if not isinstance(self.function, RemoteFunction):
            with audit.recording_a_call(log):
                return call()
        try:
            return call()
        finally:
            log.events.update(dict.fromkeys(self.function.child.take_events()))

    def close(self) -> None:
        if isinstance(self.function, RemoteFunction):
            self.function.close()


class FunctionAnswererSpec(FunctionSpec, TrainedSpec):
    @property
    def abilities(self) -> frozenset[str]:
        return frozenset({"generate"})

    @functools.cached_property
    def has_system_role(self) -> bool:
        # Not by `**keywords`, which might swallow it.
        return "system" in self.parameters()[0]

    def load(self) -> "FunctionAnswerer":
        return FunctionAnswerer(self.recorded())


class FunctionAnswerer:
    def __init__(self, function: RecordedFunction) -> None:
        self._function = function

    def close(self) -> None:
        self._function.close()

    def answer(self, requests: Sequence[Request], batch_size: int | None) -> Iterator[Batch]:
        render = RecipeRenderer()

        def ask(request: Request) -> Payload:
            # Fresh Pillow images each time, since the function may draw on them.
            images = [Image.fromarray(pixels) for pixels in render(request.images)]
            system = {"system": request.system} if request.system else {}
            text = self._function(images, request.prompt, **system)
            if not isinstance(text, str):
                raise UserError(f"The answerer returned {type(text).__name__}; return a str.")
            return {"text": text}

        return one_by_one(requests, ask)


def declared_arguments(file: Path, name: str) -> ast.arguments | None:
    try:
        body = ast.parse(file.read_bytes()).body
    except (SyntaxError, ValueError):
        return None
    found = [node for node in body if isinstance(node, ast.FunctionDef) and node.name == name]
    return found[-1].args if found and not found[-1].decorator_list else None
