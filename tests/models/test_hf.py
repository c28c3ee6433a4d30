import json
import math
import shutil

import pytest
import torch
import transformers
from PIL import Image

from drivetrust import UserError
from drivetrust._models import Failure, Objective, Query, Request
from drivetrust._models.hf._sharing import SHARING_ARCHITECTURES
from hf_asking import PROMPTS, ask, recipes, spec
from tiny_models import SMOLVLM, save_tiny_model

ANSWERS = ("yes", "Yes", "YES", "no", "No", "NO")


@pytest.fixture
def images(tmp_path):
    return recipes(tmp_path)


def plain_loop(model, requests, **tiling):
    """transformers alone, as its documentation shows: text, token count and first logits."""
    processor = transformers.AutoProcessor.from_pretrained(model.target, **model.processor)
    network = transformers.AutoModelForImageTextToText.from_pretrained(
        model.target, dtype=torch.float32
    )
    for request in requests:
        content = [{"type": "image", "image": Image.fromarray(i.render())} for i in request.images]
        inputs = processor.apply_chat_template(
            [{"role": "user", "content": [*content, {"type": "text", "text": request.prompt}]}],
            add_generation_prompt=True,
            tokenize=True,
            return_dict=True,
            return_tensors="pt",
            processor_kwargs=tiling,
        )
        output = network.generate(
            **inputs,
            max_new_tokens=request.max_tokens,
            do_sample=False,
            output_logits=True,
            return_dict_in_generate=True,
        )
        tokens = output.sequences[0, inputs["input_ids"].shape[1] :]
        spelt = [
            processor.tokenizer.encode(s + w, add_special_tokens=False)
            for s in ("", " ")
            for w in ("yes", "Yes", "YES")
        ]
        answers = [n for n, t in enumerate(tokens) if processor.decode(t).strip() in ANSWERS]
        chances = output.logits[answers[0] if answers else 0][0].softmax(-1)
        yes = sum(chances[ids[0]].item() for ids in spelt if len(ids) == 1)
        yield processor.decode(tokens, skip_special_tokens=True), len(tokens), math.log(yes)


def assert_equal_to_plain_loop(replies, expected):
    for reply, (text, count, yes) in zip(replies, expected, strict=True):
        assert (reply["text"], reply["reply_tokens"]) == (text, count)
        assert reply["logprobs"]["yes"] == pytest.approx(yes, abs=2e-3)


def mixed_requests(images):
    shown = [(), images[:1], images[1:], images]
    return [Request(tuple(own), p, 6, ("yes", "no")) for own in shown for p in PROMPTS]


@pytest.mark.parametrize(
    "architecture", [*sorted(SHARING_ARCHITECTURES - {"idefics3", "smolvlm"}), "internvl_qwen3"]
)
def test_the_fast_path_equals_a_plain_loop(architecture, tiny_model, images):
    model, requests = spec(tiny_model(architecture)), mixed_requests(images)
    expected = list(plain_loop(model, requests))
    assert len({text for text, _, _ in expected}) > len(requests) / 2
    answerer = model.load()
    assert not answerer.notes
    assert_equal_to_plain_loop(ask(answerer, requests), expected)
    # Now from the stored prefixes, and in other batches.
    assert_equal_to_plain_loop(ask(answerer, requests, batch_size=3), expected)


@pytest.mark.parametrize("name", ["SmolVLM-256M-Instruct", "SmolVLM2-500M-Video-Instruct"])
def test_the_fast_path_equals_a_plain_loop_on_real_weights(name, images):
    model = spec({**SMOLVLM, "model": f"hf:HuggingFaceTB/{name}"})
    requests = [Request((images[0],), prompt, 8, ("yes", "no")) for prompt in PROMPTS[:2]]
    if "256M" in name:
        requests[1] = Request(tuple(images), PROMPTS[1], 8, ("yes", "no"))
        requests.append(Request((images[0],), PROMPTS[2], 8, ("yes", "no")))
    answerer = model.load()
    assert not answerer.notes
    assert_equal_to_plain_loop(ask(answerer, requests), plain_loop(model, requests))


@pytest.mark.parametrize("order", [1, -1])
def test_a_windowed_model_falls_back_to_left_padded_batches(order, tiny_model, images):
    model, requests = spec(tiny_model("windowed")), mixed_requests(images)[::order]
    answerer = model.load()
    assert "plain batches" in answerer.notes[0]
    assert_equal_to_plain_loop(ask(answerer, requests), plain_loop(model, requests))


def with_text_config(model, folder, **changes):
    shutil.copytree(spec(model).target, folder)
    config = json.loads((folder / "config.json").read_text())
    config["text_config"].update(changes)
    (folder / "config.json").write_text(json.dumps(config))
    return spec(f"hf:{folder}")


def test_gemmas_window_may_be_shorter_than_an_image(tiny_model, images, tmp_path):
    model = with_text_config(tiny_model("gemma3"), tmp_path / "model", sliding_window=3)
    answerer, requests = model.load(), mixed_requests(images)[::2]
    assert_equal_to_plain_loop(ask(answerer, requests), plain_loop(model, requests))
    assert not answerer.notes


def test_a_text_that_outgrows_dynamic_positions_runs_alone(tiny_model, images, tmp_path):
    model = with_text_config(tiny_model("internvl"), tmp_path / "m", max_position_embeddings=100)
    requests = [Request((i,), p, 6, ("yes", "no")) for i, p in zip(images, PROMPTS, strict=False)]
    answerer = model.load()
    replies = ask(answerer, requests)
    assert replies[0]["prompt_tokens"] < 100 < replies[1]["prompt_tokens"]
    assert_equal_to_plain_loop(replies, plain_loop(model, requests))
    assert "outgrow" in answerer.notes[0]


