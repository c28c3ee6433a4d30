"""The reference planner and the history-only network: small planners trained on rendered clips."""

__all__ = ()
