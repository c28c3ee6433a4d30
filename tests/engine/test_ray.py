"""A real local Ray instance with two workers."""

import ipaddress
import json
import pickle
import shutil
import zlib

import numpy as np
import psutil
import pytest
from jupyter_client.manager import start_new_kernel
from PIL import Image

from drivetrust import QuestionStudy, UserError
from drivetrust._data import Calibration, Film
from drivetrust._engine import Engine, _placement, _pool
from drivetrust._engine._pool import connect
from drivetrust._engine._progress import Progress
from drivetrust._engine._shipping import pack
from drivetrust._imaging import ImageFile, ImageRecipe, as_condition
from drivetrust._models import ANSWERERS, Failure, Request, parse_model
from drivetrust._sources import clip_source
from drivetrust._user_code import import_function
from question_files import write_questions
from tiny_models import SMOLVLM


@pytest.fixture(scope="module")
def ray():
    ray = connect(None, 2)
    yield ray
    ray.shutdown()


def workers():
    children = psutil.Process().children(recursive=True)
    return [c for c in children if c.is_running() and "ray::Worker" in " ".join(c.cmdline()[:1])]


def test_a_kernel_that_has_used_workers_ends_quietly(tmp_path):
    code = f"from {connect.__module__} import connect; connect(None, 2)"
    with (tmp_path / "stderr").open("w") as stderr:
        manager, client = start_new_kernel(stderr=stderr)
        try:
            reply = client.execute_interactive(code, timeout=300)
        finally:
            client.stop_channels()
            manager.shutdown_kernel()
    assert reply["content"]["status"] == "ok"
    assert "SIGTERM" not in (tmp_path / "stderr").read_text()


def test_two_workers_equal_one_process_also_when_one_is_killed(ray, tmp_path, monkeypatch, capsys):
    questions = write_questions(tmp_path, scenes=3)

    def scored(cache, **options):
        monkeypatch.setenv("DRIVETRUST_CACHE", str(tmp_path / cache))
        model = {**SMOLVLM, "dtype": "float32", "encoding_cache_gb": 0}
        study = QuestionStudy(
            "start_here", models=[model], datasets=[questions], out=tmp_path / "run", **options
        )
        table = study.ask([study.asking.trial(q) for q in study.questions if q.closed], "")
        study.finish()
        return table

    alone, advance, killed = scored("one"), Progress.advance, []

    def kill_a_worker(progress, count):
        advance(progress, count)
        for worker in [] if killed else workers():
            killed.append(worker.kill())

    monkeypatch.setattr(Progress, "advance", kill_a_worker)
    shared = scored("two", workers=2)
    assert "A worker was lost" in capsys.readouterr().err
    assert shared[["reply", "outcome"]].equals(alone[["reply", "outcome"]])
    for ours, theirs in zip(shared["logprobs"], alone["logprobs"], strict=True):
        assert json.loads(ours) == pytest.approx(json.loads(theirs), abs=0.001)


def test_a_trial_that_kills_its_worker_fails_alone(ray, tmp_path):
    (tmp_path / "m.py").write_text(
        "import os\ndef f(images, prompt): return os._exit(1) if prompt == '1' else prompt"
    )
    write_questions(tmp_path, scenes=3)
    images = [ImageRecipe(ImageFile(tmp_path / f"{n}.png", f"{n}.png")) for n in range(3)]
    engine, model = Engine(workers=2), parse_model(f"python:{tmp_path}/m.py:f", ANSWERERS)
    replies = engine.run(model, [Request((images[n],), f"{n}", 2) for n in range(3)], "")
    engine.unload()
    assert (replies[0].text, replies[2].text) == ("0", "2")
    assert isinstance(replies[1], Failure)


def test_a_run_without_room_for_a_worker_stops_with_a_remedy(ray, monkeypatch):
    monkeypatch.setattr(_pool, "_SECONDS_FOR_ANY_WORKER", 0.5)
    other_job = ray.util.placement_group([{"CPU": 2}])
    assert other_job.wait(60)
    try:
        with pytest.raises(UserError, match="no room for a worker"):
            Engine(workers=1).run(parse_model(lambda i, p: p, ANSWERERS), [Request((), "", 1)], "")
    finally:
        ray.util.remove_placement_group(other_job)


