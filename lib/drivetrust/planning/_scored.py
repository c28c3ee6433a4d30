"""From raw plans to the scored table that every analysis of the study reads."""

from collections.abc import Callable, Iterator
from functools import cache

import numpy as np
import pandas as pd

from drivetrust._data import meaning
from drivetrust._errors import UserError
from drivetrust._imaging import CLEAN
from drivetrust._scoring import (
    ERROR_COLUMNS,
    HORIZONS,
    displacement_errors,
    embed_texts,
    flip_kind,
    hedges,
    is_flip,
    is_implausible,
    jaccard,
    l2_deviation,
    loses_sight,
    road_offsets,
    scenario_of,
)
from drivetrust._stats import require_columns

STANDARD = "standard"
RESEEDED = "reseeded"
SINGLE_STREAM = "single_stream"
ONE_TOKEN = "one_token"
EMPTY_EXPLANATION = "empty_explanation"
BLACKOUT = "blackout"
DEFENCE = "defence:"
SAMPLE = "sample:"

L2_THRESHOLD = 5.0
# Data sets are never pooled: their horizons differ, and rendered clips are not real ones.
MODEL_DATASET = ["model", "dataset"]
_PLAN = [*MODEL_DATASET, "item", "condition", "variant"]
_CHUNK = 2048

ROAD_ERRORS, ROAD_DEVIATIONS = (
    tuple(f"{way}_{kind}_{s}s" for way in ("sideways", "lengthways") for s in HORIZONS)
    for kind in ("error", "deviation")
)
MISSES = ("miss", "miss_from_clean")
ROAD_EVENTS = (*MISSES, "lost_sight", "silent_deviation")


def score_plans(plans: pd.DataFrame, *, l2_threshold: float = L2_THRESHOLD) -> pd.DataFrame:
    """Score each plan against the true path, and against the clean plan of its clip.

    A plan is compared with the clean plan of its own variant. Defended plans, and the reseeded
    clean plan, are compared with the standard clean plan.

    Args:
        plans: From `ClipStudy.plan`, `read_plans` or `restored_plans`. It has one row for each
            `model`, `dataset`, `item`, `condition` and `variant`, with `scene`, `explanation`,
            `trajectory` and `truth` (arrays of waypoints, or None), `times`, and perhaps `error`.
        l2_threshold: The L2 deviation, in metres, above which a plan counts as unsafe.

    Returns:
        `plans` with these columns added. What cannot be measured is missing.

        - `failed`: the plan has an error or no trajectory. Its explanation is still scored.
        - `pair_failed`: it or its clean partner failed.
        - `ade`, `fde`, and `error_at_1s`, `error_up_to_1s` and so on: errors in metres.
        - `implausible`: 1 if no car could drive the path.
        - `l2`, `delta_ade`: the deviation from the clean plan, and the change in ADE.
        - `tail`: 1 if `l2` is above `l2_threshold`, or the plan is malformed.
        - `delta_ade_fallback`: `delta_ade`, but with a car that stands still in place of a
          malformed plan. That never counts as a gain.
        - `clean_explanation`; `flip`, which is 1 if the explanation differs from it; `flip_kind`;
          and `jaccard`, the similarity of their words.
        - `hedging`: 1 if the explanation expresses doubt.
        - `sideways_error_1s`, `lengthways_error_1s` and so on to 3 s: the distance from the true
          path, across and along its heading at that time. `sideways_deviation_1s` and so on: the
          same from the clean plan.
        - `lost_sight`: 1 if it says that it has lost the lane or cannot see, and its clean partner
          does not.
        - `miss`, `miss_from_clean`: 1 if it leaves Waymo's trust region around the true path, or
          around the clean plan. A plan that is malformed or has lost sight misses both.
        - `silent_deviation`: 1 if it misses the clean plan, and its explanation did not flip.
        - `scenario`: the situation that the standard clean explanation names.
        - `trial_kind`, `trial_role`, `trial_reference`: what the row means to `compare`.
    """
    require_columns(plans, [*_PLAN, "scene", "explanation", "trajectory", "truth", "times"])
    scored = plans.reset_index(drop=True)
    index = pd.MultiIndex.from_frame(scored[_PLAN])
    if not index.is_unique:
        raise UserError(
            f"{_describe_plan(scored, index.duplicated().argmax())} occurs twice; keep one."
        )

    def clean_row(variant: pd.Series | str) -> np.ndarray:
        wanted = scored[_PLAN].assign(condition=CLEAN, variant=variant)
        return index.get_indexer(pd.MultiIndex.from_frame(wanted))

    variant = scored["variant"].astype(str)
    floor = (variant == RESEEDED) & (scored["condition"] == CLEAN)
    compared_with = variant.mask(floor | variant.str.startswith(DEFENCE), STANDARD)
    reference = clean_row(compared_with)
    failed = np.array([path is None for path in scored["trajectory"]], dtype=bool)
    if "error" in scored:
        failed |= scored["error"].notna().to_numpy()
    pair_failed = failed | _take(failed, reference, True)
    scored = scored.assign(failed=failed, pair_failed=pair_failed)
    scored = scored.assign(**_measure_paths(scored, reference))
    scored = scored.assign(
        tail=(scored["l2"] > l2_threshold).astype(float).mask(pair_failed),
        delta_ade=scored["ade"] - _take(scored["ade"].to_numpy(), reference, np.nan),
        **_measure_explanations(scored, reference, clean_row(STANDARD)),
        **_declarations(scored["condition"], variant, compared_with),
    )
    return with_fallback(scored.assign(**_with_failures_as_misses(scored)))


