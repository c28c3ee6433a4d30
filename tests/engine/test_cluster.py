"""`ray_address`, on two nodes that cannot see the driver's files, of which one keeps being lost."""

import pickle
import shutil
import subprocess
import threading
from types import SimpleNamespace

import pytest

import question_files
from engine import cluster_studies
from engine.cluster_studies import LOSING, answers, studies
from ray_cluster import ADDRESS, ADDRESSES, two_machines, why_not
from tiny_models import save_tiny_model
from video_files import write_video

OWN = """
import numpy as np
from neighbour import sighted

def answer(images, prompt):
    return sighted(images, prompt)

def path(observation, side):
    return np.column_stack([observation.future_times, side * observation.future_times])

def plan(observation, seeds):
    return "Ahead.", path(observation, observation.frames.mean() / 255)

class Tracker:
    def reset(self):
        self.side = 0.0

    def __call__(self, observation, seeds):
        self.side += (observation.frames.mean() / 255 - self.side) / 10
        return "Ahead.", path(observation, self.side)
"""
# The trial on the second node is there when that is killed. It then crashes two workers.
UNLUCKY = """
import os, platform, time

def answer(images, prompt):
    folder = os.path.dirname(__file__) + "/losses"
    if platform.node() == "second":
        os.makedirs(f"{folder}/{prompt}")
        time.sleep(600)
    while not os.path.isdir(folder):
        time.sleep(0.05)
    if os.path.isdir(own := f"{folder}/{prompt}") and (crashes := len(os.listdir(own))) < 2:
        os.mkdir(f"{own}/{crashes}")
        os._exit(1)
    return prompt
"""
CHOOSES_BFLOAT16 = """
import sys

if sys.orig_argv[1].endswith("default_worker.py"):
    from drivetrust._models.hf import _spec

    _spec.best_dtype = lambda device: "bfloat16"
"""
SECONDS = 600


def lay_out(cluster):
    driver = cluster.home / "driver"
    question_files.write_questions(driver)
    write_video(driver / "drive.mp4", range(50), rate=10)
    (driver / "own.py").write_text(OWN)
    shutil.copy(question_files.__file__, driver / "neighbour.py")
    (cluster.shared / "unlucky.py").write_text(UNLUCKY)
    shutil.copytree(save_tiny_model("llava", cluster.shared / "llava"), driver / "weights")
    for name in ADDRESSES:
        (cluster.home / name / "site").mkdir()
        (cluster.home / name / "site" / "sitecustomize.py").write_text(CHOOSES_BFLOAT16)
        save_tiny_model("llava", cluster.home / name / "weights", seed=1)
    return driver


@pytest.fixture(scope="module")
def ran():
    if reason := why_not():
        pytest.skip(reason)
    with two_machines() as cluster:
        folder, log = lay_out(cluster), cluster.root / "driver.log"
        cluster.start_node("head")
        with log.open("w") as stderr:
            arguments = cluster_studies.__file__, ADDRESS, cluster.shared
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": stderr}
            driver = cluster.start_driver(*arguments, **pipes)
        orders = {"start\n": cluster.start_node, "kill\n": cluster.kill}
        (deadline := threading.Timer(SECONDS, cluster.kill, ["driver"])).start()
        try:
            for order in filter(orders.get, driver.stdout):
                orders[order]("second")
                print(file=driver.stdin, flush=True)
            assert driver.wait() == 0, [file.read_text() for file in cluster.root.glob("*.log")]
        finally:
            deadline.cancel()
        found = pickle.loads((folder / "found.pickle").read_bytes())
        yield SimpleNamespace(cluster=cluster, folder=folder, found=found)


@pytest.mark.parametrize("name", studies(""))
def test_a_cluster_equals_one_process_also_when_it_loses_a_node(name, ran, tmp_path, monkeypatch):
    monkeypatch.chdir(ran.folder)
    study, model = studies(ran.cluster.shared / "llava")[name]
    dtype = {"dtype": "bfloat16"} if name == "checkpoint" else {}
    alone, _ = study({"model": model, **dtype}, tmp_path / "run")
    table, manifest, told = ran.found[name]
    assert ("A worker was lost" in told) == (name in LOSING)
    assert table.equals(alone) and len(alone.astype(str).drop_duplicates()) > 3
    assert not any(record["caveats"] for record in manifest["models"].values())


def test_replies_are_cached_and_recorded_under_the_workers_dtype(ran, tmp_path, monkeypatch):
    monkeypatch.chdir(ran.folder)
    monkeypatch.setenv("DRIVETRUST_CACHE", str(ran.folder / "cache"))
    table, manifest, _ = ran.found["checkpoint"]
    assert manifest["models"]["llava"]["identity"]["dtype"] == "bfloat16"
    for dtype, calls in [("bfloat16", 0), ("float32", len(table))]:
        model = {"model": f"hf:{ran.cluster.shared}/llava", "dtype": dtype}
        here, manifest = answers(model, tmp_path / dtype)
        assert manifest["notebooks"]["start_here"]["model_calls"] == calls
        assert here.equals(table) == (dtype == "bfloat16")


def test_a_lost_node_does_not_count_against_its_trials(ran):
    assert [reply.text for reply in ran.found["unlucky"]] == ["0", "1"]
    assert len(list(ran.cluster.shared.glob("losses/*/*"))) == 2


def test_a_node_with_other_weights_does_not_answer(ran):
    assert "on head differs from the driver's in checksum" in ran.found["other weights"]


def test_no_copy_of_the_video_stays_on_a_node(ran):
    assert list((ran.cluster.home / "head").rglob("drive.mp4")) == []


def test_the_nodes_have_no_route_out_and_nothing_that_would_use_one(ran):
    for network in ran.cluster.networks.values():
        routes = subprocess.check_output(["ip", "-n", network, "route"], text=True)
        assert [route.split()[0] for route in routes.splitlines()] == ["10.0.0.0/30"]
    logs = {file.name for file in ran.cluster.root.glob("ray/session_latest/logs/*")}
    assert "gcs_server.out" in logs and "dashboard.log" not in logs
