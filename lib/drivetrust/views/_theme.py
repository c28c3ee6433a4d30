"""Our matplotlib settings, which fill in what the user has not set, for one figure at a time.

`themed` applies them while a figure is made. The figure then keeps them for when it is rendered,
so the global rcParams are never changed.
"""

import gc
import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager
from functools import cache, wraps
from types import GeneratorType
from typing import Any, ParamSpec, TypeVar

import matplotlib as mpl
import matplotlib.style
import numpy as np
import pandas as pd
from matplotlib import font_manager
from matplotlib.artist import Artist
from matplotlib.axis import Axis
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.rcsetup import cycler
from matplotlib.text import Text

from drivetrust._text import without_overrides
from drivetrust.views._names import remember_models

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result", bound=Figure | None)

# Okabe and Ito's colours, then some of Paul Tol's: both are safe for colour-blind readers. So
# many are still hard to tell apart, so a model has its own marker as well.
PALETTE = (
    *("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9"),
    *("#000000", "#663333", "#EE3377", "#225555", "#666633", "#222255"),
)
INK = "#222222"
FONT_SIZE = 9.0
"""Every size in the figures' code is meant for this `font.size`, and is scaled to the user's."""

# Names and replies are text, even when they hold dollar signs. No setting of the user's lifts this.
_PLAIN_TEXT = {"text.parse_math": False, "text.usetex": False, "axes.formatter.use_mathtext": False}
# Journals refuse matplotlib's default, Type 3.
TRUETYPE: Any = {"pdf.fonttype": 42}
# Where our look differs from seaborn's style "ticks".
_STYLE = {
    "text.color": INK,
    "axes.grid": True,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "grid.color": "#E6E6E6",
    "legend.frameon": False,
    "patch.force_edgecolor": False,
    "image.cmap": "Purples",
    "font.sans-serif": ["DejaVu Sans"],
}
# Finding a title's height would measure every tick again.
_TITLES = {"axes.titlelocation": "left", "axes.titley": 1.0}
# Where our text differs from seaborn's context "paper", in points.
_TEXT_SIZES = {
    "figure.titlesize": 12.5,
    "axes.titlesize": 10,
    "xtick.labelsize": 9,
    "ytick.labelsize": 9,
    "legend.fontsize": 8,
}
# matplotlib reads these groups of settings as late as when it renders, to make ticks and find
# fonts. The others, such as `savefig`, are left to whoever saves the figure.
_KEPT_BY_FIGURE = ("font.", "text.", "axes.", "xtick.", "ytick.", "grid.", "lines.", "legend.")
# For Chinese and for Hindi; DejaVu Sans has Arabic. Each font in use slows all text down.
_FALLBACK_FONTS = (
    ("Noto Sans CJK SC", "Noto Sans CJK JP", "PingFang SC", "Microsoft YaHei", "Arial Unicode MS"),
    ("Noto Sans Devanagari", "Nirmala UI", "Kohinoor Devanagari"),
)
_LINE_SIZES: Any = ("lines.linewidth", "lines.markersize")


