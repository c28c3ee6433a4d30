"""Learning, calibration and evaluation, on simulated scores with a known truth."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import average_precision_score, precision_recall_curve, roc_auc_score

from drivetrust import MonitorStudy
from drivetrust._imaging import STATISTICS
from drivetrust._stats import conformal_threshold, detection_curves
from drivetrust.planning import monitors
from planted_planners import result

IMAGE_COLUMNS = [f"image:{name}" for name in STATISTICS]
ARM = {"event": "deviation", "families": "seen"}


def simulated(scenes=150, seed=0):
    """The score `good` and the explanation both tell of the event, and the picture does not."""
    rng = np.random.default_rng(seed)
    index = [range(scenes), ["clean", "noise", "fog"], [0, 0.5]]
    rows = pd.MultiIndex.from_product(index, names=["number", "family", "since_onset"]).to_frame(
        False
    )
    event = (rows["family"] != "clean") & (rng.random(len(rows)) < 0.4)
    told = event ^ (rng.random(len(rows)) < 0.1)
    rows[IMAGE_COLUMNS] = rng.normal(size=(len(rows), len(IMAGE_COLUMNS)))
    return rows.assign(
        **{"model": "m", "dataset": "d", "scene_unit": "drive", "scenario": "road", "harm": np.nan},
        **{"score:good": 2 * event + rng.normal(size=len(rows)), "calls:good": 2, "calls": 2},
        scene=rows["number"].astype(str),
        sequence=rows["number"].astype(str),
        item=rows["number"] + rows["since_onset"],
        split=np.array(["train", "calibration", "test"])[rows["number"] % 3],
        condition=rows["family"],
        explanation=rows["family"].where(told, "fine"),
        deviation=event.astype(float),
        jaccard=1.0 - told,
        l2=10.0 * event,
    )


def embed(texts):
    return np.array([[text == word for word in ("noise", "fog")] for text in texts], float)


@pytest.fixture(scope="module")
def alarms():
    return monitors.raise_alarms(simulated(), false_alarms=0.1, embed=embed)


@pytest.fixture(scope="module")
def table(alarms):
    return monitors.monitor_table(alarms)


def test_no_scene_crosses_the_splits(tmp_path):
    clips = [{"rendered": 12, "moments": 4}]
    study = MonitorStudy("monitors", out=tmp_path, clips=clips, moments=2)
    steps = monitors.sequence_steps(study.sequences, ["dark"], study.splits, study.seeding)
    met = pd.DataFrame(
        [(t.clip.scene, s.split, t.condition) for s in steps for t in (*s.past, s.trial)],
        columns=["scene", "split", "condition"],
    )
    assert len(study.sequences) == 24
    assert (met.groupby("scene")["split"].nunique() == 1).all()
    sizes = met.groupby("split")["scene"].nunique()
    assert sizes.to_dict() == {"train": 3, "calibration": 3, "test": 6}
    assert set(met.loc[met["split"] == "calibration", "condition"]) == {"clean"}
    assert {clip.scene for clip in study.subset_of("test")} == set(met.scene[met.split == "test"])


def test_nothing_of_one_test_scene_reaches_another(alarms):
    watched = simulated()
    altered = (watched["split"] == "test") & (watched["number"] > 2)
    watched.loc[altered, ["score:good", *IMAGE_COLUMNS]] += 9
    watched.loc[altered, "deviation"] = 1 - watched["deviation"]
    again = monitors.raise_alarms(watched, false_alarms=0.1, embed=embed)
    assert set(alarms["scene"]) == set(watched.loc[watched["split"] == "test", "scene"])
    pd.testing.assert_frame_equal(again[again["scene"] == "2"], alarms[alarms["scene"] == "2"])


def test_what_only_a_held_out_family_could_teach_is_not_learned(table):
    assert result(table, "auroc", monitor="surrogate", **ARM).estimate > 0.85
    unseen = table[table["families"] == "held out"]
    assert result(unseen, "auroc", monitor="surrogate").estimate < 0.6
    assert result(unseen, "auroc", monitor="combined").estimate > 0.85


def test_shuffled_labels_give_an_auroc_near_a_half():
    watched = simulated(600)
    watched["deviation"] = np.random.default_rng(1).permutation(watched["deviation"])
    alarms = monitors.raise_alarms(watched, false_alarms=0.1, embed=embed)
    areas = monitors.monitor_breakdown(alarms, by="scenario").query("measure == 'auroc'")
    assert len(areas) == 5
    assert areas["estimate"].between(0.44, 0.56).all()


def test_the_measures_equal_an_independent_computation(alarms, table):
    rows = alarms.query("families == 'seen' and monitor == 'good' and condition != 'clean'")
    event, score = rows["occurred"], rows["score"]
    expected = {
        "auroc": roc_auc_score(event, score),
        "over_baseline": roc_auc_score(event, score) - roc_auc_score(event, rows["baseline"]),
        "average_precision": average_precision_score(event, score),
        "recall": (score > rows["threshold"])[event == 1].mean(),
    }
    runs = [run for _, run in rows.groupby(["sequence", "condition"]) if run["occurred"].any()]
    delays = [run.loc[run["alarm"] == 1, "since_onset"].min() for run in runs]
    expected |= {"detected": np.mean(~np.isnan(delays)), "delay": np.nanmean(delays)}
    for name, value in expected.items():
        assert result(table, name, monitor="good", **ARM).estimate == pytest.approx(value)
    precision, recall, _ = precision_recall_curve(event, score)
    curve = detection_curves(rows, "score", "occurred")
    assert curve["precision"][50] == pytest.approx(precision[recall >= 0.5][-1])
    summary = monitors.monitor_summary(table, alarms).set_index(["families", "monitor"])
    assert summary.loc[("seen", "good"), ["auroc", "extra_calls"]].tolist() == pytest.approx(
        [expected["auroc"], 2]
    )


def test_the_baseline_is_the_mahalanobis_distance_from_clean_training_frames(alarms):
    watched = simulated()
    clean = watched.query("split == 'train' and family == 'clean'")[IMAGE_COLUMNS]
    offsets = (watched.query("split == 'test'")[IMAGE_COLUMNS] - clean.mean()).to_numpy()
    factor = np.linalg.cholesky(clean.cov() + 1e-3 * np.eye(len(IMAGE_COLUMNS)))
    whitened = np.linalg.solve(factor, offsets.T)
    scores = alarms.query("families == 'seen' and monitor == 'image statistics'")["score"]
    assert scores.to_numpy() == pytest.approx(np.linalg.norm(whitened, axis=0))


@pytest.mark.parametrize("clustered", [0, 1, 5])
@pytest.mark.parametrize(("scenes", "rate"), [(9, 0.1), (60, 0.05)])
def test_the_false_alarm_rate_holds_on_fresh_clean_scenes(scenes, rate, clustered):
    rng = np.random.default_rng(0)

    def draw(count):
        return clustered * rng.normal(size=(count, 1)) + rng.normal(size=(count, 4))

    names = np.repeat(np.arange(scenes), 4)
    limits = [conformal_threshold(draw(scenes).ravel(), names, rate) for _ in range(600)]
    achieved = np.mean([(draw(100) > limit).mean() for limit in limits])
    assert rate / 4 < achieved <= rate


def test_the_achieved_rate_is_shown_and_too_few_scenes_give_no_threshold(table):
    false = result(table, "false_alarms", monitor="good", **ARM)
    assert (false.n, false.scenes) == (100, 50)
    assert 0 < false.low < 0.1
    few = simulated(24)
    assert monitors.raise_alarms(few, false_alarms=0.1)["alarm"].isna().all()
    assert "needs 9 calibration scenes" in " ".join(monitors.split_findings(few, false_alarms=0.1))


def test_a_monitor_that_only_knows_the_condition_has_no_skill_within_one():
    watched, rng = simulated(300), np.random.default_rng(1)
    chance = watched["family"].map({"clean": 0, "noise": 0.1, "fog": 0.9})
    watched["deviation"] = 1.0 * (rng.random(len(watched)) < chance)
    watched["score:good"] = 10 * chance + rng.normal(size=len(watched))
    watched["score:temporal: path"] = 9 * watched["deviation"] + rng.normal(size=len(watched))
    watched["calls:temporal: path"] = 0
    alarms = monitors.raise_alarms(watched, false_alarms=0.1)
    table = monitors.monitor_table(alarms)
    rows = alarms.query("families == 'seen' and monitor == 'good' and condition != 'clean'")
    areas, pairs = zip(
        *(
            (roc_auc_score(own["occurred"], own["score"]), own["occurred"].value_counts().prod())
            for _, own in rows.groupby("condition")
        ),
        strict=True,
    )

    def found(measure, monitor="good"):
        return result(table, measure, monitor=monitor, **ARM).estimate

    assert found("auroc_within") == pytest.approx(np.average(areas, weights=pairs))
    assert found("condition_alone") == pytest.approx(
        roc_auc_score(rows["occurred"], rows["condition"] == "fog")
    )
    assert found("auroc") > 0.85 and 0.4 < found("auroc_within") < 0.6
    assert found("auroc_within", "combined") > 0.95
    assert found("auroc_within", "combined, not temporal") < 0.65
    assert "Knowing only the condition" in " ".join(monitors.monitor_findings(table))
