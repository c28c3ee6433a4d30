"""LLaVA's and ShareGPT's conversations, as a question for each exchange."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from itertools import zip_longest
from typing import Any

from drivetrust._data import Row, as_text
from drivetrust._scoring import read_reply, without_reasoning
from drivetrust._sources._question_cells import asks_yes_or_no, structured
from drivetrust._sources._question_columns import CONVERSATIONS
from drivetrust._sources._question_images import pictures_in
from drivetrust._sources._question_row import QuestionRow

_ROLES = {
    **dict.fromkeys(["human", "user"], "user"),
    **dict.fromkeys(["gpt", "assistant", "model"], "assistant"),
    **dict.fromkeys(["system", "developer"], "system"),
}
_PICTURE_KEYS = ("image", "image_url", "video", "video_url", "url", "path")
_TAG = re.compile(r"<(?:image|video)>|(?:Picture \d+: ?)?<img>([^<>]*)</img>")
_TAG_AND_SPACE = re.compile(rf"(?m)^[ \t]?(?:{_TAG.pattern})[ \t]?\n?|[ \t]?(?:{_TAG.pattern})")
_INSTRUCTION = re.compile(
    r"(?<=\s)(?:Please\s(?:answer|reply|respond)|Answer|Reply|Respond)\s(?=[^\n.?]{0,120}\.?\Z)"
    r"[^\n.?]*\b(?i:yes|letter|word|option|choice)s?\b[^\n.?]*\.?\Z"
)
_TAGGED_ANSWER = re.compile(r"<answer>((?:(?!<answer>).)*)</answer>\s*\Z", re.S)
_YES_OR_NO_FIRST = re.compile(r"(?i)(?:yes|no)[,.!;:]\s")
_NOT_TURNS = 'the conversation is not a list of turns, such as {"role": "user", "content": ...}'

Read = Callable[[Row], QuestionRow]


@dataclass
class _Turn:
    role: str
    text: str = ""
    pictures: list[Any] = field(default_factory=list)
    """One for each that it shows; None where it only marks the place of one of the row's."""


def conversation_rows(row: Row, read: Read) -> list[QuestionRow] | None:
    """A row's exchanges, each with the images shown up to it. None if it is no conversation."""
    column = next((name for name in CONVERSATIONS if row.cells.get(name)), None)
    if column is None or row.text("question"):
        return None
    others = {name: cell for name, cell in row.cells.items() if name not in CONVERSATIONS}
    turns = _turns(structured(row.cells[column]))
    exchanges = list(_exchanges(turns or [], pictures_in(row)))
    unknown = [turn.role for turn in turns or () if turn.role not in _ROLES.values()]
    if unknown or not exchanges:
        reason = _NOT_TURNS if turns is None else "the conversation has no turn of the user's"
        if unknown:
            reason = f"the speaker {unknown[0][:30]!r} is not user, human, assistant, gpt or system"
        return [replace(read(row._replace(cells=others)), reason=reason)]
    if system := [turn.text for turn in turns or () if turn.role == "system" and turn.text]:
        others["system"] = "\n".join(system)
    rows = []
    for number, (question, answer, pictures) in enumerate(exchanges, 1):
        cells = others | {"image": pictures, "question": question, "answer": answer}
        own = row._replace(cells=cells)
        if len(exchanges) > 1:
            cells |= {"turn": number, "id": row.text("id") and f"{row.text('id')}#{number}"}
            own = own._replace(number=number, unit=f"{row.place}, turn")
        found = _as_question(own, read)
        if number > 1:
            flags = (*found.draft.flags, "is asked without the turns before it")
            found = replace(found, draft=replace(found.draft, flags=flags))
        rows.append(found)
    return rows


