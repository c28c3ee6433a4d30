"""The reply cache and the scheduling of jobs."""

__all__ = ()
