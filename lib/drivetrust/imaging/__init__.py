"""Decoding, corruptions and defences."""
