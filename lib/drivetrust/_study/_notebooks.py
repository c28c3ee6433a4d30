"""The workbench's notebooks: their files, their parameters and their order."""

import re
from pathlib import Path

from drivetrust._errors import UserError
from drivetrust._study._params import (
    FIGURES,
    BuildParams,
    FairnessParams,
    InspectParams,
    MonitorsParams,
    Params,
    PerturbationParams,
    PrivacyParams,
    QuestionParams,
    RobustnessParams,
    SafetyParams,
    TrainingParams,
    TrustfulnessParams,
)

NOTEBOOKS: dict[str, type[Params]] = {
    "start_here": QuestionParams,
    "build_questions": BuildParams,
    "train_reference_planner": TrainingParams,
    "trustfulness": TrustfulnessParams,
    "safety": SafetyParams,
    "robustness": RobustnessParams,
    "privacy": PrivacyParams,
    "fairness": FairnessParams,
    "perturbation": PerturbationParams,
    "monitors": MonitorsParams,
    **FIGURES,
    "inspect": InspectParams,
}
"""By file stem without its number, in the order in which they run."""

IMPLIED_BY = {
    "models": ["trustfulness", "safety", "robustness", "privacy", "fairness"],
    "planners": ["perturbation"],
    "clips": ["perturbation"],
    "recorded": ["perturbation"],
}
"""What a params file without `notebooks` runs, by the keys that it has."""


def packaged_workbench() -> Path:
    """The folder that holds `notebooks` and `params`: in the wheel, or in a checkout."""
    package = Path(__file__).parents[1]
    return package / "workbench" if (package / "workbench").is_dir() else package.parents[1]


def workbench_of(folder: Path) -> Path:
    """The working folder that `folder` belongs to, from its `params` or `notebooks` too."""
    for inner in (folder, folder.parent) if folder.name == "figures" else (folder,):
        if inner.name in ("params", "notebooks"):
            return inner.parent
    return folder


def notebook_file(name: str, workbench: Path) -> Path:
    """The user's own copy if the working folder has one, and otherwise the packaged one."""
    for root in (workbench, packaged_workbench()):
        for pattern in ("*.ipynb", "figures/*.ipynb"):
            for file in sorted((root / "notebooks").glob(pattern)):
                if short_name(file.name) == name:
                    return file
    raise UserError(
        f"The notebook {name!r} is missing from this installation; reinstall drivetrust."
    )


def short_name(name: str) -> str:
    return re.sub(r"^(figures/)?(\d+_)?|\.ipynb$", "", name)
