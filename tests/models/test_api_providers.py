"""`openai:` against a loopback stub that rejects requests in the providers' own words."""

import base64
import io
import math

import numpy as np
import pytest
from PIL import Image

from drivetrust import QuestionStudy, UserError
from drivetrust._engine import Engine
from drivetrust._imaging import ImageFile, ImageRecipe, as_condition
from drivetrust._models import ANSWERERS, Failure, Request, parse_model
from loopback_api import (
    KEY,
    anthropic_error,
    completion,
    error,
    google_error,
    image_urls_of,
    prompt_of,
    serving,
)
from question_files import write_questions

CLOSED = [Request((), f"p{number}", 4, ("yes", "no")) for number in range(17)]
ODDS = [{"token": "Yes", "logprob": math.log(0.75)}, {"token": "No", "logprob": math.log(0.25)}]
SURE = completion("Yes", logprobs={"content": [{"token": "Yes", "top_logprobs": ODDS}]})


@pytest.fixture
def stub(monkeypatch):
    with serving(monkeypatch) as server:
        yield server


def run(model, requests):
    """The replies, and the notes that the run records."""
    engine = Engine()
    return engine.run(model, requests, ""), engine.models[model.label].notes


def failed(replies):
    return [number for number, reply in enumerate(replies) if isinstance(reply, Failure)]


def picture(folder, width, height, noise=0):
    """A grey picture, under Gaussian noise of that deviation."""
    path = folder / f"{width}x{height}.png"
    Image.new("L", (width, height), 110).save(path, compress_level=1)
    clean = ImageRecipe(ImageFile(path, path.name))
    return as_condition(f"noise_{noise}").apply(clean, 0, "item") if noise else clean


def test_a_system_prompt_is_a_message_of_its_own_and_is_counted(stub):
    plain, told = Request((), "p", 4), Request((), "p", 4, system="You drive a bus. " * 8)
    run(stub.model(), [plain, told])
    user = {"role": "user", "content": [{"type": "text", "text": "p"}]}
    assert [body["messages"] for body in stub.received] == [
        [user],
        [{"role": "system", "content": told.system}, user],
    ]
    assert stub.model().expected_tokens(told) - stub.model().expected_tokens(plain) == 34


@pytest.mark.parametrize(
    "rejection",
    [
        google_error("Logprobs is not enabled for models/gemini-2.5-flash"),
        google_error('Invalid JSON payload received. Unknown name "logprobs": Cannot find field.'),
        error(403, "You are not allowed to request logprobs from this model"),
    ],
)
def test_rejected_logprobs_cost_no_reply_and_are_noted_also_when_cached(stub, rejection):
    stub.fault = lambda body: rejection if "logprobs" in body else None
    for _ in ("asked", "cached"):
        replies, [note] = run(stub.model(), CLOSED)
        assert failed(replies) == []
        assert "rejects `logprobs`" in note
    assert len(stub.received) == len(CLOSED) + 2


@pytest.mark.parametrize(
    "message",
    [
        "Invalid value for 'top_logprobs': must be less than or equal to 5.",
        "Requested sample logprobs of 20, which is greater than max allowed: 5",
    ],
)
def test_fewer_logprobs_are_asked_for_before_none(stub, message):
    stub.fault = lambda body: error(400, message) if body.get("top_logprobs", 0) > 5 else SURE
    replies, [note] = run(stub.model(), CLOSED)
    assert [math.exp(reply.logprobs["yes"]) for reply in replies] == pytest.approx([0.75] * 17)
    assert "5 likeliest" in note
    assert len(stub.received) == len(CLOSED) + 1


def test_ignored_logprobs_are_noted_beside_another_note(stub):
    rejection = error(400, "Unsupported value: 'temperature' does not support 0 with this model.")
    stub.fault = lambda body: rejection if "temperature" in body else None
    _, notes = run(stub.model(), [*CLOSED[:2], Request((), "open", 4)])
    assert len(notes) == 2
    assert "ignores `logprobs`" in notes[0] and "may be sampled" in notes[1]


def test_a_trial_that_fails_anyway_takes_no_option_from_the_others(stub):
    too_long = error(
        400,
        "'max_tokens' or 'max_completion_tokens' is too large: 4. This model's maximum context "
        "length is 4096 tokens and your request has 4095 input tokens (4 > 4096 - 4095).",
    )
    stub.fault = lambda body: too_long if prompt_of(body) == "p0" else SURE
    replies, notes = run(stub.model(), CLOSED)
    assert (failed(replies), notes) == ([0], [])
    assert "maximum context length" in replies[0].error
    assert "max_tokens" in stub.received[-1]


def test_the_reason_in_a_list_is_given_without_the_key(stub):
    stub.fault = lambda body: google_error(f"Unable to process input image for {KEY}.")
    [reply], _ = run(stub.model(), CLOSED[:1])
    assert reply.error.endswith("HTTP 400, Unable to process input image for [key].")