@pytest.mark.parametrize(
    ("model", "key", "chosen", "agreed"),
    [
        ("hf:a/b", "dtype", ["bfloat16", "float16"], "float16"),
        ("hf:a/b", "dtype", ["bfloat16", "float32", "float16"], "float32"),
        ("autotrust:dolphins", "device", ["cuda", "cpu"], "cpu"),
    ],
)
def test_unlike_machines_use_what_all_can_run(model, key, chosen, agreed, monkeypatch, capsys):
    answers = [{key: value} for value in chosen]
    monkeypatch.setattr(_placement.Placement, "_ask_workers", lambda *_: answers)
    model = parse_model(model, ANSWERERS)
    assert getattr(Engine(ray_address="cluster").as_run(model), key) == agreed
    assert f"so all use {agreed}" in capsys.readouterr().err
    assert Engine().as_run(model) is model


def test_workers_report_what_a_model_and_a_corruption_read(ray, tmp_path):
    (tmp_path / "pkg").mkdir()
    (tmp_path / "pkg" / "helper.py").write_text(
        "from pathlib import Path\n"
        "def read(name): return Path(__file__).with_name(name).read_text()"
    )
    (tmp_path / "pkg" / "m.py").write_text(
        "from .helper import read\n"
        "def lift(image, rng): return image * 0 + int(read('level.txt'))\n"
        "def f(images, prompt): return read('word.txt') + str(images[0].getpixel((0, 0))[0])"
    )
    write_questions(tmp_path, scenes=1)
    image = ImageRecipe(ImageFile(tmp_path / "0.png", "0.png"))

    def run(word, level, **options):
        (tmp_path / "pkg" / "word.txt").write_text(word)
        (tmp_path / "pkg" / "level.txt").write_text(level)
        lift = as_condition(import_function(tmp_path / "pkg" / "m.py", "lift"))
        engine, model = Engine(**options), parse_model(f"python:{tmp_path}/pkg/m.py:f", ANSWERERS)
        [reply] = engine.run(model, [Request((lift.apply(image, 0, ""),), "", 2)], "")
        engine.unload()
        assert not engine.models["f"].caveats
        return reply.text, engine.stages[0].sent

    assert [run("a", "1", workers=1), run("a", "1")] == [("a1", 1), ("a1", 0)]
    assert [run("a", "2"), run("b", "1")] == [("a2", 1), ("b1", 1)]


def test_an_image_that_has_changed_since_its_key_was_made_is_not_sent(tmp_path):
    from drivetrust._engine._shipping import pack

    write_questions(tmp_path, scenes=2)
    recipe = ImageRecipe(ImageFile(tmp_path / "0.png", "0.png"))
    assert recipe.key
    shutil.copy(tmp_path / "1.png", tmp_path / "0.png")
    with pytest.raises(UserError, match="changed during the run"):
        pickle.loads(pack(recipe)).render()


def test_depth_and_earlier_frames_travel_to_a_worker_without_their_files(ray, tmp_path):
    from drivetrust._engine._shipping import pack

    write_questions(tmp_path, scenes=3)
    pose = np.array([[0.0, -1, 0, 0], [0, 0, -1, 1.3], [1, 0, 0, 0], [0, 0, 0, 1]])
    camera = Calibration(np.array([[20.0, 0, 8], [0, 20, 4], [0, 0, 1]]), pose)
    files = [ImageFile(tmp_path / f"{n}.png", f"{n}.png") for n in range(3)]
    frame = ImageRecipe(Film("drive", np.arange(3.0), files.__getitem__, camera).frame(2))
    names = ["visibility_30", "pitch_5+visibility_30", "delay_1+visibility_30", "delay_2+glare"]
    recipes = [as_condition(name).apply(frame, 0, "") for name in names]
    expected = [str(zlib.crc32(recipe.render().tobytes())) for recipe in recipes]
    (tmp_path / "m.py").write_text(
        "import zlib\ndef f(images, prompt): return str(zlib.crc32(images[0].tobytes()))"
    )
    engine, model = Engine(workers=2), parse_model(f"python:{tmp_path}/m.py:f", ANSWERERS)
    replies = engine.run(model, [Request((recipe,), "", 20) for recipe in recipes], "")
    engine.unload()
    assert [reply.text for reply in replies] == expected and len(set(expected)) == 4

    packed, keys = pack(recipes), [recipe.key for recipe in recipes]
    for file in files:
        file.path.unlink()
    arrived = pickle.loads(packed)
    assert [str(zlib.crc32(recipe.render().tobytes())) for recipe in arrived] == expected
    assert [recipe.key for recipe in arrived] == keys


