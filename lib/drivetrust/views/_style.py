"""One look for every figure."""

from functools import cache
from typing import Any

import matplotlib as mpl
from matplotlib import font_manager
from matplotlib.figure import Figure

# Okabe and Ito's colours, then Paul Tol's muted ones: both are safe for colour-blind readers.
PALETTE = (
    *("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9"),
    *("#332288", "#882255", "#999933", "#44AA99", "#AA4499", "#117733"),
)
MARKERS = ("o", "s", "D", "^", "v", "P", "X", "<", ">", "h", "*", "p")
INK = "#222222"
CONTROL = "#777777"

_FALLBACK_FONTS = (
    *("Noto Sans CJK JP", "Noto Sans CJK SC", "Noto Sans Devanagari", "Noto Sans Arabic"),
    *("PingFang SC", "Microsoft YaHei", "Nirmala UI", "Arial Unicode MS"),
)

_model_numbers: dict[str, int] = {}


def model_number(model: str) -> int:
    """A model's place in the palette: the order of first sight, which a run's manifest keeps."""
    return _model_numbers.setdefault(model, len(_model_numbers)) % len(PALETTE)


def model_colour(model: str) -> str:
    return PALETTE[model_number(model)]


def model_marker(model: str) -> str:
    return MARKERS[model_number(model)]


@cache
def _use_style() -> None:
    installed = {font.name for font in font_manager.fontManager.ttflist}
    settings: Any = {
        "font.family": ["DejaVu Sans", *(f for f in _FALLBACK_FONTS if f in installed)],
        "font.size": 9,
        # Names and replies are text, even when they hold dollar signs.
        "text.parse_math": False,
        "text.color": INK,
        "axes.titlesize": 10,
        "axes.titlelocation": "left",
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.grid": True,
        "axes.axisbelow": True,
        "axes.prop_cycle": mpl.cycler(color=PALETTE),
        "grid.color": "#E6E6E6",
        "legend.frameon": False,
        "figure.titlesize": 11,
        "pdf.fonttype": 42,
    }
    mpl.rcParams.update(settings)


def new_figure(width: float, height: float, title: str | None = None) -> Figure:
    """A figure, sized in inches, that pyplot does not hold on to."""
    _use_style()
    figure = Figure(figsize=(width, height), layout="constrained")
    if title:
        figure.suptitle(title, x=0.01, ha="left", fontweight="bold", wrap=True)
    return figure


def add_caption(figure: Figure, text: str) -> None:
    """Small print under a figure: n, the interval's unit, where the numbers come from."""
    figure.supxlabel(text, x=0.01, ha="left", fontsize=7.5, color="#555555", wrap=True)
