import contextlib
import json
from collections import Counter

import pytest
from hypothesis import given, settings, strategies as st
from PIL import Image

from drivetrust._data import best_constant, require_images, sample_questions, split_options
from drivetrust._errors import UserError
from drivetrust._sources._question_file import read_questions
from drivetrust.data import check_questions

PLAIN = {"image": "a.png", "question": "Is it red?", "answer": "yes"}
CHOICE = "What is it? A. car B. bus"


def write(folder, *changes):
    folder.mkdir(exist_ok=True)
    path = folder / "depot.json"
    path.write_text(json.dumps([PLAIN | change for change in changes]), encoding="utf-8")
    return path


def read(folder, *changes):
    return read_questions(write(folder, *changes))


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("Which? Options: A. Back up. B. Stopped.", ["Back up", "Stopped"]),
        ("Which?\nChoices: A. 0.5 m  \nB. 3 or more", ["0.5 m", "3 or more"]),
        ("“哪个？答案：A.倒车.B.左转。”", ["倒车", "左转"]),
        ("Which? (a) car, (b) bus", ["car", "bus"]),
        ("Which?\nA) car\nB) bus\nPick one.", ["car", "bus"]),
        ("Which? A: car B: bus. Answer with one letter.", ["car", "bus"]),
        ("Which? A. Lane A. B. Lane B. C. Lane C.", ["Lane A", "Lane B", "Lane C"]),
        ("When? A. 5 A.M. in D.C. B. Noon", ["5 A.M. in D.C", "Noon"]),
        ("I am at A. You are at B. Who goes? A. me B. you", ["me", "you"]),
        ("Question: Which? A. car B. bus\nYour Answer:B. bus\nAre you sure?", ["car", "bus"]),
        ("Is this gate A. or not?", []),
    ],
)
def test_options_inside_a_question(text, options):
    assert list(split_options(text).options.values()) == options


@pytest.mark.parametrize(
    ("change", "kind", "answer"),
    [
        ({"answer": " YES. "}, "yes_no", "yes"),
        ({"answer": False}, "yes_no", "no"),
        ({"answer": "नहीं"}, "yes_no", "no"),
        ({"question": "What about the bus, is it red?"}, "yes_no", "yes"),
        ({"question": "What does the sign say?", "answer": "No"}, "open", "No"),
        ({"answer": "Yes, dark red."}, "open", "Yes, dark red."),
        ({"answer": 3.0}, "open", "3"),
        *[
            ({"question": CHOICE, "answer": gold}, "choice", "B")
            for gold in ["b", "(B)", "B. bus", "Bus", "Option B"]
        ],
        ({"A": "None", "B": 2, "C": None, "answer": "None"}, "choice", "A"),
        ({"A": "A bus", "B": "A car", "answer": "A car"}, "choice", "B"),
        ({"choices": ["Yes", "No"], "answer": "no"}, "choice", "B"),
        ({"question": "ما هذا؟ أ. سيارة ب. حافلة", "answer": "B"}, "choice", "B"),
    ],
)
def test_kind_and_answer(tmp_path, change, kind, answer):
    (question,) = read(tmp_path, change).questions
    assert (question.kind, question.answer) == (kind, answer)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"image": None}, "image is blank"),
        ({"question": " "}, "question is blank"),
        ({"answer": ""}, "answer is blank"),
        ({"answer": "B"}, "no options"),
        ({"question": CHOICE, "answer": "C"}, "not one of the options"),
        ({"question": CHOICE, "answer": "A. bus"}, "not one of the options"),
        ({"question": CHOICE + " C. Bus", "answer": "B"}, "offered twice"),
        ({"question": "A. x " * 30_000}, "characters"),
    ],
)
def test_unusable_rows_are_set_aside(tmp_path, change, reason):
    found = read(tmp_path, {}, change)
    ((row, given_reason),) = found.set_aside
    assert (len(found.questions), row.number) == (1, 2)
    assert reason in given_reason


def test_option_columns_are_asked_once(tmp_path):
    options = {"A": "car", "B": "bus", "answer": "A", "Weather": "fog"}
    apart, inside = read(tmp_path, options, options | {"question": CHOICE}).questions
    assert (apart.text, inside.text) == ("Is it red?\nA. car\nB. bus", CHOICE)
    assert apart.columns == {"weather": "fog"}


def test_only_mojibake_is_decoded(tmp_path):
    sound = "¿Hay algún peatón?"
    found = read(tmp_path, {"question": sound}, {"question": sound.encode().decode("latin-1")})
    assert [question.text for question in found.questions] == [sound, sound]
    assert [row.repairs for row in found.rows] == [(), ("mojibake decoded",)]


def test_a_relative_pattern_can_be_checked(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "data", {})
    assert "1 rows, 1 usable" in str(check_questions("data/dep*.json"))


