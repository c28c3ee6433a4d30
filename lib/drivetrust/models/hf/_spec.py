from pathlib import Path
from typing import Any, Literal

from pydantic import Field, ValidationInfo, field_validator

from drivetrust._errors import UserError
from drivetrust._schema import base_folder, resolve_path
from drivetrust.models._jobs import ModelSpec
from drivetrust.models._requests import Answerer
from drivetrust.models.hf._checkpoints import hub_revision, weights_checksum
from drivetrust.models.hf._devices import best_device, best_dtype


class HfSpec(ModelSpec):
    """A transformers image-text-to-text checkpoint, by hub name or folder."""

    revision: str | None = None
    dtype: Literal["auto", "float32", "bfloat16", "float16"] = "auto"
    device: str = "auto"
    processor: dict[str, Any] = {}
    """Options of the checkpoint's processor, such as `do_image_splitting`."""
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
        folder = resolve_path(target, base_folder(info))
        if folder.is_dir() or target.startswith((".", "~")) or Path(target).is_absolute():
            return f"hf:{folder.as_posix()}"
        return model

    @property
    def label(self) -> str:
        suffix = " (likelihood)" if self.answers == "likelihood" else ""
        return (self.name or self.target.rpartition("/")[2]) + suffix

    @property
    def abilities(self) -> frozenset[str]:
        return frozenset({"generate", "candidates", "gradients"})

    @property
    def samples(self) -> bool:
        return self.temperature > 0

    @property
    def is_folder(self) -> bool:
        return Path(self.target).is_absolute()

    def chosen_device(self) -> str:
        return best_device() if self.device == "auto" else self.device

    def chosen_dtype(self) -> str:
        return best_dtype(self.chosen_device()) if self.dtype == "auto" else self.dtype

    def weights(self) -> dict[str, str]:
        if not self.is_folder:
            return {"hub": self.target, "revision": hub_revision(self.target, self.revision)}
        if not (Path(self.target) / "config.json").is_file():
            raise UserError(
                f"{self.target} has no config.json; name the folder that save_pretrained wrote."
            )
        return {"checksum": weights_checksum(Path(self.target))}

    def identity(self) -> dict[str, Any]:
        # Only what differs from the defaults, so that a new option leaves old keys valid.
        settings = self.model_dump(include=self._reply_settings(), exclude_defaults=True)
        return {**self.weights(), "dtype": self.chosen_dtype(), **settings}

    def _reply_settings(self) -> set[str]:
        return {"processor", "trust_remote_code", "temperature", "top_p", "answers"}

    def problems(self) -> list[str]:
        try:
            self.weights()
        except UserError as error:
            return [str(error)]
        return []

    def load(self) -> Answerer:
        from drivetrust.models.hf._answerer import HfAnswerer

        return HfAnswerer(self)
