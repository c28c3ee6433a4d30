"""The keys of each notebook: their types, defaults and limits."""

__all__ = ()
