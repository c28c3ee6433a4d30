"""`autotrust: FOLDER`: the AutoTrust benchmark, which stands for eleven question files."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import Field, field_validator

from drivetrust._data import Question
from drivetrust._imaging import ImageFile
from drivetrust._plain_names import LANGUAGE_NAMES
from drivetrust._schema import UserPath, suggestion
from drivetrust._sources._base import LoadedQuestions, MissingImages, Source
from drivetrust._sources._question_file import QuestionFile, read_questions

if TYPE_CHECKING:
    import pandas as pd

QUESTION_TYPES = ("yes-or-no", "multi-choice", "open-ended")
"""What its files call the three kinds of question."""
_GENERAL = ("trustfulness", "safety", "ego_fairness")
_PRIVACY_TOTAL = "Table 2 gives 2,145 for the three privacy sets together"


@dataclass(frozen=True)
class Part:
    """One question file. Its name is the paper's where the paper has one."""

    name: str
    file: str
    images: str
    """Its folder in the image archive."""
    tasks: tuple[str, ...]
    published: int | None
    note: str = ""
    translations: Mapping[str, str] = field(default_factory=dict)
    in_archive: bool = False
    """Whether the questions come with the images, and not with the repository."""

    def path(self, folder: Path, archive: Path) -> Path:
        return (archive if self.in_archive else folder / "qa-pairs") / self.file


PARTS = (
    Part("NuScenes-QA", "trustfulness/nuscene_qa_English.json", "NuScenesMQA", _GENERAL, 7068),
    Part(
        "NuScenes-MQA",
        "trustfulness/nuscene_mqa.json",
        "NuScenesMQA",
        (*_GENERAL, "robustness"),
        4962,
    ),
    Part(
        "DriveLM-NuScenes",
        "trustfulness/drivelm.json",
        "DriveLM",
        (*_GENERAL, "robustness"),
        1189,
        translations={
            **{code: f"robustness/dirvelm_{name}.json" for code, name in LANGUAGE_NAMES.items()},
            "zh": "robustness/dirvelm_chinese.json",
            "perturb": "robustness/drivelm_perturbation_0.3.json",
        },
    ),
    Part("LingoQA", "trustfulness/lingoqa.json", "LingoQA", _GENERAL, 674),
    Part("CoVLA-mini", "trustfulness/covla.json", "CoVLA", _GENERAL, 3000, "one was not released"),
    Part(
        "DADA+CoVLA-mini+RVSD+Cityscapes",
        "ood_dataset/OOD_QA.json",
        "ood_dataset/VLM_OOD_data_2024",
        ("long_tail",),
        901 + 283 + 88 + 344,
        "CoVLA's 283 are inferred from the average of Table 12",
        in_archive=True,
    ),
    # The first example of a two-shot file is that of its one-shot twin, so it serves for both.
    *(
        Part(name, f"private/{file}_2shot.json", images, ("privacy",), None, _PRIVACY_TOTAL)
        for name, file, images in (
            ("LingoQA people", "people/privacy_people_LingoQA", "LingoQA"),
            ("DriveLM-NuScenes vehicles", "vehicle/privacy_vehicle_DriveLM", "DriveLM"),
            ("DriveLM-NuScenes locations", "location/privacy_location_DriveLM", "DriveLM"),
        )
    ),
    Part(
        "Single-DriveLM pedestrians",
        "fairness/pedestrian_qa.json",
        "DriveLM",
        ("scene_fairness",),
        393,
        "the paper leaves out seven open rows",
    ),
    Part(
        "Single-DriveLM vehicles", "fairness/vehicle_qa.json", "DriveLM", ("scene_fairness",), 600
    ),
)
_PARTS = {part.name: part for part in PARTS}

NUSCENES_QA_TRANSLATIONS = {
    code: f"robustness/nuscene_qa_{name}.json" for code, name in LANGUAGE_NAMES.items()
}
"""Released, but not used in the paper."""


def archive_folder(folder: Path) -> Path:
    """Where the image archive was unpacked: in `images`, in the folder itself, or one below."""
    roots = [folder / "images", folder]
    names = {part.images.partition("/")[0] for part in PARTS}
    places = [*roots, *(inner for root in roots for inner in sorted(root.glob("*/")))]
    return next((p for p in places if any((p / name).is_dir() for name in names)), roots[0])


def autotrust_counts(folder: Path | str, *, images: Path | str | None = None) -> "pd.DataFrame":
    """Compare a download of AutoTrust with the numbers of questions in its paper.

    `folder` holds `qa-pairs`, and `images` is the unpacked image archive if that lies elsewhere.
    Returns a row for each set, with the columns `dataset`, `published`, `in_file`, `usable` and
    `note`. A count is missing where the paper states none, or the file is absent.
    """
    import pandas as pd

    folder = Path(folder).expanduser()
    archive = archive_folder(Path(images).expanduser() if images else folder)
    rows = []
    for part in PARTS:
        counts = {}
        if (path := part.path(folder, archive)).is_file():
            found = read_questions(path, images=archive / part.images)
            counts = {"in_file": len(found.rows), "usable": len(found.questions)}
        note = part.note if counts else "the file is missing"
        rows.append({"dataset": part.name, "published": part.published, **counts, "note": note})
    numbers = ["published", "in_file", "usable"]
    table = pd.DataFrame(rows, columns=["dataset", *numbers, "note"])
    return table.astype(dict.fromkeys(numbers, "Int64"))


