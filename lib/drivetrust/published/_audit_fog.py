"""The claims of "Lost in Fog", recomputed from its own tables."""

from collections.abc import Iterator
from itertools import product

import numpy as np
import pandas as pd

from drivetrust._imaging import CLEAN
from drivetrust._stats import fit_dose_response
from drivetrust.published._lost_in_fog import clips, lost_in_fog, noise_means, table
from drivetrust.published._printed import (
    DIFFERS,
    QUALIFIED,
    REPRODUCES,
    Claim,
    as_table,
    check_number,
)

# Half of the last printed digit.
_CENTIMETRES = 0.005
_THOUSANDTHS = 0.0005


def audit_lost_in_fog() -> pd.DataFrame:
    """Check the claims of "Lost in Fog" against its own tables.

    Returns:
        A row for each claim: `where` it is made, the `claim`, the `published` and the `recomputed`
        value as text, a `verdict` (`reproduces`, `reproduces within rounding`, `differs` or `needs
        a qualification`) and a `comment`.
    """
    parts = (_baseline, _dose_response, _flips, _alarm, _ablation, _defences, _setup)
    return as_table(claim for part in parts for claim in part())


def unrounded_fits() -> pd.DataFrame:
    """The line's R² and the quadratic's ΔAIC, on a grid of the means that round to Table 4's."""
    means = noise_means()
    candidates = _unrounded(means, 9)
    linear, quadratic = (
        np.polyfit(means.index.to_numpy() ** power, candidates.T, 1, full=True)[1]
        for power in (1, 2)
    )
    r2 = 1 - linear / (len(means) * candidates.var(axis=1))
    return pd.DataFrame({"r2": r2, "delta_aic": len(means) * np.log(quadratic / linear)})


def balanced_accuracies() -> pd.DataFrame:
    """Table 7, with the mean of each row's recall and specificity."""
    alarm = table("7")
    return alarm.assign(balanced_accuracy=(alarm["recall"] + 1 - alarm["fpr"]) / 2)


def _unrounded(means: pd.Series, steps: int) -> np.ndarray:
    """A grid of the values that would round to these means, with `steps` points for each."""
    offsets = np.linspace(-_CENTIMETRES, _CENTIMETRES, steps)
    return means.to_numpy() + np.array(list(product(offsets, repeat=len(means))))


def _range(values: pd.Series | np.ndarray | list[float]) -> tuple[float, float]:
    return float(np.min(values)), float(np.max(values))


def _baseline() -> Iterator[Claim]:
    from scipy import stats

    base, model = (table("2", name).loc[CLEAN] for name in ("constant_velocity", "alpamayo_r1"))
    pair = pd.Series([model["ade_m"], base["ade_m"]])
    ours, theirs = _unrounded(pair, 2).T
    gain, printed = 100 * (1 - pair[0] / pair[1]), 100 * model["improvement_frac"]
    allowed = _range(100 * (1 - ours / theirs))
    yield check_number("Table 2", "Gain over constant velocity, %", printed, gain, 1, allowed)
    t, _ = stats.ttest_ind_from_stats(
        base["ade_m"], base["ade_std_m"], clips(), model["ade_m"], model["ade_std_m"], clips()
    )
    printed = table("section 4").loc[CLEAN, "paired_t"]
    paired, unpaired = 2 * stats.t.sf(abs(printed), df=[clips() - 1, 2 * clips() - 2])
    yield Claim(
        "Table 2",
        "A paired t-test",
        f"t = {printed:.2f}, p < {model['p_upper_bound']:.0e}",
        f"unpaired: t = {t:.2f}, p = {unpaired:.1e}",
        QUALIFIED if paired > model["p_upper_bound"] else REPRODUCES,
        f"Paired, that t would give p = {paired:.0e}. The conclusion stands either way.",
    )


