"""Models behind an OpenAI-compatible API."""

from drivetrust._models.api._spec import OpenAISpec, Spending

__all__ = ["OpenAISpec", "Spending"]
