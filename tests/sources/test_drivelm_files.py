import json

import pytest

from drivetrust import UserError
from drivetrust._sources._drivelm import CAMERAS
from drivetrust._sources._question_file import read_questions
from drivetrust.data import check_questions


def drivelm(answer="Yes.", **changed):
    frame = {
        "QA": {"perception": [{"Q": "Is <c1,CAM_BACK,1.0,2.0> moving?", "A": answer}]},
        "image_paths": {camera: f"{camera}.jpg" for camera in reversed(CAMERAS)},
    }
    return json.dumps({"scene": {"key_frames": {"frame": frame | changed}}})


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_cameras_come_in_one_order(tmp_path, encoding):
    (tmp_path / "a.json").write_text(drivelm(), encoding)
    (question,) = read_questions(tmp_path / "a.json").questions
    assert [image.name for image in question.images] == [f"{camera}.jpg" for camera in CAMERAS]
    assert (question.kind, question.answer) == ("yes_no", "yes")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (drivelm(""), "withholds"),
        (drivelm(QA=[1]), "not laid out as DriveLM's"),
        (drivelm(QA={"a": ["text"]}), "not laid out as DriveLM's"),
        (drivelm(image_paths=None), "the image is blank"),
        (drivelm()[:-9], "not valid JSON"),
    ],
)
def test_unusable_files(tmp_path, text, message):
    (tmp_path / "a.json").write_text(text)
    with pytest.raises(UserError, match=message):
        read_questions(tmp_path / "a.json")


def test_drivelm_s_own_sample(shared_data):
    folder = shared_data / "formats/drivelm"
    beside = check_questions(folder / "data/train_sample.json", images=folder / "data")
    elsewhere = check_questions(folder / "data/train_sample.json", images=folder / "nuscenes")
    assert len(beside.file.rows) == 790 and not beside.file.set_aside
    assert beside.without_image == elsewhere.without_image == []
    assert [q.id for q in beside.file.questions] == [q.id for q in elsewhere.file.questions]
    assert len({image.name for q in beside.file.questions for image in q.images}) == 54
    choice = read_questions(folder / "data/test_eval.json").questions[1]
    assert (choice.options[choice.answer], choice.scene_unit) == ("Turn left", "drive log")


def test_drivebench_s_own_records(shared_data):
    found = read_questions(shared_data / "formats/drivebench/drivebench-test.json").questions
    assert len(found) == 7 and {len(question.images) for question in found} == {6}
    assert [question.kind for question in found[:3]] == ["open", "choice", "yes_no"]
    assert found[1].options == {"A": "Going ahead", "B": "Turn left", "C": "Turn right"}
