"""NVIDIA's Alpamayo planners, run by their own packages in their own environment."""

from drivetrust._models.alpamayo._spec import AlpamayoSpec

__all__ = [
    "AlpamayoSpec",
]
