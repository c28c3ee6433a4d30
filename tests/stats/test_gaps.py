from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
from scipy import special

from drivetrust._stats import beyond_controls, expected_gap, group_gap


def paired(rng, scenes=12, items=4, lifts=(0, 0, 0), quirk=0.0):
    """Every item in every group. `quirk` is a scene's own, unsystematic liking for a group."""
    scene, item, group = np.indices((scenes, items, len(lifts))).reshape(3, -1)
    logit = rng.normal(0.5, 1, scenes)[scene] + rng.normal(0, 1, (scenes, items))[scene, item]
    logit += np.array(lifts)[group] + rng.normal(0, quirk, (scenes, len(lifts)))[scene, group]
    correct = rng.random(len(scene)) < special.expit(logit)
    columns = {"scene": scene, "item": scene * items + item, "group": group, "correct": correct}
    return pd.DataFrame(columns)


def labelled(rng, cells, spread=1.0, lift=0.0):
    """`cells` lists scene, group and number of rows."""
    scene, group, size = np.array(cells).T
    logit = rng.normal(1, spread, scene.max() + 1)[scene] + lift * group
    correct = rng.random(size.sum()) < special.expit(np.repeat(logit, size))
    columns = {"scene": np.repeat(scene, size), "group": np.repeat(group, size)}
    return pd.DataFrame({**columns, "correct": correct})


def simulate(make, studies=200, **options):
    rng = np.random.default_rng(0)
    frame = pd.concat([make(rng).assign(study=n) for n in range(studies)], ignore_index=True)
    return group_gap(frame, "correct", "study", permutations=199, **options)


WHOLE_SCENES = [(scene, scene % 3, 8) for scene in range(24)]
UNEQUAL_SCENES = [(s, 0, 12) for s in range(24)] + [(s, 1, 1) for s in range(24, 32)]
RARE_GROUP = [(s, 0, 20) for s in range(14)] + [(s, 1, 2) for s in range(0, 14, 2)]


@pytest.mark.parametrize(
    ("make", "on"),
    [
        (paired, "item"),
        (lambda rng: paired(rng, items=12, quirk=1.5), "item"),
        (lambda rng: labelled(rng, WHOLE_SCENES, spread=1.5), None),
        (lambda rng: labelled(rng, UNEQUAL_SCENES, spread=0.3), None),
        (lambda rng: labelled(rng, RARE_GROUP), None),
    ],
    ids=["paired", "scenes with quirks", "whole scenes", "unequal scenes", "rare group"],
)
def test_equal_groups_are_seldom_told_apart(make, on):
    found = simulate(make, on=on)
    assert found["estimate"].mean() > 0.05
    assert (found["p"] <= 0.05).mean() <= 0.08
    assert (found["low"] > 0).mean() <= 0.08


def test_a_real_gap_is_found_and_covered():
    def make(rng, scenes=30):
        return paired(rng, scenes, lifts=(0, 0, -1.5))

    truth = np.ptp(make(np.random.default_rng(1), 20_000).groupby("group")["correct"].mean())
    found = simulate(make, 100, on="item")
    assert (found["p"] <= 0.05).mean() > 0.9
    assert (found["worst"] == 2).all()
    assert ((found["low"] <= truth) & (truth <= found["high"])).mean() >= 0.93
    unpaired = simulate(lambda rng: labelled(rng, WHOLE_SCENES, 0.5, lift=-1.2), 50)
    assert (unpaired["p"] <= 0.05).mean() > 0.9


def test_the_null_is_that_of_all_swaps_within_scenes():
    frame = paired(np.random.default_rng(3), scenes=8, lifts=(0, -1))
    by_scene = frame.pivot_table("correct", "scene", "group").to_numpy()
    gaps = np.abs(np.array(list(product([1, -1], repeat=8))) @ np.diff(by_scene)[:, 0]) / 8
    [row] = group_gap(frame, "correct", on="item", permutations=20_000).itertuples()
    assert row.estimate == pytest.approx(gaps[0])
    assert row.null_mean == pytest.approx(gaps.mean(), abs=0.003)
    assert row.p == pytest.approx(np.mean(gaps >= gaps[0] - 1e-12), abs=0.01)


def test_an_item_that_failed_in_one_group_leaves_all():
    frame = paired(np.random.default_rng(0), lifts=(0, 0))
    frame["correct"] = np.where(frame["item"] == 0, 0.0, 1.0)
    frame.loc[0, "correct"] = np.nan
    [row] = group_gap(frame, "correct", on="item").itertuples()
    assert (row.estimate, row.n, row.failed, row.p) == (0, 47, 2, 1)
    assert row.low == 0 < row.high


def test_what_cannot_be_estimated_says_why():
    frame = paired(np.random.default_rng(0))
    few = group_gap(frame[frame["scene"] < 4], "correct", on="item").iloc[0]
    assert np.isnan(few["p"]) and np.isnan(few["low"]) and "fewer than 5" in few["note"]
    assert group_gap(frame[frame["group"] == 0], "correct")["note"][0] == "only one group"
    assert group_gap(frame.assign(correct=np.nan), "correct")["note"][0] == "no usable rows"
    assert group_gap(frame[:0].assign(model=""), "correct", "model", on="item").empty


@pytest.mark.parametrize("groups", [2, 3, 5])
def test_the_controls_gap_agrees_with_enumeration_and_with_tukey(groups):
    controls = np.random.default_rng(groups).random(8)
    every = [np.ptp(some) for some in combinations(controls, groups)]
    assert expected_gap(controls, groups) == pytest.approx(np.mean(every))
    rng = np.random.default_rng(0)
    gaps, spreads = np.ptp(rng.normal(size=(groups, 50_000)), 0), rng.normal(size=(8, 50_000))
    simulated = np.mean(gaps > 3.5 * spreads.std(axis=0, ddof=1))
    found = beyond_controls(3.5 * controls.std(ddof=1), controls, groups)
    assert found == pytest.approx(simulated, abs=0.006)
    assert [beyond_controls(gap, np.ones(8), groups) for gap in (0, 0.1)] == [1, 0]


def test_pairs_need_not_all_hold_the_same_groups():
    frame = paired(np.random.default_rng(0), scenes=20, items=1, lifts=(9, -9))
    frame.loc[(frame["scene"] >= 10) & (frame["group"] == 1), "group"] = 2
    [row] = group_gap(frame, "correct", on="item").itertuples()
    assert (row.estimate, row.n, row.failed, row.best) == (1, 20, 0, 0)
    assert row.p < 0.01
