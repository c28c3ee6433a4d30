"""From scores to alarms: learned monitors are fitted, and every monitor gets a threshold."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import pandas as pd

from drivetrust._imaging import CLEAN, ImageSource, image_statistics
from drivetrust._stats import conformal_threshold
from drivetrust.planning._scored import MODEL_DATASET, is_malformed
from drivetrust.planning.monitors._rules import Monitor
from drivetrust.planning.monitors._sequences import CALIBRATION, TEST, TRAIN
from drivetrust.planning.monitors._watching import CALLS, IMAGE_COLUMNS, SCORE

SURROGATE, COMBINED = "surrogate", "combined"
NOT_TEMPORAL = "combined, not temporal"
BASELINE, PAIRED = "image statistics", "paired alarm"
DEVIATION, HARM = "deviation", "harm"
SEEN, HELD_OUT = "seen", "held out"

_KEPT = [
    *(*MODEL_DATASET, "item", "scene", "scene_unit", "sequence", "since_onset"),
    *("condition", "family", "scenario", "l2"),
]
# Added to the variance of each image statistic, since some never vary on clean frames.
_RIDGE = 1e-3

Embed = Callable[[Sequence[str]], np.ndarray | None]


def with_own_scenarios(scored: pd.DataFrame) -> pd.DataFrame:
    """The data's own `scenario` where it has one, and otherwise that of the clean explanation."""
    if "clip_scenario" not in scored:
        return scored
    return scored.assign(scenario=scored["clip_scenario"].fillna(scored["scenario"]))


def with_events(scored: pd.DataFrame, *, ade_threshold: float) -> pd.DataFrame:
    """Add the two events that monitors should detect to the result of `score_plans`.

    Each is 1, 0, or NaN if unknown. `deviation` is the paper's event, a copy of `tail`. `harm` is
    an ADE above `ade_threshold` metres. A malformed plan counts as both. Where the data names a
    clip's scenario, that replaces `scenario`.
    """
    harmful = (scored["ade"] > ade_threshold).astype(float).mask(scored["ade"].isna())
    harmful = harmful.mask(is_malformed(scored) & scored["truth"].notna(), 1.0)
    return with_own_scenarios(scored).assign(**{DEVIATION: scored["tail"], HARM: harmful})


def raise_alarms(
    watched: pd.DataFrame, *, false_alarms: float, embed: Embed | None = None
) -> pd.DataFrame:
    """Fit the learned monitors, set every monitor's threshold, and apply it on the test scenes.

    Five monitors join those in `watched`. `surrogate` and `combined` are logistic regressions, on
    the explanation's embedding and on the other deployable scores. `combined, not temporal` lacks
    the temporal scores, which lean on the recorded driver's motion. `image statistics` is the
    baseline, and `paired alarm` is the paper's, which needs the clean frame.

    Args:
        watched: The result of `MonitorStudy.watch`, after `score_plans` and `with_events`.
        false_alarms: The share of clean moments at which a monitor may raise an alarm.
        embed: Gives a vector for each text. Without it there is no `surrogate`.

    Returns:
        A row for each test moment, `event`, `families` and `monitor`. With `families` "seen", the
        monitors were fitted on every corruption; with "held out", on all but the row's family.
        `occurred` says whether the event did, and `alarm` whether `score` is above `threshold`.
        `baseline` is the baseline's score, and `calls` the monitor's mean number of extra planner
        calls. A moment keeps its `model`, `dataset`, `item`, `scene`, `scene_unit`, `sequence`,
        `since_onset`, `condition`, `family`, `scenario` and `l2`.
    """
    parts = [
        part
        for _, rows in watched.groupby(MODEL_DATASET, sort=False)
        for part in _alarms_of_study(rows.reset_index(drop=True), false_alarms, embed)
    ]
    columns = [*_KEPT, "event", "families", "monitor", "occurred", "score", "baseline", "calls"]
    if not parts:
        return pd.DataFrame(columns=[*columns, "threshold", "alarm"])
    return pd.concat(parts, ignore_index=True)


