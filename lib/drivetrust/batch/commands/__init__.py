"""One file for each command."""

__all__ = ()
