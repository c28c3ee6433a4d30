"""Where a model breaks: the level of each condition up to which a requirement on a rate holds.

`LimitStudy.searches` gives a search for each model and data set. Call its `explore` and then its
`confirm`, and give it to `search_pairs`. The other functions take a list of such searches. All
the claims about one model on one data set are right together with 95% confidence.
"""

from drivetrust.planning.limits._findings import evidence_findings, limit_findings
from drivetrust.planning.limits._pairs import search_pairs
from drivetrust.planning.limits._tables import (
    condition_table,
    level_table,
    pair_table,
    scenario_table,
    tried_rows,
)

# isort: split
# For the library's other packages. Only `__all__` is promised to users.
from drivetrust.planning.limits._requirement import (
    ANSWERS_LOST as ANSWERS_LOST,
    RateRequirement as RateRequirement,
)
from drivetrust.planning.limits._search import (
    CONFIRM as CONFIRM,
    FAILS_THERE as FAILS_THERE,
    HOLDS_THERE as HOLDS_THERE,
    SEARCH as SEARCH,
    Search as Search,
)
from drivetrust.planning.limits._sweeps import Sweep as Sweep, as_sweeps as as_sweeps

__all__ = [
    "condition_table",
    "evidence_findings",
    "level_table",
    "limit_findings",
    "pair_table",
    "scenario_table",
    "search_pairs",
    "tried_rows",
]
