"""Users' notebooks: writing them, and running them without a kernel."""

import io
import os
from contextlib import nullcontext, redirect_stdout
from unittest import mock

import nbformat
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from doc_pages import BLOCKS

EXAMPLE = [
    block
    for block in BLOCKS
    if block.page == "docs/own-study.md" and block.language in ("markdown", "python")
]
"""The cells of the manual's example."""


def write_notebook(file, heading, parameters, *code, above=""):
    cells = [
        new_markdown_cell(heading),
        new_code_cell(above),
        new_code_cell(parameters, metadata={"tags": ["parameters"]}),
        *map(new_code_cell, code),
    ]
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    file.parent.mkdir(parents=True, exist_ok=True)
    nbformat.write(new_notebook(cells=cells, metadata={"kernelspec": kernel}), file)
    return file


def write_asking_notebook(folder, name, parameters=""):
    """The least that asks a study's questions and saves the replies."""
    return write_notebook(
        folder / "notebooks" / f"{name}.ipynb",
        f"# {name}",
        f"params = None\n{parameters}",
        f"study = QuestionStudy.from_notebook({name!r}, globals())\nquestions = study.questions",
        "study.rows('trials', study.ask(map(study.asking.trial, questions), 'clean'))",
        "run = study.finish()",
        above="from drivetrust import QuestionStudy",
    )


def write_example(folder):
    return write_notebook(folder / "notebooks" / "consistency.ipynb", *(b.text for b in EXAMPLE))


def execute_here(source, target=None, parameters=None):
    """As papermill would, but a kernel takes longer to start than these take to run."""
    namespace = {"display": lambda *shown, **options: None, "In": []}
    injected = "".join(f"{key} = {value!r}\n" for key, value in (parameters or {}).items())
    for cell in nbformat.read(source, 4).cells:
        sources = [cell.source] if cell.cell_type == "code" else []
        if injected and "parameters" in cell.metadata.get("tags", ()):
            sources.append(f"# Parameters\n{injected}")
        for text in sources:
            namespace["In"].append(text)
            with redirect_stdout(io.StringIO()):
                exec(text, namespace)
    return namespace


def run_without_kernels(monkeypatch):
    """Makes `drivetrust run` execute its notebooks in this process."""
    monkeypatch.setattr("drivetrust._cli._runner.execute_notebook", execute_here)
    kernel = lambda environment: mock.patch.dict(os.environ, environment)  # noqa: E731
    monkeypatch.setattr("drivetrust._cli._runner.own_kernel", kernel)
    monkeypatch.setattr("drivetrust._cli._fork_server.forking_kernels", nullcontext)


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}
