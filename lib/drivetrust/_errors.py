import traceback
from pathlib import Path

from drivetrust._text import excerpt

USERS_MODULE = "__drivetrust_users_module__"
"""Marks the modules that users name as `python:FILE.py:NAME`."""


class UserError(Exception):
    """A mistake that the user can mend, told in one sentence: where, what and the remedy."""

    def _render_traceback_(self) -> list[str]:
        # IPython shows this in place of the stack, which would only bury the sentence.
        return [f"Error: {self}"]


def describe_error(error: BaseException) -> str:
    """One line for somebody else's exception, with the place if it passed through a user's file."""
    message = " ".join(str(error).split())
    if isinstance(error, UserError):
        return message
    described = f"{type(error).__name__}: {excerpt(message)}" if message else type(error).__name__
    places = [
        f" ({Path(frame.f_code.co_filename).name}, line {line})"
        for frame, line in traceback.walk_tb(error.__traceback__)
        if USERS_MODULE in frame.f_globals
    ]
    return described + "".join(places[-1:])
