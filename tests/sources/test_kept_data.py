"""The same questions in each form in which researchers keep them."""

import base64
import io
import json
import pickle
import shutil
import subprocess
import sys
import tracemalloc
from pathlib import Path

import cv2
import datasets
import numpy as np
import pandas as pd
import pytest
from PIL import Image
from typer.testing import CliRunner

from drivetrust import Question, QuestionStudy, UserError, _data
from drivetrust._cli import app
from drivetrust._sources import question_source
from question_files import COLOURS, sighted, write_questions

SAME = ["item", "scene", "kind", "question", "answer", "prompt", "image_keys", "reply", "outcome"]


@pytest.fixture
def frame(tmp_path, monkeypatch):
    """The questions, in a working folder that holds their images."""
    monkeypatch.chdir(tmp_path)
    return pd.read_csv(write_questions(tmp_path, name="own.csv"))


def study_of(*entries, models=(sighted,), **options):
    return QuestionStudy(
        "start_here", models=list(models), datasets=list(entries), out="run", **options
    )


def asked(study):
    clean = [study.asking.trial(q) for q in study.questions]
    noisy = [study.asking.trial(q, "noise_10", corruption="noise_10") for q in study.questions]
    return study.ask([*clean, *noisy], "clean and noisy")


def embedded(frame, folder=Path()):
    stored = [{"bytes": (folder / name).read_bytes(), "path": name} for name in frame["image"]]
    return frame.assign(image=stored)


def as_dataset(frame):
    return datasets.Dataset.from_pandas(frame).cast_column("image", datasets.Image())


def llava(frame):
    return [
        {
            "id": row.id,
            "image": row.image,
            "scene": row.scene,
            "conversations": [
                {"from": "human", "value": f"<image>\n{row.question}"},
                {"from": "gpt", "value": row.answer},
            ],
        }
        for row in frame.itertuples()
    ]


def sharegpt(frame):
    return [
        {
            "images": [row.image],
            "scene": row.scene,
            "messages": [
                {"role": "user", "content": f"{row.question}<image>"},
                {"role": "assistant", "content": row.answer},
            ],
        }
        for row in frame.itertuples()
    ]


def saved(path, write):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    write(path)
    return path


def as_json(path, records):
    Path(path).write_text(json.dumps(records))
    return path


def shards(frame, folder=Path()):
    data = as_dataset(embedded(frame, folder))
    for number in range(2):
        saved(f"hub/data/test-0000{number}-of-00002.parquet", data.shard(2, number).to_parquet)
    return "hub"


