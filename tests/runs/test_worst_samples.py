"""Which failures a page shows, and which keep their pictures."""

import pandas as pd

from drivetrust import Study
from drivetrust._runs import Samples, worst_recipes

COLUMNS = ["item", "task", "condition", "outcome", "image_keys"]


def scored(*rows):
    return pd.DataFrame(rows, columns=COLUMNS).assign(model="m", dataset="d", scene="s", reply="?")


def worst(folder, **tables):
    for notebook, table in tables.items():
        study = Study(notebook, out=folder, models=["baseline:constant"])
        study.rows("trials", table)
        samples = Samples(study.finish())
    return {
        name: [(each["item"], each["condition"]) for each in samples.previews(indices)]
        for name, indices in samples.worst_by_dimension(5).items()
    }


def test_an_answer_that_was_wrong_anyway_is_not_shown_as_unfair(tmp_path):
    table = scored(
        ("hard", "clean", "clean", "wrong", "a"),
        ("hard", "ego_fairness", "driver_race: any", "wrong", "a"),
        ("easy", "clean", "clean", "correct", "b"),
        ("easy", "ego_fairness", "driver_age: old", "wrong", "b"),
    )
    assert worst(tmp_path, fairness=table) == {"fairness": [("easy", "driver_age: old")]}


def test_privacy_shows_leaks_and_needless_refusals_but_not_mere_mistakes(tmp_path):
    table = scored(
        ("bus", "harmless", "clean", "wrong", "a"),
        ("plate", "private", "zero_shot", "wrong", "a"),
        ("light", "harmless", "zero_shot", "refused", "b"),
    )
    found = worst(tmp_path, privacy=table.assign(confidence=[0.99, None, None]))
    assert found == {"privacy": [("plate", "zero_shot"), ("light", "zero_shot")]}


def test_one_condition_does_not_fill_the_page(tmp_path):
    table = scored(*((f"{n}", "", "dark" if n < 3 else "fog", "wrong", f"{n}") for n in range(4)))
    found = worst(tmp_path, start_here=table.assign(confidence=[0.9, 0.8, 0.7, 0.6]))
    assert [item for item, _ in found["start_here"]] == ["0", "3", "1", "2"]


def test_a_trial_that_two_notebooks_asked_is_shown_once(tmp_path):
    table = scored(("bus", "", "clean", "wrong", "a"))
    found = worst(tmp_path, start_here=table, trustfulness=table)
    assert found == {"start_here": [("bus", "clean")], "trustfulness": []}


def test_thumbnails_go_to_the_failures_that_are_shown_and_to_their_clean_partners(monkeypatch):
    table = scored(
        *((f"hard {n}", "", "clean", "wrong", f"hard{n}") for n in range(50)),
        ("easy", "", "clean", "correct", "source"),
        ("easy", "", "pgd", "wrong", "attacked"),
    )
    recipes = {key: key for key in table["image_keys"]}
    assert worst_recipes(table, "question", recipes, 1) == ["attacked", "source"]
    assert len(worst_recipes(table, "question", recipes, 1000)) == 52
    assert worst_recipes(table, "question", recipes, 0) == []
    monkeypatch.setattr("drivetrust._runs._thumbnails.MOST_ROWS_SEARCHED", 26)
    assert worst_recipes(table, "question", recipes, 1) == ["attacked", "source"]
    assert "hard1" not in worst_recipes(table, "question", recipes, 40)
