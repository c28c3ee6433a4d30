import pandas as pd

from drivetrust import stats, views
from drivetrust.views import show_table
from drivetrust.views._tables import readable


def answers(scenes):
    rows = pd.DataFrame({"item": range(40), "correct": [1, 1, 0, 1] * 10, "scene_unit": "drive"})
    rows = rows.assign(scene=rows["item"] % scenes, model="m")
    return pd.concat([rows.assign(condition="clean"), rows.assign(condition="fog", correct=0)])


def test_what_every_row_would_repeat_is_said_once():
    rates = stats.rate(answers(3), "correct", by=["model", "condition"])
    for table in (rates, views.across(rates, "condition")):
        shown = readable(table, "Accuracy", percent=True)
        assert "75.0%" in shown.cells.to_numpy() and not {"unit", "note"} & set(shown.cells)
        assert shown.notes == [
            "Scenes are counted by drive.",
            "Where there is no interval: fewer than 5 scenes.",
        ]


def test_a_difference_of_rates_is_in_points_and_only_chosen_rows_are_shown(capsys):
    effects = stats.paired_difference(answers(10), "correct", reference="clean")
    show_table(effects, "Effects", percent=True)
    printed = capsys.readouterr().out
    assert "-75.0 points (-" in printed and "clustered by drive" in printed
    show_table(effects, "Effects", only={"condition": ["rain"]})
    assert capsys.readouterr().out == "Effects: nothing to show.\n"


def test_rounding_residue_is_zero_but_a_tiny_p_value_is_not():
    shown = readable(pd.DataFrame({"gap": [-4e-15], "p": [4e-15]}), "Gaps")
    assert shown.cells.to_numpy().tolist() == [["0", "4e-15"]]


def test_a_verdict_stands_beside_its_estimate_and_the_margin_is_said_once():
    rows = pd.DataFrame({"scene": range(20), "leaks": [1, 0] * 10})
    shown = readable(stats.verdicts(stats.rate(rows, "leaks"), worse="higher"), "", percent=True)
    assert list(shown.cells.columns[:2]) == ["estimate", "verdict"] and "margin" not in shown.cells
    assert shown.notes[-1] == "The verdicts tolerate a harm of 5 points."
