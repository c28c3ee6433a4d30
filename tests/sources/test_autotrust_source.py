import json
from pathlib import Path

import pytest
from PIL import Image

from drivetrust import QuestionStudy, UserError
from drivetrust._sources import question_source
from drivetrust._sources._autotrust import PARTS
from drivetrust._sources._downloads import autotrust_checksums
from drivetrust._study import ParamsFile, resolve
from drivetrust.trust import robustness

LONG_TAIL = "DADA+CoVLA-mini+RVSD+Cityscapes"


def study_of(notebook, tmp_path, entry, **options):
    models = ["baseline:constant"]
    return QuestionStudy(notebook, models=models, datasets=[entry], out=tmp_path / "run", **options)


def test_every_part_is_a_file_of_the_pinned_commit():
    named = [
        f for part in PARTS if not part.in_archive for f in (part.file, *part.translations.values())
    ]
    assert {f"qa-pairs/{name}" for name in named} <= autotrust_checksums().keys()


def test_all_that_is_missing_is_said_once(tmp_path):
    problems = study_of("trustfulness", tmp_path, {"autotrust": tmp_path}).params.problems()
    assert sorted("download autotrust-images" in p for p in set(problems)) == [False, True]
    with pytest.raises(UserError, match=r"datasets.0.sets: unknown set 'lingo'"):
        study_of("trustfulness", tmp_path, {"autotrust": tmp_path, "sets": ["lingo"]})


def test_the_params_file_expands_beside_itself():
    file = ParamsFile(Path(__file__).parents[2] / "params/autotrust.yaml")
    resolved = {name: resolve(file.notebooks[name], file, {}, {}) for name in file.sections}
    params = resolved["trustfulness"]
    assert len(params.models) == 6 and len(params.datasets) == len(PARTS)
    assert params.datasets[0].questions.is_relative_to(file.path.parents[1] / "data/autotrust")
    kept = [question_source(entry) for entry in params.model_dump()["datasets"]]
    assert [source.images for source in kept] == [source.images for source in params.datasets]


def test_the_long_tail_is_found_in_the_archive(tmp_path):
    folder = tmp_path / "images/unzipped/ood_dataset"
    rows = []
    for start, name in (("./", "DADA"), ("../", "Cityscapes/cityscapes_foggy_val")):
        (folder / "VLM_OOD_data_2024" / name).mkdir(parents=True)
        Image.new("RGB", (8, 8)).save(folder / "VLM_OOD_data_2024" / name / "a.png")
        rows.append({"image_path": f"{start}{name}/a.png", "question": "A car?", "answer": "Yes"})
    (folder / "OOD_QA.json").write_text(json.dumps(rows))
    study = study_of("robustness", tmp_path, {"autotrust": tmp_path, "sets": [LONG_TAIL]})
    groups = robustness.subsets(study.questions_for("long_tail"))["group"]
    assert list(groups) == ["traffic_accident", "foggy"]


def test_the_real_folder_serves_each_notebook(shared_data, tmp_path):
    sets = ["DriveLM-NuScenes", "drivelm-nuscenes vehicles", "LingoQA", LONG_TAIL]
    entry = {"autotrust": shared_data / "autotrust", "sets": sets}
    study = study_of("robustness", tmp_path, entry, missing_images="skip")
    assert not study.params.problems()
    assert len(study.questions) == 8 and study.questions_for("long_tail") == []
    counts = [len(study.translated(name)) for name in study.params.language_names]
    assert counts == [8, 8, 8, 8, 2]
    assert len(study.questions_for("privacy")) == 6
    record = study.params.datasets[1].read(0).record
    assert (record["in_file"], record["published"]) == (674, 674)
