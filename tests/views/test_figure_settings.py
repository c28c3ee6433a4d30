"""Figures under a user's matplotlib settings, and a user's own figures in a study."""

import io

import matplotlib as mpl
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import seaborn as sns
from matplotlib.colors import to_hex
from matplotlib.text import Text
from PIL import Image

from drivetrust import ClipStudy, UserError, views

BAD_MATH = "$x_{$ $"
ESTIMATES = pd.DataFrame({"model": ["a", BAD_MATH], "dataset": BAD_MATH}).assign(
    estimate=0.5, low=0.4, high=0.6, n=20, scenes=9, unit="scene"
)


@pytest.fixture(autouse=True)
def default_settings():
    with mpl.rc_context():
        mpl.rcdefaults()
        plt.switch_backend("agg")
        views.start_palette_with(ESTIMATES["model"])
        yield


@pytest.fixture
def study(tmp_path):
    study = ClipStudy("perturbation", out=tmp_path, clips=[{"rendered": 1, "name": "yard"}])
    assert study.clips
    return study


def dots():
    return views.dot_plot(ESTIMATES, row="dataset", title=BAD_MATH, xlabel="Accuracy")


def saved(figure, kind="png"):
    figure.savefig(file := io.BytesIO(), format=kind)
    return file.getvalue()


def has_grid(figure):
    return figure.axes[0].get_xgridlines()[-1].get_visible()


def colours(figure):
    return [to_hex(line.get_color()) for line in figure.axes[0].lines]


def text_sizes(figure):
    return np.array([text.get_fontsize() for text in figure.findobj(Text) if text.get_text()])


def test_without_settings_a_figure_has_our_look():
    figure = dots()
    [axes] = figure.axes
    assert has_grid(figure) and not axes.spines["top"].get_visible()
    assert axes.get_xticklabels()[-1].get_fontsize() == 9
    assert colours(figure) == ["#0072b2", "#d55e00"]


def test_drawing_and_saving_leave_the_global_settings_alone(study):
    mpl.rcParams["font.size"] = 11
    before = dict(mpl.rcParams)
    saved(dots(), "pdf")
    study.figure("dots", dots())
    assert dict(mpl.rcParams) == before


def test_a_users_settings_win_and_outlast_their_context():
    plain = saved(dots())
    settings = {
        "font.family": "serif",
        "font.serif": ["STIXGeneral"],
        "axes.prop_cycle": mpl.cycler(color=["red", (0, 0, 1)]) + mpl.cycler(ls=[":", "--"]),
        "grid.color": "green",
        "xtick.labelsize": 5,
        "lines.markersize": 12,
    }
    with mpl.rc_context(settings):
        inside, figure = saved(dots()), dots()
    assert saved(figure) == inside
    assert b"STIXGeneral" in saved(figure, "pdf")
    [axes] = figure.axes
    assert colours(figure) == ["#ff0000", "#0000ff"]
    assert axes.lines[0].get_markersize() == 9
    assert axes.get_xticklabels()[-1].get_fontsize() == 5
    assert has_grid(figure) and axes.get_xgridlines()[-1].get_color() == "green"
    assert saved(dots()) == plain


@pytest.mark.parametrize("context", [mpl.rc_context, plt.style.context])
def test_a_context_may_ask_for_matplotlibs_own_defaults(context):
    with context({"axes.grid": False, "axes.spines.top": True, "font.size": 10}):
        figure = dots()
    assert not has_grid(figure) and figure.axes[0].spines["top"].get_visible()
    assert figure.axes[0].xaxis.label.get_fontsize() == pytest.approx(10)
    assert has_grid(dots())


def test_a_seaborn_theme_replaces_ours():
    sns.set_theme(style="white", context="talk", palette="Set2")
    figure = dots()
    assert not has_grid(figure) and figure.axes[0].spines["top"].get_visible()
    assert figure.axes[0].get_xticklabels()[-1].get_fontsize() == mpl.rcParams["xtick.labelsize"]
    assert colours(figure) == sns.color_palette("Set2").as_hex()[:2]


def test_a_dark_style_keeps_marks_and_captions_visible():
    with plt.style.context("dark_background"):
        figure = views.constants_figure()
    [axes] = figure.axes
    assert {to_hex(text.get_color()) for text in figure.texts} == {"#ffffff"}
    assert to_hex(axes.lines[0].get_markerfacecolor()) == "#000000"
    assert max(axes.patches[0].get_facecolor()[:3]) < 0.1


@pytest.mark.parametrize(
    "draw", [dots, views.constants_figure, lambda: views.radar_figure(views.Sources().results(), 2)]
)
def test_all_text_scales_with_the_font_size(draw):
    with mpl.rc_context({"font.size": 18}):
        large = draw()
    assert text_sizes(large) == pytest.approx(2 * text_sizes(draw()))


def test_text_stays_text_and_fonts_truetype_whatever_is_set():
    settings = {"text.parse_math": True, "text.usetex": True, "axes.formatter.use_mathtext": True}
    with mpl.rc_context(settings):
        figure = dots()
        pdf = saved(figure, "pdf")
    assert figure.axes[0].get_xticklabels()[1].get_text() == "0"
    assert b"/FontFile2" in pdf and b"/Type3" not in pdf


def outside_legend():
    axes = sns.barplot(x=["a", "b"], y=[1, 2], hue=["a long name " * 3, "b"])
    sns.move_legend(axes, "upper left", bbox_to_anchor=(1, 1))
    axes.figure.supxlabel("the user's label")
    return axes


@pytest.mark.parametrize(
    "draw",
    [
        outside_legend,
        lambda: outside_legend().figure,
        lambda: sns.relplot(x=[1, 2], y=[1, 2], hue=["a", "b"], height=2),
    ],
)
def test_a_users_seaborn_plot_is_kept_whole_and_closed(study, tmp_path, draw):
    drawing = draw()
    study.figure("own", drawing)
    study.figure("again", drawing)
    assert not plt.fignum_exists(drawing.figure.number)
    [notice] = [text for text in drawing.figure.texts if "'yard'" in text.get_text()]
    others = [*drawing.figure.axes, *(text for text in drawing.figure.texts if text is not notice)]
    assert notice.get_tightbbox().y1 < min(other.get_tightbbox().y0 for other in others)
    figures = study.finish().folder / "figures"
    pixels = np.asarray(Image.open(figures / "perturbation_own.png").convert("L"))
    assert pixels[[0, -1]].min() == pixels[:, [0, -1]].min() == 255
    assert pixels.shape[1] >= 150 * drawing.figure.get_tightbbox().width
    assert b"/Type3" not in (figures / "perturbation_own.pdf").read_bytes()


def test_something_else_is_refused_by_name(study):
    with pytest.raises(UserError, match="DataFrame cannot be kept as a figure"):
        study.figure("table", ESTIMATES)
