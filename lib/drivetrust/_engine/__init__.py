"""Runs jobs on models: the reply cache, scheduling and Ray.

What a job and a model must offer is stated in `drivetrust._models`, as `Job` and `ModelSpec`.
"""

from drivetrust._engine._cache import ReplyCache, kept_file, prune, repair, size_of, usage
from drivetrust._engine._engine import Engine, same_model
from drivetrust._engine._pool import MISSING
from drivetrust._engine._progress import IN_FLIGHT, in_kernel, tell, tell_progress
from drivetrust._engine._watch import last_in_flight

__all__ = [
    "IN_FLIGHT",
    "MISSING",
    "Engine",
    "ReplyCache",
    "in_kernel",
    "kept_file",
    "last_in_flight",
    "prune",
    "repair",
    "same_model",
    "size_of",
    "tell",
    "tell_progress",
    "usage",
]
