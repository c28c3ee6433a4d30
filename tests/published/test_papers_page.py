"""docs/papers.md has a true row for every table and figure of both papers."""

import json
import re

import pytest

from doc_pages import PAGES, ROOT
from drivetrust import published

PAPERS = {
    "AutoTrust": (24, 14, published.audit_autotrust),
    "Lost in Fog": (9, 3, published.audit_lost_in_fog),
}


def rows_of(paper):
    section = PAGES["docs/papers.md"].split(f"## {paper}\n")[1].split("\n## ")[0]
    lines = re.findall(r"^\| ((?:Table|Figure|Section) .*) \|$", section, re.MULTILINE)
    return [[cell.strip() for cell in line.split("|")] for line in lines]


def saves(notebook, output):
    """Whether its code has that name, perhaps as an f-string such as `{kind}_tradeoff`."""
    (path,) = (
        p for p in ROOT.glob("notebooks/**/*.ipynb") if p.stem.lstrip("0123456789_") == notebook
    )
    cells = json.loads(path.read_text(encoding="utf-8"))["cells"]
    code = "\n".join("".join(cell["source"]) for cell in cells if cell["cell_type"] == "code")
    names = re.findall(r'"((?:\{\w+\}(?=_))?\w+)"', code)
    return any(re.fullmatch(re.sub(r"\{\w+\}", ".+", name), output) for name in names)


@pytest.mark.parametrize("paper", PAPERS)
def test_every_table_and_figure_has_one_row(paper):
    tables, figures, _ = PAPERS[paper]
    listed = [row[0].removesuffix(" †") for row in rows_of(paper) if "Section" not in row[0]]
    assert listed == [
        *(f"Table {number + 1}" for number in range(tables)),
        *(f"Figure {number + 1}" for number in range(figures)),
    ]


@pytest.mark.parametrize("paper", PAPERS)
def test_each_row_names_what_its_notebook_saves(paper):
    for result, _, notebooks, outputs, status in rows_of(paper):
        assert status.startswith(("Exact", "Reconstructed") if notebooks else "Not produced: ")
        assert bool(notebooks) == bool(outputs)
        for notebook in re.findall(r"`(\w+)`", notebooks):
            for output in re.findall(r"`(\w+)`", outputs):
                assert saves(notebook, output), (result, notebook, output)


@pytest.mark.parametrize("paper", PAPERS)
def test_the_dagger_marks_what_the_audit_checks(paper):
    audited = set(PAPERS[paper][2]()["where"])
    for result, *_ in rows_of(paper):
        assert result.endswith("†") == (result.removesuffix(" †") in audited), result
