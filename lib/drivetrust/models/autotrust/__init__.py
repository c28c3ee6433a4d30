"""The six models that AutoTrust evaluates, with its prompt templates and decoding."""

__all__ = ()
