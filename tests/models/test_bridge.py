"""The bridge, against a second virtual environment that holds only NumPy and Pillow."""

import ast
import hashlib
import os
import subprocess
import sys
import textwrap
import time
import venv
from importlib import metadata
from pathlib import Path

import numpy as np
import psutil
import pytest
from PIL import Image

from drivetrust._data import Seeds
from drivetrust._engine import Engine
from drivetrust._errors import UserError
from drivetrust._imaging import ImageFile, ImageRecipe
from drivetrust._models import ANSWERERS, PLANNERS, Failure, Objective, Query, Request, parse_model
from drivetrust._models.bridge import CHILD_FOLDER, BridgeableSpec, Program, RemoteAnswerer
from drivetrust._world import world_clips
from drivetrust.planning import Seeding, plan_trials

MODEL = """
    import ctypes, functools, hashlib, importlib.util, os, re, subprocess, sys, time
    import numpy as np

    print("loading")
    SLEEPER = [sys.executable, "-c", "import time; time.sleep(600)"]

    def answer(images, prompt):
        if prompt == "killed":
            print("allocating a great deal", file=sys.stderr)
            os.kill(os.getpid(), 9)
        if prompt == "segfault":
            ctypes.string_at(0)
        if prompt == "exit":
            sys.exit("no licence")
        if prompt.startswith("hung"):
            if prompt != "hung":
                with open(prompt[5:], "w") as file:
                    print(os.getpid(), subprocess.Popen(SLEEPER).pid, file=file)
            re.match("(a+)+$", "a" * 99 + "b")  # Holds the interpreter's lock for ever.
        if prompt == "noisy":
            print("é" * 300_000)
            os.write(1, bytes(range(256)) * 4000)
            subprocess.run([sys.executable, "-c", "print('{}')"])
            return "quiet ✓"
        if prompt == "input":
            return input("Download? ")
        if prompt.startswith("raise"):
            raise ValueError(prompt)
        if prompt == "pixels":
            return hashlib.sha256(np.asarray(images[0]).tobytes()).hexdigest()
        if prompt == "modules":
            names = ("numpy", "pydantic", "drivetrust")
            return " ".join(name for name in names if importlib.util.find_spec(name))
        return str(os.getpid())

    @functools.partial
    def plan(observation, seeds, max_tokens=None, gain=1):
        speed = observation.frames.mean() + observation.history.positions[0, 0]
        said = f"{observation.cameras} {seeds.text} {max_tokens}"
        return said, np.outer(observation.future_times, [speed, gain])

    def echo(value):
        return value

    class Network:
        notes = ["uses no GPU."]

        def answer(self, images, prompt, max_tokens, candidates, seed):
            return {"text": f"{images[0].shape} {prompt} {max_tokens} {candidates} {seed}"}

        def gradient(self, query, candidates):
            return len(candidates[query.objective.answer]), [2 * image for image in query.images]
"""


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    """Its packages are links to ours, so that nothing is downloaded."""
    folder = tmp_path_factory.mktemp("bridge") / "other env é"
    venv.create(folder, symlinks=os.name != "nt")
    packages = next(folder.rglob("site-packages"))
    for distribution in map(metadata.distribution, ["numpy", "pillow"]):
        for top in {file.parts[0] for file in distribution.files} - {".."}:
            (packages / top).symlink_to(distribution.locate_file(top))
    (packages / "banner.pth").write_text("import os; os.write(1, b'Welcome to the cluster')\n")
    return folder


@pytest.fixture
def source(tmp_path):
    file = tmp_path / "my-model.py"
    file.write_text(textwrap.dedent(MODEL), encoding="utf-8")
    return file


@pytest.fixture
def bridged(environment, source):
    def spec(name="answer", kinds=ANSWERERS, **keys):
        entry = {"model": f"python:{source}:{name}", "interpreter": environment, **keys}
        return parse_model(entry, kinds)

    return spec


@pytest.fixture
def engine():
    engine = Engine()
    yield engine
    engine.unload()


@pytest.fixture
def picture(tmp_path):
    pixels = np.random.default_rng(0).integers(0, 256, (300, 400, 3), np.uint8)
    Image.fromarray(pixels).save(tmp_path / "frame.png")
    return pixels, (ImageRecipe(ImageFile(tmp_path / "frame.png", "frame.png")),)


