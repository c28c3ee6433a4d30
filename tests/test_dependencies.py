"""pyproject.toml, environment.yml, CI's constraints and the library's imports agree."""

import ast
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
NAMES_ON_PYPI = {
    "matplotlib-base": "matplotlib",
    "py-opencv": "opencv-python-headless",
    "pytorch": "torch",
    "ray-core": "ray",
}
# Run as programs, or imported by transformers for its image processors.
NOT_IMPORTED = {"jupyterlab", "torchvision"}


def ranges(lines):
    found = {canonicalize_name(one.name): one.specifier for one in map(Requirement, lines)}
    return {NAMES_ON_PYPI.get(name, name): versions for name, versions in found.items()}


REQUIRED = ranges(PROJECT["dependencies"])
OPTIONAL = ranges(
    line
    for extra, lines in PROJECT["optional-dependencies"].items()
    if extra != "dev"
    for line in lines
)


def test_conda_installs_what_pip_would():
    listed = yaml.safe_load((ROOT / "environment.yml").read_bytes())["dependencies"]
    conda = ranges(line.removesuffix("=headless*") for line in listed)
    assert PROJECT["requires-python"] in map(str, conda.pop("python"))
    del conda["pip"]
    assert REQUIRED.items() <= conda.items() <= (OPTIONAL | REQUIRED).items()


def test_ci_pins_every_dependency_within_its_range():
    lines = (ROOT / ".ci" / "constraints.txt").read_text("utf-8").splitlines()
    pins = ranges(line for line in lines if not line.startswith("#"))
    for name, versions in (REQUIRED | OPTIONAL).items():
        (pin,) = pins[name]
        assert pin.version in versions, name


def test_the_library_imports_what_it_declares_and_nothing_else():
    modules = set()
    for file in (ROOT / "lib").rglob("*.py"):
        if file.parent.name == "child" or file.name == "_child.py":
            continue  # They run in a model's own environment.
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                modules |= {alias.name.partition(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                modules.add(node.module.partition(".")[0])
    sources, imported = packages_distributions(), set()
    for module in modules - sys.stdlib_module_names - {"drivetrust"}:
        names = {canonicalize_name(name) for name in sources.get(module, [module])}
        assert names & (REQUIRED | OPTIONAL).keys(), module
        imported |= names
    assert REQUIRED.keys() - imported == NOT_IMPORTED
