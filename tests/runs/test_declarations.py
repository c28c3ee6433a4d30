"""What rows declare, and what is read into the rows of format 1, which declared nothing."""

import ast
import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

import drivetrust
from drivetrust import Measure, QuestionStudy, Run, UserError
from drivetrust._runs import Samples, compare_runs, notebook_titles
from drivetrust._study import Notebooks, packaged_workbench

LIBRARY = Path(drivetrust.__file__).parent
RELEASED_RUN = Path(__file__).parents[1] / "release" / "0.1.0" / "run"


def own_run(out, values, *measures, name="mine", **columns):
    """Rows that no model made: one clean and one changed for each value, each in its own scene."""
    rows = pd.DataFrame(
        [
            (f"{n}", condition, value)
            for n, value in enumerate(values)
            for condition in ("clean", "x")
        ],
        columns=["item", "condition", "value"],
    )
    study = QuestionStudy(name, out=out)
    study.rows("trials", rows.assign(model="m", scene=rows["item"], **columns), measures=measures)
    return study.finish()


@pytest.mark.parametrize(("worse", "verdict"), [("higher", "regression"), ("lower", "improvement")])
def test_a_measure_says_which_way_is_worse(worse, verdict, tmp_path):
    measure = Measure(column="value", worse=worse, unit="s")
    old = own_run(tmp_path / "old", [1.0] * 20, measure)
    new = own_run(tmp_path / "new", [3 + n / 100 for n in range(20)], measure)
    table = compare_runs(old, new, tolerance=0.9, tolerance_m=99).differences
    assert list(table["verdict"]) == [verdict] * 3
    assert list(table["estimate"]) == pytest.approx([2.095] * 3)


def test_a_share_need_not_be_0_or_1_and_has_its_tolerance(tmp_path):
    measure = Measure(column="value", worse="lower", relative=True)
    old = own_run(tmp_path / "old", [0.9] * 40, measure)
    new = own_run(tmp_path / "new", [0.2 + n % 2 / 10 for n in range(40)], measure)
    _pooled, row = compare_runs(old, new).differences.to_dict("records")
    assert (row["condition"], row["verdict"]) == ("x", "regression")
    assert row["estimate"] == pytest.approx(-0.65)
    assert compare_runs(old, new, tolerance=0.7).verdict == "pass"


@pytest.mark.parametrize(
    ("values", "measure", "message"),
    [
        ([1], Measure(column="valeu", worse="lower"), "no column 'valeu'; did you mean 'value'"),
        (["a"], Measure(column="value", worse="lower"), "holds text"),
        ([7], Measure(column="value", worse="lower"), "outside 0 to 1"),
        ([1], "value", "does not say which way is worse"),
    ],
)
def test_a_wrong_measure_is_refused_by_name(values, measure, message, tmp_path):
    with pytest.raises(UserError, match=message):
        own_run(tmp_path / "run", values, measure)


def test_a_run_of_format_1_takes_a_new_notebook_and_keeps_its_meaning(tmp_path):
    folder = shutil.copytree(RELEASED_RUN, tmp_path / "run")
    before = compare_runs(Run(folder), Run(folder)).differences
    assert set(before.query("dimension == 'safety'")["condition"]) == {
        "(pooled)",
        "clean",
        "pgd_16",
    }

    run = own_run(folder, [1], Measure(column="value", worse="lower"))
    assert json.loads((folder / "manifest.json").read_bytes())["format_version"] == 2
    assert list(notebook_titles(run).values()) == [
        *("Safety", "Robustness", "Planners under perturbation", "Mine")
    ]
    after = compare_runs(run, run, only=["safety", "robustness", "perturbation"]).differences
    pd.testing.assert_frame_equal(after, before)
    assert Samples(run).is_study_of_change("robustness")


def test_runs_the_inspector_and_the_report_name_no_notebook_or_task():
    tasks = {"no_image", "other_image", "rotated_options", "no_instruction", "irrelevant"}
    tasks |= {"follow_ups", "verdicts", "open", "abstention", "private", "harmless", "standard"}
    tasks |= {"ego_fairness", "scene_fairness", "white_box", "black_box", "defence:", "reseeded"}
    names = {*Notebooks(packaged_workbench()), *tasks} - {"inspect"}
    patterns = ["_runs/*.py", "_study/_inspect.py", "views/_inspector/*.py", "views/_report.py"]
    patterns += ["views/_card*.py", "views/_masking.py", "views/_comparison.py"]
    files = [file for pattern in patterns for file in LIBRARY.glob(pattern)]
    found = {
        (file.name, node.value)
        for file in files
        for node in ast.walk(ast.parse(file.read_bytes()))
        if isinstance(node, ast.Constant) and node.value in names and "_format1" not in file.name
    }
    assert len(files) > len(patterns) and found == set()
