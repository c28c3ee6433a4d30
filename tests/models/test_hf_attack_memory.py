"""Attacks in little memory: activations that are recomputed, and batches that are halved."""

import gc
import json
import shutil
import weakref
from dataclasses import replace

import numpy as np
import peft
import pytest
import torch

from drivetrust import UserError
from drivetrust._data import Question
from drivetrust._engine import Engine
from drivetrust._models import HfSpec, Objective, Query, Request
from drivetrust.trust.safety import AttackJob, white_box_attacks
from hf_asking import ask, recipes, spec
from tiny_models import BUILDERS

YES = Objective(("yes", "no"), "yes")


@pytest.fixture
def queries(tmp_path):
    wide, tall = (image.render().astype(np.float32) for image in recipes(tmp_path))
    return [Query((wide,), "Any cars?", replace(YES, opening="A:")), Query((tall,), "Red?", YES)]


def assert_same(found, expected, tolerance=1e-5):
    for one, other in zip(found, expected, strict=True):
        assert one.loss == pytest.approx(other.loss, rel=tolerance)
        scale = np.abs(other.images[0]).max()
        np.testing.assert_allclose(one.images[0], other.images[0], atol=tolerance * scale, rtol=0)


def with_saved_bytes(gradients, queries):
    """The gradients, and the bytes that the forward pass kept for them, but for the pixels."""
    sizes = []

    def count(tensor):
        if tensor.grad_fn and tensor.shape[-1:] in ((32,), (64,)):
            sizes.append(tensor.nbytes)
        return tensor.detach()

    with torch.autograd.graph.saved_tensors_hooks(count, lambda tensor: tensor):
        return gradients(queries), sum(sizes)


@pytest.mark.parametrize("architecture", [name for name in BUILDERS if name != "windowed"])
def test_recomputing_gives_the_same_gradients_from_fewer_bytes(architecture, tiny_model, queries):
    gradients = spec(tiny_model(architecture)).load().gradients
    assert not gradients.recomputes
    expected, all_bytes = with_saved_bytes(gradients, queries)
    gradients.recomputes = True
    found, fewer_bytes = with_saved_bytes(gradients, queries)
    assert_same(found, expected)
    assert fewer_bytes < 0.6 * all_bytes


def test_a_large_network_recomputes_from_the_start(tiny_model, monkeypatch):
    answerer = spec(tiny_model("llava")).load()
    monkeypatch.setattr(answerer.checkpoint.network, "num_parameters", lambda: 7e9)
    assert answerer.gradients.recomputes


@pytest.mark.parametrize("enough", [None, -1], ids=["with a backward pass", "without"])
def test_a_step_leaves_no_activation_behind(enough, tiny_model, queries):
    answerer, keys = spec(tiny_model("llava")).load(), []
    answerer.gradients.recomputes = True

    def remember(_network, _inputs, outputs):
        [cache] = (value for value in outputs.values() if hasattr(value, "layers"))
        keys.extend(weakref.ref(layer.keys) for layer in cache.layers)

    answerer.checkpoint.network.register_forward_hook(remember)
    gc.disable()
    try:
        answerer.gradients([replace(queries[1], objective=replace(YES, enough=enough))])
        assert keys and all(key() is None for key in keys)
    finally:
        gc.enable()


def test_layers_on_several_devices_keep_their_hooks(tiny_model, queries):
    places = {"model.vision_tower": "cpu", "model.multi_modal_projector": "cpu", "lm_head": "cpu"}
    places |= {"model.language_model": "disk"}
    answerer = spec(tiny_model("llava"), device_map=places, device="cpu").load()
    answerer.gradients.recomputes = True
    layers = list(answerer.checkpoint.network.modules())
    hooks = [vars(layer).get("forward") for layer in layers]
    assert_same(answerer.gradients(queries), spec(tiny_model("llava")).load().gradients(queries))
    assert any(hooks) and hooks == [vars(layer).get("forward") for layer in layers]


