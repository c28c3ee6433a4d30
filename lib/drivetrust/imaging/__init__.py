"""Decoding, corruptions and defences."""

__all__ = ()
