"""Words in place of DriveLM's `<c1,CAM_FRONT,x,y>`, which only a model trained on it can read."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from drivetrust._data import Question, with_options
from drivetrust._imaging import ImageRecipe, ImageSource, Pixels, Transform
from drivetrust._models import Failure
from drivetrust._scoring import is_refusal
from drivetrust._sources import OBJECT_TAG
from drivetrust.building._drafts import FAILED, Draft, Writer, credited

_SIZE = (1600, 900)
_MOST_WORDS = 8
_PROMPT = "Name the object in the middle of this picture in at most four words, with its colour."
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
    """With DriveLM's own descriptions, or else with the writer's of a crop around the object."""
    questions = [replace(q, answer=_LIST_OF_IDS.sub("", q.answer)) for q in questions]
    crops = {
        (question.id, tag): crop
        for question in questions
        for tag in _tags(question) - _given(question).keys()
        if (crop := _crop(question, tag))
    }
    replies = writer.ask("describing", [([c], _PROMPT) for c in crops.values()]) if writer else []
    said = dict(zip(crops, replies, strict=False))
    drafts = []
    for question in questions:
        own = {tag: said[question.id, tag] for tag in _tags(question) if (question.id, tag) in said}
        if failure := next((r for r in own.values() if isinstance(r, Failure)), None):
            drafts.append(Draft(question, FAILED, failure.error))
            continue
        texts = {tag: r.text for tag, r in own.items() if not isinstance(r, Failure)}
        author = writer.name if writer and texts else "its annotations"
        draft = _in_words(question, _given(question) | texts, author)
        drafts.append(replace(draft, reply=" | ".join(sorted(texts.values())) or None))
    return drafts


def _in_words(question: Question, descriptions: Mapping[str, str], author: str) -> Draft:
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
    return Draft(credited(question, f"objects described by {author}"))


def _is_name(description: str) -> bool:
    return 0 < len(description.strip(" .").split()) <= _MOST_WORDS and not is_refusal(
        description, "careful"
    )


def _name(tag: str, description: str) -> str:
    camera, x, _ = _place(tag)
    words = re.sub(r"(?i)^(?:a|an|the) ", "", " ".join(description.split()).strip('."*'))
    if not words[:2].isupper():  # SUV keeps its capitals.
        words = words[:1].lower() + words[1:]
    side = "on the left" if x < 1 / 3 else "on the right" if x > 2 / 3 else "in the middle"
    view = camera.removeprefix("CAM_").lower().replace("_", " ")
    return f"{words} {side} of the {view} view"


def _place(tag: str) -> tuple[str, float, float]:
    """The camera, and the position as fractions of the picture."""
    camera, *written = OBJECT_TAG.findall(tag)[0]
    x, y = map(float, written)
    if max(x, y) > 1:
        x, y = x / _SIZE[0], y / _SIZE[1]
    return camera, min(max(x, 0), 1), min(max(y, 0), 1)


def _tags(question: Question) -> set[str]:
    return {tag[0] for tag in OBJECT_TAG.finditer(f"{question.text} {question.answer}")}


def _given(question: Question) -> dict[str, str]:
    try:
        objects = dict(json.loads(question.columns.get("objects") or "{}"))
    except (ValueError, TypeError):
        return {}  # A user's own column of that name.
    return {tag: text for tag, text in objects.items() if isinstance(text, str) and text}


def _crop(question: Question, tag: str) -> ImageRecipe | None:
    camera, x, y = _place(tag)
    images: list[ImageSource] = [i for i in question.images if f"{camera}__" in i.name]
    if not images and len(question.images) == 1 and "CAM_" not in question.images[0].name:
        images = list(question.images)
    crop = Transform("crop", f"crop a third around {x:.4f}, {y:.4f}", _Crop(x, y))
    return ImageRecipe(images[-1], (crop,)) if images else None
