"""Gradients against each architecture's own processor and its ordinary replies."""

import functools
from dataclasses import replace
from unittest import mock

import numpy as np
import pytest
import torch
import transformers as tf
from PIL import Image
from scipy.special import logsumexp

from drivetrust import UserError
from drivetrust._data import Question
from drivetrust._engine import Engine
from drivetrust._imaging import ImageFile
from drivetrust._models import HfSpec, Objective, Query
from drivetrust._models.hf._gradients import differentiable_inputs, smooth_pixels
from drivetrust.trust import Asking, safety
from drivetrust.trust.safety import AttackJob
from tiny_models import BUILDERS, SMOLVLM, VISION, byte_tokenizer, chat_template, text_config

YES = Objective(("yes", "no"), "yes")


def _idefics3(tiled):
    tokenizer = byte_tokenizer()
    sizes = {"size": {"longest_edge": 56}, "max_image_size": {"longest_edge": 28}}
    processor = tf.Idefics3Processor(
        tf.Idefics3ImageProcessor(**sizes, do_image_splitting=tiled),
        tokenizer,
        image_seq_len=1,
        chat_template=chat_template("<image>"),
    )
    config = tf.Idefics3Config(
        vision_config=VISION,
        text_config={"model_type": "llama", **text_config(tokenizer)},
        image_token_id=processor.image_token_id,
        pad_token_id=tokenizer.pad_token_id,
    )
    return processor, config


MORE_BUILDERS = {
    "idefics3_one_tile": lambda: _idefics3(tiled=False),
    "idefics3_tiled": lambda: _idefics3(tiled=True),
}
ARCHITECTURES = [name for name in {**BUILDERS, **MORE_BUILDERS} if name != "windowed"]


@pytest.fixture(scope="module")
def spec_of(tiny_model, tmp_path_factory):
    @functools.cache
    def spec(architecture):
        if architecture in BUILDERS:
            return HfSpec(model=tiny_model(architecture), device="cpu")
        folder = tmp_path_factory.mktemp(architecture)
        processor, config = MORE_BUILDERS[architecture]()
        torch.manual_seed(0)
        tf.AutoModelForImageTextToText.from_config(config).save_pretrained(folder)
        processor.save_pretrained(folder)
        return HfSpec(model=f"hf:{folder}", device="cpu")

    return spec


def picture(seed, width=96, height=54):
    coarse = np.random.default_rng(seed).integers(40, 216, (6, 8, 3), dtype=np.uint8)
    return np.array(Image.fromarray(coarse).resize((width, height)))


def question_about(pixels, folder, text="Clear?"):
    Image.fromarray(pixels).save(folder / "a.png")
    image = ImageFile(folder / "a.png", "a.png")
    return Question("q", "d", "yes_no", text, text, {}, "yes", (image,), "s", "scene")


def ordinary_loss(model, question, images=None):
    request = replace(Asking().trial(question, images=images).request, max_tokens=1)
    [[(_, reply)]] = model.answer([request], None)
    return logsumexp(list(reply["logprobs"].values())) - reply["logprobs"][question.answer]


def query_of(pixels, question, objective=YES):
    return Query((pixels.astype(np.float32),), Asking().trial(question).request.prompt, objective)


def assert_preprocessing_agrees(checkpoint, pixels, mean_levels):
    texts = [checkpoint.text("Clear?", 1)]
    image = torch.tensor(pixels, dtype=torch.float32, requires_grad=True)
    smooth = smooth_pixels(checkpoint, texts, [[image]])["pixel_values"].detach()
    own = checkpoint.inputs(texts, [[pixels]])["pixel_values"]
    level = 1 / 255 / min(checkpoint.processor.image_processor.image_std)
    assert (smooth - own).abs().mean() < mean_levels * level


def central_difference(model, query, direction, step=0.02):
    """A step this small would be rounded away, so it is added after the rounding."""
    texts = [model.checkpoint.text(query.prompt, 1)]
    images = (torch.tensor(query.images[0] + d * direction, requires_grad=True) for d in (0, 1))
    start, end = (smooth_pixels(model.checkpoint, texts, [[i]])["pixel_values"] for i in images)

    def loss(distance):
        def moved(*given):
            inputs = differentiable_inputs(*given)
            inputs["pixel_values"] = inputs["pixel_values"] + distance * (end - start).detach()
            return inputs

        with mock.patch("drivetrust._models.hf._gradients.differentiable_inputs", moved):
            return model.gradients([query])[0].loss

    return (loss(step) - loss(-step)) / (2 * step)


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_loss_and_slope_are_those_of_the_ordinary_path(spec_of, architecture, tmp_path):
    model, pixels = spec_of(architecture).load(), picture(0)
    assert_preprocessing_agrees(model.checkpoint, pixels, mean_levels=0.5)
    question = question_about(pixels, tmp_path)
    query = query_of(pixels, question)
    other = Query(
        (picture(1, 40, 70).astype(np.float32),), "Is it red?", replace(YES, opening="A:")
    )
    alone = [*model.gradients([query]), *model.gradients([other])]
    assert alone[0].loss == pytest.approx(ordinary_loss(model, question), rel=1e-3, abs=1e-5)

    [slope] = alone[0].images
    measured = central_difference(model, query, np.sign(slope))
    assert measured == pytest.approx(np.abs(slope).sum(), rel=0.05)

    together = alone if architecture == "blip" else model.gradients([query, other])
    for batched, single in zip(together, alone, strict=True):
        assert batched.loss == pytest.approx(single.loss, rel=1e-3, abs=1e-5)
        difference = np.abs(batched.images[0] - single.images[0]).max()
        assert difference < 0.01 * np.abs(single.images[0]).max()
    assert all(
        w.grad is None and not w.requires_grad for w in model.checkpoint.network.parameters()
    )