def _dose_response() -> Iterator[Claim]:
    from scipy import stats

    means, printed = noise_means(), table("section 4.1", "linear").loc["noise"]
    fits = fit_dose_response(means.index, means).set_index("form")
    grid, r2 = unrounded_fits(), fits.loc["linear", "r2"]
    where = "Figure 1"
    yield check_number(where, "Slope, m per unit σ", printed["slope"], fits.loc["linear", "b"], 4)
    yield check_number(where, "R² of the line", printed["r2"], r2, 3, _range(grid["r2"]))
    freedom, r2s = len(means) - 2, np.array([r2, *_range(grid["r2"])])
    p = stats.f.sf(freedom * r2s / (1 - r2s), 1, freedom)  # The regression's F-test, from R².
    yield check_number(where, "p of the line", printed["p_value"], p[0], 3, _range(p))
    corners = pd.concat(fit_dose_response(means.index, each) for each in _unrounded(means, 2))
    for form in ("log", "power", "saturating"):
        yield check_number(
            "Section 4.1",
            f"ΔAIC of the {form} fit",
            table("section 4.1", form).loc["noise", "delta_aic"],
            fits.loc[form, "delta_aic"],
            1,
            _range(corners.loc[corners["form"] == form, "delta_aic"]),
        )
    best = fits["aic"].idxmin()
    yield Claim(
        "Section 4.1",
        "ADE grows linearly with noise",
        "the line has the lowest AIC",
        f"the {best} fit has ΔAIC {fits.loc[best, 'delta_aic']:.1f}",
        REPRODUCES if best == "linear" else QUALIFIED,
        "The paper's three rivals bend downwards, and its means upwards. With as many parameters, "
        f"a+bσ² beats the line for {(grid['delta_aic'] < 0).mean():.0%} of the means that round "
        "to these. The paper itself calls four points a thin basis.",
    )


def _flips() -> Iterator[Claim]:
    changed, same = (table("5", f"coc_{side}").loc["all"] for side in ("changed", "unchanged"))
    printed, prose = table("5").loc["all"], table("section 4.1").loc["all"]
    for kind in ("mean", "median"):
        ratio = changed[f"l2_{kind}_m"] / same[f"l2_{kind}_m"]
        claim = f"Ratio of {kind} deviations, changed to unchanged"
        yield check_number("Table 5", claim, printed[f"l2_{kind}_ratio"], ratio, 1)
    conditions = table("3")
    rate = conditions["coc_change_rate"]
    flips, slack = clips() * rate.sum(), clips() * len(rate) * _THOUSANDTHS
    allowed = flips - slack, flips + slack
    yield check_number("Table 5", "Flips, from Table 3's rates", changed["n"], flips, 0, allowed)
    t, n = abs(printed["t_statistic"]), changed["n"] + same["n"]
    yield check_number(
        "Figure 2", "Point-biserial r, from t", prose["r_pb"], t / np.hypot(t, (n - 2) ** 0.5), 2
    )
    d = t * np.sqrt(1 / changed["n"] + 1 / same["n"])
    comment = "This is with the pooled deviation; the paper may use another. Both are large."
    yield check_number("Table 5", "Cohen's d, from t", printed["cohens_d"], d, 2, comment=comment)
    # Each condition's mean, if a flipped plan deviated equally under all of them.
    mixture = changed["l2_mean_m"] * (rate + (1 - rate) / table("6")["l2_mean_ratio"])
    by_mixing = rate.corr(mixture)
    yield Claim(
        "Figure 2",
        "Across conditions, flip rate predicts deviation",
        f"r = {prose['r_across_conditions']:.2f}",
        f"r = {by_mixing:.3f} with the flipped mean held fixed",
        QUALIFIED if by_mixing >= prose["r_across_conditions"] - 0.005 else REPRODUCES,
        "Each mean mixes flipped and unflipped plans at the flip rate, so this largely restates "
        f"Table 5. Against ΔADE, r = {rate.corr(conditions['delta_ade_m']):.2f}.",
    )


def _alarm() -> Iterator[Claim]:
    alarm, conditions = balanced_accuracies(), table("3")
    gap = (alarm["auroc"] - alarm["balanced_accuracy"]).abs().max()
    yield Claim(
        "Table 7",
        "AUROC uses word similarity as a graded score",
        f"{len(alarm)} values",
        f"all within {gap:.4f} of (recall + 1 - FPR)/2",
        QUALIFIED if gap <= 2 * _THOUSANDTHS else REPRODUCES,
        "That is the balanced accuracy of the yes-or-no alarm: the area under a curve with one "
        "point. A graded score would seldom match it in every row.",
    )
    tail = conditions["frac_l2_over_5m"]
    caught = alarm["recall"] * tail
    flips = caught + alarm["fpr"] * (1 - tail)
    gaps = flips - conditions["coc_change_rate"], caught / flips - alarm["precision"]
    gap = pd.concat(gaps).abs().max()
    yield Claim(
        "Table 7",
        "Precision and flip rates follow from recall, FPR and Table 3",
        f"{2 * len(conditions)} values",
        f"all within {gap:.3f}",
        # Each side is computed from up to four rounded values.
        REPRODUCES if gap <= 5 * _THOUSANDTHS else DIFFERS,
    )


