"""Users' own `Question` and `Clip` objects, and `python:` functions that give them."""

import json
import pickle
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from drivetrust import (
    Clip,
    ClipStudy,
    MonitorStudy,
    Question,
    QuestionStudy,
    Run,
    UserError,
    planning,
)
from drivetrust._sources import question_source
from question_files import COLOURS, sighted, write_questions
from small_runs import driver

RED = np.full((24, 32, 3), COLOURS["red"], np.uint8)
ASKED = {"text": "Is it red?", "answer": "yes", "images": [RED]}
PAST = np.column_stack([np.arange(-15, 1) * 0.8, np.zeros(16)])
FUTURE = np.column_stack([np.arange(1, 65) * 0.8, np.zeros(64)])
SOURCE = """\
from pathlib import Path
import numpy as np
from drivetrust import Clip, Question

def questions(count=2):
    with Path(__file__).with_name("calls").open("a") as calls:
        calls.write("x")
    for number in range(count):
        image = np.full((24, 32, 3), (200, number, 0), np.uint8)
        yield Question(text="Is it red?", answer=True, images=image, scene=number)

def clips():
    with Path(__file__).with_name("calls").open("a") as calls:
        calls.write("x")
    return [Clip(frames=np.full((2, 24, 32, 3), 90 + n, np.uint8), scene=n) for n in range(6)]

def broken():
    yield {}["absent"]

def misspelt():
    return [Question(text="Is it red?", image="0.png")]
"""


