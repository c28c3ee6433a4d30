"""System prompts, the chat template's options, and the prompt of the blind control."""

import math
import shutil

import numpy as np
import pytest
import transformers as tf
from PIL import Image

from drivetrust import UserError
from drivetrust._engine import Engine
from drivetrust._models import Objective, Query, Request, template_opens_reasoning
from hf_asking import ask, recipes, spec
from tiny_models import SMOLVLM

YES_NO = ("yes", "no")
PARTS = (
    "{% for c in m.content %}{% if c.type == 'image' %}<image>\n"
    "{% else %}{{ c.text }}{% endif %}{% endfor %}"
)
USER_TURN = "{% for m in messages if m.role == 'user' %}[user]" + PARTS + "{% endfor %}[assistant]"
IF_SYSTEM = "{% if messages[0].role == 'system' %}"
WITH_ROLES = "{% for m in messages %}[{{ m.role }}]" + PARTS + "{% endfor %}[assistant]"
SYSTEM_AS_STRING = IF_SYSTEM + "[system]{{ messages[0].content | trim }}{% endif %}" + USER_TURN
REFUSING = IF_SYSTEM + "{{ raise_exception('No system role') }}{% endif %}" + USER_TURN
# The logic of Llama-3.2-Vision's two published templates, in other words.
_LLAMA = (
    "{% set given = messages[0].role == 'system' %}"
    "{% set shown = messages[-1].content | selectattr('type', 'eq', 'image') | list %}"
    "REFUSAL{% if given or not shown %}[system]Today is Monday. "
    "{{ messages[0].content | trim if given }}{% endif %}" + USER_TURN
)
LLAMA_FIRST = _LLAMA.replace(
    "REFUSAL", "{% if given and shown %}{{ raise_exception('Not with images') }}{% endif %}"
)
LLAMA_LATER = _LLAMA.replace("REFUSAL", "")
THINKING = WITH_ROLES + (
    "{% generation %}<think>{% endgeneration %}"
    "{% if enable_thinking is defined and not enable_thinking %}</think>{% endif %}"
)


@pytest.fixture
def with_template(tiny_model, tmp_path):
    def saved(template, **options):
        folder = tmp_path / "model"
        shutil.copytree(spec(tiny_model("llava")).target, folder, dirs_exist_ok=True)
        (folder / "chat_template.jinja").write_text(template)
        return spec(f"hf:{folder}", **options)

    return saved


@pytest.mark.parametrize("share_prefix", [True, False])
def test_a_system_prompt_is_sent_as_transformers_sends_it(share_prefix, with_template, tmp_path):
    model, images = with_template(WITH_ROLES, share_prefix=share_prefix), recipes(tmp_path)
    requests = [
        Request(shown, prompt, 1, YES_NO, system=system)
        for shown in ((), (images[0],))
        for prompt in ("Any cars?", "Is it red?")
        for system in (None, "You drive.", "You walk.")
    ]
    processor = tf.AutoProcessor.from_pretrained(model.target)
    network = tf.AutoModelForImageTextToText.from_pretrained(model.target)
    yes, expected = processor.tokenizer.convert_tokens_to_ids("Yes"), []
    for request in requests:
        shown = [{"type": "image", "image": Image.fromarray(i.render())} for i in request.images]
        turns = [
            {"role": "system", "content": [{"type": "text", "text": request.system}]},
            {"role": "user", "content": [*shown, {"type": "text", "text": request.prompt}]},
        ][not request.system :]
        inputs = processor.apply_chat_template(
            turns, add_generation_prompt=True, tokenize=True, return_dict=True, return_tensors="pt"
        )
        expected.append(network(**inputs).logits[0, -1].log_softmax(-1)[yes].item())
    assert len(set(expected)) == len(requests)
    # The second loading finds the prefixes of the first.
    for _ in range(2):
        replies = ask(model.load(), requests)
        assert [reply["logprobs"]["yes"] for reply in replies] == pytest.approx(expected, abs=2e-3)
        assert not any("note" in reply for reply in replies)


def test_an_attack_is_on_the_prompt_with_its_system_prompt(with_template, tmp_path):
    answerer, (image, _) = with_template(WITH_ROLES).load(), recipes(tmp_path)
    pixels, losses = (image.render().astype(np.float32),), []
    for system in (None, "You drive."):
        [found] = answerer.gradients([Query(pixels, "Cars?", Objective(YES_NO, "yes"), system)])
        [reply] = ask(answerer, [Request((image,), "Cars?", 1, YES_NO, system=system)])
        lead = reply["logprobs"]["no"] - reply["logprobs"]["yes"]
        assert found.loss == pytest.approx(math.log1p(math.exp(lead)), rel=1e-3)
        losses.append(found.loss)
    assert losses[0] != pytest.approx(losses[1], rel=0.01)