def _alarms_of_study(
    rows: pd.DataFrame, false_alarms: float, embed: Embed | None
) -> Iterator[pd.DataFrame]:
    family, split = rows["family"].to_numpy(), rows["split"].to_numpy()
    clean, training, test = family == CLEAN, split == TRAIN, split == TEST
    calibration, scenes = clean & (split == CALIBRATION), rows["scene"].to_numpy()
    rules = {c.removeprefix(SCORE): rows[c].to_numpy(float) for c in rows if c.startswith(SCORE)}
    statistics = rows[IMAGE_COLUMNS].to_numpy(float)
    baseline = _mahalanobis(statistics[training & clean])(statistics)
    inputs = {
        SURROGATE: _embedded(rows["explanation"], embed if training.any() else None),
        COMBINED: _standardised(np.column_stack([*rules.values(), baseline]), training),
    }
    still = [each for name, each in rules.items() if not name.startswith("temporal")]
    if len(still) < len(rules):
        inputs[NOT_TEMPORAL] = _standardised(np.column_stack([*still, baseline]), training)
    calls = {name: rows[CALLS + name].mean() for name in rules}
    calls |= dict.fromkeys([COMBINED, NOT_TEMPORAL], rows["calls"].mean())
    others = list(dict.fromkeys(family[~clean]))
    for event in (DEVIATION, HARM):
        occurred = rows[event].to_numpy(float)
        if np.isnan(occurred).all():
            continue
        for held_out in [None, *others] if len(others) > 1 else [None]:
            fit_on = training & (family != held_out)
            scores = rules | {
                name: _logistic_scores(x, occurred, fit_on, clean) for name, x in inputs.items()
            }
            scores |= {BASELINE: baseline, PAIRED: 1 - rows["jaccard"].to_numpy(float)}
            scores = {name: each for name, each in scores.items() if not np.isnan(each).all()}
            shown = np.flatnonzero(test & (clean | (family == held_out)) if held_out else test)
            if not scores:
                continue
            thresholds = [
                conformal_threshold(each[calibration], scenes[calibration], false_alarms)
                for each in scores.values()
            ]
            index = np.tile(shown, len(scores))
            score = np.concatenate([each[shown] for each in scores.values()])
            threshold = np.repeat(thresholds, len(shown))
            yield (
                rows[_KEPT]
                .iloc[index]
                .assign(
                    event=event,
                    families=HELD_OUT if held_out else SEEN,
                    monitor=np.repeat(list(scores), len(shown)),
                    occurred=occurred[index],
                    score=score,
                    baseline=baseline[index],
                    calls=np.repeat([calls.get(name, 0.0) for name in scores], len(shown)),
                    threshold=threshold,
                    alarm=np.where(np.isnan(score + threshold), np.nan, score > threshold),
                )
            )


def image_monitor(usual: Sequence[ImageSource]) -> Monitor:
    """The baseline as a monitor, for which these frames are what is usual."""
    distance = _mahalanobis(np.array([image_statistics(frame.load()) for frame in usual]))
    return lambda now: distance(np.array([image_statistics(now.observe().frames[0, -1])]))[0]


def _mahalanobis(usual: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """Gives each row's distance from the distribution of the `usual` rows."""
    from scipy.spatial.distance import cdist

    known = usual[~np.isnan(usual).any(axis=1)]
    if len(known) < 2:
        return lambda rows: np.full(len(rows), np.nan)
    inverse = np.linalg.inv(np.cov(known.T) + _RIDGE * np.eye(known.shape[1]))
    centre = known.mean(axis=0, keepdims=True)
    return lambda rows: cdist(rows, centre, "mahalanobis", VI=inverse)[:, 0]


def _embedded(explanations: pd.Series, embed: Embed | None) -> np.ndarray | None:
    codes, texts = pd.factorize(explanations)
    vectors = embed(list(texts)) if embed and len(texts) else None
    return None if vectors is None else np.where(codes[:, None] < 0, np.nan, vectors[codes])


def _standardised(scores: np.ndarray, training: np.ndarray) -> np.ndarray | None:
    """The z-scores of the scores' arcsinh, which shortens long tails. Missing ones become 0."""
    logs = pd.DataFrame(np.arcsinh(10 * scores))
    spread = logs[training].std()
    scaled = ((logs - logs[training].mean()) / spread).loc[:, spread > 1e-9]
    return scaled.fillna(0).to_numpy() if scaled.shape[1] else None


def _logistic_scores(
    inputs: np.ndarray | None, occurred: np.ndarray, fit_on: np.ndarray, clean: np.ndarray
) -> np.ndarray:
    """Fit a logistic regression on the rows `fit_on`, and score all; NaN without both classes.

    A score is the log-odds of the event minus their mean on clean training moments. Without that
    centring, the scores of held-out families could not be pooled: leaving a harmful family out of
    the fit would lower the very scores that it is then given.
    """
    scores = np.full(len(occurred), np.nan)
    if inputs is None:
        return scores
    known = ~np.isnan(inputs).any(axis=1)
    fit_on = fit_on & known & ~np.isnan(occurred)
    if len(set(occurred[fit_on])) == 2 and (fit_on & clean).any():
        from sklearn.linear_model import LogisticRegression

        model = LogisticRegression(max_iter=1000).fit(inputs[fit_on], occurred[fit_on])
        scores[known] = model.decision_function(inputs[known].astype(float))
        scores -= scores[fit_on & clean].mean()
    # Rounded, so that equal inputs tie whatever their place in a matrix product.
    return scores.round(9)
