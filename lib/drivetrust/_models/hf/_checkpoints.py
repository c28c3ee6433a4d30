"""Which weights a name stands for, found without loading them."""

import glob
import json
import logging
import re
import textwrap
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from drivetrust._errors import UserError, describe_error
from drivetrust._hashing import digest, file_checksum
from drivetrust._paths import cache_folder, write_atomically
from drivetrust._schema import resolve_path

# Training leaves these beside the weights; they are large and decide no reply.
_TRAINING_STATE = ("optimizer", "scheduler", "rng_state", "trainer_state", "training_args")


def folder_or_name(given: str, base: Path) -> str:
    """An absolute path if `given` is one, or names something beside the params; else as it is."""
    path = resolve_path(given, base)
    is_local = path.is_dir() or given.startswith((".", "~")) or Path(given).is_absolute()
    return path.as_posix() if is_local else given


def weights_identity(
    source: str, revision: str | None = None, marker: str = "config.json"
) -> dict[str, str]:
    """A hub name with its commit, or a folder's checksum.

    `source` comes from `folder_or_name`, and must hold the file `marker`.
    """
    if not Path(source).is_absolute():
        return {"hub": source, "revision": hub_revision(source, revision, marker)}
    if not Path(source, marker).is_file():
        raise UserError(f"{source} has no {marker}; name the folder that save_pretrained wrote.")
    return {"checksum": weights_checksum(Path(source))}


def trainer_step(source: str) -> int | None:
    """The step at which transformers' Trainer saved a folder from `folder_or_name`."""
    folder = Path(source)
    if not folder.is_absolute():
        return None
    try:
        step = json.loads((folder / "trainer_state.json").read_bytes())["global_step"]
    except (OSError, ValueError, KeyError, TypeError):
        step = None
    named = re.fullmatch(r"checkpoint-(\d+)", folder.name)
    return step if isinstance(step, int) else int(named[1]) if named else None


def each_checkpoint(entry: Any, base: Path) -> list[Any]:
    """An entry of `models` for each folder that a `*` in its name or its `adapter` matches.

    They come in order of step, and are named by their folders. Any other entry stays as it is.
    """
    values = dict(entry) if isinstance(entry, Mapping) else {"model": entry}
    model = values.get("model")
    if not (isinstance(model, str) and model.startswith("hf:")):
        return [entry]
    key, prefix = ("model", "hf:") if "*" in model else ("adapter", "")
    if "*" not in (pattern := str(values.get(key))):
        return [entry]
    if "step" in values:
        raise ValueError(f"each checkpoint of {pattern} has its own step; remove `step`.")
    path = resolve_path(pattern.removeprefix(prefix), base)
    root = next(folder for folder in path.parents if "*" not in str(folder))
    matches = glob.glob(glob.escape(str(path)).replace("[*]", "*"))  # noqa: PTH207
    folders = [folder for folder in map(Path, matches) if folder.is_dir()]
    if not folders:
        raise ValueError(f"no folder matches {path}; correct the pattern.")
    folders.sort(key=lambda folder: (_step_or_last(folder), folder))
    own_name = [values["name"]] if values.get("name") else []
    return [
        {
            **values,
            key: f"{prefix}{folder}",
            "name": " ".join([*map(str, own_name), folder.relative_to(root).as_posix()]),
        }
        for folder in folders
    ]


def on_its_base(values: dict[str, Any], base: Path) -> dict[str, Any]:
    """An entry that names a folder with only an adapter, as Trainer saves LoRA, as one for both."""
    folder = Path(folder_or_name(values["model"].removeprefix("hf:"), base))
    config = folder / "adapter_config.json"
    is_adapter = folder.is_absolute() and config.is_file() and not (folder / "config.json").exists()
    if not is_adapter or values.get("adapter"):
        return values
    try:
        saved = json.loads(config.read_bytes())
        trained_on = "hf:" + saved["base_model_name_or_path"]
    except (ValueError, KeyError, TypeError):
        raise UserError(
            f"{config} names no base model; name that as `model`, and this folder as `adapter`."
        ) from None
    # The processor that was saved with it has the settings that it was trained with.
    processor = {"processor_from": str(folder)} if has_processor(folder) else {}
    defaults = {"name": folder.name, "revision": saved.get("revision"), **processor}
    return {**defaults, **values, "model": trained_on, "adapter": str(folder)}


def has_processor(folder: Path) -> bool:
    return any(folder.glob("*processor_config.json"))


def _step_or_last(folder: Path) -> float:
    step = trainer_step(str(folder))
    numbers = re.findall(r"\d+", folder.name)
    return step if step is not None else int(numbers[-1]) if numbers else float("inf")


def collect_problems(*checks: Callable[[], object]) -> list[str]:
    """The message of each check that raises, so that all that is missing is listed at once."""
    found = []
    for check in checks:
        try:
            check()
        except UserError as error:
            found.append(str(error))
    return found


def hub_revision(repository: str, revision: str | None, marker: str = "config.json") -> str:
    """The commit in the local hub cache. Only a model that is not there yet asks the hub."""
    from huggingface_hub import errors, hf_hub_download, try_to_load_from_cache

    try:
        path = try_to_load_from_cache(repository, marker, revision=revision)
        if not isinstance(path, str):
            with _retrying_quietly():
                path = hf_hub_download(repository, marker, revision=revision)
    except errors.GatedRepoError:
        raise UserError(
            f"{repository} is gated; accept its licence at https://huggingface.co/{repository} "
            "and set HF_TOKEN."
        ) from None
    except (errors.RepositoryNotFoundError, errors.HFValidationError):
        raise UserError(
            f"{repository} is neither a folder nor a model on the hub; check the name, and set "
            "HF_TOKEN if it is private."
        ) from None
    except Exception as error:
        cause = describe_hub_error(error)
        raise UserError(
            f"{repository} is not in the hub cache and cannot be fetched ({cause}); check the "
            "name, the revision and the network, or name a local folder."
        ) from None
    return Path(path).parent.name


def describe_hub_error(error: Exception) -> str:
    cause = error.__cause__ or error
    status = getattr(getattr(cause, "response", None), "status_code", None)
    if type(cause).__name__ == "OfflineModeIsEnabled":
        return "HF_HUB_OFFLINE is set"
    return f"HTTP {status}" if status else textwrap.shorten(describe_error(cause), 160)


@contextmanager
def _retrying_quietly() -> Iterator[None]:
    """Without a network, a dozen lines about retries would bury the sentence that matters."""
    logger = logging.getLogger("huggingface_hub")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        logger.setLevel(level)


def weights_checksum(path: Path) -> str:
    """A checksum of a file, or of a folder's files. Gigabytes are read once, not once a run."""
    files = [path] if path.is_file() else sorted(filter(_decides_replies, path.iterdir()))
    stamps = [
        (str(file), (status := file.stat()).st_size, status.st_mtime_ns, status.st_ctime_ns)
        for file in files
    ]
    memo = cache_folder() / "checksums" / f"{digest(stamps)}.json"
    try:
        return json.loads(memo.read_bytes())
    except (OSError, ValueError):
        checksum = digest([(file.name, file_checksum(file)) for file in files])
        write_atomically(memo, json.dumps(checksum).encode())
        return checksum


def _decides_replies(file: Path) -> bool:
    return file.is_file() and not file.name.startswith((".", *_TRAINING_STATE))
