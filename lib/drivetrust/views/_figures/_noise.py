"""Error against the level of noise, and the five curves fitted to it."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from drivetrust._imaging import CLEAN
from drivetrust._stats import dose_curve
from drivetrust.planning import noise_sigmas
from drivetrust.views._figures._captions import plans_caption
from drivetrust.views._figures._panels import LEGEND_WIDTH, add_legend, few_ticks, key, panel_grid
from drivetrust.views._figures._plan_panels import heading, measure, of_study, studies
from drivetrust.views._style import (
    CONTROL,
    INK,
    add_caption,
    is_published,
    model_colour,
    model_look,
    new_figure,
)

_SIGMA = "Noise σ (grey levels)"
# The line and the quadratic, which the paper did not try, stand out from its three rivals.
_FORMS = {
    "linear": ("a + bσ", INK, "-"),
    "log": ("a + b ln σ", "#6699CC", "--"),
    "power": ("aσᵇ", "#004488", ":"),
    "saturating": ("aσ/(b + σ)", "#997700", "-."),
    "quadratic": ("a + bσ²", "#CC3311", (0, (6, 1))),
}


def noise_figure(
    conditions: pd.DataFrame, fits: pd.DataFrame, *, caption: str = ""
) -> Figure | None:
    """Figure 1 of "Lost in Fog": the mean ADE at each σ, and the line through those means."""
    means = _noise_means(conditions)
    drawn = studies(means)
    if not drawn:
        return None
    size = (5.4, 3.2) if len(drawn) == 1 else (3.6, 2.9)
    figure, grid = panel_grid(len(drawn), 3, size, "Error against noise (Lost in Fog, Figure 1)")
    for axes, study in zip(grid, drawn, strict=True):
        own, colour = of_study(means, study), model_colour(study[0])
        _draw_means(axes, own, study[0])
        errors = of_study(measure(conditions, "ade"), study)
        for clean in errors.loc[errors["condition"] == CLEAN, "estimate"]:
            axes.axhline(clean, color=CONTROL, linestyle=":")
        for line in _defined(fits, study).query("form == 'linear'").itertuples():
            ends = own["sigma"].iloc[[0, -1]]
            axes.plot(ends, dose_curve("linear", line.a, line.b, ends), color=colour, linewidth=1.2)
            fit = "" if np.isnan(line.r2) else f", R² = {line.r2:.3f}"
            slope = f"slope {round(line.b, 9) + 0:.2g} m per σ{fit}"
            if is_published(study[0]):
                slope += "\nrefitted to the rounded means"
            axes.text(0.03, 0.97, slope, va="top", transform=axes.transAxes, fontsize=8.5)
        axes.margins(x=0.06, y=0.25)
        axes.set(title=heading(study), xlabel=_SIGMA, ylabel="ADE (m)")
    add_caption(
        figure,
        f"{plans_caption(means)} Dotted: clean frames, which the line leaves out. {caption}",
    )
    return figure


def fits_figure(
    conditions: pd.DataFrame, fits: pd.DataFrame, *, caption: str = ""
) -> Figure | None:
    """The five curves, their residuals, and their AIC less the line's."""
    means = _noise_means(conditions)
    drawn = [s for s in studies(means) if _defined(fits, s)["delta_aic"].notna().any()]
    if not drawn:
        return None
    height = 2.4 * len(drawn) + 1.3
    figure = new_figure(9.6 + LEGEND_WIDTH, height, "Which curve fits the response to noise?")
    for line, study in zip(figure.subplots(len(drawn), 3, squeeze=False), drawn, strict=True):
        for axes in line:
            few_ticks(axes)
        _draw_curves(line[0], line[1], of_study(means, study), _defined(fits, study))
        # The means' intervals, which Figure 1 has, would dwarf the differences between curves.
        _draw_means(line[0], of_study(means, study).assign(low=np.nan, high=np.nan), study[0])
        _draw_aic(line[2], _defined(fits, study))
        line[0].set(title=heading(study), xlabel=_SIGMA, ylabel="ADE (m)")
        line[1].set(title="Residuals", xlabel=_SIGMA, ylabel="Mean less curve (m)")
    keys = [key(f"{form}: {f}", color=c, linestyle=s) for form, (f, c, s) in _FORMS.items()]
    add_legend(figure, keys)
    support = ""
    if fits["support"].notna().any():
        support = "In brackets: the share of scene resamples in which the curve is best. "
    add_caption(
        figure,
        "AIC = n·ln(RSS/n) + 2k over the n noise levels, with k = 2 for every curve. "
        f"{support}{plans_caption(means, intervals=False)} {caption}",
    )
    return figure