FORMS = {
    "DataFrame": lambda frame, folder: frame,
    "DataFrame of PIL images": lambda frame, folder: frame.assign(
        image=[Image.open(folder / name) for name in frame["image"]]
    ),
    "Dataset of paths": lambda frame, folder: as_dataset(frame.assign(image=frame["image"])),
    "Dataset": lambda frame, folder: as_dataset(embedded(frame, folder)),
    "saved Dataset": lambda frame, folder: saved(
        "saved", as_dataset(embedded(frame, folder)).save_to_disk
    ),
    "Parquet from pandas": lambda frame, folder: saved(
        Path("pandas.parquet"), embedded(frame, folder).to_parquet
    ),
    "folder of shards": shards,
    "pattern of shards": lambda frame, folder: f"{shards(frame, folder)}/data/test-*.parquet",
    "LLaVA": lambda frame, folder: as_json("llava.json", llava(frame)),
    "LLaVA in memory": lambda frame, folder: llava(frame),
    "ShareGPT": lambda frame, folder: as_json("sharegpt.json", sharegpt(frame)),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_outcomes_of_the_csv_file_and_shares_its_cache(form, frame, tmp_path):
    entry = {"questions": FORMS[form](frame, Path()), "name": "own", "images": "."}
    study = study_of(entry)
    rows = asked(study)
    assert study.finish().manifest["model_calls"] == len(rows) == 36
    assert set(rows.query("kind != 'open'")["outcome"]) == {"correct"}
    from_file = study_of("own.csv")
    pd.testing.assert_frame_equal(rows[SAME], asked(from_file)[SAME])
    assert from_file.finish().manifest["model_calls"] == 0


def test_real_frames_give_the_same_outcomes_in_every_form(frame, shared_data):
    def brightness(images, prompt):
        return "Yes" if np.asarray(images[0]).sum() % 2 else "No"

    def rows_of(data):
        entry = {"questions": data, "name": "bdd100k", "images": folder}
        study = study_of(entry, models=[brightness])
        return study.ask(map(study.asking.trial, study.questions), "clean")[SAME]

    folder = shared_data / "bdd100k" / "images"
    real = pd.read_csv(folder.with_name("questions.csv")).head(20).assign(id=range(20))
    expected = rows_of(saved("real.csv", real.to_csv))
    assert set(expected["outcome"]) >= {"correct", "wrong"}
    for form in FORMS.values():
        pd.testing.assert_frame_equal(rows_of(form(real, folder)), expected)


def data_url(name):
    return f"data:image/png;base64,{base64.b64encode(Path(name).read_bytes()).decode()}"


@pytest.mark.parametrize(
    "picture",
    [
        lambda name: Path(name).read_bytes(),
        lambda name: [Path(name).read_bytes(), Path("0.png").read_bytes()],
        lambda name: Path(name),
        lambda name: np.array(Image.open(name)),
        lambda name: np.array([Image.open(name)] * 2),
        lambda name: Image.open(name).convert("RGBA"),
        lambda name: Image.open(io.BytesIO(Path(name).read_bytes())),
        data_url,
        lambda name: data_url(name).partition(",")[2],
    ],
)
def test_a_cell_may_hold_the_picture_itself(picture, frame):
    cells = pd.Series(list(map(picture, frame["image"])), dtype=object)
    rows = asked(study_of(frame.assign(image=cells)))
    assert list(rows["reply"]) == list(asked(study_of("own.csv"))["reply"])


@pytest.mark.parametrize(
    ("picture", "file"),
    [
        (lambda name: Path(name).read_bytes(), "a.parquet"),
        (lambda name: [{"bytes": Path(name).read_bytes(), "path": None}], "a.parquet"),
        (lambda name: name.encode(), "a.parquet"),
        (lambda name: data_url(name).partition(",")[2], "a.csv"),
    ],
)
def test_a_file_may_too(picture, file, frame):
    table = frame.assign(image=list(map(picture, frame["image"])))
    (table.to_csv if file.endswith("csv") else table.to_parquet)(file)
    assert list(asked(study_of(file))["image_keys"]) == list(
        asked(study_of("own.csv"))["image_keys"]
    )


def test_a_pil_image_that_was_changed_in_place_is_not_taken_for_its_file(frame):
    untouched, painted = Image.open("0.png"), Image.open("0.png")
    untouched.load()
    painted.paste(COLOURS["blue"], (0, 0, 32, 24))
    table = pd.DataFrame({"image": [untouched, painted], "question": "Is it red?", "answer": "no"})
    study = study_of(table)
    assert study.questions[0].images[0].name.endswith("0.png")
    assert list(asked(study)["reply"][:2]) == ["Yes", "No"]


def test_a_selection_has_its_own_rows_under_the_same_ids(frame):
    data = as_dataset(embedded(frame))
    chosen = data.shuffle(seed=1).filter(lambda row: row["scene"] != "s0").select(range(7))
    part = asked(study_of(chosen.with_format("numpy")))
    whole = asked(study_of(data)).set_index(["item", "condition"])
    assert list(part["source_id"][:7]) == list(chosen["id"])
    assert list(part["image_keys"]) == list(
        whole.loc[list(zip(part["item"], part["condition"], strict=True)), "image_keys"]
    )


def test_ids_and_names_are_the_same_in_another_process(frame):
    code = (
        "import pandas as pd, pathlib; from drivetrust._sources import question_source\n"
        "frame = pd.read_csv('own.csv')\n"
        "frame['image'] = [pathlib.Path(name).read_bytes() for name in frame['image']]\n"
        "found = [(q.dataset, q.id) for q in question_source(frame).read(0).questions]\n"
    )
    exec(code, here := {})
    there = subprocess.run([sys.executable, "-c", f"{code}print(found)"], capture_output=True)
    assert there.stdout.decode().strip() == str(here["found"]) and here["found"][0][0] == "own"


def test_tables_in_memory_are_numbered_and_leave_a_small_manifest(frame):
    table = embedded(frame)
    study = study_of(table, as_dataset(table), Path("own.csv").rename("file.csv"), *llava(frame))
    assert list(study.data_summary()["dataset"]) == ["own", "own_2", "file", "own_3"]
    kept = json.dumps(study.params.model_dump()["datasets"], default=str)
    assert "in memory: a DataFrame of 18 rows" in kept and len(kept) < 1500
    assert "PNG" not in repr(study.params)
    assert "cannot be read again" in question_source(json.loads(kept)[0]).problems()[0]


@pytest.mark.parametrize(
    "form", ["DataFrame", "DataFrame of PIL images", "Dataset", "saved Dataset"]
)
def test_a_finished_run_finds_its_images_again(form, frame):
    study = study_of(FORMS[form](frame, Path()))
    image = study.questions[3].images[0]
    [kept] = study.finish().manifest["notebooks"]["start_here"]["params"]["datasets"]
    if form == "saved Dataset":
        shutil.rmtree("cache/images")
    found = question_source(kept).image_finder(0)(image.name, image.checksum)
    assert tuple(found.load()[5, 5]) == COLOURS["green"]


def test_a_split_is_chosen_and_never_guessed(frame):
    data = as_dataset(embedded(frame))
    splits = datasets.DatasetDict(train=data.select(range(12)), test=data.select(range(12, 18)))
    splits.save_to_disk("saved")
    for name, part in splits.items():
        saved(f"hub/data/{name}-00000-of-00001.parquet", part.to_parquet)
        saved(f"converted/default/{name}/0000.parquet", part.to_parquet)
        saved(f"imagefolder/{name}/metadata.csv", frame.iloc[: len(part)].to_csv)
    for given in (splits, "saved", "hub", "converted", "imagefolder"):
        for split in (None, "val"):
            with pytest.raises(UserError, match=r"has the splits t\w+, t\w+.*with `split`.*.test."):
                question_source({"questions": given, "split": split}).load(0)
        [(name, found)] = question_source({"questions": given, "split": "test"}).load(0).items()
        assert name.endswith("_test") and len(found.questions) == 6
    assert len(study_of(datasets.DatasetDict(test=data)).questions) == 18


def test_partitions_give_back_their_column(frame):
    embedded(frame).to_parquet("parts", partition_cols=["scene"])
    assert [q.scene for q in study_of("parts").questions] == list(frame["scene"])


def test_class_labels_are_read_by_their_names(frame):
    closed = frame[frame["question"] == "Is it red?"]
    labels = datasets.ClassLabel(names=["yes", "no"])
    data = as_dataset(closed.reset_index(drop=True)).cast_column("answer", labels)
    assert list(data["answer"])[:2] == [0, 1]
    for given in (data, saved("a.parquet", data.to_parquet), saved("saved", data.save_to_disk)):
        assert [q.answer for q in study_of(given).questions] == list(closed["answer"])


def test_pictures_that_share_a_file_name_stay_apart(frame):
    table = embedded(frame).drop(columns="scene")
    table["image"] = [{**cell, "path": "0.jpg"} for cell in table["image"]]
    questions = study_of(table).questions
    assert len({q.scene for q in questions}) == 6 and not any(q.flags for q in questions)


def test_other_names_for_columns(frame):
    table = pd.DataFrame(
        {
            "Front Cam": ["0.png"],
            "rear": ["1.png"],
            "prompt": ["Which colour?"],
            "first": ["blue"],
            "second": ["red"],
            "label": ["1.00E+00"],
            "answer": ["Because it is."],
            "ride": ["a"],
        }
    )
    columns = {
        **{"image": ["Front Cam", "rear"], "question": "prompt", "options": ["first", "second"]},
        **{"answer_index": "label", "scene": "ride"},
    }
    for given in (table, saved("a.csv", lambda path: table.to_csv(path, sep=";", index=False))):
        [question] = study_of({"questions": given, "columns": columns}).questions
        assert (question.text, question.answer) == ("Which colour?\nA. blue\nB. red", "B")
        assert [image.name for image in question.images] == ["0.png", "1.png"]
        assert (question.scene, question.columns) == ("a", {"original_answer": "Because it is."})
    flags = [f"--column={pair}" for pair in ("image=rear", "image=front_cam", "question=prompt")]
    printed = CliRunner().invoke(app, ["check", "a.csv", "--jsonl", *flags]).stdout
    assert json.loads(printed)["image"] == ["1.png", "0.png"]


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        (lambda f: f.rename(columns={"answer": "label"}), "no column 'answer'.*`columns`"),
        (lambda f: {"questions": f, "columns": {"answer": "lable"}}, "no column 'lable'"),
        (lambda f: {"questions": f, "columns": {"label": "answer"}}, "swap 'label' and 'answer'"),
        (lambda f: {"questions": f, "columns": {"anser": "a"}}, "did you mean 'answer'"),
        (lambda f: {"questions": f, "columns": {"answer": ["a", "b"]}}, "one column"),
        (lambda f: {"questions": f, "split": "test"}, "The DataFrame has no splits"),
        (lambda f: {"questions": b"\x89PNG"}, "is a bytes; give a path"),
        (lambda f: f.head(0), "has no rows"),
        (lambda f: pd.concat([f, f["answer"]], axis=1), "2 columns named 'answer'"),
        (lambda f: as_dataset(f).to_iterable_dataset(), "streamed"),
        (lambda f: "absent-*.parquet", "matches no file"),
        (lambda f: f.assign(image=[np.zeros((3, 4, 4))] * 18), "iloc 0, the image is neither"),
        (lambda f: saved("a.csv", embedded(f).to_csv), "line 2, the image is neither a path nor"),
    ],
)
def test_what_cannot_be_read_gets_a_remedy_and_shows_no_bytes(entry, message, frame):
    with pytest.raises(UserError, match=message) as raised:
        _ = study_of(entry(frame)).questions
    assert "PNG" not in str(raised.value) and len(str(raised.value)) < 400