def test_ids_survive_moving_and_sorting(tmp_path):
    def ids(folder, step):
        rows = [{"id": 1}, {"id": 2}, {"id": 3, "image": str(folder / "b.png")}]
        return {q.source_id: (q.id, q.flags) for q in read(folder, *rows[::step]).questions}

    here = ids(tmp_path / "here", 1)
    assert here == ids(tmp_path / "there", -1)
    assert len({identity for identity, _ in here.values()}) == 3
    assert here["2"][1] == ("repeats another row",)


def test_windows_paths_and_lists_find_their_images(tmp_path):
    (tmp_path / "frames").mkdir()
    (tmp_path / "frames" / "a.png").touch()
    written = [r".\frames\a.png", r"C:\Ann\frames\a.png", r'["frames\a.png", "frames/a.png"]']
    questions = read(tmp_path, *({"image": image} for image in written)).questions
    paths = [image.path for question in questions for image in question.images]
    assert paths == [tmp_path / "frames" / "a.png"] * 4


def test_a_scene_is_the_best_grouping_known(tmp_path):
    log = "n015-2018-08-02-17-16-37+0800"
    frame = {"image": f"samples/{log}__CAM_BACK__1.jpg"}
    questions = read(tmp_path, frame | {"scene": 7}, frame, {"video": "v.mp4"}, {}).questions
    assert [(question.scene, question.scene_unit) for question in questions] == [
        ("7", "scene"),
        (log, "drive log"),
        ("v.mp4", "video"),
        ("a.png", "image"),
    ]


def test_missing_and_unreadable_images_are_named_together(tmp_path):
    Image.new("RGB", (4, 4)).save(tmp_path / "a.png")
    (tmp_path / "text.png").write_bytes(b"not a picture")
    found = read(tmp_path, {}, {"image": ["a.png", "gone.png"]}, {"image": "text.png"})
    with pytest.raises(UserError, match=r"2 of 3 .*gone.png is missing; text.png is unreadable"):
        require_images(found.questions, "error")
    kept, skipped = require_images(found.questions, "skip")
    assert kept == found.questions[:1]
    assert [question for question, _ in skipped] == found.questions[1:]
    assert "gone.png" in str(check_questions(found.path, images=tmp_path))
    assert "gone.png" not in str(check_questions(found.path))


def test_samples_are_proportional_nested_and_independent_of_order(tmp_path):
    types = ["count"] * 60 + ["exist"] * 30 + ["status"] * 10
    rows = [{"image": f"{i}.png", "template_type": name} for i, name in enumerate(types)]
    questions = read(tmp_path, *rows).questions

    def drawn(limit, seed=0, step=1):
        return {
            question.id for question in sample_questions(questions[::step], limit=limit, seed=seed)
        }

    counts = Counter(
        q.columns["template_type"] for q in sample_questions(questions, limit=20, seed=0)
    )
    assert counts == {"count": 12, "exist": 6, "status": 2}
    assert all(drawn(limit) < drawn(limit + 1) for limit in range(1, 100))
    assert drawn(20) == drawn(20, step=-1) != drawn(20, seed=1)


def test_a_constant_text_can_beat_every_letter(tmp_path):
    swapped = {"question": "What is it? A. Bus B. car", "answer": "A"}
    questions = read(tmp_path, {"question": CHOICE, "answer": "B"}, swapped, {}).questions
    constants = best_constant(questions)
    assert list(constants.by_letter.right.values()) == [False, True, True]
    assert (constants.best.answer, constants.best.accuracy) == ("yes + bus", 1)
    assert constants.chance == 0.5


def test_checked_records_are_a_question_file(tmp_path):
    path = write(tmp_path, {"image": ["a.png", "b.png"]}, {"A": "x", "B": "y", "answer": "y"})
    records = list(check_questions(path).records())
    assert [record["image"] for record in records] == [["a.png", "b.png"], "a.png"]
    assert list(check_questions(write(tmp_path, *records)).records()) == records


PIECES = [
    "A. ",
    "B. ",
    "(c) ",
    "B",
    "yes",
    "\n",
    "[",
    "]",
    "/",
    "C:\\",
    "Ã",
    "\ud800",
    "\0",
    "open",
]
TEXTS = st.lists(st.sampled_from(PIECES) | st.text(max_size=2), max_size=8).map("".join)
VALUES = st.recursive(
    TEXTS | st.none() | st.floats() | st.booleans(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXTS, inner, max_size=2),
    max_leaves=4,
)
COLUMNS = st.sampled_from([*PLAIN, "id", "scene", "A", "B", "options", "question_type"])


@settings(derandomize=True, deadline=None, max_examples=120)
@given(st.lists(st.dictionaries(COLUMNS, VALUES, max_size=4), min_size=1, max_size=3))
def test_any_cells_give_a_sound_report_or_a_sentence(tmp_path_factory, changes):
    folder = tmp_path_factory.getbasetemp() / "fuzz"
    with contextlib.suppress(UserError):
        report = check_questions(write(folder, *changes), images=folder)
        assert (str(report) + json.dumps(list(report.records()), ensure_ascii=False)).encode()
        questions = report.file.questions
        assert len({question.id for question in questions}) == len(questions)
        assert all(q.answer in (q.options or ("yes", "no")) for q in questions if q.closed)
