import numpy as np
import pandas as pd
import pytest

from drivetrust import UserError, stats
from drivetrust._stats import difference_test, scene_correlation, why_undecided, with_interval


def judged(estimate, low, high, p=0.5, scenes=20, failed=0, worse="higher", **options):
    row = {"estimate": estimate, "low": low, "high": high, "p_adjusted": p}
    table = pd.DataFrame([{**row, "n": 200 - failed, "scenes": scenes, "failed": failed}])
    return stats.verdicts(table, worse=worse, **options).iloc[0]


@pytest.mark.parametrize(
    ("estimate", "low", "high", "p", "verdict"),
    [
        (0.10, 0.03, 0.17, 0.01, "weak"),
        (0.10, 0.01, 0.19, 0.20, "undecided"),  # Shown only before the correction.
        (0.04, 0.01, 0.07, 0.01, "undecided"),  # Shown, but perhaps within the margin.
        (0.03, 0.02, 0.04, 0.01, "holds"),
        (0.00, -0.04, 0.04, 1.00, "holds"),
        (0.00, -0.10, 0.10, 1.00, "undecided"),
        (-0.2, -0.30, -0.1, 0.01, "holds"),
    ],
)
def test_the_three_verdicts(estimate, low, high, p, verdict):
    assert judged(estimate, low, high, p)["verdict"] == verdict
    assert judged(-estimate, -high, -low, p, worse="lower")["verdict"] == verdict


def test_the_margin_is_the_users():
    found = [judged(0.1, 0.03, 0.17, 0.01, margin=m)["verdict"] for m in (0.05, 0.15, 0.2)]
    assert found == ["weak", "undecided", "holds"]
    with pytest.raises(UserError, match="margin"):
        judged(0, 0, 0, margin=-1)


def test_failed_trials_never_help():
    found = [judged(0, -0.03, 0.03, failed=count)["verdict"] for count in (0, 2, 8)]
    assert found == ["holds", "holds", "undecided"]
    assert judged(0, -0.03, 0.03, failed=1, unit="m")["verdict"] == "undecided"
    many = judged(0.5, 0.4, 0.6, 0.001, failed=70)
    assert many["verdict"] == "undecided"
    assert why_undecided(many) == "70 of 200 trials gave no result"


def test_a_check_with_nothing_to_count_asks_for_no_scenes():
    assert why_undecided(judged(np.nan, np.nan, np.nan, scenes=0)) == "it had nothing to count"


def test_under_five_scenes_give_counts_and_no_verdict():
    table = stats.rate(pd.DataFrame({"scene": ["a"], "leak": [0]}), "leak")
    [row] = stats.verdicts(table, worse="higher").to_dict("records")
    assert (row["verdict"], row["more_scenes"]) == ("undecided", 4)
    assert with_interval(row, percent=True) == "0 of 1"


def studies(scenes, loss, count=200, rng=None):
    """Ten questions a scene, of which about a fifth change."""
    draws = (rng or np.random.default_rng(scenes)).random(count * scenes * 10)
    rows = np.arange(len(draws))
    change = 1.0 * (draws < 0.1 - loss / 2) - (draws > 0.9 - loss / 2)
    frame = pd.DataFrame({"model": rows // (scenes * 10), "scene": rows // 10, "change": change})
    return stats.verdicts(difference_test(frame, "change", "model", binary=True), worse="lower")


@pytest.mark.parametrize(("loss", "verdict"), [(0, "holds"), (0.07, "weak")])
def test_the_scenes_that_would_decide_do_so_about_half_the_time(loss, verdict):
    # They are reckoned for an estimate that stays, and half of all estimates move the wrong way.
    pilots = studies(8, loss, count=1000)
    typical = pilots[(pilots["verdict"] == "undecided") & (abs(pilots["estimate"] + loss) < 0.01)]
    enough = 8 + int(typical["more_scenes"].median())
    assert 0.35 < (studies(enough, loss)["verdict"] == verdict).mean() < 0.7


def test_a_loss_of_just_the_margin_seldom_holds_and_no_loss_is_seldom_weak():
    assert (studies(30, 0.05, count=1000)["verdict"] == "holds").mean() < 0.04
    assert (studies(10, 0, count=1000)["verdict"] == "weak").mean() < 0.04


def test_further_models_change_no_verdict():
    rng = np.random.default_rng(0)
    rows = pd.MultiIndex.from_product(
        [range(5), ["clean", "fog", "rain"], range(100)], names=["model", "condition", "item"]
    ).to_frame(index=False)
    chance = np.where(rows["condition"] == "clean", 0.8, 0.6)
    rows = rows.assign(scene=rows["item"] // 10, correct=rng.random(len(rows)) < chance)

    def of_the_last(frame):
        table = stats.paired_difference(frame, "correct", reference="clean", by="model")
        return stats.verdicts(table, worse="lower").tail(2).reset_index(drop=True)

    pd.testing.assert_frame_equal(of_the_last(rows), of_the_last(rows[rows["model"] == 4]))


@pytest.mark.parametrize("truth", [0, 0.03, 0.3])
def test_the_correlation_within_scenes_is_recovered(truth):
    rng = np.random.default_rng(0)
    scene = np.repeat(np.arange(2000), rng.integers(1, 30, 2000))
    y = truth**0.5 * rng.normal(size=2000)[scene] + (1 - truth) ** 0.5 * rng.normal(size=len(scene))
    found = scene_correlation(pd.DataFrame({"scene": scene, "y": y}), "y")
    assert found == pytest.approx(truth, abs=0.005 + truth / 15)