@pytest.mark.parametrize(
    ("form", "places"),
    [
        (lambda table: table, ("iloc 4", "the DataFrame, iloc 10")),
        (as_dataset, ("index 4", "the Dataset, index 10")),
        (lambda table: saved("a.parquet", table.to_parquet), ("row 5", "a.parquet, row 11")),
    ],
)
def test_a_bad_row_is_named(form, places, frame, capsys):
    table = embedded(frame).assign(mask=[Path("0.png").read_bytes()] * 18)
    table.at[4, "answer"] = "D"
    table.at[10, "image"] = {"bytes": Path("3.png").read_bytes()[:60], "path": "cut.png"}
    with pytest.raises(UserError, match=f"cut.png is truncated.* in .*{places[1]}, for") as raised:
        _ = study_of(form(table)).questions
    assert f"in {places[0]}, the answer is not one of the options" in capsys.readouterr().err
    rows = asked(study_of(form(table), missing_images="skip"))
    assert rows["item"].nunique() == 16
    assert "IHDR" not in str(raised.value) + rows.to_csv()


def test_check_and_score_name_pictures_and_never_print_them(frame):
    table = embedded(frame).assign(response="Yes")
    table.at[10, "image"] = {"bytes": b"\x89PNG IHDR", "path": "cut.png"}
    table.to_parquet("a.parquet")
    checked = CliRunner().invoke(app, ["check", "a.parquet"])
    assert "18 usable" in checked.output and "cut.png is unreadable" in checked.output
    assert checked.exit_code != 0
    scored = CliRunner().invoke(app, ["score", "a.parquet", "--jsonl"])
    assert json.loads(scored.stdout.splitlines()[0])["image"] == "0.png"
    assert "IHDR" not in checked.output + scored.output
    assert "18 usable" in CliRunner().invoke(app, ["check", shards(frame), "--split=test"]).output


