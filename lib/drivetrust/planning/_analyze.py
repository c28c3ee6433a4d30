"""The study's statistics for one planner, as strict JSON and as text."""

import math
from collections.abc import Iterator
from typing import Any

import pandas as pd

from drivetrust._errors import UserError
from drivetrust._stats import FORMS, in_cell
from drivetrust.planning._conventions import convention_caveats
from drivetrust.planning._degradation import (
    condition_table,
    horizon_table,
    repeated_failures,
    scenario_table,
)
from drivetrust.planning._dose_response import dose_response, dose_response_fits
from drivetrust.planning._findings import l2_caveat, miss_caveats
from drivetrust.planning._flips import (
    across_conditions,
    alarm_table,
    deviation_by_flip,
    flip_kinds,
    hedging_table,
    similarity_correlations,
)
from drivetrust.planning._measures import POOLED
from drivetrust.planning._road import road_table
from drivetrust.planning._scored import L2_THRESHOLD, MODEL_DATASET, score_plans

Json = dict[str, Any]

_CHANGES = ("delta_ade", "flip_rate", "mean_l2", "tail_rate")
_ALARM = ("precision", "recall", "fpr", "auroc_binary", "auroc_graded")
_POOLED = ("l2_changed", "l2_unchanged", "point_biserial", "cohens_d")
_ROAD = ("sideways_error_3s", "lengthways_error_3s", "miss_rate")
_ROAD_CHANGES = (
    *("sideways_deviation_3s", "lengthways_deviation_3s", "miss_from_clean_rate"),
    *("lost_sight_rate", "silent_deviation_rate"),
)
_DETAILS = ["low", "high", "n", "scenes", "failed", "p", "p_adjusted"]


def analyze(plans: pd.DataFrame, *, l2_threshold: float = L2_THRESHOLD) -> Json:
    """Compute every statistic that one planner's outputs allow, as `drivetrust analyze` does.

    Args:
        plans: The plans of one model on one data set, as `read_plans` gives them.
        l2_threshold: The L2 deviation, in metres, above which a plan counts as unsafe.

    Returns:
        A dictionary that is valid JSON, with None for whatever is undefined. `clips`, `scenes`,
        `unit`, `waypoints`, `threshold` and `caveats` describe the input. The results are in
        sections: `conditions[NAME]`, `pooled`, `dose_response` and `scenarios[SCENARIO][NAME]`. A
        section maps each measure to its estimate. Its `intervals` holds each measure's bounds,
        counts and p-values, and its `notes` the reason for each None.
    """
    scored = score_plans(plans, l2_threshold=l2_threshold)
    if len(scored[MODEL_DATASET].drop_duplicates()) != 1:
        raise UserError(
            "`analyze` takes the plans of one model on one data set; select them first."
        )
    analyses = condition_table, alarm_table, deviation_by_flip, flip_kinds, hedging_table
    # `condition_table` and `deviation_by_flip` both have a d, t and p, so ADE's get a prefix.
    tables = [analysis(scored) for analysis in (*analyses, horizon_table, road_table)]
    tests = tables[0]["measure"].str.contains("^cohens_d$|^d_z$|_unclustered$")
    tables[0].loc[tests, "measure"] = "ade_" + tables[0].loc[tests, "measure"]
    overall = across_conditions, similarity_correlations, repeated_failures
    tables += [analysis(scored).assign(condition=POOLED) for analysis in overall]
    table = pd.concat([each for each in tables if len(each)])
    counts = scored.groupby("condition", sort=False, observed=True)["failed"].agg(["size", "sum"])
    waypoints = sorted({len(times) for times in scored["times"]})
    units = sorted(set(scored.get("scene_unit", ["scene"])))
    parts = dict(list(table.groupby("condition", observed=True)))
    return {
        "clips": scored["item"].nunique(),
        "scenes": scored["scene"].nunique(),
        "unit": ", ".join(units),
        "waypoints": waypoints,
        "threshold": l2_threshold,
        "caveats": [
            *_caveats(l2_threshold, waypoints, units),
            *convention_caveats(scored),
            *miss_caveats(scored["times"]),
            *_gaps(scored),
        ],
        "conditions": {
            name: {"n": int(size - failed), "failed": int(failed)}
            | _section(parts[name], _CHANGES + _ALARM, "clean is the reference")
            for name, size, failed in counts.itertuples()
        },
        "pooled": _section(parts.get(POOLED, table[:0]), _POOLED, "there is only clean"),
        "dose_response": _dose_response(scored),
        "scenarios": {
            scenario: {name: _section(part) for name, part in rows.groupby("condition", sort=False)}
            for scenario, rows in scenario_table(scored).groupby("scenario", observed=True)
        },
    }


