"""The colours and markers of models, and a figure's frame: its title, its caption and its files.

Colours are read from the current settings, so ask for them inside a `themed` function.
"""

import io
import textwrap
import warnings
from collections.abc import Iterable
from typing import Any, NamedTuple

import matplotlib as mpl
import numpy as np
from matplotlib.colors import to_hex, to_rgb
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties

from drivetrust._errors import UserError
from drivetrust._hashing import digest
from drivetrust._pictures import drawn_once
from drivetrust._text import excerpt
from drivetrust.views._figure_key import figure_key
from drivetrust.views._names import remember_models, shorten as shorten
from drivetrust.views._theme import (
    INK as INK,
    PALETTE as PALETTE,
    TRUETYPE,
    ThemedFigure,
    font_scale,
    text_size,
)

MARKERS = ("o", "s", "D", "^", "v", "P", "X", "<", ">", "h", "*", "p")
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
# A generous width of a letter, in inches for each point of its size.
_LETTER_WIDTH = 0.0078
_CAPTION_SIZE = 7.5
_DPI = 150

_model_numbers: dict[str, int] = {}


def ink() -> str:
    """The colour of text, and of marks that belong to no model."""
    return to_hex(mpl.rcParams["text.color"])


def background() -> str:
    return to_hex(mpl.rcParams["axes.facecolor"])


def tint(share: float) -> str:
    """The background with this share of ink: a grey that suits light and dark styles alike."""
    red, green, blue = np.average([to_rgb(background()), to_rgb(ink())], 0, [1 - share, share])
    return to_hex((red, green, blue))


def palette() -> tuple[str, ...]:
    """The colours of the user's `axes.prop_cycle`, or else ours."""
    return tuple(map(to_hex, mpl.rcParams["axes.prop_cycle"].by_key()["color"]))


def start_palette_with(models: Iterable[str]) -> None:
    """These models come first, whatever the kernel drew before; others follow as they are seen."""
    _model_numbers.clear()
    for model in models:
        _model_number(model)
    remember_models(_model_numbers, only=True)


def _model_number(model: str) -> int:
    return _model_numbers.setdefault(model, len(_model_numbers))


def model_colour(model: str) -> str:
    colours = palette()
    if not is_published(model):
        return colours[_model_number(model) % len(colours)]
    if colours == tuple(map(to_hex, PALETTE)):
        return _PUBLISHED[model][0]
    # From the far end of the user's colours, to share as few as possible with measured models.
    return colours[-1 - list(_PUBLISHED).index(model) % len(colours)]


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


def model_style(model: str) -> dict[str, Any]:
    """Keywords for `plot`. Published numbers are hollow and dashed, measured ones solid."""
    colour = model_colour(model)
    return {
        "color": colour,
        "marker": model_marker(model),
        "markersize": 4.5,
        "markerfacecolor": background() if is_published(model) else colour,
        "linestyle": "--" if is_published(model) else "-",
    }


def new_figure(width: float, height: float, title: str | None = None) -> Figure:
    """A figure that pyplot does not hold on to. Its size, in inches, grows with the font's."""
    # Without a font for its script, a name is drawn as boxes. The tables still hold it.
    warnings.filterwarnings("ignore", r"Glyph \d+ .*missing from|Matplotlib currently does not")
    width, height = width * font_scale(), height * font_scale()
    figure = ThemedFigure(figsize=(width, height), dpi=_DPI, layout="constrained")
    if title:
        size = FontProperties(size=mpl.rcParams["figure.titlesize"]).get_size_in_points()
        # Not bold: embedding a second font would add a quarter to the time that a figure takes.
        figure.suptitle(_wrapped(excerpt(title, 200), width, size), x=0.01, ha="left")
    return figure


def add_caption(figure: Figure, text: str) -> None:
    """Small print under a figure: n, the interval's unit, where the numbers come from."""
    lines = _wrapped(text, figure.get_figwidth(), text_size(_CAPTION_SIZE))
    figure.supxlabel(lines, x=0.01, **_small_print())


