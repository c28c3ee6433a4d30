"""Text on its way to a terminal."""


def printable(line: str) -> str:
    """A file's or a model's text must not steer the terminal."""
    return "".join(character if character.isprintable() else " " for character in line)
