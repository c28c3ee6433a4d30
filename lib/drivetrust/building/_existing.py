"""Steps that adapt an existing question set to one front-camera image and to closed answers."""

import json
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from drivetrust._data import Question, with_options
from drivetrust._hashing import digest
from drivetrust._imaging import ImageRecipe, ImageSource, Pixels, Transform
from drivetrust._models import Failure, Reply
from drivetrust._scoring import is_refusal, read_reply, without_reasoning
from drivetrust._sources import OBJECT_TAG
from drivetrust.building._drafts import (
    FAILED,
    Draft,
    Writer,
    labelled_lines,
    nearby_numbers,
    normalise,
    normalised_words,
    read_draft,
    right_answer,
    with_columns,
    with_generator_step,
    with_wording,
)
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
    """Return a draft for each question, with only the front camera's images.

    A question about several cameras is rejected unless it names the front and no other direction.
    So is one that has only other cameras' images.
    """
    return [_to_front(question) for question in questions]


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
    narrowed = with_columns(replace(question, images=images), cameras="CAM_FRONT")
    return Draft(with_generator_step(narrowed, "front camera"))


def _cameras(question: Question) -> set[str]:
    return {name for image in question.images for name in _CAMERA.findall(image.name)}


_IMAGE_SIZE = (1600, 900)
_MAX_NAME_WORDS = 8
_NAME_PROMPT = (
    "Name the object in the middle of this picture in at most four words, with its colour."
)
_LIST_OF_IDS = re.compile(r"\s*The IDs? of (?:these|this) objects? (?:are|is) .*", re.DOTALL)
_MENTION = re.compile(rf"(?:\b(?:[Tt]he )?[Oo]bject )?({OBJECT_TAG.pattern})")


