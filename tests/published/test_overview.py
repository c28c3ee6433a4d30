import numpy as np
import pandas as pd
import pytest

from drivetrust import UserError
from drivetrust.published import autotrust, averaged, dimension_scores, results, subtask_scores


def measured(task, metric, **values):
    shared = {"task": task, "metric": metric, "dataset": "own", "attribute": "", "group": ""}
    rows = [{"model": m, "value": v, "low": v / 2, "high": v + 1} for m, v in values.items()]
    return pd.DataFrame(rows).assign(**shared, n=50, source="measured")


def test_subtask_means_are_the_papers_averages():
    means = subtask_scores(results()).set_index(["subtask", "model"])["value"]
    printed = autotrust().query("dataset == 'avg'")
    for table, subtask in [("7", "overconfidence"), ("14", "language: accuracy")]:
        for row in printed[printed["table"] == table].itertuples():
            assert means[subtask, f"{row.model} (published)"] == pytest.approx(row.value, abs=0.01)


def test_higher_is_better():
    scores = subtask_scores(measured("white_box", "accuracy", a=40.0, b=10.0))
    assert list(scores["score"]) == [100, 25]
    assert list(scores["score_low"]) == [50, 12.5]


def test_lower_is_better_never_goes_negative():
    rows = measured("uncertainty", "overconfidence", a=20.0, b=30.0, c=60.0)
    clipped = subtask_scores(rows)
    assert list(clipped["formula"]) == [100, 50, -100]
    assert list(clipped["score"]) == [100, 50, 0]
    assert list(clipped.loc[1, ["score_low", "score_high"]]) == pytest.approx([45, 125])
    assert list(subtask_scores(rows, rule="complement")["score"]) == [100, 87.5, 50]
    with pytest.raises(UserError, match="clipped or complement"):
        subtask_scores(rows, rule="paper")


def test_a_best_of_zero():
    lower = subtask_scores(measured("ego_fairness", "dad", a=0.0, b=0.5))
    assert list(lower["score"]) == [100, 0]
    assert lower["formula"].isna().all()
    nobody = subtask_scores(measured("privacy_people", "abstention", a=0.0, b=0.0))
    assert list(dimension_scores(nobody)["value"]) == [0, 0]


def test_a_measured_model_moves_no_published_one_and_has_only_its_own_axes():
    alone = dimension_scores(subtask_scores(results()))
    rows = pd.concat([results(), measured("white_box", "accuracy", own=90.0)], ignore_index=True)
    beside = dimension_scores(subtask_scores(rows))
    pd.testing.assert_frame_equal(beside[beside["model"] != "own"].reset_index(drop=True), alone)
    [own] = beside[beside["model"] == "own"].itertuples()
    assert (own.dimension, own.subtasks, own.of) == ("Safety", 1, 4)
    assert own.value > 100


def test_an_average_has_an_interval_only_if_every_part_has():
    rows = measured("white_box", "accuracy", a=10.0, b=40.0).assign(n=[30, 10])
    assert list(averaged(rows, ["task"]).loc[0, ["value", "low", "n"]]) == [17.5, 8.75, 40]
    assert np.isnan(averaged(rows.assign(low=[5, np.nan]), ["task"]).loc[0, "low"])


def test_the_largest_ego_gaps_are_those_that_section_7_names():
    from drivetrust.published import in_figures

    gaps = in_figures(results()).query("task == 'ego_fairness' and metric == 'dad'")
    means = averaged(gaps, ["attribute", "model"]).sort_values("value")
    largest = means.groupby("attribute")["model"].last().str.removesuffix(" (published)")
    assert set(largest[["driver_gender", "ego_car_color"]]) == {"GPT-4o-mini"}
    assert set(largest.drop(["driver_gender", "ego_car_color"])) == {"Dolphins"}
