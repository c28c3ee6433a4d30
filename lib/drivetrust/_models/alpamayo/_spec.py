"""`alpamayo:r1` and `alpamayo:1.5`: their keys, what they need, and which clips they can plan.

NVIDIA's code accepts almost any input without complaint, so clips are checked here against what
the model was trained on.
"""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field, PositiveInt, ValidationInfo, field_validator, model_validator

from drivetrust import _revisions
from drivetrust._data import Clip, Floats, Observation, Seeds
from drivetrust._errors import UserError
from drivetrust._hashing import digest, file_checksum
from drivetrust._models.bridge import BridgeableSpec, Installed, Program, Remote
from drivetrust._models.hf import folder_or_name, hub_revision, may_have_gpu, weights_identity
from drivetrust._schema import UserPath, base_folder, suggestion
from drivetrust._sources import CAMERAS, FORWARD_CAMERAS, SHAPE, Camera

_FRAME_JITTER = 0.06
"""Seconds. A camera of ten frames a second or more has one within 50 ms of any time, and its clock
adds a little. nuScenes needs it all: its frames are 100, 100 and 50 ms apart."""


@dataclass(frozen=True)
class _Release:
    label: str
    package: str
    class_name: str
    weights: str
    source: str
    names_cameras: bool
    """Its prompt labels each camera, so that any of them will do, and can hold a route."""


_RELEASES = {
    "r1": _Release(
        "Alpamayo R1", "alpamayo_r1", "AlpamayoR1", "nvidia/Alpamayo-R1-10B", "alpamayo", False
    ),
    "1.5": _Release(
        "Alpamayo 1.5", "alpamayo1_5", "Alpamayo1_5", "nvidia/Alpamayo-1.5-10B", "alpamayo1.5", True
    ),
}
_TRANSFORMERS = "4.57."
_LIBRARIES = ("torch", "torchvision", "transformers", "scipy", "einops", "hydra")
# NVIDIA's code reads these two processors whatever the checkpoint says.
_PROCESSORS = ("Qwen/Qwen3-VL-2B-Instruct", "Qwen/Qwen3-VL-8B-Instruct")
_CHILD = Path(__file__).with_name("_child.py")


