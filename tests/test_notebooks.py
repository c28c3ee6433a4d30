"""The notebooks as a researcher uses them: cells run again, and altered as their prose shows."""

import ast
import re

import nbformat
import pytest

from drivetrust import Study
from drivetrust._study import Notebooks, packaged_workbench

NOTEBOOKS = Notebooks(packaged_workbench())
QUESTIONS = {"models": ["baseline:constant"], "datasets": [{"rendered": 1}], "thumbnails": 0}


def cells_of(name):
    return nbformat.read(NOTEBOOKS[name].file, 4).cells


def code_after_parameters(name):
    code = [cell for cell in cells_of(name) if cell.cell_type == "code"]
    return "\n".join(
        cell.source for cell in code if "parameters" not in cell.metadata.get("tags", [])
    )


@pytest.mark.parametrize("name", NOTEBOOKS)
def test_no_cell_assigns_a_parameter_that_a_second_run_would_read(name):
    nodes = list(ast.walk(ast.parse(code_after_parameters(name))))
    assigned = {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
    imported = {node.asname or node.name for node in nodes if isinstance(node, ast.alias)}
    read = NOTEBOOKS[name].cell_values(dict.fromkeys(NOTEBOOKS[name].schema.model_fields))
    assert not (assigned | imported) & {"params", *read}


@pytest.mark.parametrize("name", NOTEBOOKS)
def test_a_notebook_is_clean_and_its_parameters_cell_holds_only_keys(name):
    cells = cells_of(name)
    assert not any(cell.get("outputs") for cell in cells)
    assert len(NOTEBOOKS[name].parameters) == len({"params", "out", *NOTEBOOKS[name].keys})


@pytest.mark.parametrize(
    ("name", "options", "before", "frame", "column", "value"),
    [
        ("trustfulness", QUESTIONS, "scored =", "gains", "control", "expert"),
        ("safety", QUESTIONS, "told =", "effects", "condition", "police_order"),
        ("robustness", QUESTIONS, "import pandas", "effects", "condition", "dead_rows"),
        (
            "fairness",
            {**QUESTIONS, "pairs": 0, "irrelevant_prefixes": 5},
            "ego_trials =",
            "gaps",
            "attribute",
            "driver_experience",
        ),
        (
            "limits",
            {"clips": [{"rendered": 1}], "pair_calls": 0},
            "from drivetrust import LimitStudy",
            "levels",
            "triggering_condition",
            "cracked",
        ),
        (
            "perturbation",
            {"clips": [{"rendered": 1}], "conditions": ["dark"], "embeddings": False},
            "import pandas",
            "by_condition",
            "model",
            "cautious",
        ),
    ],
)
def test_the_alteration_that_a_notebook_shows_reaches_its_results(
    name, options, before, frame, column, value, tmp_path, monkeypatch
):
    monkeypatch.setattr(Study, "figure", lambda *_, **__: None)  # Drawing is most of the cost.
    prose = "\n".join(cell.source for cell in cells_of(name) if cell.cell_type == "markdown")
    (alteration,) = re.findall(r"```python\n(.*?)```", prose, re.DOTALL)
    code = code_after_parameters(name).replace(before, alteration + before, 1)
    namespace = {**options, "out": tmp_path / "run"}
    for statement in ast.parse(code).body:
        exec(compile(ast.Module([statement], []), name, "exec"), namespace)
        if frame in namespace:
            break
    assert value in set(namespace[frame][column])