def _noise_means(conditions: pd.DataFrame) -> pd.DataFrame:
    rows = measure(conditions, "ade")
    rows = rows.assign(sigma=noise_sigmas(rows["condition"]))
    return rows.dropna(subset="sigma").reset_index(drop=True).pipe(_by_sigma)


def _by_sigma(rows: pd.DataFrame) -> pd.DataFrame:
    study = rows.groupby(["model", "dataset"], sort=False, observed=True).ngroup()
    return rows.iloc[np.lexsort([rows["sigma"], study])]


def _defined(fits: pd.DataFrame, study: tuple[str, str]) -> pd.DataFrame:
    columns = ["form", "a", "b", "r2", "delta_aic", "support"]
    return of_study(fits, study).reindex(columns=columns).dropna(subset=["a", "b"])


def _draw_means(axes: Axes, means: pd.DataFrame, model: str) -> None:
    look = {**model_look(model), "linestyle": "", "markersize": 6}
    axes.vlines(means["sigma"], means["low"], means["high"], color=look["color"], linewidth=1.2)
    axes.plot(means["sigma"], means["estimate"], zorder=3, **look)
    if len(means) <= 8:
        axes.set_xticks(means["sigma"])


def _draw_curves(curves: Axes, residuals: Axes, means: pd.DataFrame, fits: pd.DataFrame) -> None:
    sigma = means["sigma"].to_numpy()
    fine = np.linspace(sigma.min(), sigma.max(), 60)
    for fit in fits.itertuples():
        _, colour, dashes = _FORMS[fit.form]
        look: dict[str, Any] = {"color": colour, "linestyle": dashes, "linewidth": 1.2}
        curves.plot(fine, dose_curve(fit.form, fit.a, fit.b, fine), **look)
        left = means["estimate"] - dose_curve(fit.form, fit.a, fit.b, sigma)
        residuals.plot(sigma, left, marker=".", **look)
    residuals.axhline(0, color=CONTROL, linewidth=0.7)
    if len(sigma) <= 8:
        residuals.set_xticks(sigma)


def _draw_aic(axes: Axes, fits: pd.DataFrame) -> None:
    values = fits["delta_aic"].fillna(0)
    colours = [_FORMS[form][1] for form in fits["form"]]
    bars = axes.barh(fits["form"], values, 0.6, color=colours)
    texts = [
        ("exact" if np.isnan(delta) else f"{delta:z.1f}") + ("" if np.isnan(s) else f" ({s:.0%})")
        for delta, s in zip(fits["delta_aic"], fits["support"], strict=True)
    ]
    for bar, value, text in zip(bars, values, texts, strict=True):
        place = (max(value, 0), bar.get_y() + 0.3)
        axes.annotate(text, place, (3, 0), textcoords="offset points", va="center", fontsize=8)
    reach = max(values.max() - values.min(), 1)
    axes.axvline(0, color=INK, linewidth=0.7)
    axes.set_yticks(range(len(fits)), fits["form"])
    axes.set_xlim(values.min() - 0.06 * reach, values.max() + 0.65 * reach)
    axes.set(
        title="Against the line", xlabel="ΔAIC (lower is better)", ylim=(len(fits) - 0.5, -0.5)
    )
    axes.grid(axis="y", visible=False)
