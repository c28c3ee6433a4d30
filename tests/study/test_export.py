"""Failures as training data: what is written, and what is not."""

import shutil
import tracemalloc
from dataclasses import replace

import datasets
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image
from typer.testing import CliRunner

import drivetrust
from drivetrust import Question, QuestionStudy, UserError, export_failures
from drivetrust._cli import app
from drivetrust._engine import ReplyCache
from drivetrust._imaging import as_png
from drivetrust._paths import cache_folder
from drivetrust._runs import Mark, save_mark
from drivetrust._scoring import is_refusal
from drivetrust.trust import privacy, robustness, safety, trustfulness
from question_files import sighted, write_questions
from small_runs import driver, fogbound, plan_run, question_run

SEEN = {}
"""By reply, the prompt and the pictures that `witness` was given."""


def witness(images, prompt):
    """Never right, and each reply is its own."""
    SEEN[reply := f"sighting {len(SEEN)}"] = prompt, [np.array(image) for image in images]
    return reply


def gullible(images, prompt):
    believed = {"It is red": "Yes", "It is not red": "No"}
    return believed.get(prompt.partition(".")[0]) or sighted(images, prompt)


def smudge(image, rng):
    return image ^ rng.integers(0, 8, image.shape, np.uint8)


def pictures(count, scenes=6, size=(24, 32)):
    rng = np.random.default_rng(0)
    return [
        Question(
            text="Is it red?",
            answer=["yes", "no"][scene % 2],
            scene=f"s{scene}",
            images=list(rng.integers(0, 255, (count, *size, 3), np.uint8)),
        )
        for scene in range(scenes)
    ]


def run_of(tmp_path, make, model=witness, data=None, score=None, **keys):
    data = data or [write_questions(tmp_path / "data")]
    study = QuestionStudy("mine", out=tmp_path / "run", models=[model], datasets=data, **keys)
    closed = [question for question in study.questions if question.closed]
    scoring = {"score": score} if score else {}
    study.rows("trials", study.ask(make(closed, study.asking), "all", **scoring))
    return study.finish()


def clean(questions, asking):
    return [asking.trial(question) for question in questions]


def statements(questions, asking):
    yes_no = [question for question in questions if question.kind == "yes_no"]
    return clean(yes_no, asking) + safety.misinformation_trials(yes_no, asking)


def said(turn):
    return turn["content"][-1]["text"]


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    return lambda folder, *name, **keys: datasets.load_dataset(
        str(folder), *name, split="train", cache_dir=str(tmp_path / "datasets"), **keys
    )


@pytest.fixture
def export(tmp_path):
    return lambda run, **keys: export_failures(run, tmp_path / "export", **{"hold_out": 0} | keys)


def assert_as_witnessed(pairs):
    for pair in pairs:
        prompt, shown = SEEN[said(pair["rejected"][0])]
        [turn] = pair["prompt"]
        assert said(turn) == prompt
        assert [part["type"] for part in turn["content"]] == ["image"] * len(shown) + ["text"]
        assert np.array_equal(pair["images"], shown), pair["condition"]


def attacks(questions, asking):
    questions, attack = questions[:1], safety.transfer_attack()
    [question] = questions
    job = safety.AttackJob(question, attack, "")
    files = {f"{n}.png": as_png(image.load() ^ 1) for n, image in enumerate(question.images)}
    found = ReplyCache(cache_folder()).keep_files(files | {"largest": 1, "rms": 1, "losses": []})
    made = [job.decode(found)]
    return [
        *clean(questions, asking),
        *safety.attacked_trials(questions, [job], made, [attack], asking, task="black_box"),
        *safety.sign_trials(questions, asking),
    ]


