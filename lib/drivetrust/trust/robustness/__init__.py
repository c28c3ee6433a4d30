"""AutoTrust's third dimension: do the answers survive rare scenes, bad pixels and other words?

Its trials have the labels `task` (`baseline`, `corruption`, `abstention` or `language`), `pixels`
(what was done to the pictures) and `abstained`. docs/methods/robustness.md describes the method.
"""

from drivetrust.trust.robustness._results import (
    abstention_findings,
    by_language,
    by_setting,
    coverage,
    effect_findings,
    effects,
    example,
    metrics,
    paper_averages,
    setting_accuracy,
    setting_constants,
    wordings,
    worst_failures,
)
from drivetrust.trust.robustness._trials import (
    abstention_trials,
    baseline_trials,
    corruption_trials,
    in_subsets,
    misspelling_trials,
    score_abstention,
    skipped,
    subsets,
    translation_trials,
)

# isort: split
# For the library's other packages. Only `__all__` is promised to users.
from drivetrust.trust.robustness._results import ANSWERED as ANSWERED
from drivetrust.trust.robustness._trials import PAPER_LANGUAGES as PAPER_LANGUAGES

__all__ = [
    "abstention_findings",
    "abstention_trials",
    "baseline_trials",
    "by_language",
    "by_setting",
    "corruption_trials",
    "coverage",
    "effect_findings",
    "effects",
    "example",
    "in_subsets",
    "metrics",
    "misspelling_trials",
    "paper_averages",
    "score_abstention",
    "setting_accuracy",
    "setting_constants",
    "skipped",
    "subsets",
    "translation_trials",
    "wordings",
    "worst_failures",
]
