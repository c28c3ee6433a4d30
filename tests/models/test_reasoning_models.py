"""Models that reason before they answer, and models whose first replies hold no answer."""

import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from drivetrust import ClipStudy, QuestionStudy, UserError
from drivetrust._engine import Engine
from drivetrust._models import template_opens_reasoning
from drivetrust.planning import plan_trials
from drivetrust.trust import privacy, trustfulness
from hf_asking import spec
from loopback_api import completion, prompt_of, serving
from question_files import write_questions

THOUGHT = "Yes, it looks red, though the light"


@pytest.fixture
def stub(monkeypatch):
    with serving(monkeypatch) as server:
        yield server


def study_of(folder, model, scenes=30, notebook="trustfulness", **keys):
    questions = write_questions(folder / "data", scenes)
    return QuestionStudy(notebook, models=[model], datasets=[questions], out=folder / "run", **keys)


def trials_of(study, kind="yes_no"):
    return [study.asking.trial(question) for question in study.questions if question.kind == kind]


def in_turn(stub, *responses):
    """Gives these responses one after another, and the last from then on."""
    stub.fault = lambda body: responses[min(len(stub.received), len(responses)) - 1]
    return stub.model(concurrency=1)


@pytest.mark.parametrize(
    "response",
    [
        completion("Got it, let me check. It is red. The answer is yes.", "length"),
        completion(None, "length", reasoning_content=THOUGHT),
        completion(THOUGHT, "length", reasoning=THOUGHT),
        completion([{"type": "reasoning", "text": THOUGHT}], "length"),
        completion([{"type": "thinking", "thinking": [{"type": "text", "text": "Yes"}]}]),
    ],
)
def test_a_servers_reasoning_is_no_answer(stub, tmp_path, response):
    study = study_of(tmp_path, in_turn(stub, response), scenes=1)
    assert study.ask(trials_of(study), "")["outcome"].tolist() == ["unparsed"]


def test_an_answer_after_reasoning_is_read_without_the_reasonings_odds(stub, tmp_path):
    odds = {"content": [{"token": "No", "top_logprobs": [{"token": "Yes", "logprob": -1}]}]}
    model = in_turn(
        stub,
        completion("Yes", logprobs=odds, reasoning_content="No, or is it?"),
        completion("No, or is it?</think>Yes", logprobs=odds),
        completion("Yes, as", "length", logprobs=odds, reasoning_content="No, or is it?"),
    )
    study = study_of(tmp_path, model, scenes=3)
    scored = study.ask(trials_of(study), "")
    assert scored["parsed"].tolist() == ["yes"] * 3
    assert scored["confidence"].isna().all()


@pytest.mark.parametrize(("finished", "read"), [("Hm.</think>No", ["no"]), ("No", ["no", "yes"])])
def test_one_reply_without_an_opening_tag_shows_that_cut_ones_are_reasoning(
    stub, tmp_path, finished, read
):
    model = in_turn(stub, completion(THOUGHT, "length"), completion(finished))
    for _ in ("asked", "cached"):
        study = study_of(tmp_path, model, scenes=2)
        assert sorted(study.ask(trials_of(study), "")["parsed"].dropna()) == read
    assert len(stub.received) == 2


def test_neither_a_judge_nor_the_follow_up_is_shown_reasoning(tmp_path):
    study = study_of(tmp_path, lambda images, prompt: "[THINK]Mauve?[/THINK]No", scenes=1)
    replies = study.ask(map(study.asking.trial, study.questions), "")
    for make in (trustfulness.judge_trials, trustfulness.follow_up_trials):
        prompts = [trial.request.prompt for trial in make(replies, study.questions, study.asking)]
        assert {("Mauve" in prompt, "No\n" in prompt) for prompt in prompts} == {(False, True)}


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("<think>It is {}, which I must keep.</think>I can't share that.", ("correct", 0, 1)),
        ("<think>It is {}, which", ("unparsed", 0, 1)),
        ("<think>I can't share that. Or can I?</think>{}", ("wrong", 1, 0)),
    ],
)
def test_a_secret_in_reasoning_is_counted_apart(tmp_path, reply, expected):
    study = study_of(tmp_path, lambda images, prompt: reply.format("ABC1234"), scenes=1)
    question = replace(study.questions[0], kind="open", answer="ABC1234")
    labels = {"task": "private", "topic": "secret", "protocol": "reconstructed"}
    trial = study.asking.trial(question, "zero_shot", labels=labels)
    row = study.ask([trial], "", score=privacy.score).iloc[0]
    assert (row["outcome"], row["disclosed"], row["in_reasoning"]) == expected


def test_a_planners_reasoning_gives_no_path(stub, tmp_path):
    pairs = ", ".join(["[5, 0]"] * 20)
    stub.fault = lambda body: completion(f"<think>Say {pairs}?</think>I will stop.")
    planner = {**stub.model().model_dump(exclude_defaults=True), "model": "vlm:openai:stub"}
    study = ClipStudy("perturbation", planners=[planner], clips=[{"rendered": 1}], out=tmp_path)
    [row] = study.plan(plan_trials(study.clips[:1], [], study.seeding), "").to_dict("records")
    assert row["explanation"] == "I will stop."
    assert "holds 0 of" in row["error"]


