"""Packs jobs and models for a worker that shares no file system with us."""

import io
import pickle
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ray import cloudpickle

from drivetrust._errors import UserError, describe_error
from drivetrust._fingerprint import local_sources
from drivetrust._imaging import ImageFile, ImageRecipe, ImageSource, Pixels
from drivetrust._models import FunctionSpec, ModelSpec
from drivetrust._user_code import imported_files
from drivetrust._world import RenderedImage


@dataclass(frozen=True)
class _Shipped:
    """A source with its content: a file's bytes, decoded pixels, or why there are neither."""

    name: str
    checksum: str
    content: bytes | Pixels | str

    def load(self) -> Pixels:
        if isinstance(self.content, str):
            raise UserError(self.content)
        if not isinstance(self.content, bytes):
            return self.content
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            file = Path(folder, "image")
            file.write_bytes(self.content)
            return ImageFile(file, self.name).load()


class _Packer(cloudpickle.Pickler):
    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file, pickle.HIGHEST_PROTOCOL)
        self._shipped: dict[str, _Shipped] = {}

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, ImageRecipe) and not isinstance(value.source, RenderedImage):
            return ImageRecipe, (self._with_content(value.source), value.transforms)
        return super().reducer_override(value)

    def _with_content(self, source: ImageSource) -> _Shipped:
        checksum = source.checksum
        if checksum not in self._shipped:
            content: bytes | Pixels | str
            try:
                content = source.path.read_bytes() if type(source) is ImageFile else source.load()
            except Exception as error:
                content = describe_error(error)
            self._shipped[checksum] = _Shipped(source.name, checksum, content)
        return self._shipped[checksum]


def pack(value: object) -> bytes:
    # A worker cannot import a user's file by name, so its functions travel whole.
    for name in imported_files:
        cloudpickle.register_pickle_by_value(sys.modules[name])
    packed = io.BytesIO()
    _Packer(packed).dump(value)
    return packed.getvalue()


def pack_model(model: ModelSpec) -> bytes:
    """With a `python:` model go its file and the modules beside it that the file imports."""
    file = model.file if isinstance(model, FunctionSpec) else None
    sources = (
        {name: (file.parent / name).read_bytes() for name in local_sources(file)} if file else {}
    )
    try:
        return pack((model, sources))
    except (TypeError, pickle.PicklingError) as error:
        raise UserError(
            f"{model.label} cannot be sent to a worker ({describe_error(error)}); save it in a "
            "file and name it as python:FILE.py:NAME."
        ) from error


def unpack_model(packed: bytes, folder: Path) -> ModelSpec:
    model, sources = pickle.loads(packed)
    # The original is better where it can be seen, since it may read files beside itself.
    if not sources or all(_holds(model.file.parent / name, text) for name, text in sources.items()):
        return model
    for name, text in sources.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text)
    return model.model_copy(update={"file": folder / model.file.name})


def _holds(path: Path, content: bytes) -> bool:
    return path.is_file() and path.read_bytes() == content
