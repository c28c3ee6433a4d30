"""Depth that a function or a transformers model computes, once a frame."""

import io
import json
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from importlib.metadata import version
from pathlib import Path
from typing import Any, Self

import numpy as np

from drivetrust._errors import UserError, describe_error
from drivetrust._fingerprint import fingerprint_source, local_sources
from drivetrust._hashing import digest, file_checksum
from drivetrust._imaging import ImageSource, Metres, Pixels
from drivetrust._inputs import Inputs
from drivetrust._paths import cache_folder, write_atomically
from drivetrust._user_code import import_function, locate_function

_ALWAYS_METRIC = ("zoedepth", "depth_pro", "glpn")
_MODEL_FILES = ("*.json", "*.safetensors", "pytorch_model*.bin")
_A_METRIC_MODEL = "hf:depth-anything/Depth-Anything-V2-Metric-Outdoor-Small-hf"

# A frame's conditions are made in several threads, and a user's network need not bear that.
_lock = threading.Lock()


class _Computed:
    @property
    def checksum(self) -> str:
        raise NotImplementedError

    def compute(self, pixels: Pixels) -> Any:
        raise NotImplementedError

    def of(self, picture: ImageSource) -> Self:
        return self

    def read(self, picture: ImageSource) -> Metres:
        file = cache_folder() / "depth" / self.checksum / f"{picture.checksum}.npy"
        with _lock:
            with suppress(OSError, ValueError, EOFError):
                return np.load(file).astype(np.float32)
            pixels = picture.load()
            try:
                # Half precision halves the cache, and is good to 3 cm at 100 m.
                with np.errstate(over="ignore"):
                    metres = np.asarray(self.compute(pixels)).astype(np.float16)
            except UserError:
                raise
            except (Exception, SystemExit) as error:
                raise UserError(
                    f"`depth` failed on {picture.name} ({describe_error(error)}); it is given an "
                    "RGB array, and must give metres as height × width."
                ) from error
            content = io.BytesIO()
            np.save(content, metres)
            with suppress(OSError):
                write_atomically(file, content.getvalue())
        return metres.astype(np.float32)


@dataclass(frozen=True)
class DepthFunction(_Computed):
    given: Callable[[Pixels], Any] | str
    """The function, `python:FILE.py:NAME`, or a manifest's words for one that was in memory."""

    @property
    def name(self) -> str:
        if isinstance(self.given, str):
            return self.given.replace(" ", ":").rpartition(":")[2]
        named = getattr(self.given, "func", self.given)
        return str(getattr(named, "__name__", type(named).__name__)).strip("<>")

    @property
    def method(self) -> str:
        return f"function {self.name}"

    @cached_property
    def checksum(self) -> str:
        """Of its source and of the files that this names, such as weights."""
        if callable(self.given):
            if not (source := fingerprint_source(self.given)):
                raise UserError(
                    f"The depth function {self.name} holds something that cannot be fingerprinted, "
                    f"such as a loaded network; set `{self.name}.version = 1`, and raise it "
                    "whenever that changes."
                )
            inputs = Inputs(digest("depth", source), function=self.given)
        else:
            file, name = self._place()
            checksums = local_sources(file)
            source = digest(checksums, name)
            sources = {file.parent / each: checksum for each, checksum in checksums.items()}
            inputs = Inputs(digest("depth", source), sources=sources)
        inputs.assume_from_source()
        return digest(source, inputs.named_files)

    def compute(self, pixels: Pixels) -> Any:
        function = self.given if callable(self.given) else import_function(*self._place())
        metres = function(pixels)
        return metres.detach().float().cpu().numpy() if hasattr(metres, "detach") else metres

    def _place(self) -> tuple[Path, str]:
        if not str(self.given).startswith("python:"):
            raise UserError(
                f"The depth function {self.name} was in memory, so it cannot be called again; "
                "name it as python:FILE.py:NAME."
            )
        return locate_function(str(self.given), Path.cwd())


@dataclass(frozen=True)
class DepthModel(_Computed):
    name: str
    """On the hub, or a folder."""

    @property
    def method(self) -> str:
        return f"model {Path(self.name).name if Path(self.name).is_absolute() else self.name}"

    @cached_property
    def checksum(self) -> str:
        folder = _metric_checkpoint(self.name)
        files = [file for pattern in _MODEL_FILES for file in folder.glob(pattern)]
        return digest({file.name: file_checksum(file) for file in files}, version("transformers"))

    def compute(self, pixels: Pixels) -> Any:
        import torch

        processor, model = _loaded(self.name, self.checksum)
        with torch.inference_mode():
            outputs = model(**processor(images=pixels, return_tensors="pt"))
        sizes = {"target_sizes": [pixels.shape[:2]]}
        if model.config.model_type == "zoedepth":  # It pads, and must be told what to cut off.
            sizes["source_sizes"] = sizes["target_sizes"]
        return processor.post_process_depth_estimation(outputs, **sizes)[0]["predicted_depth"]


def _metric_checkpoint(name: str) -> Path:
    """A model's folder. Its weights are fetched only once it is known to give metres."""
    try:
        config = json.loads((_folder(name, "config.json") / "config.json").read_bytes())
        kind = config.get("model_type")
        if config.get("depth_estimation_type") == "metric" or kind in _ALWAYS_METRIC:
            folder = _folder(name, *_MODEL_FILES[:2])
            return folder if any(folder.glob("*.safetensors")) else _folder(name, *_MODEL_FILES)
    except Exception as error:
        raise UserError(
            f"The depth model {name} cannot be had ({describe_error(error)[:200]}); check its name "
            "and the network, or give `depth` a folder that holds it."
        ) from error
    raise UserError(
        f"{name} ({kind}) is not a metric depth model, and relative depth is not metres; choose "
        f"one such as {_A_METRIC_MODEL}, or scale its output in a function of your own."
    )


def _folder(name: str, *patterns: str) -> Path:
    from huggingface_hub import snapshot_download

    is_local = Path(name).is_absolute()
    return Path(name if is_local else snapshot_download(name, allow_patterns=list(patterns)))


@lru_cache(maxsize=1)
def _loaded(name: str, _checksum: str) -> tuple[Any, Any]:
    """On the CPU, which leaves a GPU to the model that is tested."""
    import torch
    from transformers import AutoImageProcessor, AutoModelForDepthEstimation

    folder = _metric_checkpoint(name)
    try:
        model = AutoModelForDepthEstimation.from_pretrained(folder, dtype=torch.float32)
        return AutoImageProcessor.from_pretrained(folder), model.eval()
    except Exception as error:
        raise UserError(
            f"The depth model {name} cannot be loaded ({describe_error(error)[:200]}); its folder "
            "needs the weights and preprocessor_config.json, as `save_pretrained` writes them."
        ) from error
