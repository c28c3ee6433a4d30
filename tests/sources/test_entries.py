"""What may be written under `datasets` and `clips`, and the shape that every format has."""

import json
from pathlib import Path

import pytest

from drivetrust import ClipStudy, QuestionStudy, UserError, _sources
from drivetrust._sources import LoadedQuestions, QuestionSource, clip_source, question_source

MANIFEST = Path(__file__).parents[1] / "release/0.1.0/run/manifest.json"
RELEASED = json.loads(MANIFEST.read_bytes())["notebooks"]


def test_the_entries_in_a_released_manifest_are_read_again():
    [questions] = RELEASED["safety"]["params"]["datasets"]
    [clips] = RELEASED["perturbation"]["params"]["clips"]
    assert question_source(questions).questions.name == "questions.csv"
    assert question_source({**questions, "questions": None, "rendered": 2}).rendered == 2
    assert (clip_source(clips).fps, clip_source(clips).has_poses) == (2, True)
    bare = {**clips, "frames": None, "poses": None, "fps": None}
    for key, value in {"rendered": 2, "nuscenes": "a", "video": "a", "physical_ai": {}}.items():
        assert clip_source({**bare, key: value}).key() == key


@pytest.mark.parametrize(
    ("entry", "label"),
    [
        ("drives/a.mp4", "a"),
        ({"frames": "b", "fps": 2, "size": [32, 32]}, "b"),
        ({"nuscenes": "c", "waypoints": 4}, "nuscenes"),
        ({"physical_ai": {"count": 2}}, "PhysicalAI-AV"),
        ({"rendered": 2, "name": "d"}, "d"),
    ],
)
def test_a_manifest_keeps_what_makes_a_source_again(entry, label, tmp_path):
    params = ClipStudy("perturbation", clips=entry, out=tmp_path).params
    [kept] = json.loads(json.dumps(params.model_dump()["clips"], default=str))
    assert clip_source(kept) == params.clips[0] and params.clips[0].label == label


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"question": "a.csv"}, "unknown key 'question'; did you mean 'questions'"),
        ({"autotrst": "a"}, "did you mean 'autotrust'"),
        ({"images": "a"}, "give one of `questions: FILE`, `rendered: SCENES`, `autotrust: FOLDER`"),
        ({"questions": "a.csv", "rendered": 2}, "give one of"),
        ({"questions": "a.csv", "sets": ["LingoQA"]}, "`sets` does not apply to `questions`"),
        ({"autotrust": "a", "name": "b"}, "`name` does not apply to `autotrust`"),
        ({"rendered": 0}, "datasets.0.rendered: should be greater than 0"),
        (5, "should be a mapping"),
        ("python:absent.py:read", "absent.py does not exist"),
        ("python:read", "write it as python:FILE.py:NAME"),
    ],
)
def test_a_wrong_entry_gets_its_remedy(entry, message, tmp_path):
    with pytest.raises(UserError, match=message):
        QuestionStudy("start_here", datasets=[entry], out=tmp_path)


def test_a_new_format_is_one_class_and_one_line(tmp_path, monkeypatch):
    class Closed(QuestionSource):
        usage = "closed: SCENES"
        closed: int

        def read(self, seed):
            rendered = question_source({"rendered": self.closed, "name": self.label}).read(seed)
            return LoadedQuestions([one for one in rendered.questions if one.closed])

    monkeypatch.setattr(_sources, "QUESTION_FORMATS", [*_sources.QUESTION_FORMATS, Closed])
    study = QuestionStudy("start_here", datasets={"closed": 2}, out=tmp_path)
    [summary] = study.data_summary().to_dict("records")
    assert (summary["dataset"], summary["closed"], summary["open"]) == ("closed", 8, 0)
