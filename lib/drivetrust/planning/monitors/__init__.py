"""Monitors that need no clean frame, a gated defence, causes, consequences and the envelope.

- Monitors: `sequence_steps`, `MonitorStudy.watch`, `with_events`, `raise_alarms`, `monitor_table`.
- A defence that is applied only when needed: `gated_defence`.
- Whether a corruption acts through the explanation: `causal_split`, `filler_table`.
- What a path would hit: `with_consequences`, `consequence_table`.
- How severe a corruption may get: `planner_envelope`, `answerer_envelope`, `envelope_limits`.

`drivetrust.planning` describes the long table that many of these return, and ADE and L2. A family
is a kind of corruption at all its levels, such as noise. The `*_findings` functions put tables into
sentences.
"""

from drivetrust.planning.monitors._alarms import raise_alarms, with_events
from drivetrust.planning.monitors._causes import causal_split, filler_table
from drivetrust.planning.monitors._consequences import (
    collision_checks,
    consequence_table,
    with_consequences,
)
from drivetrust.planning.monitors._envelope import (
    answerer_envelope,
    envelope_limits,
    planner_envelope,
)
from drivetrust.planning.monitors._findings import (
    cause_findings,
    consequence_findings,
    envelope_findings,
    gate_findings,
    headline_findings,
    monitor_findings,
    split_findings,
)
from drivetrust.planning.monitors._gate import gated_defence
from drivetrust.planning.monitors._results import (
    leading_monitors,
    monitor_breakdown,
    monitor_curves,
    monitor_summary,
    monitor_table,
    worst_misses,
)
from drivetrust.planning.monitors._rules import Moment, rule_monitors
from drivetrust.planning.monitors._sequences import sequence_steps

# isort: split
# For the library's other packages. Only `__all__` is promised to users.
from drivetrust.planning.monitors._alarms import (
    BASELINE as BASELINE,
    COMBINED as COMBINED,
    HELD_OUT as HELD_OUT,
    NOT_TEMPORAL as NOT_TEMPORAL,
    PAIRED as PAIRED,
    SURROGATE as SURROGATE,
    image_monitor as image_monitor,
)
from drivetrust.planning.monitors._causes import forced_trials as forced_trials
from drivetrust.planning.monitors._consequences import CONSEQUENCES as CONSEQUENCES
from drivetrust.planning.monitors._envelope import (
    CAVEAT as CAVEAT,
    EXCEEDS as EXCEEDS,
    HOLDS as HOLDS,
    HOLDS_ALONE as HOLDS_ALONE,
    UNPROVEN as UNPROVEN,
    Requirement as Requirement,
)
from drivetrust.planning.monitors._rules import Monitor as Monitor
from drivetrust.planning.monitors._sequences import (
    ClipSequence as ClipSequence,
    Splits as Splits,
    Step as Step,
    find_sequences as find_sequences,
    split_scenes as split_scenes,
)
from drivetrust.planning.monitors._watching import (
    SCORE as SCORE,
    Watcher as Watcher,
    watch as watch,
)

__all__ = [
    "Moment",
    "answerer_envelope",
    "causal_split",
    "cause_findings",
    "collision_checks",
    "consequence_findings",
    "consequence_table",
    "envelope_findings",
    "envelope_limits",
    "filler_table",
    "gate_findings",
    "gated_defence",
    "headline_findings",
    "leading_monitors",
    "monitor_breakdown",
    "monitor_curves",
    "monitor_findings",
    "monitor_summary",
    "monitor_table",
    "planner_envelope",
    "raise_alarms",
    "rule_monitors",
    "sequence_steps",
    "split_findings",
    "with_consequences",
    "with_events",
    "worst_misses",
]
