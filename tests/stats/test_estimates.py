"""Closed forms against statsmodels, SciPy and the matrices of the papers that define them."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats as scipy_stats
from statsmodels.api import OLS
from statsmodels.stats.contingency_tables import mcnemar
from statsmodels.stats.proportion import proportion_confint

from drivetrust import ClipStudy, planning, stats
from drivetrust._errors import UserError
from drivetrust._stats import adjust, difference_test, jackknife, quantile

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


def cr2(frame):
    """The standard error and t quantile of Bell and McCaffrey (2002), by their matrices."""
    n = len(frame)
    annihilator, columns = np.eye(n) - 1 / n, []
    for rows in frame.groupby("scene").indices.values():
        values, vectors = np.linalg.eigh(annihilator[np.ix_(rows, rows)])
        adjustment = vectors @ np.diag(values**-0.5) @ vectors.T
        columns.append(annihilator[:, rows] @ adjustment @ np.ones(len(rows)) / n)
    eigenvalues = np.linalg.eigvalsh(np.inner(columns, columns))
    freedom = eigenvalues.sum() ** 2 / (eigenvalues**2).sum()
    error = np.linalg.norm(np.array(columns) @ frame["y"].to_numpy(float))
    return error, scipy_stats.t(freedom)


def test_mean_is_cr2_with_bell_mccaffrey_degrees_of_freedom():
    frame = clustered().assign(y=lambda rows: rows["y"] - rows["y"].mean())
    row, (error, t) = only(stats.mean(frame, "y")), cr2(frame)
    assert (row.low, row.high) == approx(np.multiply(t.interval(0.95), error))
    assert (row.n, row.scenes, row.unit, row.failed, row.note) == (57, 8, "scene", 0, "")


def test_equal_scenes_give_the_cluster_robust_interval():
    frame = clustered(sizes=[6] * 9).assign(y=lambda rows: rows["y"] - rows["y"].mean())
    options = {"cov_type": "cluster", "cov_kwds": {"groups": frame["scene"]}, "use_t": True}
    expected = OLS(frame["y"].to_numpy(), np.ones(54)).fit(**options).conf_int()[0]
    row = only(stats.mean(frame, "y"))
    assert (row.low, row.high) == approx(expected)


def test_a_mean_distance_leans_upward_and_stays_above_zero():
    frame = clustered().assign(y=lambda rows: np.exp(rows["y"]))
    row, (error, t) = only(stats.mean(frame, "y")), cr2(frame)
    assert 0 < row.low < row.estimate < row.estimate + t.ppf(0.975) * error < row.high
    assert (row.estimate - row.low) / (error * np.sqrt(row.low / row.estimate)) == approx(
        t.ppf(0.975)
    )


def test_rate_is_wilson_on_the_effective_n():
    frame = clustered().assign(y=lambda rows: rows["y"] > rows["y"].median())
    share, (error, t) = frame["y"].mean(), cr2(frame)
    n = share * (1 - share) / error**2
    expected = proportion_confint(share * n, n, 2 * scipy_stats.norm.sf(t.ppf(0.975)), "wilson")
    row = only(stats.rate(frame, "y"))
    # So near a half, the bound towards it is hardly moved.
    assert (row.estimate, row.low, row.high) == approx((share, *expected), abs=1e-4)


def test_a_first_error_does_not_lower_the_bound_on_errors():
    frame = pd.DataFrame({"scene": np.arange(1000) // 50})
    bounds = [only(stats.rate(frame.assign(y=False), "y")).high]
    bounds += [
        only(stats.rate(frame.assign(y=frame.index.isin(range(0, 50 * k, 50))), "y")).high
        for k in (1, 2, 10)
    ]
    assert bounds == sorted(bounds)


@pytest.mark.parametrize(
    ("sizes", "usable"), [([157] * 16 + [156] * 2, 0.03), ([31, 8, 4, 4, 2], 0.2)]
)
def test_no_event_gives_a_usable_bound(sizes, usable):
    row = only(stats.rate(clustered(sizes=sizes).assign(y=False), "y"))
    assert row.low == 0 and proportion_confint(0, row.n, method="wilson")[1] < row.high < usable


def test_constant_velocity_on_five_unequal_drives_has_a_usable_interval(shared_data):
    kitti = {
        "frames": shared_data / "kitti/frames",
        "poses": shared_data / "kitti/poses",
        "fps": 9.65,
    }
    study = ClipStudy("perturbation", planners="baseline:constant_velocity", clips=[kitti])
    plans = study.plan(planning.plan_trials(study.clips, [], study.seeding), "clean")
    scored = planning.score_plans(plans)
    row, by_drive = only(stats.mean(scored, "ade")), scored.groupby("scene")["ade"].mean()
    assert by_drive.min() < row.low < row.estimate < row.high < 1.25 * by_drive.max()


def test_scenes_that_agree_by_chance_are_no_better_than_independent_rows():
    row = only(stats.rate(pd.DataFrame({"scene": np.arange(20) // 2, "y": [0, 1] * 10}), "y"))
    assert row.low == approx(proportion_confint(10, 20, method="wilson")[0])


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
def test_paired_means_give_the_paired_t_test_and_lean_away_from_zero(sign):
    before, change = np.random.default_rng(1).exponential(size=(2, 30))
    after = before + sign * (change - 0.1)
    rows = pairs(before, after).sample(frac=1, random_state=0)
    row = only(stats.paired_difference(rows, "y", reference="a"))
    expected = scipy_stats.ttest_rel(after, before)
    (near, far), (t_near, t_far) = (
        (row.low, row.high)[::sign],
        expected.confidence_interval()[::sign],
    )
    assert near == approx(t_near) and sign * far > sign * t_far
    assert row.p == approx(expected.pvalue)


def test_one_wild_scene_does_not_hide_a_change_in_the_others():
    change = np.array([1, 1.2, 0.8, 1.1, 0.9, -0.1, 1, 1.3, 1, 90])
    row = only(stats.paired_difference(pairs(0 * change, change), "y", reference="a"))
    exact = scipy_stats.permutation_test([change], np.mean, permutation_type="samples")
    assert (
        row.p == approx(exact.pvalue)
        and row.p < 0.01 < 0.2 < scipy_stats.ttest_1samp(change, 0).pvalue
    )


def p_of(scene, differences, binary=True):
    frame = pd.DataFrame({"scene": scene, "y": differences})
    return only(difference_test(frame, "y", binary=binary)).p


def test_losses_in_a_few_scenes_get_the_exact_test_however_many_they_are():
    scene = np.arange(1000) // 20
    assert p_of(scene, -1.0 * (scene < 4)) == approx(scipy_stats.binomtest(4, 4).pvalue)


def test_losing_every_answer_is_more_evidence_than_losing_a_quarter():
    scene, place = np.divmod(np.arange(240), 40)
    assert p_of(scene, -1.0 * (place < 40)) < p_of(scene, -1.0 * (place < 10)) < 0.001


@pytest.mark.parametrize("seed", range(24))
def test_p_never_rises_as_answers_are_lost_one_by_one(seed):
    rng = np.random.default_rng(seed)
    scenes = [5, 6, 10, 18][seed % 4]
    scene = np.repeat(np.arange(scenes), rng.integers(1, 16, scenes))
    start = rng.choice([-1.0, 0, 1], len(scene), p=[0.1, 0.8, 0.1])
    # In a random order, or scene by scene, which is where a plain t statistic falls.
    order = rng.permutation(len(scene)) if seed < 12 else np.arange(len(scene))
    states = [start]
    for row in [*order[start[order] > 0], *order[start[order] >= 0]]:
        states.append(states[-1] - (np.arange(len(scene)) == row))
    steps = [pd.DataFrame({"step": i, "scene": scene, "y": y}) for i, y in enumerate(states)]
    table = difference_test(pd.concat(steps), "y", "step", binary=True)
    p = table["p"][table["estimate"] <= 0].to_numpy()
    assert (p[1:] <= p[:-1] * (1 + 1e-4)).all() and p[-1] < 0.05


@pytest.mark.parametrize("scenes", [5, 10, 18, 50])
def test_p_never_rises_as_all_distances_grow(scenes):
    frame = clustered(scenes, np.arange(scenes) % 7 + 1)
    change = frame["y"] - frame["y"].mean()
    p = [p_of(frame["scene"], change + harm, False) for harm in np.linspace(0, 10, 40)]
    assert p == sorted(p, reverse=True) and p[-1] < 0.05


def test_paired_rates_give_mcnemar_and_tango():
    # Agresti's survey of 1,600 voters, whose score interval is -0.059 to -0.021.
    counts = [794, 150, 86, 570]
    rows = pairs(np.repeat([1, 1, 0, 0], counts), np.repeat([1, 0, 1, 0], counts))
    row = only(stats.paired_difference(rows, "y", reference="a"))
    expected = mcnemar(np.reshape(counts, (2, 2)), exact=False, correction=False)
    assert row.p == approx(expected.pvalue, rel=0.2)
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


def test_jackknife_of_a_mean_is_cr2_where_scenes_are_equal():
    frame = clustered(sizes=[6] * 9).assign(y=lambda rows: rows["y"] - rows["y"].mean())
    general, closed = jackknife(frame, "y", np.mean), stats.mean(frame, "y")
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
