"""Open questions with short answers, turned into multiple choice."""

import re
from collections.abc import Sequence
from functools import partial

from drivetrust._data import Question
from drivetrust._hashing import digest
from drivetrust._imaging import ImageRecipe
from drivetrust.building._drafts import Draft, Writer, credited, nearby_numbers, read_draft, worded
from drivetrust.building._words import fields, plain, plain_words

_MOST_WORDS = 6
_COUNTING = re.compile(r"(?i)\b(?:how many|number of)\b")
# Answers that exclude each other, from the vocabularies of NuScenes-QA and DriveLM.
_RIVALS = (
    ("moving", "stopped"),
    ("parked", "moving"),
    ("standing", "not standing"),
    ("with rider", "without rider"),
    ("going ahead", "turn left", "turn right", "stopped"),
    ("low", "high"),
    ("red", "green", "yellow", "blue", "white", "black"),
    ("car", "bus", "truck", "bicycle", "motorcycle", "pedestrian", "barrier", "traffic cone"),
    ("trailer", "construction vehicle", "car", "bus", "bicycle", "pedestrian"),
)
_PROMPT = (
    "A question about this picture: {question}\nIts right answer: {answer}\n"
    "Write three answers of the same sort and length that are plausible, but wrong for this "
    "picture. Reply in exactly this form:\nWrong: ...\nWrong: ...\nWrong: ..."
)


def closed(questions: Sequence[Question], writer: Writer | None) -> list[Draft]:
    """By rule for counts and common answers, and else with the writer's wrong options.

    A question stays open if its answer is long, or if it takes more than one step (`num_hop`).
    """
    drafts = {question.id: Draft(question) for question in questions}
    left = []
    for question in filter(_can_close, questions):
        if options := _by_rule(question):
            choice = worded(question, "choice", question.stem, options[0], options[1:])
            drafts[question.id] = Draft(credited(choice, "options by rule"))
        elif len(question.answer.split()) <= _MOST_WORDS and writer:
            left.append(question)
    if writer:
        prompts = [
            (list(map(ImageRecipe, q.images)), _PROMPT.format(question=q.stem, answer=q.answer))
            for q in left
        ]
        for question, reply in zip(left, writer.ask("writing options", prompts), strict=True):
            drafts[question.id] = read_draft(question, reply, partial(_read, writer.name))
    return list(drafts.values())


def _can_close(question: Question) -> bool:
    is_simple = question.columns.get("num_hop", "") in ("", "0", "1")
    asks_once = question.stem.count("?") <= 1
    return question.kind == "open" and bool(question.answer) and is_simple and asks_once


def _by_rule(question: Question) -> list[str] | None:
    """The right option, and then the wrong ones."""
    if _COUNTING.search(question.stem):
        words = ["0" if word == "no" else word for word in plain_words(question.answer)]
        numbers = [word for word in words if re.fullmatch("[0-9]{1,4}", word)]
        is_vague = {"least", "about", "over", "more", "than", "around"} & set(words)
        if len(numbers) != 1 or is_vague:
            return None
        return [str(int(numbers[0])), *nearby_numbers(int(numbers[0]))]
    answer = plain(question.answer)
    for rivals in _RIVALS:
        if answer in rivals:
            wrong = sorted(set(rivals) - {answer}, key=lambda text: digest(question.id, text))
            return [answer, *wrong[:3]]
    return None


def _read(name: str, question: Question, reply: str) -> Question | None:
    wrong = [text.rstrip(".") for text in fields(reply, "wrong")["wrong"] if text.strip(".…")]
    if len(wrong) < 2:
        return None
    # Neither a capital nor a full stop may single out the right one.
    texts = [text[:1].upper() + text[1:] for text in (question.answer.rstrip("."), *wrong[:3])]
    choice = worded(question, "choice", question.stem, texts[0], texts[1:])
    return credited(choice, f"options by {name}")