@pytest.mark.parametrize(
    ("rejection", "said"),
    [
        (
            anthropic_error("Your credit balance is too low to access the Anthropic API."),
            "Credit has run out.*balance is too low",
        ),
        (
            anthropic_error("You have reached your specified API usage limits."),
            "Credit has run out.*usage limits",
        ),
        (
            google_error("API key not valid. Please pass a valid API key."),
            "API key not valid.*check OPENAI_API_KEY",
        ),
    ],
)
def test_a_400_about_the_account_stops_at_once(stub, rejection, said):
    stub.fault = lambda body: rejection
    with pytest.raises(UserError, match=said):
        run(stub.model(), CLOSED)
    assert len(stub.received) == 1


@pytest.mark.parametrize("sold", [0, 3])
def test_any_lasting_400_stops_with_its_reason_and_keeps_the_replies(stub, sold):
    rejection = google_error("User location is not supported.", name="FAILED_PRECONDITION")
    stub.fault = lambda body: rejection if len(stub.sold) >= sold else None
    with pytest.raises(UserError, match="User location is not supported"):
        run(stub.model(concurrency=1), CLOSED)
    assert len(stub.received) == sold + 9
    stub.fault = lambda body: None
    run(stub.model(), CLOSED)
    assert sorted(stub.sold) == sorted(request.prompt for request in CLOSED)


def test_a_model_that_takes_no_images_stops_the_run(stub, tmp_path):
    image = picture(tmp_path, 32, 16)
    stub.fault = lambda body: error(400, "Not a multimodal model") if image_urls_of(body) else None
    with pytest.raises(UserError, match="Not a multimodal model"):
        run(stub.model(), [Request((image,), request.prompt, 4) for request in CLOSED])


def test_the_many_questions_of_one_bad_image_fail_alone_in_every_run(stub, tmp_path):
    bad, good = picture(tmp_path, 9000, 2), picture(tmp_path, 32, 16)
    rejection = anthropic_error("At least one of the image dimensions exceed max allowed size")
    stub.fault = lambda body: rejection if arrived(body)[0].shape[1] > 8000 else None
    requests = [Request((image,), each.prompt, 4) for image in (bad, good) for each in CLOSED]
    for _ in ("first", "with only the failures left"):
        stub.received.clear()
        engine = Engine()
        assert failed(engine.run(stub.model(concurrency=1), requests, "")) == list(range(17))
    # Two test requests, after 8 and 16 rejections, which the budget counts.
    assert len(stub.received) == engine.spent["stub"].requests == 19


@pytest.mark.parametrize(
    "response",
    [
        error(400, "The response was filtered", "content_filter"),
        (400, {"status": 400, "code": "content_filter", "message": "The response was filtered"}),
        error(400, "Your input image may contain content that is…", "content_policy_violation"),
        (200, {"choices": [{"finish_reason": "content_filter: PROHIBITED_CONTENT", "index": 0}]}),
    ],
)
def test_a_filtered_prompt_is_refused_and_sent_once(stub, tmp_path, response):
    stub.fault = lambda body: response
    questions = write_questions(tmp_path, scenes=5)
    for _ in ("asked", "cached"):
        study = QuestionStudy(
            "start_here", models=[stub.model()], datasets=[questions], out=tmp_path / "run"
        )
        scored = study.ask([study.asking.trial(q) for q in study.questions if q.closed], "")
        assert list(scored["outcome"]) == ["refused"] * 10
    assert len(stub.received) == 10
    [note] = study.finish().manifest["notebooks"]["start_here"]["models"]["stub"]["notes"]
    assert "content filter" in note


def arrived(body):
    files = (base64.b64decode(url.partition(",")[2]) for url in image_urls_of(body))
    return [np.asarray(Image.open(io.BytesIO(file))).astype(int) for file in files]


def limit_images(stub, limit):
    """As Anthropic does, by the length of each image's base64."""

    def check(body):
        size = max(len(url.partition(",")[2]) for url in image_urls_of(body))
        message = f"image exceeds 5 MB maximum: {size} bytes > {limit} bytes"
        return anthropic_error(message) if size > limit else None

    stub.fault = check


def test_a_noisy_frame_over_5_mb_arrives_without_loss(stub, tmp_path):
    noisy = picture(tmp_path, 1600, 900, noise=30)
    limit_images(stub, 5 * 2**20)
    replies, notes = run(stub.model(), [Request((noisy,), prompt, 4) for prompt in "abc"])
    assert (failed(replies), notes) == ([], [])
    assert np.array_equal(arrived(stub.received[-1])[0], noisy.render())
    formats = [image_urls_of(body)[0].partition(";")[0] for body in stub.received]
    assert formats == ["data:image/png", *["data:image/webp"] * 3]


