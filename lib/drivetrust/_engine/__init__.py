"""Runs jobs on models: the reply cache, scheduling and Ray.

What a job and a model must offer is stated in `drivetrust._models`, as `Job` and `ModelSpec`.
"""

from drivetrust._engine._cache import ReplyCache, prune, repair, size_of, usage
from drivetrust._engine._engine import Engine
from drivetrust._engine._progress import tell
from drivetrust._engine._workers import MISSING

__all__ = ["MISSING", "Engine", "ReplyCache", "prune", "repair", "size_of", "tell", "usage"]
