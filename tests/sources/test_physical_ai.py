"""PhysicalAI-AV's reader, through NVIDIA's package, on invented clips."""

import hashlib
import json
import pickle
import shutil
import socket
import threading
import urllib.parse
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from huggingface_hub import constants

from drivetrust._errors import UserError
from drivetrust._imaging import geometry_of
from drivetrust._schema import validate
from drivetrust._sources import FORWARD_CAMERAS
from drivetrust._sources._physical_ai import REPOSITORY, PhysicalAi, Store

pytest.importorskip("physical_ai_av")
from physical_ai_files import REVISION, brightness, speed_and_curvature, write_hub_cache

USABLE = [f"clip-{number}" for number in range(6)]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_hub_cache(tmp_path_factory.mktemp("hub"))


@pytest.fixture
def copy(folder, tmp_path):
    return shutil.copytree(folder, tmp_path / "copy é")


@pytest.fixture(autouse=True)
def _only_loopback_and_no_keyboard(monkeypatch):
    resolve = socket.getaddrinfo

    def local_only(host, *arguments, **keywords):
        if host != "127.0.0.1":
            pytest.fail(f"asked for {host}")
        return resolve(host, *arguments, **keywords)

    monkeypatch.setattr(socket, "getaddrinfo", local_only)
    monkeypatch.setattr("builtins.input", lambda prompt: pytest.fail(prompt))


def read(seed=0, **keys):
    return validate(PhysicalAi, keys, "clips").read("av", seed)


def scenes(clips):
    return [clip.scene for clip in clips]


def test_a_delayed_frame_is_decoded_at_its_time(folder):
    (clip,) = read(folder=folder, ids=["clip-4"], t0=3)
    geometry = geometry_of(clip.frames[0][-1])
    assert (geometry.scene, geometry.time, geometry.depth) == ("clip-4", 3, None)
    assert geometry.earlier(0.2).checksum == clip.frames[0][1].checksum
    np.testing.assert_allclose(geometry.earlier(1).load()[9, 9], brightness(4, 0, 59), atol=3)


def test_a_clip_holds_the_right_frames_and_motion(folder):
    (clip,) = read(folder=folder, ids=["clip-4"], t0=3)
    assert clip.cameras == FORWARD_CAMERAS
    assert clip.columns.items() >= {("id", "clip-4"), ("t0", "3"), ("split", "val")}
    for camera, row in enumerate(pickle.loads(pickle.dumps(clip.frames))):
        for source, frame in zip(row, [80, 83, 86, 89], strict=True):
            pixels = source.load()
            assert pixels.shape[1::-1] == source.size == (64, 36)
            np.testing.assert_allclose(pixels[9, 9], brightness(4, camera, frame), atol=3)
            np.testing.assert_allclose(pixels[9, 50], (200, 40, 40), atol=4)
    speed, curvature = speed_and_curvature(4)
    history = clip.history
    for times, path in [(clip.future_times, clip.truth), (history.times, history.positions)]:
        turn = speed * curvature * times
        arc = np.column_stack([np.sin(turn), 1 - np.cos(turn)]) / curvature
        np.testing.assert_allclose(path[:, :2], arc, atol=1e-6)
    np.testing.assert_allclose(history.rotations[:, 1, 0], np.sin(turn), atol=1e-9)


def test_a_sample_is_seeded_nested_and_of_usable_clips(folder):
    assert scenes(read(folder=folder)) == USABLE
    assert scenes(read(folder=folder, split="train")) == ["clip-6"]
    assert scenes(read(folder=folder, exclude=USABLE[1:])) == ["clip-0"]
    assert "clip-8" in scenes(read(folder=folder, cameras=list(FORWARD_CAMERAS[:2])))
    samples = [scenes(read(seed, folder=folder, count=2)) for seed in (0, 0, 1, 2)]
    assert samples[0] == samples[1] and len(set(map(tuple, samples))) > 1
    assert set(samples[0]) < set(scenes(read(folder=folder, count=4)))


def test_ids_come_from_a_table_beside_the_params(folder, tmp_path):
    (tmp_path / "ids.csv").write_text("clip_id\nclip-6\nclip-1\nclip-6\n")
    source = validate(PhysicalAi, {"folder": folder, "ids": "ids.csv"}, "clips", base=tmp_path)
    assert [clip.columns["split"] for clip in source.read("av", 0)] == ["val", "train"]


def test_each_video_is_decoded_once_for_all_its_frames(copy, monkeypatch):
    (clip,) = read(folder=copy, ids=["clip-2"])
    asked, feature = [], Store.feature
    monkeypatch.setattr(Store, "feature", lambda *given: asked.append(given[2]) or feature(*given))
    for source in [source for row in clip.frames for source in row] * 2:
        source.load()[:] = 0
    assert asked == list(FORWARD_CAMERAS[1:])
    assert clip.frames[0][0].load().any()


def test_checksums_follow_content_and_not_place(folder, copy):
    here, there = (read(folder=place, count=2) for place in (folder, copy))
    sums = [[f.checksum for c in clips for row in c.frames for f in row] for clips in (here, there)]
    assert sums[0] == sums[1] and len(set(sums[0])) == 32