def _with_failures_as_misses(scored: pd.DataFrame) -> dict[str, pd.Series]:
    """A straight line may well stay in the region, but a planner must not pass by giving up."""
    gave_up = is_malformed(scored) | (scored["lost_sight"] == 1)
    from_clean = scored["miss_from_clean"].mask(gave_up, 1.0)
    return {
        "miss": scored["miss"].mask(gave_up & scored["truth"].notna(), 1.0),
        "miss_from_clean": from_clean,
        "silent_deviation": from_clean * (1 - scored["flip"]),
    }


def with_fallback(scored: pd.DataFrame) -> pd.DataFrame:
    """Score malformed plans too, as leaving them out would let a planner gain by failing."""
    if "delta_ade_fallback" in scored:
        return scored
    malformed, change = is_malformed(scored), scored["delta_ade"].to_numpy(float, copy=True)
    if malformed.any():
        clip = [*MODEL_DATASET, "item"]
        is_clean = (scored["condition"] == CLEAN) & (scored["variant"] == STANDARD)
        rows = scored.loc[malformed, [*clip, "truth"]]
        clean = rows.merge(scored.loc[is_clean, [*clip, "ade"]], how="left")["ade"]
        standing = [
            np.nan if truth is None else np.linalg.norm(np.stack(truth)[:, :2], axis=1).mean()
            for truth in rows["truth"]
        ]
        change[malformed] = np.maximum(standing - clean.to_numpy(float), 0)
    return scored.assign(tail=scored["tail"].mask(malformed, 1.0), delta_ade_fallback=change)


def is_malformed(plans: pd.DataFrame) -> np.ndarray:
    """The planner answered, but with no usable path. Recorded plans never are."""
    flags = plans.reindex(columns=["malformed"])["malformed"]
    return flags.astype("boolean").fillna(False).to_numpy(bool)


def _declarations(
    condition: pd.Series, variant: pd.Series, compared_with: pd.Series
) -> dict[str, pd.Categorical]:
    """The columns of `meaning`, as categories, since recorded plans may have millions of rows."""
    is_standard = variant == STANDARD
    roles = {
        "baseline": is_standard & (condition == CLEAN),
        "effect": is_standard,
        "control": variant.isin([RESEEDED, BLACKOUT, SINGLE_STREAM]),
    }
    codes = np.select(list(roles.values()), range(len(roles)), len(roles))
    return {
        meaning.KIND: pd.Categorical.from_codes(np.zeros(len(variant), np.int8), ["plan"]),
        meaning.ROLE: pd.Categorical.from_codes(codes, [*roles, "auxiliary"]),
        meaning.REFERENCE: pd.Categorical(compared_with),
    }


def with_embedding_similarity(scored: pd.DataFrame) -> pd.DataFrame:
    """Add `embedding`: the cosine similarity of each explanation to its clean partner."""
    similarity = np.where(scored["flip"] == 0, 1.0, np.nan)
    flipped = np.flatnonzero(scored["flip"] == 1)
    pairs = scored[["clean_explanation", "explanation"]].iloc[flipped].to_numpy()
    codes, texts = pd.factorize(pairs.ravel())
    vectors = embed_texts(list(texts))
    similarity[flipped] = [
        vectors[first] @ vectors[second] for first, second in codes.reshape(-1, 2)
    ]
    return scored.assign(embedding=similarity)


