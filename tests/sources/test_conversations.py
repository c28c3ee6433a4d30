"""LLaVA's, ShareGPT's and TRL's conversations as questions."""

import json
from contextlib import suppress

import datasets
import pandas as pd
import pytest
from hypothesis import given, settings, strategies as st
from PIL import Image

from drivetrust import QuestionStudy, UserError
from drivetrust._sources import question_source, read_questions

OPTIONS = "What is ahead?\nA. car\nB. bus"


def turns(*texts):
    return [{"from": ("human", "gpt")[n % 2], "value": text} for n, text in enumerate(texts)]


def questions_of(data, **keys):
    return question_source({"questions": data, **keys}).read(0).questions


def names(question):
    return [image.name for image in question.images]


@pytest.mark.parametrize(
    ("prompt", "reply", "text", "answer"),
    [
        ("<image>\nIs it red?", "Yes", "Is it red?", "yes"),
        ("Is it red?\n<image>", "No.", "Is it red?", "no"),
        ("Look at <image> now. Is it red?", "No", "Look at now. Is it red?", "no"),
        (
            "Is it red?\nAnswer the question using a single word or phrase.",
            "No",
            "Is it red?",
            "no",
        ),
        ("Is it red? Please answer yes or no.", "No, it is green.", "Is it red?", "no"),
        (f"{OPTIONS}\nAnswer with the option's letter from the given choices.", "B", OPTIONS, "B"),
        ("Is it red?\nAnswer\xa0yes\xa0or\xa0no.", "No", "Is it red?", "no"),
        (OPTIONS, "B. bus", OPTIONS, "B"),
        (OPTIONS, "The answer is (B).", OPTIONS, "B"),
        (OPTIONS, "<think>A car? No.</think>\n<answer>B</answer>", OPTIONS, "B"),
        # These are open, or the sentence is part of the question.
        ("What is it?\nAnswer with a single word.", "Bus", None, "Bus"),
        ("Is it safe, and why?", "No, a child is there.", None, "No, a child is there."),
        ("Is anyone there?", "No one but a child.", None, "No one but a child."),
        ("Is it red? Answer in French.", "Yes", None, "yes"),
    ],
)
def test_a_prompt_and_its_reply_become_a_question_and_its_answer(prompt, reply, text, answer):
    [question] = questions_of([{"image": "a.png", "conversations": turns(prompt, reply)}])
    assert (question.text, question.answer) == (text or prompt, answer)


def test_each_exchange_is_a_question_about_the_images_shown_so_far():
    exchanges = turns("<image>Is it red?", "Yes", "And big?", "No", "<image>Is this one?", "No")
    found = questions_of([{"id": 7, "images": ["a.png", "b.png"], "conversations": exchanges}])
    assert list(map(names, found)) == [["a.png"], ["a.png"], ["a.png", "b.png"]]
    assert [(q.source_id, q.columns["turn"], bool(q.flags)) for q in found] == [
        ("7#1", "1", False),
        ("7#2", "2", True),
        ("7#3", "3", True),
    ]


def parts(*content):
    asked = {"role": "user", "content": [*content, {"type": "text", "text": "Is it red?"}]}
    return [asked, {"role": "assistant", "content": [{"type": "text", "text": "Yes"}]}]


BOTH = ["a.png", "b.png"]
LAYOUTS = [
    {"image": BOTH, "conversations": turns("<image><image>Is it red?", "Yes")},
    {"image": BOTH, "conversations": turns("<image>\nIs it red?", "Yes")},
    {"image": BOTH, "conversations": json.dumps(turns("Is it red?", "Yes"))},
    {"video": BOTH, "conversations": turns("<video>\nIs it red?", "Yes")},
    {"image": BOTH, "conversations": {"from": ["human", "gpt"], "value": ["Is it red?", "Yes"]}},
    {"image": BOTH, "conversation": [{"user": "Is it red?", "assistant": "Yes"}]},
    {"conversations": turns("Picture 1: <img>a.png</img>\n<img>b.png</img>\nIs it red?", "Yes")},
    {"images": BOTH, "messages": parts({"type": "image"}, {"type": "image"})},
    {"images": BOTH, "messages": parts(*({"type": "image", "image": name} for name in BOTH))},
    {"messages": parts(*({"type": "image", "image": f"file://{name}"} for name in BOTH))},
    {"messages": parts(*({"type": "image_url", "image_url": {"url": name}} for name in BOTH))},
    {"messages": parts({"type": "video", "video": BOTH})},
]


