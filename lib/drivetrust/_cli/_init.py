import shutil
from pathlib import Path
from typing import Annotated

import typer

from drivetrust._errors import UserError


def init(folder: Annotated[Path, typer.Argument(metavar="DIR")]) -> None:
    """Copy the notebooks and params into a working folder."""
    copied, kept = copy_workbench(folder)
    existing = f", and left {kept} that were there already" if kept else ""
    typer.echo(f"Copied {copied} files to {folder}{existing}.", err=True)


def copy_workbench(folder: Path) -> tuple[int, int]:
    """Copy the notebooks and params, replacing nothing. Returns how many were copied and kept."""
    from drivetrust._study import packaged_workbench

    if folder.exists() and not folder.is_dir():
        raise UserError(f"{folder} is a file; name a folder.")
    root = packaged_workbench()
    patterns = ("notebooks/*.ipynb", "notebooks/figures/*.ipynb", "params/*.yaml")
    sources = [file for pattern in patterns for file in root.glob(pattern)]
    new = [file for file in sources if not (folder / file.relative_to(root)).exists()]
    for file in new:
        target = folder / file.relative_to(root)
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, target)
    (folder / "outputs").mkdir(exist_ok=True)
    return len(new), len(sources) - len(new)
