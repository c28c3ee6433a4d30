"""Closed forms against statsmodels, SciPy and loops that leave out one scene at a time."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats as scipy_stats
from statsmodels.api import OLS
from statsmodels.stats.contingency_tables import mcnemar
from statsmodels.stats.proportion import proportion_confint

from drivetrust import stats
from drivetrust._errors import UserError
from drivetrust._stats import adjust, jackknife, quantile

SIZES = np.array([1, 2, 3, 5, 8, 13, 21, 4])


def clustered(seed=0, sizes=SIZES):
    rng = np.random.default_rng(seed)
    scene = np.repeat(np.arange(len(sizes)), sizes)
    values = 2 * rng.normal(size=len(sizes))[scene] + rng.normal(size=len(scene))
    return pd.DataFrame({"scene": scene, "y": values})


def independent(values):
    return pd.DataFrame({"scene": range(len(values)), "y": values})


def pairs(before, after):
    both = [independent(y).assign(condition=name) for name, y in [("a", before), ("b", after)]]
    return pd.concat(both).assign(item=lambda rows: rows["scene"])


def only(table):
    [row] = table.itertuples()
    return row


def jackknife_error(frame):
    scenes = frame["scene"].unique()
    left_out = np.array([frame["y"][frame["scene"] != scene].mean() for scene in scenes])
    return np.sqrt((len(scenes) - 1) * np.mean((left_out - frame["y"].mean()) ** 2))


def critical(sizes=SIZES):
    """Satterthwaite's t quantile, from the eigenvalues of the jackknife's quadratic form."""
    others = sizes * (1 - np.eye(len(sizes)))
    shifts = others / others.sum(axis=1, keepdims=True) - sizes / sizes.sum()
    eigenvalues = np.linalg.eigvalsh(shifts.T @ shifts)
    return scipy_stats.t.ppf(0.975, eigenvalues.sum() ** 2 / (eigenvalues**2).sum())


def test_mean_is_the_scene_jackknife():
    frame = clustered()
    row, margin = only(stats.mean(frame, "y")), critical() * jackknife_error(frame)
    assert (row.low, row.high) == approx((frame["y"].mean() - margin, frame["y"].mean() + margin))
    assert (row.n, row.scenes, row.unit, row.failed, row.note) == (57, 8, "scene", 0, "")


def test_equal_scenes_give_the_cluster_robust_interval():
    frame = clustered(sizes=[6] * 9)
    options = {"cov_type": "cluster", "cov_kwds": {"groups": frame["scene"]}, "use_t": True}
    expected = OLS(frame["y"].to_numpy(), np.ones(54)).fit(**options).conf_int()[0]
    row = only(stats.mean(frame, "y"))
    assert (row.low, row.high) == approx(expected)


def test_bounds_on_a_mean_distance_are_where_the_scaled_t_test_rejects():
    frame = clustered().assign(y=lambda rows: np.exp(rows["y"]))
    row = only(stats.mean(frame, "y"))
    assert 0 < row.low < row.estimate < row.high
    for bound in (row.low, row.high):
        error = jackknife_error(frame) * np.sqrt(bound / row.estimate)
        assert abs(row.estimate - bound) / error == approx(critical())


def test_rate_is_wilson_on_the_effective_n():
    frame = clustered().assign(y=lambda rows: ~rows["scene"].duplicated())
    share = frame["y"].mean()
    n = share * (1 - share) / jackknife_error(frame) ** 2
    alpha = 2 * scipy_stats.norm.sf(critical())
    row = only(stats.rate(frame, "y"))
    assert row.estimate == approx(share)
    assert row.low == approx(proportion_confint(share * n, n, alpha, "wilson")[0])
    # Toward a half, the part of the variance that is owed to scenes grows with p(1-p).
    nearest = min(row.high, 0.5)
    clustering = (1 / n - 1 / 57) * nearest * (1 - nearest) / (share * (1 - share))
    n = max(1 / (1 / 57 + clustering), 57**2 / (SIZES**2).sum())
    assert row.high == approx(proportion_confint(share * n, n, alpha, "wilson")[1])


def test_one_error_does_not_prove_the_rows_independent():
    frame = pd.DataFrame({"scene": np.arange(1000) // 50, "y": np.arange(1000) == 0})
    none, one = (only(stats.rate(rows, "y")) for rows in (frame.assign(y=False), frame))
    assert none.high / 3 < one.high < none.high + 0.01


def test_copying_rows_within_scenes_adds_no_certainty():
    for values in (clustered()["y"] > 0, True):
        frame = clustered().assign(y=values)
        once, often = (only(stats.rate(pd.concat([frame] * k), "y")) for k in (1, 20))
        assert (often.low, often.high) == approx((once.low, once.high), abs=0.005)
        assert once.low < 0.7


def test_scenes_that_agree_by_chance_are_no_better_than_independent_rows():
    row = only(stats.rate(pd.DataFrame({"scene": np.arange(20) // 2, "y": [0, 1] * 10}), "y"))
    assert row.low < proportion_confint(10, 20, method="wilson")[0]


def test_quantile_is_near_the_order_statistics_interval():
    values = np.random.default_rng(0).exponential(size=2000)
    for q in (0.5, 0.95):
        row = only(quantile(independent(values), "y", q))
        expected = scipy_stats.quantile_test(values, p=q).confidence_interval()
        assert row.estimate == np.quantile(values, q)
        assert (row.low, row.high) == approx(tuple(expected), rel=0.02)


def test_a_short_sample_does_not_bound_a_far_quantile():
    row = only(quantile(independent(np.arange(40.0)), "y", 0.95))
    assert np.isnan(row.high) and "tail" in row.note


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("shift", [0, -2])
def test_paired_means_give_the_paired_t_test_and_lean_away_from_zero(sign, shift):
    before, change = np.random.default_rng(1).exponential(size=(2, 30))
    after = before + sign * (change + shift)
    rows = pairs(before, after).sample(frac=1, random_state=0)
    row = only(stats.paired_difference(rows, "y", reference="a"))
    expected = scipy_stats.ttest_rel(after, before)
    term = scipy_stats.skew(change) * (2 * scipy_stats.t.ppf(0.975, 29) ** 2 + 1) / (6 * 30**0.5)
    lean = 0 if shift else sign * term * scipy_stats.sem(change)
    low, high = expected.confidence_interval()
    assert (row.low, row.high) == approx((low + min(lean, 0), high + max(lean, 0)))
    assert row.p == approx(expected.pvalue)


def test_paired_rates_give_mcnemar_and_tango():
    # Agresti's survey of 1,600 voters, whose score interval is -0.059 to -0.021.
    counts = [794, 150, 86, 570]
    rows = pairs(np.repeat([1, 1, 0, 0], counts), np.repeat([1, 0, 1, 0], counts))
    row = only(stats.paired_difference(rows, "y", reference="a"))
    expected = mcnemar(np.reshape(counts, (2, 2)), exact=False, correction=False)
    assert row.p == approx(expected.pvalue, rel=0.07)
    assert (row.estimate, row.low, row.high) == approx((-0.04, -0.059, -0.021), abs=5e-4)


def test_pairs_that_all_agree_still_leave_doubt():
    row = only(stats.paired_difference(pairs([0, 1] * 5, [0, 1] * 5), "y", reference="a"))
    assert row.low < -0.2 and row.high > 0.2 and row.p == 1


def test_equal_differences_get_the_sign_test():
    row = only(stats.paired_difference(pairs([0.5] * 7, [0.75] * 7), "y", reference="a"))
    assert row.p == approx(scipy_stats.binomtest(7, 7).pvalue)
    assert np.isnan(row.low) and "the same" in row.note


def test_a_failure_on_either_side_removes_the_pair_and_is_counted():
    rows = pairs([np.nan, 1, 2, 3], [5, np.nan, 4, 7])
    row = only(stats.paired_difference(rows, "y", reference="a"))
    assert (row.estimate, row.n, row.failed) == (3, 2, 2)
    assert np.isnan(row.p)


@pytest.mark.parametrize(
    ("correction", "expected"),
    [
        ("holm", [0.08, np.nan, 0.005, 0.3, 0.044, 0.044]),
        ("bonferroni", [0.2, np.nan, 0.005, 1, 0.055, 0.055]),
    ],
)
def test_corrections_leave_out_undefined_tests(correction, expected):
    p = np.array([0.04, np.nan, 0.001, 0.3, 0.011, 0.011])
    assert adjust(p, correction) == approx(expected, nan_ok=True)
    assert p[0] == 0.04


@pytest.mark.parametrize("p", [[], [np.nan], [np.nan, 0.03]])
def test_fewer_than_two_tests_need_no_correction(p):
    assert adjust(np.array(p)) == approx(p, nan_ok=True)


@pytest.mark.parametrize("estimator", [stats.rate, stats.mean, quantile])
def test_groups_are_estimated_apart_in_any_row_order(estimator):
    parts = [clustered(seed).assign(y=lambda r: r["y"].abs() / 9, group=seed) for seed in range(3)]
    table = estimator(pd.concat(parts).sample(frac=1, random_state=0), "y", by="group")
    apart = pd.concat([estimator(part, "y", by="group") for part in parts], ignore_index=True)
    pd.testing.assert_frame_equal(table.sort_values("group", ignore_index=True), apart)


@pytest.mark.parametrize("estimator", [stats.rate, stats.mean, quantile])
@pytest.mark.parametrize(
    ("values", "note"),
    [([0, 1, 1, 0], "fewer than 5 scenes"), ([np.nan] * 6, "no usable"), ([], "no usable")],
)
def test_undefined_intervals_say_why(estimator, values, note):
    row = only(estimator(independent(values), "y"))
    assert np.isnan(row.low) and np.isnan(row.high) and note in row.note


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: stats.rate(independent([2]), "y"), "between 0 and 1"),
        (lambda: stats.mean(independent(["a"]), "y"), "must hold numbers"),
        (lambda: stats.mean(independent([np.inf]), "y"), "infinite in row 0"),
        (lambda: stats.mean(independent([1]), "z"), "no column 'z'"),
        (lambda: stats.mean(independent([1]).assign(scene=None), "y"), "no scene"),
        (lambda: quantile(independent([1]), "y", 95), "between 0 and 1"),
        (lambda: stats.paired_difference(pairs([1], [1]), "y", reference="c"), "there are a, b"),
        (
            lambda: stats.paired_difference(pairs([1], [1]).iloc[[0, 0, 1]], "y", reference="a"),
            "Several rows have item 0",
        ),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(UserError, match=message):
        call()


def test_jackknife_of_any_statistic_matches_the_closed_form():
    general, closed = jackknife(clustered(), "y", np.mean), stats.mean(clustered(), "y")
    pd.testing.assert_frame_equal(general.drop(columns="p"), closed)


def test_leaving_out_blocks_of_scenes_gives_about_the_same_interval():
    frame = clustered(sizes=[3] * 1000)
    blocks, scenes = only(jackknife(frame, "y", np.mean)), only(stats.mean(frame, "y"))
    assert blocks.high - blocks.low == approx(scenes.high - scenes.low, rel=0.2)


def test_calibration_agrees_with_scikit_learn():
    from sklearn.calibration import calibration_curve

    rng = np.random.default_rng(0)
    stated = rng.uniform(0.3, 1, 500)
    frame = independent(rng.random(500) < stated**2).assign(stated=stated)
    accuracy, confidence = calibration_curve(frame["y"], stated, n_bins=10)
    table = stats.reliability(frame, "stated", "y")
    assert (
        approx(np.stack([accuracy, confidence])) == table[["estimate", "confidence"]].to_numpy().T
    )
    weights = np.histogram(stated, np.linspace(0.3, 1, 8))[0] / 500
    error = only(stats.calibration_error(frame, "stated", "y"))
    assert error.estimate == approx(weights @ np.abs(accuracy - confidence))
