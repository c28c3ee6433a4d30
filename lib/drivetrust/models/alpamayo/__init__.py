"""NVIDIA's Alpamayo planners, run by their own packages in their own environment."""

__all__ = ()
