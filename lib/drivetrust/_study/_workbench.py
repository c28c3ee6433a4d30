"""A working folder: where it is, and what its notebooks are called."""

import re
from pathlib import Path

from drivetrust._runs import MANIFEST
from drivetrust._schema import resolve_path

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


def find_run(path: str | Path, base: Path) -> Path:
    """From `base`, or else from its working folder: JupyterLab starts a kernel in `notebooks`."""
    places = [resolve_path(path, folder) for folder in (base, workbench_of(base))]
    return next((place for place in places if (place / MANIFEST).is_file()), places[0])


def short_name(name: str) -> str:
    return re.sub(r"^(figures/)?(\d+_)?|\.ipynb$", "", name)


def notebook_files(workbench: Path) -> dict[str, Path]:
    """By name. Of several files with one name, the first in alphabetical order."""
    found: dict[str, Path] = {}
    for pattern in NOTEBOOK_PATTERNS:
        for file in sorted(workbench.glob(pattern)):
            found.setdefault(short_name(file.name), file)
    return found
