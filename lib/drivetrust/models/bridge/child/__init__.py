"""What runs in the other environment: Python 3.8 or later, and no import from drivetrust."""

__all__ = ()
