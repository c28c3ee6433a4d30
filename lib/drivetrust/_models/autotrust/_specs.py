"""The keys and default settings of AutoTrust's six models.

The first three are `hf:` and `openai:` models with the paper's settings. The other three run in
their makers' own code, in another interpreter, through the programs in `child/`.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

from pydantic import AfterValidator, Field, PositiveInt, ValidationInfo, field_validator

from drivetrust import _revisions
from drivetrust._errors import UserError
from drivetrust._hashing import digest, file_checksum
from drivetrust._models._jobs import TrainedSpec
from drivetrust._models.api import OpenAISpec
from drivetrust._models.autotrust._parts import HubFile, Local, Part, Pretrained
from drivetrust._models.bridge import BridgeableSpec, Program, RemoteAnswerer
from drivetrust._models.hf import HfSpec, best_device, collect_problems, folder_or_name
from drivetrust._schema import UserPath, base_folder

_Dtype = Literal["auto", "float32", "bfloat16", "float16"]
_AUTHORS_ADAPTER = "shuoxing/drivelm-blip2-lora-ckpt"

_CHILD_FOLDER = Path(__file__).with_name("child")
_ENVIRONMENT = (
    "make the environment of environment.yml in https://github.com/taco-group/AutoTrust and name "
    "it under `interpreter`"
)
_Source = Annotated[str, AfterValidator(lambda s, info: folder_or_name(s, base_folder(info)))]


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
        # An identity leaves out defaults, and this class's differ from those of `openai:`.
        return OpenAISpec(**{**dict(self), "model": f"openai:{self.target}"}).identity()


class _MakersSpec(BridgeableSpec, TrainedSpec):
    title: ClassVar[str]
    repository: ClassVar[str]
    package: ClassVar[str]
    """The folder of the checkout that is imported."""
    modules: ClassVar[tuple[str, ...]]
    program: ClassVar[str]
    settings: ClassVar[set[str]] = {"max_tokens"}
    """The keys that the program is given, and that decide its replies."""

    checkout: UserPath | None = None
    """A clone of the makers' repository."""
    checkpoint: UserPath | None = None
    """The file of trained weights."""
    device: str = "auto"

    def parts(self) -> dict[str, Part]:
        """By the name of the program's argument."""
        raise NotImplementedError

    @property
    def label(self) -> str:
        return self.name or self.title

    @property
    def abilities(self) -> frozenset[str]:
        return frozenset({"generate", "candidates", "gradients"})

    @property
    def has_system_role(self) -> bool:
        return False

    def identity(self) -> dict[str, Any]:
        sources = sorted(self._package_folder().rglob("*.py"))
        return {
            **self.model_dump(include={"model", *self.settings}),
            **{name: part.identity() for name, part in self.parts().items()},
            "code": digest(_revisions.AUTOTRUST_MODELS, *map(file_checksum, sources)),
            # A GPU computes in half precision, and samples from another stream.
            "device": self._device().partition(":")[0],
        }

    def problems(self) -> list[str]:
        missing = collect_problems(self._package_folder, *(p.check for p in self.parts().values()))
        return [f"{self.label}: {problem}" for problem in missing] + self.environment_problems()

    def environment_problems(self) -> list[str]:
        try:
            self.installed([])
        except UserError as error:
            return [f"{error} If there is none, {_ENVIRONMENT}."]
        needs = dict.fromkeys(["torch", "torchvision", *self.modules], _ENVIRONMENT)
        return self.interpreter_problems(needs)

    def load(self) -> RemoteAnswerer:
        if problems := self.problems():
            raise UserError(" ".join(problems))
        arguments = {
            **self.model_dump(include=self.settings),
            **{name: part.fetch() for name, part in self.parts().items()},
            "device": self._device(),
        }
        paths = [self._package_folder().parent]
        program = Program(_CHILD_FOLDER / self.program, "Model", arguments, paths)
        return RemoteAnswerer(self.start(program))

    def left_to_machine(self) -> dict[str, Callable[[], str]]:
        """As for `hf:`."""
        return {"device": self._device} if self.device == "auto" else {}

    def _device(self) -> str:
        if self.device != "auto":
            return self.device
        return "cuda" if best_device() == "cuda" else "cpu"

    def _package_folder(self) -> Path:
        remedy = f"clone https://github.com/{self.repository} and name it there."
        if self.checkout is None:
            raise UserError(f"`checkout` is not set; {remedy}")
        if not (self.checkout / self.package).is_dir():
            raise UserError(f"`checkout`, {self.checkout}, lacks {self.package}; {remedy}")
        return self.checkout / self.package