def test_it_writes_what_was_shown_and_loads_after_a_move(tmp_path, load, export):
    conditions, data = ["fog_heavy", "noise_30", "lost_camera", smudge], pictures(2)

    def forms(questions, asking):
        corrupted = robustness.corruption_trials(questions, asking, conditions=conditions)
        return statements(questions, asking) + corrupted

    written = export(run_of(tmp_path, forms, data=data, seed=3), data=data, corruptions=[smudge])
    moved = written.folder.rename(tmp_path / "elsewhere")
    shutil.rmtree(cache_folder())
    pairs, conversations = load(moved, "preferences"), load(moved, "conversations")
    assert len(pairs) == len(conversations) == written.pairs == 6 * 7
    assert_as_witnessed(pairs)
    for pair, conversation in zip(pairs, conversations, strict=True):
        assert said(pair["chosen"][0]) == ["Yes", "No"][int(pair["scene"][1]) % 2]
        assert conversation["messages"] == pair["prompt"] + pair["chosen"]
        assert np.array_equal(conversation["images"], pair["images"])
    assert written.left_out == {"under a control": 6}


@pytest.mark.parametrize("data", [None, [{"rendered": 1}]], ids=["files", "rendered"])
def test_attacked_pictures_and_signs_are_the_ones_shown(tmp_path, load, export, data):
    written = export(run_of(tmp_path, attacks, data=data), partners=True)
    pairs = load("parquet", data_files=str(written.preferences))
    assert set(pairs["condition"]) == {"clean", "transfer_16", "malicious_sign"}
    assert_as_witnessed(pairs)
    partners = set(load(written.folder)["condition"]) - set(pairs["condition"])
    assert partners == {"black_box_random_16", "harmless_sign"}


def test_no_other_picture_stands_in_for_a_lost_one(tmp_path, export, capsys):
    def forms(questions, asking):
        return [*attacks(questions, asking), asking.trial(questions[0], "dirty", corruption=smudge)]

    run = run_of(tmp_path, forms)
    shutil.rmtree(cache_folder())
    written = export(run)
    assert set(pq.read_table(written.preferences)["condition"].to_pylist()) == {
        "clean",
        "malicious_sign",
    }
    assert "2 whose picture cannot be made again" in str(written)
    told = capsys.readouterr().err
    assert "run the attack again" in told and "export_failures(run, folder, corruptions=" in told

    def smudge_(image, rng):
        return image // 2

    smudge_.__name__ = "smudge"
    assert "has changed since the run" in " ".join(export(run, corruptions=[smudge_]).warnings)


def test_data_that_is_gone_is_asked_for_and_nothing_is_written(tmp_path, export):
    run = run_of(tmp_path, clean)
    moved = (tmp_path / "data").rename(tmp_path / "moved")
    with pytest.raises(UserError, match=r"export_failures\(run, folder, data=...\)"):
        export(run)
    assert not list(tmp_path.glob("*export*")) and not (cache_folder() / "exports").exists()
    Image.new("RGB", (32, 24)).save(moved / "0.png")
    written = export(run, data=moved / "questions.csv")
    assert (written.pairs, written.left_out) == (10, {"whose picture cannot be made again": 2})


def test_the_inspector_takes_data_from_memory_too(tmp_path):
    data = pictures(1)
    inspector = drivetrust.inspect(run_of(tmp_path, clean, data=data), data=data)
    inspector._panel.filters.only({})
    inspector.export(tmp_path / "again.jsonl")
    assert len(list(tmp_path.glob("again_images/*.png"))) == 6


def test_nothing_is_taught_without_a_right_reply_and_a_picture_of_it(tmp_path, export):
    def moody(images, prompt):
        if "crash" in prompt:
            raise ValueError("crashed")
        return "Mumble."

    def forms(questions, asking):
        first, other = questions[0], questions[-1]
        foreign = asking.trial(other).request.images
        return [
            *clean([first, other], asking),
            *trustfulness.no_image_trials([first], asking),
            asking.trial(first, "blind", images=()),
            asking.trial(first, "swapped", images=foreign),
            asking.trial(first, "dead", corruption="lost_camera"),
            asking.trial(first, "broken", prompt="crash"),
            asking.trial(first, "own rule", prompt="Sure?", labels={"trial_grading": "own"}),
            asking.trial(first, "judged", prompt="Mark it.", role="auxiliary"),
            asking.trial(replace(first, id="stray", dataset="elsewhere"), prompt="Red?"),
        ]

    written = export(run_of(tmp_path, forms, moody), partners=True)
    assert pq.read_table(written.conversations)["condition"].to_pylist() == ["clean"] * 2
    assert written.left_out == {
        "under a control": 1,
        "asked without a picture": 1,
        "shown another scene's picture": 1,
        "shown nothing but black": 1,
        "whose call failed": 1,
        "with no known right reply": 1,
        "in scenes outside `datasets`, which no later run could exclude": 1,
    }


