"""The files that a model is put together from: each is checked, identified and fetched."""

from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from drivetrust._errors import UserError
from drivetrust._models.hf import (
    describe_hub_error,
    hub_revision,
    weights_checksum,
    weights_identity,
)


class Part(Protocol):
    def check(self) -> None:
        """Raises UserError if it is missing. Reads and downloads no weights."""

    def identity(self) -> object: ...

    def fetch(self) -> Path: ...


@dataclass(frozen=True)
class Local:
    """A file, or a folder that holds something for each of `patterns`."""

    key: str
    path: Path | None
    remedy: str
    patterns: tuple[str, ...] = ()

    def check(self) -> None:
        self._files()

    def identity(self) -> object:
        return [weights_checksum(file) for file in self._files()]

    def fetch(self) -> Path:
        if self.path is None:
            raise UserError(f"`{self.key}` is not set; {self.remedy}.")
        return self.path

    def _files(self) -> list[Path]:
        path = self.fetch()
        if not self.patterns:
            if not path.is_file():
                raise UserError(f"`{self.key}`, {path}, is not a file; {self.remedy}.")
            return [path]
        found = {pattern: sorted(path.glob(pattern)) for pattern in self.patterns}
        if lacking := [pattern for pattern, files in found.items() if not files]:
            raise UserError(f"`{self.key}`, {path}, lacks {', '.join(lacking)}; {self.remedy}.")
        return [file for files in found.values() for file in files]


@dataclass(frozen=True)
class Pretrained:
    """A folder, or a hub repository of which only `patterns` are wanted.

    We download it, since the makers' hub clients are old and their loaders take no revision.
    """

    source: str
    patterns: tuple[str, ...]

    def check(self) -> None:
        if not Path(self.source, "config.json").is_file():
            self.identity()

    def identity(self) -> dict[str, str]:
        return weights_identity(self.source)

    def fetch(self) -> Path:
        if Path(self.source).is_absolute():
            return Path(self.source)
        return _download(self.source, self.identity()["revision"], self.patterns)


@dataclass(frozen=True)
class HubFile:
    repository: str
    file: str

    def check(self) -> None:
        self.identity()

    def identity(self) -> dict[str, str]:
        # The one small file that the hub puts in every repository.
        revision = hub_revision(self.repository, None, ".gitattributes")
        return {"hub": self.repository, "revision": revision}

    def fetch(self) -> Path:
        return _download(self.repository, self.identity()["revision"], (self.file,)) / self.file


def _download(repository: str, revision: str, patterns: tuple[str, ...]) -> Path:
    from huggingface_hub import snapshot_download

    try:
        return Path(snapshot_download(repository, revision=revision, allow_patterns=list(patterns)))
    except Exception as error:
        raise UserError(
            f"{repository} cannot be downloaded ({describe_hub_error(error)}); check the network "
            "and the disk, or name a local copy."
        ) from None
