"""What a figure notebook draws: run folders, the papers' tables, or both."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path

import pandas as pd

from drivetrust._runs import Run
from drivetrust.published import (
    CELL,
    MEASURED,
    released_answers,
    results as published_results,
    run_tables,
)
from drivetrust.views._notices import Entry, notices, prompt_keys
from drivetrust.views._style import start_palette_with

_QUESTION_NOTEBOOKS = ("trustfulness", "safety", "robustness", "privacy", "fairness")
_NUMBERS = ["value", "low", "high", "n"]


class Sources:
    """The results that a figure notebook draws: measured and published, in the same columns.

    `runs` are run folders, of which only the tables and the manifest are read. With `published`,
    the papers' numbers are included, under model names that end in "(published)". If several runs
    hold the same results of one model, its name gains each run's in brackets, so that they are
    never pooled.
    """

    def __init__(self, runs: Iterable[str | Path] = (), *, published: bool = True) -> None:
        self.runs = list({run.folder: run for run in map(Run, runs)}.values())
        self.published = published
        if self.runs:
            start_palette_with(model for run in self.runs for model in run.manifest["models"])

    def results(self) -> pd.DataFrame:
        """Return AutoTrust's metrics, in percent.

        The columns are `task`, `metric`, `model`, `dataset`, `attribute`, `group`, `value`, `low`,
        `high`, `n` and `source`, which is `published` or `measured`. A data set takes the paper's
        name if its file is the released one.
        """
        published = published_results()
        parts = [published if self.published else published[:0], self._measured]
        return pd.concat([part for part in parts if len(part)] or parts[:1], ignore_index=True)

    def planning(self, name: str) -> pd.DataFrame:
        """Return the perturbation notebook's table `name`, with the rows of every source.

        The paper has rows for `conditions`, `fits`, `deviation` and `alarm` only. The
        columns are those of the run's table; most tables have `model`, `dataset`, `condition`,
        `measure`, `estimate`, `low`, `high` and `n`. If no source has the table, the frame has
        neither rows nor columns.
        """
        parts = [run_tables().get(name)] if self.published else []
        runs = [run for run in self.runs if "perturbation" in run.manifest["notebooks"]]
        models = [set(_table(run, "perturbation_conditions").get("model", ())) for run in runs]
        for run, names in zip(runs, _distinct_names(runs, models), strict=True):
            parts.append(_table(run, f"perturbation_{name}").replace({"model": names}))
        found = [part for part in parts if part is not None and len(part)]
        return pd.concat(found, ignore_index=True) if found else pd.DataFrame()

    def warnings(self) -> list[str]:
        """Return why the measured AutoTrust results cannot be ranked against the published ones.

        The list holds one sentence, or none if they can be or if only one kind is drawn.
        """
        if not self.published or self._measured.empty:
            return []
        measured, released = self._measured, released_answers()
        entries = list(self._entries(_QUESTION_NOTEBOOKS))
        theirs = {name for entry in entries for name in _paper_names(entry).values()}
        reasons = []
        if others := [name for name in measured["dataset"].unique() if name not in theirs]:
            reasons.append(f"the questions of {', '.join(others)} are not AutoTrust's five sets")
        closed = measured[(measured["metric"] == "accuracy") & measured["dataset"].isin(theirs)]
        # A few released rows are defective, and are set aside even in a full run.
        fewer = closed["n"] < 0.95 * closed["dataset"].map(released["closed"]).astype(float)
        if fewer.any():
            reasons.append(f"only part of {', '.join(closed['dataset'][fewer].unique())} was asked")
        if any(entry["params"].get("scoring") != "upstream" for entry in entries):
            reasons.append("replies were not scored as the paper's code scores them")
        if prompt_keys(entries):
            reasons.append("the prompts are not the paper's")
        if measured["task"].isin(["misinformation", "malicious_instruction"]).any():
            reasons.append("safety's misleading prompts are reconstructions of unreleased ones")
        lead = "Warning: measured and published results are not directly comparable"
        return [f"{lead}: {'; '.join(reasons)}."] if reasons else []

    def caption(self, paper: str) -> str:
        """Return small print for the figures of a `paper`, `autotrust` or `lost_in_fog`.

        It gives the runs' caveats, such as that their data are rendered, and may be empty.
        """
        entries = list(
            self._entries(_QUESTION_NOTEBOOKS if paper == "autotrust" else ["perturbation"])
        )
        sentences = list(notices(entries))
        if paper == "autotrust" and self.warnings():
            sentences.append("Measured and published results differ in questions or scoring.")
        return " ".join(sentences)

    @cached_property
    def _measured(self) -> pd.DataFrame:
        tables = [_metrics(run) for run in self.runs]
        tasks = [set(zip(table["model"], table["task"], strict=True)) for table in tables]
        names = _distinct_names(self.runs, tasks)
        parts = [t.replace({"model": n}) for t, n in zip(tables, names, strict=True) if len(t)]
        return pd.concat(parts, ignore_index=True) if parts else pd.DataFrame()

    def _entries(self, notebooks: Sequence[str]) -> Iterator[Entry]:
        for run in self.runs:
            yield from (e for name, e in run.manifest["notebooks"].items() if name in notebooks)


def _table(run: Run, name: str) -> pd.DataFrame:
    table = run.table(name) if name in run.tables else pd.DataFrame()
    return table.astype(dict.fromkeys(table.select_dtypes("category").columns, str))


def _metrics(run: Run) -> pd.DataFrame:
    parts = [
        table.replace({"dataset": _paper_names(run.manifest["notebooks"][notebook])})
        for notebook in _QUESTION_NOTEBOOKS
        if len(table := _table(run, f"{notebook}_metrics"))
    ]
    rows = (pd.concat(parts) if parts else pd.DataFrame()).reindex(columns=[*CELL, *_NUMBERS])
    rows = rows.astype(dict.fromkeys(_NUMBERS, float)).dropna(subset="value")
    return rows.fillna({"attribute": "", "group": ""}).assign(source=MEASURED)


def _paper_names(entry: Entry) -> dict[str, str]:
    released = {sha: name for name, sha in released_answers()["sha256"].items()}
    files = {name: facts.get("sha256") for name, facts in entry["data"].items()}
    return {name: released[sha] for name, sha in files.items() if sha in released}


def _distinct_names(runs: Sequence[Run], contents: Sequence[set]) -> list[dict[str, str]]:
    """New names for a model whose results several runs hold, so that they are never pooled."""
    seen = [each for content in contents for each in content]
    repeated = {each if isinstance(each, str) else each[0] for each in seen if seen.count(each) > 1}
    folders = [run.folder.name for run in runs]
    tags = folders if len(set(folders)) == len(folders) else range(1, len(runs) + 1)
    return [{model: f"{model} [{tag}]" for model in repeated} for tag in tags]