class FigureFiles(NamedTuple):
    title: str
    png: bytes
    pdf: bytes


def figure_files(drawing: object, notice: str | None = None) -> FigureFiles:
    """Render a Figure, an Axes or a seaborn grid, with `notice` added as small print."""
    figure = getattr(getattr(drawing, "figure", None), "figure", None)  # Twice, for a subfigure.
    if not isinstance(figure, Figure):
        raise UserError(
            f"An object of type {type(drawing).__name__} cannot be kept as a figure; give a "
            "matplotlib Figure or Axes, or a seaborn grid."
        )
    written = "".join(word for text in figure.texts for word in text.get_text().split())
    if notice and "".join(notice.split()) in written:
        notice = None  # The figure has been kept before.
    if figure.canvas.manager is not None:
        from matplotlib import pyplot

        pyplot.close(figure)  # Or else Jupyter would show it again when the cell ends.
    if isinstance(figure, ThemedFigure) and notice:
        with figure.own_settings():
            add_caption(figure, f"{figure.get_supxlabel()}\n{notice}".strip())

    def render() -> tuple[bytes, bytes]:
        if not isinstance(figure, ThemedFigure):
            return _users_files(figure, notice)
        with figure.own_settings():
            _fix_layout(figure)
        return _files(figure)

    if not (key := figure_key(figure)):
        return FigureFiles(_title(figure), *render())
    names = [f"{digest(key, notice)}.{kind}" for kind in ("png", "pdf")]
    return FigureFiles(_title(figure), *drawn_once(names, render))


def _title(figure: Figure) -> str:
    if figure.get_suptitle() or isinstance(figure, ThemedFigure):
        return figure.get_suptitle()
    titles = [axes.get_title(side) for axes in figure.axes for side in ("left", "center")]
    titles = [title for title in titles if title]
    return titles[0] if len(titles) == 1 else ""


def _users_files(figure: Figure, notice: str | None) -> tuple[bytes, bytes]:
    """A user's figure keeps its look and layout. The page grows to hold what lies outside it."""
    _fix_layout(figure)
    if notice:
        drawn, (width, height) = figure.get_tightbbox(), figure.get_size_inches()
        lines = _wrapped(notice, max(drawn.width, 3), text_size(_CAPTION_SIZE))
        place = {"x": drawn.x0 / width, "y": (drawn.y0 - 0.1) / height, "va": "top"}
        if figure.get_supxlabel():
            figure.text(s=lines, **place, **_small_print())
        else:
            figure.supxlabel(lines, **place, **_small_print())
    return _files(figure, bbox_inches="tight")


def _fix_layout(figure: Figure) -> None:
    """Lay the figure out once for both files, since that is most of the cost of drawing it."""
    if layout := figure.get_layout_engine():
        layout.execute(figure)
    # None stands for the engine that these two settings name.
    with mpl.rc_context({"figure.autolayout": False, "figure.constrained_layout.use": False}):
        figure.set_layout_engine(None)


def _files(figure: Figure, **options: Any) -> tuple[bytes, bytes]:
    png, pdf = io.BytesIO(), io.BytesIO()
    with mpl.rc_context(TRUETYPE):
        figure.savefig(png, format="png", dpi=_DPI, **options)
        figure.savefig(pdf, format="pdf", metadata={"CreationDate": None}, **options)
    return png.getvalue(), pdf.getvalue()


def _small_print() -> dict[str, Any]:
    plain = {"parse_math": False, "usetex": False}
    return {"ha": "left", "fontsize": text_size(_CAPTION_SIZE), "alpha": 0.77, **plain}


def _wrapped(text: str, inches: float, points: float) -> str:
    # matplotlib's own wrapping is slow, and parses dollar signs whatever the settings say.
    letters = int(inches / (_LETTER_WIDTH * points))
    return "\n".join(textwrap.fill(line, letters) for line in text.splitlines())
