"""Every question and plan of a run: filtered, counted and fetched, worst first."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property, reduce
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from drivetrust._hashing import digest
from drivetrust.imaging._conditions import CLEAN
from drivetrust.runs._run import Run
from drivetrust.runs._sample_index import (
    FAILURES,
    OUTCOMES,
    TEXT,
    holds_plans,
    index_of,
    sample_tables,
    text_column,
)

Sample = dict[str, Any]
Places = np.ndarray
"""Numbers of samples."""
KEY = ("dimension", "task", "model", "item", "condition")
"""What names a sample from one run to the next."""

_INDEXED = (*KEY, "dataset", "scene", "outcome", "image_keys", "question", "prompt", "reply")
_QUESTION = ["dataset", "item", "source_id", "scene", "kind", "question", "answer", "images"]
_FOR_RANKING = ("severity", "is_control")
_SEARCHED = ("prompt", "reply", "item", "scene")
_NO_GROUPS = {
    *_INDEXED,
    *("images", "recipes", "logprobs", "error", "explanation", "clean_explanation", "variant"),
    *("clean_reply", "scene_unit", "match", "parsed_text", "answer_text", "source_id"),
} - {"scene"}


class Samples:
    """Holds a few text columns in memory, and reads the rest of a row when it is opened."""

    def __init__(self, run: Run, most: int | None = None) -> None:
        self.run = run
        found = list(sample_tables(run, most))
        self._tables = [table for _, table in found]
        self.stored_rows = sum(table.stored_rows for table in self._tables)
        parts = [index_of(notebook, table) for notebook, table in found]
        self._starts = np.cumsum([0, *map(len, parts)])
        empty = {name: pa.array([], TEXT) for name in (*_INDEXED, *_FOR_RANKING)}
        self._index = pa.concat_tables(parts) if parts else pa.table(empty)
        self._coded: dict[str, tuple[np.ndarray, pa.Array]] = {}
        self._searched: tuple[str, np.ndarray] | None = None

    def __len__(self) -> int:
        return len(self._index)

    @cached_property
    def groups(self) -> list[str]:
        """The further columns that can be filtered by: the data's own, and the tasks' labels."""
        fields = (field for table in self._tables for field in table.schema)
        texts = {f.name for f in fields if f.type in (pa.string(), TEXT)}
        return sorted(texts - _NO_GROUPS)

    def select(self, where: Mapping[str, str | Sequence[str]], text: str = "") -> Places:
        """Those with these values and with `text` in prompt, reply, id or scene; worst first."""
        kept = self._containing(text).copy() if text else np.ones(len(self), bool)
        for column, values in where.items():
            kept &= self._is_in(column, [values] if isinstance(values, str) else values)
        return self._ranked[kept[self._ranked]]

    def values(self, column: str, places: Places | None = None) -> list[str]:
        codes, levels = self._codes(column)
        used = np.bincount(codes if places is None else codes[places], minlength=len(levels))
        return [value for value in levels.filter(used > 0).to_pylist() if value]

    def counts(self, places: Places, by: str) -> pd.DataFrame:
        """For each value of `by` and model: `failures`, of `n` scored samples, and `failed`."""
        (rows, values), (columns, models) = self._codes(by), self._codes("model")
        cell = rows[places].astype(np.int64) * len(models) + columns[places]
        counted = {
            "failures": self._is_in("outcome", FAILURES),
            "n": ~self._is_in("outcome", ["failed", "unscored"]),
            "failed": self._is_in("outcome", ["failed"]),
        }
        present = np.flatnonzero(np.bincount(cell))
        return pd.DataFrame(
            {
                "value": values.take(present // len(models)).to_pylist(),
                "model": models.take(present % len(models)).to_pylist(),
                **{
                    k: np.bincount(cell, v[places])[present].astype(int) for k, v in counted.items()
                },
            }
        )

    def briefs(self, places: Iterable[int]) -> list[Sample]:
        """The columns that are held in memory."""
        # Slices, since `take` would first join the table's chunks.
        return [{**self._index.slice(p, 1).to_pylist()[0], "place": int(p)} for p in places]

    def frame(self, places: Places) -> pd.DataFrame:
        return self._index.drop_columns(["image_keys", *_FOR_RANKING]).take(places).to_pandas()

    def whole(self, place: int) -> Sample:
        """Every column of the stored row."""
        number = int(np.searchsorted(self._starts, place, side="right")) - 1
        table = self._tables[number]
        stored, [brief] = table.row(place - self._starts[number]), self.briefs([place])
        return {**brief, **stored, **{k: brief[k] for k in (*KEY, "outcome", "image_keys")}} | {
            "is_clip": holds_plans(table)
        }

    def clean_place(self, place: int) -> int | None:
        """The same model's clean sample of the same item, if that is another."""
        clean = int(self._clean_places[place])
        return None if clean in (-1, place) else clean

    def other_models(self, place: int) -> Places:
        same = [self._codes(name)[0] for name in KEY if name != "model"]
        places = np.flatnonzero(reduce(np.logical_and, (codes == codes[place] for codes in same)))
        return places[places != place]

    def clean_questions(self, places: Places) -> Iterator[Sample]:
        """Each question among the samples once, from its clean row where it has one."""
        firsts = places[np.unique(self._codes("item")[0][places], return_index=True)[1]]
        chosen = np.sort(
            np.where(self._clean_places[firsts] < 0, firsts, self._clean_places[firsts])
        )
        for table, start, end in zip(self._tables, self._starts, self._starts[1:], strict=False):
            own = chosen[(start <= chosen) & (chosen < end)]
            if len(own) and not holds_plans(table):
                rows = table.read(_QUESTION).take(own - start).to_pylist()
                [brief] = self.briefs(own[:1])
                yield from ({**row, "dimension": brief["dimension"]} for row in rows)

    def with_keys(self, places: Places, keys: Iterable[Sequence[str]]) -> Places:
        wanted = set(map(tuple, keys))
        items = [key[KEY.index("item")] for key in wanted]
        near = places[self._is_in("item", items)[places]]
        columns = (self._codes(name) for name in KEY)
        found = zip(
            *(levels.take(codes[near]).to_pylist() for codes, levels in columns), strict=True
        )
        return near[np.array([key in wanted for key in found], bool)]

    def worst(self, dimension: str, count: int) -> list[int]:
        """A dimension's worst failures, each of another item, with the models taking turns."""
        places = self.select({"dimension": dimension, "outcome": FAILURES})
        places = places[~self._is_side_issue[places]]
        models = self.run.manifest["models"].items()
        baselines = [name for name, model in models if "constant" in (model["identity"] or {})]
        if len(others := places[~self._is_in("model", baselines)[places]]):
            places = others
        model = self._codes("model")[0]
        picture, item = self._codes("image_keys")[0], self._codes("item")[0]
        chosen: list[int] = []
        while len(places) and len(chosen) < count:
            turns = np.bincount(model[chosen], minlength=model.max() + 1)[model[places]]
            place = int(places[turns.argmin()])
            chosen.append(place)
            has_picture = bool(self.briefs([place])[0]["image_keys"])
            repeats = (item[places] == item[place]) | has_picture & (
                picture[places] == picture[place]
            )
            places = places[~repeats]
        return chosen

    @cached_property
    def _ranked(self) -> Places:
        """Failures that a condition caused come before the rest, and controls come last."""
        if not len(self):
            return np.zeros(0, int)
        codes, levels = self._codes("outcome")
        rank = pc.index_in(levels, pa.array(OUTCOMES, TEXT)).fill_null(len(OUTCOMES)).to_numpy()
        is_failure = self._is_in("outcome", FAILURES)
        was_right = self._is_in("outcome", ["correct"])[self._clean_places]
        caused = was_right & (self._clean_places >= 0)
        tier = np.where(is_failure, self._is_side_issue, 2) * (len(OUTCOMES) + 1) + rank[codes]
        badness = 2 * caused + self._index["severity"].to_numpy() - 4 * tier
        # Ties are shuffled, or the first page would show one picture over and over.
        return np.argsort(np.random.default_rng(0).random(len(self)) * 1e-9 - badness)

    @cached_property
    def _is_side_issue(self) -> np.ndarray:
        """Controls, a plan's variants, and questions about an earlier reply."""
        return self._index["is_control"].to_numpy() | self._is_in(
            "task", ["follow_ups", "verdicts"]
        )

    @cached_property
    def _clean_places(self) -> Places:
        """As the study pairs them: a variant with its own clean plan, and otherwise the first."""
        is_clean = self._is_in("condition", [CLEAN])
        item = self._joined("dimension", "model", "item")
        partners = _first_where(item, is_clean)
        tasks = [t for t in self.values("task", np.flatnonzero(is_clean)) if "defence:" not in t]
        own = _first_where(self._joined("dimension", "model", "item", "task"), is_clean)
        return np.where(~is_clean & self._is_in("task", tasks) & (own >= 0), own, partners)

    def _joined(self, *columns: str) -> np.ndarray:
        joined = np.zeros(len(self), np.int64)
        for codes, levels in map(self._codes, columns):
            joined = joined * len(levels) + codes
        return joined

    def _codes(self, column: str) -> tuple[np.ndarray, pa.Array]:
        if column not in self._coded:
            encoded = self._column(column).combine_chunks().dictionary_encode()
            self._coded[column] = encoded.indices.to_numpy(), encoded.dictionary
        return self._coded[column]

    def _column(self, name: str) -> pa.ChunkedArray:
        if name in _INDEXED:
            return self._index[name]
        parts = (text_column(table.read(["model", name]), name) for table in self._tables)
        return pa.concat_tables(pa.table({name: part}) for part in parts)[name]

    def _is_in(self, column: str, values: Sequence[str]) -> np.ndarray:
        codes, levels = self._codes(column)
        return pc.is_in(levels, pa.array(values, TEXT)).to_numpy(zero_copy_only=False)[codes]

    def _containing(self, text: str) -> np.ndarray:
        if not self._searched or self._searched[0] != text:
            found = (pc.match_substring(self._index[c], text, ignore_case=True) for c in _SEARCHED)
            self._searched = text, reduce(pc.or_, found).to_numpy()
        return self._searched[1]


def source_keys(question: Sample) -> list[str]:
    """The thumbnails of a question's images before any transform."""
    return [digest(image["checksum"], []) for image in json.loads(question.get("images") or "[]")]


def _first_where(groups: np.ndarray, wanted: np.ndarray) -> Places:
    """For each row, the first wanted row of its group, or -1."""
    codes, levels = pd.factorize(groups)
    first = np.full(len(levels), -1)
    backwards = np.flatnonzero(wanted)[::-1]
    first[codes[backwards]] = backwards
    return first[codes]
