"""Models behind an OpenAI-compatible API."""

__all__ = ()