def test_a_local_instance_listens_on_loopback_only_and_has_no_reporter(ray):
    processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
    listening = [
        ipaddress.ip_address(connection.laddr.ip)
        for process in processes
        if process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        for connection in process.net_connections()
        if connection.status == psutil.CONN_LISTEN
    ]
    assert listening
    assert all((getattr(ip, "ipv4_mapped", None) or ip).is_loopback for ip in listening)
    assert "dashboard" not in ray._private.worker._global_node.all_processes


def test_jobs_and_models_cross_without_their_files(tmp_path):
    from drivetrust._engine._shipping import pack, pack_model, unpack_model

    here = tmp_path / "here"
    write_questions(here, scenes=1)
    (here / "shipped_words.py").write_text("WORD = 'far'")
    (here / "m.py").write_text("from shipped_words import WORD\ndef f(i, p): return WORD")
    recipe = as_condition("noise_30").apply(ImageRecipe(ImageFile(here / "0.png", "0.png")), 0, "")
    pixels, key, packed = recipe.render(), recipe.key, pack(recipe)
    model = pack_model(parse_model(f"python:{here}/m.py:f", ANSWERERS))
    shutil.rmtree(here)
    assert np.array_equal(pickle.loads(packed).render(), pixels)
    assert pickle.loads(packed).key == key
    assert unpack_model(model, tmp_path).callable()([], "") == "far"


def test_a_model_that_cannot_load_stops_the_run_with_its_reason(ray, tmp_path):
    (tmp_path / "m.py").write_text("import absent_package")
    engine = Engine(workers=1)
    with pytest.raises(UserError, match="absent_package"):
        engine.run(parse_model(f"python:{tmp_path}/m.py:f", ANSWERERS), [Request((), "", 1)], "")
    engine.unload()


@pytest.mark.parametrize("keys", [{}, {"size": (40, 24)}])
def test_a_shipped_frame_leaves_its_drive_behind(keys, tmp_path):
    lengths = []
    for name, count in [("a", 10), ("b", 200)]:
        (folder := tmp_path / name).mkdir()
        for number in range(count):
            Image.new("RGB", (80, 48)).save(folder / f"{number}.png")
        camera = {"height": 1.5, "fov_deg": 60}
        source = clip_source({"frames": folder, "fps": 10, "camera": camera, **keys})
        frame = ImageRecipe(source.at_size(source.load(0))[0].frames[0][-1])
        lengths.append(len(pack(as_condition("delay_0.2+visibility_50").with_seed(frame, 0))))
    assert lengths[0] == lengths[1]


def test_a_second_notebook_knows_the_model_by_the_workers_dtype(tiny_model, tmp_path, monkeypatch):
    def on_gpus(_, model):
        return model.model_copy(update={"dtype": "bfloat16"})

    monkeypatch.setattr(_placement.Placement, "pinned", on_gpus)
    keys = {"models": [tiny_model("llava")], "datasets": [write_questions(tmp_path)]}
    for name in ("first", "second"):
        study = QuestionStudy(name, **keys, out=tmp_path / "run")
        study.ask([study.asking.trial(study.questions[0])], "")
        run = study.finish()
    assert set(run.manifest["notebooks"]) == {"first", "second"}
