"""The reply cache and the scheduling of jobs."""

from drivetrust._engine._cache import ReplyCache
from drivetrust._engine._engine import Engine
from drivetrust._engine._progress import tell
from drivetrust._engine._ray_start import MISSING
from drivetrust._engine._upkeep import prune, repair, size_of, usage

__all__ = ["MISSING", "Engine", "ReplyCache", "prune", "repair", "size_of", "tell", "usage"]
