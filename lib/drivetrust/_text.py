"""Users' and models' text on its way to a file or a terminal."""


def storable(text: str) -> str:
    """Without halves of surrogate pairs, which UTF-8 cannot hold.

    They come from replies that were cut off, and from file names in another encoding.
    """
    return text if text.isascii() else text.encode(errors="replace").decode()


def printable(line: str) -> str:
    """A file's or a model's text must not steer the terminal."""
    return "".join(character if character.isprintable() else " " for character in line)