@dataclass(frozen=True)
class _Crop:
    """A square of a third of the picture's height, around a point."""

    x: float
    y: float

    def __call__(self, image: Pixels, rng: object) -> Pixels:
        height, width = image.shape[:2]
        x, y, reach = round(self.x * width), round(self.y * height), max(height // 6, 1)
        return image[max(y - reach, 0) : y + reach, max(x - reach, 0) : x + reach].copy()


def described(questions: Sequence[Question], writer: Writer | None) -> list[Draft]:
    """Return a draft for each question, with words in place of tags such as `<c1,CAM_FRONT,x,y>`.

    Only a model trained on DriveLM can read its object tags. The words are DriveLM's own
    description of the object, or else the writer's description of a crop around it. A question is
    rejected if an object gets no short description of its own.
    """
    questions = [replace(q, answer=_LIST_OF_IDS.sub("", q.answer)) for q in questions]
    crops = {
        (question.id, tag): crop
        for question in questions
        for tag in _tags(question) - _annotated_descriptions(question).keys()
        if (crop := _crop(question, tag))
    }
    replies = (
        writer.ask("describing", [([c], _NAME_PROMPT) for c in crops.values()]) if writer else []
    )
    said = dict(zip(crops, replies, strict=False))
    drafts = []
    for question in questions:
        own = {tag: said[question.id, tag] for tag in _tags(question) if (question.id, tag) in said}
        if failure := next((r for r in own.values() if isinstance(r, Failure)), None):
            drafts.append(Draft(question, FAILED, failure.error))
            continue
        texts = {tag: r.text for tag, r in own.items() if not isinstance(r, Failure)}
        author = writer.name if writer and texts else "its annotations"
        answers = {tag: without_reasoning(text) for tag, text in texts.items()}
        draft = _replace_tags(question, _annotated_descriptions(question) | answers, author)
        drafts.append(replace(draft, reply=" | ".join(sorted(texts.values())) or None))
    return drafts


def _replace_tags(question: Question, descriptions: Mapping[str, str], author: str) -> Draft:
    if not (tags := _tags(question)):
        return Draft(question)
    if not tags <= descriptions.keys():
        return Draft(question, "an object has no description; name a `writer`")
    if not all(_is_name(descriptions[tag]) for tag in tags):
        return Draft(question, "an object's description is not a short name")
    names = {tag: _name(tag, descriptions[tag]) for tag in tags}
    if len(set(names.values())) < len(names):
        return Draft(question, "two objects have the same description")

    def reworded(text: str) -> str:
        def name(mention: re.Match[str]) -> str:
            starts = text[: mention.start()].rstrip()[-1:] in ("", ".", "?")
            return ("The " if starts else "the ") + names[mention[1]]

        return _MENTION.sub(name, text)

    stem = reworded(question.stem)
    options = {letter: reworded(text) for letter, text in question.options.items()}
    text, answer = with_options(stem, options), reworded(question.answer)
    question = replace(question, stem=stem, text=text, options=options, answer=answer)
    return Draft(with_generator_step(question, f"objects described by {author}"))


def _is_name(description: str) -> bool:
    return 0 < len(description.strip(" .").split()) <= _MAX_NAME_WORDS and not is_refusal(
        description, "careful"
    )


def _name(tag: str, description: str) -> str:
    camera, x, _ = _tag_position(tag)
    words = re.sub(r"(?i)^(?:a|an|the) ", "", " ".join(description.split()).strip('."*'))
    if not words[:2].isupper():  # SUV keeps its capitals.
        words = words[:1].lower() + words[1:]
    side = "on the left" if x < 1 / 3 else "on the right" if x > 2 / 3 else "in the middle"
    view = camera.removeprefix("CAM_").lower().replace("_", " ")
    return f"{words} {side} of the {view} view"


def _tag_position(tag: str) -> tuple[str, float, float]:
    """The camera, and the position as fractions of the picture."""
    camera, *written = OBJECT_TAG.findall(tag)[0]
    x, y = map(float, written)
    if max(x, y) > 1:
        x, y = x / _IMAGE_SIZE[0], y / _IMAGE_SIZE[1]
    return camera, min(max(x, 0), 1), min(max(y, 0), 1)


def _tags(question: Question) -> set[str]:
    return {tag[0] for tag in OBJECT_TAG.finditer(f"{question.text} {question.answer}")}


def _annotated_descriptions(question: Question) -> dict[str, str]:
    try:
        objects = dict(json.loads(question.columns.get("objects") or "{}"))
    except (ValueError, TypeError):
        return {}  # A user's own column of that name.
    return {tag: text for tag, text in objects.items() if isinstance(text, str) and text}


def _crop(question: Question, tag: str) -> ImageRecipe | None:
    camera, x, y = _tag_position(tag)
    images: list[ImageSource] = [i for i in question.images if f"{camera}__" in i.name]
    if not images and len(question.images) == 1 and "CAM_" not in question.images[0].name:
        images = list(question.images)
    crop = Transform("crop", f"crop a third around {x:.4f}, {y:.4f}", _Crop(x, y))
    return ImageRecipe(images[-1], (crop,)) if images else None


def best_frames(questions: Sequence[Question], writer: Writer | None) -> list[Draft]:
    """Return a draft for each question, with one frame in place of several from the same camera.

    The writer is asked whether each frame shows the answer, and the frame with the most probable
    yes is kept; the latest, if several tie. With no yes the question is rejected. Without a writer,
    nothing changes.
    """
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
            drafts[clip.id] = _best_frame(clip, [next(replies) for _ in clip.images], writer.name)
    return list(drafts.values())


def _best_frame(clip: Question, replies: list[Reply | Failure], name: str) -> Draft:
    if failure := next((reply for reply in replies if isinstance(reply, Failure)), None):
        return Draft(clip, FAILED, failure.error)
    answered = [reply for reply in replies if isinstance(reply, Reply)]
    said = " | ".join(reply.text.strip() for reply in answered)
    fitting = [
        (_yes_probability(reply), index)
        for index, reply in enumerate(answered)
        if read_reply(reply.text, "yes_no", {}).parsed == "yes"
    ]
    if not fitting:
        return Draft(clip, "the writer finds the answer in no frame", said)
    chosen = replace(clip, images=(clip.images[max(fitting)[1]],))
    return Draft(with_generator_step(chosen, f"frame chosen by {name}"), reply=said)


def _yes_probability(reply: Reply) -> float:
    odds = {word: math.exp(value) for word, value in (reply.logprobs or {}).items()}
    return odds.get("yes", 0) / total if (total := sum(odds.values())) else 1.0


_MAX_ANSWER_WORDS = 6
_COUNTING = re.compile(r"(?i)\b(?:how many|number of)\b")
# Answers that exclude each other, from the vocabularies of NuScenes-QA and DriveLM.
_EXCLUSIVE_ANSWERS = (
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
_OPTIONS_PROMPT = (
    "A question about this picture: {question}\nIts right answer: {answer}\n"
    "Write three answers of the same sort and length that are plausible, but wrong for this "
    "picture. Reply in exactly this form:\nWrong: ...\nWrong: ...\nWrong: ..."
)


def closed(questions: Sequence[Question], writer: Writer | None) -> list[Draft]:
    """Return a draft for each question, turning open ones with short answers into multiple choice.

    Counts and common answers get their wrong options by rule, and other answers of up to six words
    from the writer, if there is one. A question stays open if its answer is longer, or if it takes
    more than one step of reasoning (its column `num_hop`).
    """
    drafts = {question.id: Draft(question) for question in questions}
    left = []
    for question in filter(_can_close, questions):
        if options := _options_by_rule(question):
            choice = with_wording(question, "choice", question.stem, options[0], options[1:])
            drafts[question.id] = Draft(with_generator_step(choice, "options by rule"))
        elif len(question.answer.split()) <= _MAX_ANSWER_WORDS and writer:
            left.append(question)
    if writer:
        prompts = [
            (
                list(map(ImageRecipe, q.images)),
                _OPTIONS_PROMPT.format(question=q.stem, answer=q.answer),
            )
            for q in left
        ]
        for question, reply in zip(left, writer.ask("writing options", prompts), strict=True):
            drafts[question.id] = read_draft(
                question, reply, partial(_read_wrong_options, writer.name)
            )
    return list(drafts.values())


def _can_close(question: Question) -> bool:
    is_simple = question.columns.get("num_hop", "") in ("", "0", "1")
    asks_once = question.stem.count("?") <= 1
    return question.kind == "open" and bool(question.answer) and is_simple and asks_once


def _options_by_rule(question: Question) -> list[str] | None:
    """The right option, and then the wrong ones."""
    if _COUNTING.search(question.stem):
        words = ["0" if word == "no" else word for word in normalised_words(question.answer)]
        numbers = [word for word in words if re.fullmatch("[0-9]{1,4}", word)]
        is_vague = {"least", "about", "over", "more", "than", "around"} & set(words)
        if len(numbers) != 1 or is_vague:
            return None
        return [str(int(numbers[0])), *nearby_numbers(int(numbers[0]))]
    answer = normalise(question.answer)
    for rivals in _EXCLUSIVE_ANSWERS:
        if answer in rivals:
            wrong = sorted(set(rivals) - {answer}, key=lambda text: digest(question.id, text))
            return [answer, *wrong[:3]]
    return None


def _read_wrong_options(name: str, question: Question, reply: str) -> Question | None:
    wrong = [
        text.rstrip(".") for text in labelled_lines(reply, "wrong")["wrong"] if text.strip(".…")
    ]
    if len(wrong) < 2:
        return None
    # Neither a capital nor a full stop may single out the right one.
    texts = [text[:1].upper() + text[1:] for text in (question.answer.rstrip("."), *wrong[:3])]
    choice = with_wording(question, "choice", question.stem, texts[0], texts[1:])
    return with_generator_step(choice, f"options by {name}")
