"""The grammar of conditions' names: levels, `A+B`, and `A_over_3s`."""

import re

import numpy as np

LEVEL = r"-?[0-9]*\.?[0-9]+(?:e[-+]?[0-9]+)?"
GRADUAL = re.compile(rf"(.+)_over_({LEVEL})s")


def part_names(name: str) -> list[str]:
    """The parts of `A+B`. The sign in a level such as `1e+03` parts nothing."""
    return [part.strip() for part in re.split(r"(?<![0-9]e)\+|\+(?![0-9])", name)]


def level_text(level: float) -> str:
    """Without an exponent or trailing zeros."""
    return np.format_float_positional(float(level), trim="-")


def level_of(text: str) -> float:
    """A whole number stays an int, since a user's function is named and keyed by its `repr`."""
    return int(text) if text.removeprefix("-").isdigit() else float(text)