@pytest.mark.filterwarnings("ignore:`gradient_checkpointing_enable` is deprecated")
@pytest.mark.parametrize("architecture", ["qwen2_5_vl", "gemma3"])
def test_a_network_in_training_is_left_as_it_was(architecture, tiny_model, queries, tmp_path):
    model = spec(tiny_model(architecture))
    processor, network = model.processor_and_network()
    network.gradient_checkpointing_enable({"use_reentrant": True})
    network.config.get_text_config().use_cache = False
    peft.get_peft_model(network, peft.LoraConfig(r=2, target_modules=["q_proj"]))
    network.eval().requires_grad_(False)

    class InTraining(HfSpec):
        def processor_and_network(self):
            return processor, network

    def state():
        kept = ("forward", "gradient_checkpointing", "_gradient_checkpointing_func", "training")
        modules = [[vars(module).get(name) for name in kept] for module in network.modules()]
        return modules, network.config.to_dict(), torch.get_rng_state().tolist()

    requests = [Request((recipes(tmp_path)[0],), "Any cars?", 3)]
    usual = spec(model.model, encoding_cache_gb=0).load()
    before, answerer = state(), InTraining(model=model.model).load()
    answerer.gradients.recomputes = True
    assert_same(answerer.gradients(queries), usual.gradients(queries))
    assert ask(answerer, requests) == ask(usual, requests)
    assert state() == before


def dry_run_notes(model, folder):
    image = recipes(folder)[0].source
    [attack], engine = white_box_attacks(["pgd"]), Engine(dry_run=True)
    asked = [
        Question("q", "d", "yes_no", "Red?", "Red?", {}, "yes", (image,) * count, "s", "scene")
        for count in (1, 6, 2)
    ]
    engine.run(model, [AttackJob(question, attack) for question in asked], "attack")
    return engine.models[model.label].notes


def test_the_dry_run_says_what_an_attack_on_a_large_network_needs(tiny_model, tmp_path):
    small = spec(tiny_model("llava_next"))
    assert not dry_run_notes(small, tmp_path)
    folder = shutil.copytree(small.target, tmp_path / "large")
    (folder / "model.safetensors").unlink()
    config = json.loads((folder / "config.json").read_text())
    config["text_config"] = {"model_type": "mistral"}  # Its defaults are Mistral-7B's 7.24 billion.
    (folder / "config.json").write_text(json.dumps(config))
    [note] = dry_run_notes(spec(f"hf:{folder}", dtype="bfloat16"), tmp_path)
    assert "6 images of 160×90 needs about 14.6 GB in bfloat16" in note
    [note] = dry_run_notes(spec(f"hf:{folder}", dtype="bfloat16", quantization="4bit"), tmp_path)
    assert "4.5 GB are weights" in note
    (folder / "config.json").write_text("{}")
    [note] = dry_run_notes(spec(f"hf:{folder}"), tmp_path)
    assert "cannot be estimated" in note


@pytest.mark.parametrize("architecture", BUILDERS)
def test_every_architecture_has_an_estimate(architecture, tiny_model, tmp_path, monkeypatch):
    monkeypatch.setattr("drivetrust._models.hf._recomputing._LARGE", 0)
    note = spec(tiny_model(architecture)).attack_memory_note(recipes(tmp_path)[:1])
    assert "1 image of 160×90 needs about" in note


def limit_memory(answerer, fits):
    def allocate(_module, inputs):
        if not fits(inputs[0]):
            torch.empty(2**58, dtype=torch.uint8)

    layer = answerer.checkpoint.network.model.language_model.layers[0]
    layer.mlp.register_forward_pre_hook(allocate)


def test_short_of_memory_it_halves_the_batch_and_then_recomputes(tiny_model, queries):
    answerer = spec(tiny_model("llava")).load()
    gradients = answerer.gradients
    expected = [gradients([query])[0] for query in queries]
    gradients.batch_size = 8
    limit_memory(answerer, lambda states: len(states) == 1 and gradients.recomputes)
    assert_same(gradients(queries * 2), expected * 2)
    assert gradients.batch_size == 1 and "batches of 1" in answerer.notes[-1]


def test_a_question_that_cannot_fit_names_the_remedies(tiny_model, queries):
    answerer = spec(tiny_model("llava")).load()
    limit_memory(answerer, lambda states: False)
    with pytest.raises(UserError, match=r"160×90.*does not fit.*`quantization: 4bit`"):
        answerer.gradients(queries)
    assert not any("forward" in vars(layer) for layer in answerer.checkpoint.network.modules())
