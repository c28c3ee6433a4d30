"""Finished questions as the files of a folder."""

import json
from collections.abc import Mapping, Sequence

from drivetrust._data import Question
from drivetrust._imaging import ImageFile, ImageSource, as_png
from drivetrust.building._validation import as_record


def question_files(sets: Mapping[str, Sequence[Question]]) -> dict[str, bytes]:
    """Contents by name: JSONL for each set, and a PNG for each frame that is not a file yet."""
    files = {}
    for name, questions in sets.items():
        lines = []
        for question in questions:
            paths = list(map(_path, question.images))
            for path, image in zip(paths, question.images, strict=True):
                if not isinstance(image, ImageFile) and path not in files:
                    files[path] = as_png(image.load())
            record = {**as_record(question), "image": paths[0] if len(paths) == 1 else paths}
            lines.append(json.dumps(record, ensure_ascii=False) + "\n")
        files[name] = "".join(lines).encode(errors="replace")
    return files


def _path(image: ImageSource) -> str:
    if isinstance(image, ImageFile):
        return image.path.absolute().as_posix()
    return f"frame-{image.checksum[:16]}.png"
