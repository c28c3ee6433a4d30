"""One notebook's parameters, from its defaults, the params file and injected values."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from drivetrust._errors import UserError
from drivetrust._models import HfSpec, OpenAISpec
from drivetrust._schema import Schema, resolve_path, suggestion, validate
from drivetrust._sources import CLIP_FORMATS, QUESTION_FORMATS
from drivetrust._study._notebooks import IMPLIED_BY, NOTEBOOKS, short_name, workbench_of
from drivetrust._study._params import Params
from drivetrust._study._yaml import read_yaml

_ENTRIES: dict[str, list[type[Schema]]] = {
    "datasets": [*QUESTION_FORMATS],
    "clips": [*CLIP_FORMATS],
    "models": [HfSpec, OpenAISpec],
}


def known_notebook(name: object, where: str) -> str:
    short = short_name(str(name))
    if short not in NOTEBOOKS:
        raise UserError(f"{where}: unknown notebook {name!r}; {suggestion(short, NOTEBOOKS)}")
    return short


class ParamsFile:
    """Keys at the top reach every notebook that has them; a notebook's section beats them."""

    def __init__(self, path: str | Path) -> None:
        self.path = _find(path)
        self.shared = read_yaml(self.path)
        sections = self.shared.pop("notebooks", None)
        keys = {key for params in NOTEBOOKS.values() for key in params.model_fields}
        for key in self.shared:
            if key not in keys:
                remedy = _place_of(str(key)) or suggestion(
                    str(key),
                    {*keys, "notebooks"},
                    otherwise="each notebook's parameters cell lists its keys.",
                )
                raise UserError(f"{self.path}: unknown key {key!r}; {remedy}")
        self.sections = self._read_sections(sections)

    def values(self, notebook: str) -> dict[str, Any]:
        fields = NOTEBOOKS[notebook].model_fields
        shared = {key: value for key, value in self.shared.items() if key in fields}
        return {"name": self.path.stem, **shared, **self.sections.get(notebook, {})}

    def unread_keys(self, further: Sequence[str]) -> list[str]:
        """Keys that neither the file's notebooks nor `further` have. A misplaced one raises."""
        read = {key for name in (*self.sections, *further) for key in NOTEBOOKS[name].model_fields}
        unread = [key for key in self.shared if key not in read]
        for key in unread:
            # Otherwise `video: FILE` would give a study of the default, rendered clips.
            if remedy := _place_of(key):
                raise UserError(f"{self.path}: no notebook reads {key!r} at the top; {remedy}")
        return unread

    def _read_sections(self, given: object) -> dict[str, dict[str, Any]]:
        where = f"{self.path}: notebooks"
        if given is None:
            given = [name for key in IMPLIED_BY if key in self.shared for name in IMPLIED_BY[key]]
        if isinstance(given, str | list):
            given = {str(name): {} for name in ([given] if isinstance(given, str) else given)}
        if not isinstance(given, dict):
            raise UserError(f"{where}: give names, each with its options, as `trustfulness: {{}}`.")
        for name, section in given.items():
            if not isinstance(section, dict | None):
                raise UserError(f"{where}.{name}: give its options as keys, or `{{}}` for none.")
        return {known_notebook(name, where): section or {} for name, section in given.items()}


def _place_of(key: str) -> str | None:
    """The remedy for a key that belongs further in."""
    if key in NOTEBOOKS:
        return f"a notebook's keys go under `notebooks`, as in `notebooks: {{{key}: {{...}}}}`."
    for outer, schemas in _ENTRIES.items():
        if any(key in schema.model_fields for schema in schemas) and key not in ("name", "model"):
            return f"it belongs in an entry of `{outer}`, as in `{outer}: [{{{key}: ...}}]`."
    return None


def _find(path: str | Path) -> Path:
    # JupyterLab starts a kernel in the notebook's folder, and papermill wherever it was called.
    places = [resolve_path(path, base) for base in (Path.cwd(), workbench_of(Path.cwd()))]
    return next((place for place in places if place.is_file()), places[0])


def resolve(notebook: str, file: ParamsFile | None, given: Mapping[str, Any]) -> Params:
    """Given values beat the file's. Each one's paths are relative to where it was written."""
    from_file = file.values(notebook) if file else {}
    folder = file.path.parent if file else Path.cwd()
    bases = {key: folder for key in from_file if key not in given}
    where = f"{file.path} ({notebook})" if file else notebook
    params = validate(NOTEBOOKS[notebook], {**from_file, **given}, where, bases=bases)
    if params.out is None:
        params = params.model_copy(update={"out": workbench_of(folder) / "outputs" / params.name})
    return params
