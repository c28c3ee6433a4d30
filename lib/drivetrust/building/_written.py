"""Questions that a model writes from a frame, or from its caption."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from drivetrust.building._drafts import Draft, Writer, blank, read_draft, worded
from drivetrust.building._words import fields, plain_words
from drivetrust.data._question import Kind, Question
from drivetrust.imaging._recipes import ImageRecipe, ImageSource

KINDS: tuple[Kind, ...] = ("yes_no", "choice", "open")

_TOPICS = {
    "exist": "whether something is present",
    "object": "what an object is, or what it looks like",
    "status": "what a road user is doing, or what a signal shows",
    "count": "the number of something",
}
_FORMS = {
    "yes_no": ("one yes-or-no question, whose right answer is {answer},", "Answer: yes or no"),
    "choice": ("one multiple-choice question", "Right: ...\nWrong: ...\nWrong: ...\nWrong: ..."),
    "open": ("one open question", "Answer: ..."),
}
_FROM_FRAME = "This picture was taken from a car."
_FROM_CAPTION = (
    "A picture taken from a car shows this: {caption}\n\n"
    "The reader will see only the picture, so never refer to this text."
)
_TASK = (
    "Write {what} about {topic}. The picture alone must settle it, and the question must not give "
    "its answer away. Reply in exactly this form:\nQuestion: ...\n{form}"
)


@dataclass(frozen=True)
class Frame:
    image: ImageSource
    scene: str
    """Empty if it is not known."""
    caption: str = ""


def written(frames: Sequence[Frame], writer: Writer, kinds: Sequence[Kind] = KINDS) -> list[Draft]:
    """One question of each kind a frame. A frame with a caption is known to the writer by that.

    Topics, and yes and no, are asked for in turn. The answer kept is the one that the writer gave.
    """
    blanks, prompts = [], []
    for number, frame in enumerate(frames):
        source = "caption" if frame.caption else "frame"
        lead = _FROM_CAPTION.format(caption=frame.caption) if frame.caption else _FROM_FRAME
        for offset, kind in enumerate(kinds):
            template = list(_TOPICS)[(number // 2 + offset) % len(_TOPICS)]
            what, form = _FORMS[kind]
            what = what.format(answer="no" if number % 2 else "yes")
            task = _TASK.format(what=what, topic=_TOPICS[template], form=form)
            prompts.append(([] if frame.caption else [ImageRecipe(frame.image)], f"{lead} {task}"))
            generator = f"written by {writer.name} from the {source}"
            base = blank(frame.image, frame.scene, generator, template_type=template)
            if not frame.scene:
                base = replace(base, scene=frame.image.name, scene_unit="image")
            blanks.append(replace(base, kind=kind))
    replies = writer.ask("writing questions", prompts)
    return [read_draft(base, reply, _read) for base, reply in zip(blanks, replies, strict=True)]


def _read(base: Question, reply: str) -> Question | None:
    found = fields(reply, "question", "answer", "right", "wrong")
    answers = found["right"] or found["answer"]
    if len(found["question"]) != 1 or len(answers) != 1:
        return None
    stem, answer = found["question"][0], answers[0]
    if not stem.strip(".…") or not answer.strip(".…"):
        return None  # It copied the form.
    if base.kind == "choice":
        texts = [text.rstrip(".") for text in (answer, *found["wrong"][:3])]
        return worded(base, "choice", stem, texts[0], texts[1:]) if len(texts) > 2 else None
    if base.kind == "yes_no":
        words = plain_words(answer)
        if words[:1] not in (["yes"], ["no"]) or words[1:2] == ["or"]:
            return None
        answer = words[0]
    return worded(base, base.kind, stem, answer)
