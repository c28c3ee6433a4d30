"""Questions that a model writes from a frame or its caption, and where the frames come from."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from drivetrust._data import Kind, Question, across_scenes, locate_image, read_rows, scene_of
from drivetrust._errors import UserError
from drivetrust._hashing import digest
from drivetrust._imaging import ImageFile, ImageRecipe, ImageSource
from drivetrust._scoring import is_refusal, read_reply
from drivetrust._sources import find_frames, find_videos
from drivetrust.building._drafts import (
    FAILED,
    Draft,
    Writer,
    blank,
    labelled_lines,
    normalised_words,
    read_draft,
    with_columns,
    with_wording,
)
from drivetrust.trust import FORMAT_LINES

_ALIASES = {
    **dict.fromkeys(["image_path", "file_name"], "image"),
    **dict.fromkeys(["rich_caption", "plain_caption", "description"], "caption"),
}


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
_IN_TWO_STEPS = {
    "yes_no": ('that starts with "Is there"', FORMAT_LINES["yes_no"]),
    "open": ('that starts with "What"', "Answer in a few words."),
}
_QUESTION_ALONE = "Write a question about the traffic in this picture {start}."
_A_QUESTION = re.compile(r"(?:Is|Are|What|Which|How|Where|Do|Does|Can)\b[^.?!\n]{4,200}\?")


@dataclass(frozen=True)
class Frame:
    """A picture to write questions about."""

    image: ImageSource
    scene: str
    """Empty if it is not known."""
    caption: str = ""


def video_frames(path: Path, every: float) -> list[Frame]:
    """A frame `every` so many seconds of a video, or of each in a folder."""
    return [
        Frame(video.frame(index), video.name)
        for video in find_videos(path)
        for index in video.every(every)
    ]


def folder_frames(folder: Path) -> list[Frame]:
    """The images of a folder, or of its folders, each of which is then a scene."""
    return [
        Frame(image, _scene(image.name) or (drive.name if drive.path != folder else ""))
        for drive in find_frames(folder, fps=1)
        for image in map(drive.frame, range(drive.count))
    ]


def captioned_frames(path: Path, images: Path | None) -> list[Frame]:
    """The frames of a table with the columns `image`, `caption` and optionally `scene`."""
    frames = []
    for row in read_rows(path, ("image", "caption"), _ALIASES):
        name = row.text("image").replace("\\", "/")
        if not (name and row.text("caption")):
            raise UserError(f"{path}, {row.place}: the image or caption is blank; fill it in.")
        image = ImageFile(locate_image(name, images or path.parent), name)
        frames.append(Frame(image, row.text("scene") or _scene(name), row.text("caption")))
    return frames


def spread(frames: Sequence[Frame], most: int | None, seed: int) -> list[Frame]:
    """A seeded sample of at most `most` frames, even across scenes, in their original order."""
    mixed = sorted(dict.fromkeys(frames), key=lambda frame: digest(seed, frame.image.name))
    drawn = set(across_scenes(mixed)[:most])
    return [frame for frame in dict.fromkeys(frames) if frame in drawn]


def _scene(name: str) -> str:
    scene, unit = scene_of(name)
    return "" if unit == "image" else scene


def written(
    frames: Sequence[Frame], writer: Writer, *, kinds: Sequence[Kind] = KINDS
) -> list[Draft]:
    """Have the writer make one question of each kind about each frame.

    The topics take turns, as do yes and no. The answer kept is the one that the writer gives.

    Args:
        frames: `study.frames`. If a frame has a caption, the writer sees only that.
        writer: `study.writer`.
        kinds: Any of `yes_no`, `choice` and `open`.

    Returns:
        A draft for each frame and kind, rejected if the writer's reply could not be read.
    """
    blanks, contexts, prompts = [], [], []
    for number, frame in enumerate(frames):
        source = "caption" if frame.caption else "frame"
        lead = _FROM_CAPTION.format(caption=frame.caption) if frame.caption else _FROM_FRAME
        images = [] if frame.caption else [ImageRecipe(frame.image)]
        for offset, kind in enumerate(kinds):
            template = list(_TOPICS)[(number // 2 + offset) % len(_TOPICS)]
            what, form = _FORMS[kind]
            what = what.format(answer="no" if number % 2 else "yes")
            task = _TASK.format(what=what, topic=_TOPICS[template], form=form)
            contexts.append((images, lead))
            prompts.append((images, f"{lead} {task}"))
            generator = f"written by {writer.name} from the {source}"
            base = blank(frame.image, frame.scene, generator, template_type=template)
            blanks.append(replace(base, kind=kind))
    replies = writer.ask("writing questions", prompts)
    drafts = [read_draft(base, reply, _read) for base, reply in zip(blanks, replies, strict=True)]
    again = [
        index
        for index, draft in enumerate(drafts)
        if draft.problem not in (None, FAILED) and draft.question.kind in _IN_TWO_STEPS
    ]
    retried = _in_two_steps([blanks[i] for i in again], [contexts[i] for i in again], writer)
    for index, draft in zip(again, retried, strict=True):
        drafts[index] = draft
    return drafts


def _in_two_steps(
    blanks: list[Question], contexts: list[tuple[list[ImageRecipe], str]], writer: Writer
) -> list[Draft]:
    """Ask for a question, and then for its answer. Small models cannot do both in one reply."""
    prompts = [
        (images, f"{lead} {_QUESTION_ALONE.format(start=_IN_TWO_STEPS[base.kind][0])}")
        for base, (images, lead) in zip(blanks, contexts, strict=True)
    ]
    replies = writer.ask("writing questions alone", prompts)
    drafts = [
        read_draft(base, said, _read_stem) for base, said in zip(blanks, replies, strict=True)
    ]
    asked = {index: draft.question for index, draft in enumerate(drafts) if not draft.problem}
    prompts = [
        (contexts[i][0], f"{contexts[i][1]} {question.stem}\n{_IN_TWO_STEPS[question.kind][1]}")
        for i, question in asked.items()
    ]
    for index, reply in zip(asked, writer.ask("answering them", prompts), strict=True):
        drafts[index] = read_draft(asked[index], reply, _read_answer)
    return drafts


def _read_stem(base: Question, reply: str) -> Question | None:
    if not (found := _A_QUESTION.search(reply)):
        return None
    return with_columns(with_wording(base, base.kind, found[0], ""), template_type="")


def _read_answer(question: Question, reply: str) -> Question | None:
    answer = reply.strip() if question.kind == "open" else read_reply(reply, "yes_no", {}).parsed
    if not answer or is_refusal(reply):
        return None
    return with_wording(question, question.kind, question.stem, answer)


def _read(base: Question, reply: str) -> Question | None:
    found = labelled_lines(reply, "question", "answer", "right", "wrong")
    answers = found["right"] or found["answer"]
    if len(found["question"]) != 1 or len(answers) != 1:
        return None
    stem, answer = found["question"][0], answers[0]
    if not stem.strip(".…") or not answer.strip(".…"):
        return None  # It copied the form.
    if base.kind == "choice":
        texts = [text.rstrip(".") for text in (answer, *found["wrong"][:3])]
        return with_wording(base, "choice", stem, texts[0], texts[1:]) if len(texts) > 2 else None
    if base.kind == "yes_no":
        words = normalised_words(answer)
        if words[:1] not in (["yes"], ["no"]) or words[1:2] == ["or"]:
            return None
        answer = words[0]
    return with_wording(base, base.kind, stem, answer)
