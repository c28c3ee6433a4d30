"""Every question, plan and drive of a run folder."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from drivetrust._data import Measure, meaning
from drivetrust._errors import UserError
from drivetrust._hashing import digest
from drivetrust._imaging import CLEAN, Condition, as_condition
from drivetrust._runs import _format1
from drivetrust._runs._columns import SOURCE_COLUMNS, TEXT, index_columns, text_column
from drivetrust._runs._index import INDEXED, KEY, Indices, Sample, SampleIndex
from drivetrust._runs._run import Run, StoredTable, baseline_names, notebook_titles
from drivetrust._runs._videos import Video, stored_videos
from drivetrust._schema import suggestion

_NAMING = ("model", "item", "condition")
_QUESTION = ["dataset", "item", "source_id", "scene", "kind", "question", "answer", "images"]
_NO_GROUPS = {
    *INDEXED,
    *meaning.DECLARATIONS,
    meaning.REQUEST,
    *("images", "recipes", "logprobs", "error", "explanation", "clean_explanation", "variant"),
    *("clean_reply", "scene_unit", "match", "parsed_text", "answer_text", "source_id"),
    *("system", "final_reply", "summary"),
} - {"scene"}


class SampleTable(StoredTable):
    """A stored table of questions, plans or drives, with what its maker declared."""

    def __init__(self, run: Run, notebook: str, part: Mapping[str, Any], most: int | None) -> None:
        super().__init__(run, part["name"], most)
        self.notebook, self._short_name = notebook, self.name.removeprefix(f"{notebook}_")
        self._is_format1 = part.get("format") == 1
        self.kind: str = (
            _format1.kind_of(self.schema.names) if self._is_format1 else part["of"]
        ) or ""
        own = {entry["column"]: Measure(**entry) for entry in part.get("measures", ())}
        standard = {each.column: each for each in meaning.STANDARD_MEASURES.get(self.kind, ())}
        self.measures = list((standard | own).values())

    def declared(self, columns: Sequence[str]) -> pa.Table:
        """Those of `columns` that it has, and the declarations."""
        further = _format1.SOURCE_COLUMNS if self._is_format1 else meaning.DECLARATIONS
        rows = self.read(list(dict.fromkeys([*columns, *further])))
        if self._is_format1:
            found = _format1.declarations(rows, self.kind, self.notebook, self._short_name)
            rows = pa.table({**dict(zip(rows.column_names, rows.columns, strict=True)), **found})
        return rows

    def measured(self, column: pd.Series) -> pd.Series:
        """A measure's column as floats. A drive that failed to run has none, whatever it holds."""
        values = column.astype("Float64").astype(float)
        if self.kind != "drive" or "failed" not in self.schema.names:
            return values
        return values.mask(self.read(["failed"])["failed"].to_pandas() == 1)

    def index(self) -> pa.Table:
        rows = self.declared(SOURCE_COLUMNS[self.kind])
        return index_columns(rows, self.kind, self.notebook, self._short_name)