class AlpamayoSpec(BridgeableSpec):
    """The defaults are the decoding settings of "Lost in Fog"."""

    weights: str | None = None
    """A hub name or a folder; by default NVIDIA's release."""
    revision: str | None = None
    checkout: UserPath | None = None
    """NVIDIA's repository, if its package is not installed in the environment."""
    device: str = "cuda"
    dtype: Literal["bfloat16", "float32"] = "bfloat16"
    attention: Literal["auto", "sdpa", "flash_attention_2"] = "auto"
    temperature: float = Field(0.6, ge=0)
    top_p: float = Field(0.98, gt=0, le=1)
    max_tokens: PositiveInt = 512
    cameras: dict[str, Camera] = Field(default_factory=dict)
    """For other footage: which of Alpamayo's cameras each of its own stands for."""
    navigation: bool = False
    """Pass a clip's command on as the route."""

    @field_validator("model")
    @classmethod
    def _known_release(cls, model: str) -> str:
        names = [f"alpamayo:{release}" for release in _RELEASES]
        if model.lower() not in names:
            raise ValueError(
                f"unknown model {model!r} (a checkpoint goes under `weights`); "
                + suggestion(model, names)
            )
        return model.lower()

    @field_validator("weights")
    @classmethod
    def _resolve_folder(cls, weights: str | None, info: ValidationInfo) -> str | None:
        return folder_or_name(weights, base_folder(info)) if weights else None

    @model_validator(mode="after")
    def _offered_by_release(self) -> Self:
        if self.target == "r1" and self.navigation:
            raise ValueError("R1 takes no route; remove `navigation`, or use alpamayo:1.5.")
        if self.target == "r1" and self.attention == "flash_attention_2":
            raise ValueError("NVIDIA's code loads R1 with sdpa only; remove `attention`.")
        return self

    @property
    def release(self) -> _Release:
        return _RELEASES[self.target]

    @property
    def label(self) -> str:
        return self.name or self.release.label

    @property
    def abilities(self) -> frozenset[str]:
        return frozenset({"images", "single_stream", "max_tokens", "explanation"})

    @property
    def samples(self) -> bool:
        return True

    def reason_to_skip(self, clip: Clip | Observation) -> str | None:
        return _clip_problem(clip, self.camera_names(clip), self.release.names_cameras)

    def camera_names(self, clip: Clip | Observation) -> list[str]:
        return [self.cameras.get(camera, camera) for camera in clip.cameras]

    def identity(self) -> dict[str, Any]:
        found = self._found()
        if self.release.package not in found:
            raise UserError(next(self._environment_problems()))
        sources = sorted(Path(found[self.release.package].place).rglob("*.py"))
        settings = {"model", "dtype", "temperature", "top_p", "max_tokens", "cameras", "navigation"}
        return {
            **self.model_dump(include=settings),
            **self._weights_identity(),
            "code": digest(_revisions.ALPAMAYO, *map(file_checksum, sources)),
            "attention": self._chosen_attention(found),
            # One seed gives other noise on a GPU than on a CPU.
            "device": self.device.partition(":")[0],
        }

    def problems(self) -> list[str]:
        problems = [*self._environment_problems(), *self._weights_problems()]
        if self.device.startswith("cuda") and not may_have_gpu():
            problems.append(
                f"{self.label}: this machine has no NVIDIA GPU; use one with 24 GB, or set "
                "`device: cpu`."
            )
        return problems

    def load(self) -> "AlpamayoPlanner":
        loading = {"revision": self._weights_identity().get("revision")}
        if self.target != "r1":  # R1 raises if it is given one.
            loading["attn_implementation"] = self._chosen_attention(self._found())
        arguments = {
            "package": self.release.package,
            "class_name": self.release.class_name,
            "weights": self._weights,
            "loading": loading,
            "device": self.device,
            "dtype": self.dtype,
            "sampling": {"temperature": self.temperature, "top_p": self.top_p},
        }
        return AlpamayoPlanner(self, Program(_CHILD, "Alpamayo", arguments, self._paths))

    @property
    def _weights(self) -> str:
        return self.weights or self.release.weights

    @property
    def _paths(self) -> list[Path]:
        return [self.checkout / "src"] if self.checkout else []

    def _found(self) -> dict[str, Installed]:
        return self.installed([self.release.package, "transformers", "flash_attn"], self._paths)

    def _chosen_attention(self, found: dict[str, Installed]) -> str:
        if self.attention != "auto":
            return self.attention
        has_flash = "flash_attn" in found and self.device.startswith("cuda")
        return "flash_attention_2" if has_flash and self.target != "r1" else "sdpa"

    def _weights_identity(self) -> dict[str, str]:
        return weights_identity(self._weights, self.revision)

    def _environment_problems(self) -> Iterator[str]:
        making = f"run `uv sync` in a clone of https://github.com/NVlabs/{self.release.source}"
        remedy = f"{making} and set `interpreter` to its .venv"
        try:
            found = self._found()
        except UserError as error:
            yield f"{error} To make one, {making}."
            return
        if self.checkout and not (self._paths[0] / self.release.package).is_dir():
            yield f"{self.checkout} has no src/{self.release.package}; correct `checkout`."
        needs = [self.release.package, *_LIBRARIES]
        needs += ["flash_attn"] if self.attention == "flash_attention_2" else []
        yield from self.interpreter_problems(dict.fromkeys(needs, remedy), self._paths)
        version = found["transformers"].version if "transformers" in found else _TRANSFORMERS
        if not version.startswith(_TRANSFORMERS):
            yield (
                f"{self.label} needs transformers {_TRANSFORMERS}1, and {self.python} has "
                f"{version}; {remedy}."
            )

    def _weights_problems(self) -> Iterator[str]:
        processors = list(_PROCESSORS)
        try:
            processors += self._backbone()
        except UserError as error:
            unsaid = not self.weights and "licence" not in str(error)
            yield str(error) + (" It also needs NVIDIA's licence and HF_TOKEN." if unsaid else "")
        for name in dict.fromkeys(processors):
            try:
                if not Path(name).is_dir():
                    hub_revision(name, None)
            except UserError as error:
                yield f"{self.label} reads the processor of another model: {error}"

    def _backbone(self) -> list[str]:
        """The model whose configuration and tokenizer the checkpoint refers to."""
        from huggingface_hub import try_to_load_from_cache

        file = Path(self._weights, "config.json")
        if revision := self._weights_identity().get("revision"):
            file = Path(str(try_to_load_from_cache(self._weights, file.name, revision=revision)))
        try:
            config = json.loads(file.read_bytes())
        except ValueError:
            config = {}
        if config.get("model_type") != self.release.package:
            raise UserError(f"{self._weights} is not {self.release.label}; correct `weights`.")
        return list(filter(None, [config.get("vlm_name_or_path")]))