@pytest.fixture(autouse=True)
def _in_a_folder_with_a_source(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.py").write_text(SOURCE)


def question_study(datasets, **options):
    return QuestionStudy("start_here", models=[sighted], datasets=datasets, out="run", **options)


def clip_study(clips, **options):
    return ClipStudy("perturbation", clips=clips, out="run", **{"planners": [driver], **options})


def asked(study):
    return study.ask(map(study.asking.trial, study.questions), "clean")


def planned(study):
    trials = planning.plan_trials(study.clips, ["dark"], study.seeding)
    return planning.score_plans(study.plan(trials, "plans"))


def test_objects_give_the_same_rows_as_a_file(tmp_path):
    file = write_questions(tmp_path, name="own.csv")
    table = pd.read_csv(file).assign(Weather="dry", options=None)
    table.loc[1, ["question", "options", "answer"]] = "Which colour?", '["red", "blue"]', "red"
    table.to_json(file, orient="records")
    objects = [
        Question(
            text=row.question,
            answer=row.answer,
            images=[row.image],
            scene=row.scene,
            id=row.id,
            options=json.loads(row.options or "[]"),
            columns={"Weather": "dry", "options": None}
            if row.options is None
            else {"Weather": "dry"},
        )
        for row in table.itertuples()
    ]
    assert question_study(objects).questions == question_study(file).questions
    pd.testing.assert_frame_equal(asked(question_study(objects)), asked(question_study(file)))


@pytest.mark.parametrize(
    ("entry", "label"),
    [
        (lambda given: given, "own"),
        (lambda given: [given], "own"),
        (lambda given: (one for one in given), "own"),
        (lambda given: [lambda: given], "lambda"),
        (lambda given: {"python": given, "name": "depot"}, "depot"),
        (lambda given: [replace(one, dataset="depot") for one in given], "depot"),
        (lambda given: "python:mine.py:questions", "questions"),
        (lambda given: {"python": "mine.py:questions", "name": "depot"}, "depot"),
    ],
)
def test_every_form_of_entry_is_asked_and_described(entry, label):
    given = [Question(**ASKED, scene="a"), Question(**ASKED | {"images": RED + 1}, scene="b")]
    study = question_study(entry(given))
    rows = asked(study)
    assert list(zip(rows["dataset"], rows["outcome"], strict=True)) == [(label, "correct")] * 2
    study.rows("trials", rows)
    run = study.finish()
    assert len(list((run.folder / "thumbnails").iterdir())) == 2
    [kept] = run.manifest["notebooks"]["start_here"]["params"]["datasets"]
    assert len(kept["python"].rpartition("/")[2]) < 40


def test_objects_may_name_several_data_sets_but_not_another_entrys():
    given = [Question(**ASKED, dataset=name) for name in ("a", "b")]
    assert list(question_study(given).data_summary()["dataset"]) == ["a", "b"]
    with pytest.raises(UserError, match="two entries give a data set 'b'"):
        question_study([given, {"rendered": 1, "name": "b"}]).data_summary()


def test_what_a_study_gave_out_comes_back_unchanged():
    questions = question_study({"rendered": 2}).questions
    again = question_study(questions)
    assert again.questions == questions
    assert again.finish().manifest["notebooks"]["start_here"]["data"]["rendered"]["rendered"]
    first = clip_study({"rendered": 2})
    pd.testing.assert_frame_equal(planned(clip_study(first.clips)), planned(first))


def test_images_in_memory_are_cached_by_content():
    def calls(image):
        study = question_study(Question(**ASKED | {"images": image}))
        asked(study)
        return study.finish().manifest["model_calls"]

    opaque = Image.fromarray(RED).convert("RGBA")
    assert [calls(image) for image in (RED, RED.copy(), opaque, RED + 1)] == [1, 0, 0, 1]


def test_a_generator_may_reuse_its_array_and_the_images_can_travel():
    def questions():
        buffer = RED.copy()
        for value in range(3):
            buffer[0, 0, 0] = value
            yield Question(**ASKED | {"images": buffer})

    travelled = pickle.loads(pickle.dumps(question_study(questions).questions))
    assert [question.images[0].load()[0, 0, 0] for question in travelled] == [0, 1, 2]


def test_a_function_runs_once_and_only_when_its_items_are_needed(tmp_path):
    study = question_study({"python": "mine.py:questions", "arguments": {"count": 3}})
    assert study.params.problems() == [] and not (tmp_path / "calls").exists()
    assert len(study.questions) == len(study.questions_for("safety")) == 3
    monitors = MonitorStudy("monitors", planners=[driver], clips="python:mine.py:clips", out="m")
    assert len(monitors.sequences) == len(monitors.clips) == 6 and not monitors.surroundings
    assert (tmp_path / "calls").read_text() == "xx"


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("python:mine.py:broken", r"broken failed: KeyError: 'absent' \(mine.py, line 18\); mend"),
        (
            "python:mine.py:misspelt",
            r"no field 'image'; did you mean 'images'\? \(mine.py, line 21",
        ),
        ("python:mine.py:question", "has no function 'question'; did you mean 'questions'"),
        ("python:mine.py:clips", "item 1 is a Clip; give each as a drivetrust.Question"),
        ({"python": "mine.py:questions", "arguments": {"n": 1}}, "'n'; check its `arguments`"),
        (lambda: 1 / 0, r"ZeroDivisionError.*\(test_own_objects.py, line \d+\)"),
        (lambda: None, "gave no drivetrust.Question; return or yield"),
        (iter([]), "a generator can be used only once"),
        ({"python": "in memory: 2 Question objects", "name": "own"}, "cannot be read again"),
    ],
)
def test_a_faulty_source_is_named(entry, message):
    with pytest.raises(UserError, match=message):
        question_study([entry]).data_summary()


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"anser": "no"}, "Question 'q2' has no field 'anser'; did you mean 'answer'"),
        ({"question": "Why?"}, "has no field 'question'; did you mean 'text'"),
        ({"text": ""}, r"own, question 2 \('q2'\): `text` is missing"),
        ({"text": ["a"]}, "`text` is a list; give text"),
        ({"answer": None}, "`answer` is missing"),
        ({"answer": "maybe", "kind": "yes_no"}, "`answer` cannot be scored.*neither yes nor no"),
        ({"options": ["car", "bus"]}, r"`answer` is 'yes', .* A \(car\), B \(bus\); give"),
        ({"options": "car, bus"}, "`options` is a str; give a list"),
        ({"options": {1: "car", 2: "bus"}}, "`options` has other keys"),
        ({"kind": "binary"}, "`kind` is 'binary'; use yes_no"),
        ({"images": []}, "`images` is missing"),
        ({"images": RED / 255}, r"`images` holds an array of float64"),
        ({"images": RED.T}, r"`images` .* shape \(3, 32, 24\); give uint8 of height"),
        ({"images": [3]}, "`images` holds a int"),
        ({"images": "absent.png"}, "absent.png is missing.*question 'q2'; correct `images`"),
        ({"id": "q1"}, "`id` is also that of item 1"),
        ({"id": np.arange(2)}, "`id` is a ndarray; give text"),
        ({"columns": ["dry"]}, "`columns` is a list"),
        ({"columns": {"scene": "a"}}, "`columns` holds 'scene'; give that as `scene`"),
    ],
)
def test_a_wrong_field_of_a_question_is_named(fields, message):
    with pytest.raises(UserError, match=message):
        given = [Question(**ASKED, id="q1"), Question(**ASKED | {"id": "q2"} | fields)]
        question_study(given).data_summary()


