"""The scenes that an export keeps out, and later runs on those that it gave out."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from PIL import Image

from drivetrust import Question, QuestionStudy, UserError, export_failures
from drivetrust._paths import cache_folder
from drivetrust._runs import compare_runs, is_held_out
from drivetrust.views import comparison_text, scorecard_text
from question_files import sighted, write_questions
from small_runs import fogbound, question_run

SCENES = 24
WARNING = "exported for training"


@pytest.fixture
def file(tmp_path):
    return write_questions(tmp_path / "data", SCENES)


@pytest.fixture
def before(tmp_path, file):
    return question_run(tmp_path / "before", file, [fogbound], thumbnails=0)


@pytest.fixture
def export(tmp_path, before):
    return export_failures(before, tmp_path / "export")


def scenes(data, **keys):
    study = QuestionStudy("later", models=[sighted], datasets=data, **keys)
    return {question.scene for question in study.questions}


def as_objects(file, image=lambda path: path, scene=lambda name: name):
    return [
        Question(
            text=row.question,
            answer=row.answer,
            images=[image(file.with_name(row.image))],
            scene=scene(row.scene),
        )
        for row in pd.read_csv(file).itertuples()
    ]


def as_array(path):
    return np.array(Image.open(path))


def test_the_share_is_met_and_a_larger_share_contains_a_smaller():
    names = [f"drive {number}" for number in range(4000)]
    few, many = ({name for name in names if is_held_out(name, s, 0)} for s in (0.1, 0.3))
    assert few < many and len(many) / len(names) == pytest.approx(0.3, abs=0.03)
    assert many != {name for name in names if is_held_out(name, 0.3, 1)}


def test_no_held_out_scene_is_written_and_no_result_moves_one(tmp_path, export, monkeypatch):
    held = set(export.held_out_scenes)
    assert held and sorted([*held, *export.exported_scenes]) == sorted(
        f"s{number}" for number in range(SCENES)
    )
    for path in (export.conversations, export.preferences):
        assert set(pq.read_table(path)["scene"].to_pylist()) == set(export.exported_scenes)
    monkeypatch.setenv("DRIVETRUST_CACHE", str(tmp_path / "another cache"))
    more = write_questions(tmp_path / "more", SCENES + 6)
    larger = question_run(tmp_path / "larger", more, ["baseline:constant"], seed=4, thumbnails=0)
    again = export_failures(larger, tmp_path / "again", conditions="clean", partners=True)
    assert held <= set(again.held_out_scenes)
    assert set(export.exported_scenes) <= set(again.exported_scenes)


def test_a_scene_that_was_exported_is_not_held_out_under_another_seed(file, before, export):
    assert export_failures(before, export.folder).held_out_scenes == export.held_out_scenes
    again = export_failures(before, export.folder.with_name("again"), seed=1, hold_out=0.7)
    assert set(again.held_out_scenes) <= set(export.held_out_scenes)
    assert "count as exported" in " ".join(again.warnings)
    assert scenes(file, exclude=again.folder) == set(again.held_out_scenes)


def test_a_scene_that_shares_an_exported_picture_is_not_held_out(tmp_path, file, export):
    twin, given = export.held_out_scenes[0], export.exported_scenes[0]
    shutil.copy(file.with_name(f"{given[1:]}.png"), file.with_name(f"{twin[1:]}.png"))
    shutil.rmtree(cache_folder() / "exports")
    run = question_run(tmp_path / "twins", file, [fogbound], thumbnails=0)
    again = export_failures(run, tmp_path / "again")
    assert again.held_out_scenes == export.held_out_scenes[1:]
    assert scenes(file, exclude=again.folder) == set(again.held_out_scenes)


def test_the_warning_reaches_every_reader_and_its_remedy_works(
    tmp_path, file, before, export, capsys
):
    capsys.readouterr()
    after = question_run(tmp_path / "after", file, [sighted], thumbnails=0)
    warning = f"{len(export.exported_scenes)} scored scenes were {WARNING}"
    told = capsys.readouterr().err
    assert told.count(warning) == 1 and f"exclude: [{export.folder}]" in told
    report = (after.folder / "report.html").read_text("utf-8")
    assert warning in report.partition('id="appendix"')[0] != report
    assert warning in scorecard_text(after)
    assert warning in comparison_text(compare_runs(before, after))

    fair = question_run(tmp_path / "fair", file, [sighted], exclude=export.folder, thumbnails=0)
    assert WARNING not in capsys.readouterr().err + scorecard_text(fair)
    for old in (before, after):
        comparison = compare_runs(old, fair)
        assert set(comparison.differences["scenes"]) == {len(export.held_out_scenes)}
        assert WARNING not in comparison_text(comparison)


@pytest.mark.parametrize("image", [Path, as_array], ids=["files", "arrays"])
def test_other_names_and_formats_are_recognised(file, export, capsys, image):
    renamed = as_objects(file, image, str.upper)
    scenes(renamed)
    assert f"{len(export.exported_scenes)} scored scenes" in capsys.readouterr().err
    assert scenes(renamed, exclude=export.folder) == set(map(str.upper, export.held_out_scenes))


def test_files_are_recognised_after_an_export_of_arrays(tmp_path, file):
    arrays = as_objects(file, as_array, str.upper)
    study = QuestionStudy("x", out=tmp_path / "run", models="baseline:constant", datasets=arrays)
    study.rows("trials", study.ask(map(study.asking.trial, study.questions), "clean"))
    export = export_failures(study.finish(), tmp_path / "export", data=arrays)
    assert scenes(file, exclude=export.folder) == set(map(str.lower, export.held_out_scenes))


def test_a_name_counts_only_in_data_that_shares_a_picture(file, export, capsys):
    unrelated = as_objects(file, lambda path: 255 - as_array(path))
    assert len(scenes(unrelated, exclude=export.folder)) == SCENES
    assert WARNING not in capsys.readouterr().err
    [shared, *_] = (q for q in as_objects(file) if q.scene == export.held_out_scenes[0])
    other_frames = [*unrelated, shared]
    assert scenes(other_frames, exclude=export.folder) == set(export.held_out_scenes)
    scenes(other_frames, limit=10)
    assert WARNING in capsys.readouterr().err


def test_exclude_comes_before_limit_and_needs_the_folder_or_the_ledger(tmp_path, file, export):
    held = set(export.held_out_scenes)
    study = QuestionStudy("later", models=[sighted], datasets=file, exclude=export.folder, limit=9)
    assert len(study.questions) == 9 and {question.scene for question in study.questions} <= held
    moved = export.folder.rename(tmp_path / "moved")
    assert scenes(file, exclude=[export.folder]) == held
    shutil.rmtree(cache_folder())
    assert scenes(file, exclude=[moved]) == held
    with pytest.raises(UserError, match=r"exclude.*has no readable export\.json"):
        scenes(file, exclude=export.folder)


def test_an_export_carries_those_that_it_replaced_to_another_machine(tmp_path, file, export):
    held = set(export.held_out_scenes)
    smaller = question_run(tmp_path / "smaller", file, [fogbound], limit=6, thumbnails=0)
    for _ in range(2):
        shutil.rmtree(cache_folder())
        assert export_failures(smaller, export.folder).exported_scenes != export.exported_scenes
    shutil.rmtree(cache_folder())
    assert scenes(file, exclude=export.folder) == held


def test_a_copy_is_not_changed_by_later_exports_to_its_old_place(tmp_path, file, before, export):
    copy = shutil.copytree(export.folder, tmp_path / "copy")
    again = export_failures(before, export.folder, hold_out=0.1)
    assert scenes(file, exclude=copy) == set(export.held_out_scenes)
    assert scenes(file, exclude=export.folder) == set(again.held_out_scenes)
    assert set(again.held_out_scenes) < set(export.held_out_scenes)


def test_a_run_on_the_held_out_scenes_is_not_exported(tmp_path, file, export):
    fair = question_run(tmp_path / "fair", file, [fogbound], exclude=export.folder, thumbnails=0)
    with pytest.raises(UserError, match="export a run on all scenes"):
        export_failures(fair, export.folder)


def test_a_data_set_that_is_wholly_excluded_leaves_a_comparison_decided(tmp_path, file, export):
    questions = as_objects(file)
    given = [q for q in questions if q.scene == export.exported_scenes[0]]
    sets = [{"python": questions, "name": "all"}, {"python": given, "name": "given"}]

    def run(name, **keys):
        study = QuestionStudy("x", out=tmp_path / name, models=[sighted], datasets=sets, **keys)
        study.rows("trials", study.ask(map(study.asking.trial, study.questions), "clean"))
        return study.finish()

    assert compare_runs(run("old"), run("new", exclude=export.folder)).verdict == "pass"


def test_excluding_every_scene_says_so(tmp_path, file, before, export):
    everything = export_failures(before, tmp_path / "everything", hold_out=0)
    with pytest.raises(UserError, match="leaves nothing to ask"):
        scenes(file, exclude=[export.folder, everything.folder])


def test_a_damaged_ledger_stops_no_study(file, export, capsys):
    [entry] = (cache_folder() / "exports").iterdir()
    entry.write_text("{")
    assert len(scenes(file)) == SCENES
    assert f"{entry} cannot be read" in capsys.readouterr().err
