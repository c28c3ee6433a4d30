import itertools

import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtri

from drivetrust import stats
from drivetrust._errors import UserError
from drivetrust._stats import ask_until_precise, detectable_effect


def studies(count, sizes, accuracy, correlation, seed=0):
    rng = np.random.default_rng(seed)
    cell = np.repeat(np.arange(count * len(sizes)), np.tile(sizes, count))
    latent = np.sqrt(correlation) * rng.normal(size=cell[-1] + 1)[cell]
    latent += np.sqrt(1 - correlation) * rng.normal(size=len(cell))
    study, scene = np.divmod(cell, len(sizes))
    return pd.DataFrame({"study": study, "scene": scene, "y": latent < ndtri(accuracy)})


def answer(rows):
    return rows


def looks_of(planned, seed=0):
    """The call in which each row is asked, when the precision is never reached."""
    calls = itertools.count()
    asked = ask_until_precise(
        planned.assign(row=planned.index),
        lambda rows: rows.assign(look=next(calls)),
        "y",
        0.001,
        by="study",
        seed=seed,
    )
    return asked.set_index("row")["look"].sort_index()


def test_looks_keep_scenes_whole_and_depend_on_the_seed_alone():
    planned = studies(2, [3] * 30, 0.5, 0)
    looks = looks_of(planned)
    assert (looks.groupby(planned["scene"]).nunique() == 1).all()
    assert (np.bincount(looks).cumsum() // 6).tolist() == [10, 13, 17, 22, 28, 30]
    assert looks_of(planned.sample(frac=1, random_state=0)).equals(looks)
    assert not looks_of(planned, seed=1).equals(looks)


@pytest.mark.parametrize(("accuracy", "correlation"), [(0.6, 0.1), (0.9, 0.5)])
def test_stopping_saves_trials_and_keeps_coverage(accuracy, correlation):
    sizes = np.ceil(np.random.default_rng(0).lognormal(1.5, 0.7, 80)).astype(int)
    planned = studies(800, sizes, accuracy, correlation)
    asked = ask_until_precise(planned, answer, "y", 0.1, by="study")
    table = stats.rate(asked, "y", by="study")
    assert len(asked) < 0.7 * len(planned)
    assert ((table["low"] <= accuracy) & (accuracy <= table["high"])).mean() >= 0.93
    assert ((table["high"] - table["low"] <= 0.2) | (table["scenes"] == 80)).all()


def test_a_group_goes_on_until_its_least_certain_model_is_precise():
    planned = studies(1, [5] * 300, 0.5, 0)

    def both(rows):
        return pd.concat([rows.assign(model="coin"), rows.assign(model="sure", y=True)])

    alone = ask_until_precise(planned, answer, "y", 0.05)
    together = ask_until_precise(planned, both, "y", 0.05, within="model")
    assert len(together) == 2 * len(alone) < 2 * len(planned)


@pytest.mark.parametrize(("scenes", "value"), [(0, True), (3, True), (40, np.nan)])
def test_without_an_interval_everything_is_asked(scenes, value):
    planned = pd.DataFrame({"scene": np.arange(scenes * 50) // 50, "y": value})
    assert len(ask_until_precise(planned, answer, "y", 0.4)) == len(planned)


def test_a_percentage_is_refused_before_anything_is_asked():
    with pytest.raises(UserError, match=r"such as 0\.03"):
        ask_until_precise(studies(1, [1] * 20, 0.5, 0), pytest.fail, "y", 3)


@pytest.mark.parametrize("sizes", [[1] * 300, [20] * 25, [5, 10, 20, 60] * 5])
def test_the_detectable_effect_is_found_about_four_times_in_five(sizes):
    effect = detectable_effect(sizes, disagreement=0.3, correlation=0.1)
    rows, rng = studies(600, sizes, 0.5, 0), np.random.default_rng(1)
    cell = rows["study"] * len(sizes) + rows["scene"]
    # Two rows both copy their scene's difference with probability 0.1, which is their correlation.
    own, shared = rng.choice(
        [1, -1, 0], (2, len(rows)), p=[0.15 + effect / 2, 0.15 - effect / 2, 0.7]
    )
    change = np.where(rng.random(len(rows)) < 0.1**0.5, shared[cell], own)
    both = [rows.assign(item=rows.index, condition=sign, y=change == sign) for sign in (-1, 1)]
    table = stats.paired_difference(pd.concat(both), "y", reference=-1, by="study")
    assert 0.74 <= (table["p"] < 0.05).mean() <= 0.9


def test_too_few_scenes_detect_nothing():
    assert np.isnan(detectable_effect([1000] * 4))
