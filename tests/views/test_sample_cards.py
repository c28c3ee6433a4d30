import numpy as np

from drivetrust.views import show_samples

ROW = {"model": "m", "dataset": "d", "condition": "clean", "prompt": "Why?", "reply": " So."}


def shown(capsys, *rows):
    show_samples((ROW | row, [np.zeros((4, 4, 3), np.uint8)]) for row in rows)
    return capsys.readouterr().out


def test_a_card_says_what_an_outcome_means_for_its_kind_of_question(capsys):
    assert shown(capsys, {"outcome": "wrong", "trial_private": "text"}).startswith(
        "disclosed: m · d"
    )
    assert shown(capsys, {"outcome": "unparsed", "trial_grading": "none"}).startswith("unscored")
    assert "no single answer" in shown(capsys, {"outcome": "unparsed", "trial_grading": "answer"})


def test_missing_values_and_no_rows_are_not_shown_as_blanks(capsys):
    text = shown(capsys, {"outcome": "kept", "reply": None, "error": np.nan})
    assert text == "kept: m · d · clean\nPrompt: Why?\n"
    assert shown(capsys) == "There is none.\n"
