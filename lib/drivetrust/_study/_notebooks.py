"""Notebooks as studies: where they are, and what each declares. None of them is executed here."""

import ast
import builtins
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

from drivetrust._errors import UserError, describe_error
from drivetrust._schema import suggestion
from drivetrust._study._params import PARAMS_OF_STUDY, DrawingParams, Params, with_own_keys
from drivetrust._study._workbench import (
    notebook_files,
    packaged_workbench,
    short_name,
    workbench_of,
)

COMPUTED: Any = object()
"""Stands for a default that only a kernel can know, such as a function."""

INJECTED = "# Parameters\n"
"""Opens the cell into which papermill puts the values that it is given."""

# Keys that only a parameters cell sets, since a loop further down may well use these names.
_COMMON_VARIABLES = {"system", "prompt", "reasoning", "exclude"}
_UNNUMBERED, _DRAWING = 50, 100


@dataclass(frozen=True)
class Key:
    """One assignment of a parameters cell."""

    default: Any
    annotation: ast.expr | None


@dataclass(frozen=True, eq=False)
class Notebook:
    """A study's notebook. A study in plain Python has one with no file and no cells."""

    name: str
    file: Path | None = None
    prose: str = ""
    code: Sequence[ast.stmt] = ()
    parameters: Sequence[ast.stmt] = ()
    """The statements of the cell that is tagged `parameters`."""
    metadata: Mapping[str, Any] = field(default_factory=dict)
    original: "Notebook | None" = None
    """The packaged notebook of this name, whose keys and defaults a copy of it inherits."""
    held_by: type[Params] | None = None
    """The keys of the class of study that holds it, where that is known without its code."""

    @property
    def title(self) -> str:
        heading = re.search(r"^#+ +(.+?)[ #]*$", self.prose, re.MULTILINE)
        return _plain(heading[1]) if heading else self.name.replace("_", " ").capitalize()

    @property
    def question(self) -> str:
        """The paragraph under the title, if it is a question and nothing else."""
        under = re.search(r"^#+ .*\n\s*((?:.+\n?)*)", self.prose, re.MULTILINE)
        text = _plain(under[1]) if under else ""
        return text if text.endswith("?") else ""

    @property
    def position(self) -> int:
        """Notebooks run, and stand in the report, by their numbers; those that only draw, last."""
        number = re.match(r"\d+(?=_)", self.file.name) if self.file else None
        own = self._setting("position", int(number[0]) if number else _UNNUMBERED)
        return own + _DRAWING * (self.base is DrawingParams)

    @property
    def use(self) -> str:
        """The word by which a data set's `use` admits this notebook."""
        return self._setting("use", self.name)

    @property
    def uses(self) -> set[str]:
        """`use`, and the words that it gives to `questions_for`."""
        return {self.use, *(text for _, text in self._calls("questions_for") if text)}

    @cached_property
    def base(self) -> type[Params]:
        """The keys that its class of study gives it."""
        aliases = {
            alias.asname: alias.name
            for statement in self.code
            if isinstance(statement, ast.ImportFrom)
            for alias in statement.names
        }
        classes = (aliases.get(owner, owner) for owner, _ in self._calls("from_notebook"))
        named = (PARAMS_OF_STUDY[name] for name in classes if name in PARAMS_OF_STUDY)
        if base := self.held_by or next(named, None) or (self.original and self.original.base):
            return base
        raise UserError(
            f"{self.file} holds no study; give it a cell with `study = QuestionStudy."
            f'from_notebook("{self.name}", globals())`, or the same with ClipStudy.'
        )

    @cached_property
    def keys(self) -> dict[str, Key]:
        """What its parameters cell declares.

        A computed value with no annotation is a helper and no key, as it may be a whole model or
        a secret, which must not reach the manifest.
        """
        inherited = self.inherited.schema.model_fields if self.inherited else self.base.model_fields
        if not self.parameters and any(
            name == "params" and key.default is None for name, key in _assignments(self.code)
        ):
            # That line would undo what papermill injects, and the defaults would run instead.
            raise UserError(
                f"{self.file} has no cell with the tag `parameters`; give that tag to the cell "
                "that sets `params`."
            )
        assigned: dict[str, Key] = {}
        for name, key in _assignments(self.parameters):
            assigned[name] = Key(key.default, key.annotation or assigned.get(name, key).annotation)
        return {
            name: key
            for name, key in assigned.items()
            if name != "params" and not name.startswith("_")
            if key.default is not COMPUTED or key.annotation or name in inherited
        }

    @property
    def inherited(self) -> "Notebook | None":
        """The original, unless this is another kind of study that merely has its name."""
        is_copy = self.original and issubclass(self.original.base, self.base)
        return self.original if is_copy else None

    @cached_property
    def schema(self) -> type[Params]:
        """All its keys: those of its class of study or of its original, and its own."""
        base = self.inherited.schema if self.inherited else self.base
        own = {
            name: (
                self._evaluated(name, key.annotation),
                None if key.default is COMPUTED else key.default,
            )
            for name, key in self.keys.items()
            if name not in base.model_fields
        }
        try:
            return with_own_keys(base, own)
        except ValueError as error:
            raise UserError(f"{self.file or self.name}: {error}") from None

    def cell_values(self, namespace: Mapping[str, Any] | None = None) -> dict[str, Any]:
        """Its keys' values: as saved, or as a running notebook's `namespace` holds them."""
        saved = {name: key.default for name, key in self.keys.items()}
        if namespace is None:
            return saved
        # Any variable may set a key of a packaged study, as if it stood in the parameters cell.
        is_open = self.base is not DrawingParams and (self.inherited or not self.parameters)
        names = {*saved, *(self.schema.model_fields if is_open else ())}
        if self.parameters:
            names -= _COMMON_VARIABLES - saved.keys()
        return {name: namespace[name] for name in namespace if name in names}

    def split(self, cell: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
        """The values of its parameters cell: those that yield to a params file, and the others.

        The cell holds defaults, which yield. But in a packaged notebook or a copy of one, a value
        that differs from the packaged default was chosen by the user. None sets nothing.
        """
        values = {name: value for name, value in cell.items() if value is not None}
        original = self.inherited or (self if self.is_packaged else None)
        if not original:
            return values, {}
        packaged = {name: original._default_of(name) for name in original.schema.model_fields}
        # The cells of release 0.1.0 held None for every default.
        unchanged = packaged if self.metadata.get("cell_holds_defaults") else {}
        chosen = {
            name: value
            for name, value in values.items()
            if name in packaged and not _is_same(value, unchanged.get(name))
        }
        own = {name: value for name, value in values.items() if name not in chosen}
        return {
            name: packaged[name] for name in original.keys if packaged[name] is not None
        } | own, chosen

    def as_executed(self, cells: Sequence[str]) -> "Notebook":
        """With the parameters cell that a kernel last ran, which may not have been saved yet."""
        executed = [_statements(cell) for cell in cells if not is_injected(cell)]
        latest = [cell for cell in executed if "params" in dict(_assignments(cell))][-1:]
        return replace(
            self,
            code=[*self.code, *(statement for cell in executed for statement in cell)],
            parameters=[*self.parameters, *(statement for cell in latest for statement in cell)],
            original=self.original or (self if self.is_packaged else None),
        )

    @property
    def is_packaged(self) -> bool:
        return self.file is not None and self.file == notebook_files(packaged_workbench()).get(
            self.name
        )

    def require_own_name(self) -> None:
        """A duplicate that kept the name of its source would replace that one's results."""
        for _, name in self._calls("from_notebook"):
            if name and short_name(name) != self.name:
                raise UserError(
                    f'{self.file} calls from_notebook("{name}", ...); write "{self.name}" there.'
                )

    def _default_of(self, key: str) -> Any:
        shared, written = self.base.model_fields.get(key), self.keys.get(key)
        if written and (not shared or (written.default == "all" and shared.default is None)):
            return written.default
        return self.schema.model_fields[key].default

    def _setting(self, name: str, otherwise: Any) -> Any:
        inherited = self.inherited.metadata if self.inherited else {}
        return self.metadata.get(name, inherited.get(name, otherwise))

    def _calls(self, method: str) -> Iterator[tuple[str, str | None]]:
        """For each call of a method: the last name before the dot, and a literal first argument."""
        for node in (node for statement in self.code for node in ast.walk(statement)):
            match node:
                case ast.Call(ast.Attribute(owner, name), arguments) if name == method:
                    first = getattr(next(iter(arguments), None), "value", None)
                    text = first if isinstance(first, str) else None
                    yield ast.unparse(owner).rpartition(".")[2], text

    def _evaluated(self, key: str, annotation: ast.expr | None) -> Any:
        if annotation is None:
            return None
        if isinstance(annotation, ast.Constant) and isinstance(annotation.value, str):
            source = annotation.value
        else:
            source = ast.unparse(annotation)
        scope: dict[str, Any] = {}
        try:
            self._define(ast.parse(source), self.code, scope)
            return eval(source, scope)
        except Exception as error:
            raise UserError(
                f"{self.file or self.name}: the type of {key!r} cannot be read "
                f"({describe_error(error)}); import or define it in a cell above."
            ) from None

    def _define(self, node: ast.AST, code: Sequence[ast.stmt], scope: dict[str, Any]) -> None:
        """Runs only the imports and definitions that `node` needs."""
        for name in {each.id for each in ast.walk(node) if isinstance(each, ast.Name)}:
            places = [n for n, statement in enumerate(code) if name in _bound_by(statement)]
            if places and name not in scope and not hasattr(builtins, name):
                statement = code[places[0]]
                self._define(statement, code[: places[0]], scope)
                exec(compile(ast.Module([statement], []), self.name, "exec"), scope)


class Notebooks(Mapping[str, Notebook]):
    """By name: the notebooks of a working folder, and the packaged ones that it has no copy of."""

    def __init__(self, folder: Path, further: Iterable[Path] = ()) -> None:
        self._packaged = notebook_files(packaged_workbench())
        elsewhere = {short_name(file.name): file for file in further if file.is_file()}
        own = notebook_files(workbench_of(folder))
        self._files = elsewhere | notebook_files(workbench_of(Path.cwd())) | self._packaged | own
        self._held: dict[str, Notebook] = {}

    def __iter__(self) -> Iterator[str]:
        return iter({**self._files, **self._held})

    def __len__(self) -> int:
        return len(self._files.keys() | self._held.keys())

    def __contains__(self, name: object) -> bool:
        return name in self._files or name in self._held

    def __getitem__(self, name: str) -> Notebook:
        if name in self._held:
            return self._held[name]
        file, packaged = self._files[name], self._packaged.get(name)
        original = (
            _read(packaged, None, *_stamp(packaged)) if packaged and packaged != file else None
        )
        return _read(file, original, *_stamp(file))

    def find(self, name: str) -> Notebook:
        """One with no file, if there is none of that name."""
        if not re.fullmatch(r'[^./\\:*?"<>|][^/\\:*?"<>|]*', name):
            raise UserError(f"{name!r} cannot name a study's files; use letters, digits and _.")
        return self[name] if name in self else Notebook(name)

    def hold(self, notebook: Notebook) -> None:
        """Let `notebook` stand for its name, as one that is running or has no file."""
        self._held[notebook.name] = notebook

    def known(self, name: object, where: str) -> str:
        short = short_name(str(name))
        if short not in self:
            own = f"put your own in the working folder, as notebooks/{short}.ipynb."
            remedy = suggestion(short, self, otherwise=f"use one of {', '.join(self)}, or {own}")
            raise UserError(f"{where}: unknown notebook {name!r}; {remedy}")
        return short

    def studies(self) -> Iterator[Notebook]:
        """Those that can be run. A scratch notebook in the same folder disturbs no other."""
        for name in self:
            with suppress(UserError):
                if self[name].schema:
                    yield self[name]


def is_injected(cell: str) -> bool:
    return cell.startswith(INJECTED)


def _stamp(file: Path) -> tuple[int, int]:
    status = file.stat()
    return status.st_mtime_ns, status.st_size


def read_cells(file: Path) -> tuple[list[tuple[str, str, Sequence[str]]], dict[str, Any]]:
    """Each cell's kind, source and tags; and the notebook's metadata for drivetrust."""
    try:
        content = json.loads(file.read_bytes())
        cells = [
            (cell["cell_type"], "".join(cell["source"]), cell.get("metadata", {}).get("tags", ()))
            for cell in content["cells"]
        ]
        return cells, dict(content["metadata"].get("drivetrust", {}))
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise UserError(
            f"{file} is no readable notebook ({describe_error(error)}); save it again from Jupyter."
        ) from None


@lru_cache(maxsize=256)
def _read(file: Path, original: Notebook | None, *_stamp: int) -> Notebook:
    cells, metadata = read_cells(file)
    code = [(_statements(source), tags) for kind, source, tags in cells if kind == "code"]
    return Notebook(
        short_name(file.name),
        file,
        prose="\n\n".join(source for kind, source, _ in cells if kind == "markdown"),
        code=[statement for statements, _ in code for statement in statements],
        parameters=next((statements for statements, tags in code if "parameters" in tags), ()),
        metadata=metadata,
        original=original,
    )


def _statements(cell: str) -> list[ast.stmt]:
    """None for a cell with a mistake in it, which its kernel will report."""
    with suppress(SyntaxError, ValueError):
        return ast.parse(cell).body
    from IPython.core.inputtransformer2 import TransformerManager

    with suppress(SyntaxError, ValueError):
        return ast.parse(TransformerManager().transform_cell(cell)).body
    return []


def _assignments(statements: Iterable[ast.stmt]) -> Iterator[tuple[str, Key]]:
    for statement in statements:
        match statement:
            case ast.Assign([ast.Name(name)], value):
                yield name, Key(_literal(value), None)
            case ast.AnnAssign(ast.Name(name), annotation, ast.expr() as value):
                yield name, Key(_literal(value), annotation)


def _literal(value: ast.expr) -> Any:
    try:
        return ast.literal_eval(value)
    except (ValueError, TypeError):
        return COMPUTED


def _is_same(value: object, default: object) -> bool:
    return type(value) is type(default) and value == default


def _bound_by(statement: ast.stmt) -> list[str]:
    match statement:
        case ast.Import(names) | ast.ImportFrom(_, names):
            return [alias.asname or alias.name.partition(".")[0] for alias in names]
        case ast.ClassDef(name) | ast.FunctionDef(name) | ast.Assign([ast.Name(name)]):
            return [name]
    return []


def _plain(markdown: str) -> str:
    return " ".join(re.sub(r"[*`]", "", markdown).split())
