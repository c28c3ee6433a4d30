"""The `drivetrust` command: its commands, the papermill runner and the dry run."""

from drivetrust._cli._app import app, main

__all__ = ["app", "main"]