def test_clips_get_defaults_and_ids_that_do_not_depend_on_order(tmp_path):
    Image.fromarray(RED).save(tmp_path / "red.png")
    given = [
        Clip(frames=["red.png", RED + n], scene=f"s{n}", history=PAST, truth=FUTURE)
        for n in range(3)
    ]
    study = clip_study(given, planners=[driver, "baseline:constant_velocity", "reference"])
    clip = study.clips[0]
    assert (clip.cameras, clip.frame_times.tolist()) == (("front",), [-0.5, 0])
    assert np.allclose(clip.history.rotations, np.eye(3)) and clip.history.times[0] == -1.5
    plans = planned(study)
    assert len(plans) == 18 and plans["error"].isna().all()
    assert plans.query("model != 'reference planner'")["ade"].max() < 1e-6
    study.rows("plans", plans)
    assert list((study.finish().folder / "thumbnails").iterdir())
    assert [c.id for c in clip_study(given[::-1]).clips] == [c.id for c in study.clips][::-1]


def test_clips_of_several_cameras_are_resized_with_their_calibration():
    camera = {"intrinsics": np.diag([32, 24, 1]), "ego_to_camera": np.eye(4)}
    given = Clip(frames=np.stack([[RED] * 3] * 2), calibration=[camera] * 2, id=7)
    [clip] = clip_study({"python": [given], "size": [16, 16]}).clips
    assert (clip.id, clip.scene_unit, len(clip.cameras)) == ("own/7", "clip", 2)
    assert clip.frames[1][2].load().shape == (16, 16, 3)
    assert np.allclose(clip.calibration[1].intrinsics, np.diag([16, 16, 1]))


def test_clips_without_a_history_need_a_planner_that_does_without():
    with pytest.raises(UserError, match="starts from the car's past motion"):
        clip_study("python:mine.py:clips", planners="reference").data_summary()


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"future": FUTURE}, "Clip 'c' has no field 'future'; did you mean 'truth'"),
        ({"truth": FUTURE + 500}, "`truth` starts 70. m from the car"),
        ({"frames": []}, r"own, clip 1 \('c'\): `frames` is missing"),
        ({"frames": ["absent.png"]}, "`frames` names .*absent.png, which is missing"),
        ({"frames": [RED, RED[:9]]}, "`frames` holds images of different sizes"),
        ({"frames": [[RED, RED], [RED]]}, "`frames` has more for one camera"),
        ({"cameras": ["left", "right"]}, "`cameras` names 2, but `frames` has 1"),
        ({"frame_times": [0]}, r"`frame_times` has the shape \(1,\); .* each frame \(2\)"),
        ({"frame_times": [0, -1]}, "`frame_times` does not rise"),
        ({"truth": FUTURE.T}, r"`truth` has the shape \(2, 64\); give n × 2"),
        ({"truth": FUTURE * np.nan}, "`truth` holds NaN"),
        ({"truth": "ahead"}, "`truth` is not an array of numbers"),
        ({"truth": FUTURE, "future_times": [1, 2]}, r"`future_times` .* of `truth` \(64\)"),
        ({"history": PAST + 100}, r"`history` must lead to \(0, 0\)"),
        ({"history": {"positions": PAST, "yaw": 0}}, "`history` has the unknown key 'yaw'"),
        ({"calibration": {"intrinsics": np.eye(3)}}, "`calibration.ego_to_camera`"),
    ],
)
def test_a_wrong_field_of_a_clip_is_named(fields, message):
    with pytest.raises(UserError, match=message):
        clip_study(Clip(**{"frames": [RED, RED], "id": "c"} | fields)).data_summary()


def test_a_finished_runs_images_are_found_again_where_that_can_be_done(tmp_path):
    def found_again(entry):
        study = question_study(entry)
        [image] = study.questions[0].images
        [kept] = study.finish().manifest["notebooks"]["start_here"]["params"]["datasets"]
        return question_source(kept).image_finder(0)(image.name, image.checksum) == image

    Image.fromarray(RED).save(tmp_path / "red.png")
    assert found_again("python:mine.py:questions")
    assert found_again(Question(**ASKED | {"images": "red.png"}))
    assert not found_again(Question(**ASKED))


def test_the_command_runs_a_source_beside_its_params_file(tmp_path):
    (tmp_path / "elsewhere").mkdir()
    (tmp_path / "study.yaml").write_text(
        "models: [baseline:constant]\n"
        "datasets: [{python: mine.py:questions, name: depot, arguments: {count: 6}}]\n"
        "notebooks: [start_here]\n"
    )
    command = [sys.executable, "-m", "drivetrust", "run", "../study.yaml"]
    done = subprocess.run(command, cwd="elsewhere", capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    entry = Run(tmp_path / "outputs" / "study").manifest["notebooks"]["start_here"]
    assert entry["data"]["depot"]["usable"] == 6 and (tmp_path / "calls").read_text() == "x"
