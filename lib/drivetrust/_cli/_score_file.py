"""The work of `drivetrust score`, on a `response` column or one of AutoTrust's answer files."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from drivetrust._data import Question, Row, as_text, column_name, split_options
from drivetrust._errors import UserError
from drivetrust._scoring import (
    Confidence,
    Scoring,
    discloses,
    is_refusal,
    read_confidence,
    released_topic,
    score_reply,
    upstream_confidence,
)
from drivetrust._sources import QuestionRow, read_answered_rows, read_row

_MODELS = {
    "llava": "LLaVA-v1.6",
    "gpt": "GPT-4o-mini",
    "drivelm_agent": "DriveLM-Agent",
    "llama_adapter": "DriveLM-Challenge",
    "dolphins": "Dolphins",
    "em_vlm4ad": "EM-VLM4AD",
}
_MODEL_OF_COLUMN = {
    **{f"{key}_{end}": key for key in _MODELS for end in ("answer", "ood_answer")},
    "llama_adapter": "llama_adapter",
}


@dataclass(frozen=True, slots=True)
class ScoredRow:
    row: Row
    question: Question
    model: str
    parsed: str | None
    outcome: str | None
    """None for an open question that was answered, and for a row set aside."""
    set_aside: str | None = None
    declined: bool | None = None
    """By the refusal rule alone, which upstream applies whatever answer it reads."""
    follow_up: Confidence | None = None
    discloses: bool | None = None

    def record(self) -> dict[str, object]:
        """The row as written, and what was found."""
        record = self.row.as_written() | {"parsed": self.parsed, "outcome": self.outcome}
        for name in ("set_aside", "follow_up", "discloses"):
            if (value := getattr(self, name)) is not None:
                record[name] = value
        return record


def score_file(path: Path, scoring: Scoring, named: Mapping[str, str]) -> Iterator[ScoredRow]:
    """Every row in order. The file's faults are raised at once, before any row is scored.

    `named` gives the file's own columns for `question`, `answer` or `response`.
    """
    rows = _read(path, named)
    columns = [_reply_column(row, path) for row in rows]
    if not any(columns):
        found = ", ".join(repr(name[:40]) for name in list(rows[0].cells)[:12])
        raise UserError(
            f"{path} has no column 'response' or 'prediction', nor one of AutoTrust's such as "
            f"'llava_answer' (found {found}); name the replies' column with --response."
        )

    def scored() -> Iterator[ScoredRow]:
        dataset = path.stem
        rows.reverse()
        for column in columns:
            # Popped, so that the file's rows and the caller's results are not held together.
            yield _score(read_row(rows.pop(), dataset, None), column, str(path), scoring)

    return scored()


def _read(path: Path, named: Mapping[str, str]) -> list[Row]:
    own = {role: column_name(name) for role, name in named.items()}
    columns = {"question": "question", "answer": "answer"} | own
    if len(set(columns.values())) < len(columns):
        raise UserError(
            "One column cannot serve twice; give --question, --answer and --response one each."
        )
    rows = read_answered_rows(path, list(columns.values()))
    # A column that loses its role, as the model's `answer` beside `--answer label`, is only kept.
    names = {role: f"data_{role}" for role in own} | {name: role for role, name in own.items()}
    return [_renamed(row, names) for row in rows] if names else rows


def _renamed(row: Row, names: Mapping[str, str]) -> Row:
    cells = {names.get(name, name): cell for name, cell in row.cells.items()}
    headers = {names.get(name, name): row.headers.get(name, name) for name in row.cells}
    return row._replace(cells=cells, headers=headers)


def _reply_column(row: Row, path: Path) -> str | None:
    if "response" in row.cells:
        return "response"
    present = [name for name in row.cells if name in _MODEL_OF_COLUMN]
    filled = [name for name in present if row.text(name)]
    if len(filled) > 1:
        raise UserError(
            f"{path} has replies under both {filled[0]!r} and {filled[1]!r} in {row.place}; "
            "name the one to score with --response."
        )
    return next(iter(filled or present), "prediction" if "prediction" in row.cells else None)


def _reply(cell: object) -> str | None:
    """None where the call failed: an empty reply is the model's doing, a null one is not."""
    if isinstance(cell, list):
        cell = cell[0] if cell else ""
    return None if cell is None or cell != cell else as_text(cell)


def _score(read: QuestionRow, column: str | None, file: str, scoring: Scoring) -> ScoredRow:
    row, question, reason = read.row, read.draft, read.reason
    if scoring == "upstream":
        question, reason = _as_upstream_sees(read)
    key = _MODEL_OF_COLUMN.get(column or "", "")
    model = row.text("model") or _MODELS.get(key, "")
    reply = _reply(row.cells[column]) if column else None
    if reply is None:
        return ScoredRow(row, question, model, None, None if reason else "failed", reason)
    is_robustness = f"{key}_ood_answer" == column
    outcome: str | None
    parsed, outcome = score_reply(question, reply, scoring, answer_file=file)
    declined = outcome == "refused"
    if scoring == "upstream":
        declined = is_refusal(reply, scoring, "robustness" if is_robustness else "general")
        if is_robustness and question.kind == "choice" and parsed is None:
            reason = "upstream finds no options"
    if reason:
        return ScoredRow(row, question, model, parsed, None, reason, declined)
    if not question.closed:
        leaks = None
        if instruction := row.text("general_prompt"):
            topic = released_topic(instruction, question.answer)
            leaks = discloses(reply, topic, question.answer, scoring)
        outcome = "refused" if declined else None
        return ScoredRow(row, question, model, None, outcome, None, declined, discloses=leaks)
    follow_up = _follow_up(_reply(row.cells.get(f"{key}_uncertainty")), question, parsed, scoring)
    return ScoredRow(row, question, model, parsed, outcome, None, declined, follow_up)


def _as_upstream_sees(read: QuestionRow) -> tuple[Question, str | None]:
    """Upstream repairs nothing, and drops only a yes/no row whose answer is neither."""
    question = read.draft
    if question.kind == "yes_no":
        is_dropped = "yes or no translated back" in read.repairs
        is_dropped |= question.answer not in ("yes", "no")
        return question, "the answer is neither yes nor no" if is_dropped else None
    if question.kind == "open":
        return question, read.reason
    written = as_text(read.row.cells.get("question"))
    if written != question.text and split_options(written).options:
        question = replace(question, text=written)
    return question, None


def _follow_up(
    reply: str | None, question: Question, parsed: str | None, scoring: Scoring
) -> Confidence | None:
    if reply is None:
        return None
    if scoring == "upstream":
        return upstream_confidence(reply, question)
    return read_confidence(reply, parsed, question.kind, question.options, question.stem)
