"""The notebook `limits`, on planners and answerers that break where they were made to."""

import re

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

from drivetrust import Clip, LimitStudy, Question, Run, Study, UserError, evaluate, views
from drivetrust._cli import app
from drivetrust.planning import limits
from own_notebooks import run_without_kernels

GREY = np.full((24, 32, 3), 120, np.uint8)
BOARD = GREY.copy()
BOARD[:, :16] = 20


def boards(count, **fields):
    return [Clip(frames=[BOARD], scene=f"drive {n}", id=str(n), **fields) for n in range(count)]


def searched(study):
    for search in study.searches:
        search.explore()
        search.confirm()
        limits.search_pairs(search, study.params.pair_calls)
    return study.searches


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


BLIND_IN_FOG = """
import numpy as np
from drivetrust import Clip, corrupt

BOARD = np.full((24, 32, 3), 120, np.uint8)
BOARD[:, :16] = 20

def depth(image):
    return np.full((24, 32), 50.0)

def contrast(frame):
    return frame[:, 16:].mean() - frame[:, :16].mean()

LEAST = contrast(corrupt(BOARD, "visibility_137", depth=depth(BOARD)))

def plan(observation, seeds):
    sees = contrast(observation.frames[0, -1]) >= LEAST
    return None, np.outer(observation.future_times, [10, 0 if sees else 1])

def clips():
    return [Clip(frames=[BOARD], scene=f"drive {n}", id=str(n)) for n in range(100)]
"""
PARAMS = """
planners: [python:own.py:plan]
clips: [{python: "own.py:clips", depth: "python:own.py:depth"}]
notebooks:
  limits: {conditions: [visibility], requirement: "sideways_deviation_3s < 0.5 in 95%"}
"""


def test_a_planner_that_goes_blind_in_fog_has_its_limit_in_the_report(tmp_path, monkeypatch):
    (tmp_path / "own.py").write_text(BLIND_IN_FOG)
    (tmp_path / "fog.yaml").write_text(PARAMS)
    run_without_kernels(monkeypatch)
    for flags in (["--dry-run"], []):
        assert CliRunner().invoke(app, ["run", "fog.yaml", *flags], catch_exceptions=False).stdout
    run = Run(tmp_path / "outputs" / "fog")
    [row] = run.table("limits_conditions").itertuples()
    assert 0.9 * 137 <= row.fails_at < row.holds_to <= 1.1 * 137
    assert list(run.scorecard()[["check", "verdict"]].iloc[0]) == ["Visibility", "weak"]
    claim = "m of visibility, sideways deviation at 3 s stays under 0.5 m in 95% of clips."
    assert f"Down to {row.holds_to:g} {claim}" in (run.folder / "report.html").read_text("utf-8")
    assert (run.folder / "figures" / "limits_rates.png").is_file()
    worst = run.table("limits_plans").set_index(["item", "condition"])
    key = worst.loc[(row.worst_example, row.condition), "image_keys"]
    assert (run.folder / "thumbnails" / f"{key}.jpg").is_file()


def stripe(image, rng, severity):
    image[0] = 250 * severity
    return image


def test_a_planner_that_fails_only_under_two_conditions_has_that_pair_found():
    def planner(observation, seeds):
        frame = observation.frames[0, -1]
        fails = frame[0].mean() > 150 and frame[1:, 16:].mean() < 60
        return None, np.outer(observation.future_times, [10, fails])

    conditions = ["brightness", "motion_blur", stripe]
    study = LimitStudy("limits", planners=[planner], clips=boards(12), conditions=conditions)
    searches = searched(study)
    assert limits.condition_table(searches)["breaks_at"].isna().all()
    [pair] = searches[0].pairs
    brightness, severity = (s.levels[i] for s, i in zip(pair.sweeps, pair.indices, strict=True))
    assert pair.is_confirmed and 0.35 < brightness < 0.5 and 0.6 < severity < 0.75


def test_an_answerer_gets_its_limit_among_the_answers_that_it_had_right(tmp_path, monkeypatch):
    monkeypatch.setattr(Study, "figure", lambda *_, **__: None)

    def answerer(images, prompt):
        return "Yes" if np.mean(images[0]) > 50 else "No"

    picture = Image.fromarray(GREY)
    questions = [
        Question(text=f"Is road {n} lit?", answer=answer, images=[picture], scene=str(n))
        for n, answer in enumerate(["no", "yes", "yes", "yes", "yes"] * 30)
    ]
    run = evaluate(answerer, questions, notebooks="limits", conditions=["brightness"])
    [row] = run.table("limits_conditions").itertuples()
    assert (row.holds_to, row.fails_at, row.estimate) == (0.44, 0.42, 1)
    assert list(run.manifest["models"]) == ["answerer"] and row.n < 100


