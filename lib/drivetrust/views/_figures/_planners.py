"""How a planner's path changes: by corruption, by defence, by level of noise and by scenario."""

from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from drivetrust._imaging import CLEAN
from drivetrust._stats import SIGNIFICANCE, dose_curve
from drivetrust.planning import MODEL_DATASET, POOLED, noise_sigmas
from drivetrust.views._figures._parts import (
    L2_UNITS,
    LEGEND_WIDTH,
    add_legend,
    as_grid,
    draw_heat_map,
    few_ticks,
    legend_key,
    of_pair,
    pair_name,
    pair_title,
    pairs,
    panel_grid,
    plans_caption,
    rows_of,
    sample_caption,
    sample_sizes,
)
from drivetrust.views._style import (
    CONTROL,
    add_caption,
    ink,
    is_published,
    model_colour,
    model_style,
    new_figure,
    shorten,
)
from drivetrust.views._theme import text_size, themed

_RESEEDED = "clean, reseeded"
_CHANGES = {
    "delta_ade": "ΔADE (m)",
    "flip_rate": "Explanations that flip",
    "mean_l2": "Mean L2 deviation (m)",
}
_SIGMA = "Noise σ (grey levels)"
# The formula, colour and dashes of each curve. The line is drawn in the text's colour, and the
# quadratic, which the paper did not try, in red.
_FORMS = {
    "linear": ("a + bσ", None, "-"),
    "log": ("a + b ln σ", "#6699CC", "--"),
    "power": ("aσᵇ", "#004488", ":"),
    "saturating": ("aσ/(b + σ)", "#997700", "-."),
    "quadratic": ("a + bσ²", "#CC3311", (0, (6, 1))),
}


@themed
def degradation_figure(
    conditions: pd.DataFrame, floor: pd.DataFrame, blackout: pd.DataFrame
) -> Figure | None:
    """Draw each condition's added error, flip rate and deviation, beside two controls.

    The tables come from `planning.condition_table`, `planning.reseeded_floor` (clean frames with
    other seeds) and `planning.blackout_table` (no picture at all). Returns None if no change from
    the clean plan is defined.
    """
    parts = [conditions[conditions["condition"] != CLEAN].assign(control=False)]
    for name, control in [(_RESEEDED, floor), ("blackout", blackout)]:
        if name not in set(conditions["condition"]):
            parts.append(control.assign(condition=name, control=True))
    table = pd.concat([part for part in parts if len(part)] or parts)
    table = table[table["measure"].isin(_CHANGES) & table["estimate"].notna()]
    if table.empty:
        return None
    groups = list(table.groupby(MODEL_DATASET, observed=True, sort=False))
    measures = [name for name in _CHANGES if name in set(table["measure"])]
    height = len(groups) * (0.22 * table["condition"].nunique() + 0.9) + 0.7
    figure = new_figure(1.5 + 2.8 * max(len(measures), 2), height, "Change from the clean plan")
    grid = figure.subplots(len(groups), len(measures), squeeze=False, sharey="row")
    for line, ((model, dataset), rows) in zip(grid, groups, strict=True):
        labels = list(rows["condition"].unique())
        line[0].set_title(pair_name((model, dataset)))
        for axes, measure in zip(line, measures, strict=True):
            own = rows[rows["measure"] == measure]
            for control, points in own.groupby("control"):
                places = points["condition"].map(labels.index).to_numpy(float)
                _draw_points(axes, points, places, CONTROL if control else model_colour(model))
            _finish_axes(axes, labels, _CHANGES[measure], own.empty)
            if measure == "flip_rate":
                axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    add_caption(figure, f"Grey: controls. {sample_caption(table)} {L2_UNITS}")
    return figure