def test_the_loss_is_read_after_the_opening_of_the_reply(spec_of):
    model, pixels = spec_of("llava").load(), picture(0)
    objective = Objective(("A", "B"), "A", "margin", opening=" So:")
    [found] = model.gradients([Query((pixels.astype(np.float32),), "Which?", objective)])
    checkpoint = model.checkpoint
    inputs = checkpoint.inputs([checkpoint.text("Which?", 1) + " So:"], [[pixels]])
    logits = checkpoint.network(**inputs).logits[0, -1]
    a, b = checkpoint.tokenizer.convert_tokens_to_ids(["A", "B"])
    assert found.loss == pytest.approx(float(logits[b] - logits[a]), abs=1e-4)


def test_a_letter_chosen_by_likelihood_is_attacked_where_it_is_read(spec_of, tmp_path):
    model = spec_of("llava").model_copy(update={"answers": "likelihood"}).load()
    options = {"A": "bus", "B": "car"}
    choice = replace(
        question_about(picture(0), tmp_path), kind="choice", options=options, answer="A"
    )
    [found] = model.gradients([query_of(picture(0), choice, Objective(("A", "B"), "A"))])
    assert found.loss == pytest.approx(ordinary_loss(model, choice), rel=1e-3, abs=1e-5)


def test_only_wanted_slopes_are_computed_for_any_number_of_images(spec_of):
    model = spec_of("llava").load()
    images = tuple(picture(seed, 30 + seed, 20).astype(np.float32) for seed in (0, 1))
    done, wanted = model.gradients([Query(images, "?", replace(YES, enough=e)) for e in (-1, 99)])
    assert done.images is None
    assert [slope.shape for slope in wanted.images] == [image.shape for image in images]
    with pytest.raises(UserError, match="no single token"):
        model.gradients([Query(images, "?", Objective(("yes", "perhaps"), "yes"))])


def test_a_slope_of_zero_fails_instead_of_passing_for_robustness(spec_of):
    beyond_the_window = Query((picture(0).astype(np.float32),), "Is it red? " * 9, YES)
    with pytest.raises(FloatingPointError, match="zero"):
        spec_of("windowed").load().gradients([beyond_the_window])


def test_a_processor_without_torch_gives_way_to_its_twin_or_is_refused(spec_of):
    model = spec_of("llava").load()
    processor = model.checkpoint.processor
    processor.image_processor = tf.CLIPImageProcessorPil.from_dict(
        processor.image_processor.to_dict()
    )
    assert_preprocessing_agrees(model.checkpoint, picture(0), mean_levels=0.5)
    processor.image_processor = type("Custom", (tf.CLIPImageProcessorPil,), {})()
    with pytest.raises(UserError, match="not written in torch"):
        smooth_pixels(model.checkpoint, ["<image>"], [[torch.zeros(4, 4, 3)]])


@pytest.mark.parametrize("tiled", [False, True])
def test_smolvlms_own_processor_on_a_real_frame(spec_of, shared_data, tiled):
    checkpoint = spec_of("llava").load().checkpoint
    name = SMOLVLM["model"].removeprefix("hf:")
    checkpoint.processor = tf.AutoProcessor.from_pretrained(name, do_image_splitting=tiled)
    frame = min((shared_data / "nuscenes" / "samples" / "CAM_FRONT").iterdir())
    assert_preprocessing_agrees(checkpoint, ImageFile(frame, "frame").load(), mean_levels=0.5)


needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU and --gpu")


@pytest.mark.parametrize(
    ("device", "dtype"),
    [
        ("cpu", "float32"),
        ("cpu", "bfloat16"),
        *(pytest.param("cuda", d, marks=needs_cuda) for d in ("float32", "bfloat16", "float16")),
    ],
)
def test_stored_attacks_raise_the_loss_more_than_noise(spec_of, tmp_path, device, dtype):
    spec = spec_of("llava_next").model_copy(update={"device": device, "dtype": dtype})
    pixels = picture(0)
    question = question_about(pixels, tmp_path)
    attacks = safety.white_box_attacks(["pgd", "bim"], max_steps=5)
    jobs = [AttackJob(question, attack) for attack in attacks]
    results = Engine().run(spec, jobs, "attack")
    trials = safety.attacked_trials([question], jobs, results, attacks, Asking(), task="")
    model = spec.load()
    pgd, bim, *noises = (ordinary_loss(model, question, trial.request.images) for trial in trials)
    assert min(pgd, bim) > max(ordinary_loss(model, question), *noises)
    for attack, found in zip(attacks, results, strict=True):
        assert 0 < np.abs(found.images[0].render().astype(int) - pixels).max() <= attack.budget
