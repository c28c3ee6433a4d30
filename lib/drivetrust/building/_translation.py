"""Translating questions."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from drivetrust._data import Question, with_options
from drivetrust._models import Failure, Reply
from drivetrust._plain_names import LANGUAGE_NAMES
from drivetrust._scoring import is_refusal, without_reasoning
from drivetrust.building._drafts import (
    Draft,
    Writer,
    normalise,
    read_draft,
    with_columns,
    with_generator_step,
)

_SCRIPTS = {"zh": "[\u4e00-\u9fff]", "hi": "[\u0900-\u097f]", "ar": "[\u0600-\u06ff]"}
_PROMPT = (
    "Translate the text below into {language}. It is {what} about a driving scene. Keep numbers "
    "as digits, do not answer it, and reply with the translation only.\n\n{text}"
)
_QUOTES = ' \n"“”«»「」'


def translated(questions: Sequence[Question], language: str, writer: Writer) -> list[Draft]:
    """Return a draft of each question in another language, with the same id and right answer.

    The question and each option are translated separately, so that the letters cannot be garbled. A
    translation in the wrong script, or with a changed number, is rejected.

    Args:
        questions: The questions to translate.
        language: `zh`, `es`, `hi`, `ar`, or any language's name.
        writer: `study.writer`.
    """
    prompts = {
        text: _PROMPT.format(language=LANGUAGE_NAMES.get(language, language), what=what, text=text)
        for question in questions
        for text, what in _pieces(question).items()
    }
    replies = writer.ask(f"translating into {language}", [((), p) for p in prompts.values()])
    said = dict(zip(prompts, replies, strict=True))
    return [_assembled(question, said, language, writer.name) for question in questions]


def _pieces(question: Question) -> dict[str, str]:
    answers = question.options.values() if question.closed else [question.answer]
    with_words = [text for text in answers if any(map(str.isalpha, text))]
    return {**dict.fromkeys(with_words, "an answer"), question.stem: "a question"}


def _assembled(
    question: Question, said: Mapping[str, Reply | Failure], language: str, name: str
) -> Draft:
    texts = {}
    for text in _pieces(question):
        checked = read_draft(question, said[text], lambda same, reply: same)
        if checked.problem:
            return checked
        texts[text] = without_reasoning(checked.reply or "").strip(_QUOTES)
    stem = texts[question.stem]
    if problem := _translation_problem(question.stem, texts, language):
        return Draft(question, problem, stem)
    options = {letter: texts.get(text, text) for letter, text in question.options.items()}
    answer = question.answer if question.closed else texts.get(question.answer, question.answer)
    text = with_options(stem, options)
    other = replace(question, stem=stem, text=text, options=options, answer=answer)
    return Draft(
        with_generator_step(with_columns(other, language=language), f"translated by {name}"),
        None,
        stem,
    )


def _translation_problem(stem: str, texts: Mapping[str, str], language: str) -> str | None:
    if not all(texts.values()) or is_refusal(texts[stem], "careful"):
        return "the writer gave no translation"
    if normalise(texts[stem]) == normalise(stem) or not re.search(
        _SCRIPTS.get(language, "."), texts[stem]
    ):
        return "the question is not in the language"
    if "?" in stem and not re.search("[?？؟;]", texts[stem]):
        return "the translation is not a question"
    if any(not _numbers(text) <= _numbers(other) for text, other in texts.items()):
        return "the translation changes a number"
    return None


def _numbers(text: str) -> set[int]:
    return {int(number) for number in re.findall(r"\d{1,9}", text)}
