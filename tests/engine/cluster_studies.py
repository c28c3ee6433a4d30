"""The studies that a cluster is tested with. As a program, this is the cluster's driver.

The driver prints `start` or `kill` for the test to do that to the second node, and reads a line.
"""

import contextlib
import io
import pickle
import sys
import time
from pathlib import Path
from unittest import mock

from drivetrust import ClipStudy, QuestionStudy, UserError
from drivetrust._engine import Engine
from drivetrust._engine._pool import connect
from drivetrust._engine._progress import Progress
from drivetrust._imaging import ImageFile, ImageRecipe
from drivetrust._models import ANSWERERS, HfSpec, Request, parse_model
from drivetrust.planning import plan_trials, score_plans

LOSING = ("tracker", "checkpoint")
"""The studies during which a node is killed. Starting it again takes seconds."""


def answers(model, out, **options):
    study = QuestionStudy(
        "start_here", models=[model], datasets=["questions.csv"], out=out, batch_size=1, **options
    )
    table = study.ask([study.asking.trial(q) for q in study.questions if q.closed], "")
    return table[["reply", "outcome", "logprobs"]], study.finish().manifest


def plans(planner, out, **options):
    clips = [{"video": "drive.mp4", "every": 0.5, "stretch": 1.5}]
    study = ClipStudy("perturbation", planners=[planner], clips=clips, out=out, **options)
    trials = plan_trials(study.clips, ["noise_30", "delay_0.2"], study.seeding)
    table = score_plans(study.plan(trials, "plans"))
    table["trajectory"] = [path.tolist() for path in table["trajectory"]]
    return table[["condition", "explanation", "trajectory"]], study.finish().manifest


def studies(checkpoint):
    return {
        "function": (answers, "python:own.py:answer"),
        "planner": (plans, "python:own.py:plan"),
        "tracker": (plans, "python:own.py:Tracker"),
        "checkpoint": (answers, f"hf:{checkpoint}"),
    }


def _order(word):
    print(word, flush=True)
    input()


def _wait_for_nodes(ray, count):
    while sum(node["Alive"] for node in ray.nodes()) != count:
        time.sleep(0.1)


def _start_second(ray):
    _order("start")
    _wait_for_nodes(ray, 2)


@contextlib.contextmanager
def _losing_second(ray):
    """The node is killed at the first result. Gives what the user is told meanwhile."""
    advance, orders = Progress.advance, ["kill"]

    def advancing(progress, count):
        advance(progress, count)
        if count and orders:
            _order(orders.pop())

    with (
        mock.patch.object(Progress, "advance", advancing),
        contextlib.redirect_stderr(io.StringIO()) as told,
    ):
        yield told
    _wait_for_nodes(ray, 1)


def _replies(model, prompts, **options):
    engine = Engine(**options)
    try:
        images = [ImageRecipe(ImageFile(Path(f"{n}.png").absolute(), n)) for n in prompts]
        requests = [Request((image,), image.source.name, 2) for image in images]
        return engine.run(parse_model(model, ANSWERERS), requests, "")
    except UserError as error:
        return str(error)
    finally:
        engine.unload()


def _drive(address, shared):
    ray, found = connect(address, None), {}
    _start_second(ray)
    for name, (study, model) in studies(shared / "llava").items():
        is_lost = name in LOSING
        with _losing_second(ray) if is_lost else contextlib.nullcontext(io.StringIO()) as told:
            found[name] = (*study(model, f"runs/{name}", ray_address=address), told.getvalue())
        if is_lost:
            _start_second(ray)
    with _losing_second(ray):
        found["unlucky"] = _replies(f"python:{shared}/unlucky.py:answer", "01", ray_address=address)
    # Each machine has a folder of its own at this path.
    other = {"model": f"hf:{Path.cwd()}/weights", "dtype": "float32"}
    found["other weights"] = _replies(other, "0", ray_address=address, workers=2)
    Path("found.pickle").write_bytes(pickle.dumps(found))


if __name__ == "__main__":
    with mock.patch.object(HfSpec, "load", side_effect=AssertionError("The driver loads a model.")):
        _drive(sys.argv[1], Path(sys.argv[2]))
