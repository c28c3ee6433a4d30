"""Users' names as the inspector shows them: in order, told apart, and unable to turn text round."""

import operator
import re
from collections import Counter
from collections.abc import Iterable
from itertools import takewhile

from drivetrust._imaging import CLEAN

_DIRECTION_CONTROLS = re.compile("[\u202a-\u202e\u2066-\u2069]")
_NUMBER = re.compile(r"([0-9]+(?:\.[0-9]+)?)")


def inert(text: str) -> str:
    """With the characters spelt out that would change the direction of whatever follows them."""
    return _DIRECTION_CONTROLS.sub(lambda found: f"[U+{ord(found[0]):X}]", text)


def in_natural_order(names: Iterable[str]) -> list[str]:
    """Clean first, and `noise_30` before `noise_100`."""

    def key(name: str) -> tuple[bool, list[float | str]]:
        parts = enumerate(_NUMBER.split(name.casefold()))
        return name != CLEAN, [float(part) if place % 2 else part for place, part in parts]

    return sorted(names, key=key)


def short_names(names: Iterable[str], width: int) -> dict[str, str]:
    """Each name in about `width` characters: the part in which it departs from its nearest."""
    names, short = list(names), {}
    for name in names:
        alike = (map(operator.eq, name, other) for other in names if other != name)
        shared = max((sum(takewhile(bool, each)) for each in alike), default=0)
        start = max(min(shared - width // 2, len(name) - width), 0)
        end = start + width
        short[name] = inert("…" * (start > 0) + name[start:end] + "…" * (end < len(name)))
    counts = Counter(short.values())
    return {
        name: text if counts[text] == 1 else f"{number}: {text}"
        for number, (name, text) in enumerate(short.items(), 1)
    }
