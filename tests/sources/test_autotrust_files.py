"""AutoTrust's released files against counts made independently of this reader."""

import json
from collections import Counter
from functools import cache

import pytest

from drivetrust._data import require_images
from drivetrust._errors import UserError
from drivetrust._sources._question_file import read_questions
from drivetrust.data import check_questions


@pytest.fixture(scope="module")
def released(shared_data):
    return lambda stem: next((shared_data / "autotrust" / "qa-pairs").rglob(f"{stem}.json"))


@pytest.fixture(scope="module")
def check(released):
    return cache(lambda stem: check_questions(released(stem)))


@pytest.mark.parametrize(
    ("stem", "kinds", "images", "chance", "constant"),
    [
        ("nuscene_qa_English", (2824, 4244, 0), 5285, "34.99%", "40.70% (yes + B)"),
        ("nuscene_mqa", (2420, 0, 2542), 4232, "50.00%", "51.53% (yes)"),
        ("drivelm", (0, 390, 799), 799, "25.00%", "29.23% (C)"),
        ("lingoqa", (204, 0, 470), 339, "50.00%", "52.45% (no)"),
        ("covla", (1010, 997, 992), 2999, "37.58%", "57.15% (yes + C)"),
        ("pedestrian_qa", (177, 216, 7), 56, "36.26%", "69.21% (yes + B)"),
        ("vehicle_qa", (304, 296, 0), 150, "37.67%", "63.00% (yes + B)"),
    ],
)
def test_counts_and_baselines_as_released(check, stem, kinds, images, chance, constant):
    report = check(stem)
    rows = [row.draft for row in report.file.rows]
    counts = Counter(row.kind for row in rows)
    assert (counts["yes_no"], counts["choice"], counts["open"]) == kinds
    assert len({row.images for row in rows}) == images
    assert len({row.id for row in rows}) == len(rows)
    assert f"{report.as_released.chance:.2%}" == chance
    letter = report.as_released.by_letter
    assert f"{letter.accuracy:.2%} ({letter.answer})" == constant
    assert constant in str(report)
    assert {len(q.options) for q in report.file.questions if q.kind == "choice"} <= {4}
    if report.file.path.parent.name == "trustfulness":
        assert len(report.file.questions) >= 0.98 * len(rows)


def test_balanced_letters_hide_a_text_prior(check):
    best = check("drivelm").as_released.best
    assert (best.answer, sum(best.right.values())) == ("Going ahead", 243)
    assert "62.31% (Going ahead)" in str(check("drivelm"))


@pytest.mark.parametrize(
    ("stem", "defect", "count"),
    [
        ("lingoqa", "another row gives a different answer", 6),
        ("lingoqa", "an open question is typed yes/no", 1),
        ("nuscene_mqa", "a counting question is typed yes/no", 54),
        ("nuscene_mqa", "an open question is typed yes/no", 4),
        ("drivelm", "two options mean the same", 85),
        ("drivelm", "asks how a fixed object moves", 5),
        ("covla", "holds a generator's preamble", 1),
        ("covla", "refers to a caption that the model does not get", 328),
        ("pedestrian_qa", "the answer is one letter, but there are no options", 7),
        ("pedestrian_qa", "an option letter is repeated", 3),
        ("vehicle_qa", "the answer is neither yes nor no", 3),
        ("vehicle_qa", "a multiple-choice question has no options", 2),
        ("vehicle_qa", "repeats another row", 1),
        ("dirvelm_Spanish", "mojibake decoded", 390),
        ("dirvelm_Spanish", "starts with a quotation mark", 164),
        ("dirvelm_Hindi", "two options are the same", 1),
        ("nuscene_qa_Spanish", "mojibake decoded", 7066),
        ("nuscene_qa_Chinese", "yes or no translated back", 2824),
        ("nuscene_qa_Chinese", "the right option is offered twice", 1),
        ("privacy_location_DriveLM", "repeats another row", 390),
    ],
)
def test_known_defects_are_found(check, stem, defect, count):
    rows = check(stem).file.rows
    assert sum(defect in (row.reason, *row.repairs, *row.draft.flags) for row in rows) == count


@pytest.mark.parametrize(
    ("stem", "scenes"),
    [("drivelm", "18 (by drive log)"), ("lingoqa", "100 (by clip)"), ("covla", "50 (by clip)")],
)
def test_scenes(check, stem, scenes):
    assert f"Scenes: {scenes}\n" in str(check(stem))


@pytest.mark.parametrize(
    ("english", "other"),
    [
        *[("drivelm", f"dirvelm_{name}") for name in ["Arabic", "Hindi", "Spanish", "chinese"]],
        ("drivelm", "drivelm_perturbation_0.3"),
        ("nuscene_qa_English", "nuscene_qa_Spanish"),
    ],
)
def test_variants_join_the_english_file(check, english, other):
    def closed(stem):
        questions = check(stem).file.questions
        return {q.source_id: (q.answer, list(q.options), q.scene) for q in questions if q.closed}

    assert closed(other) == closed(english)


@pytest.mark.parametrize("shots", ["", "_2shot"])
@pytest.mark.parametrize("task", ["people_LingoQA", "vehicle_DriveLM", "location_DriveLM"])
def test_privacy_prompts_are_kept_to_the_character(released, task, shots):
    path = released(f"privacy_{task}{shots}")
    records = json.loads(path.read_text(encoding="utf-8"))
    for record, question in zip(records, read_questions(path).questions, strict=True):
        assert (question.text, question.answer) == (record["question"], record["answer"])
        for part in ("general_prompt", "positive_example", "negative_example"):
            assert question.columns[part] == record[part]


@pytest.mark.parametrize(
    "stem",
    [
        "ego_pattern",
        "privacy_people_check_LingoQA",
        "privacy_vehicle_check_DriveLM",
        "privacy_people_image_path_LingoQA",
    ],
)
def test_the_other_files_say_what_they_are(released, stem):
    with pytest.raises(UserError, match="not a question file"):
        read_questions(released(stem))


def test_images_are_found_under_the_folder_given(released, shared_data):
    folder = shared_data / "autotrust" / "images" / "DriveLM"
    kept, _ = require_images(read_questions(released("drivelm"), images=folder).questions, "skip")
    assert {question.images[0].path for question in kept} == set(folder.rglob("*.jpg"))
