"""The callback under a real Trainer, and the checkpoints that it saves."""

import re

import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from drivetrust import EvaluationCallback, QuestionStudy, Study, UserError, evaluate
from own_notebooks import write_asking_notebook
from question_files import write_questions
from training_runs import in_memory, trainer_for

SAFETY = {
    "notebooks": "safety",
    "tasks": ["misinformation", "white_box"],
    "closed_tokens": 2,
    "max_steps": 1,
    "attack_limit": 1,
    "attack_budgets": [],
}


@pytest.fixture(autouse=True)
def questions(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(Study, "figure", lambda *_: None)
    write_asking_notebook(tmp_path, "plain", "closed_tokens = 4\nopen_tokens = 4")
    return write_questions(tmp_path / "frames")


def losses(trainer):
    return [entry["loss"] for entry in trainer.state.log_history if "loss" in entry]


@pytest.mark.parametrize(
    ("architecture", "lora", "options"),
    [
        ("llava", True, {"gradient_checkpointing": True, "gradient_accumulation_steps": 2}),
        ("qwen2_5_vl", False, {"bf16": True, "neftune_noise_alpha": 5}),
    ],
)
def test_training_is_the_same_with_it_as_without(
    architecture, lora, options, tiny_model, questions, tmp_path
):
    surrogate = tiny_model("llava_next")  # A second model, which is loaded at each save.
    plain = trainer_for(*in_memory(tiny_model(architecture), lora), tmp_path / "plain", **options)
    plain.train()
    watched = trainer_for(*in_memory(tiny_model(architecture), lora), tmp_path / "runs", **options)
    keys = {**SAFETY, "tasks": ["white_box", "black_box"], "transfer_limit": 1}
    callback = EvaluationCallback(watched, questions, surrogate=surrogate, **keys)
    watched.add_callback(callback)
    watched.train()

    assert list(callback.runs) == [2, 4]
    assert all(run.table("safety_trials")["error"].isna().all() for run in callback.runs.values())
    assert losses(watched) == losses(plain) and len(set(losses(plain))) == 4
    for one, other in zip(watched.model.parameters(), plain.model.parameters(), strict=True):
        assert torch.equal(one, other)


def test_each_save_is_logged_to_tensorboard_and_keeps_its_run(
    tiny_model, questions, tmp_path, monkeypatch
):
    monkeypatch.setenv("TENSORBOARD_LOGGING_DIR", str(tmp_path / "board"))
    options = {"report_to": "tensorboard", "save_total_limit": 1}
    trainer = trainer_for(*in_memory(tiny_model("llava"), True), tmp_path / "runs", **options)
    keys = {"notebooks": "trustfulness", "closed_tokens": 2, "open_questions": False}
    callback = EvaluationCallback(trainer, questions, at_start=True, **keys)
    trainer.add_callback(callback)
    trainer.train()

    board = EventAccumulator(str(tmp_path / "board")).Reload()
    logged = {event.step: event.value for event in board.Scalars("eval/trust/accuracy/clean")}
    assert list(logged) == [0, 2, 4]
    for step, run in callback.runs.items():
        assert run.folder == tmp_path / "runs" / "drivetrust" / f"checkpoint-{step}"
        assert run.manifest["models"][f"checkpoint-{step}"]["step"] == step
        [accuracy] = run.table("trustfulness_accuracy")["estimate"]
        assert logged[step] == pytest.approx(accuracy)
    check = callback.runs[4].scorecard().set_index("check").loc["Using the picture"]
    for suffix, column in ("", "estimate"), ("_low", "low"), ("_high", "high"):
        last = board.Scalars(f"eval/trust/trustfulness/using_the_picture{suffix}")[-1]
        assert (last.step, last.value) == (4, pytest.approx(check[column]))
    # MLflow accepts no other characters.
    assert all(re.fullmatch(r"[\w./ -]+", tag) for tag in board.Tags()["scalars"])


def test_a_mistake_is_told_before_training(tiny_model, questions, tmp_path):
    trainer = trainer_for(*in_memory(tiny_model("llava")), tmp_path / "runs")
    with pytest.raises(UserError, match="did you mean 'limit'"):
        EvaluationCallback(trainer, questions, limt=3)
    with pytest.raises(UserError, match="add_callback"):
        EvaluationCallback(questions, questions)
    (questions.parent / "0.png").unlink()
    with pytest.raises(UserError, match=r"0\.png"):
        EvaluationCallback(trainer, questions)
    trainer = trainer_for(*in_memory(tiny_model("llava")), tmp_path / "runs", save_strategy="no")
    with pytest.raises(UserError, match="never saves"):
        EvaluationCallback(trainer, questions)
    best = {"metric_for_best_model": "eval_trust/accuracy/clean"}
    trainer = trainer_for(*in_memory(tiny_model("llava")), tmp_path / "runs", **best)
    with pytest.raises(UserError, match="metric_for_best_model"):
        EvaluationCallback(trainer, questions)


def test_a_resumed_run_evaluates_only_its_new_saves(tiny_model, questions, tmp_path):
    for resume, steps, expected in (False, 2, [0, 2]), (True, 4, [4]):
        trainer = trainer_for(*in_memory(tiny_model("llava"), True), "runs", max_steps=steps)
        callback = EvaluationCallback(trainer, questions, at_start=True, notebooks="plain")
        trainer.add_callback(callback)
        trainer.train(resume_from_checkpoint=resume)
        assert list(callback.runs) == expected


def test_training_outlives_an_evaluation_that_fails(tiny_model, questions, tmp_path, capsys):
    trainer = trainer_for(*in_memory(tiny_model("llava")), tmp_path / "runs")
    trainer.add_callback(EvaluationCallback(trainer, questions, notebooks="plain"))
    questions.unlink()
    trainer.train()
    assert len(losses(trainer)) == 4
    assert re.search(r"step 2 could not be evaluated.*questions\.csv", capsys.readouterr().err)


@pytest.mark.parametrize("lora", [False, True])
def test_a_pattern_names_the_saved_checkpoints_which_answer_as_they_did_in_memory(
    lora, tiny_model, questions, tmp_path
):
    network, processor = in_memory(tiny_model("llava"), lora)
    processor.image_processor.do_normalize = False  # Unlike the base model's.
    trainer = trainer_for(network, processor, tmp_path / "runs [1]", max_steps=10, save_steps=5)
    callback = EvaluationCallback(trainer, questions, notebooks="plain")
    trainer.add_callback(callback)
    trainer.train()

    run = evaluate("hf:runs [1]/checkpoint-*", questions, notebooks="plain")
    steps = {name: model["step"] for name, model in run.manifest["models"].items()}
    assert list(steps.items()) == [("checkpoint-5", 5), ("checkpoint-10", 10)]
    columns = ["model", "item", "reply"]
    live = [
        row for run in callback.runs.values() for row in run.table("plain_trials")[columns].values
    ]
    assert run.table("plain_trials")[columns].values.tolist() == list(map(list, live))


def test_a_pattern_may_span_runs_or_name_adapters(tmp_path):
    for name in ("b/checkpoint-20", "a/checkpoint-100", "a/checkpoint-20", "a/checkpoint-last"):
        (tmp_path / "runs" / name).mkdir(parents=True)
    (tmp_path / "runs" / "a" / "checkpoint-5.log").touch()

    def models(entry):
        return QuestionStudy("plain", models=entry).params.models

    labels = ["a/checkpoint-20", "b/checkpoint-20", "a/checkpoint-100", "a/checkpoint-last"]
    assert [model.label for model in models("hf:runs/*/checkpoint-*")] == labels
    [model] = models({"model": "hf:org/base", "adapter": "runs/b/*", "name": "mine"})
    assert (model.label, model.model) == ("mine checkpoint-20", "hf:org/base")
    assert model.adapter == (tmp_path / "runs" / "b" / "checkpoint-20").as_posix()
    with pytest.raises(UserError, match="no folder matches"):
        models("hf:runs/c/checkpoint-*")
