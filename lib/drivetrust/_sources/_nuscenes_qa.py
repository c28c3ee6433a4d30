"""NuScenes-QA's and NuScenes-MQA's own files, which name a key frame and no image."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from drivetrust._data import Question, read_rows
from drivetrust._errors import UserError
from drivetrust._hashing import digest
from drivetrust._sources._nuscenes_views import View
from drivetrust._sources._question_row import read_row

_MARKUP = re.compile(r"</?(?:target|cam|cnt|obj|ans|dst|loc)>")


def read_sample_questions(path: Path, views: Sequence[View]) -> list[Question]:
    """The usable questions about key frames among `views`, each with its front image.

    They were written for all six cameras, which their column `cameras` says.
    """
    fronts = {view.sample_token: view for view in views if view.camera == "CAM_FRONT"}
    questions = []
    for row in read_rows(path, ("sample_token", "question", "answer")):
        if view := fronts.get(row.text("sample_token")):
            plain = {name: _MARKUP.sub("", row.text(name)) for name in ("question", "answer")}
            cells = {**row.cells, **plain, "scene": view.scene, "cameras": "all"}
            if question := read_row(row._replace(cells=cells), path.stem, None).question:
                identity = digest(path.stem, view.sample_token, plain)[:16]
                questions.append(replace(question, id=identity, images=(view.image,)))
    if not questions:
        raise UserError(
            f"{path} asks about none of the CAM_FRONT key frames in `nuscenes`; use the same "
            "split for both."
        )
    return questions
