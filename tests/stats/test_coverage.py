"""95% intervals and their tests against a known truth, with few and unequal scenes.

`pytest -sv` prints each coverage, and each width as a multiple of the plain CR2 t interval's.
"""

import numpy as np
import pandas as pd
import pytest
from scipy import stats as scipy_stats
from scipy.special import ndtr, ndtri

from drivetrust import stats
from drivetrust._stats import auroc, difference_test, quantile

SCENES = [5, 10, 18, 50]
# Of the normal variable behind the outcomes: as between questions, and as between a drive's clips.
CORRELATIONS = [0.05, 0.3]
REQUIRED = 0.93


class Studies:
    """Many independent studies in one frame. Scene sizes are log-normal, about 2 to 40 rows."""

    def __init__(self, scenes, correlation=0.3, count=2000, log_size=(2.0, 0.7)):
        self.rng = np.random.default_rng(scenes)
        self.correlation, self.count = correlation, count
        sizes = np.ceil(self.rng.lognormal(*log_size, count * scenes)).astype(int)
        self.scene = np.repeat(np.arange(len(sizes)), sizes)
        self.frame = pd.DataFrame({"study": self.scene // scenes, "scene": self.scene})

    def normal(self):
        shared = self.rng.normal(size=self.scene[-1] + 1)[self.scene]
        own = self.rng.normal(size=len(shared))
        return np.sqrt(self.correlation) * shared + np.sqrt(1 - self.correlation) * own

    def changes(self, gained, lost):
        latent = self.normal()
        return 1.0 * (latent < ndtri(gained)) - (latent > -ndtri(lost))

    def estimate(self, estimator, y):
        return estimator(self.frame.assign(y=y), "y", by="study")

    def test(self, y, binary=False):
        return difference_test(self.frame.assign(y=y), "y", "study", binary=binary, correction=None)

    def cr2(self, y):
        """The half-width of each study's plain CR2 t interval, from its matrices."""
        sizes = np.bincount(self.scene).reshape(self.count, -1)
        totals = np.bincount(self.scene, y).reshape(self.count, -1)
        share = sizes / sizes.sum(axis=1, keepdims=True)
        scaled = share / np.sqrt(1 - share)
        covariance = share[:, None] * np.eye(sizes.shape[1]) / (1 - share[:, None])
        covariance -= scaled[:, None] * scaled[..., None]
        freedom = np.trace(covariance, axis1=1, axis2=2) ** 2 / (covariance**2).sum(axis=(1, 2))
        residuals = totals - share * totals.sum(axis=1, keepdims=True)
        error = np.sqrt((residuals**2 / (1 - share)).sum(axis=1)) / sizes.sum(axis=1)
        return scipy_stats.t.ppf(0.975, freedom) * error

    def width(self, table, y):
        times = (table["high"] - table["low"]).mean() / (2 * self.cr2(y).mean())
        print(f"x{times:.2f}", end=" ")
        return times


def coverage(table, truth):
    share = ((table["low"] <= truth) & (truth <= table["high"])).mean()
    print(f"{share:.1%}", end=" ")
    return share


@pytest.fixture(params=[(g, c) for g in SCENES for c in CORRELATIONS], ids=str)
def studies(request):
    return Studies(*request.param)


# Of a rare outcome, the plain interval is far too short: often a single point.
@pytest.mark.parametrize(("truth", "widest"), [(0.5, 1.05), (0.9, 1.25), (0.98, 2.4)])
def test_rates(studies, truth, widest):
    y = studies.normal() < ndtri(truth)
    table = studies.estimate(stats.rate, y)
    assert coverage(table, truth) >= REQUIRED and studies.width(table, y) < widest


@pytest.mark.parametrize("scenes", SCENES)
@pytest.mark.parametrize("truth", [0.5, 0.9, 0.98])
def test_rates_whose_events_gather_in_a_few_scenes(scenes, truth):
    studies = Studies(scenes, 0.6)
    assert (
        coverage(studies.estimate(stats.rate, studies.normal() < ndtri(truth)), truth) >= REQUIRED
    )


def known_short(*setting):
    """A setting that docs/methods/statistics.md lists as covered in under 93% of studies."""
    return pytest.param(*setting, marks=pytest.mark.xfail(strict=True, reason="a stated limit"))


@pytest.mark.parametrize(
    ("scenes", "truth"),
    [(8, 0.9), (20, 0.9), (50, 0.9), (8, 0.97), (20, 0.97), known_short(50, 0.97)],
)
def test_rare_errors_that_fill_whole_scenes(scenes, truth):
    studies = Studies(scenes, 0.9, count=1200, log_size=(1.7, 1.0))
    table = studies.estimate(stats.rate, studies.normal() < ndtri(truth))
    assert coverage(table, truth) >= REQUIRED


@pytest.mark.parametrize("scenes", [known_short(8), 20, 50])
def test_large_scenes_of_which_a_few_hold_most_errors(scenes):
    studies = Studies(scenes, 0.6, count=1200, log_size=(3.7, 0.3))
    assert coverage(studies.estimate(stats.rate, studies.normal() < ndtri(0.9)), 0.9) >= REQUIRED


@pytest.mark.parametrize("scenes", [known_short(8), 20, 50])
def test_paired_means_of_skewed_changes(scenes):
    studies = Studies(scenes, 0.6, count=1200, log_size=(1.7, 1.0))
    assert coverage(studies.test(np.exp(studies.normal()) - 0.5), np.exp(0.5) - 0.5) >= REQUIRED


def test_means(studies):
    y = 3 + studies.normal()
    table = studies.estimate(stats.mean, y)
    assert coverage(table, 3) >= REQUIRED and studies.width(table, y) < 1.15


def test_means_of_skewed_values(studies):
    y = np.exp(studies.normal())
    table = studies.estimate(stats.mean, y)
    assert coverage(table, np.exp(0.5)) >= REQUIRED and studies.width(table, y) < 1.35


def test_paired_means_without_a_change(studies):
    y = studies.normal()
    table = studies.test(y)
    assert 0.975 > coverage(table, 0) >= REQUIRED and studies.width(table, y) < 1.15


def test_paired_rates_without_a_change(studies):
    y = studies.changes(0.1, 0.1)
    table = studies.test(y, binary=True)
    assert coverage(table, 0) >= REQUIRED and studies.width(table, y) < 1.3
    false_positives = (table["p"] < 0.05).mean()
    print(f"p<0.05 in {false_positives:.1%}", end=" ")
    assert 0.01 < false_positives < 0.07
    excludes_zero = (table["low"] > 0) | (table["high"] < 0)
    assert (table["p"][excludes_zero] < 0.05).all()


@pytest.mark.parametrize(("gained", "lost", "widest"), [(0.05, 0.15, 1.3), (0.001, 0.02, 3.8)])
def test_paired_rates(studies, gained, lost, widest):
    y = studies.changes(gained, lost)
    table = studies.test(y, binary=True)
    assert coverage(table, gained - lost) >= REQUIRED and studies.width(table, y) < widest


@pytest.mark.parametrize(("scenes", "loss"), [(5, 0.25), (10, 0.15), (18, 0.1), (50, 0.06)])
@pytest.mark.parametrize("spread", [0.2, 0.7])
def test_power_is_that_of_cr2(scenes, loss, spread):
    studies = Studies(scenes, 0.05, log_size=(2.25 - spread**2 / 2, spread))
    y = studies.changes(0.05, 0.05 + loss)
    table = studies.test(y, binary=True)
    ours, plain = (table["p"] < 0.05).mean(), (table["estimate"].abs() > studies.cr2(y)).mean()
    print(f"{ours:.1%} against {plain:.1%}", end=" ")
    assert ours > plain - 0.05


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
    studies = Studies(12, count=300)
    event = studies.normal() > 0.5
    frame = studies.frame.assign(event=event, score=event + studies.normal())
    assert coverage(auroc(frame, "score", "event", "study"), ndtr(0.5**0.5)) >= REQUIRED
