"""A package is entered only through its `__init__`. `lint-imports` checks the layers."""

import ast
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
LIBRARY = ROOT / "lib"


def is_module(dotted):
    path = LIBRARY.joinpath(*dotted)
    return path.is_dir() or path.with_suffix(".py").is_file()


def imported_modules(source):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (tuple(alias.name.split(".")) for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            module = tuple(node.module.split("."))
            for alias in node.names:
                yield (*module, alias.name) if is_module((*module, alias.name)) else module


def inner_modules(source, package):
    """What code in `package` imports from inside another: a part named with an underscore."""
    return {
        ".".join(module)
        for module in imported_modules(source)
        for depth, part in enumerate(module)
        if module[0] == "drivetrust" and part.startswith("_") and module[:depth] != package[:depth]
    }


@pytest.mark.parametrize(
    ("statement", "is_allowed"),
    [
        ("from drivetrust._engine import Engine", True),
        ("from drivetrust._errors import UserError", True),
        ("from drivetrust.trust._trials import Trial", True),
        ("from drivetrust._engine._cache import ReplyCache", False),
        ("from drivetrust._engine import _cache", False),
        ("def f():\n    import drivetrust._models.hf._spec", False),
    ],
)
def test_a_way_round_the_interface_is_found(statement, is_allowed):
    assert bool(inner_modules(statement, ("drivetrust", "trust"))) != is_allowed


def test_the_library_enters_each_package_through_its_init():
    found = {
        (file.name, module)
        for file in LIBRARY.rglob("*.py")
        for module in inner_modules(file.read_bytes(), file.relative_to(LIBRARY).parts[:-1])
    }
    assert found == set()


def test_tests_and_benchmarks_do_too_but_for_a_packages_own_unit_tests():
    found = {
        (file.relative_to(ROOT).as_posix(), module)
        for file in [*ROOT.glob("tests/**/*.py"), *ROOT.glob("benchmarks/*.py")]
        for module in inner_modules(file.read_bytes(), ("drivetrust",))
        if module.split(".")[1].lstrip("_") != file.relative_to(ROOT).parts[1]
    }
    assert found == set()
