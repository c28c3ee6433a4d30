"""Rendered scenes and clips with exact ground truth."""

__all__ = ()