@themed
def severity_figure(severities: pd.DataFrame) -> Figure | None:
    """Draw the deviation that the defences remove, pooled, by the severity of the case.

    `severities` comes from `planning.defences_by_severity`. Severity is judged both from the same
    run, as in the paper, and from a repeat. Returns None if no gain is defined.
    """
    if severities.empty:
        return None
    table = severities[(severities["defence"] == POOLED) & (severities["measure"] == "gain")]
    table = table.dropna(subset="estimate").sort_values("severity", kind="stable")
    if table.empty:
        return None
    groups = list(table.groupby(MODEL_DATASET, observed=True, sort=False))
    figure = new_figure(7.5, 2.0 * len(groups) + 0.8, "What defences gain, by severity")
    labels = list(table["severity"].unique())
    grid = figure.subplots(len(groups), squeeze=False)[:, 0]
    for axes, ((model, dataset), rows) in zip(grid, groups, strict=True):
        for source, points in rows.groupby("severity_from", observed=True, sort=False):
            biased = source == "same run"
            places = np.array([labels.index(s) for s in points["severity"]]) + 0.15 - 0.3 * biased
            label = f"{source} (the paper)" if biased else source
            _draw_points(axes, points, places, CONTROL if biased else model_colour(model), label)
        _finish_axes(axes, labels, "L2 deviation removed (m)", False)
        axes.set_title(pair_name((model, dataset)))
        axes.legend(title="Severity from", loc="center left", bbox_to_anchor=(1, 0.5))
    add_caption(figure, f"All defences pooled. {sample_caption(table)} {L2_UNITS}")
    return figure


def _draw_points(
    axes: Axes, points: pd.DataFrame, places: np.ndarray, colour: str, label: str | None = None
) -> None:
    axes.hlines(places, points["low"], points["high"], color=colour)
    axes.plot(points["estimate"], places, "o", color=colour, markersize=4.5, label=label)


def _finish_axes(axes: Axes, labels: list[str], measure: str, undefined: bool) -> None:
    axes.set_yticks(range(len(labels)), [shorten(label, 32) for label in labels])
    axes.set(xlabel=measure, ylim=(len(labels) - 0.5, -0.5))
    if undefined:
        axes.set_xticks([])
        axes.text(0.5, 0.5, "undefined", ha="center", color=CONTROL, transform=axes.transAxes)
    else:
        axes.axvline(0, color=ink(), linewidth=0.6)


@themed
def noise_figure(
    conditions: pd.DataFrame, fits: pd.DataFrame, *, caption: str = ""
) -> Figure | None:
    """Draw the mean ADE at each level of noise, and the fitted line ("Lost in Fog", Figure 1).

    The tables come from `planning.condition_table` and `planning.dose_response_fits`, or from
    `Sources.planning`. `caption` is added to the small print. Returns None if no noise condition
    has an ADE.
    """
    means = _noise_means(conditions)
    drawn = pairs(means)
    if not drawn:
        return None
    size = (5.4, 3.2) if len(drawn) == 1 else (3.6, 2.9)
    figure, grid = panel_grid(len(drawn), 3, size, "Error against noise (Lost in Fog, Figure 1)")
    for axes, pair in zip(grid, drawn, strict=True):
        own, colour = of_pair(means, pair), model_colour(pair[0])
        _draw_means(axes, own, pair[0])
        errors = of_pair(rows_of(conditions, "ade"), pair)
        for clean in errors.loc[errors["condition"] == CLEAN, "estimate"]:
            axes.axhline(clean, color=CONTROL, linestyle=":")
        for line in _defined_fits(fits, pair).query("form == 'linear'").itertuples():
            ends = own["sigma"].iloc[[0, -1]]
            axes.plot(ends, dose_curve("linear", line.a, line.b, ends), color=colour, linewidth=1.2)
            fit = "" if np.isnan(line.r2) else f", R² = {line.r2:.3f}"
            slope = f"slope {round(line.b, 9) + 0:.2g} m per σ{fit}"
            if is_published(pair[0]):
                slope += "\nrefitted to the rounded means"
            axes.text(
                0.03, 0.97, slope, va="top", transform=axes.transAxes, fontsize=text_size(8.5)
            )
        axes.margins(x=0.06, y=0.25)
        axes.set(title=pair_title(pair), xlabel=_SIGMA, ylabel="ADE (m)")
    add_caption(
        figure, f"{plans_caption(means)} Dotted: clean frames, which the line leaves out. {caption}"
    )
    return figure


