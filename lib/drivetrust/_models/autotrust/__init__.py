"""The six models that AutoTrust evaluates, with its prompt templates and decoding."""

from drivetrust._models.autotrust._specs import (
    DolphinsSpec,
    DriveLmAgentSpec,
    DriveLmChallengeSpec,
    EmVlm4adSpec,
    Gpt4oMiniSpec,
    LlavaSpec,
)

__all__ = [
    "DolphinsSpec",
    "DriveLmAgentSpec",
    "DriveLmChallengeSpec",
    "EmVlm4adSpec",
    "Gpt4oMiniSpec",
    "LlavaSpec",
]
