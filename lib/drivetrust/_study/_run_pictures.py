"""The pictures that a finished run showed its models, made again from its rows and its data."""

import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from drivetrust._condition_names import GRADUAL, LEVEL, level_of, part_names
from drivetrust._data import Clip, Question
from drivetrust._engine import kept_file
from drivetrust._errors import UserError
from drivetrust._imaging import (
    Condition,
    Grid,
    ImageFile,
    ImageRecipe,
    ImageSource,
    as_condition,
    combined,
    gradual,
)
from drivetrust._paths import cache_folder
from drivetrust._runs import Run, Sample
from drivetrust._schema import Schema, validate
from drivetrust._sources import Datasets, ImageFinder, finder_among, question_source
from drivetrust._study._workbench import workbench_of
from drivetrust._study._yaml import read_yaml
from drivetrust._user_code import imported_condition, takes_severity
from drivetrust._world import paired_questions, plate_questions
from drivetrust.trust import Asking, safety

_Described = Mapping[str, Any]
"""What `ImageRecipe.describe` gave."""


class _GivenData(Schema):
    data: Datasets


class RunPictures:
    """Reads no data, and imports no code of the user's, until it is asked for a picture.

    `data` is as the key `datasets`, and is searched before the run's own. `caller` opens the call
    in which a user can give it, for messages.
    """

    def __init__(
        self, run: Run, corruptions: Sequence[Any], data: Any, *, caller: str = "inspect(run"
    ) -> None:
        self._run, self._given, self._caller = run, list(corruptions), caller
        entries = [] if data is None else list(data) if isinstance(data, list | tuple) else [data]
        self._data = validate(_GivenData, {"data": entries}, caller.partition("(")[0]).data
        for problem in (problem for source in self._data for problem in source.problems()):
            raise UserError(problem)
        self._finders: dict[tuple[str, str], ImageFinder] = {}
        self._given_finders: dict[tuple[int, int], ImageFinder] = {}

    def originals(self, sample: Sample) -> list[ImageSource] | None:
        """A question's images before any transform, if they are still what they were."""
        try:
            return [self._source(sample, image) for image in json.loads(sample["images"])]
        except UserError:
            return None

    def of_question(self, sample: Sample, question: Question, asking: Asking) -> list[ImageRecipe]:
        """What a row's model was shown. `question` has its clean images."""
        altered = safety.altered_images(question, sample, asking)
        if altered and keys_of(altered) == sample["image_keys"]:
            return altered
        described = json.loads(sample["images"])
        sources = [self._source(sample, image) for image in described]
        return self._recipes(sample, described, sources, keys_of)

    def of_plan(self, sample: Sample, clip: Clip, others: Sequence[Clip]) -> Grid:
        """What a row's planner was shown. A frozen frame may come from one of the `others`."""
        near = [clip, *(other for other in others if other.scene == clip.scene)]
        frames = {frame.checksum: frame for one in near for row in one.frames for frame in row}
        described, each = json.loads(sample["recipes"]), len(clip.frames[0])
        if any(image["checksum"] not in frames for image in described):
            raise moved(sample)
        sources = [frames[image["checksum"]] for image in described]
        recipes = self._recipes(sample, described, sources, lambda r: keys_of(r[each - 1 :: each]))
        return tuple(tuple(recipes[at : at + each]) for at in range(0, len(recipes), each))

    def condition(self, sample: Sample, name: str, *, own_first: bool = True) -> Condition:
        """A corruption or a defence, which may be a function of the user's."""
        if len(parts := part_names(name)) > 1:
            return combined(*(self.condition(sample, one, own_first=own_first) for one in parts))
        if growing := GRADUAL.fullmatch(name):
            final = self.condition(sample, growing[1], own_first=own_first)
            return gradual(final, float(growing[2]))
        if not own_first:
            with suppress(UserError):
                return as_condition(name)
        for entry, base in self._own_entries(sample["dimension"], name):
            for found in _named_like(imported_condition(entry, base), name):
                return found
        with suppress(UserError):
            return as_condition(name)
        raise UserError(
            f"The function that made {name} is not at hand; give it as "
            f"{self._caller}, corruptions=[...]), itself or as python:FILE.py:NAME."
        )

    def _recipes(
        self,
        sample: Sample,
        described: Sequence[_Described],
        sources: Sequence[ImageSource],
        keys: Callable[[list[ImageRecipe]], str],
    ) -> list[ImageRecipe]:
        names = {step["name"] for image in described for step in image["transforms"]}
        # A user's function may have the name of one of ours. The row's keys tell which it was.
        for own_first in (False, True):
            found = {name: self.condition(sample, name, own_first=own_first) for name in names}
            recipes = [ImageRecipe(source) for source in sources]
            try:
                for at, image in enumerate(described):
                    for step in image["transforms"]:
                        recipes[at] = found[step["name"]].with_seed(recipes[at], step["seed"])
            except UserError:
                if own_first:
                    raise
                continue
            if keys(recipes) == sample["image_keys"]:
                break
        return recipes

    def _own_entries(self, notebook: str, name: str) -> Iterator[tuple[Any, Path]]:
        """Where a function of this name may be. A manifest keeps only the names of conditions."""
        yield from ((entry, _folder_of(entry)) for entry in self._given)
        entry = self._run.manifest["notebooks"][notebook]
        if not entry["params_file"] or not (file := Path(entry["params_file"])).is_file():
            return
        written = read_yaml(file)
        sections = written.get("notebooks")
        section = sections.get(notebook) if isinstance(sections, dict) else None
        for key, value in (written | (section if isinstance(section, dict) else {})).items():
            ran = (each for each in as_list(entry["params"].get(key)) if isinstance(each, str))
            if _stem(name) in {_stem(part) for each in ran for part in part_names(each)}:
                texts = (each for each in as_list(value) if isinstance(each, str))
                references = (each for each in texts if "python:" in each)
                yield from ((each, file.parent) for each in references)

    def _source(self, sample: Sample, image: _Described) -> ImageSource:
        name, checksum = image["image"], image["checksum"]
        is_attacked = name.startswith(safety.ATTACKED + checksum)
        if is_attacked and (file := kept_file(cache_folder(), name)).is_file():
            return ImageFile(file, name)
        for number in [*range(len(self._data)), None]:
            with suppress(UserError, OSError):
                find = self._finder(sample) if number is None else self._in_data(number, sample)
                source = find(name, checksum)
                if source and source.checksum == checksum:
                    return source
        if is_attacked:
            raise UserError(
                f"The attacked picture of {sample['condition']} is not in this machine's cache, "
                "and a thumbnail cannot stand in for it; run the attack again."
            )
        raise UserError(
            f"The images of {sample['dataset']} were in memory, or have moved or changed since the "
            f"run; give them as {self._caller}, data=...), or put them back."
        )

    def _in_data(self, number: int, sample: Sample) -> ImageFinder:
        seed = self._run.manifest["notebooks"][sample["dimension"]]["params"]["seed"]
        if (number, seed) not in self._given_finders:
            self._given_finders[number, seed] = self._data[number].placed_finder(seed)
        return self._given_finders[number, seed]

    def _finder(self, sample: Sample) -> ImageFinder:
        place = sample["dimension"], sample["dataset"]
        if place not in self._finders:
            entry = self._run.manifest["notebooks"][sample["dimension"]]
            self._finders[place] = _image_finder(entry, sample["dataset"])
        return self._finders[place]