PAN_AND_SCAN = {"do_pan_and_scan": True, "pan_and_scan_min_crop_size": 32}


@pytest.mark.parametrize(
    ("architecture", "tiling"), [("internvl", {"crop_to_patches": False}), ("gemma3", PAN_AND_SCAN)]
)
def test_tiling_follows_the_processors_options(architecture, tiling, tiny_model, images):
    usual, model = (spec(tiny_model(architecture), processor=given) for given in ({}, tiling))
    requests = [Request((image,), "Any cars?", 4, ("yes", "no")) for image in images]
    answerer = model.load()
    replies = ask(answerer, requests)
    assert not answerer.notes
    assert_equal_to_plain_loop(replies, plain_loop(usual, requests, **tiling))
    assert replies[0]["prompt_tokens"] != ask(usual.load(), requests)[0]["prompt_tokens"]
    pixels = images[0].render().astype("float32")
    [found] = answerer.gradients([Query((pixels,), "Any cars?", Objective(("yes", "no"), "yes"))])
    assert found.images[0].any()
    assert model.identity()["tiling"] == tiling and "tiling" not in usual.identity()


def test_a_checkpoint_that_was_saved_without_its_processor_takes_anothers(
    tiny_model, images, tmp_path
):
    whole = spec(tiny_model("llava"))
    bare = tmp_path / "bare"
    whole.processor_and_network()[1].save_pretrained(bare)
    with pytest.raises(UserError, match=r"saved without its processor.*`processor_from`"):
        spec(f"hf:{bare}").load()
    requests = [Request((images[0],), "Any cars?", 4)]
    mended = spec(f"hf:{bare}", processor_from=whole.target)
    assert ask(mended.load(), requests) == ask(whole.load(), requests)


def test_samples_depend_on_the_seed_and_not_on_the_batch_or_path(tiny_model, images):
    requests = [Request((images[0],), "Describe.", 8, seed=seed) for seed in (1, 2, 3, 1)]
    sampling = {"temperature": 2.0, "top_p": 0.95}
    fast = spec(tiny_model("llava"), **sampling).load()
    plain = spec(tiny_model("llava"), **sampling, share_prefix=False).load()
    texts = [reply["text"] for reply in ask(fast, requests)]
    assert len(set(texts)) == 3
    assert [reply["text"] for reply in ask(fast, requests, batch_size=1)] == texts
    assert [reply["text"] for reply in ask(plain, requests)] == texts


def test_likelihood_answers_with_the_likeliest_candidate(tiny_model, images):
    model = spec(tiny_model("llava"), answers="likelihood")
    (reply,) = ask(model.load(), [Request((images[0],), "Which?", 8, ("A", "B", "C"))])
    assert reply["logprobs"][reply["text"]] == max(reply["logprobs"].values())
    assert (reply["finish"], reply["reply_tokens"]) == ("likelihood", 1)
    assert "likelihood" in model.label
    assert model.identity() != spec(tiny_model("llava")).identity()


@pytest.mark.parametrize("share_prefix", [True, False])
def test_a_bad_trial_fails_alone_and_control_tokens_stay_text(share_prefix, tiny_model, images):
    images[1].source.path.write_bytes(b"not a picture")
    requests = [Request((image,), "Is <image> a </s>?", 2) for image in images]
    good, bad = ask(spec(tiny_model("llava"), share_prefix=share_prefix).load(), requests)
    assert good["finish"] == "length"
    assert isinstance(bad, Failure) and "1.png" in bad.error


def test_running_out_of_memory_halves_the_batch(tiny_model, images):
    answerer = spec(tiny_model("llava")).load()
    requests = [Request((images[0],), f"{number} cars?", 3) for number in range(8)]
    expected = [reply["text"] for reply in ask(answerer, requests)]

    def small_memory(_module, inputs):
        if inputs[0].shape[1] > 2:
            raise torch.OutOfMemoryError("out of memory")

    answerer.checkpoint.network.lm_head.register_forward_pre_hook(small_memory)
    assert [reply["text"] for reply in ask(answerer, requests)] == expected
    assert "batches of 2" in answerer.notes[-1]


def test_identity_follows_weights_and_settings_but_not_the_folder(tmp_path):
    folder = save_tiny_model("llava", tmp_path / "a")
    identity = spec(f"hf:{folder}").identity()
    assert spec(f"hf:{shutil.copytree(folder, tmp_path / 'b')}", name="b").identity() == identity
    for change in ({"dtype": "float16"}, {"temperature": 1}, {"processor": {"do_resize": False}}):
        assert spec(f"hf:{folder}", **change).identity() != identity
    save_tiny_model("llava", folder, seed=1)
    assert spec(f"hf:{folder}").identity() != identity


def test_remote_code_does_not_run_unasked(tmp_path):
    folder = save_tiny_model("llava", tmp_path / "custom")
    config = json.loads((folder / "config.json").read_text())
    config.update(model_type="custom", auto_map={"AutoConfig": "own.Config"})
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    with pytest.raises(UserError, match="trust_remote_code: true"):
        spec(f"hf:{folder}").load()
    assert not (tmp_path / "ran").exists()


def test_a_misspelt_processor_option_is_refused(tiny_model):
    with pytest.raises(UserError, match="did you mean 'do_resize'"):
        spec(tiny_model("llava"), processor={"do_resise": False}).load()
