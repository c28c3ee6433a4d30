"""Verdicts for a notebook that gave none: each effect against its control, or else clean."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from drivetrust import planning
from drivetrust._data import Measure, meaning
from drivetrust._imaging import CLEAN
from drivetrust._plain_names import as_heading, in_words, under
from drivetrust._runs._columns import text_column
from drivetrust._runs._samples import SampleTable
from drivetrust._stats import (
    MARGIN,
    MARGIN_M,
    Estimate,
    Told,
    beside,
    described,
    difference_test,
    number,
    portion,
    verdicts,
)

_ITEM = ["model", "dataset", "item"]
_KEYS = ["model", "dataset", "condition"]
_DECLARED = ["model", meaning.CONTROL, meaning.ROLE, meaning.GRADING]
_OF_PLANS = [*_ITEM, "scene", "condition", "variant", "failed", "tail", "delta_ade", "ade", "truth"]


def derived_checks(
    tables: Sequence[SampleTable], params: Mapping[str, Any]
) -> Iterator[pd.DataFrame]:
    """Tables of `verdicts`, for those of a notebook's tables that have effects."""
    margins = {"share": params.get("margin", MARGIN), "m": params.get("margin_m", MARGIN_M)}
    for table in tables:
        roles = text_column(table.declared(["model"]), meaning.ROLE).unique().to_pylist()
        if "scene" not in table.schema.names or "effect" not in roles:
            continue
        measures = table.measures
        if table.kind == "plan" and set(_OF_PLANS) <= set(table.schema.names):
            further = ["scene_unit", "malformed", "delta_ade_fallback"]
            further += ["miss_from_clean", "lost_sight", "silent_deviation"]
            plans = table.read([*_OF_PLANS, *further]).to_pandas()
            yield planning.checks(plans, margin=margins["share"], margin_m=margins["m"])
            measures = [m for m in measures if m not in meaning.STANDARD_MEASURES["plan"]]
        for measure in measures:
            if measure.column in table.schema.names:
                yield _judged(_pairs(table, measure), measure, margins.get(measure.unit, 0))


def _pairs(table: SampleTable, measure: Measure) -> pd.DataFrame:
    """Each effect's row, with its `value` and the `reference` value that it is set against."""
    # As categories, and few columns at a time, since a table can have millions of rows.
    rows = _categories(table.declared([meaning.CONTROL, "model"]), _DECLARED)
    for name in ("dataset", "item", "scene", "scene_unit", "condition"):
        rows[name] = _categories(table.read(["model", name]), [name])[name]
    rows["value"] = table.measured(table.read([measure.column])[measure.column].to_pandas())
    if measure.column == "correct":
        rows = rows[rows[meaning.GRADING] != "none"]
    # Several tasks may ask one item under one condition. The first stands for them.
    rows = rows[rows[meaning.ROLE] != "auxiliary"].drop_duplicates([*_ITEM, "condition"])
    effects = rows[rows[meaning.ROLE] == "effect"]
    # A column `control` that names no condition came with the data.
    known = rows["condition"].cat.categories.union([CLEAN])
    named = effects[meaning.CONTROL].cat.set_categories(known).fillna(CLEAN)
    references = rows[_ITEM].assign(
        against=rows["condition"].cat.set_categories(known), reference=rows["value"]
    )
    pairs = effects.assign(against=named).merge(references, on=[*_ITEM, "against"])
    # A measure may serve only some conditions.
    is_measured = pairs.groupby(_KEYS[1:], observed=True)["value"].transform("count") > 0
    return pairs[is_measured | (measure.column == "correct")]


def _categories(stored: pa.Table, names: Sequence[str]) -> pd.DataFrame:
    columns = {name: text_column(stored, name).dictionary_encode() for name in names}
    return pa.table(columns).to_pandas()


def _judged(pairs: pd.DataFrame, measure: Measure, margin: float) -> pd.DataFrame:
    values = pairs[["value", "reference"]].to_numpy()
    binary = bool(np.isin(values[~np.isnan(values)], (0, 1)).all())
    pairs = pairs.assign(difference=pairs["value"] - pairs["reference"])
    keys = [*_KEYS, "against"]
    table = difference_test(pairs, "difference", keys, binary=binary)
    levels = pairs.dropna(subset="difference").groupby(keys, observed=True)["reference"].mean()
    table = verdicts(table, worse=measure.worse, margin=margin, unit=measure.unit)
    table = table.join(levels, on=keys).astype(dict.fromkeys(keys, str))
    words = "right answers" if measure.column == "correct" else in_words(measure.column)
    tell = partial(_told, measure=measure, binary=binary)
    return described(table, tell, name=table["condition"].map(as_heading), measure=words)


def _told(row: Estimate, measure: Measure, binary: bool) -> Told:
    level, n = row["reference"], row["n"]
    value = level + row["estimate"]
    if binary:
        own, other = portion(value * n, n), beside(level * n, value * n, n)
    else:
        own, other = number(value), number(level)
    against = "otherwise" if row["against"] == CLEAN else f"with {in_words(row['against'])}"
    briefly = "when clean" if row["against"] == CLEAN else against
    words = in_words(measure.column)
    what = f"it gets {own} right" if measure.column == "correct" else f"“{words}” is {own}"
    finding = f"{under(row['condition'])} {what}, against {other} {against}."
    label = f"{own} right" if measure.column == "correct" else f"{words} {own}"
    return Told(f"{label}; {briefly}, {other}", finding, level)
