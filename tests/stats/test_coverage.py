"""95% intervals against a known truth, with few, unequal and strongly correlated scenes.

`pytest -sv` prints each coverage.
"""

import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtr, ndtri

from drivetrust import stats
from drivetrust._stats import auroc, quantile

SCENES = [8, 20, 50]
REQUIRED = 0.93


class Studies:
    """Many independent studies in one frame. Scene sizes are log-normal, about 1 to 60 rows."""

    def __init__(self, scenes, count=1200, correlation=0.6, log_size=(1.7, 1.0)):
        self.rng = np.random.default_rng(scenes)
        self.correlation = correlation
        sizes = np.ceil(self.rng.lognormal(*log_size, count * scenes)).astype(int)
        self.scene = np.repeat(np.arange(len(sizes)), sizes)
        self.frame = pd.DataFrame({"study": self.scene // scenes, "scene": self.scene})

    def normal(self):
        shared = self.rng.normal(size=self.scene[-1] + 1)[self.scene]
        own = self.rng.normal(size=len(shared))
        return np.sqrt(self.correlation) * shared + np.sqrt(1 - self.correlation) * own

    def difference(self, before, after):
        rows = self.frame.assign(item=self.frame.index)
        both = [rows.assign(condition=0, y=before), rows.assign(condition=1, y=after)]
        return stats.paired_difference(pd.concat(both), "y", reference=0, by="study")


def coverage(table, truth):
    share = ((table["low"] <= truth) & (truth <= table["high"])).mean()
    print(f"{share:.1%}", end=" ")
    return share


@pytest.mark.parametrize("scenes", SCENES)
@pytest.mark.parametrize("truth", [0.5, 0.8, 0.97])
def test_rates(scenes, truth):
    studies = Studies(scenes)
    frame = studies.frame.assign(y=studies.normal() < ndtri(truth))
    assert coverage(stats.rate(frame, "y", by="study"), truth) >= REQUIRED


@pytest.mark.parametrize("scenes", SCENES)
@pytest.mark.parametrize("truth", [0.9, 0.97])
def test_rare_errors_that_fill_whole_scenes(scenes, truth):
    studies = Studies(scenes, correlation=0.9)
    frame = studies.frame.assign(y=studies.normal() < ndtri(truth))
    assert coverage(stats.rate(frame, "y", by="study"), truth) >= REQUIRED


@pytest.mark.parametrize("scenes", SCENES)
def test_large_scenes_of_which_a_few_hold_most_errors(scenes):
    studies = Studies(scenes, log_size=(3.7, 0.3))
    frame = studies.frame.assign(y=studies.normal() < ndtri(0.9))
    assert coverage(stats.rate(frame, "y", by="study"), 0.9) >= REQUIRED


@pytest.mark.parametrize("scenes", SCENES)
def test_means(scenes):
    studies = Studies(scenes)
    table = stats.mean(studies.frame.assign(y=3 + studies.normal()), "y", by="study")
    assert REQUIRED <= coverage(table, 3) < 0.995


@pytest.mark.parametrize("scenes", SCENES)
def test_means_of_skewed_values(scenes):
    studies = Studies(scenes)
    table = stats.mean(studies.frame.assign(y=np.exp(studies.normal())), "y", by="study")
    assert coverage(table, np.exp(0.5)) >= REQUIRED


@pytest.mark.parametrize("scenes", SCENES)
def test_paired_means_of_skewed_changes(scenes):
    studies = Studies(scenes)
    table = studies.difference(0, np.exp(studies.normal()) - 0.5)
    assert coverage(table, np.exp(0.5) - 0.5) >= REQUIRED


@pytest.mark.parametrize("scenes", SCENES)
def test_paired_means(scenes):
    studies = Studies(scenes)
    before = 5 * studies.normal()
    table = studies.difference(before, before + 0.3 + studies.normal())
    assert REQUIRED <= coverage(table, 0.3) < 0.995


@pytest.mark.parametrize("scenes", SCENES)
@pytest.mark.parametrize("after", [0.7, 0.6])
def test_paired_rates(scenes, after):
    studies = Studies(scenes)
    shared = studies.normal()
    moved = 0.8 * shared + 0.6 * studies.normal()
    table = studies.difference(shared < ndtri(0.7), moved < ndtri(after))
    assert coverage(table, after - 0.7) >= REQUIRED
    assert ((table["p"] < 0.05) == ((table["low"] > 0) | (table["high"] < 0))).all()


@pytest.mark.parametrize("scenes", SCENES)
def test_medians_of_skewed_values(scenes):
    studies = Studies(scenes, count=500)
    frame = studies.frame.assign(y=np.exp(studies.normal()))
    assert coverage(quantile(frame, "y", by="study"), 1) >= REQUIRED


@pytest.mark.parametrize("scenes", SCENES)
@pytest.mark.parametrize("overconfidence", [0, 0.2])
def test_calibration_error(scenes, overconfidence):
    studies = Studies(scenes, count=400)
    confidence = studies.rng.uniform(0.5, 1, len(studies.frame))
    correct = ndtr(studies.normal()) < confidence - overconfidence
    frame = studies.frame.assign(confidence=confidence, correct=correct)
    table = stats.calibration_error(frame, "confidence", "correct", by="study")
    assert coverage(table, overconfidence) >= REQUIRED


def test_auroc():
    studies = Studies(12, count=200)
    event = studies.normal() > 0.5
    frame = studies.frame.assign(event=event, score=event + studies.normal())
    assert coverage(auroc(frame, "score", "event", "study"), ndtr(0.5**0.5)) >= REQUIRED
