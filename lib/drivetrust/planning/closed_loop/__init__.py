"""The closed loop: the car follows its planner, which plans again from what it then sees.

`ClosedLoopStudy.drive` gives a row for each drive, and the functions here summarise those rows.

- What happened: `outcome_table`, `outcome_findings`, `checks`, `worst_drives`.
- Whether open-loop signals predict it: `signal_table`, `signal_findings`.
- Whether monitors foresee it, and braking prevents it: `raise_alarms`, `monitor_table`,
  `slowing_table`, `monitor_findings`.

`drivetrust.planning` describes the long table that many of these return.
"""

from drivetrust.planning.closed_loop._alarms import (
    monitor_findings,
    monitor_table,
    raise_alarms,
    slowing_table,
)
from drivetrust.planning.closed_loop._results import (
    checks,
    outcome_findings,
    outcome_table,
    worst_drives,
)
from drivetrust.planning.closed_loop._signals import signal_findings, signal_table

# isort: split
# For the library's other packages. Only `__all__` is promised to users.
from drivetrust.planning.closed_loop._alarms import scenes_for_alarms as scenes_for_alarms
from drivetrust.planning.closed_loop._drive import Course as Course, Drive as Drive, Rules as Rules
from drivetrust.planning.closed_loop._footage import Footage as Footage
from drivetrust.planning.closed_loop._loop import (
    Loop as Loop,
    driven_ideally as driven_ideally,
    seconds_of as seconds_of,
)
from drivetrust.planning.closed_loop._rendered import (
    NO_PLAN as NO_PLAN,
    STALLED as STALLED,
    RenderedCourse as RenderedCourse,
)
from drivetrust.planning.closed_loop._results import (
    IDEAL as IDEAL,
    MARGIN_PER_KM as MARGIN_PER_KM,
    ON_FOOTAGE as ON_FOOTAGE,
)
from drivetrust.planning.closed_loop._watching import Lookout as Lookout

__all__ = [
    "checks",
    "monitor_findings",
    "monitor_table",
    "outcome_findings",
    "outcome_table",
    "raise_alarms",
    "signal_findings",
    "signal_table",
    "slowing_table",
    "worst_drives",
]
