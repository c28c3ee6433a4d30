"""Users' and models' text on its way to a file or a terminal."""

import re

MOST_SHOWN = 4_000
"""The characters of one text that a page or a message shows. A run's tables keep them all."""
_DIRECTION_OVERRIDES = re.compile("[\u202a-\u202e\u2066-\u2069]")


def storable(text: str) -> str:
    """Without halves of surrogate pairs, which UTF-8 cannot hold.

    They come from replies that were cut off, and from file names in another encoding.
    """
    return text if text.isascii() else text.encode(errors="replace").decode()


def printable(line: str) -> str:
    """A file's or a model's text must not steer the terminal."""
    return "".join(character if character.isprintable() else " " for character in line)


def without_overrides(text: str) -> str:
    """Without the invisible marks, such as U+202E, that turn round whatever follows them."""
    return _DIRECTION_OVERRIDES.sub("", text)


def inert(text: str) -> str:
    """With those marks spelt out, for a reader who must see exactly what a text holds."""
    return _DIRECTION_OVERRIDES.sub(lambda found: f"[U+{ord(found[0]):X}]", text)


def excerpt(text: str, most: int = MOST_SHOWN) -> str:
    """A long text's start and end, where a reply's answer often is, with `most` characters."""
    if len(text) <= most:
        return text
    return f"{text[: most // 2]} {left_out(len(text) - most)} {text[most // 2 - most :]}"


def left_out(count: int) -> str:
    return f"[… {count:,} character{'s' * (count > 1)} left out …]" if count > 0 else ""
