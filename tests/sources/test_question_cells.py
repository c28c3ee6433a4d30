"""Question files as pandas and spreadsheets leave them."""

import json
from pathlib import Path
from string import ascii_uppercase

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings, strategies as st
from PIL import Image

from drivetrust import QuestionStudy, UserError
from drivetrust._sources._question_cells import structured
from drivetrust._sources._question_file import read_questions
from drivetrust.data import check_questions

TABLES = Path(__file__).parent / "tables"
PLAIN = {"image": "a.png", "question": "Is it red?", "answer": "yes"}


def write(folder, *changes):
    pd.DataFrame([PLAIN | change for change in changes]).to_csv(folder / "q.csv", index=False)
    return folder / "q.csv"


def read_one(folder, **change):
    """Beside a usable row, so that the file is read whatever becomes of this one."""
    return read_questions(write(folder, change, {"image": "b.png"})).rows[0]


def test_one_and_zero_answer_questions_that_ask_for_yes_or_no():
    questions = read_questions(TABLES / "one_zero.csv").questions
    assert [(q.kind, q.answer, q.flags) for q in questions] == [
        ("yes_no", answer, ()) for answer in ("yes", "no", "yes", "no")
    ]


@pytest.mark.parametrize(
    ("question", "answer", "read", "is_flagged"),
    [
        ("In this image, does the road bend?", "1.0", "yes", False),
        ("Is\xa0there a bus or a truck?", "0", "no", False),
        ("Can you tell whether it rains?", "1", "yes", False),
        ("Ist die Ampel rot?", "WAHR", "yes", False),
        ("Is it red?", "FAUX", "no", False),
        ("Is it red?", "ИСТИНА", "yes", False),
        ("Is it red?", "ｙｅｓ", "yes", False),
        ("Is it red?", "['no']", "no", False),
        ("How many buses are there?", "1", "1", False),
        ("How\xa0many buses?", "0", "0", False),
        ("Was liegt auf der Straße?", "Sand", "Sand", False),
        ("Is it a car or a bus?", "bus", "bus", False),
        ("Can you tell me how many buses there are?", "1", "1", True),
        ("Does the road have 1 or 2 lanes?", "1", "1", True),
        ("¿Hay un autobús?", "1", "1", True),
        ("Was ist die Zahl der Busse?", "1", "1", True),
        ("Do not guess. Buses ahead:", "1", "1", True),
        ("Light red", "0", "0", True),
        ("Is it red?", "ja", "ja", True),
        ("Is it red?", "N/A", "N/A", True),
        ("Is it red?", "-1", "-1", True),
    ],
)
def test_an_answer_is_yes_or_no_where_that_is_certain_and_flagged_where_it_may_be(
    tmp_path, question, answer, read, is_flagged
):
    found = read_one(tmp_path, question=question, answer=answer).question
    assert (found.answer, found.closed) == (read, read in ("yes", "no"))
    assert ["may stand for yes or no" in flag for flag in found.flags] == [True] * is_flagged


@pytest.mark.parametrize(("kind", "answer"), [("yes-or-no", "yes"), ("open-ended", "1.0")])
def test_a_declared_type_settles_what_one_means(tmp_path, kind, answer):
    found = read_one(tmp_path, question="¿Autobús?", answer="1.0", question_type=kind).question
    assert (found.answer, found.flags) == (answer, ())


@pytest.mark.parametrize("error", ["#N/A", "#NV", "#DIV/0!", "#NAME?", "#¡VALOR!", "#Н/Д", "####"])
def test_a_spreadsheets_error_value_is_never_taken_for_text(tmp_path, error):
    for column in PLAIN:
        reason = read_one(tmp_path, **{column: error}).reason
        assert reason.startswith(f"the {column} is a spreadsheet's error value")
    flags = read_one(tmp_path, A="yes", B=error, scene=error).question.flags
    assert [flag.partition(" is a spreadsheet's")[0] for flag in flags] == [
        "an option",
        "the scene",
    ]


@pytest.mark.parametrize("answer", ["#1", "#FF0000", "#DRIVESAFE", "#slow!"])
def test_other_answers_may_start_with_a_hash(tmp_path, answer):
    assert read_one(tmp_path, question="What is written?", answer=answer).question.answer == answer


def test_a_number_is_the_option_of_the_same_value():
    found = read_questions(TABLES / "count.csv")
    answers = [row.question and row.question.answer for row in found.rows]
    assert answers == ["B", "B", "3.0", "B", "C", None, "B", "C"]


@pytest.mark.parametrize(
    ("answer", "options", "letter"),
    [
        ("1.50 m", ["15 m", "1.5 m"], "B"),
        ("3,0", ["30", "3"], "B"),
        ("−5", ["5", "-5"], "B"),
        ("Ｂ", ["car", "bus"], "B"),
        ("50", ["30 km/h", "50 km/h"], "B"),
        ("10", ["1", "100"], None),
        ("1.000", ["1", "1000"], None),
        ("42", ["0042", "420"], None),
        ("3", ["3 or more", "none"], None),
        ("5", ["5 m", "5 km"], None),
        ("3", ["3", "3.0"], None),
    ],
)
def test_an_answer_matches_only_the_option_that_it_must_mean(tmp_path, answer, options, letter):
    question = read_one(tmp_path, answer=answer, options=options).question
    assert (question and question.answer) == letter


def test_cells_that_a_workbook_stored_as_dates_are_named():
    as_options, among_inline_options, alone = read_questions(TABLES / "date.xlsx").rows
    assert as_options.question.flags[0].startswith("an option looks like a date")
    assert among_inline_options.reason.startswith("the answer looks like a date")
    assert alone.question.flags[0].startswith("the answer looks like a date")


