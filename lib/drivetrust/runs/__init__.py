"""Run folders: writing them and reading them back."""

__all__ = ()
