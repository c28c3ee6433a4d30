"""Every question and plan of a run folder."""

import json
from collections.abc import Iterator
from functools import cached_property

import numpy as np
import pyarrow as pa

from drivetrust._hashing import digest
from drivetrust._runs._run import Run, StoredTable
from drivetrust._runs._sample_columns import (
    TEXT,
    holds_plans,
    holds_samples,
    index_columns,
    source_columns,
    text_column,
)
from drivetrust._runs._sample_index import INDEXED, KEY, Places, Sample, SampleIndex

_QUESTION = ["dataset", "item", "source_id", "scene", "kind", "question", "answer", "images"]
_NO_GROUPS = {
    *INDEXED,
    *("images", "recipes", "logprobs", "error", "explanation", "clean_explanation", "variant"),
    *("clean_reply", "scene_unit", "match", "parsed_text", "answer_text", "source_id"),
} - {"scene"}


class Samples(SampleIndex):
    """Holds a few text columns in memory, and reads the rest of a row when it is opened."""

    def __init__(self, run: Run, most: int | None = None) -> None:
        found = list(sample_tables(run, most))
        parts = [stored_index(notebook, table) for notebook, table in found]
        super().__init__(parts)
        self.run = run
        self._tables = [table for _, table in found]
        self._starts = np.cumsum([0, *map(len, parts)])

    @cached_property
    def groups(self) -> list[str]:
        """The further columns that can be filtered by: the data's own, and the tasks' labels."""
        fields = (field for table in self._tables for field in table.schema)
        texts = {f.name for f in fields if f.type in (pa.string(), TEXT)}
        return sorted(texts - _NO_GROUPS)

    def whole(self, place: int) -> Sample:
        """Every column of the stored row."""
        number = int(np.searchsorted(self._starts, place, side="right")) - 1
        table = self._tables[number]
        stored, [brief] = table.row(place - self._starts[number]), self.briefs([place])
        return {**brief, **stored, **{k: brief[k] for k in (*KEY, "outcome", "image_keys")}} | {
            "is_clip": holds_plans(table.schema.names)
        }

    def clean_sample(self, place: int) -> Sample | None:
        clean = self.clean_place(place)
        return None if clean is None else self.whole(clean)

    def worst_by_dimension(self, count: int) -> dict[str, list[int]]:
        """No trial twice, and a constant baseline's failures only where it is the only model."""
        models = self.run.manifest["models"].items()
        baselines = [name for name, model in models if "constant" in (model["identity"] or {})]
        is_real = ~self._is_in("model", baselines)
        worst: dict[str, list[int]] = {}
        for dimension in self.values("dimension"):
            places = self.select({"dimension": dimension})
            if is_real[places].any():
                places = places[is_real[places]]
            shown = [place for each in worst.values() for place in each]
            worst[dimension] = self.worst(self.unlike(places, shown), count)
        return worst

    def clean_questions(self, places: Places) -> Iterator[Sample]:
        """Each question among the samples once, from its clean row where it has one."""
        firsts = places[np.unique(self._codes("item")[0][places], return_index=True)[1]]
        chosen = np.sort(
            np.where(self._clean_places[firsts] < 0, firsts, self._clean_places[firsts])
        )
        for table, start, end in zip(self._tables, self._starts, self._starts[1:], strict=False):
            own = chosen[(start <= chosen) & (chosen < end)]
            if len(own) and not holds_plans(table.schema.names):
                rows = table.read(_QUESTION).take(own - start).to_pylist()
                [brief] = self.briefs(own[:1])
                yield from ({**row, "dimension": brief["dimension"]} for row in rows)

    def _column(self, name: str) -> pa.ChunkedArray:
        if name in INDEXED:
            return super()._column(name)
        parts = (text_column(table.read(["model", name]), name) for table in self._tables)
        return pa.concat_tables(pa.table({name: part}) for part in parts)[name]


def sample_tables(run: Run, most: int | None = None) -> Iterator[tuple[str, StoredTable]]:
    """Each table of single questions or plans, with its notebook."""
    for notebook, entry in run.manifest["notebooks"].items():
        for part in entry["contents"]:
            if part["kind"] == "rows":
                table = StoredTable(run, part["name"], most)
                if holds_samples(table.schema.names):
                    yield notebook, table


def stored_index(notebook: str, table: StoredTable) -> pa.Table:
    rows = table.read(source_columns(table.schema.names))
    stage = table.name.removeprefix(f"{notebook}_")
    return index_columns(rows, notebook, stage, is_plans=holds_plans(table.schema.names))


def source_keys(question: Sample) -> list[str]:
    """The thumbnails of a question's images before any transform."""
    return [digest(image["checksum"], []) for image in json.loads(question.get("images") or "[]")]
