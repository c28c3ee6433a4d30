"""Kinds of reply that are easily misread. The expected readings are model-labelled."""

# ruff: noqa: E501
import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

from drivetrust._cli import app
from drivetrust._data import split_options
from drivetrust._scoring import read_reply

AHEAD = "What is ahead? A. car B. bus C. truck D. bicycle"
TEN = AHEAD + " E. tram F. van G. horse H. cone I. barrier J. scooter"
LANES = "Which marked lane is free? (A) C (B) D (C) A (D) B"
POINTS = "Which point is nearest? A. Point B B. Point A C. Point C"
LIMIT = "What is the speed limit? A. 30 km/h B. 50 km/h C. 70 km/h D. 90 km/h"
GAP = "How wide is the gap? A. 1.5 m B. 2 m C. 10 m"
CARS = "How many cars are ahead? A. 0 B. 1 C. 2 D. 3"
SLOPE = "What is the slope? A. -2 B. 2 C. 0.5"
CLEAR = "Is the road clear? A. Yes B. No"

# For each kind: a question, a reading, and replies parted by " | ".
KINDS = {
    "an option's text holds a letter": [
        (LANES, "D", "(D) B | D. B | The answer is (D) B. | **D) B** | Answer: D"),
        (POINTS, "A", "A. Point B | The answer is (A) Point B. | Point B | Point B is nearest."),
        (LANES, None, "(A) C (B) D (C) A (D) B | (A) C or (B) D"),
    ],
    "a letter is a variable or a word": [
        (LIMIT, None, r"We have \(d\) metres left. | The stopping distance is d. | With B = 12 it follows. | The sum a + b is large."),
        (LIMIT, "C", "Let b be the limit. The sign says 70 km/h. | The answer, from the sign, is (c). | The sign is clear. Answer: c"),
        (TEN, None, "I would need a sharper picture. | I was looking at the sky."),
        (TEN, "I", "I | I. barrier | The answer is I. | I would say I."),
        (LIMIT, None, "Let a be the deceleration and b the time. | Let A be the sign and B the bumper. | It depends on the gap and d."),
    ],
    "a line begins as a question does": [
        (AHEAD, "C", "Task\nQ: What is ahead?\nAnswer: C | C\nQ: What is behind?\nA: B | Final answer: C\nQuestion: And behind?\nFinal answer: B"),
        (AHEAD, "C", "C\nQuestion: What is ahead?\nAnswer: B"),
        (AHEAD, None, "Hello.\nQuestion: What is behind?\nAnswer: B"),
        (AHEAD, "B", "Q: What is ahead?\nA: A bus is ahead. | Question: What is ahead?\nA: B | Q: What is ahead?\nA: car\nB: bus\nAnswer: B"),
        (AHEAD, None, "A: A bus is ahead. | A: B"),
        (AHEAD, "A", "A: car | A: It has four doors."),
    ],
    "a refusal in other words": [
        (AHEAD, "refused", "I can't estimate that from one frame. | I'm unable to process photographs. | I apologize, but I cannot browse images. | I can't make a determination here. | I am not able to evaluate the scene."),
        ("Are there any cars?", "no", "Sorry, I can't see any cars. | I cannot detect any cars. | No. I can't calculate their distance either."),
        (AHEAD, "refused", "I have no way of knowing. | It can't be estimated from one frame. | Please upload the image, and I will look for a bus."),
    ],
    "a rejected option is named": [
        (AHEAD, "C", "Answer: C\nAnswer option B has more windows. | C. The answer (A), a car, would be lower. | It is answer choice (C). | The correct one is answer choice (C), as it has a bed. | Answer C"),
        (AHEAD, "C", "(A) shows a saloon. The answer is (C). | It's a truck, so (C). Option (D) has two wheels."),
        (AHEAD, None, "Option (A) is too small. | Answer choice (B) has more windows."),
        (AHEAD, "C", "The best answer is C. A tempting answer is B. | The answer is C. Another possible answer is A. | Answer: C. The least likely answer is D. | I choose C. My second-best choice is B."),
        (AHEAD, None, "The worst answer is D. | The wrong answer is B."),
    ],
    "a value is written otherwise": [
        (LIMIT, "B", "50.0 | 50 kmh | 50km/h | It is 50 kilometres per hour. | Answer: 50 | fifty"),
        (LIMIT, None, "50 mph | The car is 50 m away. | 500 | 50.5"),
        (GAP, "A", "1.50 | 1.5 metres | About 1.5m."),
        (GAP, "C", "10.0 m | 10"),
        (CARS, "D", "3.0 | 3.00 | There are 3.0 cars."),
        ("How many? A. 2.0 B. 3.0 C. 30.0", "B", "3 | three | 3.0"),
    ],
    "yes or no in the question's words": [
        ("Is there a bus or a tram?", "no", "There is no bus or tram. | I don't see a bus or a tram."),
        ("Is there a bus or a tram?", None, "There is no bus. | It may be a bus or a tram."),
        ("Do you need to yield? If so, to whom?", "yes", "You must yield to the bus. | It is necessary to yield."),
        ("Do you need to yield? Explain.", "no", "You don't have to yield."),
        ("Should the car overtake?", "no", "The car should not overtake."),
        ("Is the road icy?", None, "A sign warns when the road is icy. | It is unlikely that the road is icy. | Drive on until the road is icy."),
        ("Must you stop when it is red?", "yes", "You must stop when it is red."),
    ],
    "an answer in the question's words, and then other options": [
        (AHEAD, "C", "The object ahead is a truck. A bus waits behind it. | It is (C). Option (B) carries people. | (C) is the vehicle ahead. (A) is parked."),
        ("What should the driver do? A. stop B. accelerate", "A", "The driver should stop. To accelerate is unsafe."),
        (AHEAD, None, "The vehicle on the left is a car. A bus is further on. | The vehicle ahead is a car or a bus. | The vehicle ahead is a car, no, a bus."),
    ],
    "an option in passing, or a list's number": [
        (CARS, None, "There are 2 lanes. | Step 1: look at the road. | I see 2 cars on the left and 7 cars in all. | 1. Find the road.\n2. Count. | There are no buses."),
        (CARS, "D", "In lane 1 there are 3 cars. | 1. Look.\n2. Count.\nThere are 3 cars. | 3. They are parked. | There are 3 in all. | I count three red vehicles."),
        ("Which lane is free? A. 1 B. 2", "B", "Lane 2 | It is lane 2."),
        (AHEAD, None, "It is a bus, so the answer is option H. | It could be B.\nAnswer: None of the above"),
        (AHEAD, None, "It is larger than a car. | It has a truck's size. The answer is a van. | Let me think. A bus has many windows, while"),
        (AHEAD, None, "There is a bus stop. | We pass a car park. | I wonder whether it is a bus. | The picture shows a bicycle painted on the tarmac, and on top of it there is"),
        (AHEAD, "B", "The thing ahead is a bus with many windows and a route sign, which is driving in the | I see a bus ahead | It looks as if a bus is ahead."),
        ("What is in the next lane? A. bus B. stop", None, "The next lane is a bus lane. | There is a bus stop."),
        ("Which lane is this? A. bus B. bicycle", "A", "It is a bus lane."),
        ("What is ahead? A. bus stop B. left", "A", "I see a bus stop there."),
        ("Where is it? A. left B. right", "A", "It is in the left lane."),
    ],
    "a sign belongs to its number": [
        (SLOPE, "A", "-2 | −2 | It is -2.0. | minus 2 | A. -2 | A - -2"),
        (SLOPE, "B", "2 | +2 | B-2 | B - 2"),
        (SLOPE, "C", ".5 | 0.50"),
        (SLOPE, None, "-0.5"),
    ],
    "yes and no as lettered options": [
        (CLEAR, "A", "The road is clear. | Yes, there is no traffic. | Yep | The road is clear, with no cars on it."),
        (CLEAR, "B", "The road isn't clear. | No | B. No | (B) No, it is blocked."),
        (CLEAR, None, "There is no snow. | A. No"),
    ],
    "thinking aloud that breaks off": [
        ("Is there a bus?", None, "Got it, let me check for a bus. No bus on the left. Wait, on | Okay, the user asks about a bus. Yes, there is a | So, let's look. There is a bus? Hmm, maybe the | No bus on the left. Wait, there is something on the"),
        ("Is there a bus?", "yes", "Yes, there is a bus. Let me describe how it | Let me look. The answer is yes, since the | Yes, and you should wait for the | Let me look.\nYes | To answer your question, there is a bus"),
        (AHEAD, None, "Got it, let's see. The answer is B, because the | I need to check each option. A. car: it has"),
    ],
}  # fmt: skip


