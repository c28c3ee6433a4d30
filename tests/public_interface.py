"""All that a user's program can rely on, a line each. Run it to write a release's list."""

import inspect
from dataclasses import fields, is_dataclass
from importlib import import_module
from pathlib import Path

import typer

from drivetrust._cli import app
from drivetrust._models import ANSWERERS, PLANNERS
from drivetrust._sources import CLIP_FORMATS, QUESTION_FORMATS, PhysicalAi
from drivetrust._study import Notebooks, packaged_workbench

LIBRARY = Path(__file__).parents[1] / "lib"
COMMANDS = typer.main.get_command(app).commands
SCHEMAS = {
    **{f"notebooks.{name}": each.schema for name, each in Notebooks(packaged_workbench()).items()},
    **{f"models.{name}": schema for name, schema in ANSWERERS.items()},
    **{f"planners.{name}": schema for name, schema in PLANNERS.items()},
    "datasets.autotrust": next(one for one in QUESTION_FORMATS if one.key() == "autotrust"),
    "clips.physical_ai": PhysicalAi,
}


def public_modules():
    dotted = (".".join(f.relative_to(LIBRARY).with_suffix("").parts) for f in LIBRARY.rglob("*.py"))
    names = (name.removesuffix(".__init__") for name in dotted)
    return sorted(name for name in names if name.startswith("drivetrust") and "._" not in name)


def interface():
    """By name, its parts: arguments, flags or keys. An optional argument ends in `=`."""
    found = {}
    for module in map(import_module, public_modules()):
        for name in module.__all__:
            found |= _described(f"{module.__name__}.{name}", getattr(module, name))
    for name, command in COMMANDS.items():
        found[f"command {name}"] = [f for o in command.params for f in o.opts if f.startswith("-")]
    for name, schema in SCHEMAS.items():
        keys = schema.model_fields.items()
        found[f"key {name}"] = [key for key, field in keys if not field.exclude]
    for name, formats in {"datasets": QUESTION_FORMATS, "clips": CLIP_FORMATS}.items():
        found[f"key {name}"] = list({key: None for one in formats for key in one.model_fields})
    return found


def _described(name, value):
    if not inspect.isclass(value):
        return {name: _arguments(value) if callable(value) else []}
    found = {name: _arguments(value) if inspect.isfunction(value.__init__) else []}
    members = {field.name: None for field in fields(value)} if is_dataclass(value) else {}
    for base in reversed(value.__mro__):
        if base.__module__.startswith("drivetrust"):
            members |= {member: getattr(value, member) for member in vars(base)}
    for member, held in members.items():
        if not member.startswith("_"):
            found[f"{name}.{member}"] = _arguments(held) if inspect.isroutine(held) else []
    return found


def _arguments(function):
    """Such as `0:image`, which may be given first or by name, and `seed=`."""
    try:
        given = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    except TypeError:
        return []  # A cached property.
    stars = {inspect.Parameter.VAR_POSITIONAL: "*=", inspect.Parameter.VAR_KEYWORD: "**="}
    return [
        stars.get(p.kind)
        or (f"{place}:" if p.kind != p.KEYWORD_ONLY else "")
        + p.name
        + ("" if p.default is p.empty else "=")
        for place, p in enumerate(given)
    ]


if __name__ == "__main__":
    for name, parts in interface().items():
        print(f"{name}\t{' '.join(parts)}".strip())
