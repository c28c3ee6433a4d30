"""Models behind an OpenAI-compatible API."""

from drivetrust._models.api._spec import OpenAISpec

__all__ = [
    "OpenAISpec",
]