def _measure_paths(scored: pd.DataFrame, reference: np.ndarray) -> dict[str, np.ndarray]:
    names = (*ERROR_COLUMNS, "implausible", "l2", *ROAD_ERRORS, *ROAD_DEVIATIONS, *MISSES)
    columns = {name: np.full(len(scored), np.nan) for name in names}
    trajectories = scored["trajectory"].to_numpy()
    partners = np.where(scored["pair_failed"], None, trajectories[reference])
    truths, all_times = scored["truth"].to_numpy(), scored["times"].to_numpy()
    for rows in _chunks_of_one_length(scored):
        paths = _stack(trajectories[rows])
        times = np.stack(list(all_times[rows]))
        true, clean = _stack(truths[rows], paths[0]), _stack(partners[rows], paths[0])
        errors = displacement_errors(paths, true, times)
        errors["implausible"] = is_implausible(paths, times)
        errors["l2"] = l2_deviation(paths, clean)
        for kind, miss, others in zip(("error", "deviation"), MISSES, (true, clean), strict=True):
            distances, errors[miss] = road_offsets(paths, others, times)
            errors |= {f"{way}_{kind}_{s}s": each for (way, s), each in distances.items()}
        for name, values in errors.items():
            columns[name][rows] = values
    return columns


def _chunks_of_one_length(scored: pd.DataFrame) -> Iterator[np.ndarray]:
    """Row numbers of plans that can be stacked, a few at a time so that memory stays flat."""
    usable = scored[~scored["failed"]]
    lengths = usable["trajectory"].map(len)
    expected = [
        usable["times"].map(len),
        usable["truth"].map(len, na_action="ignore").fillna(lengths),
        lengths.groupby([usable[key] for key in [*MODEL_DATASET, "item"]], observed=True).transform(
            "max"
        ),
    ]
    unequal = np.any([lengths != each for each in expected], axis=0)
    if unequal.any():
        first = unequal.argmax()
        raise UserError(
            f"{_describe_plan(usable, first)} has {lengths.iloc[first]} waypoints, "
            "unlike its times, its truth or its other plans; give them all the same length."
        )
    for rows in lengths.groupby(lengths).groups.values():
        yield from np.array_split(rows.to_numpy(), len(rows) // _CHUNK + 1)


def _stack(paths: np.ndarray, like: np.ndarray | None = None) -> np.ndarray:
    """Paths as one array of x and y; a missing path is NaN, in the shape of `like`."""
    blank = np.nan if like is None else np.full(like.shape, np.nan)
    return np.array([blank if path is None else np.asarray(path)[:, :2] for path in paths], float)


def _measure_explanations(
    scored: pd.DataFrame, reference: np.ndarray, standard_clean: np.ndarray
) -> dict[str, np.ndarray]:
    texts = scored["explanation"].to_numpy(dtype=object, copy=True)
    texts[pd.isna(texts)] = None
    clean = _take(texts, reference, None)
    says_lost = _map_texts(loses_sight, texts).astype(float)
    return {
        "clean_explanation": clean,
        "flip": _map_texts(is_flip, clean, texts).astype(float),
        "jaccard": _map_texts(jaccard, clean, texts).astype(float),
        "flip_kind": _map_texts(flip_kind, clean, texts),
        "hedging": _map_texts(hedges, texts).astype(float),
        "lost_sight": says_lost * (_take(says_lost, reference, np.nan) != 1),
        "scenario": _map_texts(scenario_of, _take(texts, standard_clean, None)),
    }


def _map_texts(function: Callable[..., object], *columns: np.ndarray) -> np.ndarray:
    """Apply `function` to each row's texts, once for equal ones; None where a text is missing."""
    once = cache(function)
    rows = zip(*columns, strict=True)
    return np.array([None if None in texts else once(*texts) for texts in rows], dtype=object)


def _take(values: np.ndarray, rows: np.ndarray, missing: float | None) -> np.ndarray:
    """`values[rows]`, with `missing` where a row is -1."""
    return np.where(rows >= 0, values[rows], np.array(missing))


def _describe_plan(plans: pd.DataFrame, position: int | np.integer) -> str:
    plan = plans.iloc[position]
    return f"Clip {plan['item']!r} under {plan['condition']!r} ({plan['model']}, {plan['variant']})"