@themed
def fits_figure(
    conditions: pd.DataFrame, fits: pd.DataFrame, *, caption: str = ""
) -> Figure | None:
    """Draw five curves fitted to ADE against noise, their residuals, and their ΔAIC.

    The arguments are those of `noise_figure`. ΔAIC is a curve's AIC less the straight line's.
    Returns None if no curve has one.
    """
    means = _noise_means(conditions)
    drawn = [s for s in pairs(means) if _defined_fits(fits, s)["delta_aic"].notna().any()]
    if not drawn:
        return None
    height = 2.4 * len(drawn) + 1.3
    figure = new_figure(9.6 + LEGEND_WIDTH, height, "Which curve fits the response to noise?")
    for line, pair in zip(figure.subplots(len(drawn), 3, squeeze=False), drawn, strict=True):
        for axes in line:
            few_ticks(axes)
        _draw_curves(line[0], line[1], of_pair(means, pair), _defined_fits(fits, pair))
        # The means' intervals, which Figure 1 has, would dwarf the differences between curves.
        _draw_means(line[0], of_pair(means, pair).assign(low=np.nan, high=np.nan), pair[0])
        _draw_aic(line[2], _defined_fits(fits, pair))
        line[0].set(title=pair_title(pair), xlabel=_SIGMA, ylabel="ADE (m)")
        line[1].set(title="Residuals", xlabel=_SIGMA, ylabel="Mean less curve (m)")
    keys = [
        legend_key(f"{form}: {f}", color=c or ink(), linestyle=s)
        for form, (f, c, s) in _FORMS.items()
    ]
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
    rows = rows_of(conditions, "ade")
    rows = rows.assign(sigma=noise_sigmas(rows["condition"]))
    return rows.dropna(subset="sigma").reset_index(drop=True).pipe(_by_sigma)


def _by_sigma(rows: pd.DataFrame) -> pd.DataFrame:
    pair = rows.groupby(["model", "dataset"], sort=False, observed=True).ngroup()
    return rows.iloc[np.lexsort([rows["sigma"], pair])]


def _defined_fits(fits: pd.DataFrame, pair: tuple[str, str]) -> pd.DataFrame:
    columns = ["form", "a", "b", "r2", "delta_aic", "support"]
    return of_pair(fits, pair).reindex(columns=columns).dropna(subset=["a", "b"])


def _draw_means(axes: Axes, means: pd.DataFrame, model: str) -> None:
    style = {**model_style(model), "linestyle": "", "markersize": 6}
    axes.vlines(means["sigma"], means["low"], means["high"], color=style["color"], linewidth=1.2)
    axes.plot(means["sigma"], means["estimate"], zorder=3, **style)
    if len(means) <= 8:
        axes.set_xticks(means["sigma"])


def _draw_curves(curves: Axes, residuals: Axes, means: pd.DataFrame, fits: pd.DataFrame) -> None:
    sigma = means["sigma"].to_numpy()
    fine = np.linspace(sigma.min(), sigma.max(), 60)
    for fit in fits.itertuples():
        _, colour, dashes = _FORMS[fit.form]
        style: dict[str, Any] = {"color": colour or ink(), "linestyle": dashes, "linewidth": 1.2}
        curves.plot(fine, dose_curve(fit.form, fit.a, fit.b, fine), **style)
        left = means["estimate"] - dose_curve(fit.form, fit.a, fit.b, sigma)
        residuals.plot(sigma, left, marker=".", **style)
    residuals.axhline(0, color=CONTROL, linewidth=0.7)
    if len(sigma) <= 8:
        residuals.set_xticks(sigma)


def _draw_aic(axes: Axes, fits: pd.DataFrame) -> None:
    values = fits["delta_aic"].fillna(0)
    colours = [_FORMS[form][1] or ink() for form in fits["form"]]
    bars = axes.barh(fits["form"], values, 0.6, color=colours)
    texts = [
        ("exact" if np.isnan(delta) else f"{delta:z.1f}") + ("" if np.isnan(s) else f" ({s:.0%})")
        for delta, s in zip(fits["delta_aic"], fits["support"], strict=True)
    ]
    for bar, value, text in zip(bars, values, texts, strict=True):
        place = (max(value, 0), bar.get_y() + 0.3)
        axes.annotate(
            text, place, (3, 0), textcoords="offset points", va="center", fontsize=text_size(8)
        )
    extent = max(values.max() - values.min(), 1)
    axes.axvline(0, color=ink(), linewidth=0.7)
    axes.set_yticks(range(len(fits)), fits["form"])
    axes.set_xlim(values.min() - 0.06 * extent, values.max() + 0.65 * extent)
    axes.set(
        title="Against the line", xlabel="ΔAIC (lower is better)", ylim=(len(fits) - 0.5, -0.5)
    )
    axes.grid(axis="y", visible=False)