def analysis_text(result: Json) -> str:
    """The main results of `analyze`, for a terminal."""
    conditions = result["conditions"]
    compared = {name: part for name, part in conditions.items() if "flip_rate" in part["intervals"]}
    dose = result["dose_response"]
    fits = {
        form: {
            "aic": dose["aic"][form],
            "support": dose["support"][form],
            "notes": {"aic": dose["notes"].get(f"aic.{form}")},
        }
        for form in FORMS
    }
    pooled = {"all corruptions": result["pooled"]}
    return "\n\n".join(
        [
            f"{result['clips']} clips in {result['scenes']} scenes (unit: {result['unit']}). "
            "Distances are in metres; brackets hold 95% intervals, clustered by scene.",
            _block("Error", conditions, ("n", "failed", "ade", "median_ade", "implausible_rate")),
            _block("Change from clean", compared, _CHANGES),
            _block("On the road, against the true path", conditions, _ROAD),
            _block("On the road, against the clean plan", compared, _ROAD_CHANGES),
            _block("A flip as an alarm", compared | pooled, _ALARM),
            _block("Deviation by flip", compared | pooled, _POOLED),
            _block("ADE against noise", {"line": dose}, ("slope", "r2")),
            _block("Fits (lowest AIC is best)", fits, ("aic", "support")),
            result["caveats"][0],
        ]
    )


def _section(rows: pd.DataFrame, required: tuple[str, ...] = (), why_absent: str = "") -> Json:
    estimates: Json = dict.fromkeys(required)
    notes = {name: why_absent for name in required if name not in set(rows["measure"])}
    intervals = {}
    for row in rows.to_dict("records"):
        estimates[row["measure"]] = _finite(row["estimate"])
        intervals[row["measure"]] = {key: _finite(row[key]) for key in _DETAILS}
        if row["note"]:
            notes[row["measure"]] = row["note"]
    return estimates | {"intervals": intervals, "notes": notes}


def _dose_response(scored: pd.DataFrame) -> Json:
    section = _section(dose_response(scored))
    fits = dose_response_fits(scored).set_index("form")
    for key in ("aic", "delta_aic", "support", "a", "b"):
        section[key] = {form: _finite(value) for form, value in fits[key].items()}
    section["notes"] |= {f"aic.{form}": note for form, note in fits["note"].items() if note}
    return section


def _finite(value: float) -> float | None:
    return value if math.isfinite(value) else None


def _caveats(threshold: float, waypoints: list[int], units: list[str]) -> list[str]:
    caveats = [l2_caveat(threshold, waypoints[-1])]
    if len(waypoints) > 1:
        caveats.append("These clips differ in their number of waypoints, so L2 mixes horizons.")
    if "clip" in units:
        caveats.append(
            "No scenes were given, so clips count as independent; "
            "if several come from one drive, the intervals are too narrow."
        )
    return caveats


def _gaps(scored: pd.DataFrame) -> Iterator[str]:
    """What is missing, since the measures that need it then rest on fewer rows than `n`."""
    plans = scored[~scored["failed"]]
    for column, measures in [("truth", "ADE"), ("explanation", "flips")]:
        missing = plans.loc[plans[column].isna(), "item"]
        if len(missing):
            yield (
                f"{len(missing):,} of {len(plans):,} rows have no `{column}` (the first is of "
                f"clip {missing.iloc[0]!r}), and are left out of {measures}."
            )
    tried = plans.groupby("item", observed=True)["condition"].nunique()
    incomplete = tried.index[tried < plans["condition"].nunique()]
    if len(incomplete):
        yield (
            f"{len(incomplete):,} of {len(tried):,} clips lack a condition (the first is "
            f"{incomplete[0]!r}). Changes from clean stay paired, but ADE and its fits compare "
            "different clips."
        )


def _block(title: str, sections: dict[str, Json], measures: tuple[str, ...]) -> str:
    if not sections:
        return f"{title}\n  nothing to compare with clean"
    cells = [[_cell(section, name) for name in measures] for section in sections.values()]
    labels = [name if name.isprintable() else repr(name) for name in sections]
    table = pd.DataFrame(cells, index=labels, columns=measures).to_string()
    notes = {section["notes"].get(name) for section in sections.values() for name in measures}
    return "\n".join([title, table, *(f"  note: {note}" for note in sorted(filter(None, notes)))])


def _cell(section: Json, measure: str) -> str:
    interval = section.get("intervals", {}).get(measure, {})
    text = in_cell({"low": None, **interval, "estimate": section.get(measure)})
    p = interval.get("p_adjusted")
    return text if p is None else f"{text} Holm p={p:.2g}"
