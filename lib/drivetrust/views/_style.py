"""One look for every figure."""

import io
import textwrap
import warnings
from collections.abc import Iterable
from functools import cache
from typing import Any, NamedTuple

import matplotlib as mpl
from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

from drivetrust._errors import UserError

# Okabe and Ito's colours, then some of Paul Tol's: both are safe for colour-blind readers. So
# many are still hard to tell apart, so a model has its own marker as well.
PALETTE = (
    *("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9"),
    *("#000000", "#663333", "#EE3377", "#225555", "#666633", "#222255"),
)
MARKERS = ("o", "s", "D", "^", "v", "P", "X", "<", ">", "h", "*", "p")
INK = "#222222"
CONTROL = "#777777"

# Published models look the same in every run, and take none of its colours.
_PUBLISHED = {
    "LLaVA-v1.6 (published)": ("#332288", "o"),
    "GPT-4o-mini (published)": ("#44AA99", "s"),
    "DriveLM-Agent (published)": ("#CC6677", "D"),
    "DriveLM-Challenge (published)": ("#999933", "^"),
    "Dolphins (published)": ("#AA4499", "v"),
    "EM-VLM4AD (published)": ("#117733", "p"),
    "Alpamayo R1 (published)": ("#882255", "o"),
}
# Generous widths of a letter, in inches.
_TITLE_LETTER = 0.1
_CAPTION_LETTER = 0.057

# For Chinese and for Hindi; DejaVu Sans has Arabic. Each font in use slows all text down.
_FALLBACK_FONTS = (
    ("Noto Sans CJK SC", "Noto Sans CJK JP", "PingFang SC", "Microsoft YaHei", "Arial Unicode MS"),
    ("Noto Sans Devanagari", "Nirmala UI", "Kohinoor Devanagari"),
)

_model_numbers: dict[str, int] = {}


def start_palette_with(models: Iterable[str]) -> None:
    """These models come first, whatever the kernel drew before; others follow as they are seen."""
    _model_numbers.clear()
    for model in models:
        _model_number(model)


def _model_number(model: str) -> int:
    return _model_numbers.setdefault(model, len(_model_numbers))


def model_colour(model: str) -> str:
    if is_published(model):
        return _PUBLISHED[model][0]
    return PALETTE[_model_number(model) % len(PALETTE)]


def model_marker(model: str) -> str:
    if is_published(model):
        return _PUBLISHED[model][1]
    # A colour that comes round again gets another marker.
    rounds, place = divmod(_model_number(model), len(PALETTE))
    return MARKERS[(place + rounds) % len(MARKERS)]


def is_published(model: str) -> bool:
    return model in _PUBLISHED


def in_order(models: Iterable[str]) -> list[str]:
    """Each model once: the published ones in the paper's order, then the others."""
    given = dict.fromkeys(models)
    return [m for m in _PUBLISHED if m in given] + sorted(
        (m for m in given if not is_published(m)), key=_model_number
    )


def model_look(model: str) -> dict[str, Any]:
    """Keywords for `plot`. Published numbers are hollow and dashed, measured ones solid."""
    colour = model_colour(model)
    return {
        "color": colour,
        "marker": model_marker(model),
        "markersize": 4.5,
        "markerfacecolor": "white" if is_published(model) else colour,
        "linestyle": "--" if is_published(model) else "-",
    }


def short(text: object, width: int = 40) -> str:
    """One line of at most `width` characters. The ends of a name tell it from others best."""
    line = " ".join(str(text).split())
    return line if len(line) <= width else f"{line[: width // 2]}…{line[-((width - 1) // 2) :]}"


@cache
def _use_style() -> None:
    installed = {font.name for font in font_manager.fontManager.ttflist}
    fallbacks = (next((f for f in fonts if f in installed), None) for fonts in _FALLBACK_FONTS)
    settings: Any = {
        "font.family": ["DejaVu Sans", *filter(None, fallbacks)],
        "font.size": 9,
        # Names and replies are text, even when they hold dollar signs.
        "text.parse_math": False,
        "text.color": INK,
        "axes.titlesize": 10,
        "axes.titlelocation": "left",
        # Finding a title's height would measure every tick again.
        "axes.titley": 1.0,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.grid": True,
        "axes.axisbelow": True,
        "axes.prop_cycle": cycler(color=PALETTE),
        "grid.color": "#E6E6E6",
        "legend.frameon": False,
        "figure.titlesize": 12.5,
        "pdf.fonttype": 42,
    }
    mpl.rcParams.update(settings)


def new_figure(width: float, height: float, title: str | None = None) -> Figure:
    """A figure, sized in inches, that pyplot does not hold on to."""
    _use_style()
    # Without a font for its script, a name is drawn as boxes. The tables still hold it.
    warnings.filterwarnings("ignore", r"Glyph \d+ .*missing from|Matplotlib currently does not")
    figure = Figure(figsize=(width, height), dpi=150, layout="constrained")
    if title:
        lines = _wrapped(title, width / _TITLE_LETTER)
        # Not bold: embedding a second font would add a quarter to the time that a figure takes.
        figure.suptitle(lines, x=0.01, ha="left")
    return figure


def add_caption(figure: Figure, text: str) -> None:
    """Small print under a figure: n, the interval's unit, where the numbers come from."""
    lines = _wrapped(text, figure.get_figwidth() / _CAPTION_LETTER)
    figure.supxlabel(lines, x=0.01, ha="left", fontsize=7.5, color="#555555")


def _wrapped(text: str, letters: float) -> str:
    # matplotlib's own wrapping is slow, and parses dollar signs whatever the settings say.
    return "\n".join(textwrap.fill(line, int(letters)) for line in text.splitlines())


class FigureFiles(NamedTuple):
    title: str
    png: bytes
    pdf: bytes


def figure_files(drawing: Any, notice: str | None = None) -> FigureFiles:
    """Render a Figure, an Axes or a seaborn grid, with `notice` added as small print."""
    figure = getattr(drawing, "figure", None)
    if not isinstance(figure, Figure):
        raise UserError(
            f"Cannot keep a {type(drawing).__name__} as a figure; give a matplotlib Figure or "
            "Axes, or a seaborn grid."
        )
    if notice:
        add_caption(figure, f"{figure.get_supxlabel()}\n{notice}".strip())
    png, pdf = io.BytesIO(), io.BytesIO()
    # Laid out once, since that is most of the cost of drawing it.
    if layout := figure.get_layout_engine():
        layout.execute(figure)
    figure.set_layout_engine(None)
    figure.savefig(png, format="png", dpi=150)
    figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
    return FigureFiles(figure.get_suptitle(), png.getvalue(), pdf.getvalue())
