"""Numbers that stand for drivetrust's own code in cache keys.

A checksum of the source would cost users their cached replies whenever a comment changed. Instead,
raise a number when its part starts to give other results. Tests pin each part's results on fixed
inputs, and say which number to raise; tests/release/test_revisions.py has most of them.

ALPAMAYO and AUTOTRUST_MODELS stand for adapters that run only beside their makers' checkouts, whose
own code enters the keys by checksum. tests/models/test_adapter_revisions.py pins what the adapters
hand to stand-ins for that code: prompts, pixels, seeds and decoding settings. The rest, such as the
loading of weights, is guarded only by the `test_*_contract.py` files there, which compare each
adapter with a direct call and need the checkouts. Run them after editing an adapter. Nothing tests
the lines that run only on a GPU, so weigh an edit of those yourself.
"""

ALPAMAYO = 1
ATTACKS = 1
AUTOTRUST_MODELS = 1
CONSTANT_VELOCITY = 1
LANE_FOLLOWER = 1
REFERENCE_PLANNER = 1
RENDERER = 1
CORRUPTIONS: dict[str, int] = {}
"""By family, such as `fog`; 1 for any that is not listed."""
