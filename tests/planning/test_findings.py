import pandas as pd
import pytest

from drivetrust import planning


@pytest.mark.parametrize(
    ("rates", "named"),
    [
        ([0.2, 0.5, 1.0], "fog_heavy"),
        ([0.2, 1.0, 1.0], "fog_heavy (tied with bright)"),
        ([1.0, 1.0, 1.0], "fog_heavy (tied with every other condition)"),
    ],
)
def test_the_worst_condition_is_named_with_its_ties(rates, named):
    table = pd.DataFrame({"condition": ["dark", "bright", "fog_heavy"], "estimate": rates})
    table = table.assign(model="m", dataset="d", measure="flip_rate", low=0.9, high=1.0)
    assert planning.degradation_findings(table, table[:0], table[:0]) == [
        f"m on d: {named} flips most explanations, 100.0% (90.0 to 100.0)."
    ]