def _ablation() -> Iterator[Claim]:
    ade = pd.DataFrame({name: table("8", name)["ade_m"] for name in ("with_coc", "without_coc")})
    ade = ade.drop(index="average")
    gain = 100 * (1 - ade["with_coc"] / ade["without_coc"]).mean()
    slack = 100 * (_CENTIMETRES * ade.sum(axis=1) / ade["without_coc"] ** 2).mean()
    printed = 100 * table("section 4.3").loc["average", "coc_benefit_frac"]
    claim = "Explaining lowers ADE, %"
    yield check_number("Table 8", claim, printed, gain, 1, (gain - slack, gain + slack))
    for name, label in (("with_coc", "with"), ("without_coc", "without")):
        mean = ade[name].mean()
        printed = table("8", name).loc["average", "ade_m"]
        allowed = mean - _CENTIMETRES, mean + _CENTIMETRES
        yield check_number(
            "Table 8", f"Mean ADE {label} explanations, m", printed, mean, 2, allowed
        )
    main = table("3")["ade_m"]
    worst = (main - ade["with_coc"]).abs().idxmax()
    yield check_number(
        "Table 8",
        f"ADE with explanations under {worst}, from Table 3, m",
        ade.loc[worst, "with_coc"],
        main[worst],
        2,
        comment="The protocol is called deterministic. The two tables differ most here.",
    )


def _defences() -> Iterator[Claim]:
    rows = lost_in_fog().query("table == '9'").set_index(["metric", "variant", "condition"])
    l2 = rows["value"]["l2_mean_m"].unstack("variant")
    gains = l2["none"].mean() - l2.drop(columns="none").mean()
    gap = (gains - rows["value"]["l2_reduction_m"].droplevel("condition")).abs().max()
    verdict = REPRODUCES if gap <= 0.0501 else DIFFERS
    claim = "Each defence's average gain"
    yield Claim("Table 9", claim, f"{len(gains)} values", f"all within {gap:.2f} m", verdict)
    printed = table("section 4.3").loc["all", "l2_reduction_min_m"]
    yield check_number("Section 4.3", "The smallest gain of a defence, m", printed, gains.min(), 1)
    worst = table("3")["delta_ade_m"].idxmax()
    rate, ratio = table("3").loc[worst, "coc_change_rate"], table("6").loc[worst, "l2_mean_ratio"]
    unchanged = table("section 4.1", "coc_unchanged").loc[worst, "l2_mean_m"]
    yield check_number(
        "Table 9",
        f"Undefended deviation under {worst}, from Tables 3 and 6, m",
        l2.loc[worst, "none"],
        unchanged * (1 - rate + rate * ratio),
        1,
        comment=f"Flipped plans alone give {unchanged * ratio:.1f}, so Table 9 may be of those.",
    )


def _setup() -> Iterator[Claim]:
    counted = lost_in_fog().query("metric == 'scenario_n'")["value"].sum()
    comment = "Section 4.3 names lane changes, which the list lacks."
    yield check_number(
        "Section 3.1", "Clips in all scenarios", clips(), counted, 0, comment=comment
    )
    fog = table("section 3.2")
    # Koschmieder: contrast falls to 2% at the visibility, and 1 - α of it is left at this depth.
    depths = fog["visibility_m"] * np.log(1 - fog["alpha"]) / np.log(0.02)
    yield Claim(
        "Section 3.2",
        "The fog's α is calibrated to visibility",
        " and ".join(f"{value:.0f} m" for value in fog["visibility_m"]),
        "true at depths of " + " and ".join(f"{value:.0f} m" for value in depths),
        QUALIFIED if depths.round().nunique() > 1 else REPRODUCES,
        "One α for a whole image stands for one depth, and no single depth fits both.",
    )
