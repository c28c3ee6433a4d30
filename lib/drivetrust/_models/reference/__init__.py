"""The reference planner and the history-only network: small planners trained on rendered clips.

Importing this imports torch.
"""

from drivetrust._models.reference._planners import (
    HistoryPlanner,
    ReferencePlanner,
    load_history_planner,
    load_reference_planner,
)
from drivetrust._models.reference._training import (
    render_examples,
    train_history_planner,
    train_reference_planner,
)

__all__ = [
    "HistoryPlanner",
    "ReferencePlanner",
    "load_history_planner",
    "load_reference_planner",
    "render_examples",
    "train_history_planner",
    "train_reference_planner",
]
