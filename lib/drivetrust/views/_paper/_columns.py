"""What both formats need to know of a table's columns."""

import re
from collections.abc import Iterable

from drivetrust._stats import UNDEFINED

_NUMBER = re.compile(rf"[-+]?\d[\d,.]*(e[-+]\d+)?%?|{UNDEFINED}|")


def is_numeric(cells: Iterable[str]) -> bool:
    """Whether a column of texts holds only bare numbers, which are aligned on the right."""
    return all(map(_NUMBER.fullmatch, cells))