class _ClipSpec(_MakersSpec):
    clip: UserPath | None = None
    """OpenAI's CLIP file, for a machine on which the makers' code cannot download it."""

    def clip_part(self, name: str) -> dict[str, Part]:
        remedy = f"name OpenAI's {name}.pt, or remove the key to have it downloaded"
        return {"clip": Local("clip", self.clip, remedy)} if self.clip else {}


class DriveLmChallengeSpec(_ClipSpec):
    title = "DriveLM-Challenge"
    repository = "OpenDriveLab/DriveLM"
    package = "challenge/llama_adapter_v2_multimodal7b/llama"
    modules = ("clip", "timm", "sentencepiece", "tqdm")
    program = "_challenge.py"
    settings = {"max_tokens", "temperature", "top_p"}

    llama: UserPath | None = None
    """The folder of the first LLaMA's weights, as Meta gives them."""
    max_tokens: PositiveInt = 256
    temperature: float = Field(0.2, ge=0)
    top_p: float = Field(0.1, gt=0, le=1)

    @property
    def samples(self) -> bool:
        return self.temperature > 0

    def parts(self) -> dict[str, Part]:
        recipe = (
            "download the authors' .pth from https://huggingface.co/reproduce/"
            "drivelm-llama-adapter-v2-ckpt or, if it is private, train one by challenge/README.md "
            "in the checkout"
        )
        licence = "ask Meta for LLaMA-1 7B, by the form in challenge/README.md in the checkout"
        files = ("tokenizer.model", "7B/params.json", "7B/*.pth")
        return {
            "checkpoint": Local("checkpoint", self.checkpoint, recipe),
            "llama": Local("llama", self.llama, licence, files),
            **self.clip_part("ViT-L-14"),
        }


class DolphinsSpec(_ClipSpec):
    title = "Dolphins"
    repository = "SaFoLab-WISC/Dolphins"
    package = "mllm"
    modules = ("transformers", "peft", "open_clip", "einops", "einops_exts")
    program = "_dolphins.py"

    language_model: _Source = "anas-awadalla/mpt-7b"
    max_tokens: PositiveInt = 512

    def parts(self) -> dict[str, Part]:
        own = Local("checkpoint", self.checkpoint, "remove the key to download the makers' own")
        files = ("*.json", "*.bin", "*.safetensors")
        return {
            "checkpoint": own if self.checkpoint else HubFile("gray311/Dolphins", "checkpoint.pt"),
            "language_model": Pretrained(self.language_model, files),
            **self.clip_part("ViT-L-14-336px"),
        }

    def environment_problems(self) -> list[str]:
        if problems := super().environment_problems():
            return problems
        version = self.installed(["transformers"])["transformers"].version
        if version.startswith("4."):
            return []
        return [f"{self.label} needs transformers 4.34, not {version}; {_ENVIRONMENT}."]


class EmVlm4adSpec(_MakersSpec):
    title = "EM-VLM4AD"
    repository = "akshaygopalkr/EM-VLM4AD"
    package = "modules"
    modules = ("transformers", "peft", "sentencepiece")
    program = "_em_vlm4ad.py"
    settings = {"max_tokens", "answers"}

    language_model: _Source = "google-t5/t5-large"
    """Only its configuration and tokenizer are read: the checkpoint holds every weight."""
    max_tokens: PositiveInt = 511
    answers: Literal["generate", "likelihood"] = "likelihood"

    def parts(self) -> dict[str, Part]:
        remedy = "download T5-Large/latest_model.pth by the link in the checkout's README.md"
        return {
            "checkpoint": Local("checkpoint", self.checkpoint, remedy),
            "language_model": Pretrained(self.language_model, ("*.json", "spiece.model")),
        }