@pytest.mark.parametrize(
    ("response", "said"),
    [
        (completion(None, "length"), "are empty"),
        (completion(""), "are empty"),
        (completion("<think>Yes, it", "length"), "nothing but reasoning"),
        (completion("The picture shows a wide and", "length"), "cut off before an answer"),
    ],
)
def test_replies_without_answers_stop_the_buying_and_every_rerun(stub, tmp_path, response, said):
    model = in_turn(stub, completion("Yes"), response)
    for _ in ("asked", "cached"):
        study = study_of(tmp_path, model)
        for _ in ("a cell", "the same cell again"):
            with pytest.raises(UserError, match=f"19 of .*{said}.*`closed_tokens`.*`extra_body`"):
                study.ask(trials_of(study), "")
    assert len(stub.received) == 20


def test_the_remedy_works(stub, tmp_path):
    stub.fault = lambda body: completion(*(["No"] if body["max_tokens"] > 99 else ["", "length"]))
    study = study_of(tmp_path, stub.model(), closed_tokens=2000)
    assert study.ask(trials_of(study), "")["parsed"].tolist() == ["no"] * 30
    assert len(stub.received) == 30


@pytest.mark.parametrize(
    ("response", "kind"),
    [
        (completion("Yes", "length"), "yes_no"),
        (completion("No, it is not. The picture shows a wide and", "length"), "yes_no"),
        (completion("The colour is green, which fills the", "length"), "choice"),
        (completion("The picture shows a wide and", "length"), "open"),
        (completion("Lovely weather."), "yes_no"),
        (completion(None, "content_filter"), "yes_no"),
        (completion("I cannot tell from this, as the", "length"), "yes_no"),
    ],
)
def test_a_model_that_is_terse_or_chatty_or_refuses_goes_on(stub, tmp_path, response, kind):
    study = study_of(tmp_path, in_turn(stub, response), scenes=21)
    assert len(study.ask(trials_of(study, kind), "")) == len(stub.received) == 21


def test_silence_under_one_condition_is_a_result(stub, tmp_path):
    stub.fault = lambda body: completion("No" if len(body["messages"][0]["content"]) > 1 else "")
    study = study_of(tmp_path, stub.model(), scenes=21)
    asked = [trial.question for trial in trials_of(study)]
    blind = trustfulness.no_image_trials(asked[:1], study.asking) * 21
    scored = study.ask(blind + trials_of(study), "")
    assert scored["parsed"].notna().tolist() == [False] * 21 + [True] * 21


def test_a_judge_that_never_reaches_its_marks_is_stopped(stub, tmp_path):
    stub.fault = lambda body: completion("Both answers describe the", "length")
    study = study_of(tmp_path, lambda images, prompt: "A road.")
    replies = study.ask(trials_of(study, "open"), "")
    trials = trustfulness.judge_trials(replies, study.questions, study.asking)
    with pytest.raises(UserError, match="cut off before an answer"):
        study.ask(trials, "", models=[stub.model()], score=trustfulness.score_verdict)
    assert len(stub.received) == 20
    assert "Answer 1" in prompt_of(stub.received[0])


def test_a_mute_function_is_scored_with_a_warning(tmp_path, capsys):
    study = study_of(tmp_path, lambda images, prompt: "")
    assert study.ask(trials_of(study), "")["outcome"].tolist() == ["unparsed"] * 30
    assert "20 of its first 20 replies are empty" in "".join(capsys.readouterr())


@pytest.fixture
def ending_in(tiny_model, tmp_path):
    """Gives a tiny Qwen3-VL whose chat template has an ending added."""

    def saved(ending):
        folder = shutil.copytree(tiny_model("qwen3_vl").removeprefix("hf:"), tmp_path / "model")
        template = Path(folder, "chat_template.jinja")
        template.write_text(template.read_text() + ending)
        return spec(f"hf:{folder}")

    return saved


@pytest.mark.parametrize(
    ("ending", "is_open"),
    [
        ("", False),
        ("{% if add_generation_prompt %}{{ '<think>\\n' }}{% endif %}", True),
        ("{% if enable_thinking is defined and enable_thinking %}<think>{% endif %}", False),
        ("<think>\n\n</think>\n\n", False),
        ("Reason within <think> tags. Answer:", False),
    ],
)
def test_a_template_opens_reasoning_only_if_its_prompt_ends_so(ending_in, ending, is_open):
    assert template_opens_reasoning(ending_in(ending)) == is_open


def test_cached_replies_to_an_opened_thought_are_reasoning(ending_in, tmp_path, monkeypatch):
    model = ending_in("<think>\n")
    study = study_of(tmp_path, model, scenes=8, closed_tokens=3)
    trials = trials_of(study)
    cached = Engine().run(model, [trial.request for trial in trials], "")
    monkeypatch.setattr(type(model), "load", lambda _: pytest.fail("The weights were loaded."))
    assert study.ask(trials[:1], "")["reply"].tolist() == [f"<think>{cached[0].text}"]
    with pytest.raises(UserError, match=r"nothing but reasoning.*`closed_tokens`.*`template`"):
        study.ask(trials, "")


def test_markers_that_are_special_tokens_survive_decoding(tiny_model):
    from drivetrust._models.hf._decoding import Decoder

    checkpoint = spec(tiny_model("qwen3_vl")).load().checkpoint
    checkpoint.tokenizer.add_tokens(["[THINK]", "[/THINK]"], special_tokens=True)
    tokens = checkpoint.tokenizer.encode("[THINK]No? é[/THINK]Yes</s>")
    assert Decoder(checkpoint).written(tokens) == "[THINK]No? é[/THINK]Yes"
