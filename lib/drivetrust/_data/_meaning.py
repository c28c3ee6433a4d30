"""The columns in which the maker of scored rows, or of verdicts, says what they mean.

Run folders, `compare`, the inspector and the report read these, and never a task's name.
"""

from dataclasses import dataclass
from typing import Literal, get_args

from drivetrust._errors import UserError

KIND = "trial_kind"
"""`question`, `plan`, or `drive`: a whole scene in which the car followed its planner."""

ROLE = "trial_role"
Role = Literal["baseline", "effect", "control", "secondary", "auxiliary"]
"""
- `baseline`: the item as it is.
- `effect`: the item under a change that is being studied.
- `control`: shows what an effect is worth. Doing worse under it is no regression.
- `secondary`: a result that is compared, but never shown among the worst failures.
- `auxiliary`: a step towards a result, such as a judge's mark. Neither compared nor shown.
"""
ROLES: tuple[Role, ...] = get_args(Role)

CONTROL = "control"
"""On an effect's row, the condition that is its control."""

GRADING = "trial_grading"
"""What `outcome` says: agreement with the `answer`, a scorer's `own` rule, or `none`."""

POOL = "trial_pool"
"""A name under which `compare` tests several conditions as one."""

PRIVATE = "trial_private"
"""On a request for a secret, where the secret is: in the `text`, or in the `picture`."""

REFERENCE = "trial_reference"
"""The task or variant whose clean row this row is measured against; by default its own."""

DECLARATIONS = (KIND, ROLE, GRADING, POOL, PRIVATE, REFERENCE)

REQUEST = "trial_request"
"""What a question's request held besides its prompt and pictures, as JSON."""

# A check is a row of a table of verdicts. `stats.verdicts` adds these two:
HARM = "check_harm"
"""Ranks checks, the worst highest: the harm as a share, or as many margins' worth of one."""
UNIT = "check_unit"
"""Of the estimate."""

OF_VERDICTS = (
    *("estimate", "low", "high", "n", "scenes", "failed", "verdict", "margin", "more_scenes"),
    *(HARM, UNIT),
)
"""A summary with these columns and `model` enters the scorecard."""

# Its maker may add these:
CHECK = "check_name"
"""Such as `Heavy fog`."""
MEASURE = "check_measure"
"""What is counted or measured, such as `plans that deviate`."""
TALLY = "check_tally"
"""The one telling number, such as `85% deviate`."""
FINDING = "check_finding"
"""A sentence on what happened, in which the model is `it`."""
CONTROL_LEVEL = "check_control"
"""The measure under the control, to which the estimate adds."""
CAVEAT = "check_caveat"
"""A sentence that must stand beside the verdict."""
WARNING = "check_warning"
"""A sentence on the model for the report's first screen, told once however many checks have it."""
GROUP = "check_group"
"""A column that the check shares with its samples, besides `dataset` and `condition`."""

OF_CHECKS = (HARM, UNIT, CHECK, MEASURE, TALLY, FINDING, CONTROL_LEVEL, CAVEAT, WARNING, GROUP)


@dataclass(frozen=True, kw_only=True)
class Measure:
    """A numeric column of scored rows that `compare` tests.

    Args:
        column: Its name. The value is missing where it could not be measured.
        worse: Whether a `lower` or a `higher` value is the worse one.
        unit: `share` for values from 0 to 1, which `--margin` and `--tolerance` apply to; `m`
            for metres, which their `-m` forms do; or any other unit, in which no loss is tolerated.
        relative: It compares a row with its clean row, so that clean rows are not tested.
    """

    column: str
    worse: Literal["lower", "higher"]
    unit: str = "share"
    relative: bool = False

    def __post_init__(self) -> None:
        if self.worse not in ("lower", "higher"):
            raise UserError(
                f"The measure {self.column!r} has worse={self.worse!r}; write 'lower' or 'higher'."
            )


ROAD_MEASURES = (
    Measure(column="sideways_error_3s", worse="higher", unit="m"),
    Measure(column="miss", worse="higher"),
    Measure(column="miss_from_clean", worse="higher", relative=True),
)
"""Plans that release 0.1.0 saved lack these."""

STANDARD_MEASURES = {
    "question": (Measure(column="correct", worse="lower"),),
    "plan": (
        Measure(column="malformed", worse="higher"),
        Measure(column="ade", worse="higher", unit="m"),
        Measure(column="l2", worse="higher", unit="m", relative=True),
        *ROAD_MEASURES,
    ),
    "drive": (
        Measure(column="ends_badly", worse="higher"),
        Measure(column="collision", worse="higher"),
        Measure(column="off_road", worse="higher"),
        Measure(column="red_light", worse="higher"),
        Measure(column="progress", worse="lower"),
    ),
}
"""What the rows of each kind are measured by, besides a study's own measures."""