def themed(draw: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Decorate a function that makes a figure, so that it draws with the theme."""

    @wraps(draw)
    def draw_themed(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        users = _users_settings()
        for given in (*args, *kwargs.values()):
            if isinstance(given, pd.DataFrame) and "model" in given:
                remember_models(given["model"].unique())
        with mpl.rc_context(_theme(users)):
            figure = draw(*args, **kwargs)
            if figure is not None:
                _scale_lines(figure, users)
                _make_first_ticks(figure)
                for text in _texts(figure):
                    text.set_text(without_overrides(text.get_text()))
        return figure

    return draw_themed


class ThemedFigure(Figure):
    """A figure that is rendered with the settings that it was made with."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        kept = [name for name in mpl.rcParams if name.startswith(_KEPT_BY_FIGURE)]
        self._settings = {name: mpl.rcParams[name] for name in kept} | TRUETYPE

    def own_settings(self) -> AbstractContextManager:
        return mpl.rc_context(self._settings)

    def draw(self, renderer: Any) -> None:
        with self.own_settings():
            super().draw(renderer)

    def savefig(self, *args: Any, **kwargs: Any) -> None:
        with self.own_settings():
            super().savefig(*args, **kwargs)


def font_scale() -> float:
    return mpl.rcParams["font.size"] / FONT_SIZE


def text_size(points: float, setting: Any = None) -> Any:
    """`points`, scaled with `font.size`. If the user has set the rcParam `setting`, its value."""
    if setting and mpl.rcParams[setting] != _TEXT_SIZES[setting] * font_scale():
        return mpl.rcParams[setting]
    return points * font_scale()


def _theme(users: Mapping[str, Any]) -> Any:
    """The settings to lay over the user's."""
    import seaborn as sns

    # A whole style, such as seaborn's "white", also chooses values that equal the defaults.
    has_style = "axes.edgecolor" in users and "grid.color" in users
    font_size = mpl.rcParams["font.size"] if has_style or "font.size" in users else FONT_SIZE
    paper = sns.plotting_context("paper")
    sizes = {
        name: size * font_size / paper["font.size"]
        for name, size in paper.items()
        if name.endswith(("labelsize", "fontsize"))
    }
    sizes |= {name: size * (font_size / FONT_SIZE) for name, size in _TEXT_SIZES.items()}
    ours = sizes | _TITLES | ({} if has_style else sns.axes_style("ticks") | _STYLE)
    colours = users["axes.prop_cycle"].by_key().get("color") if "axes.prop_cycle" in users else None
    return {
        **{name: value for name, value in ours.items() if name not in users},
        **{name: mpl.rcParamsDefault[name] for name in _LINE_SIZES},  # See `_scale_lines`.
        **_PLAIN_TEXT,
        # Dashes and markers have meanings here, so only a cycle's colours are used.
        "axes.prop_cycle": cycler(color=colours or PALETTE),
        "font.size": font_size,
        "font.family": [*mpl.rcParams["font.family"], *fallback_fonts()],
    }


def _users_settings() -> dict[str, Any]:
    """The rcParams that differ from matplotlib's defaults, or that an open context names.

    Jupyter's inline backend may change the size and resolution of figures; ours have their own.
    """
    named = _named_by_open_contexts()
    return {
        name: mpl.rcParams[name]
        for name in mpl.rcParams
        # Reading the backend would start one.
        if name != "backend" and (name in named or mpl.rcParams[name] != mpl.rcParamsDefault[name])
    }


def _named_by_open_contexts() -> set[str]:
    """The settings given as a dict to any `rc_context` or `style.context` that we are inside.

    `rc_context({"axes.grid": False})` restates a default, and so leaves no trace in rcParams. Only
    the suspended generator behind the `with` statement knows that the user asked for it.
    """
    arguments = {
        inspect.unwrap(mpl.rc_context).__code__: "rc",
        inspect.unwrap(mpl.style.context).__code__: "style",
    }
    names: set[str] = set()
    for each in gc.get_referrers(*arguments):
        if isinstance(each, GeneratorType) and inspect.getgeneratorstate(each) == "GEN_SUSPENDED":
            given = inspect.getgeneratorlocals(each).get(arguments.get(each.gi_code, ""))
            names.update(given if isinstance(given, Mapping) else ())
    return names


@cache
def fallback_fonts() -> list[str]:
    installed = {font.name for font in font_manager.fontManager.ttflist}
    found = (next((f for f in fonts if f in installed), None) for fonts in _FALLBACK_FONTS)
    return [font for font in found if font]


def _scale_lines(figure: Figure, users: Mapping[str, Any]) -> None:
    """Scale lines and markers by the user's setting for them, or else with the font.

    They are drawn for the default sizes, so a thin line stays thinner than a thick one.
    """
    width, marker = (
        users[name] / mpl.rcParamsDefault[name] if name in users else font_scale()
        for name in _LINE_SIZES
    )
    artists = [artist for axes in figure.axes for artist in (*axes.lines, *axes.collections)]
    for legend in filter(None, [*figure.legends, *(axes.get_legend() for axes in figure.axes)]):
        artists += legend.get_lines()
    for artist in artists:
        if isinstance(artist, Line2D):
            artist.set_linewidth(width * artist.get_linewidth())
            artist.set_markersize(marker * artist.get_markersize())
        elif isinstance(artist, LineCollection):
            artist.set_linewidth(width * np.asarray(artist.get_linewidth()))


def _texts(artist: Artist) -> Iterator[Text]:
    """As `findobj`, which would first place and make every tick of every axis."""
    if isinstance(artist, Text):
        yield artist
    if isinstance(artist, Axis):
        children = [artist.label, *artist.majorTicks, *artist.minorTicks]
    else:
        children = artist.get_children()
    for child in children:
        yield from _texts(child)


def _make_first_ticks(figure: Figure) -> None:
    """Later ticks copy the first, whatever the settings are when someone asks for them."""
    for axes in figure.axes:
        if axes.axison:
            axes.xaxis.get_major_ticks(1)
            axes.yaxis.get_major_ticks(1)
