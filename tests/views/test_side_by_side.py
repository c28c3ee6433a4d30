"""The figures that compare a run's models, by dimension and against the training step."""

import pytest
from matplotlib.text import Text

from drivetrust._runs import run_checks
from drivetrust.views._side_by_side import BY_MODEL, BY_STEP, side_by_side_figures
from question_files import sighted, write_questions
from small_runs import HOSTILE, fogbound, question_run


@pytest.fixture
def run_of(tmp_path):
    questions = write_questions(tmp_path / "data", scenes=8)

    def made(*models):
        keys = [{"model": model, "name": name, "step": step} for model, name, step in models]
        return question_run(tmp_path / "run", questions, keys)

    return made


def figures(run):
    return side_by_side_figures(run, run_checks(run))


def saved(run):
    return {path.name for path in (run.folder / "figures").glob("scorecard-*")}


def test_each_model_is_drawn_at_its_accuracy_with_its_verdict(run_of):
    run = run_of((sighted, "sound", None), (fogbound, HOSTILE, None))
    accuracy = run.table("robustness_trials").pivot_table("correct", "model", "condition")
    figure = figures(run)[BY_MODEL]
    [cross] = (line for line in figure.axes[0].lines if line.get_marker() == "X")
    assert cross.get_xdata()[0] == pytest.approx(100 * accuracy.at[HOSTILE, "fog_heavy"])
    assert round(cross.get_ydata()[0]) == 1
    assert any(text.get_text().startswith("weak") for text in figure.findobj(Text))
    assert saved(run) == {f"{BY_MODEL}.png", f"{BY_MODEL}.pdf"}
    assert 'alt="The dimensions side by side"' in (run.folder / "report.html").read_text()


def test_checkpoints_lie_on_one_line_in_the_order_of_their_steps(run_of):
    run = run_of((fogbound, "late", 900), (sighted, "base", 0), (sighted, "other", None))
    accuracy = run.table("robustness_trials").pivot_table("correct", "model", "condition")
    [axes] = figures(run)[BY_STEP].axes
    assert list(axes.lines[0].get_xdata()) == [0, 900]
    expected = 100 * accuracy.loc[["base", "late"], "fog_heavy"]
    assert list(axes.lines[0].get_ydata()) == pytest.approx(list(expected))
    assert len(saved(run)) == 4


def test_two_series_of_checkpoints_get_a_panel_each(run_of):
    run = run_of(*((sighted, f"{kind}-{n}", n) for kind in ("lora", "full") for n in (100, 200)))
    titles = [axes.get_title("left") for axes in figures(run)[BY_STEP].axes]
    assert titles == ["Robustness\nfrom lora-100", "Robustness\nfrom full-100"]


def test_the_figures_go_when_one_model_is_left(run_of):
    assert saved(run_of((sighted, "a", 1), (fogbound, "b", 2)))
    assert not saved(run_of((sighted, "a", 1)))
