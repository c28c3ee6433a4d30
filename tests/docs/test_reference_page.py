"""docs/commands.md against the commands and keys that exist."""

import re

import pytest
import typer

from doc_pages import PAGES
from drivetrust._cli import app
from drivetrust._models import ANSWERERS, PLANNERS
from drivetrust._sources import CLIP_FORMATS, QUESTION_FORMATS, PhysicalAi, QuestionSource
from drivetrust._study import Notebooks, packaged_workbench

NOTEBOOKS = {name: each.schema for name, each in Notebooks(packaged_workbench()).items()}
PAGE = PAGES["docs/commands.md"]
COMMANDS = typer.main.get_command(app).commands
KEYS = {key for params in NOTEBOOKS.values() for key in params.model_fields}


def words_in_code(text):
    return set(re.findall(r"[\w-]+", " ".join(re.findall("`([^`\n]+)`", text))))


def flags_of(command):
    return {flag for option in command.params for flag in option.opts if flag.startswith("--")}


@pytest.mark.parametrize("name", COMMANDS)
def test_it_names_each_command_with_its_flags(name):
    (row,) = re.findall(rf"^\| `drivetrust {name}\b.*", PAGE, re.MULTILINE)
    assert flags_of(COMMANDS[name]) <= words_in_code(PAGE if name == "run" else row)


@pytest.mark.parametrize("name", NOTEBOOKS)
def test_it_names_each_notebook_and_its_keys(name):
    assert {name, *NOTEBOOKS[name].model_fields} - words_in_code(PAGE) == set()


def test_it_names_no_flag_or_key_that_does_not_exist():
    flags = {word for word in words_in_code(PAGE) if word.startswith("--")}
    flags.remove("--help-notebook")  # papermill's
    assert flags - {flag for command in COMMANDS.values() for flag in flags_of(command)} == set()
    first_cells = re.findall(r"^\| (.*?) \|", PAGE.partition("## Shared keys")[2], re.MULTILINE)
    known = {*KEYS, *NOTEBOOKS, *QuestionSource.model_fields}
    assert words_in_code(" ".join(first_cells)) - known == set()


def test_the_keys_of_every_entry_are_somewhere_in_the_manual():
    kinds = [*ANSWERERS.values(), *PLANNERS.values()]
    schemas = [*QUESTION_FORMATS, *CLIP_FORMATS, PhysicalAi, *kinds]
    fields = (pair for schema in schemas for pair in schema.model_fields.items())
    keys = {key for key, field in fields if not field.exclude}
    # `answerer` is how a manifest keeps what the user wrote after `vlm:`.
    assert keys - words_in_code("\n".join(PAGES.values())) <= {"answerer"}
