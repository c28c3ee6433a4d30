"""Params, run folders, papermill and the command line."""

__all__ = ()
