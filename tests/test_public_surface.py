"""The public names are exactly those that the notebooks and the manual use."""

import ast
import inspect
import json
import re
from collections.abc import Iterator
from dataclasses import is_dataclass
from importlib import import_module
from pathlib import Path

import pytest
from transformers import TrainerCallback

from doc_pages import PAGES as MANUAL, ROOT
from drivetrust import UserError
from public_interface import public_modules

PAGES = [ROOT / page for page in MANUAL]
NOTEBOOKS = [p for p in sorted(ROOT.glob("notebooks/**/*.ipynb")) if "checkpoint" not in p.name]
# A study's params file and the runs to draw are no options; `corrupt` keeps its short form.
POSITIONAL_OPTIONS = ("Study.params", "Sources.runs", "corrupt.seed", "corrupt.depth")
MODULES = public_modules()


@pytest.fixture(scope="module")
def public() -> dict[str, object]:
    modules = list(map(import_module, MODULES))
    assert [module.__name__ for module in modules if "__all__" not in vars(module)] == []
    return {f"{m.__name__}.{name}": getattr(m, name) for m in modules for name in m.__all__}


def code_and_prose(path: Path) -> tuple[list[str], str]:
    code, prose = [], path.read_text(encoding="utf-8")
    if path.suffix == ".ipynb":
        cells = [
            (cell["cell_type"], "".join(cell["source"])) for cell in json.loads(prose)["cells"]
        ]
        code = [source for kind, source in cells if kind == "code"]
        prose = "\n".join(source for kind, source in cells if kind == "markdown")
    code += map(inspect.cleandoc, re.findall(r"```python(\n.*?)```", prose, re.DOTALL))
    return code, re.sub(r"```.*?```", "", prose, flags=re.DOTALL)


def named_in_code(code: list[str]) -> Iterator[str]:
    nodes = [node for source in code for node in ast.walk(ast.parse(source))]
    imported = {}
    for node in nodes:
        if isinstance(node, ast.Import | ast.ImportFrom):
            home = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            imported |= {alias.asname or alias.name: home + alias.name for alias in node.names}
    yield from imported.values()
    for node in nodes:
        if isinstance(node, ast.Attribute):
            first, _, rest = ast.unparse(node).partition(".")
            if first in imported:
                yield f"{imported[first]}.{rest}"


def named_in_prose(prose: str) -> Iterator[str]:
    """Such as `drivetrust.stats.rate`, or `stats.rate` for short."""
    short = {name.rpartition(".")[2]: name for name in MODULES if import_module(name).__all__}
    for first, rest in re.findall(r"`(\w+)\.([\w.]+)[`(]", prose):
        if first in short and not re.search(r"\b(?:py|md|ipynb|yaml|csv|json|parquet)$", rest):
            yield f"{short[first]}.{rest}"


def uses(path: Path) -> Iterator[str]:
    """Each name of the package that a file uses, without the attributes that follow it."""
    code, prose = code_and_prose(path)
    for dotted in (*named_in_code(code), *named_in_prose(prose)):
        parts = re.split(r"[^\w.]", dotted)[0].split(".")
        starts = (".".join(parts[:end]) for end in range(1, len(parts) + 1))
        if parts[0] == "drivetrust" and (name := next((s for s in starts if s not in MODULES), "")):
            yield name


def test_a_use_is_found_however_it_is_written(tmp_path):
    page = tmp_path / "page.md"
    code = "from drivetrust.trust import safety as s, _trials\ns.gone(1).more"
    page.write_text(f"`stats.hidden(x)`, `views.py`\n```python\n{code}\n```", encoding="utf-8")
    names = "stats.hidden", "trust._trials", "trust.safety.gone"
    assert set(uses(page)) == {f"drivetrust.{name}" for name in names}


def test_notebooks_and_pages_use_only_public_names(public):
    private = {(p.name, n) for p in NOTEBOOKS + PAGES for n in uses(p) if n not in public}
    # The maintainers' page shows a file of the library.
    assert private == {
        ("architecture.md", f"drivetrust._{n}") for n in ("data", "schema", "sources")
    }


def test_every_public_name_is_used_by_a_notebook_or_a_page(public):
    assert public.keys() - {name for path in NOTEBOOKS + PAGES for name in uses(path)} == set()


def test_every_public_method_is_used_too(public):
    text = "".join(path.read_text(encoding="utf-8") for path in NOTEBOOKS + PAGES)
    used = set(re.findall(r"[.`](\w+)", text))
    classes = [one for one in public.values() if inspect.isclass(one) and one is not UserError]
    offered = {(one.__name__, name) for one in classes for name in dir(one) if name[0] != "_"}
    used |= set(dir(TrainerCallback))  # Trainer calls those.
    assert {(owner, name) for owner, name in offered if name not in used} == set()


def test_nothing_is_public_under_two_names(public):
    names = {}
    for name, value in public.items():
        if inspect.isfunction(value) or inspect.isclass(value):
            assert names.setdefault(value, name) == name
            assert name.endswith(f".{value.__name__}")


def functions(public: dict[str, object]) -> Iterator[tuple[str, object]]:
    """Public functions, and the constructors and methods of public classes but for records."""
    for value in public.values():
        if inspect.isfunction(value):
            yield value.__name__, value
        elif inspect.isclass(value) and not is_dataclass(value):
            for name, method in inspect.getmembers(value, inspect.isfunction):
                if name == "__init__" or not name.startswith("_"):
                    yield method.__qualname__.removesuffix(".__init__"), method


def test_options_are_keyword_only(public):
    """So that more can be added later, in any order."""
    positional = {
        f"{name}.{parameter.name}"
        for name, function in functions(public)
        for parameter in inspect.signature(function).parameters.values()
        if parameter.default is not parameter.empty and parameter.kind != parameter.KEYWORD_ONLY
    }
    assert {one for one in positional if not one.endswith(POSITIONAL_OPTIONS)} == set()


def test_what_makes_trials_is_named_so(public):
    for name, function in functions(public):
        makes_trials = re.search(
            r"list\[[\w.]*Trial\]", str(function.__annotations__.get("return"))
        )
        assert bool(makes_trials) == name.endswith("_trials"), name