def test_a_damaged_shard_is_named(frame):
    as_dataset(embedded(frame)).save_to_disk("saved")
    for file in (*Path("saved").glob("*.arrow"), *Path(shards(frame)).rglob("test-00001*")):
        file.write_bytes(file.read_bytes()[:-900])
        with pytest.raises(UserError, match=f"{file.name} cannot be read.*damaged"):
            _ = study_of(file.parts[0]).questions


def noisy_table(count):
    def noise(number):
        pixels = np.random.default_rng(number).integers(0, 256, (300, 300, 3), np.uint8)
        Image.fromarray(pixels).save(encoded := io.BytesIO(), "BMP")
        return encoded.getvalue()

    return pd.DataFrame({"image": map(noise, range(count)), "question": "Is it?", "answer": "no"})


def test_embedded_images_are_not_held_and_only_those_asked_about_are_copied(frame, monkeypatch):
    noisy_table(150).to_parquet("a.parquet")
    size, study = Path("a.parquet").stat().st_size, study_of("a.parquet", limit=5)
    tracemalloc.start()
    images = [question.images[0] for question in study.questions]
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < size / 3
    assert {file.name for file in Path("cache/images").glob("*/*")} == {i.checksum for i in images}
    megabytes = sum(file.stat().st_size for file in Path("cache/images").glob("*/*")) / 1e6
    listed = CliRunner().invoke(app, ["cache"]).stdout.splitlines()[-1].split()
    assert listed == ["copied", "images", f"{megabytes:.1f}"]

    shutil.rmtree(images[0].path.parent)
    assert len(sent := pickle.dumps(images[0])) < 400
    assert pickle.loads(sent).load().shape == (300, 300, 3)

    monkeypatch.setattr("pyarrow.parquet.ParquetFile.iter_batches", None)
    assert study_of("a.parquet", limit=5).questions == study.questions