def test_noise_that_cannot_fit_is_rounded_but_not_smoothed_and_the_run_says_so(stub, tmp_path):
    noisy, clean = picture(tmp_path, 320, 180, noise=50), picture(tmp_path, 320, 180)
    limit_images(stub, 5 * 2**20 // 25)
    for _ in ("asked", "cached"):
        replies, [note] = run(stub.model(), [Request((noisy, clean), "p", 4)])
        assert failed(replies) == []
        assert "noise_50" in note and "by at most 1 of 255" in note
    sent, beside = arrived(stub.received[-1])
    assert np.array_equal(beside, clean.render())
    assert np.abs(sent - noisy.render()).max() == 1
    assert abs(np.mean(sent - noisy.render())) < 0.02
    assert np.std(sent - beside) == pytest.approx(np.std(noisy.render() - beside), rel=0.001)


def test_a_faint_perturbation_is_never_rounded_and_fails_alone(stub, tmp_path):
    faint, clean = picture(tmp_path, 320, 180, noise=4), picture(tmp_path, 320, 180)
    limit_images(stub, 50_000)
    replies, _ = run(stub.model(), [Request((image,), "p", 4) for image in (faint, clean)])
    assert failed(replies) == [0]
    assert "exceeds 5 MB" in replies[0].error and "smaller images" in replies[0].error
    pictures = [arrived(body)[0] for body in stub.received]
    assert [np.array_equal(each, faint.render()) for each in pictures].count(True) == 2
    assert len(pictures) == 3


def test_a_request_that_is_too_large_as_a_whole_is_shrunk_too(stub, tmp_path):
    noisy = picture(tmp_path, 320, 180, noise=30)
    rejection = anthropic_error("Request exceeds the maximum size", 413, "request_too_large")
    stub.fault = lambda body: rejection if len("".join(image_urls_of(body))) > 1.1e6 else None
    replies, _ = run(stub.model(concurrency=1), [Request((noisy,) * n, "p", 4) for n in (6, 1)])
    assert failed(replies) == []
    [alone] = (urls for body in stub.received if len(urls := image_urls_of(body)) == 1)
    assert alone[0].startswith("data:image/png")


@pytest.mark.parametrize(
    ("model", "keys", "size", "tokens"),
    [
        ("openai:gpt-4o-mini", {}, (1600, 900), 36_835),
        ("autotrust:gpt-4o-mini", {}, (1600, 900), 36_835),
        ("openai:ft:gpt-4o-mini-2024-07-18:lab::x1", {"detail": "low"}, (1600, 900), 2833),
        ("openai:openai/gpt-4o", {}, (1024, 1024), 85 + 4 * 170),
        ("openai:gpt-4o", {}, (2048, 4096), 85 + 6 * 170),
        ("openai:gpt-5.1", {}, (500, 300), 70 + 140),
        ("openai:gpt-4.1-mini", {}, (1600, 900), math.ceil(50 * 29 * 1.62)),
        # The examples of OpenAI's, Anthropic's and Google's guides.
        ("openai:gpt-6-astra", {"detail": "high"}, (1024, 1024), 1229),
        ("openai:gpt-6-astra", {"detail": "high"}, (2048, 2048), 3000),
        ("openai:gpt-6-astra", {"detail": "high"}, (4096, 512), 2458),
        ("openai:o4-mini", {}, (1800, 2400), math.ceil(1452 * 1.72)),
        ("openai:claude-haiku-4-5", {}, (1000, 1000), 1296),
        ("openai:claude-sonnet-4-20250514", {}, (1920, 1080), pytest.approx(1560, rel=0.01)),
        ("openai:claude-opus-4-7", {}, (1920, 1080), 2691),
        ("openai:claude-sonnet-5", {}, (3840, 2160), 4784),
        ("openai:gemini-2.5-flash", {}, (960, 540), 6 * 258),
        ("openai:gemini-2.5-flash", {}, (384, 216), 258),
        ("openai:gemini-3-flash-preview", {}, (1600, 900), 1120),
        ("openai:Xkev/llava-o1", {}, (1600, 900), 1100),
        ("openai:gpt-4o-mini", {"image_tokens": 0}, (1600, 900), 0),
    ],
)
def test_a_dry_run_counts_an_image_as_its_provider_does(stub, tmp_path, model, keys, size, tokens):
    spec = parse_model({"model": model, "base_url": stub.model().base_url, **keys}, ANSWERERS)
    engine = Engine(dry_run=True)
    engine.run(spec, [Request((picture(tmp_path, *size, noise=10),) * 2, "", 4)], "")
    assert (engine.stages[0].api_tokens - 4) / 2 == tokens
    assert stub.received == []


def test_a_dry_run_sizes_any_source_and_survives_an_unreadable_one(stub, tmp_path):
    class Drawn:
        name = checksum = "drawn"

        def load(self):
            return np.zeros((600, 100, 3), np.uint8)

    (tmp_path / "bad.png").write_text("not a picture")
    bad = ImageFile(tmp_path / "bad.png", "bad.png")
    model = stub.model(model="openai:gpt-4o")
    counts = [model.expected_tokens(Request((ImageRecipe(s),), "", 0)) for s in (Drawn(), bad)]
    assert counts == [85 + 2 * 170, 1100]