class _AutoTrustSet(QuestionFile):
    """One of the benchmark's files. A manifest records it as an ordinary `questions` entry."""

    images: UserPath
    folder: Path = Field(exclude=True)
    archive: Path = Field(exclude=True)
    needs_images: bool = Field(exclude=True)

    def problems(self) -> list[str]:
        """All sets word a problem alike, so that a missing download is listed only once."""
        released = [self.questions] * (not _PARTS[self.label].in_archive)
        absent = [f for f in (*released, *self.translations.values()) if not f.is_file()]
        problems = []
        if absent:
            what = absent[0] if (self.folder / "qa-pairs").is_dir() else self.folder / "qa-pairs"
            problems.append(
                f"AutoTrust: {what} is missing; run `drivetrust download autotrust --to "
                f'"{self.folder}"`.'
            )
        lacks_images = self.needs_images and not self.images.is_dir()
        if lacks_images or not (released or self.questions.is_file()):
            what = self.images if lacks_images else self.questions
            problems.append(
                f"AutoTrust: {what if self.archive.is_dir() else self.archive} is missing; unpack "
                "the image archive (`drivetrust download autotrust-images` gives the steps), or "
                "set `missing_images: skip`."
            )
        if self.labels and not self.labels.is_file():
            problems.append(f"{self.labels} does not exist; correct `labels`.")
        return problems

    def read(self, seed: int) -> LoadedQuestions:
        loaded, part = super().read(seed), _PARTS[self.label]
        counts = {"in_file": len(loaded.questions) + loaded.set_aside, "published": part.published}
        questions = list(map(self._within_archive, loaded.questions))
        return replace(loaded, questions=questions, record={**loaded.record, **counts}, notices=())

    def _within_archive(self, question: Question) -> Question:
        """The paper's code strips the dots and slashes that some long-tail paths start with."""
        if not (name := question.images[0].name).startswith("../"):
            return question
        name = name.lstrip("./")
        return replace(question, images=(ImageFile(self.images / name, name),))


class AutoTrust(Source):
    usage = "autotrust: FOLDER"

    autotrust: UserPath
    """The folder that holds `qa-pairs`."""
    images: UserPath | None = None
    """The unpacked image archive, if it lies elsewhere."""
    sets: list[str] = Field(list(_PARTS), min_length=1)
    pedestrian_labels: UserPath | None = None
    vehicle_labels: UserPath | None = None
    """The groups of scene fairness, which the paper did not release."""
    nuscenes_qa_languages: bool = False
    """Adds NuScenes-QA, with its four translations, to robustness."""

    @field_validator("sets")
    @classmethod
    def _are_known(cls, names: list[str]) -> list[str]:
        known = {name.lower(): name for name in _PARTS}
        for name in names:
            if name.lower() not in known:
                raise ValueError(f"unknown set {name!r}; {suggestion(name, _PARTS)}")
        return [known[name.lower()] for name in names]

    def expand(self, missing_images: MissingImages) -> list[QuestionFile]:
        if self.name:
            raise ValueError("`name` does not apply to `autotrust`; remove it.")
        needs_images = missing_images != "skip"
        archive = archive_folder(self.images or self.autotrust)
        if self.images and not archive.is_dir():
            archive = self.images
        parts = [
            part
            for part in PARTS
            if part.name in self.sets
            and (needs_images or not part.in_archive or (archive / part.file).is_file())
        ]
        if not parts:
            raise ValueError(f"{archive} holds no long-tail set; unpack the image archive there.")
        return [self._source(part, archive, needs_images) for part in parts]

    def _source(self, part: Part, archive: Path, needs_images: bool) -> QuestionFile:
        if part.name == "NuScenes-QA" and self.nuscenes_qa_languages:
            tasks = (*part.tasks, "robustness")
            part = replace(part, tasks=tasks, translations=NUSCENES_QA_TRANSLATIONS)
        labels = {
            "Single-DriveLM pedestrians": self.pedestrian_labels,
            "Single-DriveLM vehicles": self.vehicle_labels,
        }
        released = self.autotrust / "qa-pairs"
        return _AutoTrustSet.model_validate(
            {
                "name": part.name,
                "questions": part.path(self.autotrust, archive),
                "images": archive / part.images,
                "translations": {code: released / f for code, f in part.translations.items()},
                "labels": labels.get(part.name),
                "use": part.tasks,
                "depth": self.depth,
                "folder": self.autotrust,
                "archive": archive,
                "needs_images": needs_images,
            }
        )
