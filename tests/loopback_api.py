"""An OpenAI-compatible server on loopback, whose responses a test chooses."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from drivetrust._models import ANSWERERS, parse_model

KEY = "sk-test-0123456789"


def prompt_of(body):
    return body["messages"][-1]["content"][-1]["text"]


def image_urls_of(body):
    parts = body["messages"][-1]["content"]
    return [part["image_url"]["url"] for part in parts if part["type"] == "image_url"]


def completion(content, finish="stop", logprobs=None, **message):
    choice = {"message": {"content": content, **message}, "finish_reason": finish}
    usage = {"prompt_tokens": 9, "completion_tokens": 1}
    return 200, {"choices": [{**choice, "logprobs": logprobs}], "usage": usage}


def error(status, message, code=None, **headers):
    return status, {"error": {"message": message, "code": code}}, headers


def google_error(message, status=400, name="INVALID_ARGUMENT"):
    return status, [{"error": {"code": status, "message": message, "status": name}}]


def anthropic_error(message, status=400, kind="invalid_request_error"):
    return status, {"type": "error", "error": {"type": kind, "message": message}}


class Stub(ThreadingHTTPServer):
    """Echoes each prompt, unless `fault(body)` gives another response."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.fault = lambda body: None
        self.received, self.sold = [], []

    def model(self, **options):
        url = f"http://127.0.0.1:{self.server_port}/v1"
        return parse_model({"model": "openai:stub", "base_url": url, **options}, ANSWERERS)


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.received.append(body)
        response = self.server.fault(body)
        if response == "hang up":
            return
        if response is None:
            self.server.sold.append(prompt_of(body))
        status, content, *headers = response or completion(prompt_of(body))
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", **dict(*headers)}.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(content if isinstance(content, bytes) else json.dumps(content).encode())

    def log_message(self, *_):
        pass


@contextmanager
def serving(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    with Stub() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
