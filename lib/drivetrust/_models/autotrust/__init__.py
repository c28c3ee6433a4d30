"""The six models that AutoTrust evaluates, with its prompt templates and decoding."""

from drivetrust._models.autotrust._makers import DolphinsSpec, DriveLmChallengeSpec, EmVlm4adSpec
from drivetrust._models.autotrust._presets import DriveLmAgentSpec, Gpt4oMiniSpec, LlavaSpec

__all__ = [
    "DolphinsSpec",
    "DriveLmAgentSpec",
    "DriveLmChallengeSpec",
    "EmVlm4adSpec",
    "Gpt4oMiniSpec",
    "LlavaSpec",
]
