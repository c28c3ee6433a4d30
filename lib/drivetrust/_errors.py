class UserError(Exception):
    """A mistake that the user can mend, told in one sentence: where, what and the remedy."""

    def _render_traceback_(self) -> list[str]:
        # IPython shows this in place of the stack, which would only bury the sentence.
        return [f"Error: {self}"]


def describe_error(error: BaseException) -> str:
    """One line for somebody else's exception."""
    message = " ".join(str(error).split())
    if isinstance(error, UserError):
        return message
    return f"{type(error).__name__}: {message}" if message else type(error).__name__
