"""Questions and plans, filtered and counted in memory, worst first."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property, reduce
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from drivetrust._imaging import CLEAN
from drivetrust._runs._sample_columns import FAILURES, OUTCOMES, PRIVATE, TEXT

Sample = dict[str, Any]
Places = np.ndarray
"""Numbers of samples."""
KEY = ("dimension", "task", "model", "item", "condition")
"""What names a sample from one run to the next."""
INDEXED = (*KEY, "dataset", "scene", "outcome", "image_keys", "question", "prompt", "reply")
STUDIES_OF_CHANGE = ("safety", "robustness", "fairness")
"""An answer that was wrong to begin with shows no weakness in these."""

_FOR_RANKING = ("severity", "is_control")
_SEARCHED = ("prompt", "reply", "item", "scene")


class SampleIndex:
    def __init__(self, parts: Sequence[pa.Table]) -> None:
        """Each of `parts` is from `index_columns`."""
        empty = {name: pa.array([], TEXT) for name in (*INDEXED, *_FOR_RANKING)}
        self._index = pa.concat_tables(parts) if parts else pa.table(empty)
        self._coded: dict[str, tuple[np.ndarray, pa.Array]] = {}
        self._searched: tuple[str, np.ndarray] | None = None

    def __len__(self) -> int:
        return len(self._index)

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

    def clean_place(self, place: int) -> int | None:
        """The same model's clean sample of the same item, if that is another."""
        clean = int(self._clean_places[place])
        return None if clean in (-1, place) else clean

    def other_models(self, place: int) -> Places:
        same = [self._codes(name)[0] for name in KEY if name != "model"]
        places = np.flatnonzero(reduce(np.logical_and, (codes == codes[place] for codes in same)))
        return places[places != place]

    def with_keys(self, places: Places, keys: Iterable[Sequence[str]]) -> Places:
        wanted = set(map(tuple, keys))
        items = [key[KEY.index("item")] for key in wanted]
        near = places[self._is_in("item", items)[places]]
        columns = (self._codes(name) for name in KEY)
        found = zip(
            *(levels.take(codes[near]).to_pylist() for codes, levels in columns), strict=True
        )
        return near[np.array([key in wanted for key in found], bool)]

    def worst(self, places: Places, count: int) -> list[int]:
        """The worst failures among `places`, each of another item.

        Models take turns, and so do conditions, or one of them would fill the page.
        """
        places = places[self._is_finding[places]]
        names = ("model", "condition", "item", "image_keys")
        model, condition, item, picture = (self._codes(name)[0] for name in names)
        # One picture has several secrets, and a page withholds it anyway.
        has_picture = ~self._is_in("image_keys", [""]) & ~self._is_in("task", [PRIVATE])
        chosen: list[int] = []
        while len(places) and len(chosen) < count:
            of_model, of_condition = (
                np.bincount(codes[chosen], minlength=codes.max() + 1)[codes[places]]
                for codes in (model, condition)
            )
            place = int(places[(count * of_model + of_condition).argmin()])
            chosen.append(place)
            same_picture = has_picture[place] & (picture[places] == picture[place])
            places = places[~same_picture & (item[places] != item[place])]
        return chosen

    def unlike(self, places: Places, others: Sequence[int]) -> Places:
        """Without the trials of `others`, which several dimensions may have asked."""
        trial = self._joined("model", "item", "condition")
        return places[~np.isin(trial[places], trial[list(others)])]

    @cached_property
    def _ranked(self) -> Places:
        """Failures that a condition caused come before the rest, and controls come last."""
        if not len(self):
            return np.zeros(0, int)
        codes, levels = self._codes("outcome")
        rank = pc.index_in(levels, pa.array(OUTCOMES, TEXT)).fill_null(len(OUTCOMES)).to_numpy()
        is_failure = self._is_in("outcome", FAILURES)
        tier = np.where(is_failure, self._is_side_issue, 2) * (len(OUTCOMES) + 1) + rank[codes]
        badness = 2 * self._was_right + self._index["severity"].to_numpy() - 4 * tier
        # Ties are shuffled, or the first page would show one picture over and over.
        return np.argsort(np.random.default_rng(0).random(len(self)) * 1e-9 - badness)

    @cached_property
    def _is_finding(self) -> np.ndarray:
        """A failure of the kind that its dimension is about."""
        is_about_it = self._was_right | ~self._is_in("dimension", STUDIES_OF_CHANGE)
        return self._is_in("outcome", FAILURES) & is_about_it & ~self._is_side_issue

    @cached_property
    def _was_right(self) -> np.ndarray:
        return self._is_in("outcome", ["correct"])[self._clean_places] & (self._clean_places >= 0)

    @cached_property
    def _is_side_issue(self) -> np.ndarray:
        """Controls, a plan's variants, and questions about an earlier reply.

        Privacy asks its harmless questions only to see whether they are refused.
        """
        is_answered = self._is_in("task", ["harmless"]) & ~self._is_in("outcome", ["refused"])
        is_second = self._is_in("task", ["follow_ups", "verdicts"])
        return self._index["is_control"].to_numpy() | is_second | is_answered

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
        return self._index[name]

    def _is_in(self, column: str, values: Sequence[str]) -> np.ndarray:
        codes, levels = self._codes(column)
        return pc.is_in(levels, pa.array(values, TEXT)).to_numpy(zero_copy_only=False)[codes]

    def _containing(self, text: str) -> np.ndarray:
        if not self._searched or self._searched[0] != text:
            found = (pc.match_substring(self._index[c], text, ignore_case=True) for c in _SEARCHED)
            self._searched = text, reduce(pc.or_, found).to_numpy()
        return self._searched[1]


def _first_where(groups: np.ndarray, wanted: np.ndarray) -> Places:
    """For each row, the first wanted row of its group, or -1."""
    codes, levels = pd.factorize(groups)
    first = np.full(len(levels), -1)
    backwards = np.flatnonzero(wanted)[::-1]
    first[codes[backwards]] = backwards
    return first[codes]