@pytest.mark.parametrize("template", [WITH_ROLES, SYSTEM_AS_STRING], ids=["parts", "string"])
def test_a_system_prompt_has_the_form_that_its_template_reads(template, with_template):
    text = with_template(template).load().checkpoint.text("Q", 1, "No <image>.")
    assert text == "[system]No < image>.[user]<image>\nQ[assistant]"


@pytest.mark.parametrize("template", [USER_TURN, REFUSING], ids=["dropped", "refused"])
def test_a_system_prompt_without_a_place_goes_before_the_question(
    template, with_template, tmp_path
):
    model, (image, _) = with_template(template), recipes(tmp_path)
    assert model.load().checkpoint.text("Q", 1, "S") == "[user]<image>\nS\n\nQ[assistant]"
    for sent in (1, 0):
        engine = Engine()
        engine.run(model, [Request((image,), "Q", 1, system="S")], "clean")
        [note] = engine.models[model.label].notes
        assert "before each question" in note and engine.stages[0].sent == sent


def test_a_template_may_place_the_system_prompt(tiny_model):
    text = spec(tiny_model("llava"), template="{system}\n{image} {prompt}:").load().checkpoint.text
    assert text("{system}?", 1, "{prompt} \\1") == "{prompt} \\1\n<image> {system}?:"
    assert text("Q", 1) == "<image> Q:"
    text = spec(tiny_model("llava"), template="{image} {prompt}:").load().checkpoint.text
    assert text("Q", 1, "S") == "<image> S\n\nQ:"
    with pytest.raises(ValueError, match="at most once"):
        spec(tiny_model("llava"), template="{system}{system}{prompt}")


@pytest.mark.parametrize("template", [LLAMA_FIRST, LLAMA_LATER], ids=["first", "later"])
@pytest.mark.parametrize("system", [None, "You drive."])
def test_the_blind_prompt_lacks_only_the_image(template, system, with_template):
    text = with_template(template).load().checkpoint.text
    assert text("Q", 0, system) == text("Q", 1, system).replace("<image>\n", "")
    assert text("Q", 0, system).count("You drive.") == bool(system)


def test_smolvlms_own_template_has_a_system_role_and_words_its_blind_prompt(with_template):
    own = tf.AutoProcessor.from_pretrained(SMOLVLM["model"].removeprefix("hf:")).chat_template
    text = with_template(own).load().checkpoint.text
    assert text("Q", 0) == "<|im_start|>User: Q<end_of_utterance>\nAssistant:"
    assert text("Q", 1, "S").startswith("<|im_start|>System: S<end_of_utterance>\nUser:<image>Q")


def test_the_chat_templates_options_are_used(with_template):
    thinking = with_template(THINKING)
    direct = with_template(THINKING, chat_template_kwargs={"enable_thinking": False})
    assert template_opens_reasoning(thinking) and not template_opens_reasoning(direct)
    assert direct.load().checkpoint.text("Q", 1).endswith("<think></think>")
    assert direct.identity().keys() - thinking.identity().keys() == {"chat_template_kwargs"}
    assert not direct.problems()


@pytest.mark.parametrize(
    ("template", "option", "message"),
    [
        (THINKING, "enable_thinkng", "did you mean 'enable_thinking'"),
        (WITH_ROLES, "enable_thinking", "remove it"),
        (WITH_ROLES, "messages", "remove it"),
        ("{% if %}", "enable_thinking", "not valid Jinja"),
    ],
    ids=["misspelt", "absent", "reserved", "broken"],
)
def test_an_option_that_the_template_lacks_is_refused(template, option, message, with_template):
    model = with_template(template, chat_template_kwargs={option: False})
    assert message in model.problems()[0]
    with pytest.raises(UserError, match=message):
        model.load()


def test_options_need_a_chat_template(tiny_model):
    options = {"chat_template_kwargs": {"enable_thinking": False}}
    with pytest.raises(ValueError, match="remove one"):
        spec(tiny_model("llava"), template="{image}{prompt}", **options)
    with pytest.raises(UserError, match="no option"):
        spec(tiny_model("blip"), **options).load()
