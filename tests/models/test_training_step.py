"""A model's training step: where it comes from, and that it changes no reply."""

import json

import pytest

from drivetrust import QuestionStudy
from drivetrust._models import ANSWERERS, PLANNERS, parse_model
from question_files import sighted, write_questions


def checkpoint(folder, state=None):
    folder.mkdir(parents=True)
    (folder / "config.json").write_text("{}")
    if state is not None:
        (folder / "trainer_state.json").write_text(state)
    return str(folder)


def step_of(model, **keys):
    return parse_model({"model": model, **keys}, ANSWERERS).training_step()


@pytest.mark.parametrize(
    ("name", "state", "step"),
    [
        ("checkpoint-500", None, 500),
        ("best", json.dumps({"global_step": 1200}), 1200),
        ("checkpoint-1", json.dumps({"global_step": 0}), 0),
        ("checkpoint-500", "{cut off", 500),
        ("checkpoint-500", "[]", 500),
        ("checkpoint-final", json.dumps({"global_step": "last"}), None),
    ],
)
def test_a_trainers_folder_tells_its_step(tmp_path, name, state, step):
    assert step_of(f"hf:{checkpoint(tmp_path / name, state)}") == step


def test_the_key_beats_the_folder_and_an_adapter_its_base(tmp_path):
    base = f"hf:{checkpoint(tmp_path / 'checkpoint-9000')}"
    assert step_of(base, step=0) == 0
    assert step_of(base, step=7, interpreter="python") == 7
    assert step_of(base, adapter=checkpoint(tmp_path / "lora" / "checkpoint-40")) == 40
    assert step_of(base, adapter=checkpoint(tmp_path / "lora" / "final")) is None
    assert step_of("hf:someone/checkpoint-500") is None


@pytest.mark.parametrize("kind", ["hf", "openai:mine", "autotrust:gpt-4o-mini", sighted])
def test_a_step_is_no_part_of_an_identity(kind, tmp_path):
    model = f"hf:{checkpoint(tmp_path / 'weights')}" if kind == "hf" else kind
    plain, stepped = (parse_model({"model": model, **k}, ANSWERERS) for k in ({}, {"step": 5}))
    assert stepped.training_step() == 5 and stepped.identity() == plain.identity()


@pytest.mark.parametrize("step", [-1, 0.5, "late"])
def test_a_step_is_a_count(step):
    with pytest.raises(ValueError, match="step"):
        step_of("openai:mine", step=step)


def test_a_vlm_planners_step_is_still_its_time():
    planner = parse_model({"model": "vlm:openai:mine", "step": 0.25}, PLANNERS)
    assert planner.step == 0.25 and planner.training_step() is None


def test_the_manifest_keeps_it_and_adding_it_calls_no_model(tmp_path):
    def manifest(**keys):
        models, file = [{"model": sighted, **keys}], tmp_path / "questions.csv"
        study = QuestionStudy("mine", out=tmp_path / "run", models=models, datasets=file)
        study.rows("trials", study.ask(map(study.asking.trial, study.questions), "clean"))
        return study.finish().manifest

    write_questions(tmp_path)
    assert "step" not in manifest()["models"]["sighted"]
    again = manifest(step=500)
    assert (again["models"]["sighted"]["step"], again["model_calls"]) == (500, 0)
