"""A study that could not read its input saves nothing, whatever the later cells do."""

from contextlib import suppress

import nbformat
import pytest
from jupyter_client.manager import run_kernel

from drivetrust import BuildStudy, ClipStudy, QuestionStudy, Run, Study, UserError
from drivetrust._study import packaged_workbench
from own_notebooks import contents
from question_files import write_questions


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_questions(tmp_path)
    return tmp_path


def test_run_all_on_the_variables_of_an_earlier_run_leaves_the_folder_untouched(folder):
    notebook = nbformat.read(packaged_workbench() / "notebooks" / "start_here.ipynb", 4)
    parameters, *cells = (cell.source for cell in notebook.cells if cell.cell_type == "code")
    (folder / "broken.py").write_text("import its_missing_package")

    def run_all(kernel, models="baseline:constant", datasets="questions.csv"):
        """The last cell's error. Every cell runs, as it may when an earlier one fails quickly."""
        for cell in (f"{parameters}\nmodels = {models!r}\ndatasets = {datasets!r}", *cells):
            reply = kernel.execute(cell, stop_on_error=False, reply=True, timeout=300)
        return reply["content"].get("evalue")

    with run_kernel() as kernel:
        assert run_all(kernel) is None
        before = contents(folder / "outputs")
        assert "missing.csv" in run_all(kernel, datasets="missing.csv")
        assert contents(folder / "outputs") == before

        assert run_all(kernel) is None
        before = contents(folder / "outputs")
        assert "'questoins'" in run_all(kernel, datasets={"questions": "q.csv", "questoins": 1})
        broken = {"model": "python:broken.py:answer", "name": "constant"}
        assert "left from an earlier study" in run_all(kernel, models=broken)
        assert contents(folder / "outputs") == before


TRANSLATED = [{"questions": "questions.csv", "translations": {"Hindi": "missing.csv"}}]


@pytest.mark.parametrize(
    ("kind", "keys", "read"),
    [
        (QuestionStudy, {"datasets": "missing.csv"}, lambda study: study.data_summary()),
        (QuestionStudy, {"datasets": "missing.csv"}, lambda study: study.questions_for("safety")),
        (QuestionStudy, {"datasets": TRANSLATED}, lambda study: study.translated("Hindi")),
        (ClipStudy, {"clips": [{"video": "missing.mp4"}]}, lambda study: study.subset),
        (ClipStudy, {"recorded": "missing.jsonl"}, lambda study: study.read_recorded()),
        (BuildStudy, {"existing": "0.png"}, lambda study: study.existing),
    ],
)
def test_no_kind_of_data_that_failed_lets_its_study_finish(kind, keys, read, folder):
    study = kind("mine", **keys)
    with pytest.raises(UserError):
        read(study)
    with pytest.raises(UserError, match="saves nothing"):
        study.finish()
    assert not (folder / "outputs").exists()


def test_data_that_is_read_at_the_second_try_is_saved(folder):
    study = QuestionStudy("mine", models="baseline:constant", datasets="late.csv")
    with suppress(UserError):
        _ = study.questions
    write_questions(folder, name="late.csv")
    study.rows("trials", study.ask(map(study.asking.trial, study.questions), "clean"))
    assert len(Run(study.finish().folder).table("mine_trials")) == 18


def test_figures_of_a_run_that_does_not_exist_are_not_saved(folder):
    namespace = {"params": None}
    namespace["study"] = Study.from_notebook("radar", namespace)
    namespace["runs"] = ["missing"]
    with pytest.raises(UserError, match="missing has no manifest"):
        Study.from_notebook("radar", namespace)
    with pytest.raises(UserError, match="saves nothing"):
        namespace["study"].finish()
