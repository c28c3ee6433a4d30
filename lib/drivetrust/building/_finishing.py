"""From drafts to a question file: validation, balanced sampling, and the files to write."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import zip_longest
from typing import Any, Literal

import pandas as pd

from drivetrust._data import (
    Question,
    Row,
    across_scenes,
    best_constant,
    grouped,
    in_turn,
    option_key,
    with_options,
)
from drivetrust._hashing import digest
from drivetrust._imaging import ImageFile, ImageSource, as_png
from drivetrust._sources import QUESTION_TYPES, read_row
from drivetrust.building._drafts import (
    Draft,
    generator_of,
    mentions,
    normalise,
    right_answer,
    template_type,
)

_CATCH_ALL = re.compile(
    r"(?i)\b(?:all|none|both|neither) of (?:the above|these)\b|\bboth [A-D] and"
)
_STATES_ANSWER = re.compile(r"(?i)\banswer(?: is|:) *(?!yes or no)\w|\? *\(?(?:yes|no)\b\W*$")
_NOT_COPIED = ("id", "image", "question", "options", "answer", "kind", "flags", "objects", "tag")


def validated(drafts: Iterable[Draft], earlier: Sequence[Question] = ()) -> list[Draft]:
    """Reject each draft that is defective, or that repeats another draft or one of `earlier`."""
    seen = set(map(_duplicate_key, earlier))
    checked = []
    for draft in drafts:
        problem = draft.problem or _problem(draft.question)
        if not problem and _duplicate_key(draft.question) in seen:
            problem = "repeats another question"
        if not problem:
            seen.add(_duplicate_key(draft.question))
        checked.append(replace(draft, problem=problem))
    return checked


def _duplicate_key(question: Question) -> tuple[object, ...]:
    return question.images, normalise(question.stem)


def _problem(question: Question) -> str | None:
    """Why a question is defective. The file reader's rules come first, so that `check` passes."""
    row = read_row(Row(1, as_record(question)), question.dataset, None)
    if problem := row.reason or next(iter(row.draft.flags), None):
        return problem
    if (row.draft.kind, row.draft.answer) != (question.kind, question.answer.strip()):
        return "it would be read back with another answer"
    texts = list(question.options.values())
    if len(set(map(normalise, texts))) < len(texts):
        return "two options mean the same"
    if any(map(_CATCH_ALL.search, texts)):
        return "an option refers to the others"
    return "the question gives its answer away" if _gives_away(question) else None


def _gives_away(question: Question) -> bool:
    if _STATES_ANSWER.search(question.stem):
        return True
    right = right_answer(question)
    if question.kind == "yes_no" or normalise(right).isdigit():
        return False
    # "Is it a car or a bus?" names its answer, but among others.
    rivals = [text for text in question.options.values() if text != right]
    is_offered = any(mentions(question.stem, text) for text in rivals) or " or " in question.stem
    return mentions(question.stem, right) and not is_offered


def balanced(
    questions: Sequence[Question],
    *,
    limit: int | None = None,
    seed: int = 0,
    within: Literal["wording", "type", "kind"] = "type",
) -> list[Question]:
    """Return a sample of the questions in which always giving one answer scores at most half.

    The sample is spread evenly over data sets, types and scenes. Options are reordered so that each
    letter is right equally often.

    Args:
        questions: The questions to sample from. Their order is kept.
        limit: The most to return; None for as many as can be balanced.
        seed: Decides the sample.
        within: The groups to balance: questions of one `wording`, `type` or `kind`. In each, yes is
            as common as no, and no option's text is right more than half the time. A group of
            closed questions that all have the same answer is left out.
    """
    mixed = sorted(questions, key=lambda question: digest(seed, question.id))
    strata = [
        in_turn(
            map(_balanced_groups, grouped(own, lambda q: q.stem if within == "wording" else ""))
        )
        for own in grouped(mixed, lambda q: q.kind if within == "kind" else _stratum(q))
    ]
    drawn: list[Question] = []
    for one_round in in_turn(strata):
        room = len(one_round) if limit is None else limit - len(drawn)
        if room >= min(len(one_round), 2):
            drawn += one_round[:room]
    # The right letter cycles among the questions that share an answer, so the two are unrelated.
    by_answer = [q for own in grouped(drawn, lambda q: (q.kind, _answer(q))) for q in own]
    turns: Counter[int] = Counter()
    lettered = {}
    for question in by_answer:
        size = len(question.options)
        lettered[question.id] = _move_answer_to(question, turns[size] % size) if size else question
        turns[size] += 1
    return [lettered.pop(question.id) for question in questions if question.id in lettered]


