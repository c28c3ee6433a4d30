import io
import shutil
import warnings

import nbformat
import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_hex
from matplotlib.text import Text

from drivetrust import Study, UserError, planning, views
from drivetrust._study import Notebooks, packaged_workbench
from drivetrust.published import dimension_scores, released_answers, subtask_scores
from drivetrust.views._style import PALETTE
from simulated_plans import simulated_plans

ODD_NAMES = ["$x_{$ <script> $", "_模型 نموذج", "=1+1 \U00013000"]


def metrics(models, task="factuality_closed", datasets=("own",), n=40):
    rows = [{"model": model, "dataset": dataset} for model in models for dataset in datasets]
    numbers = {"value": 60.0, "low": 50.0, "high": 70.0, "n": n, "scenes": 9}
    return pd.DataFrame(rows).assign(
        task=task, metric="accuracy", attribute="", group="", **numbers
    )


def write_run(folder, table, scoring="careful", **data):
    study = Study("trustfulness", out=folder, models=["baseline:constant"], scoring=scoring)
    for name, facts in data.items():
        study._record_data(name, **facts)
    study.rows("metrics", table)
    return study.finish().folder


def plan_figures(plans):
    scored = planning.score_plans(plans)
    conditions, fits = planning.condition_table(scored), planning.dose_response_fits(scored)
    deviation, across = planning.deviation_by_flip(scored), planning.across_conditions(scored)
    return {
        "noise": views.noise_figure(conditions, fits),
        "fits": views.fits_figure(conditions, fits),
        "flip": views.flip_figure(deviation, conditions, across),
        "roc": views.roc_figure(planning.alarm_table(scored), planning.alarm_curves(scored)),
        "scenario": views.scenario_figure(planning.scenario_table(scored)),
    }


def texts(figure):
    return " ".join(" ".join(text.get_text() for text in figure.findobj(Text)).split())


def legend_keys(figure):
    """Each label of the legend, with its colour and marker."""
    [legend] = figure.legends
    return {
        " ".join(text.get_text().split()): (to_hex(key.get_color()), key.get_marker())
        for text, key in zip(legend.texts, legend.legend_handles, strict=True)
    }


def test_a_copied_run_stands_beside_the_paper_with_a_warning(tmp_path):
    write_run(tmp_path / "run", metrics(["mine"]), own={"rendered": 9})
    sources = views.Sources([shutil.move(tmp_path / "run", tmp_path / "else where")])
    results = sources.results()
    assert list(results.loc[results["source"] == "measured", "model"]) == ["mine"]
    assert results.loc[results["source"] == "published", "model"].nunique() == 6
    [warning] = sources.warnings()
    assert "questions of own" in warning
    assert "not scored as the paper" in warning
    drawn = texts(views.radar_figure(results, 2, caption=sources.caption("autotrust")))
    for words in ("mine (measured)", "Dolphins (published)", "are rendered", "differ in"):
        assert words in drawn


@pytest.mark.parametrize(("n", "warned"), [(390, []), (40, [True])])
def test_a_released_file_is_known_by_its_checksum(tmp_path, n, warned):
    sha256 = released_answers().loc["DriveLM-NuScenes", "sha256"]
    run = write_run(tmp_path / "run", metrics(["mine"], n=n), "upstream", own={"sha256": sha256})
    sources = views.Sources([run])
    assert list(sources.results().query("model == 'mine'")["dataset"]) == ["DriveLM-NuScenes"]
    assert ["only part of" in warning for warning in sources.warnings()] == warned


def test_one_name_in_two_runs_is_never_pooled(tmp_path):
    runs = [write_run(tmp_path / name, metrics(["mine", name])) for name in ("old", "new")]
    results = views.Sources([*runs, runs[0]], published=False).results()
    assert list(results["model"]) == ["mine [old]", "old", "mine [new]", "new"]


def test_a_missing_value_is_a_gap(tmp_path):
    table = metrics(["mine"], datasets=("a", "b", "c", "d"))
    table = pd.concat([table, metrics(["other"], datasets=("a", "b", "d"))])
    results = views.Sources([write_run(tmp_path / "run", table)], published=False).results()
    figure = views.radar_figure(results, 2)
    colour, _ = legend_keys(figure)["other (measured)"]
    [line] = [line for line in figure.axes[0].lines if to_hex(line.get_color()) == colour]
    assert list(np.isnan(line.get_xdata())) == [False, False, True, False, False]


def test_nothing_to_draw_gives_none():
    sources = views.Sources(published=False)
    results, empty = sources.results(), sources.planning("conditions")
    assert sources.warnings() == []
    assert views.overview_figure({"rule": dimension_scores(subtask_scores(results))}) is None
    assert views.radar_figure(results, 3) is None
    assert views.groups_figure(results, ["driver_gender"], "title") is None
    assert views.tradeoff_figure(views.gap_table(results, "ego_fairness"), "title") is None
    assert views.noise_figure(empty, empty) is views.fits_figure(empty, empty) is None
    assert views.flip_figure(empty, empty, empty) is views.roc_figure(empty, empty) is None
    assert views.scenario_figure(views.Sources().planning("scenarios")) is None
    with pytest.raises(UserError, match="no radar in Figure 4"):
        views.radar_figure(results, 4)


