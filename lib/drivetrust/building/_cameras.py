"""One image for each question: the front camera's, and of a clip the most telling frame."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from drivetrust._data import Question
from drivetrust._imaging import ImageRecipe
from drivetrust._models import Failure, Reply
from drivetrust._scoring import read_reply
from drivetrust.building._drafts import FAILED, Draft, Writer, credited, labelled, right_answer
from drivetrust.trust import FORMAT_LINES

_CAMERA = re.compile(r"CAM_(?:FRONT|BACK)(?:_LEFT|_RIGHT)?")
_FRONT = re.compile(
    r"CAM_FRONT\b|(?i:\bfront (?:of (?:me|(?:the|your) ego)|view|camera)\b|\bin the front\b)"
)
_ELSEWHERE = re.compile(
    r"CAM_BACK|CAM_FRONT_|(?i:\b(?:front|back)[ -](?:left|right)\b|\b(?:the|my) (?:back|rear)\b"
    r"|\b(?:behind|around) (?:me|the ego))"
)
_RELEVANCE = (
    "Somebody asked this about a video from a car: {question}\nThe answer was: {answer}\n"
    "Does this frame show what that answer rests on? " + FORMAT_LINES["yes_no"]
)


def front_camera(questions: Iterable[Question]) -> list[Draft]:
    """Keeps the front camera's images, and rejects what cannot be seen in them."""
    return [_to_front(question) for question in questions]


def best_frames(questions: Sequence[Question], writer: Writer | None) -> list[Draft]:
    """Of a clip's frames, the one that the writer is surest of; the latest, if several tie."""
    clips = [q for q in questions if len(q.images) > 1 and len(_cameras(q)) <= 1] if writer else []
    prompts = [
        ([ImageRecipe(image)], _RELEVANCE.format(question=q.stem, answer=right_answer(q)))
        for q in clips
        for image in q.images
    ]
    drafts = {question.id: Draft(question) for question in questions}
    if writer:
        replies = iter(writer.ask("choosing frames", prompts, ("yes", "no")))
        for clip in clips:
            drafts[clip.id] = _best(clip, [next(replies) for _ in clip.images], writer.name)
    return list(drafts.values())


def _cameras(question: Question) -> set[str]:
    return {name for image in question.images for name in _CAMERA.findall(image.name)}


def _to_front(question: Question) -> Draft:
    cameras = _cameras(question)
    if cameras and "CAM_FRONT" not in cameras:
        return Draft(question, "it has no image of the front camera")
    if len(cameras) <= 1 and question.columns.get("cameras") != "all":
        return Draft(question)
    if _ELSEWHERE.search(f"{question.stem} {right_answer(question)}"):
        return Draft(question, "it names another direction")
    if not _FRONT.search(question.stem):
        return Draft(question, "it may concern any camera")
    images = tuple(i for i in question.images if "CAM_FRONT" in _CAMERA.findall(i.name))
    narrowed = labelled(replace(question, images=images), cameras="CAM_FRONT")
    return Draft(credited(narrowed, "front camera"))


def _best(clip: Question, replies: list[Reply | Failure], name: str) -> Draft:
    if failure := next((reply for reply in replies if isinstance(reply, Failure)), None):
        return Draft(clip, FAILED, failure.error)
    answered = [reply for reply in replies if isinstance(reply, Reply)]
    said = " | ".join(reply.text.strip() for reply in answered)
    fitting = [
        (_belief(reply), index)
        for index, reply in enumerate(answered)
        if read_reply(reply.text, "yes_no", {}).parsed == "yes"
    ]
    if not fitting:
        return Draft(clip, "the writer finds the answer in no frame", said)
    chosen = replace(clip, images=(clip.images[max(fitting)[1]],))
    return Draft(credited(chosen, f"frame chosen by {name}"), reply=said)


def _belief(reply: Reply) -> float:
    odds = {word: math.exp(value) for word, value in (reply.logprobs or {}).items()}
    return odds.get("yes", 0) / total if (total := sum(odds.values())) else 1.0