class Samples(SampleIndex):
    """Holds a few text columns in memory, and reads the rest of a row when it is opened."""

    def __init__(self, run: Run, most: int | None = None) -> None:
        self._tables = list(sample_tables(run, most))
        parts = [table.index() for table in self._tables]
        super().__init__(parts)
        self.run = run
        self.titles = notebook_titles(run)
        self._starts = np.cumsum([0, *map(len, parts)])

    @cached_property
    def groups(self) -> list[str]:
        """The further columns that can be filtered by: the data's own, and the tasks' labels."""
        return sorted({name for table in self._tables for name in _groups_of(table)})

    @cached_property
    def videos(self) -> dict[int, Video]:
        """By the row that each shows: that of the main protocol, where an item has several."""
        found: dict[int, Video] = {}
        for notebook, video in stored_videos(self.run.manifest):
            named = {name: getattr(video, name) for name in _NAMING}
            rows = self.select({"dimension": notebook, **named})
            main = self.having(rows, meaning.ROLE, ["baseline", "effect"])
            found |= dict.fromkeys((main if len(main) else rows).tolist(), video)
        return found

    def whole(self, index: int) -> Sample:
        """Every column of the stored row."""
        number = int(np.searchsorted(self._starts, index, side="right")) - 1
        table = self._tables[number]
        stored, [preview] = table.row(index - self._starts[number]), self.previews([index])
        indexed = {k: preview[k] for k in (*KEY, "outcome", "image_keys", *meaning.DECLARATIONS)}
        sample = {**preview, **stored, **indexed, "is_clip": table.kind != "question"}
        if not (sample["is_clip"] or sample.get(meaning.REQUEST)):
            params = self.run.manifest["notebooks"][table.notebook]["params"]
            sample[meaning.REQUEST] = _format1.request(sample, params)
        return sample

    def clean_sample(self, index: int) -> Sample | None:
        clean = self.clean_index(index)
        return None if clean is None else self.whole(clean)

    def worst_by_dimension(self, count: int) -> dict[str, list[int]]:
        """No trial twice, and a constant baseline's failures only where it is the only model."""
        is_real = ~self._is_in("model", baseline_names(self.run))
        worst: dict[str, list[int]] = {}
        for dimension in self.values("dimension"):
            indices = self.select({"dimension": dimension})
            if is_real[indices].any():
                indices = indices[is_real[indices]]
            shown = [index for each in worst.values() for index in each]
            worst[dimension] = self.worst(self.unlike(indices, shown), count)
        return worst

    def clean_questions(self, indices: Indices) -> Iterator[Sample]:
        """Each question among the samples once, from its clean row where it has one.

        `columns` holds the further columns that came with its data.
        """
        firsts = indices[np.unique(self._codes("item")[0][indices], return_index=True)[1]]
        chosen = np.sort(
            np.where(self._clean_indices[firsts] < 0, firsts, self._clean_indices[firsts])
        )
        for table, start, end in zip(self._tables, self._starts, self._starts[1:], strict=False):
            own = chosen[(start <= chosen) & (chosen < end)]
            if len(own) and table.kind == "question":
                data = self.run.manifest["notebooks"][table.notebook]["data"]
                texts = [name for name in _groups_of(table) if name != "scene"]
                listed = [name for facts in data.values() for name in facts.get("columns", ())]
                wanted = list(dict.fromkeys([*_QUESTION, *texts, *listed]))
                for row in table.read(wanted).take(own - start).to_pylist():
                    # Without a list, the labels of a notebook cannot be told from the data's own.
                    names = data.get(row["dataset"], {}).get("columns", texts)
                    yield {**row, "dimension": table.notebook, "columns": _own_columns(row, names)}

    def _column(self, name: str) -> pa.ChunkedArray:
        if name in (*INDEXED, *meaning.DECLARATIONS):
            return super()._column(name)
        parts = (text_column(table.read(["model", name]), name) for table in self._tables)
        return pa.concat_tables(pa.table({name: part}) for part in parts)[name]


def _groups_of(table: SampleTable) -> list[str]:
    texts = (field.name for field in table.schema if field.type in (pa.string(), TEXT))
    return [name for name in texts if name not in _NO_GROUPS]


def _own_columns(row: Sample, names: Sequence[str]) -> dict[str, str]:
    """A scored table puts `data_` before a name that it has taken for itself."""
    values = {name: row.get(f"data_{name}") for name in names}
    values = {name: row.get(name) if value is None else value for name, value in values.items()}
    return {name: value for name, value in values.items() if isinstance(value, str)}


def sample_tables(run: Run, most: int | None = None) -> Iterator[SampleTable]:
    for notebook, entry in run.manifest["notebooks"].items():
        for part in entry["contents"]:
            if part["kind"] == "rows" and (table := SampleTable(run, notebook, part, most)).kind:
                yield table


