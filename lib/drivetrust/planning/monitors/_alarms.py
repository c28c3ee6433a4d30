"""Learning on the training scenes, and thresholds from the calibration scenes."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import pandas as pd

from drivetrust._imaging import CLEAN
from drivetrust._stats import conformal_threshold
from drivetrust.planning._scored import STUDY
from drivetrust.planning.monitors._sequences import CALIBRATION, TEST, TRAIN
from drivetrust.planning.monitors._watching import CALLS, IMAGE_COLUMNS, SCORE

SURROGATE, COMBINED = "surrogate", "combined"
BASELINE, PAIRED = "image statistics", "paired alarm"
DEVIATION, HARM = "deviation", "harm"
SEEN, HELD_OUT = "seen", "held out"

_KEPT = [
    *(*STUDY, "item", "scene", "scene_unit", "sequence", "since_onset"),
    *("condition", "family", "scenario", "l2"),
]
# Added to each variance of the logarithms, since some never vary on clean frames.
_LEAST_VARIANCE = 1e-3

Embed = Callable[[Sequence[str]], np.ndarray | None]


def with_own_scenarios(scored: pd.DataFrame) -> pd.DataFrame:
    """The data's own `scenario` where it has one, and otherwise that of the clean explanation."""
    if "clip_scenario" not in scored:
        return scored
    return scored.assign(scenario=scored["clip_scenario"].fillna(scored["scenario"]))


def with_events(scored: pd.DataFrame, *, ade_threshold: float) -> pd.DataFrame:
    """Add `deviation`, the paper's event, and `harm`: an ADE of more than so many metres."""
    harmful = (scored["ade"] > ade_threshold).astype(float).mask(scored["ade"].isna())
    return with_own_scenarios(scored).assign(**{DEVIATION: scored["tail"], HARM: harmful})


def raise_alarms(
    watched: pd.DataFrame, *, false_alarms: float, embed: Embed | None = None
) -> pd.DataFrame:
    """Each monitor's score and alarm on the test scenes, for each event.

    With `families` "seen", monitors learn from every corruption. With "held out", each family is
    scored by monitors that never met it. Thresholds aim at ringing on the share `false_alarms`
    of clean moments. `embed` gives explanations' vectors; without it there is no surrogate.
    """
    parts = [
        part
        for _, rows in watched.groupby(STUDY, sort=False)
        for part in _of_study(rows.reset_index(drop=True), false_alarms, embed)
    ]
    columns = [*_KEPT, "event", "families", "monitor", "occurred", "score", "baseline", "calls"]
    if not parts:
        return pd.DataFrame(columns=[*columns, "threshold", "alarm"])
    return pd.concat(parts, ignore_index=True)


def _of_study(
    rows: pd.DataFrame, false_alarms: float, embed: Embed | None
) -> Iterator[pd.DataFrame]:
    family, split = rows["family"].to_numpy(), rows["split"].to_numpy()
    clean, training, test = family == CLEAN, split == TRAIN, split == TEST
    calibration, scenes = clean & (split == CALIBRATION), rows["scene"].to_numpy()
    rules = {c.removeprefix(SCORE): rows[c].to_numpy(float) for c in rows if c.startswith(SCORE)}
    baseline = _strangeness(rows[IMAGE_COLUMNS].to_numpy(float), training & clean)
    inputs = {
        SURROGATE: _embedded(rows["explanation"], embed if training.any() else None),
        COMBINED: _standardised(np.column_stack([*rules.values(), baseline]), training),
    }
    calls = {name: rows[CALLS + name].mean() for name in rules} | {COMBINED: rows["calls"].mean()}
    others = list(dict.fromkeys(family[~clean]))
    for event in (DEVIATION, HARM):
        occurred = rows[event].to_numpy(float)
        if np.isnan(occurred).all():
            continue
        for unseen in [None, *others] if len(others) > 1 else [None]:
            lesson = training & (family != unseen)
            scores = rules | {
                name: _learn(x, occurred, lesson, clean) for name, x in inputs.items()
            }
            scores |= {BASELINE: baseline, PAIRED: 1 - rows["jaccard"].to_numpy(float)}
            scores = {name: each for name, each in scores.items() if not np.isnan(each).all()}
            shown = np.flatnonzero(test & (clean | (family == unseen)) if unseen else test)
            if not scores:
                continue
            limits = [
                conformal_threshold(each[calibration], scenes[calibration], false_alarms)
                for each in scores.values()
            ]
            index = np.tile(shown, len(scores))
            score = np.concatenate([each[shown] for each in scores.values()])
            threshold = np.repeat(limits, len(shown))
            yield (
                rows[_KEPT]
                .iloc[index]
                .assign(
                    event=event,
                    families=HELD_OUT if unseen else SEEN,
                    monitor=np.repeat(list(scores), len(shown)),
                    occurred=occurred[index],
                    score=score,
                    baseline=baseline[index],
                    calls=np.repeat([calls.get(name, 0.0) for name in scores], len(shown)),
                    threshold=threshold,
                    alarm=np.where(np.isnan(score + threshold), np.nan, score > threshold),
                )
            )


def _strangeness(statistics: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """The Mahalanobis distance from the `usual` rows."""
    known = statistics[usual & ~np.isnan(statistics).any(axis=1)]
    if len(known) < 2:
        return np.full(len(statistics), np.nan)
    covariance = np.cov(known.T) + _LEAST_VARIANCE * np.eye(known.shape[1])
    offsets = statistics - known.mean(axis=0)
    return np.sqrt(((offsets @ np.linalg.inv(covariance)) * offsets).sum(axis=1))


def _embedded(explanations: pd.Series, embed: Embed | None) -> np.ndarray | None:
    codes, texts = pd.factorize(explanations)
    vectors = embed(list(texts)) if embed and len(texts) else None
    return None if vectors is None else np.where(codes[:, None] < 0, np.nan, vectors[codes])


def _standardised(scores: np.ndarray, training: np.ndarray) -> np.ndarray | None:
    """On a logarithmic scale, since distances have long tails. A missing score is typical."""
    logs = pd.DataFrame(np.arcsinh(10 * scores))
    spread = logs[training].std()
    scaled = ((logs - logs[training].mean()) / spread).loc[:, spread > 1e-9]
    return scaled.fillna(0).to_numpy() if scaled.shape[1] else None


def _learn(
    inputs: np.ndarray | None, occurred: np.ndarray, lesson: np.ndarray, clean: np.ndarray
) -> np.ndarray:
    """The log-odds of the event over a clean moment's; NaN if the lesson lacks a class.

    Plain log-odds could not be pooled over held-out families: leaving out a harmful one would
    lower the very scores that it is then given.
    """
    scores = np.full(len(occurred), np.nan)
    if inputs is None:
        return scores
    known = ~np.isnan(inputs).any(axis=1)
    lesson = lesson & known & ~np.isnan(occurred)
    if len(set(occurred[lesson])) == 2 and (lesson & clean).any():
        from sklearn.linear_model import LogisticRegression

        model = LogisticRegression(max_iter=1000).fit(inputs[lesson], occurred[lesson])
        scores[known] = model.decision_function(inputs[known].astype(float))
        scores -= scores[lesson & clean].mean()
    # Rounded, so that equal inputs tie whatever their place in a matrix product.
    return scores.round(9)
