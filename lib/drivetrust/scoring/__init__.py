"""From raw replies to outcomes."""

__all__ = ()
