"""A name for all that decides how a figure looks, found without laying it out or drawing it."""

import hashlib
import io
import pickle
import sys
from functools import cache
from pathlib import Path
from types import FunctionType
from typing import Any

import matplotlib as mpl
from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.transforms import TransformNode

from drivetrust._hashing import digest, file_checksum

_PACKAGES = {"cycler", "drivetrust", "matplotlib", "mpl_toolkits", "numpy", "pandas", "seaborn"}


def figure_key(figure: Figure) -> str | None:
    """None for a figure that holds code of the user's, which could draw anything."""
    state = io.BytesIO()
    settings = {name: mpl.rcParams[name] for name in mpl.rcParams if name != "backend"}
    try:
        _Describer(state).dump(figure)
    except Exception:  # A figure may hold any object, and each refuses in its own way.
        return None
    fonts = sorted({font.fname for font in font_manager.fontManager.ttflist})
    content = hashlib.sha256(state.getbuffer()).hexdigest()
    return digest(content, repr(settings), fonts, mpl.__version__, _rendering_code())


class _Describer(pickle.Pickler):
    """Pickles without what differs between two processes that make the same figure."""

    def persistent_id(self, value: Any) -> bytes | None:
        # Or else it would matter whether two equal strings are one object.
        return value.encode(errors="surrogatepass") if type(value) is str else None

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, TransformNode):
            # The parents are filed by their addresses, and only pass on news of a change.
            return object.__new__, (type(value),), {**vars(value), "_parents": None}
        if isinstance(value, type | FunctionType):
            package = value.__module__.partition(".")[0]
            if package not in _PACKAGES and package not in sys.stdlib_module_names:
                raise pickle.PicklingError(value)
        return NotImplemented


@cache
def _rendering_code() -> list[str]:
    return [file_checksum(file) for file in sorted(Path(__file__).parent.rglob("*.py"))]