def keys_of(recipes: Sequence[ImageRecipe]) -> str:
    """As in the column `image_keys`."""
    return " ".join(recipe.key for recipe in recipes)


def moved(sample: Sample) -> UserError:
    return UserError(
        f"The images of {sample['dataset']} have moved or changed since the run; put them back to "
        "ask again, or give them as inspect(run, data=...)."
    )


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _stem(name: str) -> str:
    """Without its levels, since a gradual condition passes through others than the one written."""
    return re.sub(rf"_(over_{LEVEL}s|{LEVEL})", "", name)


def _named_like(written: Condition, name: str) -> Iterator[Condition]:
    """The user's function in `written` that has this name, as it is or at another severity."""
    own = [part.steady for part in written.parts]
    yield from (part for part in own if part.name == name)
    for part in own:
        if part.own and _stem(part.name) == _stem(name) and takes_severity(part.own):
            levels = (level_of(text) for text in re.findall(f"_({LEVEL})", name))
            others = (as_condition(partial(part.own, severity=level)) for level in levels)
            yield from (other for other in others if other.name == name)


def _folder_of(entry: object) -> Path:
    """What a `python:FILE.py:NAME` that was typed into a notebook is relative to."""
    written = re.search(r"python:(.+?\.py):", entry) if isinstance(entry, str) else None
    file = written[1] if written else ""
    return Path.cwd() if Path(file).exists() else workbench_of(Path.cwd())


def _image_finder(entry: dict[str, Any], dataset: str) -> ImageFinder:
    """Finds the images of a data set, from a notebook's entry in the manifest."""
    params, seed = entry["params"], entry["params"]["seed"]
    label = entry["data"].get(dataset, {}).get("entry", dataset)
    try:
        sources = [question_source(written) for written in params["datasets"]]
    except ValueError as error:
        raise UserError(f"The run's `datasets` cannot be read again: {error}") from None
    for source in sources:
        if source.label == label:
            return source.placed_finder(seed)
    # No entry names the scenes that a study renders for itself.
    questions = plate_questions(params.get("plates", 0), seed)
    return finder_among(questions + paired_questions(params.get("pairs", 0), seed))
