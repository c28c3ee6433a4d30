"""A gated defence: a classifier recognises the corruption, and applies the filter that suits it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from drivetrust._imaging import ConditionLike, Pixels, as_condition, image_statistics
from drivetrust.planning._measures import Measures, with_pooled
from drivetrust.planning._scored import DEFENCE, MODEL_DATASET, STANDARD
from drivetrust.planning.monitors._sequences import TEST, TRAIN, Splits

POLICIES = ("never", "always", "gated", "oracle: condition", "oracle: hindsight")
_NO_FILTER = "none"
_TREES = 50
_KEPT = [*MODEL_DATASET, "item", "scene", "scene_unit", "condition"]


@dataclass(frozen=True)
class GatedDefence:
    gate: pd.DataFrame
    """For each condition: the filter learned for it, and how often it was recognised."""
    policies: pd.DataFrame
    """Each policy's deviation and error on the test scenes, and its gain over `never`."""


def gated_defence(
    scored: pd.DataFrame,
    conditions: Sequence[ConditionLike],
    *,
    splits: Splits,
    pictures: Callable[[str], list[Pixels]],
    seed: int = 0,
) -> GatedDefence:
    """Learn on the training scenes when to apply which filter, and test that on the test scenes.

    Args:
        scored: The result of `score_plans` for the trials of `plan_trials` and `defence_trials`.
        conditions: The corruptions of those trials.
        splits: `MonitorStudy.splits`, which assigns each scene to training, calibration or test.
        pictures: `MonitorStudy.pictures`, which gives the frames for a row's `image_keys`.
        seed: The seed of the random forest that recognises the condition.

    Returns:
        An object with two long tables, both empty if training or test scenes have no usable plans.

        `gate` is by `condition` and `learned_filter`, with the rates `kind_recognised`,
        `level_recognised` and `filtered`.

        `policies` is by `condition` (with `POOLED`, which includes clean) and `policy`, with
        `filtered`, `l2`, `ade`, and `l2_gain` and `ade_gain` over never filtering. The policies are
        "never"; "always", with the filter that was best overall; "gated"; "oracle: condition",
        which is told the condition; and "oracle: hindsight", which picks each clip's best result,
        and so gains by luck alone.
    """
    family = {one.name: one.family for one in map(as_condition, conditions)}
    tested = [
        _test_policies(rows, splits, pictures, seed)
        for _, rows in scored.groupby(MODEL_DATASET, sort=False)
    ]
    if not any(len(part) for part in tested):
        return GatedDefence(pd.DataFrame(), pd.DataFrame())
    rows = pd.concat(tested, ignore_index=True)
    gated = rows[rows["policy"] == "gated"]
    gate = Measures(
        gated.assign(
            level=gated["estimated"] == gated["condition"],
            kind=gated["estimated"].replace(family) == gated["condition"].replace(family),
        ),
        ["condition", "learned_filter"],
    )
    gate.rate("kind_recognised", "kind")
    gate.rate("level_recognised", "level")
    gate.rate("filtered", "filtered")
    policies = Measures(with_pooled(rows), ["condition", "policy"])
    policies.rate("filtered", "filtered")
    for name in ("l2", "ade"):
        policies.mean(name, name)
        policies.difference(f"{name}_gain", f"{name}_gain", empty="")
    return GatedDefence(gate.table(), policies.table())


def _test_policies(
    rows: pd.DataFrame, splits: Splits, pictures: Callable[[str], list[Pixels]], seed: int
) -> pd.DataFrame:
    """A row for each test plan and policy. A plan needs a path under all filters."""
    from sklearn.ensemble import RandomForestClassifier

    rows = rows.assign(filter=rows["variant"].replace({STANDARD: _NO_FILTER}))
    rows["filter"] = rows["filter"].str.removeprefix(DEFENCE)
    filters = list(dict.fromkeys([_NO_FILTER, *rows["filter"]]))
    plain = rows[rows["variant"] == STANDARD].set_index(["item", "condition"], drop=False)
    l2, ade = (
        rows.pivot(index=["item", "condition"], columns="filter", values=name)
        .reindex(index=plain.index, columns=filters)
        .to_numpy(float)
        for name in ("l2", "ade")
    )
    split = np.array([splits[key] for key in zip(plain["dataset"], plain["scene"], strict=True)])
    usable, condition = ~np.isnan(l2).any(axis=1), plain["condition"].to_numpy()
    train, test = usable & (split == TRAIN), usable & (split == TEST)
    if len(filters) < 2 or not train.any() or not test.any():
        return pd.DataFrame()

    def features(chosen: np.ndarray) -> list[np.ndarray]:
        shown = map(pictures, plain["image_keys"][chosen])
        return [np.mean([image_statistics(one) for one in each], axis=0) for each in shown]

    # No filter comes first, so it wins a tie.
    best = pd.DataFrame(l2[train]).groupby(condition[train]).mean().idxmin(axis=1)
    forest = RandomForestClassifier(_TREES, random_state=seed % 2**32)
    estimated = forest.fit(features(train), condition[train]).predict(features(test))
    known = best.reindex(condition[test], fill_value=0).to_numpy()
    choices = (
        np.zeros_like(known),
        np.full_like(known, 1 + l2[train, 1:].mean(axis=0).argmin()),
        best[estimated].to_numpy(),
        known,
        l2[test].argmin(axis=1),
    )
    results = []
    for policy, choice in zip(POLICIES, choices, strict=True):
        result = plain.loc[test, _KEPT].assign(
            policy=policy,
            estimated=estimated,
            learned_filter=np.array(filters)[known],
            filtered=choice > 0,
            pair_failed=False,
        )
        for name, values in (("l2", l2[test]), ("ade", ade[test])):
            result[name] = values[np.arange(len(choice)), choice]
            result[f"{name}_gain"] = np.nan if policy == "never" else values[:, 0] - result[name]
        lost = plain.loc[~usable & (split == TEST), _KEPT].assign(policy=policy, pair_failed=True)
        lost["learned_filter"] = np.array(filters)[best.reindex(lost["condition"], fill_value=0)]
        results += [result, lost] if len(lost) else [result]
    return pd.concat(results, ignore_index=True)
