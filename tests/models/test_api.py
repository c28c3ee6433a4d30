"""`openai:` against a loopback stub that injects faults, and against a real server."""

import base64
import io
import json
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from drivetrust import QuestionStudy, UserError
from drivetrust._engine import Engine
from drivetrust._imaging import as_condition
from drivetrust._models import ANSWERERS, Failure, Request, parse_model
from drivetrust.trust import clean_images
from loopback_api import KEY, completion, error, prompt_of, serving
from question_files import write_questions

REQUESTS = [Request((), f"p{number}", 4) for number in range(12)]


@pytest.fixture
def stub(monkeypatch):
    with serving(monkeypatch) as server:
        yield server


def assert_all_bought_once(stub):
    stub.fault = lambda body: None
    replies = Engine().run(stub.model(), REQUESTS, "")
    assert [reply.text for reply in replies] == [request.prompt for request in REQUESTS]
    assert sorted(stub.sold) == sorted(request.prompt for request in REQUESTS)


def once(response, at="p5"):
    left = [response]
    return lambda body: left.pop() if left and prompt_of(body) == at else None


@pytest.mark.parametrize(
    "fault",
    [
        error(429, "Slow down", "rate_limit_exceeded", retry_after_ms="10"),
        error(500, "Oops"),
        (502, b"<html>Bad gateway</html>"),
        (200, b'{"choices": [{"mess'),
        (200, {"choices": []}),
        "hang up",
    ],
)
def test_a_passing_fault_costs_one_retry(stub, fault):
    stub.fault = once(fault)
    assert not any(isinstance(r, Failure) for r in Engine().run(stub.model(), REQUESTS * 2, ""))
    assert len(stub.received) == len(REQUESTS) + 1
    assert_all_bought_once(stub)


def test_retry_after_is_respected(stub):
    times, fault = [], once(error(429, "Slow down", retry_after="1.2"), "p0")
    stub.fault = lambda body: times.append(time.monotonic()) or fault(body)
    Engine().run(stub.model(), REQUESTS[:1], "")
    assert times[1] - times[0] >= 1.2


def test_a_hung_request_times_out_and_fails_alone(stub):
    released = threading.Event()
    stub.fault = lambda body: released.wait() and "hang up" if prompt_of(body) == "p5" else None
    replies = Engine().run(stub.model(timeout=3, retries=0), REQUESTS, "")
    released.set()
    assert [n for n, reply in enumerate(replies) if isinstance(reply, Failure)] == [5]
    assert_all_bought_once(stub)


def test_exhausted_credit_stops_at_once_and_keeps_what_was_paid_for(stub):
    empty = error(429, "You exceeded your quota", "insufficient_quota")
    stub.fault = lambda body: empty if len(stub.sold) >= 4 else None
    with pytest.raises(UserError, match="Credit has run out"):
        Engine().run(stub.model(concurrency=1), REQUESTS, "")
    assert len(stub.received) == 5
    assert_all_bought_once(stub)


@pytest.mark.parametrize(
    ("options", "sold"),
    [({"budget": {"requests": 5}}, 5), ({"budget": {"tokens": 25}, "concurrency": 1}, 3)],
)
def test_a_budget_stops_cleanly_and_outlives_the_loading(stub, options, sold):
    engine, model = Engine(), stub.model(**options)
    engine.run(model, REQUESTS[:2], "")
    engine.unload()
    with pytest.raises(UserError, match="spent its budget"):
        engine.run(model, REQUESTS, "")
    assert len(stub.sold) == sold
    assert_all_bought_once(stub)


@pytest.mark.skipif(os.name == "nt", reason="sends SIGINT")
def test_ctrl_c_waits_for_the_replies_that_are_being_paid_for(stub, tmp_path):
    write_questions(tmp_path)
    entry = stub.model(concurrency=3).model_dump(exclude_defaults=True)
    params = {"models": [entry], "datasets": ["questions.csv"], "notebooks": ["start_here"]}
    (tmp_path / "p.yaml").write_text(json.dumps(params))
    command = [sys.executable, "-m", "drivetrust", "run", tmp_path / "p.yaml"]

    def interrupt_while_slow(body):
        if len(stub.received) == 4 and not interrupted.is_set():
            interrupted.set()
            process.send_signal(signal.SIGINT)
        time.sleep(6 if len(stub.received) > 1 else 0)

    stub.fault, interrupted = interrupt_while_slow, threading.Event()
    process = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
    assert "run again to resume" in process.communicate()[1].splitlines()[-1]
    stub.fault = lambda body: None
    study = QuestionStudy("start_here", tmp_path / "p.yaml")
    study.ask([study.asking.trial(q) for q in study.questions if q.closed], "")
    assert len(stub.received) == 12


def test_concurrency_is_bounded_and_used(stub):
    together, inside, peaks = threading.Barrier(3, timeout=20), [], []

    def crowd(body):
        inside.append(1)
        peaks.append(len(inside))
        if prompt_of(body) != "p0":
            together.wait()
        inside.pop()

    stub.fault = crowd
    Engine().run(stub.model(concurrency=3), REQUESTS[:10], "")
    assert max(peaks) == 3


def test_rejected_parameters_are_dropped_once_and_the_run_is_not_called_greedy(stub):
    def strict(body):
        for name in {"max_tokens", "temperature"} & body.keys():
            return error(400, f"Unsupported parameter: '{name}'")

    stub.fault = strict
    for _ in ("asked", "cached"):
        engine = Engine()
        engine.run(stub.model(), REQUESTS, "")
        assert "may be sampled" in engine.models["stub"].notes[0]
    assert len(stub.received) == len(REQUESTS) + 2
    assert stub.received[-1]["max_completion_tokens"] == 4


