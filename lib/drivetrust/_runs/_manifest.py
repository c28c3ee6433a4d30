"""A run folder's manifest, and the commit that replaces one notebook's part of the folder."""

import itertools
import json
import shutil
from collections.abc import Collection
from pathlib import Path
from typing import Any

from filelock import FileLock

from drivetrust._engine import tell
from drivetrust._errors import UserError
from drivetrust._paths import write_atomically
from drivetrust._runs import _format1
from drivetrust._runs._namesakes import merged_models, outdated_notebooks

FORMAT_VERSION = 2
MANIFEST = "manifest.json"
# A complete set of new files. Once it has this name, whoever opens the run moves it into place.
_COMMITTED = ".committed"

Manifest = dict[str, Any]


def read_manifest(folder: Path) -> Manifest:
    """The manifest of a run, or an empty one where nothing has been written yet."""
    if (folder / _COMMITTED).is_dir():
        _read(folder / MANIFEST)  # A newer format is refused before anything moves.
        with run_lock(folder):
            _move_into_place(folder)
    return _read(folder / MANIFEST)


def commit(
    folder: Path, staged: Path, notebook: str, entry: dict[str, Any], running: Collection[str]
) -> None:
    """Replace a notebook's files and entry with those staged, wholly or not at all.

    Results of an earlier state of its models leave the run. A copy of the run keeps them, unless
    their notebooks are all `running`, and so about to replace them.
    """
    with run_lock(folder):
        _move_into_place(folder)
        manifest = _read(folder / MANIFEST)
        before = manifest["notebooks"]
        outdated = outdated_notebooks(folder, before, entry["models"], running, entry["invocation"])
        set_aside = [name for name in outdated if name not in running]
        copy = _stage_copy(folder, staged, manifest) if set_aside else None
        entries = {
            name: e for name, e in before.items() if name == notebook or name not in outdated
        }
        entries[notebook] = entry
        latest = [e for e in entries.values() if e["invocation"] == entry["invocation"]]
        known = merged_models(entries)
        manifest.update(
            format_version=FORMAT_VERSION,
            name=entry["params"]["name"],
            model_calls=sum(e["model_calls"] for e in latest),
            # In order of first appearance, which fixes each model's colour.
            models={name: known[name] for name in [*manifest["models"], *known] if name in known},
            notebooks=entries,
        )
        text = json.dumps(manifest, indent=1, ensure_ascii=False, default=str)
        write_atomically(staged / MANIFEST, text.encode(errors="replace"))
        staged.rename(folder / _COMMITTED)
        _move_into_place(folder)
    if copy:
        tell(
            f"A model has changed, so the earlier results of {', '.join(set_aside)} have left this "
            f"run; run them again to renew them. The run as it was is kept in {copy}."
        )


def run_lock(folder: Path) -> FileLock:
    return FileLock(folder / ".lock")


def _read(path: Path) -> Manifest:
    if not path.exists():
        return {"format_version": FORMAT_VERSION, "models": {}, "notebooks": {}}
    try:
        manifest = json.loads(path.read_bytes())
        newer = manifest["format_version"] > FORMAT_VERSION
    except (ValueError, KeyError, TypeError):
        raise UserError(f"{path} is not a drivetrust manifest; choose another folder.") from None
    if newer:
        raise UserError(
            f"{path} has format {manifest['format_version']}, newer than this release's "
            f"{FORMAT_VERSION}; upgrade drivetrust to open it."
        )
    if manifest["format_version"] == 1:
        entries = manifest["notebooks"].items()
        manifest["notebooks"] = {name: _format1.upgraded(name, entry) for name, entry in entries}
    return manifest


def _listed_files(manifest: Manifest) -> set[str]:
    return {file for entry in manifest["notebooks"].values() for file in entry["files"]}


def _files_among(folder: Path, names: set[str]) -> list[Path]:
    # Found by listing the folder, so that a manifest cannot name a file outside it.
    return [file for file in folder.glob("*/*") if file.relative_to(folder).as_posix() in names]


def _stage_copy(folder: Path, staged: Path, manifest: Manifest) -> Path:
    """Adds a copy of the run to what is staged, and returns the place that it will have."""
    places = (Path("earlier", str(number)) for number in itertools.count(1))
    place = next(place for place in places if not (folder / place).exists())
    for file in [folder / MANIFEST, *_files_among(folder, _listed_files(manifest))]:
        target = staged / place / file.relative_to(folder)
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, target)
    return folder / place


def _move_into_place(folder: Path) -> None:
    committed = folder / _COMMITTED
    if (committed / MANIFEST).exists():
        stale = _listed_files(_read(folder / MANIFEST)) - _listed_files(_read(committed / MANIFEST))
        for file in _files_among(folder, stale):
            file.unlink()
        for file in committed.glob("*/*"):
            target = folder / file.relative_to(committed)
            target.parent.mkdir(exist_ok=True)
            file.replace(target)
        (committed / MANIFEST).replace(folder / MANIFEST)
    shutil.rmtree(committed, ignore_errors=True)
