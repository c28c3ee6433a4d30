"""What runs in the other environment: Python 3.8 or later, and no import from drivetrust."""

from . import _serve as serve, _wire as wire

__all__ = ["serve", "wire"]