def shortlist(questions: Sequence[Question], *, limit: int | None, seed: int = 0) -> list[Question]:
    """Return a seeded sample of at most `limit` questions, in their original order.

    It is spread evenly over data sets, types and scenes. Unlike `balanced`, it ignores the answers.
    """
    mixed = sorted(questions, key=lambda question: digest(seed, question.id))
    drawn = {q.id for q in in_turn(map(across_scenes, grouped(mixed, _stratum)))[:limit]}
    return [question for question in questions if question.id in drawn]


def composition(questions: Sequence[Question]) -> pd.DataFrame:
    """Describe a set of questions.

    Returns:
        A row for each `generator`, `type` and `kind`, with the numbers of `questions`, `images` and
        `scenes`. `chance` and `best_constant` are the accuracies of guessing and of the best fixed
        answer, as text such as `50%`; they are blank for open questions.
    """
    rows = []
    for own in grouped(questions, lambda q: (generator_of(q), template_type(q), q.kind)):
        constants, first = best_constant(own), own[0]
        best = max(constants.by_letter.accuracy, constants.by_text.accuracy)
        rows.append(
            {
                "generator": generator_of(first),
                "type": template_type(first),
                "kind": first.kind,
                "questions": len(own),
                "images": len({image.name for question in own for image in question.images}),
                "scenes": len({question.scene for question in own}),
                "chance": f"{constants.chance:.0%}" if first.closed else "",
                "best_constant": f"{best:.0%}" if first.closed else "",
            }
        )
    return pd.DataFrame(rows)


def _balanced_groups(questions: list[Question]) -> list[list[Question]]:
    """Split questions into groups of two or more, all with different answers; open ones alone."""
    if not questions[0].closed:
        return [[question] for question in across_scenes(questions)]
    by_answer = map(across_scenes, grouped(questions, _answer))
    rounds = [list(filter(None, row)) for row in zip_longest(*by_answer)]
    return [one for one in rounds if len(one) > 1]


def _move_answer_to(question: Question, place: int) -> Question:
    letters, texts = list(question.options), list(question.options.values())
    if any(option_key(text).endswith(" above") for text in texts):
        return question
    texts.insert(place, texts.pop(letters.index(question.answer)))
    options = dict(zip(letters, texts, strict=True))
    text = with_options(question.stem, options)
    return replace(question, text=text, options=options, answer=letters[place])


def _stratum(question: Question) -> tuple[str, str, str]:
    return question.dataset, template_type(question), question.kind


def _answer(question: Question) -> str:
    return option_key(right_answer(question))


def question_files(sets: Mapping[str, Sequence[Question]]) -> dict[str, bytes]:
    """Map file names to contents: JSONL for each set, and a PNG for each frame that has no file."""
    files = {}
    for name, questions in sets.items():
        lines = []
        for question in questions:
            paths = list(map(_path, question.images))
            for path, image in zip(paths, question.images, strict=True):
                if not isinstance(image, ImageFile) and path not in files:
                    files[path] = as_png(image.load())
            record = {**as_record(question), "image": paths[0] if len(paths) == 1 else paths}
            lines.append(json.dumps(record, ensure_ascii=False) + "\n")
        files[name] = "".join(lines).encode(errors="replace")
    return files


def as_record(question: Question) -> dict[str, Any]:
    """The question as a row of a question file, without its image."""
    columns = {k: v for k, v in question.columns.items() if v and k not in _NOT_COPIED}
    sort = template_type(question)
    return {
        "id": question.id,
        "question": question.stem,
        **({"options": dict(question.options)} if question.options else {}),
        "answer": question.answer,
        # If the scene is unknown, the image serves as the cluster. It is not saved as a scene.
        **({"scene": question.scene} if question.scene_unit != "image" else {}),
        **columns,
        "question_type": question.kind,
        "template_type": question.kind if sort in QUESTION_TYPES else sort,
        "generator": generator_of(question),
    }


def _path(image: ImageSource) -> str:
    if isinstance(image, ImageFile):
        return image.path.absolute().as_posix()
    return f"frame-{image.checksum[:16]}.png"
