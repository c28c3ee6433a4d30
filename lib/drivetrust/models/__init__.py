"""Answerers and planners."""

__all__ = ()