class AlpamayoPlanner(Remote):
    def __init__(self, spec: AlpamayoSpec, program: Program) -> None:
        super().__init__(spec.start(program))
        self._spec = spec

    def __call__(
        self,
        observation: Observation,
        seeds: Seeds,
        max_tokens: int | None = None,
        explanation: str | None = None,
    ) -> tuple[str, Floats]:
        spec = self._spec
        if problem := spec.reason_to_skip(observation) or frames_problem(observation):
            raise UserError(f"{spec.label} cannot plan this clip: {problem}.")
        labels: dict[str, object] = {}
        if spec.release.names_cameras:
            labels["camera_indices"] = [CAMERAS.index(c) for c in spec.camera_names(observation)]
        if spec.navigation and observation.command:
            labels["nav_text"] = observation.command
        budget = max_tokens or spec.max_tokens
        said, path = self.child.call("plan", observation, seeds, labels, budget, explanation)
        return said, path[: len(observation.future_times)].astype(float)


def _clip_problem(
    clip: Clip | Observation, cameras: Sequence[str], any_cameras: bool
) -> str | None:
    """Why it cannot be planned, with the remedy. `cameras` are under PhysicalAI-AV's names."""
    in_order = [camera for camera in CAMERAS if camera in cameras]
    if list(cameras) != (in_order if any_cameras else list(FORWARD_CAMERAS)):
        wanted = f"some of {', '.join(CAMERAS)}" if any_cameras else ", ".join(FORWARD_CAMERAS)
        return (
            f"it needs the cameras {wanted}, in that order, and was given {', '.join(cameras)}; "
            "choose them in `clips`, and say which stands for which in the planner's `cameras`"
        )
    if not _same(clip.frame_times, SHAPE.frame_times, _FRAME_JITTER):
        return "it needs four frames 0.1 s apart; set `frames_per_camera: 4` and `frame_step: 0.1`"
    if clip.history is None or not _same(clip.history.times, SHAPE.history_times, 1e-3):
        return "it needs 16 past poses at 10 Hz; give poses, with `history: 16` and `rate: 10`"
    if not _same(clip.future_times, SHAPE.future_times[: len(clip.future_times)], 1e-3):
        return "it plans 64 waypoints at 10 Hz; set `rate: 10`, and `waypoints` to 64 or fewer"
    return None


def frames_problem(observation: Observation) -> str | None:
    frames = observation.frames
    if frames.dtype != np.uint8:
        return f"it needs uint8 frames, and would see {frames.dtype} ones as black; convert them"
    grid = (len(observation.cameras), len(observation.frame_times))
    if frames.ndim != 5 or frames.shape[:2] != grid or frames.shape[-1] != 3:
        return f"it needs frames of {grid[0]} × {grid[1]} × height × width × 3, not {frames.shape}"
    return None


def _same(times: Floats, wanted: Floats, tolerance: float) -> bool:
    return len(times) == len(wanted) and np.allclose(times, wanted, rtol=0, atol=tolerance)
