"""The six short names, as far as they can be tested without the makers' code."""

import json
import pickle
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from huggingface_hub import constants

from drivetrust import UserError
from drivetrust._models import ANSWERERS, Request
from hf_asking import ask, recipes, spec

NAMES = [name for name in ANSWERERS if name.startswith("autotrust:")]
COMMIT = "0" * 40


@pytest.fixture(autouse=True)
def hub(tmp_path, monkeypatch):
    """Empty and offline. Calling it puts a file there."""
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    for variable in ("OPENAI_API_KEY", "OPENAI_BASE_URL"):
        monkeypatch.delenv(variable, raising=False)

    def put(repository, file):
        folder = tmp_path / "hub" / f"models--{repository.replace('/', '--')}"
        write(folder / "refs" / "main", COMMIT)
        return write(folder / "snapshots" / COMMIT / file)

    return put


def write(path, text="{}"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def test_they_bear_the_papers_names_and_survive_being_written_down():
    models = [spec(name) for name in NAMES]
    assert [model.label for model in models] == [
        *("LLaVA-v1.6", "GPT-4o-mini", "DriveLM-Agent"),
        *("DriveLM-Challenge", "Dolphins", "EM-VLM4AD"),
    ]
    assert sum("gradients" in model.abilities for model in models) == 5
    for model in models:
        assert spec(model.model_dump(exclude_defaults=True)) == model
        assert pickle.loads(pickle.dumps(model)) == model
    with pytest.raises(ValueError, match="did you mean 'autotrust:dolphins'"):
        spec("autotrust:dolphin")


@pytest.mark.parametrize(
    ("name", "missing"),
    [
        ("llava", ["llava-hf/llava-v1.6-mistral-7b-hf"]),
        ("gpt-4o-mini", ["OPENAI_API_KEY"]),
        ("drivelm-agent", ["blip2-flan-t5-xl", "may be private"]),
        ("drivelm-challenge", ["OpenDriveLab/DriveLM", "`checkpoint`", "`llama`", "`interpreter`"]),
        ("dolphins", ["SaFoLab-WISC/Dolphins", "gray311/Dolphins", "mpt-7b", "`interpreter`"]),
        ("em-vlm4ad", ["akshaygopalkr/EM-VLM4AD", "latest_model.pth", "t5-large", "`interpreter`"]),
    ],
)
def test_all_that_is_missing_is_listed_at_once(name, missing, tmp_path):
    where = {"interpreter": tmp_path / "absent"} if "`interpreter`" in missing else {}
    problems = spec(f"autotrust:{name}", **where).problems()
    assert len(problems) == len(missing)
    assert all(words in problem for words, problem in zip(missing, problems, strict=True))


def test_dolphins_is_identified_without_its_weights_and_refuses_our_transformers(hub, tmp_path):
    hub("gray311/Dolphins", ".gitattributes")
    hub("anas-awadalla/mpt-7b", "config.json")
    write(tmp_path / "code" / "mllm" / "a.py")
    model = spec("autotrust:dolphins", checkout=tmp_path / "code", interpreter=sys.executable)
    assert model.identity()["checkpoint"] == {"hub": "gray311/Dolphins", "revision": COMMIT}
    with pytest.raises(UserError, match=r"environment\.yml"):
        model.load()
    file = hub("gray311/Dolphins", "checkpoint.pt")
    assert model.parts()["checkpoint"].fetch() == file


def test_identity_follows_the_makers_code_the_weights_and_the_decoding(tmp_path):
    entry = {
        "model": "autotrust:drivelm-challenge",
        "checkout": tmp_path / "code",
        "checkpoint": write(tmp_path / "adapter.pth"),
        "llama": tmp_path / "llama",
    }
    files = [write(tmp_path / "llama" / name) for name in ("tokenizer.model", "7B/params.json")]
    assert any("lacks 7B/*.pth" in problem for problem in spec(entry).problems())
    files += [write(tmp_path / "llama/7B/consolidated.00.pth"), entry["checkpoint"]]
    files += [write(tmp_path / "code" / spec(entry).package / "llama.py")]
    seen = [spec(entry).identity(), spec(entry, top_p=1).identity()]
    assert spec(entry, name="other", timeout=5).identity() == seen[0]
    for file in files:
        write(file, "changed")
        seen.append(spec(entry).identity())
    assert len(set(map(str, seen))) == len(seen)


def test_a_short_name_shares_its_replies_only_with_the_same_settings(hub):
    llava, gpt = spec("autotrust:llava"), spec("autotrust:gpt-4o-mini")
    hub(llava.target, "config.json")
    long = {"model": f"hf:{llava.target}", "dtype": "float16"}
    assert llava.identity() != spec(long).identity()
    assert llava.identity() == spec(long, template=llava.template, max_tokens=1024).identity()
    long = "openai:gpt-4o-mini-2024-07-18"
    assert gpt.samples and gpt.identity() != spec(long).identity()
    assert gpt.identity() == spec(long, temperature=None, image_first=False).identity()


def test_gpt_4o_mini_is_sent_what_the_paper_sent(tmp_path, monkeypatch):
    class Echo(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"])).decode()
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps({"choices": [{"message": {"content": body}}]}).encode())

    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Echo) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        model = spec("autotrust:gpt-4o-mini", base_url=f"http://127.0.0.1:{server.server_port}/v1")
        (reply,) = ask(model.load(), [Request((recipes(tmp_path)[0],), "Any cars?", 8)])
    sent = json.loads(reply["text"])
    assert sent["model"] == "gpt-4o-mini-2024-07-18" and "temperature" not in sent
    assert [part["type"] for part in sent["messages"][0]["content"]] == ["text", "image_url"]


def test_those_in_their_makers_code_have_no_system_role():
    without = [name for name in NAMES if not spec(name, system="Drive.").has_system_role]
    assert without == NAMES[3:]