@pytest.mark.parametrize("how", ["malformed", "lost", "error"])
def test_failing_never_helps(how):
    def planner(observation, seeds):
        path = np.outer(observation.future_times, [10, 0])
        if observation.frames.mean() > 35:
            return "Keep lane", path
        if how == "error":
            raise ValueError("too dark")
        return ("Lane lost", path) if how == "lost" else (None, None)

    keys = {"conditions": ["brightness"], "requirement": "l2 < 1 in 80%"}
    study = LimitStudy("limits", planners=[planner], clips=boards(30), **keys)
    [row] = limits.condition_table(searched(study)).itertuples()
    assert row.holds_to == 0.52
    assert row.verdict == ("undecided" if how == "error" else "weak")
    told = "Some trials gave no result" if how == "error" else "are unusable or have lost the road"
    assert told in row.check_finding


@pytest.mark.parametrize(
    ("output", "requirement", "verdict", "told"),
    [
        ("lost", "lost_sight < 20%", "weak", "even when clean, where 22 of 22 plans lose sight"),
        ("lost", "miss_from_clean < 20%", "undecided", "always fails when clean"),
        (None, "miss_from_clean < 20%", "undecided", "gave no result"),
    ],
)
def test_a_planner_that_never_works_never_holds(output, requirement, verdict, told):
    def planner(observation, seeds):
        return "Lane lost", output and np.outer(observation.future_times, [10, 0])

    def silent(observation, seeds):
        return None, None

    keys = {"conditions": ["brightness", "rain"], "requirement": requirement}
    study = LimitStudy("limits", planners=[planner if output else silent], clips=boards(30), **keys)
    searches = searched(study)
    row = next(limits.condition_table(searches).itertuples())
    assert row.verdict == verdict and told in row.check_finding and np.isnan(row.holds_to)
    [evidence] = limits.evidence_findings(searches)
    is_drawn = views.limits_figure(limits.level_table(searches)) is not None
    assert is_drawn == ("No limit can be found" not in evidence) == (row.n > 0)


def test_a_model_that_is_always_wrong_is_told_so_and_not_asked_for_more_scenes(tmp_path, capsys):
    questions = [
        Question(text="Is it grey?", answer="yes", images=[BOARD + n], scene=str(n))
        for n in range(12)
    ]
    keys = {"notebooks": "limits", "conditions": ["brightness"], "out": tmp_path / "run"}
    evaluate(lambda images, prompt: "No", questions, **keys)
    first_screen = capsys.readouterr().out
    assert "it always fails when clean" in first_screen and "more scenes" not in first_screen


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"requirement": "miss < 5%"}, "needs true paths"),
        ({"requirement": "collision < 5%"}, "the other road users"),
        ({"requirement": "sideways_deviation_3s < 1 in 95%", "waypoints": 20}, "end after 2 s"),
        ({"conditions": ["visibility"]}, "`depth`.*`camera`|`camera`.*`depth`"),
    ],
)
def test_what_the_data_cannot_measure_is_refused_before_any_call(keys, message, sent):
    planner = {"model": lambda observation, seeds: None, "waypoints": keys.pop("waypoints", None)}
    study = LimitStudy(
        "limits", planners=[planner], clips=boards(3), **{"conditions": "rain"} | keys
    )
    with pytest.raises(UserError, match=message):
        searched(study)
    assert not sent


def test_a_misspelt_use_does_not_drop_its_data_set():
    sets = [{"name": "a", "rendered": 1}, {"name": "b", "rendered": 1, "use": ["robustnes"]}]
    with pytest.raises(UserError, match="unknown use 'robustnes'; did you mean 'robustness'"):
        LimitStudy("limits", models="baseline:constant", datasets=sets)


def test_fog_on_a_flat_road_comes_with_its_caveat(tmp_path, capsys):
    for number in range(2):
        Image.fromarray(BOARD).save(tmp_path / f"{number}.png")
    clips = {"frames": tmp_path, "fps": 2, "camera": {"height": 1.3, "fov_deg": 60}}
    for conditions, is_told in (("rain+visibility_50", True), ("rain", False)):
        assert LimitStudy(
            "limits", planners="lane_follower", clips=clips, conditions=conditions
        ).searches
        assert ("takes the road for flat" in capsys.readouterr().err) == is_told


def test_on_footage_the_level_that_broke_it_is_filmed_and_the_one_before_is_named(tmp_path):
    def plan(observation, seeds):
        is_dark = observation.frames.mean() < 30
        return "Keep lane", np.outer(observation.future_times, [10, 2 * is_dark])

    for number in range(2):
        Image.fromarray(GREY).save(tmp_path / f"{number}.png")
    clips = {"frames": tmp_path, "fps": 2}
    study = LimitStudy("limits", planners=plan, clips=clips, conditions="low_light")
    [finding] = limits.limit_findings(searches := searched(study))
    assert re.search(r"first broke at [\d.]+ stops.* It did not at [\d.]+ stops", finding)
    study.limit_videos()
    contents = study.finish().manifest["notebooks"]["limits"]["contents"]
    [video] = (part for part in contents if part["kind"] == "video")
    assert video["condition"] == limits.condition_table(searches)["condition"][0]
