import hashlib
import io
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from random import Random

import pytest
from typer.testing import CliRunner

from drivetrust import UserError
from drivetrust._cli import app
from drivetrust._sources import _downloads
from drivetrust._sources._downloads import fetch

CONTENT = Random(0).randbytes(300_000)
SHA256 = hashlib.sha256(CONTENT).hexdigest()
TABLE = "v1.0-mini/sample_data.json"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, wanted = self.server, self.headers.get("Range")
        server.ranges.append(wanted)
        fault = server.faults.pop(0) if server.faults else None
        body = server.files.get(self.path)
        if body is None or fault == "busy":
            return self.send_error(404 if body is None else 503)
        tag = f'"{hashlib.sha256(body).hexdigest()}"'
        resumes = wanted and fault != "no ranges" and self.headers.get("If-Range", tag) == tag
        start = int(wanted[6:-1]) if resumes else 0
        self.send_response(416 if start >= len(body) else 206 if resumes else 200)
        if resumes:
            part = "*" if start >= len(body) else f"{start}-{len(body) - 1}"
            self.send_header("Content-Range", f"bytes {part}/{len(body)}")
        self.send_header("ETag", tag)
        self.send_header("Content-Length", str(len(body[start:])))
        self.end_headers()
        self.wfile.write(body[start : start + 2**17] if fault == "cut" else body[start:])

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(_downloads, "PAUSES", (0,))
    with HTTPServer(("127.0.0.1", 0), Handler) as running:
        running.files, running.faults, running.ranges = {"/file": CONTENT}, [], []
        running.url = f"http://127.0.0.1:{running.server_port}"
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        yield running
        running.shutdown()


def download(*words):
    return CliRunner().invoke(app, ["download", *map(str, words)], catch_exceptions=False)


def archive(*members):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as tar:
        for name, content in (("samples/a.jpg", CONTENT), *members):
            member = tarfile.TarInfo(name)
            if content not in (tarfile.SYMTYPE, tarfile.LNKTYPE):
                member.size = len(content)
                tar.addfile(member, io.BytesIO(content))
            else:
                member.type, member.linkname = content, ".."
                tar.addfile(member)
    return packed.getvalue()


def files_in(folder):
    found = (path for path in folder.rglob("*") if path.is_file() and path.suffix != ".lock")
    return {path.relative_to(folder).as_posix() for path in found}


def interrupted(server, target):
    server.faults = ["cut", "busy"]
    with pytest.raises(UserError, match="run the command again, which resumes"):
        fetch(f"{server.url}/file", target)
    assert not target.exists()
    server.ranges.clear()


def test_a_cut_connection_resumes_by_itself(server, tmp_path):
    server.faults = ["cut", "cut"]
    assert fetch(f"{server.url}/file", tmp_path / "file", SHA256)
    assert server.ranges == [None, "bytes=131072-", "bytes=262144-"]
    assert files_in(tmp_path) == {"file"}


@pytest.mark.parametrize("meanwhile", ["nothing", "no ranges", "changed", "whole", "too long"])
def test_a_later_command_resumes(server, tmp_path, meanwhile):
    interrupted(server, tmp_path / "file")
    server.faults = [meanwhile]
    if meanwhile == "changed":
        server.files["/file"] = CONTENT[::-1]
    if meanwhile in ("whole", "too long"):
        (tmp_path / "file.partial").write_bytes(CONTENT + b"!" * (meanwhile == "too long"))
    fetch(f"{server.url}/file", tmp_path / "file")
    assert server.ranges[0].startswith("bytes=")
    assert (tmp_path / "file").read_bytes() == server.files["/file"]


def test_a_damaged_beginning_is_fetched_again(server, tmp_path):
    (tmp_path / "file.partial").write_bytes(b"damaged")
    fetch(f"{server.url}/file", tmp_path / "file", SHA256)
    assert (tmp_path / "file").read_bytes() == CONTENT


def test_a_corrupted_file_is_not_kept(server, tmp_path):
    server.files["/file"] = CONTENT[::-1]
    with pytest.raises(UserError, match="wrong checksum"):
        fetch(f"{server.url}/file", tmp_path / "file", SHA256)
    with pytest.raises(UserError, match="HTTP 404"):
        fetch(f"{server.url}/other", tmp_path / "file")
    assert files_in(tmp_path) == set()


def test_autotrust_fetches_only_what_is_absent_or_altered(server, tmp_path, monkeypatch):
    names = ["qa-pairs/a.json", "qa-pairs/b/c.json"]
    monkeypatch.setattr(_downloads, "autotrust_checksums", lambda: dict.fromkeys(names, SHA256))
    server.files = {f"/{name}": CONTENT for name in names}
    assert "2 had to be" in download("autotrust", "--to", tmp_path, "--url", server.url).stderr
    (tmp_path / names[1]).write_text("[]")
    assert "1 had to be" in download("autotrust", "--to", tmp_path, "--url", server.url).stderr
    assert len(server.ranges) == 3 and (tmp_path / names[1]).read_bytes() == CONTENT


def test_the_pinned_checksums_are_those_of_the_real_files(shared_data):
    pinned, folder = _downloads.autotrust_checksums(), shared_data / "autotrust"
    real = {
        path.relative_to(folder).as_posix(): hashlib.sha256(path.read_bytes()).hexdigest()
        for path in folder.glob("qa-pairs/**/*.json")
    }
    assert len(pinned) == 26 and len(real) >= 24 and real.items() <= pinned.items()


def test_nuscenes_mini_is_unpacked_once(server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    server.files["/mini"], server.faults = archive((f"./{TABLE}", b"[]")), ["cut"]
    for _ in range(2):
        assert download("nuscenes-mini", "--url", f"{server.url}/mini").exit_code == 0
    assert len(server.ranges) == 2
    assert files_in(tmp_path / "data/nuscenes-mini") == {"samples/a.jpg", TABLE}
    assert (tmp_path / "data/nuscenes-mini/samples/a.jpg").read_bytes() == CONTENT


@pytest.mark.parametrize(
    "flaw",
    [
        *("../out", "samples/../../../out", "..\\out", "C:out", "absolute"),
        *("symlink", "hard link", "flipped bit", "truncated", "a web page", "other data"),
        "file as folder",
    ],
)
def test_an_unsound_archive_leaves_nothing(server, tmp_path, flaw):
    table = (TABLE, b"[]")
    sound = archive(table)
    server.files["/mini"] = {
        "absolute": lambda: archive(table, (str(tmp_path / "out"), b"x")),
        "symlink": lambda: archive(table, ("up", tarfile.SYMTYPE), ("up/out", b"x")),
        "hard link": lambda: archive(table, ("up", tarfile.LNKTYPE)),
        "file as folder": lambda: archive(table, ("up", b"x"), ("up/out", b"x")),
        "flipped bit": lambda: sound[:9000] + bytes([sound[9000] ^ 1]) + sound[9001:],
        "truncated": lambda: sound[:-6],
        "a web page": lambda: b"<html>Please log in</html>",
        "other data": archive,
    }.get(flaw, lambda: archive(table, (flaw, b"x")))()
    with pytest.raises(UserError, match="damaged or unsafe"):
        download("nuscenes-mini", "--to", tmp_path / "a/b", "--url", f"{server.url}/mini")
    assert files_in(tmp_path) == set()


def test_gated_data_gets_its_steps_and_a_wrong_name_a_remedy():
    assert "accept the terms" in download("DriveLM").stdout
    with pytest.raises(UserError, match="did you mean 'nuscenes-mini'"):
        download("nuscene-mini")
