"""The figures of a whole run that compare its models, which no single notebook can draw."""

import pandas as pd
from matplotlib.figure import Figure

from drivetrust._paths import write_atomically
from drivetrust._runs import Run, baseline_names, notebook_titles, run_checks
from drivetrust.views._figures import models_figure, steps_figure
from drivetrust.views._headlines import masked
from drivetrust.views._masking import Mask
from drivetrust.views._notices import notices
from drivetrust.views._style import figure_files

BY_MODEL, BY_STEP = "scorecard-models", "scorecard-steps"


def save_side_by_side(run: Run) -> list[tuple[str, bytes]]:
    """Save the figures that apply in `figures/`, as PNG and PDF, and remove those that do not.

    Returns the title and the PNG of each. They need two answerers besides the constant baselines,
    and are always masked.
    """
    figures, saved = side_by_side_figures(run), []
    for name in (BY_MODEL, BY_STEP):
        png, pdf = (run.folder / "figures" / f"{name}.{suffix}" for suffix in ("png", "pdf"))
        if figure := figures.get(name):
            files = figure_files(figure)
            write_atomically(png, files.png)
            write_atomically(pdf, files.pdf)
            saved.append((files.title, files.png))
        else:
            png.unlink(missing_ok=True)
            pdf.unlink(missing_ok=True)
    return saved


def side_by_side_figures(run: Run) -> dict[str, Figure | None]:
    baselines = baseline_names(run)
    if len(run.manifest["models"]) - len(baselines) < 2:
        return {}
    checks = run_checks(run)
    checks = checks[~checks["is_planner"] & ~checks["model"].isin(baselines)]
    if checks["model"].nunique() < 2:
        return {}
    titles = notebook_titles(run)
    checks = masked(checks, Mask(run)).assign(
        title=checks["dimension"].map(titles),
        position=checks["dimension"].map(list(titles).index),
        step=checks["model"].map(_steps(run)),
    )
    entries = [run.manifest["notebooks"][name] for name in checks["dimension"].unique()]
    caption, trained = " ".join(notices(entries)), checks.dropna(subset="step")
    return {
        BY_MODEL: models_figure(checks, caption=caption),
        BY_STEP: steps_figure(trained, caption=caption) if len(trained) else None,
    }


def _steps(run: Run) -> pd.Series:
    """By model. A step can be added or corrected by running any one notebook again."""
    entries = sorted(run.manifest["notebooks"].values(), key=lambda entry: entry["finished"])
    records = (pair for entry in entries for pair in entry["models"].items())
    return pd.Series({name: one["step"] for name, one in records if "step" in one}, dtype=float)
