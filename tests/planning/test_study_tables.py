"""Every table of the study, recomputed from the raw plans by another route than the library's."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats
from sklearn import metrics
from statsmodels.api import OLS, add_constant

from drivetrust import planning
from drivetrust.planning import POOLED
from simulated_plans import STRENGTHS, TEXTS, plan, simulated_plans

VARIANTS = ("standard", "reseeded", "single_stream", "one_token", "defence:a", "defence:b")
CORRUPTIONS = list(STRENGTHS)[1:]
NOISE, SIGMAS = CORRUPTIONS[:4], [10, 30, 50, 70]
PLANS = simulated_plans(variants=VARIANTS)


@pytest.fixture(scope="module")
def scored():
    return planning.score_plans(PLANS)


def wide(column, variant="standard"):
    rows = PLANS[PLANS["variant"] == variant]
    return rows.pivot(index="item", columns="condition", values=column)[list(STRENGTHS)]


def ade(variant="standard"):
    return wide("trajectory", variant).map(lambda path: path[0, 1])


def l2(variant="standard", reference=None):
    return ade(variant).sub(ade(reference or variant)["clean"], axis=0).abs() * np.sqrt(32)


def flips(variant="standard"):
    texts = wide("explanation", variant)
    return texts.ne(texts["clean"], axis=0)


def overlaps():
    words = wide("explanation").map(lambda text: set(text.lower().split()))
    return words.apply(
        lambda own: own.combine(words["clean"], lambda a, b: len(a & b) / len(a | b))
    )


def flat(table, condition=POOLED):
    return table[CORRUPTIONS if condition == POOLED else condition].to_numpy().ravel()


def part(table, **keys):
    return table[(table[list(keys)] == pd.Series(keys, dtype=object)).all(axis=1)].set_index(
        "measure"
    )


def check(rows, **expected):
    assert rows["estimate"][list(expected)].to_dict() == approx(expected, rel=1e-7, abs=0)


def paired(differences):
    test = stats.ttest_1samp(differences, 0)
    return {
        "d_z": differences.mean() / differences.std(ddof=1),
        "t_unclustered": test.statistic,
        "p_unclustered": test.pvalue,
        "wilcoxon_p_unclustered": stats.wilcoxon(differences).pvalue,
    }


def clustered_p(differences):
    """Scenes are of one size, so the t test and the exact test are those of their means."""
    means = np.reshape(differences, (12, -1)).mean(axis=1)
    t_test = max(stats.ttest_1samp(each, 0).pvalue for each in (means, differences))
    return min(t_test, stats.permutation_test([means], np.mean, permutation_type="samples").pvalue)


def test_baselines():
    other = simulated_plans(model="straight", seed=1).query("condition == 'clean'")
    table = planning.baseline_table(planning.score_plans(pd.concat([PLANS, other])), ["straight"])
    ours, theirs = ade()["clean"], np.array([path[0, 1] for path in other["trajectory"]])
    rows = part(table, baseline="straight")
    check(rows, ade=ours.mean(), baseline_ade=theirs.mean(), **paired(ours - theirs))
    check(rows, delta_ade=(ours - theirs).mean(), improvement=1 - ours.mean() / theirs.mean())


def test_conditions(scored):
    table = planning.condition_table(scored)
    clean, dark, deviation = ade()["clean"], ade()["dark"], l2()["dark"]
    rows = part(table, condition="dark")
    check(rows, ade=dark.mean(), fde=dark.mean(), median_ade=dark.median())
    check(rows, p95_ade=dark.quantile(0.95), p95_l2=deviation.quantile(0.95))
    check(rows, mean_l2=deviation.mean(), median_l2=deviation.median())
    check(rows, tail_rate=(deviation > 5).mean(), flip_rate=flips()["dark"].mean())
    check(rows, delta_ade=(dark - clean).mean(), **paired(dark - clean))
    check(rows, cohens_d=stats.ttest_ind(dark, clean).statistic * np.sqrt(2 / 36))
    changes = table[table["measure"] == "delta_ade"]
    p = np.array([clustered_p((ade()[name] - clean).to_numpy()) for name in CORRUPTIONS])
    assert changes["p"].tolist() == approx(p)
    assert changes["p_adjusted"].min() == approx(5 * p.min())


@pytest.mark.parametrize("condition", ["noise_50", POOLED])
def test_deviation_by_flip(scored, condition):
    deviation, flipped = flat(l2(), condition), flat(flips(), condition)
    changed, unchanged = deviation[flipped], deviation[~flipped]
    test = stats.ttest_ind(changed, unchanged)
    check(
        part(planning.deviation_by_flip(scored), condition=condition),
        l2_changed=changed.mean(),
        l2_unchanged=unchanged.mean(),
        mean_ratio=changed.mean() / unchanged.mean(),
        median_changed=np.median(changed),
        median_unchanged=np.median(unchanged),
        median_ratio=np.median(changed) / np.median(unchanged),
        point_biserial=stats.pointbiserialr(flipped, deviation).statistic,
        cohens_d=test.statistic * np.sqrt(1 / len(changed) + 1 / len(unchanged)),
        t_unclustered=test.statistic,
        p_unclustered=test.pvalue,
    )


@pytest.mark.parametrize("condition", ["noise_50", POOLED])
def test_alarm(scored, condition):
    event, alarm = flat(l2(), condition) > 5, flat(flips(), condition)
    graded = 1 - flat(overlaps(), condition)
    check(
        part(planning.alarm_table(scored), condition=condition),
        precision=metrics.precision_score(event, alarm),
        recall=metrics.recall_score(event, alarm),
        fpr=1 - metrics.recall_score(~event, ~alarm),
        auroc_binary=metrics.roc_auc_score(event, alarm),
        auroc_graded=metrics.roc_auc_score(event, graded),
    )


def test_roc_curve(scored):
    curves = planning.alarm_curves(scored)
    curve = curves[(curves["condition"] == POOLED) & (curves["score"] == "graded")]
    fpr, recall, _ = metrics.roc_curve(flat(l2()) > 5, 1 - flat(overlaps()))
    assert curve["estimate"].to_numpy() == approx(np.interp(curve["fpr"], fpr, recall))
    assert curve["estimate"].between(curve["low"], curve["high"]).all()


def test_correlations(scored):
    rates, errors = flips()[CORRUPTIONS].mean(), ade()[CORRUPTIONS].mean()
    check(
        part(planning.across_conditions(scored)),
        r_l2=stats.pearsonr(rates, l2()[CORRUPTIONS].mean()).statistic,
        r_delta_ade=stats.pearsonr(rates, errors).statistic,
    )
    check(
        part(planning.similarity_correlations(scored)),
        jaccard_pearson=stats.pearsonr(flat(overlaps()), flat(l2())).statistic,
        jaccard_spearman=stats.spearmanr(flat(overlaps()), flat(l2())).statistic,
    )


def test_dose_response(scored):
    line = OLS(ade()[NOISE].mean().to_numpy(), add_constant(SIGMAS)).fit()
    rows = part(planning.dose_response(scored))
    check(rows, slope=line.params[1], r2=line.rsquared, p_unclustered=line.pvalues[1])
    slopes = np.polyfit(SIGMAS, ade()[NOISE].T, 1)[0].reshape(12, 3).mean(axis=1)
    assert rows.loc["slope", "p"] == approx(stats.ttest_1samp(slopes, 0).pvalue)
    fits = planning.dose_response_fits(scored).set_index("form")
    assert fits.loc["linear", ["a", "b"]].tolist() == approx(line.params)
    assert fits["support"].sum() == approx(1)


def test_scenarios_come_from_the_clean_explanation(scored):
    following = wide("explanation")["clean"] == TEXTS[0]
    table = planning.scenario_table(scored)
    errors = ade()[following]
    check(part(table, scenario="Follow_Vehicle", condition="clean"), ade=errors["clean"].mean())
    check(
        part(table, scenario="Follow_Vehicle", condition="dark"),
        delta_ade=(errors["dark"] - errors["clean"]).mean(),
        flip_rate=flips()["dark"][following].mean(),
    )
    assert planning.scenario_table(scored, min_scenario_clips=10).empty


def test_repeated_failures_hedging_and_kinds(scored):
    repeated = ((l2() > 5).sum(axis=1) >= 3).mean()
    check(part(planning.repeated_failures(scored)), repeated_failure_rate=repeated)
    hedged = (wide("explanation") == TEXTS[3]).mean()
    rows = part(planning.hedging_table(scored), condition="noise_70")
    check(rows, hedging_rate=hedged["noise_70"], delta_hedging=hedged["noise_70"] - hedged["clean"])
    check(part(planning.flip_kinds(scored), condition=POOLED), action=1, paraphrase=0)


def test_controls(scored):
    floor = l2("reseeded", "standard")["clean"]
    check(part(planning.reseeded_floor(scored)), mean_l2=floor.mean(), flip_rate=0)
    stream = flat(l2("single_stream"))[flat(flips("single_stream"))]
    check(part(planning.seeding_table(scored), variant="single_stream"), l2_changed=stream.mean())
    blackout = scored.replace({"condition": {"dark": "blackout"}})
    for rows in (blackout, blackout.replace({"variant": {"standard": "blackout"}})):
        check(part(planning.blackout_table(rows)), mean_l2=l2()["dark"].mean())


def test_ablation(scored):
    cost = ade("one_token") - ade()
    rows = part(planning.ablation_table(scored), condition="dark")
    check(rows, ade_with=ade()["dark"].mean(), ade_without=ade("one_token")["dark"].mean())
    check(rows, delta_ade=cost["dark"].mean(), **paired(cost["dark"]))
    check(rows, improvement=cost["dark"].mean() / ade("one_token")["dark"].mean())
    stopping = cost[wide("explanation")["clean"] == TEXTS[2]].to_numpy().ravel()
    rows = part(planning.ablation_table(scored, by="scenario"), scenario="Stop_Signal")
    check(rows, delta_ade=stopping.mean(), **paired(stopping))
    ours, theirs = (np.polyfit(SIGMAS, ade(v)[NOISE].mean(), 1)[0] for v in VARIANTS[:4:3])
    rows = part(planning.ablation_slopes(scored))
    check(rows, slope_with=ours, slope_without=theirs, delta_slope=theirs - ours)


def test_defences(scored):
    gain = l2() - l2("defence:a", "standard")
    table = planning.defence_table(scored)
    for condition, family in [("dark", 12), (POOLED, 2)]:
        rows, gains = part(table, defence="a", condition=condition), flat(gain, condition)
        check(rows, gain=gains.mean(), l2_undefended=flat(l2(), condition).mean(), **paired(gains))
        assert rows.loc["gain", "p_adjusted"] == approx(min(family * clustered_p(gains), 1))


def test_only_the_independent_repeat_sees_through_a_useless_defence():
    rng = np.random.default_rng(0)
    variants = ["standard", "reseeded", "defence:none"]
    rows = [plan(item, "clean", 0, variant=v) for item in range(600) for v in variants[:2]]
    for item, difficulty in enumerate(rng.normal(1, 0.5, 600)):
        rows += [plan(item, "dark", rng.lognormal(difficulty, 0.6), variant=v) for v in variants]
    table = planning.defences_by_severity(planning.score_plans(pd.DataFrame(rows)))
    gains = table.query("measure == 'gain' and defence == 'none'")
    gains = gains.set_index(["severity_from", "severity"]).sort_index()
    assert gains.loc[("same run", "severe"), "low"] > 0 > gains.loc[("same run", "mild"), "high"]
    repeat = gains.loc["independent repeat"]
    assert len(repeat) == 3 and (repeat["p_adjusted"] > 0.05).all()


def test_a_failed_clean_plan_fails_its_comparisons_but_not_its_partners_errors():
    plans = simulated_plans()
    plans.loc[0, ["trajectory", "explanation", "error"]] = None, None, "raised"
    rows = part(planning.condition_table(planning.score_plans(plans)), condition="dark")
    assert rows.loc["ade", ["n", "failed"]].tolist() == [36, 0]
    assert (rows.loc[["delta_ade", "flip_rate", "mean_l2"], ["n", "failed"]] == [35, 1]).all(
        axis=None
    )


def test_the_explanation_of_a_malformed_plan_still_counts():
    plans = simulated_plans().assign(trajectory=None, error="malformed")
    rows = part(planning.condition_table(planning.score_plans(plans)), condition="dark")
    check(rows, flip_rate=flips()["dark"].mean())
    assert rows.loc["flip_rate", ["n", "failed", "note"]].tolist() == [36, 0, ""]
    assert rows.loc["mean_l2", ["n", "failed", "note"]].tolist() == [0, 36, "every plan failed"]


TABLES = [
    *("ablation_slopes", "ablation_table", "across_conditions", "alarm_curves", "alarm_table"),
    *("blackout_table", "condition_table", "defence_table", "defences_by_severity"),
    *("deviation_by_flip", "dose_response", "flip_kinds", "hedging_table", "horizon_table"),
    *("repeated_failures", "reseeded_floor", "scenario_table", "seeding_table"),
    *("similarity_correlations", "road_table"),
]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "spoil",
    [
        lambda plans: plans.assign(explanation=None, truth=None),
        lambda plans: plans.assign(explanation=TEXTS[0], trajectory=plans["truth"]),
        lambda plans: plans.assign(trajectory=None, error="raised"),
        lambda plans: plans.iloc[:1],
    ],
    ids=["path only", "unmoved", "all failed", "one row"],
)
def test_whatever_is_undefined_has_a_reason(spoil):
    scored = planning.score_plans(spoil(simulated_plans(15, VARIANTS[:5])))
    assert (planning.dose_response_fits(scored)["note"] != "").all()
    for name in TABLES:
        table = getattr(planning, name)(scored)
        undefined = table[["estimate", "low", "high"]].isna().any(axis=1)
        unexplained = table[undefined & (table["note"] == "")]
        assert unexplained.empty or set(unexplained["measure"]) == {"r2"}, name
        assert not np.isinf(table["estimate"].astype(float)).any(), name
