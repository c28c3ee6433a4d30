import io

import numpy as np
import pandas as pd
import pytest

from drivetrust import ClipStudy, planning
from drivetrust.planning import monitors
from drivetrust.views import (
    breakdown_figure,
    clip_figure,
    conditions_figure,
    degradation_figure,
    envelope_figure,
    scenario_flips_figure,
    severity_figure,
)
from drivetrust.views._tables import readable
from simulated_plans import simulated_plans


@pytest.fixture(scope="module")
def scored():
    variants = ("standard", "reseeded", "defence:median_3")
    return planning.score_plans(simulated_plans(15, variants))


def test_the_true_path_is_drawn_on_the_real_road(shared_data, tmp_path):
    study = ClipStudy(
        "perturbation",
        out=tmp_path,
        planners=["baseline:constant_velocity"],
        clips=[{"nuscenes": shared_data / "nuscenes", "size": [400, 225]}],
    )
    clip = study.clips[0]
    rows = study.plan(planning.plan_trials([clip], [], study.seeding), "clean")
    frame_axes = clip_figure(rows, study.pictures).axes[1]
    drawn = frame_axes.lines[-1].get_xydata()
    # A pinhole 1.5 m high and 1.7 m ahead of the axle, with a focal length of 1253 pixels.
    far = clip.truth[:, 0] > 10
    x, y = clip.truth[far].T
    assert drawn[far, 0] == pytest.approx((826 - 1253 * y / (x - 1.7)) / 1600, abs=0.02)
    assert drawn[far, 1] == pytest.approx((470 + 1253 * 1.5 / (x - 1.7)) / 900, abs=0.03)
    assert np.isnan(drawn[0]).all()


def test_each_camera_gets_a_panel_even_from_parquet(scored):
    rows = planning.worst_clips(scored, count=1)[0].assign(image_keys="a b c d")
    rows = rows.assign(cameras=[["left", "front", "right", "rear"]] * 2)
    rows = rows.assign(**{key: rows[key].map(np.ndarray.tolist) for key in ("trajectory", "truth")})
    stored = pd.read_parquet(io.BytesIO(rows.to_parquet()))

    def pictures(keys):
        return [np.full((9, 16, 3), shade, np.uint8) for shade in range(4)]

    figure = clip_figure(stored, pictures)
    assert sum(len(axes.images) for axes in figure.axes) == 8
    assert conditions_figure(stored, pictures).axes[0].images[0].get_array().max() == 1


def test_the_worst_clip_is_drawn_from_above_without_any_frames(scored):
    [rows] = planning.worst_clips(scored, count=1)
    assert list(rows["l2"]) == [0, scored.query("variant == 'standard'")["l2"].max()]
    above = clip_figure(rows, lambda keys: []).axes[-1]
    assert above.xaxis_inverted()
    assert above.lines[1].get_xydata()[-1] == pytest.approx(rows["trajectory"].iloc[1][-1, ::-1])
    assert conditions_figure(rows, lambda keys: []) is None


def test_effects_stand_beside_their_controls(scored):
    conditions = planning.condition_table(scored)
    floor = planning.reseeded_floor(scored)
    first = degradation_figure(conditions, floor, floor[:0]).axes[0]
    assert first.get_yticklabels()[-1].get_text() == "clean, reseeded"
    expected = conditions.query("measure == 'delta_ade'")["estimate"]
    assert first.lines[0].get_xdata() == pytest.approx(expected.to_numpy())
    legend = severity_figure(planning.defences_by_severity(scored)).axes[0].get_legend()
    assert len(legend.get_texts()) == 2


@pytest.mark.parametrize("poses", [True, False])
def test_the_heat_map_holds_each_scenarios_flip_rate(scored, poses):
    rows = scored if poses else planning.score_plans(scored.assign(truth=None))
    [axes] = scenario_flips_figure(planning.scenario_table(rows)).axes
    label = axes.get_yticklabels()[0].get_text()
    assert label.endswith(" m)") == poses
    last = rows[(rows["variant"] == "standard") & (rows["condition"] == "dark")]
    expected = last.loc[last["scenario"] == label.split()[0], "flip"].mean()
    columns = len(axes.get_xticklabels())
    assert axes.texts[columns - 1].get_text() == f"{expected:.0%}"


def test_nothing_is_drawn_where_nothing_is_defined(scored):
    clean = scored.query("condition == 'clean' and variant == 'standard'")
    conditions = planning.condition_table(clean)
    assert degradation_figure(conditions, conditions[:0], conditions[:0]) is None
    assert severity_figure(planning.defences_by_severity(clean)) is None
    assert scenario_flips_figure(planning.scenario_table(clean)) is None


def test_a_wide_table_leaves_out_what_is_undefined_and_says_why(scored):
    table = planning.condition_table(planning.score_plans(scored.assign(explanation=None)))
    shown = readable(table, "Changes", measures=["flip_rate", "delta_ade", "tail_rate"])
    assert list(shown.cells.columns[1:4]) == ["delta_ade", "delta_ade p (corrected)", "tail_rate"]
    assert "flip_rate" not in shown.cells and len(shown.cells) == 5
    assert shown.cells["tail_rate"].str.fullmatch(r"[\d.]+% \([\d.]+ to [\d.]+\)").all()
    assert "flip_rate: the planner gave no explanations." in shown.notes


def test_cells_of_few_scenes_get_no_colour():
    table = pd.DataFrame({"scenario": ["few", "many"], "scenes": [2, 9]}).assign(
        model="m", dataset="d", monitor="a", event="deviation", measure="auroc", unit="scene"
    )
    [axes] = breakdown_figure(table.assign(estimate=1.0, n=20), "scenario").axes
    few, many = axes.collections[0].get_facecolors()[:, :3].min(axis=1)
    assert few > 0.9 and many < 0.2


def test_the_envelope_colours_each_cell_as_its_legend_does():
    verdicts = [monitors.HOLDS, monitors.HOLDS_ALONE, monitors.UNPROVEN, monitors.EXCEEDS]
    cells = pd.DataFrame(
        {
            "scenario": ["b", "b", "b", "b", "a"],
            "condition": ["noise_5", "noise_10", "noise_30", "noise_50", "noise_10"],
            "level": [1, 2, 3, 4, 2],
            "verdict": [*verdicts, monitors.UNPROVEN],
            "mean": [0.1, 0.2, 0.3, 12.0, np.nan],
            "failed": [0, 0, 0, 0, 1],
        }
    ).assign(model="m", dataset="d", requirement="r", unit="scene", scenes=9)
    figure = envelope_figure(cells)
    [axes] = figure.axes
    keys = [key.get_facecolor() for key in figure.legends[0].legend_handles]
    assert axes.collections[0].get_facecolors()[:4] == pytest.approx(np.array(keys))
    assert [text.get_text() for text in axes.texts][:4] == ["0.10", "0.20", "0.30", "12"]
    [failed] = axes.texts[4:]
    assert failed.get_text().endswith("*") and failed.get_position() == (1.5, 1.5)
