"""Which questions a run asks: a sample of them, and those whose images can be read."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Literal, NamedTuple

from drivetrust._data._question import Question
from drivetrust._errors import UserError
from drivetrust._hashing import derive_seed, digest
from drivetrust._imaging import ImageFile, image_problem

_IMAGES_NAMED = 10


class Skipped(NamedTuple):
    question: Question
    reason: str


def sample_questions(
    questions: Sequence[Question], *, limit: int | None, seed: int
) -> list[Question]:
    """A sample in proportion to data set, kind and `template_type`, in the order given.

    Which questions are drawn does not depend on that order, and a larger limit keeps them all.
    """
    if limit is None:
        return list(questions)
    if limit < 1:
        raise UserError(f"limit is {limit}; give a positive number, or none to ask every question.")
    strata = defaultdict(list)
    for question in questions:
        stratum = question.dataset, question.kind, question.columns.get("template_type", "")
        strata[stratum].append(question.id)
    # Each stratum is spread evenly along one queue, so that every beginning of it is proportional.
    queue = []
    for stratum, ids in strata.items():
        offset = derive_seed(seed, stratum) / 2**31
        ids.sort(key=lambda identity: digest(seed, identity))
        queue += [((rank + offset) / len(ids), identity) for rank, identity in enumerate(ids)]
    drawn = {identity for _, identity in sorted(queue)[:limit]}
    return [question for question in questions if question.id in drawn]


def require_images(
    questions: Sequence[Question], missing: Literal["error", "skip"] = "error"
) -> tuple[list[Question], list[Skipped]]:
    """The questions whose images can all be read, and the others. `error` allows no others."""
    files = dict.fromkeys(i for q in questions for i in q.images if isinstance(i, ImageFile))
    problems: dict[object, str] = {}
    for file in files:
        if problem := image_problem(file.path):
            problems[file] = problem
    bad = [file for file in files if file in problems]
    if bad and missing == "error":
        named = "; ".join(f"{file.name} {problems[file]}" for file in bad[:_IMAGES_NAMED])
        more = f"; and {len(bad) - _IMAGES_NAMED:,} more" if len(bad) > _IMAGES_NAMED else ""
        raise UserError(
            f"{len(bad):,} of {len(files):,} images cannot be used ({named}{more}), the first "
            f"looked for at {bad[0].path}; correct `images`, or set `missing_images: skip`."
        )
    kept, skipped = [], []
    for question in questions:
        faulty = [i for i in question.images if isinstance(i, ImageFile) and i in problems]
        if faulty:
            skipped.append(Skipped(question, f"{faulty[0].name} {problems[faulty[0]]}"))
        else:
            kept.append(question)
    return kept, skipped