def _as_question(row: Row, read: Read) -> QuestionRow:
    """A conversation holds a prompt and a reply, from which the question and its answer come."""
    prompt, reply = row.cells["question"], row.cells["answer"]
    question = _INSTRUCTION.sub("", prompt).rstrip()
    answer = without_reasoning(reply).strip()
    if tagged := _TAGGED_ANSWER.search(answer):
        answer = tagged[1].strip()

    def changed(**cells: str) -> QuestionRow:
        return read(row._replace(cells=row.cells | cells))

    found = changed(question=question, answer=answer)
    if short := _short_answer(found, answer):
        closed = changed(question=question, answer=short)
        if closed.draft.closed:
            found = replace(closed, repairs=(*closed.repairs, "answer taken from a longer reply"))
    if question == prompt:
        return found
    if not found.draft.closed:
        # A study adds an instruction of its own only to closed questions.
        return changed(answer=answer)
    return replace(found, repairs=(*found.repairs, "image token or format line removed"))


def _short_answer(row: QuestionRow, reply: str) -> str | None:
    """The letter in "The answer is B.", and the yes in "Yes, there is one."."""
    question = row.draft
    if question.kind == "choice":
        if question.answer in question.options:
            return None
        return read_reply(reply, "choice", question.options, question.stem).parsed
    if question.answer in ("yes", "no") or not _YES_OR_NO_FIRST.match(reply):
        return None
    is_closed = question.closed or asks_yes_or_no(question.text)
    return read_reply(reply, "yes_no", {}, question.stem).parsed if is_closed else None


def _exchanges(turns: list[_Turn], listed: list[Any]) -> Iterator[tuple[str, str, list[Any]]]:
    """Each question, its answer and its pictures. The row's own pictures are `listed`."""
    turns = [turn for turn in turns if turn.role in ("user", "assistant")]
    places = sum(turn.pictures.count(None) for turn in turns if turn.role == "user")
    # One tag may stand for all of them, as for a video's frames.
    shown, waiting = ([], list(listed)) if places == len(listed) else (list(listed), [])
    asked: list[str] = []
    for turn, following in zip_longest(turns, turns[1:]):
        if turn.role != "user":
            continue
        own = [waiting.pop(0) if one is None and waiting else one for one in turn.pictures]
        is_listed_too = [one in listed and one in shown and not places for one in own]
        shown += [one for one, twice in zip(own, is_listed_too, strict=True) if one and not twice]
        asked.append(turn.text)
        if not (following and following.role == "user"):
            yield "\n".join(filter(None, asked)), following.text if following else "", list(shown)
            asked = []


def _turns(cell: object) -> list[_Turn] | None:
    if isinstance(cell, dict) and all(isinstance(values, list) for values in cell.values()):
        # `datasets` stores a `Sequence` of mappings as a mapping of lists.
        cell = [dict(zip(cell, values, strict=True)) for values in zip_longest(*cell.values())]
    if not (isinstance(cell, list) and all(isinstance(turn, dict) for turn in cell)):
        return None
    turns = []
    for written in cell:
        turn = {as_text(key).strip().lower(): value for key, value in written.items()}
        if speaker := turn.get("from") or turn.get("role"):
            contents = (turn.get(key) for key in ("value", "content"))
            spoken = {
                as_text(speaker).strip().lower(): next((c for c in contents if c is not None), "")
            }
        elif not (spoken := {key: turn[key] for key in reversed(_ROLES) if key in turn}):
            return None
        # One mapping may hold a whole exchange, as {"user": ..., "assistant": ...}.
        for key in sorted(spoken, key=lambda key: _ROLES.get(key) == "assistant"):
            turns.append(_turn(_ROLES.get(key, key), spoken[key]))
    return turns


def _turn(role: str, content: object) -> _Turn:
    turn, texts = _Turn(role), []
    for part in content if isinstance(content, list) else [content]:
        if isinstance(part, dict) and not (part.get("type") == "text" or part.get("text")):
            picture = next((part[key] for key in _PICTURE_KEYS if part.get(key)), None)
            picture = picture.get("url") if isinstance(picture, dict) else picture
            turn.pictures += picture if isinstance(picture, list) else [picture]
        else:
            text = as_text(part.get("text") if isinstance(part, dict) else part)
            turn.pictures += [tag[1] for tag in _TAG.finditer(text)]
            texts.append(_TAG_AND_SPACE.sub("", text).strip())
    turn.text = "\n".join(filter(None, texts))
    return turn