def test_a_partial_and_older_download(copy):
    next(copy.glob("camera/*/*chunk_0001.zip")).unlink()
    (copy / "metadata/feature_presence.parquet").rename(copy / "metadata/sensor_presence.parquet")
    assert scenes(read(folder=copy)) == USABLE[:4]
    with pytest.raises(UserError, match=r"first clip-5.*download their chunks"):
        read(folder=copy, ids=["clip-0", "clip-5"])
    next(copy.glob("labels/*/*chunk_0000.zip")).write_bytes(b"cut short")
    with pytest.raises(UserError, match="egomotion of the PhysicalAI-AV clip clip-0 cannot be"):
        read(folder=copy)


def test_the_hub_cache_is_read_without_the_network(folder):
    for revision in (None, REVISION):
        clips = read(hub_cache=folder.parents[2], revision=revision, stream=False)
        assert scenes(clips) == USABLE and clips[0].columns["revision"] == REVISION
    with pytest.raises(UserError, match="not in the hub cache"):
        read(hub_cache=folder.parents[2], revision="e" * 40, stream=False)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"split": "validation"}, "no split 'validation'; use one of train, val"),
        ({"ids": ["clip-99"]}, "no clip 'clip-99'"),
        ({"ids": []}, "0 of the chosen"),
        ({"ids": ["clip-0"], "split": "train"}, "not both"),
        ({"count": 7}, "6 of the chosen.*lower `count`"),
        ({"t0": 1}, "greater than 1.6"),
        ({"t0": 9}, "check `t0`"),
        ({"cameras": ["camera_rear_tele_30fov"]}, "lists no camera_rear_tele_30fov"),
    ],
)
def test_mistakes_get_a_remedy(folder, keys, words):
    with pytest.raises(UserError, match=words):
        read(folder=folder, **keys)


def test_problems_come_all_at_once(tmp_path):
    ids, files = PhysicalAi(folder=tmp_path, ids=tmp_path / "ids.csv").problems()
    assert "ids.csv does not exist" in ids and "lacks features.csv, clip_index.parquet" in files


class Hub(BaseHTTPRequestHandler):
    """As much of the hub's interface as reading one data set needs."""

    def do_GET(self):
        path = urllib.parse.unquote(urllib.parse.urlsplit(self.path).path)
        if self.server.gated:
            return self.reply(401, b"", {"X-Error-Code": "GatedRepo"})
        if "/resolve/" in path:
            return self.send_file(path.partition("/resolve/")[2].partition("/")[2])
        if "/tree/" in path:
            place = self.server.folder / path.partition(f"/tree/{REVISION}")[2].lstrip("/")
            return self.reply(200, json.dumps([self.facts(f) for f in place.iterdir()]).encode())
        return self.reply(200, json.dumps({"id": REPOSITORY, "sha": REVISION}).encode())

    do_HEAD = do_GET

    def do_POST(self):
        form = urllib.parse.parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode())
        # So large that the package would ask for confirmation.
        found = [self.facts(self.server.folder / p) | {"size": 10**12} for p in form["paths"]]
        self.reply(200, json.dumps(found).encode())

    def facts(self, file):
        kind = "file" if file.is_file() else "directory"
        path = file.relative_to(self.server.folder).as_posix()
        return {"type": kind, "path": path, "size": file.stat().st_size, "oid": "0"}

    def send_file(self, name):
        if not (self.server.folder / name).is_file():
            return self.reply(404, b"", {"X-Error-Code": "EntryNotFound"})
        content = (self.server.folder / name).read_bytes()
        headers = {"X-Repo-Commit": REVISION, "ETag": hashlib.sha1(content).hexdigest()}
        first, _, last = self.headers.get("Range", "").removeprefix("bytes=").partition("-")
        part = content[int(first or 0) : int(last) + 1 if last else None]
        return self.reply(206 if first else 200, part, headers)

    def reply(self, status, body, headers=()):
        self.send_response(status)
        for header in {"Content-Length": len(body), **dict(headers)}.items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else body)

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(folder, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.folder, server.gated = folder, False
        address = f"http://127.0.0.1:{server.server_port}"
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, address)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", address)
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def test_streaming_keeps_no_chunk_and_gives_the_same_clips(hub, folder, tmp_path):
    streamed = read(hub_cache=tmp_path / "hub", count=3)
    for ours, local in zip(streamed, read(folder=folder, count=3), strict=True):
        np.testing.assert_array_equal(ours.frames[3][2].load(), local.frames[3][2].load())
        np.testing.assert_array_equal(ours.truth, local.truth)
        assert ours.columns["revision"] == REVISION
    assert not list(tmp_path.glob("hub/**/*.zip"))


def test_a_gated_data_set_names_its_licence(hub, tmp_path):
    hub.gated = True
    (problem,) = PhysicalAi(hub_cache=tmp_path).problems()
    assert "gated; accept its licence at https://huggingface.co/datasets/nvidia/" in problem
