import numpy as np
import pytest

from drivetrust._stats import in_cell, in_points, number, share_of, with_interval


def row(estimate, low=np.nan, high=np.nan):
    return {"estimate": estimate, "low": low, "high": high}


@pytest.mark.parametrize(
    ("found", "text"),
    [
        (row(0.316, 0.000182, 0.687), "0.316 m (0.000 to 0.687)"),
        (row(-0.0001, -1.234, 1.2), "0.00 m (-1.23 to 1.20)"),
        (row(0.00482, 0.0031, 0.0065), "0.00482 m (0.00310 to 0.00650)"),
        (row(1234.4, 999.6, 1500), "1234 m (1000 to 1500)"),
        (row(0, 0, 0), "0 m (0 to 0)"),
        (row(1.5, None, None), "1.5 m (no interval)"),
        (row(None), "undefined"),
    ],
)
def test_an_estimate_and_its_bounds_have_one_precision(found, text):
    assert with_interval(found, unit="m") == text


def test_rates_cells_and_extremes():
    assert with_interval(row(0.615, 0.55, 0.676), percent=True) == "61.5% (55.0 to 67.6)"
    assert in_points(row(-1e-17, -0.015, 0.094)) == "+0.0 points (-1.5 to +9.4)"
    assert [in_cell(row(0.5), percent=True), in_cell(row(np.nan))] == ["50.0%", "–"]
    assert [number(999.6), number(178441276.0), number(-0.0)] == ["1000", "1.78e+08", "0"]


def test_a_share_of_things_is_counted_in_too_few_scenes():
    row = {"estimate": 0.75, "low": 0.3, "high": 0.95, "n": 4, "scenes": 4}
    assert share_of(row, "requests") == "3 of 4 requests"
    assert share_of({**row, "scenes": 5}, "requests") == "75.0% (30.0 to 95.0) of requests"
