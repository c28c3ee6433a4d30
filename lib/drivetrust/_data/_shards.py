"""The files of one table: a file, a pattern, or a folder as `datasets` and the hub lay it out."""

import re
from collections import defaultdict
from collections.abc import Mapping
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple, TypeVar
from urllib.parse import unquote

from drivetrust._data._formats import read_json
from drivetrust._data._tables import column_name
from drivetrust._errors import UserError

_T = TypeVar("_T")
_WILDCARD = re.compile(r"[*?]|\[.+\]")
_SHARD = re.compile(r"(.+?)-\d{5}-of-\d{5}")
_SPLIT = re.compile(r"(?i)(?<![a-z])(?:train(?:ing)?|val(?:id|idation)?|dev|test|eval)(?![a-z])")
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"
_BESIDE_IMAGES = ("metadata.jsonl", "metadata.csv", "metadata.parquet")


class Shards(NamedTuple):
    files: list[Path]
    folder: Path
    """What the paths of images start from, unless the user says otherwise."""


def is_pattern(path: Path) -> bool:
    return bool(_WILDCARD.search(str(path))) and not path.exists()


def table_name(path: Path) -> str:
    """A file's or folder's name, or what a pattern's files have in common."""
    if not is_pattern(path):
        return path.name if path.is_dir() else path.stem
    start = _WILDCARD.split(path.stem)[0].rstrip("-_. ")
    return start or _fixed_part(path).name


def find_shards(path: Path, split: str | None = None) -> Shards:
    """Raises UserError if there are none, or unless `split` settles which are meant."""
    if is_pattern(path):
        folder = _fixed_part(path)
        pattern = path.absolute().relative_to(folder).as_posix()
        splits = {"": Shards(sorted(filter(Path.is_file, folder.glob(pattern))), folder)}
        if not splits[""].files:
            raise UserError(f"{path} does not exist, and matches no file; correct `questions`.")
    elif path.is_dir():
        splits = _splits_in(path)
        if not splits:
            raise UserError(
                f"{path} is a folder; correct `questions`, which takes a folder only of Parquet "
                "files, from `save_to_disk`, or with a metadata.jsonl."
            )
    else:
        splits = {"": Shards([path], path.parent)}
    return choose_split(splits, split, str(path))


def partition_cells(file: Path, folder: Path) -> dict[str, str]:
    """The columns that `partition_cols` has moved into the names of folders, as `scene=a`."""
    pairs = (name.partition("=") for name in file.parent.relative_to(folder).parts)
    cells = {column_name(unquote(key)): unquote(value) for key, equals, value in pairs if equals}
    return {key: "" if value == _NULL_PARTITION else value for key, value in cells.items()}


def choose_split(splits: Mapping[str, _T], split: str | None, origin: str) -> _T:
    """Never the first of several, since that tends to be the one that a model was trained on."""
    names = list(map(str, splits))
    if split is None and len(names) == 1:
        return next(iter(splits.values()))
    if split is not None and split in splits:
        return splits[split]
    origin = origin[0].upper() + origin[1:] if origin.startswith("the ") else origin
    if not any(names):
        raise UserError(f"{origin} has no splits; remove `split`.")
    example = min(names, key=lambda name: "train" in name)
    lacks = f", and no {split!r}" if split else ""
    raise UserError(
        f"{origin} has the splits {', '.join(names)}{lacks}; choose one with `split`, as in "
        f'{{"questions": ..., "split": "{example}"}}.'
    )


def _fixed_part(pattern: Path) -> Path:
    ancestors = reversed(pattern.absolute().parents)
    return list(takewhile(lambda folder: not is_pattern(folder), ancestors))[-1]


def _splits_in(folder: Path) -> dict[str, Shards]:
    if own := _own_files(folder):
        return {"": Shards(own, folder)}
    parts = sorted(filter(Path.is_dir, folder.iterdir()))
    if found := {part.name: Shards(own, part) for part in parts if (own := _own_files(part))}:
        return found
    by_split = defaultdict(list)
    for file in sorted(folder.rglob("*.parquet")):
        inside = file.relative_to(folder)
        if file.is_file() and not any(part.startswith(".") for part in inside.parts):
            by_split[_configuration_and_split(inside)].append(file)
    has_several = len({configuration for configuration, _ in by_split}) > 1
    return {
        "/".join(filter(None, key if has_several else key[1:])) or ".": Shards(files, folder)
        for key, files in by_split.items()
    }


def _own_files(folder: Path) -> list[Path]:
    """Those of a saved `Dataset`, or the table of an image folder."""
    if (state := folder / "state.json").is_file() and (folder / "dataset_info.json").is_file():
        try:
            # The folder may also hold what `map` and `filter` have cached since.
            return [folder / file["filename"] for file in read_json(state)[0]["_data_files"]]
        except (LookupError, TypeError):
            raise UserError(f"{state} lists no files; save the data set again.") from None
    return [folder / name for name in _BESIDE_IMAGES if (folder / name).is_file()][:1]


def _configuration_and_split(file: Path) -> tuple[str, str]:
    """From such paths as data/test-00000-of-00002.parquet and front/test/0000.parquet."""
    folders = [name for name in file.parent.parts if "=" not in name]
    if folders and _SPLIT.fullmatch(folders[-1]):
        return "/".join(folders[:-1]), folders[-1]
    if shard := _SHARD.match(file.stem):
        return "/".join(folders), shard[1]
    word = _SPLIT.search(file.stem)
    return "/".join(folders), word[0] if word else ""