def ask(engine, spec, *prompts, images=()):
    requests = [Request(images, prompt, 8) for prompt in prompts]
    replies = engine.run(spec, requests, "test")
    return [reply if isinstance(reply, Failure) else reply.text for reply in replies]


def gone(pid):
    for _ in range(400):
        try:
            if psutil.Process(int(pid)).status() == psutil.STATUS_ZOMBIE:
                return True
        except psutil.NoSuchProcess:
            return True
        time.sleep(0.05)
    return False


def test_one_child_answers_in_its_own_environment(engine, bridged, picture):
    pixels, images = picture
    prompts = ["pid", "modules", "pixels", "noisy", "input", "raise", "pid again"]
    pid, modules, checksum, noisy, typed, raised, later = ask(
        engine, bridged(), *prompts, images=images
    )
    assert pid == later != str(os.getpid())
    assert modules == "numpy"
    assert checksum == hashlib.sha256(pixels.tobytes()).hexdigest()
    assert noisy == "quiet ✓"
    assert typed.error.startswith("EOFError")
    assert raised.error.startswith("ValueError: raise (my-model.py, line")
    engine.unload()
    assert gone(pid)


@pytest.mark.skipif(os.name == "nt", reason="Windows has no signals")
@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("killed", ["signal 9", "memory", "allocating a great deal"]),
        ("segfault", ["signal 11", "string_at"]),
        ("exit", ["exit status 1", "no licence"]),
        ("hung", ["no reply within 1.5 s", "in match"]),
        ("raise CUDA error", ["CUDA error"]),
    ],
)
def test_a_lost_child_fails_one_trial_and_is_replaced(engine, bridged, fault, words):
    spec = bridged(timeout=1.5 if fault == "hung" else 60)
    before, failure, after = ask(engine, spec, "pid", fault, "pid again")
    assert all(word in failure.error for word in words), failure.error
    assert int(before) != int(after)
    assert gone(before)


def test_a_child_killed_while_idle_fails_no_trial(engine, bridged):
    spec = bridged()
    (before,) = ask(engine, spec, "pid")
    child = psutil.Process(int(before))
    child.kill()
    assert gone(before)
    while child.num_threads() > 1:
        time.sleep(0.01)
    (after,) = ask(engine, spec, "pid again")
    assert int(after) != int(before)


@pytest.mark.parametrize("end", ["kill", "interrupt"])
def test_no_child_outlives_its_parent_or_an_interrupt(environment, source, tmp_path, end):
    if end == "interrupt" and os.name == "nt":
        pytest.skip("Windows has no signals")
    pids = tmp_path / "pids"
    entry = {"model": f"python:{source}:answer", "interpreter": str(environment)}
    script = f"""
        import signal, time
        from drivetrust._models import ANSWERERS, parse_model
        signal.signal(signal.SIGINT, signal.default_int_handler)
        answer = parse_model({entry!a}, ANSWERERS).callable()
        try:
            answer([], {f"hung {pids}"!a})
        except KeyboardInterrupt:
            time.sleep(600)
    """
    with subprocess.Popen([sys.executable, "-c", textwrap.dedent(script)]) as parent:
        try:
            while not (pids.exists() and pids.read_text().endswith("\n")):
                assert parent.poll() is None
                time.sleep(0.05)
            parent.kill() if end == "kill" else parent.send_signal(2)
            assert all(map(gone, pids.read_text().split()))
        finally:
            parent.kill()


def test_values_cross_without_loss(bridged):
    echo = bridged("echo").callable()
    rng = np.random.default_rng(0)
    arrays = [
        rng.integers(0, 256, (2, 2, 270, 480, 3), np.uint8),
        rng.normal(size=(5, 7)).T[::-1],
        np.array([np.nan, np.inf, 1e-45], np.float32),
        np.empty((4, 0, 3), np.uint8),
        np.array(3, ">i4"),
    ]
    for sent, returned in zip(arrays, echo(arrays), strict=True):
        np.testing.assert_array_equal(returned, sent, strict=True)
        assert returned.flags.writeable
    plain = {1: (None, True, 0.1 + 0.2, float("inf")), "é\ud83d": [b"\0\xff", ["array", 0]]}
    assert echo(plain) == plain
    assert vars(echo(Seeds(1, 2))) == vars(Seeds(1, 2))
    with pytest.raises(TypeError, match="a set cannot pass"):
        echo({1})
    assert echo("still in step") == "still in step"
    echo.close()


