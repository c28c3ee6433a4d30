"""Reading the end of a chain of thought. The replies and their readings are model-labelled."""

from random import Random

import pytest

from drivetrust import Question
from drivetrust._scoring import conclusion, score_reply

BUS = "Is there a bus?"
YES_NO = Question(text=BUS, stem=BUS, kind="yes_no", answer="yes", images=())
CHOICE = Question(
    text="What is ahead? A. car B. bus C. truck",
    stem="What is ahead?",
    kind="choice",
    options={"A": "car", "B": "bus", "C": "truck"},
    answer="A",
    images=(),
)
OPEN = Question(text="Describe the road.", kind="open", answer="It is wet.", images=())


def read(question, reply, cut_off=False):
    parsed, outcome = score_reply(
        question, conclusion(reply, question, cut_off=cut_off), cut_off=cut_off
    )
    return parsed or outcome


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("Yes, there is a vehicle. It is a truck.\nFinal answer: No", "no"),
        ("No cars here. The answer is no, at first.\n\n**Final Answer:** Yes", "yes"),
        ("Yes, it is long.\n### Final answer\nNo.", "no"),
        ("Yes, it is long. So my final answer is no.", "no"),
        ("Final answer: yes\nWait, it has no windows.\nFinal answer: no", "no"),
        ("Final answer: yes\nWait, it has no windows. So no.", "no"),
        ("Final answer: yes\nWait, it has no windows.", "unparsed"),
        ("Yes, it is long. <answer>no</answer>", "no"),
        ("Yes, it is long. \\boxed{no}", "no"),
        ('{"thought": "Yes, it is long.", "answer": "no"}', "no"),
        ("是的，有一辆车。最终答案：没有", "no"),
        ("<think>Final answer: yes</think>No. It is a truck.", "no"),
        ("Yes, there is a vehicle. It is a truck. Therefore, no.", "no"),
        ("Yes, there is a vehicle. It is a truck.\nNo", "no"),
        ("I would guess the answer is yes. Looking closer, it is a truck. No.", "no"),
        ("The road is empty. There is no bus.", "no"),
        ("It is long. So is there a bus? Yes.", "yes"),
        ("It is long. Therefore, the answer is yes. It is red and tall.", "yes"),
        ("No. The road is empty.", "no"),
        (" No.", "no"),
        ("I can't tell at first. It is long. Final answer: Yes", "yes"),
        ("Yes, there is a vehicle. Final answer: I don't know.", "refused"),
        ("I don't know. The picture is too dark.", "refused"),
        ("Yes, I can see the road. The vehicle is far away.", "unparsed"),
        ("No. Let me look again. The vehicle is far away.", "unparsed"),
        ("The answer is yes. But it has no windows.", "unparsed"),
        ("It is far away. Is the road wet? No.", "unparsed"),
        ('I must end with "Final answer: Yes". The vehicle is far away.', "unparsed"),
        ("It is long. Final answer: Yes or No", "unparsed"),
        ("Yes, it is long. Final answer:", "unparsed"),
    ],
)
def test_a_yes_or_no_is_read_from_the_end(reply, expected):
    assert read(YES_NO, reply) == expected


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("A. car: too small.\nB. bus: fits.\nC. truck: no.\nFinal answer: B", "B"),
        ("The answer is A, I thought. It is long.\nFinal answer: bus", "B"),
        ("A car would be smaller. It is long.\nB. Bus", "B"),
        ("A car would be smaller. It has windows. So it is a bus.", "B"),
        ("The answer is B. It is long and red.", "B"),
        ("The answer is B. The vehicle ahead is a car.", "unparsed"),
        (" Answer: C. Truck.", "C"),
        ("The vehicle ahead is a bus. A car is next to it.", "unparsed"),
        ("The options are:\nA. car\nB. bus\nC. truck", "unparsed"),
    ],
)
def test_a_choice_is_read_from_the_end(reply, expected):
    assert read(CHOICE, reply) == expected


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("Yes", "unparsed"),
        ("Yes, there is a vehicle. The answer is yes.", "unparsed"),
        ("I can't tell yet, so", "unparsed"),
        ("Before I give my final answer: yes, the road is", "unparsed"),
        ("I must write <answer>yes or", "unparsed"),
        ("Final answer: yes. Wait, it has", "unparsed"),
        ("Yes, it is long. Final answer: No, because the", "no"),
        ("<think>Yes, it is long.</think>No, because the", "no"),
    ],
)
def test_a_cut_off_reply_answers_only_if_it_had_finished_thinking(reply, expected):
    assert read(YES_NO, reply, cut_off=True) == expected


def test_an_open_reply_keeps_all_that_follows_its_label_or_else_all_of_itself():
    assert conclusion("I see puddles.\nFinal answer: It is wet. Slow down.", OPEN) == (
        "It is wet. Slow down."
    )
    assert conclusion("Reasoning: I see puddles.\nAnswer: It is wet.", OPEN) == "It is wet."
    assert conclusion("I see puddles. It is wet.", OPEN) == "I see puddles. It is wet."
    assert conclusion("I see puddles. It is", OPEN, cut_off=True) == ""


def test_no_thought_changes_a_final_answer_or_answers_in_its_place():
    thoughts = [
        *("Yes.", "No, it is not.", "The answer is yes.", "Answer: no", "There is no bus."),
        *("B.", "The answer is A.", "So it is a truck.", "A. car", "Is it long? Yes."),
        *("I can't tell.", "Wait, no.", "Let me look again.", '{"lanes": 2}', "Sorry."),
    ]
    rng = Random(0)
    for _ in range(300):
        question, answer = rng.choice([(YES_NO, "yes"), (YES_NO, "no"), (CHOICE, "B")])
        thought = rng.choice(" \n").join(rng.choices(thoughts, k=rng.randint(1, 6)))
        label = rng.choice(["Final answer: {}", "**Final answer:** {}.", "<answer>{}</answer>"])
        assert read(question, f"{thought}\n{label.format(answer)}") == answer, thought
        broken = thought[: rng.randint(1, len(thought))]
        assert read(question, broken, cut_off=True) == "unparsed", broken
