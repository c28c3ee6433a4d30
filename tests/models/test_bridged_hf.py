import sys

import numpy as np
import pytest
from PIL import Image

from drivetrust._engine import Engine
from drivetrust._imaging import ImageFile, ImageRecipe
from drivetrust._models import ANSWERERS, Request, parse_model


@pytest.mark.parametrize("answers", ["generate", "likelihood"])
def test_a_checkpoint_replies_as_it_does_in_our_process(tiny_model, tmp_path, answers):
    pixels = np.random.default_rng(0).integers(0, 256, (48, 64, 3), np.uint8)
    Image.fromarray(pixels).save(tmp_path / "frame.png")
    image = ImageRecipe(ImageFile(tmp_path / "frame.png", "frame.png"))
    requests = [
        Request((image,), "Is there a car?", 5, ("A", "B")),
        Request((image, image), "What does <image> mean?", 3),
        Request((), "Is it raining?", 2, ("A", "B")),
    ]
    engine, entry = Engine(), {"model": tiny_model("llava"), "answers": answers}
    here, there = (
        engine.run(parse_model(entry | keys, ANSWERERS), requests, "test")
        for keys in ({}, {"interpreter": sys.executable})
    )
    engine.unload()
    assert engine.stages[-1].sent == 3
    for local, remote in zip(here, there, strict=True):
        assert (remote.text, remote.finish) == (local.text, local.finish)
        assert remote.prompt_tokens == local.prompt_tokens
        assert remote.logprobs == pytest.approx(local.logprobs, abs=1e-4)


@pytest.mark.parametrize("has_role", [True, False])
def test_a_system_prompt_goes_into_its_role_or_else_before_the_question(tiny_model, has_role):
    from drivetrust._models.bridge.child._hf import Answerer

    turns = "messages" if has_role else "messages if m.role != 'system'"
    template = f"{{% for m in {turns} %}}{{{{ m.role + mark + m.content[-1].text }}}}{{% endfor %}}"
    child = Answerer(
        *(tiny_model("llava").removeprefix("hf:"), None, "cpu", "float32"),
        *({"chat_template": template}, False, 0, 1, "generate", {"mark": ": "}),
    )
    reply = child.answer([], "Is it red?", 1, {}, 0, system="Drive.")
    expected = "system: Drive.user: Is it red?" if has_role else "user: Drive.\n\nIs it red?"
    assert reply["prompt_tokens"] == len(child._tokenizer.encode(expected))
    assert ("note" in reply) != has_role


def test_llamas_blind_prompt_gains_no_system_message(tiny_model):
    from drivetrust._models.bridge.child._hf import Answerer

    template = "{% set c = messages[0].content %}{{ ('IMAGE' if c[1] else 'system') + c[-1].text }}"
    child = Answerer(
        *(tiny_model("mllama").removeprefix("hf:"), None, "cpu", "float32"),
        *({}, False, 0, 1, "generate", {}),
    )
    child._processor.chat_template = template.replace("IMAGE", child._image_token)
    [tokens] = child._inputs([], "Is it red?", [])["input_ids"]
    assert child._tokenizer.decode(tokens, skip_special_tokens=True) == "Is it red?"


def test_the_odds_are_read_where_a_candidate_is_first_written(tiny_model, monkeypatch):
    from drivetrust._models.bridge.child._hf import Answerer

    folder = tiny_model("llava").removeprefix("hf:")
    child = Answerer(folder, None, "cpu", "float32", {}, False, 0, 1, "generate", {})
    script, generate = [child._single_tokens([text])[0] for text in "CB"], child._network.generate
    outputs = []

    def scripted(**inputs):
        start = inputs["input_ids"].shape[1]
        outputs.append(
            generate(**inputs, prefix_allowed_tokens_fn=lambda _, ids: [script[len(ids) - start]])
        )
        return outputs[0]

    monkeypatch.setattr(child._network, "generate", scripted)
    reply = child.answer([], "Which?", 2, {"A": ["A"], "B": ["B"]}, 0)
    second = outputs[0].logits[1][0].log_softmax(-1)
    assert reply["logprobs"]["B"] == pytest.approx(second[script[1]].item())


def test_a_key_that_does_not_cross_is_refused():
    with pytest.raises(ValueError, match="`share_prefix` does not work with `interpreter`"):
        parse_model({"model": "hf:a/b", "interpreter": "env", "share_prefix": False}, ANSWERERS)
