"""The `drivetrust` command: its commands, the papermill runner and the dry run."""

from drivetrust._cli._app import main

__all__ = [
    "main",
]