@pytest.mark.parametrize("row", LAYOUTS)
def test_every_layout_gives_the_same_question_from_a_file_and_from_memory(row, tmp_path):
    (tmp_path / "a.jsonl").write_text(json.dumps(row))
    pd.DataFrame([row]).to_csv(tmp_path / "a.csv", index=False)
    for data in (*tmp_path.glob("a.*"), pd.DataFrame([row]), datasets.Dataset.from_list([row])):
        [question] = questions_of(data)
        assert (question.text, question.answer, names(question)) == ("Is it red?", "yes", BOTH)
        assert question.columns == {}


def test_a_prompt_and_a_completion_are_one_conversation_with_pictures_inside():
    prompt, completion = parts({"type": "image", "image": Image.new("RGB", (4, 4), "red")})
    rows = [{"prompt": [prompt], "completion": [completion]}]
    [question] = questions_of(rows, columns={"conversations": ["prompt", "completion"]})
    assert (question.answer, list(question.images[0].load()[0, 0])) == ("yes", [255, 0, 0])


def test_a_bad_turn_is_named_and_the_others_are_kept(tmp_path):
    rows = [
        {"image": "a.png", "conversations": turns("Is it red?", "Yes", OPTIONS, "C", "Is it big?")},
        {"conversations": turns("Is it red?", "Yes")},
        {"image": "a.png", "conversations": "Is it red? Yes."},
        {"image": "a.png", "conversations": turns("Is it red?", "Yes")[1:]},
        {"image": "a.png", "conversations": [{"from": "Driver", "value": "Is it red?"}]},
    ]
    (tmp_path / "a.json").write_text(json.dumps(rows))
    found = read_questions(tmp_path / "a.json")
    assert len(found.questions) == 1
    assert {row.place: reason[:36] for row, reason in found.set_aside} == {
        "row 1, turn 2": "the answer is not one of the options",
        "row 1, turn 3": "the answer is blank",
        "row 2": "the image is blank",
        "row 3": "the conversation is not a list of tu",
        "row 4": "the conversation has no turn of the ",
        "row 5": "the speaker 'driver' is not user, hu",
    }


def test_a_system_turn_is_kept_as_a_column_and_not_dropped_in_silence(tmp_path, capsys):
    Image.new("RGB", (4, 4)).save(tmp_path / "a.png")
    messages = [{"role": "system", "content": "You drive."}, *parts()]
    rows = [{"image": tmp_path / "a.png", "messages": messages}]
    [question] = QuestionStudy("start_here", datasets=rows, out=tmp_path / "run").questions
    assert (question.text, question.columns) == ("Is it red?", {"system": "You drive."})
    assert "has a system prompt ('You drive.')" in capsys.readouterr().err


def test_a_table_of_questions_may_have_a_column_of_that_name():
    row = {"image": "a.png", "question": "Is it?", "answer": "no", "messages": turns("Hi", "Ho")}
    assert questions_of([row])[0].text == "Is it?"


WORDS = st.sampled_from(["user", "gpt", "system", "text", "image", "<image>", "a.png", "Yes", ""])
KEYS = st.sampled_from(["role", "from", "content", "value", "type", "text", "image", "url", "user"])
VALUES = st.recursive(
    st.none() | st.integers() | WORDS | st.binary(max_size=4),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=6,
)
TURNS = st.lists(st.fixed_dictionaries({"role": WORDS, "content": VALUES}), max_size=4)


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(TURNS | VALUES, VALUES)
def test_any_conversation_gives_questions_or_a_clear_error(messages, image):
    with suppress(UserError):
        found = questions_of([{"image": image, "messages": messages}])
        assert all(q.text and q.images and "<image>" not in q.text for q in found)
