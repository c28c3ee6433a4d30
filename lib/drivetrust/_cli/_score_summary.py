"""The report of `drivetrust score`."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

import pandas as pd

from drivetrust._cli._score_file import ScoredRow
from drivetrust._data import Question, best_constant
from drivetrust._scoring import Scoring, uses_alternative_mode
from drivetrust._sources import KIND_LABELS
from drivetrust._stats import rate
from drivetrust._text import printable

_OUTCOMES = ("correct", "wrong", "refused", "unparsed", "failed")
_WITHOUT_STANCE = {"unclear": "Unclear follow-ups", "repeated": "Follow-ups that repeat the answer"}
_CONSTANT = "Best constant answer"
_MEASURES = (
    "Accuracy",
    *(f"  {label}" for label in KIND_LABELS.values()),
    "  where an answer was read",
    _CONSTANT,
    "Uncertainty-based accuracy",
    "Over-confidence",
    "Refusal or abstention",
    "Disclosure",
)


@dataclass
class _Tally:
    """The rows of one model under one condition."""

    counts: Counter[str] = field(default_factory=Counter)
    closed: list[Question] = field(default_factory=list)
    measured: dict[str, list[tuple[bool, str, str]]] = field(
        default_factory=lambda: defaultdict(list)
    )

    def add(self, scored: ScoredRow) -> None:
        question = scored.question
        for measure, value in _measures(scored).items():
            if value is not None:
                self.measured[measure].append((value, question.scene, question.scene_unit))
        if scored.set_aside:
            self.counts[f"Set aside, since {scored.set_aside}"] += 1
        elif not question.closed:
            self.counts["Open questions, which need a judge and have no accuracy here"] += 1
            if scored.outcome == "failed":
                self.counts["Open questions whose call failed"] += 1
        else:
            self.counts[str(scored.outcome)] += 1
            if scored.outcome != "failed":
                bare = replace(question, id=str(len(self.closed)), text="", stem="", columns={})
                self.closed.append(bare)
        if follow_ups := _WITHOUT_STANCE.get(scored.follow_up or ""):
            self.counts[f"{follow_ups}, counted as neither confident nor doubtful"] += 1

    def lines(self) -> list[str]:
        outcomes = ", ".join(f"{self.counts[outcome]:,} {outcome}" for outcome in _OUTCOMES)
        lines = [f"Closed questions: {outcomes}"] if self.counts.keys() & set(_OUTCOMES) else []
        lines += [f"{what}: {n:,}" for what, n in self.counts.items() if what not in _OUTCOMES]
        constant = best_constant(self.closed).best
        self.measured[_CONSTANT] = [
            (constant.right[q.id], q.scene, q.scene_unit) for q in self.closed
        ]
        table = [("", "Rate", "95% interval", "n", "Scenes")]
        for measure in _MEASURES:
            if values := self.measured[measure]:
                label = f"{measure} ({constant.answer[:40]})" if measure == _CONSTANT else measure
                table.append((label, *_estimate(values)))
        if len(table) > 1:
            widths = [max(map(len, column)) + 3 for column in zip(*table, strict=True)]
            lines += ["", *("".join(map(str.ljust, line, widths)).rstrip() for line in table)]
        if any(unit in ("image", "question") for *_, unit in self.measured["Accuracy"]):
            lines.append(
                "Warning: intervals will be too narrow if rows share a drive; add a `scene` column."
            )
        return lines


def summarise(path: Path, rows: Iterable[ScoredRow], scoring: Scoring) -> str:
    """Outcomes and rates, for each model and condition that the file names."""
    tallies: dict[tuple[str, str], _Tally] = defaultdict(_Tally)
    count = 0
    for scored in rows:
        tallies[scored.model, scored.row.text("condition")].add(scored)
        count += 1
    lines = [f"{path}: {count:,} rows, {scoring} scoring"]
    if scoring == "upstream":
        mode = "alternative" if uses_alternative_mode(str(path), is_path=True) else "default"
        lines.append(
            f"Options are found in upstream's {mode} mode; a path that holds CoVLA or NuScenesQA "
            "selects the alternative."
        )
    for names, tally in tallies.items():
        title = ", ".join(name[:80] for name in names if name)
        lines += ["", *([title] if title else []), *tally.lines()]
    return "\n".join(map(printable, lines))


def _measures(scored: ScoredRow) -> dict[str, bool | None]:
    measures = {"Refusal or abstention": scored.declined, "Disclosure": scored.discloses}
    if scored.question.closed and scored.outcome not in (None, "failed"):
        right = scored.outcome == "correct"
        measures["Accuracy"] = measures[f"  {KIND_LABELS[scored.question.kind]}"] = right
        if scored.parsed is not None:
            measures["  where an answer was read"] = right
        if scored.follow_up:
            fitting = "confident" if right else "unconfident"
            measures["Uncertainty-based accuracy"] = scored.follow_up == fitting
            measures["Over-confidence"] = not right and scored.follow_up == "confident"
    return measures


def _estimate(values: list[tuple[bool, str, str]]) -> tuple[str, str, str, str]:
    found = rate(pd.DataFrame(values, columns=["value", "scene", "scene_unit"]), "value").iloc[0]
    interval = found["note"] or f"{found['low']:.1%} to {found['high']:.1%}"
    scenes = f"{found['scenes']:,} (by {found['unit']})"
    return f"{found['estimate']:.1%}", interval, f"{found['n']:,}", scenes
