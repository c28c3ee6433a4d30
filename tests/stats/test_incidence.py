import numpy as np
import pandas as pd
import pytest
from scipy import stats

from drivetrust._stats import incidence, incidence_difference


def scenes_of(**columns):
    frame = pd.DataFrame(columns)
    return frame.assign(scene=frame.index.astype(str))


def test_scenes_that_agree_get_the_exact_poisson_interval():
    [row] = incidence(scenes_of(k=[2] * 6, km=0.5), "k", "km").itertuples()
    exact = stats.chi2.ppf([0.025, 0.975], [24, 26]) / 2 / 3
    assert (row.estimate, row.low, row.high) == pytest.approx([4, *exact])


def test_no_event_on_little_road_rules_little_out():
    frame = scenes_of(k=[0] * 5, km=0.04)
    [alone] = incidence(frame, "k", "km").itertuples()
    [paired] = incidence_difference(
        frame.assign(k0=0, km0=0.04), ("k", "km"), ("k0", "km0")
    ).itertuples()
    assert (alone.low, alone.high, paired.high) == pytest.approx([0, 18.44, 18.44], abs=0.01)


def test_without_exposure_there_is_no_rate():
    assert incidence(scenes_of(k=[1] * 5, km=0.0), "k", "km")["estimate"].isna().all()


@pytest.mark.parametrize("scenes", [6, 30])
@pytest.mark.parametrize(("rate", "spread"), [(0.3, 0.01), (5, 0.01), (5, 0.7)])
def test_the_intervals_cover_the_truth(scenes, rate, spread):
    rng, studies = np.random.default_rng(0), 400
    km = rng.lognormal(0, 0.7, studies * scenes)
    own = rate * rng.gamma(spread**-2, spread**2, len(km))
    frame = scenes_of(km=km, km0=km, k0=rng.poisson(own * km), k=rng.poisson(1.5 * own * km))
    frame["study"] = np.repeat(range(studies), scenes)
    alone = incidence(frame, "k0", "km0", "study")
    paired = incidence_difference(frame, ("k", "km"), ("k0", "km0"), "study")
    for table, truth in ((alone, rate), (paired, rate / 2)):
        assert ((table["low"] <= truth) & (truth <= table["high"])).mean() > 0.92
