"""A working folder: where it is, and what its notebooks are called."""

import re
from pathlib import Path

NOTEBOOK_PATTERNS = ("notebooks/*.ipynb", "notebooks/figures/*.ipynb")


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


def short_name(name: str) -> str:
    return re.sub(r"^(figures/)?(\d+_)?|\.ipynb$", "", name)


def notebook_files(workbench: Path) -> dict[str, Path]:
    """By name. Of several files with one name, the first in alphabetical order."""
    found: dict[str, Path] = {}
    for pattern in NOTEBOOK_PATTERNS:
        for file in sorted(workbench.glob(pattern)):
            found.setdefault(short_name(file.name), file)
    return found
