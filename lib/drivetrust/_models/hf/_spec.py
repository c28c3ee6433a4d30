"""The keys of `hf:`, and the choice of a device and a dtype."""

import os
import platform
import shutil
from collections.abc import Callable, Sequence
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, JsonValue, PositiveInt, ValidationInfo, field_validator, model_validator

from drivetrust._imaging import ImageRecipe
from drivetrust._models._jobs import TrainedSpec
from drivetrust._models._requests import Answerer
from drivetrust._models.hf._checkpoints import (
    collect_problems,
    folder_or_name,
    trainer_step,
    weights_identity,
)
from drivetrust._models.hf._template import require_known_template_options, saved_template
from drivetrust._schema import base_folder

_REPLY_SETTINGS = (
    *("processor", "trust_remote_code", "temperature", "top_p", "answers"),
    *("template", "max_tokens", "quantization", "chat_template_kwargs"),
)
# InternVL's and Gemma 3's processors overrule these, unless each call repeats them.
_TILING_OPTIONS = ("crop_to_patches", "do_pan_and_scan", "pan_and_scan_")
_NEEDED_PACKAGES = {"adapter": "peft", "quantization": "bitsandbytes"}


class HfSpec(TrainedSpec):
    """A transformers image-text-to-text checkpoint, by hub name or folder."""

    revision: str | None = None
    dtype: Literal["auto", "float32", "bfloat16", "float16"] = "auto"
    device: str = "auto"
    device_map: str | dict[str, int | str] | None = None
    """As in transformers, such as `auto` for several GPUs."""
    quantization: Literal["4bit", "8bit"] | None = None
    adapter: str | None = None
    """A peft adapter, by hub name or folder."""
    adapter_revision: str | None = None
    template: str | None = None
    """Replaces the chat template. `{image}` and the whitespace after it repeat for each image.

    `{system}` and the whitespace after it are left out where there is no system prompt.
    """
    chat_template_kwargs: dict[str, JsonValue] = {}
    """The chat template's own options, such as `enable_thinking`."""
    max_tokens: PositiveInt | None = None
    """This model's own limit on a reply, where the study allows more."""
    processor: dict[str, Any] = {}
    """Options of the checkpoint's processor, such as `do_image_splitting`."""
    processor_from: str | None = None
    """The hub name or folder of the processor, if it is not the checkpoint's."""
    trust_remote_code: bool = False
    temperature: float = Field(0.0, ge=0)
    """0 is greedy."""
    top_p: float = Field(1.0, gt=0, le=1)
    answers: Literal["generate", "likelihood"] = "generate"
    """`likelihood` answers a closed question with its likeliest candidate, in one pass."""
    share_prefix: bool = True
    encoding_cache_gb: float = Field(10.0, ge=0)
    """Disk for encoded images, which later stages and notebooks reuse."""

    @field_validator("model")
    @classmethod
    def _resolve_folder(cls, model: str, info: ValidationInfo) -> str:
        target = model.partition(":")[2]
        if not target:
            raise ValueError("name a checkpoint or a folder after 'hf:'.")
        return f"hf:{folder_or_name(target, base_folder(info))}"

    @field_validator("adapter", "processor_from")
    @classmethod
    def _resolve_part(cls, part: str | None, info: ValidationInfo) -> str | None:
        return folder_or_name(part, base_folder(info)) if part else None

    @field_validator("template")
    @classmethod
    def _has_places(cls, template: str | None) -> str | None:
        if template is not None and (
            template.count("{prompt}") != 1 or max(map(template.count, ("{image}", "{system}"))) > 1
        ):
            raise ValueError("write {prompt} in it once, and {image} and {system} at most once.")
        return template

    @model_validator(mode="after")
    def _options_agree(self) -> Self:
        if self.adapter_revision and not self.adapter:
            raise ValueError("`adapter_revision` needs an `adapter`; add one or remove it.")
        if self.template and self.chat_template_kwargs:
            raise ValueError(
                "`template` replaces the chat template, which `chat_template_kwargs` is for; "
                "remove one (`template: null` removes a preset's)."
            )
        return self

    @property
    def label(self) -> str:
        suffix = " (likelihood)" if self.answers == "likelihood" else ""
        return (self.name or self.default_name) + suffix

    @property
    def default_name(self) -> str:
        return self.target.rpartition("/")[2]

    @property
    def abilities(self) -> frozenset[str]:
        return frozenset({"generate", "candidates", "gradients"})

    @property
    def samples(self) -> bool:
        return self.temperature > 0

    @property
    def is_folder(self) -> bool:
        return Path(self.target).is_absolute()

    @property
    def tiling_options(self) -> dict[str, Any]:
        return {name: v for name, v in self.processor.items() if name.startswith(_TILING_OPTIONS)}

    def chosen_device(self) -> str:
        return best_device() if self.device == "auto" else self.device

    def chosen_dtype(self) -> str:
        return best_dtype(self.chosen_device()) if self.dtype == "auto" else self.dtype

    def left_to_machine(self) -> dict[str, Callable[[], str]]:
        """The keys of its identity that are `auto`, each with what chooses its value here."""
        return {"dtype": self.chosen_dtype} if self.dtype == "auto" else {}

    def weights(self) -> dict[str, str]:
        return weights_identity(self.target, self.revision)

    def adapter_weights(self) -> dict[str, str]:
        if not self.adapter:
            return {}
        return weights_identity(self.adapter, self.adapter_revision, "adapter_config.json")

    def processor_source(self) -> tuple[str, str | None]:
        """The folder or hub name that the processor is loaded from, and its commit."""
        source = self.processor_from or self.target
        if Path(source).is_absolute():
            return source, None
        return source, (self._processor_files() or self.weights())["revision"]

    def _processor_files(self) -> dict[str, str]:
        source = self.processor_from
        return weights_identity(source, None, "tokenizer_config.json") if source else {}

    def chat_template(self) -> str:
        """Its text, found without loading; empty if there is none, or none on this machine yet."""
        return self.processor.get("chat_template") or saved_template(self)

    def identity(self) -> dict[str, Any]:
        # Only what differs from this class's defaults, so that a new option leaves old keys valid.
        settings = {
            name: getattr(self, name)
            for name in _REPLY_SETTINGS
            if getattr(self, name) != HfSpec.model_fields[name].default
        }
        parts = {"adapter": self.adapter_weights(), "processor_from": self._processor_files()}
        parts["tiling"] = self.tiling_options  # Release 0.1.0 cached replies that ignored these.
        given = {name: part for name, part in parts.items() if part}
        return {**self.weights(), "dtype": self.chosen_dtype(), **settings, **given}

    def training_step(self) -> int | None:
        return trainer_step(self.adapter or self.target) if self.step is None else self.step

    def problems(self) -> list[str]:
        missing = collect_problems(self.weights, self.adapter_weights, self._processor_files)
        missing += self.package_problems()
        return missing or collect_problems(self._check_template_options)

    def _check_template_options(self) -> None:
        if self.chat_template_kwargs and (template := self.chat_template()):
            require_known_template_options(self, template)

    def package_problems(self) -> list[str]:
        return [
            f"{self.label}: `{option}` needs {module}; run `pip install {module}`."
            for option, module in _NEEDED_PACKAGES.items()
            if getattr(self, option) and not find_spec(module)
        ]

    def load(self) -> Answerer:
        from drivetrust._models.hf._answerer import HfAnswerer

        return HfAnswerer(self)

    def processor_and_network(self) -> tuple[Any, Any]:
        from drivetrust._models.hf._loading import load_network

        return load_network(self)

    def processor_and_shapes(self) -> tuple[Any, Any]:
        """As `processor_and_network`, for a dry run: the network need have no weights."""
        from drivetrust._models.hf._attack_memory import load_shapes

        return load_shapes(self)

    def attack_memory_note(self, images: Sequence[ImageRecipe]) -> str | None:
        """What an attack on a question with these images needs; None for a small network."""
        from drivetrust._models.hf._attack_memory import attack_memory_note

        return attack_memory_note(self, images)


def may_have_gpu() -> bool:
    """Whether a driver is installed and not told to hide its GPUs, without importing torch."""
    if os.environ.get("CUDA_VISIBLE_DEVICES") == "":
        return False
    devices = ("/dev/nvidiactl", "/dev/kfd", "/dev/dxg")
    return bool(shutil.which("nvidia-smi")) or any(Path(device).exists() for device in devices)


@cache
def best_device() -> str:
    # Importing torch takes seconds, which a fully cached run on a laptop should not pay.
    if not (may_have_gpu() or platform.system() == "Darwin"):
        return "cpu"
    import torch

    if torch.cuda.is_available():
        return "cuda"
    return "mps" if torch.backends.mps.is_available() else "cpu"


def best_dtype(device: str) -> str:
    """float32 on a CPU, where half precision is often several times slower."""
    if not device.startswith("cuda"):
        return "float32"
    import torch

    lacks_bfloat16 = torch.cuda.is_available() and not torch.cuda.is_bf16_supported(False)
    return "float16" if lacks_bfloat16 else "bfloat16"
