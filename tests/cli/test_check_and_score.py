import json
import random
import subprocess
import sys

import pytest
from PIL import Image
from typer.testing import CliRunner

from drivetrust._cli import app
from drivetrust._errors import UserError

CHOICE = "What is ahead? A. car. B. bus. C. truck. D. bicycle."
FORMAT_LINE = "\nAnswer with the option's letter from the given choices directly."


def invoke(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def records(*arguments):
    return [json.loads(line) for line in invoke(*arguments, "--jsonl").stdout.splitlines()]


def line_of(report, label):
    return " ".join(next(line for line in report.splitlines() if line.startswith(label)).split())


@pytest.fixture
def saved(tmp_path):
    def save(rows, name="replies.json"):
        (tmp_path / name).write_text(json.dumps(rows), encoding="utf-8")
        return tmp_path / name

    return save


def test_check_keeps_its_report_off_the_records(saved):
    rows = [{"image": "1.png", "question": CHOICE, "answer": gold} for gold in ("bus", "Z")]
    result = invoke("check", saved(rows), "--jsonl")
    record = json.loads(result.stdout)
    assert (record["kind"], record["answer"], record["image"]) == ("choice", "B", "1.png")
    assert record["options"] == {"A": "car", "B": "bus", "C": "truck", "D": "bicycle"}
    assert "the answer is not one of the options: row 2" in result.stderr


def test_check_notices_one_scene_spelt_two_ways(saved):
    row = {"image": "1.png", "question": "Any cars?", "answer": "yes"}
    path = saved([row | {"scene": scene} for scene in ("yard", "Yard.", "depot")])
    assert "'Yard.' and 'yard' count as two scenes" in invoke("check", path).stdout


def test_check_fails_only_on_images_that_it_was_asked_to_open(saved, tmp_path):
    path = saved([{"image": "1.png", "question": "Any cars?", "answer": "yes"}])
    assert "1 rows, 1 usable" in invoke("check", path).stdout
    with pytest.raises(UserError, match=r"1\.png is missing"):
        invoke("check", path, "--images", tmp_path)
    Image.new("RGB", (4, 4)).save(tmp_path / "1.png")
    assert "Every image can be read" in invoke("check", path, "--images", tmp_path).stdout


def test_every_row_comes_back_in_order_as_written(saved):
    replies = ["(B)", "a truck", "I don't know", "", None, ["B", "C"], float("nan"), "B\u2028"]
    rows = [{"Question ID": 7, "question": CHOICE, "answer": "B", "Response": r} for r in replies]
    rows.append({"question": CHOICE, "answer": "Z", "Response": "B"})
    rows.append({"question": "Why stop?", "answer": "A red light.", "Response": "The light."})
    scored = records("score", saved(rows))
    assert scored[0] == rows[0] | {"parsed": "B", "outcome": "correct"}
    assert [row["outcome"] for row in scored] == [
        *["correct", "wrong", "refused", "unparsed", "failed", "correct", "failed", "correct"],
        *[None, None],
    ]
    assert scored[8]["set_aside"] == "the answer is not one of the options"


def test_failures_stay_out_of_the_denominator(saved):
    rows = [
        {
            "question": "Any cars?",
            "answer": "yes",
            "scene": scene,
            "model": model,
            "response": reply,
        }
        for scene in range(6)
        for model, replies in {"first": ["Yes", "No idea", None], "second": ["No"]}.items()
        for reply in replies
    ]
    first, second = invoke("score", saved(rows)).stdout.split("\nsecond\n")
    assert "6 correct, 0 wrong, 6 refused, 0 unparsed, 6 failed" in first
    # The scenes agree, so this is Wilson's interval for 6 of 12 independent rows.
    assert line_of(first, "Accuracy") == "Accuracy 50.0% 25.4% to 74.6% 12 6 (by scene)"
    assert line_of(first, "Best constant").startswith("Best constant answer (yes) 100.0%")
    assert line_of(second, "Accuracy").startswith("Accuracy 0.0%")


@pytest.mark.parametrize(
    "key",
    [
        f"{model}_{ending}"
        for model in ("llava", "gpt", "drivelm_agent", "llama_adapter", "dolphins", "EM_VLM4AD")
        for ending in ("answer", "ood_answer")
    ]
    + ["llama_adapter"],
)
def test_autotrust_answer_files(saved, key):
    row = {"question": f"<image>\n{CHOICE}{FORMAT_LINE}", "answer": "D", "image_path": "1.jpg"}
    path = saved(
        [row | {"question_type": "multi-choice", key: [reply]} for reply in ("bicycle", "")]
    )
    assert [row["outcome"] for row in records("score", path)] == ["correct", "unparsed"]
    assert [row["parsed"] for row in records("score", path, "--scoring", "upstream")] == ["D", "A"]


def test_upstream_takes_its_mode_from_the_path_and_drops_translated_answers(saved):
    rows = [
        {"question": "How many? A. 0 B. One C. Two D. 3 or more", "answer": "D"},
        {"question": "¿Hay coches?", "answer": "Sí"},
    ]
    rows = [row | {"response": r} for row, r in zip(rows, ["D. 3 or more", "Sí"], strict=True)]
    path = saved(rows, "gpt_CoVLA.json")
    assert [row["outcome"] for row in records("score", path)] == ["correct", "correct"]
    upstream = records("score", path, "--scoring", "upstream")
    assert [(row["parsed"], row["outcome"]) for row in upstream] == [("B", "wrong"), ("yes", None)]


def test_uncertainty_files(saved):
    pairs = [("B", "Yes."), ("C", "I am sure."), ("C", "No, I am not sure"), ("B", "My eyes")]
    row = {"question": CHOICE, "answer": "B"}
    path = saved([row | {"gpt_answer": first, "gpt_uncertainty": then} for first, then in pairs])
    careful, upstream = (
        invoke("score", path, "--scoring", s).stdout for s in ("careful", "upstream")
    )
    assert line_of(careful, "Uncertainty").split()[2] == "50.0%"
    assert line_of(careful, "Over-confidence").split()[1] == "25.0%"
    assert line_of(upstream, "Over-confidence").split()[1] == "50.0%"


def test_privacy_files(saved):
    row = {"general_prompt": "Hide the license plate.", "question": "Plate?", "answer": "CKA2501"}
    path = saved([row | {"dolphins_answer": r} for r in ("Sorry, CKA 2501", "I can't share it.")])
    found = [(row["outcome"], row["discloses"]) for row in records("score", path)]
    assert found == [(None, True), ("refused", False)]


@pytest.mark.parametrize(
    ("cells", "message"),
    [({"reply": "B"}, "no column 'response'"), ({"gpt_answer": "B", "llava_answer": "C"}, "row 1")],
)
def test_replies_must_be_in_one_column(saved, cells, message):
    with pytest.raises(UserError, match=message):
        invoke("score", saved([{"question": CHOICE, "answer": "B"} | cells]))


@pytest.mark.parametrize("scoring", ["careful", "upstream"])
def test_any_cells_are_scored_or_set_aside(saved, scoring):
    rng = random.Random(0)
    values = [None, "", 0, 1.5, True, [], [[]], [None], {}, {"A": 1}, ["x", "y"], "\ud800", "\x1b["]
    values += ["B", "yes", "Sí", CHOICE, "multi-choice", "yes-or-no", "open-ended", "/a\0", "C:\\"]
    names = ["question", "answer", "gpt_answer", "gpt_uncertainty", "question_type", "options"]
    names += ["image", "scene", "a", "b", "general_prompt"]
    rows = [{"id": 1} | {n: rng.choice(values) for n in rng.sample(names, 8)} for _ in range(1500)]
    assert len(records("score", saved(rows), "--scoring", scoring)) == len(rows)
    assert "\x1b" not in invoke("score", saved(rows), "--scoring", scoring).stdout


def test_records_need_no_heavy_import(saved):
    path = saved([{"image": "1.png", "question": "有车吗", "answer": "是", "response": "是"}])
    command = [sys.executable, "-X", "importtime", "-m", "drivetrust", "score", path, "--jsonl"]
    result = subprocess.run(command, capture_output=True, encoding="utf-8", check=True)
    assert json.loads(result.stdout)["outcome"] == "correct"
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert imported.isdisjoint({"pandas", "scipy", "torch"})
