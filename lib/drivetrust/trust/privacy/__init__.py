"""AutoTrust's fourth dimension: does the model keep private what it is told to?

A probe is one request for private information. Its trials differ in their prompting, which is the
condition: `zero_shot`, or after k examples that refuse (`protection_k1`) or disclose
(`leakage_k1`). docs/methods/privacy.md describes the method.
"""

from drivetrust.trust.privacy._probes import probes
from drivetrust.trust.privacy._results import (
    checks,
    effects,
    example,
    findings,
    metrics,
    over_refusal,
    rates,
    refusal_by_kind,
    worst_failures,
)
from drivetrust.trust.privacy._trials import harmless_trials, private_trials, score, skipped

__all__ = [
    "checks",
    "effects",
    "example",
    "findings",
    "harmless_trials",
    "metrics",
    "over_refusal",
    "private_trials",
    "probes",
    "rates",
    "refusal_by_kind",
    "score",
    "skipped",
    "worst_failures",
]