def test_a_planner_plans_as_it_does_in_our_process(engine, bridged):
    trials = plan_trials(world_clips(1, 0), ["noise_30"], Seeding(), variant="one_token")
    specs = [
        bridged("plan", PLANNERS, arguments={"gain": 3}, **keys)
        for keys in ({}, {"interpreter": None})
    ]
    there, here = (engine.run(spec, [trial.job for trial in trials], "test") for spec in specs)
    assert engine.stages[-1].cached == 0
    assert specs[0].abilities == specs[1].abilities
    for remote, local in zip(there, here, strict=True):
        assert remote.explanation == local.explanation
        np.testing.assert_array_equal(remote.trajectory, local.trajectory)


def test_an_adapter_answers_and_gives_gradients(environment, source, picture):
    pixels, images = picture
    spec = BridgeableSpec(model="adapter", interpreter=environment)
    model = RemoteAnswerer(spec.start(Program(source, "Network")))
    [[(_, reply)]] = model.answer([Request(images, "Which?", 4, ("A",), seed=7)], None)
    assert reply == {"text": "(300, 400, 3) Which? 4 {'A': [' A', 'A']} 7"}
    image = pixels.astype(np.float32)
    (gradient,) = model.gradients([Query((image,), "Which?", Objective(("A", "B"), "B"))])
    assert gradient.loss == 2
    np.testing.assert_array_equal(gradient.images[0], 2 * image, strict=True)
    assert model.notes == ["uses no GPU."]
    model.close()


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("import pydantic", "No module named 'pydantic'"),
        ("other = 1", "has no function 'answer'"),
        ("print('no weights'); raise SystemExit(3)", "exit status 3.*no weights"),
    ],
)
def test_a_model_that_cannot_load_says_why(bridged, source, code, words):
    source.write_text(code)
    with pytest.raises(UserError, match=f"answer cannot be loaded by .*{words}"):
        bridged().load()


def test_problems_name_the_interpreter_and_every_missing_module(bridged, source, tmp_path):
    assert bridged().problems() == []
    for path, words in [("absent", "does not exist"), (".", "holds no"), (source, "cannot be run")]:
        (problem,) = bridged(interpreter=tmp_path / path).problems()
        assert words in problem
    venv.create(tmp_path / "bare", symlinks=os.name != "nt")
    pillow, numpy = bridged(interpreter=tmp_path / "bare").problems()
    assert "install numpy" in numpy and "install pillow" in pillow


def test_keys_that_could_have_no_effect_are_refused(bridged):
    with pytest.raises(ValueError, match="save it in a file"):
        bridged(model=lambda images, prompt: "")
    with pytest.raises(ValueError, match="remove `interpreter`"):
        bridged(model="baseline:constant")
    with pytest.raises(ValueError, match="add `interpreter`"):
        bridged(interpreter=None, timeout=5)


def test_an_answerer_that_plans_keeps_its_interpreter(bridged, source, environment):
    spec = bridged(kinds=PLANNERS, model=f"vlm:python:{source}:answer")
    assert environment in spec.answerer.interpreter.parents


def test_what_runs_in_the_child_suits_an_old_and_bare_python():
    files = [
        *CHILD_FOLDER.glob("*.py"),
        *(CHILD_FOLDER.parents[2] / "_inputs" / name for name in ("_audit.py", "_loader.py")),
        *Path(CHILD_FOLDER.parents[1], "alpamayo").glob("_child.py"),
    ]
    for file in files:
        tree = ast.parse(file.read_bytes(), feature_version=(3, 8))
        imports = [node for node in ast.walk(tree) if isinstance(node, ast.Import | ast.ImportFrom)]
        assert not any(
            name in ast.unparse(i) for i in imports for name in ("drivetrust", "pydantic")
        )
