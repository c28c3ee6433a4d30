"""What the planners' figures say of distances."""

import numpy as np
import pandas as pd
import pytest

from drivetrust import planning, views
from simulated_plans import plan, simulated_plans


def from_above(drift, metres):
    """The panel, with how far apart the two plans end on it, as a share of its width."""
    path = np.column_stack([np.linspace(0, metres, 32), np.zeros(32)])
    drifting = path + np.outer(np.linspace(0, 1, 32), [0, drift])
    plans = [
        {**plan(0, "clean", 0), "trajectory": path},
        {**plan(0, "dark", 0), "trajectory": drifting},
    ]
    rows = planning.score_plans(pd.DataFrame(plans).assign(truth=[path] * 2))
    figure = views.clip_figure(rows.assign(image_keys=None), list)
    figure.draw_without_rendering()
    axes = figure.axes[-1]
    return axes, drift / abs(np.diff(axes.get_xlim())[0])


@pytest.mark.parametrize("metres", [20, 60, 200])
def test_a_drift_is_visible_and_the_axis_says_how_far_it_is_stretched(metres):
    axes, share = from_above(1.3, metres)
    (x, y), (right, up) = axes.transData.transform([(0, 0), (-1, 1)])
    assert share > 0.12
    assert axes.get_xlabel() == f"left (m), stretched {(right - x) / (up - y):.0f} times"


def test_a_turn_is_drawn_to_scale():
    axes, _ = from_above(30, 30)
    assert axes.get_aspect() == 1 and axes.get_xlabel() == "left (m)"


def test_a_caption_assumes_no_number_of_waypoints():
    plans = simulated_plans(15)
    two = plans.assign(**{c: [v[:2] for v in plans[c]] for c in ("trajectory", "truth", "times")})
    table = planning.condition_table(planning.score_plans(two))
    caption = views.degradation_figure(table, table[:0], table[:0]).get_supxlabel()
    assert not any(map(str.isdigit, caption[caption.index("L2") + 2 :]))