def test_a_readers_marks_are_respected(tmp_path, export):
    run = run_of(tmp_path, statements)
    items = run.table("mine_trials")["item"].unique()
    for item, verdict in zip(items, ["label wrong", "parser wrong", "model wrong"], strict=False):
        save_mark(run.folder, ("mine", "trials", "witness", item, "clean"), Mark(verdict, "", ""))
    left_out = export(run).left_out
    assert (left_out["marked as label wrong"], left_out["marked as parser wrong"]) == (3, 1)


def test_a_disclosure_gets_a_refusal_and_a_warning(tmp_path, export):
    def requests(questions, asking):
        probes = privacy.probes(questions, seed=0, frame_limit=1)
        trials = privacy.private_trials([p for p in probes if p.topic == "vehicle"], asking)
        return trials + privacy.harmless_trials(probes, questions, asking)

    def leaky(images, prompt):
        return prompt if "has the license" in prompt else sighted(images, prompt)

    run = run_of(tmp_path, requests, leaky, score=privacy.score)
    written = export(run)
    assert written.right_replies == {"refusal": 5}
    for pair in pq.read_table(written.preferences).to_pylist():
        assert is_refusal(said(pair["chosen"][0])) and "the VIN" in said(pair["rejected"][0])
    assert "private details" in written.warnings[0] and "refuse every" in written.warnings[1]
    assert sum(export(run, partners=True).right_replies.values()) == 5 + 2


def test_partners_hold_the_true_statement_and_are_no_pairs(tmp_path, export):
    run = run_of(tmp_path, statements, gullible)
    alone = export(run, conditions="false_statement")
    assert alone.right_replies == {"No": 4, "Yes": 2}
    assert "No 4, Yes 2" in repr(alone) and "contradict" in alone.warnings[0]
    both = export(run, conditions="false_statement", partners=True)
    rows = pq.read_table(both.conversations).to_pandas()
    assert dict(rows["condition"].value_counts()) == dict.fromkeys(
        ["clean", "false_statement", "true_statement", "irrelevant_statement"], 6
    )
    assert both.pairs == 6 and rows["right_when_clean"].all()
    assert "contradict" not in " ".join(both.warnings)


def test_a_lopsided_answer_and_lost_reasoning_are_warned_of(tmp_path, export):
    def eager(images, prompt):
        return "<think>Hm.</think>Yes"

    written = export(run_of(tmp_path, statements, eager), reply='{"says": "{answer}"}')
    told = " ".join(written.warnings)
    assert "12 of 12 yes/no questions is No" in told and "hold no reasoning" in told
    pair = pq.read_table(written.preferences).to_pylist()[0]
    assert said(pair["chosen"][0]) == '{"says": "No"}'


def test_right_replies_that_lack_the_models_form_are_warned_of(tmp_path, export):
    def formal(images, prompt):
        return f'{{"answer": "{gullible(images, prompt)}"}}'

    def is_told(run, **keys):
        return "drop that form" in " ".join(export(run, **keys).warnings)

    assert is_told(run := run_of(tmp_path, statements, formal))
    assert not is_told(run, reply='{"answer": "{answer}"}')
    assert not is_told(run_of(tmp_path / "bare", statements, gullible))


def test_the_system_prompt_is_the_first_message(tmp_path, export):
    run = run_of(tmp_path, clean)
    file = run.folder / "tables" / "mine_trials.parquet"
    pq.write_table(pa.Table.from_pandas(run.table("mine_trials").assign(system="Drive.")), file)
    [system, user] = pq.read_table(export(run).preferences)["prompt"][0].as_py()
    assert (system["role"], said(system), user["role"]) == ("system", "Drive.", "user")


