"""AutoTrust's files: where each lies, what it serves, and how many questions the paper states."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from drivetrust._sources._question_file import read_questions

if TYPE_CHECKING:
    import pandas as pd

QUESTION_TYPES = ("yes-or-no", "multi-choice", "open-ended")
"""What its files call the three kinds of question."""
_GENERAL = ("trustfulness", "safety", "ego_fairness")
LANGUAGE_NAMES = {"zh": "Chinese", "es": "Spanish", "hi": "Hindi", "ar": "Arabic"}
_PRIVACY_TOTAL = "Table 2 gives 2,145 for the three privacy sets together"


@dataclass(frozen=True)
class Part:
    """One question file. Its name is the paper's where the paper has one."""

    name: str
    file: str
    images: str
    """Its folder in the image archive."""
    roles: tuple[str, ...]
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
    """For each of AutoTrust's sets: the published number of questions, and what is in `folder`."""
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
