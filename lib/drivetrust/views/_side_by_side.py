"""The figures of a whole run that compare its models, which no single notebook can draw."""

import pandas as pd
from matplotlib.figure import Figure

from drivetrust._paths import write_atomically
from drivetrust._runs import Run, notebook_titles
from drivetrust.views._appendix import Picture, picture
from drivetrust.views._figures import models_figure, steps_figure
from drivetrust.views._notices import notices
from drivetrust.views._style import figure_files

BY_MODEL, BY_STEP = "scorecard-models", "scorecard-steps"


def save_side_by_side(run: Run, checks: pd.DataFrame) -> list[Picture]:
    """Save the figures that apply in `figures/`, as PNG and PDF, and remove those that do not."""
    figures, saved = side_by_side_figures(run, checks), []
    for name in (BY_MODEL, BY_STEP):
        png, pdf = (run.folder / "figures" / f"{name}.{suffix}" for suffix in ("png", "pdf"))
        if figure := figures.get(name):
            files = figure_files(figure)
            write_atomically(png, files.png)
            write_atomically(pdf, files.pdf)
            saved.append(picture(files.title, files.png))
        else:
            png.unlink(missing_ok=True)
            pdf.unlink(missing_ok=True)
    return saved


def side_by_side_figures(run: Run, checks: pd.DataFrame) -> dict[str, Figure | None]:
    """From the `subjects` of the run's checks. They need two models that answer questions."""
    checks, titles = checks[~checks["is_planner"]], notebook_titles(run)
    if checks["model"].nunique() < 2:
        return {}
    checks = checks.assign(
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
