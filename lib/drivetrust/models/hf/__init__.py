"""Answerers from transformers checkpoints. Only `_spec` may be imported without torch."""

__all__ = ()
