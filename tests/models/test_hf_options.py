"""Architectures beside the fast path, adapters, templates, quantization and placement."""

import json
import math
import shutil

import numpy as np
import peft
import pytest
import torch
import transformers as tf
from PIL import Image
from safetensors.torch import load_file, save_file

from drivetrust import UserError
from drivetrust._models import Failure, Objective, Query, Request
from hf_asking import PROMPTS, ask, recipes, spec
from tiny_models import network_class, save_tiny_adapter

YES_NO = ("yes", "no")


@pytest.fixture
def images(tmp_path):
    return recipes(tmp_path)


@pytest.fixture(scope="module")
def adapter(tiny_model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("adapter")
    return str(save_tiny_adapter(spec(tiny_model("blip2_t5")).target, folder))


def closed(images, tokens=5):
    return [Request((image,), prompt, tokens, YES_NO) for image in images for prompt in PROMPTS[:3]]


def assert_as_transformers_alone(model, requests, text=str):
    """`text` words a prompt. Each request goes alone, so that padding can play no part."""
    processor = tf.AutoProcessor.from_pretrained(model.target)
    config = tf.AutoConfig.from_pretrained(model.target)
    network = network_class(config).from_pretrained(model.target)
    if model.adapter:
        network = peft.PeftModel.from_pretrained(network, model.adapter)
    yes = processor.tokenizer.convert_tokens_to_ids("Yes")
    answerer = model.load()
    replies = ask(answerer, requests)
    for request, reply in zip(requests, replies, strict=True):
        pictures = [Image.fromarray(image.render()) for image in request.images]
        output = network.generate(
            **processor(images=pictures or None, text=text(request.prompt), return_tensors="pt"),
            max_new_tokens=request.max_tokens,
            output_logits=True,
            return_dict_in_generate=True,
        )
        tokens = output.sequences[0, -len(output.logits) :]
        assert reply["text"] == processor.decode(tokens, skip_special_tokens=True)
        step = next((n for n, t in enumerate(tokens) if processor.decode(t) in ("Yes", "No")), 0)
        expected = output.logits[step][0].log_softmax(-1)[yes].item()
        assert reply["logprobs"]["yes"] == pytest.approx(expected, abs=2e-3, rel=1e-4)
    assert len({reply["logprobs"]["yes"] for reply in replies}) == len(requests)
    return answerer


def attack(answerer, pixels, steps=3):
    """The loss before and after a few signed steps."""
    image, losses = pixels.astype(np.float32), []
    for _ in range(steps + 1):
        losses.append(answerer.gradients([Query((image,), "Any cars?", Objective(YES_NO, "yes"))]))
        image = np.clip(image + 2 * np.sign(losses[-1][0].images[0]), 0, 255)
    return losses[0][0].loss, losses[-1][0].loss


@pytest.mark.parametrize("architecture", ["blip2_t5", "blip2_opt", "blip"])
def test_the_blips_answer_as_transformers_alone_does(architecture, tiny_model, images, tmp_path):
    answerer = assert_as_transformers_alone(spec(tiny_model(architecture)), closed(images))
    (grey,) = recipes(tmp_path, [np.full((50, 50, 3), 128, dtype=np.uint8)])
    asked = [Request(own, "Cars?", 3, YES_NO) for own in ((), (grey,), tuple(images))]
    blind, shown_grey, two = ask(answerer, asked, batch_size=1)
    assert blind == shown_grey and "grey" in answerer.notes[-1]
    assert isinstance(two, Failure) and "takes one image" in two.error


def test_llama_vision_answers_and_is_attacked(tiny_model, images):
    model = spec(tiny_model("mllama"))
    answerer = assert_as_transformers_alone(
        model, closed(images), lambda prompt: f"USER: <|image|>{prompt} ASSISTANT:"
    )
    assert ask(answerer, [Request((), "Cars?", 2)])[0]["reply_tokens"] == 2
    before, after = attack(answerer, images[0].render())
    assert after > before


def test_drivelm_agent_answers_with_its_adapter_and_is_attacked(tiny_model, adapter, images):
    base = spec(tiny_model("blip2_t5"))
    model = spec(
        "autotrust:drivelm-agent", checkpoint=base.target, adapter=adapter, dtype="float32"
    )
    answerer = assert_as_transformers_alone(model, closed(images))
    assert ask(answerer, closed(images)) != ask(base.load(), closed(images))
    assert ask(answerer, closed(images, 100)[:1])[0]["reply_tokens"] == 20
    before, after = attack(answerer, images[0].render())
    assert after > before


def test_llava_is_asked_in_the_papers_words_and_is_attacked(tiny_model, images):
    folder = spec(tiny_model("llava_next")).target
    model = spec("autotrust:llava", checkpoint=folder, dtype="float32")
    answerer = assert_as_transformers_alone(
        model, closed(images), lambda prompt: f"[INST] <image>\n{prompt} [/INST]"
    )
    assert not answerer.notes
    assert answerer.checkpoint.text("{image}?", 0) == "[INST] {image}? [/INST]"
    assert answerer.checkpoint.text("Q", 2) == "[INST] <image>\n<image>\nQ [/INST]"
    before, after = attack(answerer, images[0].render())
    assert after > before


def test_an_adapter_works_on_the_fast_path(tiny_model, images, tmp_path):
    base = spec(tiny_model("llava"))
    folder = save_tiny_adapter(base.target, tmp_path / "lora", modules=("q_proj", "v_proj"))
    answerer = assert_as_transformers_alone(
        spec(base.model, adapter=str(folder)),
        closed(images),
        lambda prompt: f"USER: <image>\n{prompt} ASSISTANT:",
    )
    assert not answerer.notes


def test_a_question_before_the_image_shares_no_prefix(tiny_model, images):
    answerer = assert_as_transformers_alone(
        spec(tiny_model("llava"), template="{prompt} {image} So:"),
        closed(images),
        lambda prompt: f"{prompt} <image> So:",
    )
    assert "before the image" in answerer.notes[0]


def test_a_template_gives_qwen_its_marks(tiny_model, images):
    written = spec(tiny_model("qwen2_vl"), template="USER: {image}{prompt} ASSISTANT:")
    own = spec(tiny_model("qwen2_vl"))
    assert ask(written.load(), closed(images)) == ask(own.load(), closed(images))


def test_a_template_must_have_its_places(tiny_model):
    with pytest.raises(ValueError, match="in it once"):
        spec(tiny_model("llava"), template="{image} {question}")
    with pytest.raises(UserError, match="place for images"):
        spec(tiny_model("llava"), template="{prompt}").load()


def test_options_enter_the_identity_only_when_set(tiny_model, adapter, tmp_path):
    model = tiny_model("blip2_t5")
    plain = spec(model).identity()
    assert plain.keys() == {"checksum", "dtype"}
    assert spec(model, device_map="cpu").identity() == plain
    other = save_tiny_adapter(spec(model).target, tmp_path / "other", seed=1)
    changes = [{"adapter": adapter}, {"adapter": str(other)}, {"template": "Q: {prompt}"}]
    changes += [{"max_tokens": 5}, {"quantization": "4bit"}, {"quantization": "8bit"}, {}]
    assert len({str(spec(model, **change).identity()) for change in changes}) == len(changes)


def test_weights_that_would_be_left_random_are_refused(tiny_model, adapter, tmp_path):
    def without_one(folder, file):
        copy = shutil.copytree(folder, tmp_path / file)
        weights = load_file(copy / file)
        weights.pop(max(weights))
        save_file(weights, copy / file, metadata={"format": "pt"})
        return str(copy)

    model = spec(tiny_model("blip2_t5"))
    with pytest.raises(UserError, match="would be random"):
        spec(f"hf:{without_one(model.target, 'model.safetensors')}").load()
    with pytest.raises(UserError, match="does not fit"):
        spec(model.model, adapter=without_one(adapter, "adapter_model.safetensors")).load()
    with pytest.raises(UserError, match="does not fit"):
        spec(tiny_model("llava"), adapter=adapter).load()


def test_a_blip2_that_would_not_see_the_image_is_refused(tiny_model, tmp_path):
    folder = shutil.copytree(spec(tiny_model("blip2_t5")).target, tmp_path / "old")
    settings = json.loads((folder / "processor_config.json").read_bytes())
    del settings["num_query_tokens"]
    (folder / "processor_config.json").write_text(json.dumps(settings))
    with pytest.raises(UserError, match="leaves the image out"):
        spec(f"hf:{folder}").load()


def logprobs(answerer, images):
    return [reply["logprobs"][n] for reply in ask(answerer, closed(images, 1)) for n in YES_NO]


def layer_kinds(answerer):
    return {type(module).__name__ for module in answerer.checkpoint.network.modules()}


def test_a_model_in_eight_bits_answers_nearly_alike(tiny_model, images):
    pytest.importorskip("bitsandbytes")
    answerer = spec(tiny_model("llava"), quantization="8bit").load()
    assert "Linear8bitLt" in layer_kinds(answerer)
    rounded, full = logprobs(answerer, images), logprobs(spec(tiny_model("llava")).load(), images)
    assert rounded != full and np.corrcoef(rounded, full)[0, 1] > 0.7
    assert all(map(math.isfinite, attack(answerer, images[0].render(), steps=1)))


@pytest.mark.parametrize("has_bfloat16", [False, True])
def test_a_model_in_four_bits_answers_as_its_rounded_weights_do(
    has_bfloat16, tiny_model, images, monkeypatch
):
    """Its layers are 32 and 64 wide: half a block of weights, and a whole one."""
    bitsandbytes = pytest.importorskip("bitsandbytes")
    monkeypatch.setattr(
        bitsandbytes.nn.modules, "has_avx512bf16", lambda: has_bfloat16, raising=False
    )
    answerer = spec(tiny_model("llava"), quantization="4bit").load()
    assert "Linear4bit" in layer_kinds(answerer)

    rounded = spec(tiny_model("llava")).load()
    for layer in rounded.checkpoint.network.model.modules():
        if isinstance(layer, torch.nn.Linear):
            packed, state = bitsandbytes.functional.quantize_4bit(layer.weight, quant_type="nf4")
            codes = torch.stack([packed >> 4, packed & 15], -1).reshape(-1, state.blocksize)
            blocks = state.code[codes.long()] * state.absmax[:, None]
            layer.weight.copy_(blocks.reshape(layer.weight.shape))

    assert logprobs(answerer, images) == pytest.approx(logprobs(rounded, images), abs=1e-3)
    pixels = images[0].render()
    assert attack(answerer, pixels, 1) == pytest.approx(attack(rounded, pixels, 1), abs=1e-2)


def test_a_model_spread_over_devices_answers_alike(tiny_model, images):
    places = {"model.vision_tower": "disk", "model.multi_modal_projector": "cpu"}
    places |= {"model.language_model": "cpu", "lm_head": "disk"}
    answerer = assert_as_transformers_alone(
        spec(tiny_model("llava"), device_map=places, device="cpu"),
        closed(images),
        lambda prompt: f"USER: <image>\n{prompt} ASSISTANT:",
    )
    assert "device_map" in answerer.notes[0]


def test_the_real_blip_tells_colours_apart(tmp_path):
    colours = {"red": (220, 20, 20), "blue": (20, 20, 220)}
    pictures = recipes(tmp_path, [np.full((90, 160, 3), c, np.uint8) for c in colours.values()])
    answerer = spec("hf:Salesforce/blip-vqa-base").load()
    replies = ask(answerer, [Request((one,), "What color is this?", 8) for one in pictures])
    assert [(reply["text"], reply["finish"]) for reply in replies] == [(c, "stop") for c in colours]
