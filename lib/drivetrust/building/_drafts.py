"""What all steps share: drafts, the writer model, and ways to reword and compare questions."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from random import Random
from string import ascii_uppercase

from drivetrust._data import Kind, Question, with_options
from drivetrust._hashing import derive_seed, digest
from drivetrust._imaging import ImageRecipe, ImageSource
from drivetrust._models import Failure, Reply, Request
from drivetrust._scoring import without_reasoning

FAILED = "the writer's call failed"
MOST_COUNTED = 6
"""More objects than this are too many to count at a glance."""


_NUMBERS = "zero one two three four five six seven eight nine ten eleven twelve".split()  # noqa: SIM905
_SYNONYMS = {
    **{word: str(number) for number, word in enumerate(_NUMBERS)},
    **{"none": "0", "grey": "gray", "bike": "bicycle", "lorry": "truck", "stationary": "stopped"},
}
# Words are found by their separators, because `\w` misses the vowel signs of Indic scripts.
_WORD = re.compile(r"""[^\s.,;:!?¿¡"“”'‘’()\[\]*。，？؟،।]+(?:\.\d+)?""")


@dataclass(frozen=True)
class Draft:
    """A question that a step made or changed, with its `problem` and the writer's `reply`."""

    question: Question
    problem: str | None = None
    """Why it is rejected; None if it is not."""
    reply: str | None = None
    """What the writer said, if it was asked."""


@dataclass(frozen=True)
class Writer:
    """The model that writes or edits questions. `run` asks it through a study's cache."""

    name: str
    run: Callable[[Sequence[Request], str], Sequence[Reply | Failure]]
    seed: int = 0
    max_tokens: int = 256

    def ask(
        self,
        stage: str,
        prompts: Iterable[tuple[Sequence[ImageRecipe], str]],
        candidates: tuple[str, ...] = (),
    ) -> Sequence[Reply | Failure]:
        """Return a reply for each (images, prompt). `stage` names the step in the progress line."""
        tokens = min(self.max_tokens, 16) if candidates else self.max_tokens
        requests = [
            Request(tuple(images), prompt, tokens, candidates, derive_seed(self.seed, prompt))
            for images, prompt in prompts
        ]
        return self.run(requests, stage) if requests else []


def read_draft(
    question: Question, reply: Reply | Failure, read: Callable[[Question, str], Question | None]
) -> Draft:
    """Make a draft by parsing a reply with `read`. If that fails, reject the question as it was."""
    if isinstance(reply, Failure):
        return Draft(question, FAILED, reply.error)
    if reply.finish == "length":
        return Draft(question, "the writer's reply was cut off; raise `writer_tokens`", reply.text)
    made = read(question, without_reasoning(reply.text))
    problem = None if made else "the writer's reply is not in the form asked for"
    return Draft(made or question, problem, reply.text)


def blank(image: ImageSource, scene: str, generator: str, **columns: str) -> Question:
    """A question about an image that has no words yet. An image without a scene is its own."""
    columns = {"generator": generator, **columns}
    scene, unit = (scene, "scene") if scene else (image.name, "image")
    return Question("", "built", "open", "", "", {}, "", (image,), scene, unit, columns=columns)


def with_wording(
    question: Question, kind: Kind, stem: str, answer: str, wrong: Sequence[str] = ()
) -> Question:
    """The question with a new text, answer and id.

    For a multiple choice, `answer` is the right option's text, and the options are shuffled.
    """
    texts = [answer, *wrong] if kind == "choice" else []
    identity = digest([image.name for image in question.images], stem, answer)[:16]
    Random(identity).shuffle(texts)
    options = dict(zip(ascii_uppercase, texts, strict=False))
    return replace(
        question,
        id=identity,
        kind=kind,
        stem=stem,
        text=with_options(stem, options),
        options=options,
        answer=ascii_uppercase[texts.index(answer)] if texts else answer,
        flags=(),
    )


def with_columns(question: Question, **columns: str) -> Question:
    return replace(question, columns={**question.columns, **columns})


def with_generator_step(question: Question, step: str) -> Question:
    """Append a step to the column `generator`, which lists everything that shaped the question."""
    return with_columns(question, generator=f"{generator_of(question)}; {step}")


def generator_of(question: Question) -> str:
    return question.columns.get("generator") or question.dataset


def right_answer(question: Question) -> str:
    """The right answer in words: for a multiple choice, the option's text."""
    return question.options.get(question.answer, question.answer)


def template_type(question: Question) -> str:
    columns = question.columns
    return columns.get("template_type") or columns.get("question_type") or question.kind


def nearby_numbers(number: int) -> list[str]:
    """Three wrong counts. The four options are 0-3, 4-7 and so on, so they hint at no answer."""
    first = number - number % 4
    return [str(other) for other in range(first, first + 4) if other != number]


def normalised_words(text: str) -> list[str]:
    """A text's words without case, punctuation and articles, and with numbers as digits."""
    words = _WORD.findall(text.casefold())
    return [_SYNONYMS.get(word, word) for word in words if word not in ("a", "an", "the")] or words


def normalise(text: str) -> str:
    return " ".join(normalised_words(text))


def mentions(text: str, phrase: str) -> bool:
    return f" {normalise(phrase)} " in f" {normalise(text)} "


def labelled_lines(reply: str, *names: str) -> dict[str, list[str]]:
    """The texts of lines such as `Question: ...`, whatever their markup and numbering."""
    found: dict[str, list[str]] = {name: [] for name in names}
    label = rf"(?i)[\W\d]*({'|'.join(names)})(?: answers?| options?)? ?\d*\W{{0,2}}[:：](.*)"
    for line in reply.splitlines():
        if (match := re.fullmatch(label, line.strip())) and (text := match[2].strip(' \t*"“”')):
            found[match[1].casefold().replace("ı", "i")].append(text)
    return found
