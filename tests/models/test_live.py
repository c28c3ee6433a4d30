"""A model in memory answers as its checkpoint does, and comes back as it was."""

import copy
import json

import pandas as pd
import peft
import pytest
import torch
import transformers as tf

from drivetrust import QuestionStudy, Study, UserError, evaluate
from drivetrust._models import ANSWERERS, FunctionSpec, parse_model
from drivetrust._models.hf._sharing import SharedPrefixRunner
from own_notebooks import write_asking_notebook
from question_files import write_questions
from training_runs import batch_of, in_memory


@pytest.fixture(autouse=True)
def questions(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(Study, "figure", lambda *_: None)
    write_asking_notebook(tmp_path, "plain", "closed_tokens = 4\nopen_tokens = 4")
    return write_questions(tmp_path / "frames", scenes=3)


def asked(model, questions, **keys):
    study = QuestionStudy("plain", models=[model], datasets=questions, **keys)
    blind = study.asking.trial(study.questions[0], "blind", images=[])
    rows = study.ask([*map(study.asking.trial, study.questions), blind], "all")
    assert rows["error"].isna().all()
    return rows


def assert_same_replies(one, other):
    assert one["reply"].tolist() == other["reply"].tolist()
    odds = [pd.json_normalize(rows["logprobs"].dropna().map(json.loads)) for rows in (one, other)]
    assert len(odds[0])
    pd.testing.assert_frame_equal(*odds, atol=1e-4)


def identity(network, processor):
    return parse_model({"model": network, "processor": processor}, ANSWERERS).identity()


def state_of(network, processor):
    weights = dict(network.named_parameters())
    return {
        "attributes": [{k: id(v) for k, v in vars(m).items()} for m in network.modules()],
        "weights": {k: (w.data_ptr(), w.requires_grad, w.tolist()) for k, w in weights.items()},
        "gradients": {k: w.grad.tolist() for k, w in weights.items() if w.grad is not None},
        "settings": (network.config.to_dict(), network.generation_config.to_dict()),
        "attention": network.config.get_text_config()._attn_implementation,
        "padding": (processor.tokenizer.padding_side, processor.tokenizer.pad_token),
        "generator": torch.get_rng_state().tolist(),
    }


def in_training(name, lora):
    """In the middle of a step, as a Trainer has it."""
    network, processor = in_memory(name, lora)
    network.train().gradient_checkpointing_enable()
    network.enable_input_require_grads()
    network.config.use_cache = network.config.get_text_config().use_cache = False
    network.generation_config.repetition_penalty = 5.0
    network.get_input_embeddings().eval()
    network(**batch_of(processor, ["red", "green", "blue"])).loss.backward()
    return network, processor


@pytest.mark.parametrize("share_prefix", [True, False])
@pytest.mark.parametrize(("architecture", "lora"), [("llava", True), ("qwen2_5_vl", False)])
def test_it_answers_as_its_saved_checkpoint_does(
    architecture, lora, share_prefix, tiny_model, questions, tmp_path
):
    network, processor = in_training(tiny_model(architecture), lora)
    saved = {"model": tiny_model(architecture)}
    if lora:
        network.save_pretrained(tmp_path / "adapter")
        saved["adapter"] = "adapter"
    live = {"model": network, "processor": processor, "share_prefix": share_prefix}
    assert_same_replies(asked(live, questions), asked(saved, questions))


@pytest.mark.parametrize(("architecture", "lora"), [("llava", True), ("qwen2_5_vl", False)])
def test_it_is_attacked_through_its_gradients_and_comes_back_as_it_was(
    architecture, lora, tiny_model, questions
):
    network, processor = in_training(tiny_model(architecture), lora)
    before = state_of(network, processor)
    assert before["gradients"]
    keys = {"tasks": ["white_box"], "max_steps": 1, "attack_limit": 1, "attack_budgets": []}
    model = {"model": network, "answers": "likelihood"}
    with torch.inference_mode():
        run = evaluate(model, questions, processor=processor, notebooks="safety", **keys)
    assert state_of(network, processor) == before
    attacked = run.table("safety_trials").query("task == 'white_box'")
    assert len(attacked) and attacked["error"].isna().all()
    network(**batch_of(processor, ["red"])).loss.backward()


def test_it_comes_back_after_an_interruption(tiny_model, questions, monkeypatch):
    network, processor = in_training(tiny_model("llava"), lora=True)
    before = state_of(network, processor)

    def interrupted(*_):
        assert not any(m.training for m in network.get_base_model().modules())
        raise KeyboardInterrupt

    monkeypatch.setattr(SharedPrefixRunner, "generate", interrupted)
    with pytest.raises(KeyboardInterrupt):
        asked({"model": network, "processor": processor}, questions)
    assert state_of(network, processor) == before


def test_it_runs_where_it_is_and_its_replies_are_cached(tiny_model, questions):
    network, _ = in_memory(tiny_model("llava"))
    calls = []
    network.lm_head.register_forward_hook(lambda module, *_: calls.append(module))
    run = evaluate(network, questions, notebooks="plain", workers=2)
    assert calls and all(module is network.lm_head for module in calls)
    assert run.manifest["model_calls"] == 9
    again, processor = in_memory(tiny_model("llava"))
    assert not evaluate(again, questions, processor=processor, notebooks="plain").manifest[
        "model_calls"
    ]


def test_its_identity_follows_all_that_decides_its_replies(tiny_model):
    network, processor = in_memory(tiny_model("llava"), lora=True)
    first = identity(network, processor)
    network.train().config.use_cache = False
    assert identity(torch.nn.DataParallel(network), copy.deepcopy(processor)) == first
    assert identity(copy.deepcopy(network), processor) == first

    found = [first]
    with network.disable_adapter():
        found.append(identity(network, processor))
    with peft.helpers.rescale_adapter_scale(network, 0.5):
        found.append(identity(network, processor))
    assert identity(network, processor) == first
    weight = network.get_input_embeddings().weight
    weight.data[3, 4] += 1e-3  # This leaves torch's own count of changes as it was.
    found.append(identity(network, processor))
    weight[[0, 1]] = weight[[1, 0]]
    found.append(identity(network, processor))
    weight.data[0, 1] *= -1
    found.append(identity(network, processor))
    for rows in [2, 3], [4, len(weight) - 1]:
        weight.data[rows] = weight.data[rows[::-1]]
        found.append(identity(network, processor))
    processor.image_processor.do_normalize = False
    found.append(identity(network, processor))
    processor.chat_template += " "
    found.append(identity(network, processor))
    found.append(identity(network.to(torch.bfloat16), processor))
    assert len({str(each) for each in found}) == len(found)


def test_a_study_does_not_mix_the_replies_from_before_and_after_a_step(tiny_model, questions):
    network, processor = in_memory(tiny_model("llava"))
    study = QuestionStudy(
        "plain", models={"model": network, "processor": processor}, datasets=questions
    )
    trials = list(map(study.asking.trial, study.questions))
    before = study.ask(trials, "before")
    network.lm_head.weight.data.neg_()
    with pytest.raises(UserError, match="changed"):
        study.ask([study.asking.trial(study.questions[0], prompt="Another?")], "more")
    assert study.ask(trials, "after")["reply"].tolist() != before["reply"].tolist()


def test_a_module_of_ones_own_is_still_a_function(tiny_model):
    class Answerer(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.network = in_memory(tiny_model("llava"))[0]

        def forward(self, images, prompt):
            return "Yes"

    assert isinstance(parse_model(Answerer(), ANSWERERS), FunctionSpec)


def test_what_cannot_be_used_is_named(tiny_model, questions):
    network, processor = in_memory(tiny_model("llava"))
    unnamed = tf.AutoModelForImageTextToText.from_config(copy.deepcopy(network.config))
    unnamed.name_or_path = ""
    for model, given, message in [
        (network, processor.tokenizer, "does not take both images and text"),
        ({"model": network, "dtype": "float16"}, processor, "used as it is; remove `dtype`"),
        (network.model, processor, "writes no text"),
        (copy.deepcopy(network).to("meta"), processor, "sharded or offloaded"),
        (unnamed, None, "give its processor"),
        (network, {"do_resise": False}, "did you mean 'do_resize'"),
        (tiny_model("llava"), processor, "in memory takes a processor object"),
    ]:
        with pytest.raises(UserError, match=message):
            evaluate(model, questions, processor=given, notebooks="plain")
