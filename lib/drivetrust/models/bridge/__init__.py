"""Models that run in another Python environment."""

__all__ = ()
