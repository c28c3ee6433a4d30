"""The gate's error rates and power, in simulated studies. `benchmarks/gate.py` measures more."""

import pytest
from scipy.stats import binomtest

from simulated_gate import gate_outcomes

pytestmark = pytest.mark.parametrize("alike", [0, 0.25])


def is_at_most(limit, outcome, studies=400, **setting):
    """Unless the simulation shows otherwise: a true rate near the limit falls on either side."""
    count = round(studies * gate_outcomes(studies=studies, **setting)[outcome])
    return binomtest(count, studies, limit, alternative="greater").pvalue > 0.05


def test_ten_points_lost_in_every_condition_are_caught(alike):
    assert gate_outcomes(0.1, alike=alike, studies=100)["regression"] >= 0.9


def test_a_large_loss_in_one_condition_trips_the_wire(alike):
    assert gate_outcomes(0.3, hit=1, alike=alike, studies=100)["regression"] >= 0.9


def test_an_unchanged_but_noisy_model_is_seldom_stopped(alike):
    assert is_at_most(0.05, "regression", loss=0, alike=alike)


def test_a_margin_passes_only_what_is_shown_to_be_no_worse(alike):
    assert is_at_most(0.06, "pass", loss=0.05, margin=0.05, alike=alike)
    assert gate_outcomes(0, margin=0.05, alike=alike)["pass"] >= 0.8
