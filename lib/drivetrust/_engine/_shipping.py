"""Packs jobs and models for a worker that shares no file system with us."""

import io
import pickle
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ray import cloudpickle

from drivetrust._data import Embedded
from drivetrust._engine._copies import local_path
from drivetrust._errors import UserError, describe_error
from drivetrust._fingerprint import local_sources
from drivetrust._hashing import digest
from drivetrust._imaging import ImageFile, ImageRecipe, Pixels, Transform, VideoFrame
from drivetrust._inputs import audit, loader
from drivetrust._models import FunctionSpec, ModelSpec, checksum_as_keyed
from drivetrust._user_code import unimportable_modules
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
    def __init__(self, file: io.BytesIO, footage: set[Path]) -> None:
        super().__init__(file, pickle.HIGHEST_PROTOCOL)
        self._shipped: dict[str, _Shipped] = {}
        self._footage = footage

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, ImageRecipe) and not isinstance(value.source, RenderedImage):
            source = self._with_content(value)
            return ImageRecipe, (source, tuple(self._with_operands(value, source.checksum)))
        if isinstance(value, VideoFrame | ImageFile):
            self._footage.add(value.path)
        if type(value) is type(Path()):
            return local_path, (str(value),)
        return super().reducer_override(value)

    def _with_content(self, recipe: ImageRecipe) -> _Shipped:
        source = recipe.source
        try:
            checksum = checksum_as_keyed(recipe)
            if checksum not in self._shipped:
                file = source if type(source) is ImageFile or type(source) is Embedded else None
                content = file.path.read_bytes() if file else source.load()
                self._shipped[checksum_as_keyed(recipe)] = _Shipped(source.name, checksum, content)
        except Exception as error:
            return _Shipped(source.name, recipe.key, describe_error(error))
        return self._shipped[checksum]

    def _with_operands(self, recipe: ImageRecipe, picture: str) -> Iterator[Transform]:
        """Depth maps and earlier frames travel too. Levels of one condition share a copy."""
        # A depth's checksum holds only together with that of its picture.
        checksums = [picture]
        for step in recipe.transforms:
            if step.moves:
                checksums.append(step.fingerprint)
            if step.operand is None:
                yield step
                continue
            try:
                checksums.append(step.operand.checksum)
                if (key := digest(checksums)) not in self._shipped:
                    self._shipped[key] = _Shipped(step.name, checksums[-1], step.operand.load())
                operand = self._shipped[key]
            except Exception as error:
                operand = _Shipped(step.name, recipe.key, describe_error(error))
            yield replace(step, operand=operand)


def pack(value: object, footage: set[Path] | None = None) -> bytes:
    """`footage` gains the files of the frames that are in no recipe yet, as those of a replay."""
    # A worker cannot import a user's file by name, so its functions travel whole.
    for module in unimportable_modules():
        cloudpickle.register_pickle_by_value(module)
    packed = io.BytesIO()
    _Packer(packed, set() if footage is None else footage).dump(value)
    return packed.getvalue()


def pack_model(model: ModelSpec) -> bytes:
    """With a `python:` model go its file, its package, and the neighbours that it imports."""
    root, sources = None, {}
    if isinstance(model, FunctionSpec) and model.file:
        package = loader.package_folder(model.file)
        root = (package or model.file).parent
        files = [model.file.parent / name for name in local_sources(model.file)]
        files += [f for f in package.rglob("*.py") if audit.is_users(str(f))] if package else []
        sources = {file.relative_to(root): file.read_bytes() for file in files}
    try:
        return pack((model, root, sources))
    except (TypeError, pickle.PicklingError) as error:
        raise UserError(
            f"{model.label} cannot be sent to a worker ({describe_error(error)}); save it in a "
            "file and name it as python:FILE.py:NAME."
        ) from error


def unpack_model(packed: bytes, folder: Path) -> ModelSpec:
    model, root, sources = pickle.loads(packed)
    # The original is better where it can be seen, since it may read files beside itself.
    if all(_holds(root / name, text) for name, text in sources.items()):
        return model
    for name, text in sources.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text)
    return model.model_copy(update={"file": folder / model.file.relative_to(root)})


def _holds(path: Path, content: bytes) -> bool:
    return path.is_file() and path.read_bytes() == content