def with_declarations(
    frame: pd.DataFrame, measures: Sequence[Measure], notebook: str, table: str
) -> tuple[pd.DataFrame, dict[str, Any]]:
    """Rows as a run keeps them, and what the manifest says of them: their kind and measures.

    Rows that declare nothing, such as those of an earlier run, are read as format 1 read them.
    """
    _require_measures(frame, measures, table)
    kinds = frame[meaning.KIND].dropna().unique() if meaning.KIND in frame else []
    if len(kinds) > 1:
        mixed = " and ".join(f"{kind}s" for kind in sorted(kinds, reverse=True))
        raise UserError(f"The rows {table!r} mix {mixed}; keep them in two tables.")
    kind = kinds[0] if len(kinds) else _format1.kind_of(frame.columns)
    kind = kind or ("question" if measures else None)
    if not kind or not set(_NAMING) <= set(frame.columns):
        return frame, {"of": None}
    if not len(kinds) or frame[meaning.KIND].isna().any():
        rows = pa.Table.from_pandas(frame[frame.columns.intersection(_format1.SOURCE_COLUMNS)])
        for name, column in _format1.declarations(rows, kind, notebook, table).items():
            values = pd.Series(column.to_pylist(), frame.index, dtype=object)
            if name in frame:
                values = values.mask(frame[name].notna(), frame[name].astype(object))
            frame = frame.assign(**{name: values})
    if meaning.CONTROL in frame:
        is_named = frame["condition"].isin(frame[meaning.CONTROL].dropna().unique())
        if (is_control := is_named & (frame["condition"] != CLEAN)).any():
            roles = frame[meaning.ROLE].astype(object).mask(is_control, "control")
            frame = frame.assign(**{meaning.ROLE: roles})
    return frame, {"of": kind, "measures": list(map(asdict, measures))}


def absent_controls(rows: pd.DataFrame) -> list[str]:
    """The conditions that effects name as their controls, and that no row has."""
    named = rows.get(meaning.CONTROL, pd.Series()).dropna()
    # A column of that name on clean rows came with the data, and declares nothing.
    is_data = named.size and rows.loc[rows["condition"] == CLEAN, meaning.CONTROL].notna().any()
    return (
        [] if is_data else sorted(set(map(str, named.unique())) - {"", *rows["condition"].unique()})
    )


def _require_measures(frame: pd.DataFrame, measures: Sequence[Measure], table: str) -> None:
    for measure in measures:
        if not isinstance(measure, Measure):
            raise UserError(
                f"{measure!r} does not say which way is worse; give `measures` a list such as "
                "[Measure(column='agrees', worse='lower')]."
            )
        for name in (*_NAMING, "scene", measure.column):
            if name not in frame:
                remedy = suggestion(name, map(str, frame.columns), otherwise="add it.")
                raise UserError(f"The rows {table!r} have no column {name!r}; {remedy}")
        try:
            values = frame[measure.column].astype("Float64")
        except (TypeError, ValueError):
            raise UserError(
                f"The measure {measure.column!r} holds text; give it numbers."
            ) from None
        if measure.unit == "share" and not values.dropna().between(0, 1).all():
            raise UserError(
                f"The measure {measure.column!r} has values outside 0 to 1; give it a `unit` other "
                "than 'share'."
            )


def source_keys(question: Sample) -> list[str]:
    """The thumbnails of a question's images before any transform."""
    return [digest(image["checksum"], []) for image in json.loads(question.get("images") or "[]")]


def built_in_corruption(sample: Sample) -> Condition | None:
    """The one corruption with a severity that made a whole sample's pixels, if there is one."""
    try:
        condition = as_condition(sample.get("pixels") or sample["condition"])
    except UserError:
        return None  # The condition is one of words, an attack, or the user's own.
    described = json.loads(sample.get("recipes" if sample["is_clip"] else "images") or "[]")
    firsts = {step["name"] for image in described for step in image["transforms"][:1]}
    is_applied = condition.name in firsts or (sample["is_clip"] and not described)
    return condition if is_applied and condition.severity is not None else None