def test_a_dataset_is_gone_through_once_and_a_changed_dataframe_again(frame, monkeypatch):
    data = as_dataset(embedded(frame))
    first = study_of(data).questions
    monkeypatch.setattr(datasets.Dataset, "iter", None)
    assert study_of(data).questions == first
    assert study_of(frame).questions[0].answer == "yes"
    frame.loc[0, "answer"] = "no"
    assert study_of(frame).questions[0].answer == "no"


def test_a_file_that_changes_after_it_was_read_gives_no_other_picture(frame):
    embedded(frame).to_parquet("a.parquet")
    image = question_source("a.parquet").read(0).questions[0].images[0]
    embedded(frame[::-1]).to_parquet("a.parquet")
    with pytest.raises(UserError, match=r"0\.png has changed or gone"):
        image.load()


def write_video(path, count=40):
    writer = cv2.VideoWriter(path, cv2.VideoWriter.fourcc(*"mp4v"), 10, (64, 48))
    for index in range(count):
        writer.write(np.full((48, 64, 3), 6 * index, np.uint8))
    writer.release()


ASKED = {"question": "Is it dark?", "answer": "no"}
TURNS = [{"from": "human", "value": "<video>\nIs it dark?"}, {"from": "gpt", "value": "No"}]


@pytest.mark.parametrize(
    "entry",
    [
        lambda: {"questions": saved("a.csv", pd.DataFrame([ASKED | {"video": "a.mp4"}]).to_csv)},
        lambda: {"questions": [ASKED | {"image": "a.mp4"}]},
        lambda: {"questions": [ASKED | {"clip": "a.mp4"}], "columns": {"video": "clip"}},
        lambda: {"questions": [ASKED | {"video": Path("a.mp4").read_bytes()}]},
        lambda: {"questions": as_json("a.json", [{"video": "a.mp4", "conversations": TURNS}])},
        lambda: {"questions": [{"videos": ["a.mp4"], "image": None, "messages": TURNS}]},
        lambda: {"python": [Question(text="Is it dark?", answer="no", images="a.mp4")]},
    ],
)
def test_a_video_becomes_evenly_spaced_frames(entry, frame):
    write_video("a.mp4")
    study = study_of(entry() | {"video_frames": 4})
    [question] = study.questions
    assert question.text == "Is it dark?"
    shown = [image.load().mean() / 6 for image in question.images]
    assert shown == pytest.approx([5, 15, 25, 35], abs=0.8)
    last = question.images[-1]
    found = study.params.datasets[0].image_finder(0)(last.name, last.checksum)
    assert found.checksum == _data.file_named("a.mp4, frame 4 of 4", Path.cwd()).checksum


def test_a_missing_or_damaged_video_is_named_or_skipped(frame):
    write_video("a.mp4", 3)
    Path("cut.mp4").write_bytes(Path("a.mp4").read_bytes()[:100])
    rows = [ASKED | {"video": name} for name in ("a.mp4", "gone.mp4", "cut.mp4")]
    with pytest.raises(UserError, match=r"2 of 3 .*gone.mp4 is missing; cut.mp4 is truncated"):
        _ = study_of(rows).questions
    [question] = study_of(rows, missing_images="skip").questions
    assert (question.scene, question.scene_unit) == ("a.mp4", "video")
    assert len([image.load() for image in question.images]) == 8
