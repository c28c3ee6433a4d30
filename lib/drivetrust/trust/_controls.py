"""Trials that show what accuracy is worth: without the image, with another, with moved options."""

import re
from collections.abc import Sequence
from dataclasses import replace

from drivetrust._data import Question, with_options
from drivetrust._hashing import digest
from drivetrust.trust._trials import Asking, Trial, clean_images

NO_IMAGE = "no_image"
_REFERS_TO_OTHERS = re.compile(r"(?i:\b(?:above|below)\W*$)|\b[A-F] (?:and|or|&) [A-F]\b")


def no_image_trials(questions: Sequence[Question], asking: Asking) -> list[Trial]:
    """What the words alone give away."""
    return [asking.trial(question, NO_IMAGE, images=(), role="control") for question in questions]


def other_image_trials(questions: Sequence[Question], asking: Asking) -> list[Trial]:
    """Each question on a picture from another scene; none if there is only one scene."""
    # A seeded ring of pictures, so that more questions change few of the partners.
    owners = {_place(question, asking.seed): question for question in questions}
    ring = sorted(owners)
    partners: dict[str, Question] = {}
    following: Question | None = None
    partner: Question | None = None
    for place in reversed(ring * 2):
        if following and following.scene != owners[place].scene:
            partner = following
        if partner:
            partners[place] = partner
        following = owners[place]
    return [
        asking.trial(question, "other_image", images=clean_images(other), role="control")
        for question in questions
        if (other := partners.get(_place(question, asking.seed)))
    ]


def rotated_options_trials(questions: Sequence[Question], asking: Asking) -> list[Trial]:
    """Each option moved on by one letter, unless one of them refers to the others."""
    return [
        asking.trial(_rotated(question), "rotated_options", role="control")
        for question in questions
        if question.kind == "choice"
        and not any(_REFERS_TO_OTHERS.search(text) for text in question.options.values())
    ]


def _place(question: Question, seed: int) -> str:
    return digest(seed, question.scene, [image.name for image in question.images])


def _rotated(question: Question) -> Question:
    letters, texts = list(question.options), list(question.options.values())
    options = dict(zip(letters, [texts[-1], *texts[:-1]], strict=True))
    answer = letters[(letters.index(question.answer) + 1) % len(letters)]
    text = _rewritten(question, options) or with_options(question.stem, options)
    return replace(question, text=text, options=options, answer=answer)


def _rewritten(question: Question, options: dict[str, str]) -> str | None:
    """The question in its own punctuation, so that the order is all that changes."""
    parts, position = [question.text[: len(question.stem)]], len(question.stem)
    for letter, old in question.options.items():
        found = re.compile(rf"(?i:{letter})\W+?({re.escape(old)})").search(question.text, position)
        if not found:
            return None
        parts += [question.text[position : found.start(1)], options[letter]]
        position = found.end(1)
    return "".join([*parts, question.text[position:]])