def ask(stub, folder, response, **options):
    stub.fault = lambda body: response
    study = QuestionStudy(
        "start_here", models=[stub.model()], datasets=[write_questions(folder)], out=folder / "run"
    )
    return study, study.ask([study.asking.trial(study.questions[0], **options)], "").iloc[0]


@pytest.mark.parametrize(
    ("response", "outcome", "reply"),
    [
        (
            completion(None, refusal="I won't identify that driver."),
            "refused",
            "I won't identify that driver.",
        ),
        (completion("Yes", logprobs={"content": [{"token": "Yes"}]}), "correct", "Yes"),
        (completion(None, "content_filter"), "refused", ""),
        (completion(None, "length"), "unparsed", ""),
        (completion("Yes, it is re", "length"), "correct", "Yes, it is re"),
    ],
)
def test_refusals_and_cut_replies_are_the_models_behaviour(
    stub, tmp_path, response, outcome, reply
):
    _, row = ask(stub, tmp_path, response)
    assert (row["outcome"], row["reply"]) == (outcome, reply)


def test_too_many_images_fail_with_the_servers_message_and_no_retry(stub, tmp_path):
    study, _ = ask(stub, tmp_path, completion("Yes"))
    six = clean_images(study.questions[0]) * 6
    _, row = ask(stub, tmp_path, error(400, "At most 1 image(s) may be provided"), images=six)
    assert (row["outcome"], len(stub.received)) == ("failed", 2)
    assert "At most 1 image" in row["error"]
    assert len(stub.received[1]["messages"][0]["content"]) == 7


def test_logprobs_are_summed_over_spellings(stub, tmp_path):
    odds = {"Yes": 0.5, " yes": 0.1, "No": 0.2, "Maybe": 0.2}
    top = [{"token": token, "logprob": np.log(p)} for token, p in odds.items()]
    steps = [{"token": "**", "top_logprobs": []}, {"token": "Yes", "top_logprobs": top}]
    _, row = ask(stub, tmp_path, completion("**Yes", logprobs={"content": steps}))
    assert row["confidence"] == pytest.approx(0.75)


def test_perturbed_pixels_arrive_without_loss(stub, tmp_path):
    study, _ = ask(stub, tmp_path, completion("Yes"))
    noisy = as_condition("noise_50").apply(clean_images(study.questions[0])[0], 0, "item")
    ask(stub, tmp_path, completion("Yes"), images=[noisy])
    url = stub.received[-1]["messages"][0]["content"][0]["image_url"]["url"]
    arrived = Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2])))
    assert np.array_equal(arrived, noisy.render())


def test_a_key_that_the_server_quotes_appears_nowhere(stub, tmp_path, capsys):
    with pytest.raises(UserError, match="check OPENAI_API_KEY") as raised:
        ask(stub, tmp_path, error(401, f"Incorrect API key: {KEY}"))
    study, _ = ask(stub, tmp_path, completion(f"Yes {KEY}"))
    study.finish()
    written = b"".join(file.read_bytes() for file in tmp_path.rglob("*") if file.is_file())
    assert KEY not in f"{raised.value}{capsys.readouterr()}{written}"


def test_openai_itself_needs_a_key_and_an_address_may_hold_none(monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    monkeypatch.delenv("OPENAI_BASE_URL", raising=False)
    assert "set OPENAI_API_KEY" in parse_model("openai:any", ANSWERERS).problems()[0]
    with pytest.raises(ValueError, match="keep keys out"):
        parse_model({"model": "openai:any", "base_url": "http://a:b@127.0.0.1/v1"}, ANSWERERS)


@pytest.fixture
def served(tmp_path):
    """`transformers serve` with the real SmolVLM on one tile: its folder and its address."""
    from huggingface_hub import snapshot_download

    wanted = ["*.json", "*.txt", "model.safetensors"]
    snapshot = snapshot_download("HuggingFaceTB/SmolVLM-256M-Instruct", allow_patterns=wanted)
    folder = tmp_path / "smolvlm"
    folder.mkdir()
    for file in filter(Path.is_file, Path(snapshot).iterdir()):
        if file.name == "preprocessor_config.json":
            settings = {**json.loads(file.read_bytes()), "do_image_splitting": False}
            (folder / file.name).write_text(json.dumps(settings))
        else:
            (folder / file.name).symlink_to(file)
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    command = [
        Path(sys.executable).with_name("transformers"),
        "serve",
        folder,
        "--dtype",
        "float32",
    ]
    offline = {**os.environ, "HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_UPDATE_CHECK": "1"}
    with subprocess.Popen(
        [*command, "--host", "127.0.0.1", "--port", str(port)], env=offline
    ) as server:
        try:
            while server.poll() is None:
                with socket.socket() as knock:
                    if knock.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.2)
            yield folder, f"http://127.0.0.1:{port}/v1"
        finally:
            server.kill()


def test_a_real_server_gives_the_answers_of_the_same_weights_run_here(
    served, tmp_path, monkeypatch
):
    folder, url = served
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    models = [{"model": f"openai:{folder}", "base_url": url, "name": "served"}, f"hf:{folder}"]
    questions = write_questions(tmp_path / "data", scenes=1)
    study = QuestionStudy("start_here", models=models, datasets=[questions], out=tmp_path / "run")
    scored = study.ask([study.asking.trial(q) for q in study.questions if q.closed], "")
    replies = scored["reply"].str.strip().tolist()
    assert replies[:2] == replies[2:]
    assert set(scored["outcome"]) <= {"correct", "wrong"}
