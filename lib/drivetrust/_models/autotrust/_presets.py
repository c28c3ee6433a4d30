"""The three models that `hf:` and `openai:` can run, given the paper's settings."""

from typing import Any, ClassVar, Literal

from pydantic import Field, PositiveInt, ValidationInfo, field_validator

from drivetrust._errors import UserError
from drivetrust._models.api import OpenAISpec
from drivetrust._models.hf import HfSpec, folder_or_name
from drivetrust._schema import base_folder

_Dtype = Literal["auto", "float32", "bfloat16", "float16"]
_AUTHORS_ADAPTER = "shuoxing/drivelm-blip2-lora-ckpt"


class _CheckpointPreset(HfSpec):
    title: ClassVar[str]
    checkpoint: str
    """A hub name or a folder."""

    @field_validator("model")
    @classmethod
    def _resolve_folder(cls, model: str, info: ValidationInfo) -> str:
        return model

    @field_validator("checkpoint")
    @classmethod
    def _resolve_checkpoint(cls, checkpoint: str, info: ValidationInfo) -> str:
        return folder_or_name(checkpoint, base_folder(info))

    @property
    def target(self) -> str:
        return self.checkpoint

    @property
    def default_name(self) -> str:
        return self.title


class LlavaSpec(_CheckpointPreset):
    title = "LLaVA-v1.6"
    checkpoint: str = "llava-hf/llava-v1.6-mistral-7b-hf"
    dtype: _Dtype = "float16"
    template: str | None = "[INST] {image}\n{prompt} [/INST]"
    max_tokens: PositiveInt | None = 1024


class DriveLmAgentSpec(_CheckpointPreset):
    title = "DriveLM-Agent"
    checkpoint: str = "Salesforce/blip2-flan-t5-xl"
    adapter: str | None = _AUTHORS_ADAPTER
    dtype: _Dtype = "bfloat16"
    max_tokens: PositiveInt | None = 20
    """The paper's code sets no limit, and so gets transformers' default."""

    def adapter_weights(self) -> dict[str, str]:
        try:
            return super().adapter_weights()
        except UserError as error:
            if self.adapter != _AUTHORS_ADAPTER:
                raise
            raise UserError(
                f"{self.label}: {error} The authors' adapter may be private: ask them for it, or "
                "train a LoRA on DriveLM-nuScenes for 10 epochs with the settings of "
                "arXiv:2312.14150, and name it under `adapter`."
            ) from None


class Gpt4oMiniSpec(OpenAISpec):
    temperature: float | None = Field(None, ge=0)
    """The paper sends none, so replies are sampled."""
    image_first: bool = False

    @property
    def target(self) -> str:
        return "gpt-4o-mini-2024-07-18"

    @property
    def label(self) -> str:
        return self.name or "GPT-4o-mini"

    def identity(self) -> dict[str, Any]:
        # Which leaves out defaults, and ours are not the general ones.
        return OpenAISpec(**{**dict(self), "model": f"openai:{self.target}"}).identity()
