"""The operating envelope, on planted breaking points and in simulated studies."""

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from drivetrust import MonitorStudy, UserError
from drivetrust._stats import p_mean_below
from drivetrust.planning import monitors, plan_trials, score_plans
from drivetrust.views import envelope_figure
from planted_planners import grey_study, noise_of, road

NOISE = ["noise_50", "noise_10", "noise_30", "noise_20"]


def limits_of(tmp_path, planner, levels=NOISE):
    study = grey_study(tmp_path, planner, scenes=64, moments=1)
    scored = score_plans(study.plan(plan_trials(study.clips, levels, study.seeding), "levels"))
    cells = monitors.planner_envelope(scored, levels, requirement="delta_ade < 0.2")
    return monitors.envelope_limits(cells).set_index("corruption"), cells


def test_a_planted_breaking_point_is_recovered(tmp_path):
    def brittle(observation, seeds):
        return None, road(noise_of(observation) > 25 or observation.frames.mean() < 60)

    limits, cells = limits_of(tmp_path, brittle, [*NOISE, "dark", "brightness_0.7", "bright"])
    assert limits["highest"].to_dict() == {
        "noise": "noise_20",
        "darkness": "brightness_0.7",
        "brightness": "bright",
    }
    assert limits["first_exceeded"].tolist() == ["noise_30", "dark", "none"]
    assert "not a certification" in monitors.envelope_findings(cells)[-1]
    assert "not a certification" in envelope_figure(cells).get_supxlabel().replace("\n", " ")


@pytest.mark.parametrize("path", [road(1), None], ids=["a bad path", "no path"])
def test_no_level_is_claimed_beyond_one_that_fails(tmp_path, path):
    def fickle(observation, seeds):
        return None, path if 15 < noise_of(observation) < 25 else road()

    assert limits_of(tmp_path, fickle)[0]["highest"].tolist() == ["noise_10"]


def test_an_answerers_breaking_point_is_recovered(tmp_path):
    def careless(images, prompt):
        return "Yes" if np.asarray(images[0]).std() < 25 else "I cannot tell."

    for number in range(30):
        Image.new("RGB", (16, 16), (110 + number,) * 3).save(tmp_path / f"{number}.png")
    questions = {"image": [f"{n}.png" for n in range(30)], "scene": range(30), "answer": "yes"}
    pd.DataFrame(questions).assign(question="Is it grey?").to_csv(tmp_path / "q.csv", index=False)
    datasets = [{"questions": tmp_path / "q.csv", "images": tmp_path}]
    study = MonitorStudy("monitors", out=tmp_path / "run", models=[careless], datasets=datasets)
    answers = study.ask_under(NOISE)
    for drop, highest in [(0.2, "noise_20"), (0.05, "none")]:
        # Thirty faultless scenes cannot rule out that one in twenty fails.
        cells = monitors.answerer_envelope(answers, NOISE, accuracy_drop=drop)
        assert monitors.envelope_limits(cells)["highest"].tolist() == [highest]


DRAWS = {
    "normal": lambda rng, size: rng.normal(0.2, 0.3, size),
    "skewed": lambda rng, size: 0.2 * rng.lognormal(-1.125, 1.5, size),
    "rare and large": lambda rng, size: 4.0 * (rng.random(size) < 0.05),
}


@pytest.mark.parametrize("scenes", [60, 120])
@pytest.mark.parametrize("draw", DRAWS.values(), ids=DRAWS)
def test_at_most_five_percent_of_studies_claim_too_much(draw, scenes):
    """Every mean lies exactly on the limit, so any claim at all is too much."""
    levels, studies = ["noise_10", "fog_0.3"], 300
    index = [range(studies), levels, range(scenes)]
    rows = pd.MultiIndex.from_product(index, names=["model", "condition", "scene"]).to_frame(False)
    rows = rows.assign(
        **{"dataset": "d", "scene_unit": "drive", "failed": False},
        scenario=np.where(rows["scene"] % 2, "town", "country"),
        delta_ade=draw(np.random.default_rng(0), len(rows)),
        item=rows["scene"],
    )
    clean = rows[rows["condition"] == levels[0]].assign(condition="clean", delta_ade=0.0)
    cells = monitors.planner_envelope(
        pd.concat([rows, clean]), levels, requirement="delta_ade < 0.2"
    )
    assert len(cells) == studies * 2 * 3
    overclaimed = cells.loc[cells["verdict"] == "holds", "model"].nunique() / studies
    print("studies that claim too much:", overclaimed)
    assert overclaimed <= 0.05


def test_the_test_is_valid_at_every_size_and_has_power():
    rng = np.random.default_rng(0)
    for size in (5, 30, 300):
        at_limit = [p_mean_below(1.0 * (rng.random(size) < 0.1), 0.1, 1) for _ in range(500)]
        assert np.mean(np.array(at_limit) <= 0.05) <= 0.05
    well_below = [p_mean_below(1.0 * (rng.random(300) < 0.02), 0.1, 1) for _ in range(100)]
    assert np.mean(np.array(well_below) <= 0.005) > 0.9


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"requirement": "ade is small"}, "write it as in"),
        ({"requirement": "delta_aed < 1"}, "did you mean 'delta_ade'"),
        ({"requirement": "collision < 5"}, "a share between 0 and 1"),
        ({"levels": ["clean"]}, "at least one besides clean"),
        ({"onset": 4}, "set it below 4"),
        ({"monitors": ["temporal"]}, "is no monitor"),
        ({"monitors": [noise_of, noise_of]}, "two are called 'noise_of'"),
    ],
)
def test_a_wrong_option_is_named(tmp_path, options, complaint):
    with pytest.raises(UserError, match=complaint):
        MonitorStudy("monitors", out=tmp_path, **options)