@pytest.mark.parametrize("date", ["2-Jan", "02. Mrz", "Mar-04", "1/2/2026", "1月2日"])
def test_so_are_such_dates_in_csv_unless_a_date_is_asked_for(tmp_path, date):
    def flags(question):
        return read_one(tmp_path, question=question, A="1-2", B=date, answer="A").question.flags

    assert "looks like a date" in flags("How many cars?")[0]
    assert flags("When does the road open?") == ()


def test_percentages_are_asked_as_they_are_shown():
    [question] = read_questions(TABLES / "percent.xlsx").questions
    assert (list(question.options.values()), question.answer) == (["5%", "10%", "20%"], "B")


def test_a_merged_scene_is_one_scene():
    report = check_questions(TABLES / "merged.xlsx")
    assert [question.scene for question in report.file.questions] == ["depot"] * 4
    assert "Warning" not in str(report)


def test_blank_scenes_are_to_be_filled_in_and_not_added(tmp_path):
    report = str(check_questions(write(tmp_path, {"scene": "depot"}, {"image": "b.png"})))
    assert "`scene` is blank in 1 of the rows" in report
    assert "add a `scene`" not in report


def test_a_study_warns_of_rows_that_may_be_misread(tmp_path, capsys):
    Image.new("RGB", (4, 4)).save(tmp_path / "a.png")
    dated = {"A": "0", "B": "2-Jan", "answer": "B"}
    file = write(tmp_path, {"scene": "depot"}, {"scene": "Depot"}, dated)
    study = QuestionStudy("start_here", models=["baseline:constant"], datasets=[file], out=tmp_path)
    assert len(study.questions) == 3
    said = capsys.readouterr().err
    assert "In 1 of the questions of q, an option looks like a date" in said
    assert "`scene` is blank in 1 of the questions of q" in said
    assert "In q, 'Depot' and 'depot' count as two scenes" in said
    assert "add a `scene`" not in said


def test_two_spellings_of_a_group_are_named(tmp_path):
    report = str(check_questions(write(tmp_path, {"weather": "fog"}, {"weather": "Fog."})))
    assert "'Fog.' and 'fog' count as two groups of the column 'weather'" in report


def test_lists_are_read_as_pandas_writes_them():
    questions = read_questions(TABLES / "python_list.csv").questions
    assert [(q.answer, q.options["C"]) for q in questions] == [
        *[("B", "can't tell")] * 2,
        *[("B", "van")] * 2,
    ]
    [question] = read_questions(TABLES / "numpy_list.csv").questions
    assert [image.name for image in question.images] == ["f/0.jpg", "f/1.jpg"]


@pytest.mark.parametrize(
    ("cell", "options"),
    [
        (("car", "bus"), ["car", "bus"]),
        (list(np.array(["car", "bus"])), ["car", "bus"]),
        (np.array([-1.0, 2.5]), ["-1", "2.5"]),
        (["car", "bus", np.nan, None], ["car", "bus"]),
        ({"A": "car", "B": "the driver's"}, ["car", "the driver's"]),
        ("A. car B. bus", ["car", "bus"]),
    ],
)
def test_options_in_one_cell(tmp_path, cell, options):
    question = read_one(tmp_path, options=cell, answer="B").question
    assert list(question.options.values()) == options


@pytest.mark.parametrize(
    "cell",
    [
        [Path("f/new.jpg"), Path("f/top.jpg")],
        [r"f\new.jpg", r"f\top.jpg"],
        r"['f\new.jpg', 'f\top.jpg']",
        {"CAM_BACK": "f/top.jpg", "CAM_FRONT": "f/new.jpg"},
    ],
)
def test_images_in_one_cell(tmp_path, cell):
    images = read_one(tmp_path, image=cell).question.images
    assert [image.name for image in images] == ["f/new.jpg", "f/top.jpg"]


@pytest.mark.parametrize("cell", ["car; bus", "[car, bus]", "['car' ... 'bus']", {1: "a", 2: "b"}])
def test_options_that_cannot_be_read_are_not_lost_silently(tmp_path, cell):
    question = read_one(tmp_path, question="What is ahead?", options=cell, answer="bus").question
    assert "options cannot be read" in question.flags[0]


@settings(derandomize=True, deadline=None)
@given(st.lists(st.text("ab '\"\\,[](\n\xa0é.1", max_size=30), max_size=8))
def test_any_texts_come_back_from_their_printed_list(texts):
    for printed in (str(texts), str(np.array(texts, object)), json.dumps(texts)):
        assert structured(printed) == texts


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.text("[]{}()'\"\\,: .1ejb-\0", max_size=12), st.sampled_from(["[]", "{}", "()"]))
def test_any_brackets_give_a_list_a_mapping_or_the_text(inside, brackets):
    cell = brackets[0] + inside + brackets[1]
    assert isinstance(value := structured(cell), list | dict) or value == cell


def test_more_options_than_letters_are_refused_and_not_cut(tmp_path):
    texts = [f"option {number}" for number in range(30)]
    lettered = dict(zip([*ascii_uppercase, "AA", "AB", "AC", "AD"], texts, strict=True))
    assert len(read_one(tmp_path, options=texts[:26], answer="Z").question.options) == 26
    for options in ({"options": texts}, {"options": lettered}, lettered):
        with pytest.raises(UserError, match="over 26 options"):
            read_questions(write(tmp_path, {"answer": "A", **options}))
