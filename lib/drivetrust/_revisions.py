"""Numbers that stand for drivetrust's own code in cache keys.

A checksum of the source would cost users their cached replies whenever a comment changed. Raise a
number when its part starts to give other results; a test asks for that decision after each edit.
"""

ALPAMAYO = 1
ATTACKS = 1
AUTOTRUST_MODELS = 1
CONSTANT_VELOCITY = 1
REFERENCE_PLANNER = 1
RENDERER = 1
CORRUPTIONS: dict[str, int] = {}
"""By family, such as `fog`; 1 for any that is not listed."""