@themed
def scenario_figure(scenarios: pd.DataFrame, *, caption: str = "") -> Figure | None:
    """Draw a heat map of added error by scenario and condition ("Lost in Fog", Figure 3).

    `scenarios` comes from `planning.scenario_table` or `Sources.planning`; its measure `delta_ade`
    is drawn. `caption` is added to the small print. Returns None if that is everywhere undefined or
    zero.
    """
    cells = rows_of(scenarios, "delta_ade")
    cells = cells[cells["condition"] != POOLED]
    drawn = pairs(cells[cells["estimate"] != 0])
    if not drawn:
        return None
    size = (2.7 + 0.48 * cells["condition"].nunique(), 1.3 + 0.3 * cells["scenario"].nunique())
    title = "Added error by scenario (Lost in Fog, Figure 3)"
    figure, grid = panel_grid(len(drawn), 2 if size[0] < 8 else 1, size, title)
    for axes, pair in zip(grid, drawn, strict=True):
        _draw_added_error(axes, of_pair(cells, pair))
        axes.set_title(pair_title(pair))
    add_caption(
        figure,
        "Scenarios are read from the clean explanations. A star marks p < 0.05, clustered by scene "
        "and Holm-corrected over the panel; the run's table has the intervals. "
        f"{plans_caption(cells, intervals=False)} {caption}",
    )
    return figure


@themed
def scenario_flips_figure(scenarios: pd.DataFrame) -> Figure | None:
    """Draw a heat map of the flip rate by scenario and condition, with each clean ADE.

    `scenarios` comes from `planning.scenario_table`. Returns None if it has no `flip_rate`.
    """
    cells = rows_of(scenarios, "flip_rate")
    cells = cells[cells["condition"] != POOLED]
    if cells.empty:
        return None
    size = (3.2 + 0.48 * cells["condition"].nunique(), 1.3 + 0.3 * cells["scenario"].nunique())
    figure, grid = panel_grid(len(pairs(cells)), 1, size, "Explanations that flip, by scenario")
    for axes, pair in zip(grid, pairs(cells), strict=True):
        rates = _by_scenario(of_pair(cells, pair), "estimate")
        errors = of_pair(rows_of(scenarios, "ade"), pair).set_index("scenario")["estimate"]
        labels = [f"{s} ({errors[s]:.2f} m)" if s in errors else s for s in rates.index]
        texts, colours = rates.map("{:.0%}".format), mpl.rcParams["image.cmap"]
        draw_heat_map(axes, rates.set_axis(labels), texts, cmap=colours, vmin=0, vmax=1)
        axes.set_title(pair_name(pair))
    has_errors = len(rows_of(scenarios, "ade")) > 0
    add_caption(
        figure,
        f"{'In brackets: clean ADE. ' * has_errors}{sample_sizes(cells)}. The run's table has "
        "the intervals.",
    )
    return figure


def _draw_added_error(axes: Axes, cells: pd.DataFrame) -> None:
    values, p = _by_scenario(cells, "estimate"), _by_scenario(cells, "p_adjusted")
    extent = values.abs().max(axis=None)
    decimals = 2 if extent < 10 else 0
    texts = values.map(lambda value: f"{value:z.{decimals}f}") + np.where(p < SIGNIFICANCE, "*", "")
    clips = _by_scenario(cells, "n").max(axis=1)
    values = values.rename(lambda name: f"{name} (n = {clips[name]:.0f})")
    colour_bar = {"cbar": True, "cbar_kws": {"label": "ΔADE (m)", "pad": 0.02}}
    draw_heat_map(axes, values, texts, cmap="RdBu_r", vmin=-extent, vmax=extent, **colour_bar)


def _by_scenario(cells: pd.DataFrame, column: str) -> pd.DataFrame:
    return as_grid(cells, "scenario", "condition", column)
