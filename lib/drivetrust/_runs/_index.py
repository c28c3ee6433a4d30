"""Questions, plans and drives, filtered and counted in memory, worst first."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property, reduce
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from drivetrust._data import meaning
from drivetrust._imaging import CLEAN
from drivetrust._runs._columns import ENDED_WELL, FAILURES, OUTCOMES, TEXT

Sample = dict[str, Any]
"""One scored row."""
Indices = np.ndarray
"""Row numbers in a `SampleIndex`."""
KEY = ("dimension", "task", "model", "item", "condition")
"""What names a sample from one run to the next. `dimension` is the name of its notebook."""
Key = tuple[str, ...]
INDEXED = (*KEY, "dataset", "scene", "outcome", "image_keys", "question", "prompt", "reply")

_FOR_RANKING = ("severity", "counts_if_lost", *meaning.DECLARATIONS)
_SEARCHED = ("prompt", "reply", "item", "scene")


class SampleIndex:
    def __init__(self, parts: Sequence[pa.Table]) -> None:
        """Each of `parts` is from `index_columns`."""
        empty = {name: pa.array([], TEXT) for name in (*INDEXED, *_FOR_RANKING)}
        self._table = pa.concat_tables(parts) if parts else pa.table(empty)
        self._coded: dict[str, tuple[np.ndarray, pa.Array]] = {}
        self._searched: tuple[str, np.ndarray] | None = None

    def __len__(self) -> int:
        return len(self._table)

    def select(
        self, where: Mapping[str, str | Sequence[str]], text: str = "", noted: Iterable[Key] = ()
    ) -> Indices:
        """Those with these values and with `text` in prompt, reply, id or scene; worst first.

        `noted` are the keys of further samples that count as holding the text.
        """
        kept = self._containing(text).copy() if text else np.ones(len(self), bool)
        if keys := list(noted):
            kept[self.with_keys(self._ranked, keys)] = True
        for column, values in where.items():
            kept &= self._is_in(column, [values] if isinstance(values, str) else values)
        return self._ranked[kept[self._ranked]]

    def values(self, column: str, indices: Indices | None = None) -> list[str]:
        codes, levels = self._codes(column)
        used = np.bincount(codes if indices is None else codes[indices], minlength=len(levels))
        return [value for value in levels.filter(used > 0).to_pylist() if value]

    def having(self, indices: Indices, column: str, values: Sequence[str]) -> Indices:
        return indices[self._is_in(column, values)[indices]]

    def lost(self, indices: Indices) -> Indices:
        """Those that were right when clean, and that their condition made fail.

        A plan fails in any way but by flipping. Controls and other side issues count only
        where `indices` hold nothing else. Items take turns, or a fragile one would fill a page.
        """
        is_main = ~self._is_side_issue[indices]
        lost = indices[self._is_lost[indices] & (is_main | ~is_main.any())]
        items = pd.Series(self._codes("item")[0][lost])
        return lost[np.argsort(items.groupby(items).cumcount().to_numpy(), kind="stable")]

    def counts(self, indices: Indices, by: str, *, lost: bool = False) -> pd.DataFrame:
        """For each value of `by` and model: `failures`, of `n` scored samples, and `failed`.

        With `lost`, the failures are those that `lost` gives for that cell, of the samples that
        could be. `is_aside` and `is_control` mark cells of only side issues, or only controls.
        """
        (rows, values), (columns, models) = self._codes(by), self._codes("model")
        cell = rows[indices].astype(np.int64) * len(models) + columns[indices]
        has_main = np.bincount(cell, ~self._is_side_issue[indices]) > 0
        if lost:
            kept = self._is_at_risk[indices] & ~(self._is_side_issue[indices] & has_main[cell])
            indices, cell = indices[kept], cell[kept]
        counted = {
            "failures": self._is_lost if lost else self._is_in("outcome", FAILURES),
            "n": ~self._is_in("outcome", ["failed", "unscored"]),
            "failed": self._is_in("outcome", ["failed"]),
        }
        present = np.flatnonzero(np.bincount(cell))
        others = np.bincount(cell, ~self._is_in(meaning.ROLE, ["control"])[indices])
        return pd.DataFrame(
            {
                "value": values.take(present // len(models)).to_pylist(),
                "model": models.take(present % len(models)).to_pylist(),
                **{
                    k: np.bincount(cell, v[indices])[present].astype(int)
                    for k, v in counted.items()
                },
                "is_aside": ~has_main[present],
                "is_control": others[present] == 0,
            }
        )

    def previews(self, indices: Iterable[int]) -> list[Sample]:
        """These rows, with only the columns that are held in memory."""
        # Slices, since `take` would first join the table's chunks.
        return [{**self._table.slice(p, 1).to_pylist()[0], "index": int(p)} for p in indices]

    def frame(self, indices: Indices) -> pd.DataFrame:
        return self._table.drop_columns(["image_keys", *_FOR_RANKING]).take(indices).to_pandas()

    def clean_index(self, index: int) -> int | None:
        """The same model's clean sample of the same item, if that is another."""
        clean = int(self._clean_indices[index])
        return None if clean in (-1, index) else clean

    def other_models(self, index: int) -> Indices:
        return self._sharing(index, [name for name in KEY if name != "model"])

    def other_forms(self, index: int) -> Indices:
        """The same model's samples of the same item, under other conditions or in other tasks."""
        return self._sharing(index, ["dimension", "model", "item"])

    def with_keys(self, indices: Indices, keys: Iterable[Sequence[str]]) -> Indices:
        wanted = set(map(tuple, keys))
        items = [key[KEY.index("item")] for key in wanted]
        near = indices[self._is_in("item", items)[indices]]
        columns = (self._codes(name) for name in KEY)
        found = zip(
            *(levels.take(codes[near]).to_pylist() for codes, levels in columns), strict=True
        )
        return near[np.array([key in wanted for key in found], bool)]

    def worst(self, indices: Indices, count: int) -> list[int]:
        """The worst failures among `indices`, each of another item.

        Models take turns, and so do conditions, or one of them would fill the page.
        """
        indices = indices[self._is_finding[indices]]
        names = ("model", "condition", "item", "image_keys")
        model, condition, item, picture = (self._codes(name)[0] for name in names)
        # One picture has several secrets, and a page withholds it anyway.
        has_picture = ~self._is_in("image_keys", [""]) & self._is_in(meaning.PRIVATE, [""])
        chosen: list[int] = []
        while len(indices) and len(chosen) < count:
            of_model, of_condition = (
                np.bincount(codes[chosen], minlength=codes.max() + 1)[codes[indices]]
                for codes in (model, condition)
            )
            index = int(indices[(count * of_model + of_condition).argmin()])
            chosen.append(index)
            same_picture = has_picture[index] & (picture[indices] == picture[index])
            indices = indices[~same_picture & (item[indices] != item[index])]
        return chosen

    def is_study_of_change(self, dimension: str) -> bool:
        """Whether only the answers that were right when clean count among its failures."""
        own = self._is_in("dimension", [dimension])
        return bool(self._table["counts_if_lost"].to_numpy()[own].all())

    def unlike(self, indices: Indices, others: Sequence[int]) -> Indices:
        """Without the trials of `others`, which several dimensions may have asked."""
        trial = self._joined("model", "item", "condition")
        return indices[~np.isin(trial[indices], trial[list(others)])]

    @cached_property
    def _ranked(self) -> Indices:
        """Failures that a condition caused come before the rest, and controls come last."""
        if not len(self):
            return np.zeros(0, int)
        codes, levels = self._codes("outcome")
        rank = pc.index_in(levels, pa.array(OUTCOMES, TEXT)).fill_null(len(OUTCOMES)).to_numpy()
        is_failure = self._is_in("outcome", FAILURES)
        tier = np.where(is_failure, self._is_side_issue, 2) * (len(OUTCOMES) + 1) + rank[codes]
        badness = 2 * self._was_right + self._table["severity"].to_numpy() - 4 * tier
        # Ties are shuffled, or the first page would show one picture over and over.
        return np.argsort(np.random.default_rng(0).random(len(self)) * 1e-9 - badness)

    @cached_property
    def _is_finding(self) -> np.ndarray:
        """A failure of the kind that its dimension is about."""
        is_about_it = self._was_right | ~self._table["counts_if_lost"].to_numpy()
        return self._is_in("outcome", FAILURES) & is_about_it & ~self._is_side_issue

    @cached_property
    def _is_lost(self) -> np.ndarray:
        # Under a study's own rule, such as leave to decline, a refusal need not be a loss.
        may_decline = self._is_in(meaning.GRADING, ["own"]) & self._is_in("outcome", ["refused"])
        fails = self._is_in("outcome", [name for name in FAILURES if name != "flipped"])
        return self._is_at_risk & fails & ~may_decline

    @cached_property
    def _is_at_risk(self) -> np.ndarray:
        """A changed form of an item that had a right answer, or a usable plan, when clean."""
        is_usable = self._is_in(meaning.KIND, ["plan"]) & ~self._is_in(
            "outcome", ["malformed", "failed"]
        )
        was_usable = is_usable[self._clean_indices] & (self._clean_indices >= 0)
        return (self._was_right | was_usable) & ~self._is_in("condition", [CLEAN])

    @cached_property
    def _was_right(self) -> np.ndarray:
        is_right = self._is_in("outcome", ["correct", ENDED_WELL])
        return is_right[self._clean_indices] & (self._clean_indices >= 0)

    @cached_property
    def _is_side_issue(self) -> np.ndarray:
        return self._is_in(meaning.ROLE, ["control", "secondary", "auxiliary"])

    @cached_property
    def _clean_indices(self) -> Indices:
        """Each row's clean row: that of the task that it refers to, or else its item's first."""
        is_clean = self._is_in("condition", [CLEAN])
        item = self._joined("dimension", "model", "item")
        task, tasks = self._codes("task")
        reference, references = self._codes(meaning.REFERENCE)
        referred = pc.index_in(references, tasks).fill_null(-1).to_numpy()[reference]
        wanted = item * len(tasks) + np.where(referred < 0, task, referred)
        own = _first_where(item * len(tasks) + task, is_clean, wanted)
        return np.where(~is_clean & (own >= 0), own, _first_where(item, is_clean, item))

    def _sharing(self, index: int, columns: Sequence[str]) -> Indices:
        same = (codes == codes[index] for codes, _ in map(self._codes, columns))
        indices = np.flatnonzero(reduce(np.logical_and, same))
        return indices[indices != index]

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
        return self._table[name]

    def _is_in(self, column: str, values: Sequence[str]) -> np.ndarray:
        codes, levels = self._codes(column)
        return pc.is_in(levels, pa.array(values, TEXT)).to_numpy(zero_copy_only=False)[codes]

    def _containing(self, text: str) -> np.ndarray:
        if not self._searched or self._searched[0] != text:
            found = (pc.match_substring(self._table[c], text, ignore_case=True) for c in _SEARCHED)
            self._searched = text, reduce(pc.or_, found).to_numpy()
        return self._searched[1]


def _first_where(groups: np.ndarray, eligible: np.ndarray, wanted: np.ndarray) -> Indices:
    """For each of `wanted`, the first eligible row of that group, or -1."""
    rows = np.flatnonzero(eligible)
    found, first = np.unique(groups[rows], return_index=True)
    return np.append(rows[first], -1)[pd.Index(found).get_indexer(wanted)]