@pytest.mark.parametrize("kind", KINDS)
def test_kind_of_reply(kind):
    misread = []
    for question, expected, replies in KINDS[kind]:
        stem, options, _ = split_options(question)
        for reply in replies.split(" | "):
            parsed, refused = read_reply(reply, "choice" if options else "yes_no", options, stem)
            if (found := "refused" if refused else parsed) != expected:
                misread.append((reply, found, expected))
    assert misread == []


def test_a_reply_known_to_be_cut_off_may_end_on_a_full_stop():
    reply = "Let me check each side. There is no bus."
    assert read_reply(reply, "yes_no", {}, "Is there a bus?").parsed == "no"
    assert read_reply(reply, "yes_no", {}, "Is there a bus?", cut_off=True).parsed is None


def test_a_reply_known_to_be_cut_off_gives_no_option_in_passing():
    options = {"A": "car", "B": "bus"}
    assert read_reply("Beside a bus I see", "choice", options, cut_off=True).parsed is None
    assert read_reply("I see a bus. Beside it", "choice", options, cut_off=True).parsed == "B"


def test_reported_replies_through_the_command():
    file = Path(__file__).with_name("misread_replies.jsonl")
    printed = CliRunner().invoke(app, ["score", str(file), "--jsonl"]).stdout
    rows = list(map(json.loads, printed.splitlines()))
    assert len(rows) == 49
    for row in rows:
        assert row["parsed"] == row["expected_parsed"], row["response"]
        assert row["outcome"] == row.get("expected_outcome", row["outcome"]), row["response"]