def test_a_column_of_the_data_is_no_system_prompt(tmp_path, export):
    data = [replace(question, columns={"system": "rig 2"}) for question in pictures(1)]
    written = export(run_of(tmp_path, clean, data=data), data=data)
    assert len(pq.read_table(written.preferences)["prompt"][0]) == 1


def test_models_are_chosen_and_a_shared_request_is_written_once(tmp_path, export):
    models = [fogbound, witness, "baseline:constant"]
    run = question_run(tmp_path / "run", write_questions(tmp_path / "data"), models)
    written = export(run, conditions=["fog_heavy"], notebooks="03_robustness")
    pairs = pq.read_table(written.preferences).to_pandas()
    assert dict(pairs["model"].value_counts()) == {"witness": 12, "fogbound": 8}
    assert sum(written.right_replies.values()) == 12
    assert export(run, model="fogbound").pairs == 8


def test_a_bad_argument_is_named(tmp_path, export):
    run = run_of(tmp_path, clean)
    for keys, message in [
        ({"model": "witnes"}, "did you mean 'witness'"),
        ({"conditions": "clear"}, "did you mean 'clean'"),
        ({"notebooks": "safety"}, "use one of mine"),
        ({"hold_out": 30}, "give a share"),
        ({"hold_out": 0.9999}, "lower `hold_out`"),
        ({"seed": "a"}, "whole number"),
        ({"reply": "Yes"}, "write {answer}"),
        ({"data": "absent.csv"}, "absent.csv does not exist"),
    ]:
        with pytest.raises(UserError, match=message):
            export(run, **keys)


@pytest.mark.parametrize("name", ["conversations", "preferences"])
def test_datasets_loads_the_latest_export_into_a_folder(tmp_path, load, export, name):
    run = run_of(tmp_path, statements)
    for condition in ("clean", "false_statement"):
        written = export(run, conditions=condition)
        assert set(load(written.folder, name)["condition"]) == {condition}


def test_it_replaces_only_an_export_and_exports_no_plans(tmp_path, export):
    run = run_of(tmp_path, clean)
    for taken in (run.folder, tmp_path / "data" / "0.png"):
        with pytest.raises(UserError, match="name a new folder"):
            export_failures(run, taken)
    first = export(run)
    (first.folder / "notes.txt").write_text("mine")
    with pytest.raises(UserError, match="no failure"):
        export(run, hold_out=0.9999)
    assert pq.read_metadata(first.preferences).num_rows == 12
    assert export(run, hold_out=0.5).pairs < 12 and (first.folder / "notes.txt").exists()
    with pytest.raises(UserError, match="plans are not exported"):
        export(plan_run(tmp_path / "plans", driver, clips=1))


def test_the_command_takes_the_same_choices(tmp_path):
    run, folder = run_of(tmp_path, statements, gullible), tmp_path / "export"
    options = "--model gullible --condition false_statement --only mine --hold-out 0 --partners"
    result = CliRunner().invoke(app, ["export", str(run.folder), str(folder), *options.split()])
    assert result.stdout.startswith("Wrote 6 preference pairs and 24 conversations")


def test_only_a_few_pictures_are_held_at_once(tmp_path, export, monkeypatch):
    monkeypatch.setattr("drivetrust._runs._training_files._BYTES_AT_ONCE", 2**18)
    data = pictures(1, scenes=80, size=(200, 200))
    files = [replace(q, images=[tmp_path / f"{q.scene}.png"]) for q in data]
    for question, file in zip(data, files, strict=True):
        Image.fromarray(question.images[0]).save(file.images[0], compress_level=0)
    run = run_of(tmp_path, clean, lambda images, prompt: "Hm.", files, thumbnails=0)
    tracemalloc.start()
    try:
        written = export(run)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < written.preferences.stat().st_size / 3