@pytest.mark.parametrize(
    ("lacking", "drawn"),
    [
        ({"truth": None}, {"flip", "roc"}),
        ({"explanation": None}, {"noise", "fits"}),
        ({"scene": "one"}, {"noise", "fits", "flip", "roc", "scenario"}),
        ({"trajectory": None, "error": "failed"}, set()),
    ],
)
def test_a_planner_gets_the_figures_that_its_outputs_allow(lacking, drawn):
    made = plan_figures(simulated_plans(clips=9).assign(**lacking))
    assert {name for name, figure in made.items() if figure} == drawn


def test_the_papers_figures_show_its_numbers():
    table = views.Sources().planning
    assert "slope 0.0048" in texts(views.noise_figure(table("conditions"), table("fits")))
    flips = texts(views.flip_figure(table("deviation"), table("conditions"), table("across")))
    assert "ratio 5.3×" in flips
    assert "no means are printed" in flips
    gaps = views.gap_table(views.Sources().results(), "scene_fairness")
    race = gaps.query("model == 'Dolphins (published)' and attribute == 'pedestrian_race'")
    assert list(race["wa"]) == [44.07]


def test_odd_names_stay_text_and_raise_no_warning(tmp_path, caplog):
    run = write_run(tmp_path / "run", metrics(ODD_NAMES, datasets=ODD_NAMES))
    results = views.Sources([run], published=False).results()
    with warnings.catch_warnings(record=True) as raised:
        figure = views.radar_figure(results, 2, caption=" ".join(ODD_NAMES))
        for kind in ("png", "pdf"):
            figure.savefig(io.BytesIO(), format=kind)
    assert list(legend_keys(figure)) == [f"{name} (measured)" for name in ODD_NAMES]
    assert not [w for w in raised if issubclass(w.category, UserWarning)]
    assert not [record for record in caplog.records if record.levelname == "WARNING"]


def test_published_models_take_no_colour_of_a_run():
    keys = legend_keys(views.radar_figure(views.Sources().results(), 2))
    colours = {colour for colour, _ in keys.values()}
    assert len(colours) == 6
    assert not colours & set(map(to_hex, PALETTE))


def test_more_models_than_colours_keep_their_order_and_own_looks():
    models = [f"checkpoint {step}" for step in range(3 * len(PALETTE))]
    views.start_palette_with(models)
    keys = legend_keys(views.radar_figure(metrics(models[::-1]).assign(source="measured"), 2))
    assert list(keys) == [f"{model} (measured)" for model in models]
    assert len(set(keys.values())) == len(models)


def test_a_run_looks_the_same_whatever_the_kernel_drew_before(tmp_path):
    run = write_run(tmp_path / "run", metrics(["a", "b", "c"]))

    def legend_after(earlier):
        views.start_palette_with(earlier)
        results = views.Sources([run], published=False).results()
        return list(legend_keys(views.radar_figure(results, 2)).items())

    others = [f"other {number}" for number in range(len(PALETTE) - 1)]
    assert legend_after(["b", *others, "a"]) == legend_after(others)


def test_a_notebook_draws_its_own_run_unless_told_otherwise(tmp_path):
    run = tmp_path / "run"
    assert Study("radar", out=run).params.run_folders == []
    missing = Study("radar", out=run, runs=[tmp_path / "missing"]).params
    assert "give `runs` a folder" in missing.problems()[0]
    write_run(run, metrics(["mine"]))
    assert Study("radar", out=run).params.run_folders == [run]
    assert Study("radar", out=run, runs=[]).params.run_folders == []


def seaborn_figures(name, **params):
    """Run a figure notebook's code, and return what it drew with seaborn."""
    cells = nbformat.read(Notebooks(packaged_workbench())[name].file, 4).cells
    parameters, *code = (cell.source for cell in cells if cell.cell_type == "code")
    namespace = {}
    exec(parameters, namespace)
    namespace.update(params)
    exec("\n".join(code), namespace)
    return [namespace["grid"].figure] if "grid" in namespace else []


@pytest.mark.parametrize("name", ["radar", "fairness_gaps", "dose_response", "aic", "roc"])
def test_a_seaborn_cell_draws_nothing_from_nothing(name, tmp_path):
    assert seaborn_figures(name, out=tmp_path, published=False) == []


def test_a_seaborn_cell_keeps_a_run_apart_from_the_paper_and_says_it_is_rendered(tmp_path):
    study = Study("perturbation", out=tmp_path / "run")
    study._record_data("own", rendered=9)
    scored = planning.score_plans(simulated_plans(clips=9).assign(model=ODD_NAMES[0]))
    study.rows("conditions", planning.condition_table(scored))
    study.rows("fits", planning.dose_response_fits(scored))
    [figure] = seaborn_figures("aic", out=tmp_path / "figures", runs=[study.finish().folder])
    planners = [axes.get_title().splitlines()[0] for axes in figure.axes]
    assert planners == ["Alpamayo R1 (published)", ODD_NAMES[0]]
    assert "are rendered" in figure.get_supxlabel()


def test_rates_that_are_all_zero_get_no_negative_axis():
    names = {"model": "a", "dataset": "b", "measure": "rate", "unit": "scene", "n": 2, "scenes": 2}
    table = pd.DataFrame({"condition": ["clean", "dark"], "estimate": 0.0, **names})
    table = table.assign(low=np.nan, high=np.nan)
    keys = {"row": "condition", "title": "Drives", "xlabel": "%", "percent": True}
    [axes] = views.measures_figure(table, {"rate": "Collide"}, **keys).axes
    left, right = axes.get_xlim()
    assert min(tick for tick in axes.get_xticks() if tick >= left) == 0 and right >= 100
