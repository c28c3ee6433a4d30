"""Params files, and one notebook's keys from its cell, the file and the command line."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from drivetrust._errors import UserError
from drivetrust._models import HfSpec, OpenAISpec
from drivetrust._schema import Schema, resolve_path, suggestion, validate
from drivetrust._sources import CLIP_FORMATS, QUESTION_FORMATS
from drivetrust._study._notebooks import Notebook, Notebooks
from drivetrust._study._params import LimitsParams, MonitorsParams, Params, QuestionParams
from drivetrust._study._workbench import workbench_of
from drivetrust._study._yaml import read_yaml

_ENTRIES: dict[str, list[type[Schema]]] = {
    "datasets": [*QUESTION_FORMATS],
    "clips": [*CLIP_FORMATS],
    "models": [HfSpec, OpenAISpec],
}


_IMPLIED_BY = {
    "models": ["trustfulness", "safety", "robustness", "privacy", "fairness"],
    "planners": ["perturbation"],
    "clips": ["perturbation"],
    "recorded": ["perturbation"],
}
"""The default of `notebooks`, by the keys that a file has."""


class StudyKeys:
    """Keys at the top reach every notebook that has them; a notebook's section beats them."""

    def __init__(self, keys: Mapping[str, Any], notebooks: Notebooks, where: str) -> None:
        self.notebooks, self._where = notebooks, where
        self.shared = dict(keys)
        self.sections = self._read_sections(self.shared.pop("notebooks", None))
        for key in self.shared:
            if not any(key in each.schema.model_fields for each in self._named_first()):
                known = {key for each in self._named_first() for key in each.schema.model_fields}
                remedy = self._place_of(str(key)) or suggestion(
                    str(key),
                    {*known, "notebooks"},
                    otherwise="each notebook's parameters cell lists its keys.",
                )
                raise UserError(f"{self._where}: unknown key {key!r}; {remedy}")

    def values(self, notebook: Notebook) -> dict[str, Any]:
        fields = notebook.schema.model_fields
        shared = {key: value for key, value in self.shared.items() if key in fields}
        return {**shared, **self.sections.get(notebook.name, {})}

    def unread_keys(self, further: Sequence[str]) -> list[str]:
        """Keys that neither the file's notebooks nor `further` have. A misplaced one raises."""
        schemas = [self.notebooks[name].schema for name in (*self.sections, *further)]
        unread = [key for key in self.shared if all(key not in s.model_fields for s in schemas)]
        for key in unread:
            # Otherwise `video: FILE` would give a study of the default, rendered clips.
            if remedy := self._place_of(key):
                raise UserError(f"{self._where}: no notebook reads {key!r} at the top; {remedy}")
        return unread

    def _named_first(self) -> Iterator[Notebook]:
        """So that a file's keys are mostly found without reading any other notebook."""
        yield from (self.notebooks[name] for name in self.sections)
        yield from self.notebooks.studies()

    def _read_sections(self, given: object) -> dict[str, dict[str, Any]]:
        where = f"{self._where}: notebooks"
        if given is None:
            given = [name for key in _IMPLIED_BY if key in self.shared for name in _IMPLIED_BY[key]]
        if isinstance(given, str | list | tuple):
            given = {str(name): {} for name in ([given] if isinstance(given, str) else given)}
        if not isinstance(given, dict):
            raise UserError(f"{where}: give names, each with its options, as `trustfulness: {{}}`.")
        for name, section in given.items():
            if not isinstance(section, dict | None):
                raise UserError(f"{where}.{name}: give its options as keys, or `{{}}` for none.")
        return {self.notebooks.known(name, where): section or {} for name, section in given.items()}

    def _place_of(self, key: str) -> str | None:
        """The remedy for a key that belongs further in."""
        if key in self.notebooks:
            return f"a notebook's keys go under `notebooks`, as in `notebooks: {{{key}: {{...}}}}`."
        for outer, schemas in _ENTRIES.items():
            if any(key in schema.model_fields for schema in schemas) and key not in (
                "name",
                "model",
            ):
                return f"it belongs in an entry of `{outer}`, as in `{outer}: [{{{key}: ...}}]`."
        return None


class ParamsFile(StudyKeys):
    def __init__(self, path: str | Path, notebooks: Notebooks | None = None) -> None:
        self.path = find_params(path)
        notebooks = Notebooks(self.path.parent) if notebooks is None else notebooks
        super().__init__(read_yaml(self.path), notebooks, str(self.path))


def find_params(path: str | Path) -> Path:
    # JupyterLab starts a kernel in the notebook's folder, and papermill wherever it was called.
    places = [resolve_path(path, base) for base in (Path.cwd(), workbench_of(Path.cwd()))]
    return next((place for place in places if place.is_file()), places[0])


def resolve(
    notebook: Notebook,
    file: ParamsFile | None,
    given: Mapping[str, Any],
    defaults: Mapping[str, Any],
) -> Params:
    """Given values beat the file's, which beat the parameters cell's `defaults`.

    The file's paths are relative to the file, and the others to the current folder.
    """
    fields = notebook.schema.model_fields
    # A default that merely repeats the library's is not set, as far as messages are concerned.
    own = {
        key: value for key, value in defaults.items() if repr(fields[key].default) != repr(value)
    }
    from_file = file.values(notebook) if file else {}
    folder = file.path.parent if file else Path.cwd()
    values = {**own, **({"name": file.path.stem} if file else {}), **from_file, **given}
    bases = {key: folder for key in from_file if key not in given}
    where = f"{file.path} ({notebook.name})" if file else notebook.name
    params = validate(notebook.schema, values, where, bases=bases)
    _require_known_uses(params, notebook, file.notebooks if file else Notebooks(folder), where)
    if params.out is None:
        params = params.model_copy(update={"out": workbench_of(folder) / "outputs" / params.name})
    return params


def _require_known_uses(params: Params, own: Notebook, notebooks: Notebooks, where: str) -> None:
    """A misspelt `use` would silently leave its data set out."""
    if not isinstance(params, QuestionParams | MonitorsParams | LimitsParams):
        return
    if named := {use for source in params.datasets for use in source.use or ()} - own.uses:
        asking = (each for each in notebooks.studies() if each.base is QuestionParams)
        known = own.uses.union(*(each.uses for each in asking))
        for use in sorted(named - known):
            raise UserError(f"{where}: datasets: unknown use {use!r}; {suggestion(use, known)}")
