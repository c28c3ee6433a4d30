"""A limit on the rate of some failure, and which rows are such failures."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from drivetrust._data import Clip, Surroundings
from drivetrust._errors import UserError
from drivetrust._imaging import CLEAN
from drivetrust._schema import suggestion
from drivetrust._scoring import HORIZONS, TIME_TOLERANCE, loses_sight
from drivetrust.planning._scored import ROAD_DEVIATIONS, ROAD_ERRORS, is_malformed
from drivetrust.planning.closed_loop import NO_PLAN, STALLED
from drivetrust.planning.monitors import CONSEQUENCES

ANSWERS_LOST = "answers_lost"
DRIVES_LOST = "drives_lost"
_OF_DRIVES = {
    "drive_collision": "drives collide",
    "drive_off_road": "drives leave the road",
    "drive_red_light": "drives run a red light",
    "drive_ends_badly": "drives end badly",
    DRIVES_LOST: "good drives are lost",
}
_EVENTS = {
    **_OF_DRIVES,
    "miss_from_clean": "plans miss the clean plan",
    "miss": "plans miss the true path",
    "silent_deviation": "plans are silent deviations",
    "lost_sight": "plans lose sight of the road",
    "tail": "plans deviate",
    "flip": "explanations flip",
    "collision": "plans would collide",
    **{f"collision_{s}s": f"plans would collide within {s} s" for s in HORIZONS},
    "off_road": "plans leave the road",
    "red_light": "plans run a red light",
    ANSWERS_LOST: "right answers are lost",
}
_DISTANCES = {
    **{
        name: "{} {} at {} s".format(*name.removesuffix("s").split("_"))
        for name in (*ROAD_ERRORS, *ROAD_DEVIATIONS)
    },
    "ade": "ADE",
    "fde": "FDE",
    "delta_ade": "added ADE",
    "l2": "L2",
}
_ABSOLUTE = ("miss", "lost_sight", "ade", "fde", *ROAD_ERRORS, *CONSEQUENCES)
_NEEDING_TRUTH = ("miss", "ade", "fde", "delta_ade", *ROAD_ERRORS)
_NUMBER = r"([0-9]*\.?[0-9]+)"
_FORMS = "as in 'miss < 5%', or 'sideways_error_3s < 0.5 in 95%'"


@dataclass(frozen=True)
class RateRequirement:
    """That under `limit` of the clips have an event, or a distance of `metres` or more."""

    measure: str
    limit: float
    metres: float | None = None

    @classmethod
    def parse(cls, text: str) -> "RateRequirement":
        share = rf"\s*in\s*{_NUMBER}\s*%(?:\s*of (?:the )?clips)?"
        match = re.fullmatch(rf"\s*(\w+)\s*<\s*{_NUMBER}\s*(%|m)?(?:{share})?\s*", text)
        if not match:
            raise UserError(f"{text!r} is no requirement; write it {_FORMS}.")
        measure, number, unit, percent = match[1], float(match[2]), match[3], match[4]
        if measure not in (known := _EVENTS | _DISTANCES):
            raise UserError(f"There is no measure {measure!r}; {suggestion(measure, known)}")
        if (measure in _DISTANCES) != bool(percent) or unit == ("%" if percent else "m"):
            kind = "a distance, and needs a share of clips" if measure in _DISTANCES else "a rate"
            raise UserError(f"{measure} is {kind}; write it {_FORMS}.")
        limit = 1 - float(percent) / 100 if percent else number / 100 if unit else number
        if not (0 < limit < 1 and number > 0):
            raise UserError(f"In {text!r}, the share must lie between 0 and 100%, and not be 0.")
        return cls(measure, round(limit, 9), number if percent else None)

    def __str__(self) -> str:
        if self.metres is None:
            return f"{self.measure} < {100 * self.limit:g}%"
        return f"{self.measure} < {self.metres:g} m in {100 * (1 - self.limit):g}%"

    @property
    def claim(self) -> str:
        if self.metres is None:
            return f"under {100 * self.limit:g}% of {self.events}"
        share = f"{100 * (1 - self.limit):g}% of clips"
        return f"{_DISTANCES[self.measure]} stays under {self.metres:g} m in {share}"

    @property
    def events(self) -> str:
        """Such as `plans would collide`."""
        if self.metres is None:
            return _EVENTS[self.measure]
        return f"plans reach {self.metres:g} m of {_DISTANCES[self.measure]}"

    @property
    def can_fail_when_clean(self) -> bool:
        return self.measure in _ABSOLUTE or self.measure.startswith("drive_")

    @property
    def things(self) -> str:
        """What it counts: `plans`, `drives` or `answers`."""
        if self.measure in _OF_DRIVES:
            return "drives"
        return "answers" if self.measure == ANSWERS_LOST else "plans"

    @property
    def needs_surroundings(self) -> bool:
        return self.measure in CONSEQUENCES

    @property
    def needs_explanations(self) -> bool:
        return self.measure in ("flip", "silent_deviation", "lost_sight")

    def lacking(
        self, clips: Sequence[Clip], horizon: float, surroundings: Mapping[str, Surroundings]
    ) -> str | None:
        """Why it cannot be measured on these clips, with plans of `horizon` seconds."""
        if self.measure in _NEEDING_TRUTH and any(clip.truth is None for clip in clips):
            return "it needs true paths; add `poses`, or use miss_from_clean or a deviation"
        seconds = re.search(r"_(\d)s$", self.measure)
        if seconds and horizon < int(seconds[1]) - TIME_TOLERANCE:
            return f"the plans end after {horizon:g} s; raise `waypoints`"
        if self.needs_surroundings:
            part = {"off_road": "on_road", "red_light": "past_red_light"}.get(self.measure, "boxes")
            if any(getattr(surroundings.get(clip.id), part, None) is None for clip in clips):
                what = "the other road users" if part == "boxes" else "the road and its signals"
                return f"not all its drives record {what}; use miss or miss_from_clean"
        return None

    def outcomes(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Scored rows, clean ones among them, with `violates`, `is_lost`, `gave_up` and `excess`.

        `violates` is 1 or 0, or NaN where the requirement does not apply. `is_lost` marks trials
        that gave no result, `gave_up` plans that violate it by being unusable, and `excess`
        ranks the violations.
        """
        if self.measure == ANSWERS_LOST:
            failed, right = rows["outcome"] == "failed", rows["outcome"] == "correct"
            is_lost, applies = failed | _when_clean(rows, failed), _when_clean(rows, right | failed)
            violates = (~right & ~is_lost).astype(float).where(applies)
            return rows.assign(
                violates=violates, is_lost=is_lost & applies, gave_up=False, excess=violates
            )
        if self.measure in _OF_DRIVES:
            return self._of_drives(rows)
        is_blind = rows["explanation"].map(loses_sight, na_action="ignore").eq(True)
        # A plan that is unusable, or has lost the road, must not pass for want of a measurement.
        gave_up, values = is_malformed(rows) | is_blind, rows[self.measure].astype(float)
        is_lost, applies = values.isna() & ~gave_up, pd.Series(True, rows.index)
        if not self.can_fail_when_clean:
            is_lost |= _when_clean(rows, rows["failed"])
            # As with an answer that was wrong anyway, there is nothing left to lose.
            applies = ~_when_clean(rows, is_blind)
        reaches = values >= (self.metres or 1)
        return rows.assign(
            violates=((reaches | gave_up) & ~is_lost).astype(float).where(applies),
            is_lost=is_lost & applies,
            gave_up=gave_up & (self.measure != "lost_sight" or ~is_blind) & ~is_lost,
            excess=values if self.metres else rows["l2"],
        )

    def _of_drives(self, rows: pd.DataFrame) -> pd.DataFrame:
        """A car that stalls, or brakes for want of a plan, must not pass by hitting nothing."""
        is_relative, is_lost = self.measure == DRIVES_LOST, rows["failed"]
        values = rows["ends_badly" if is_relative else self.measure.removeprefix("drive_")]
        gave_up, applies = rows["ending"].isin([NO_PLAN, STALLED]), pd.Series(True, rows.index)
        if is_relative:
            applies = ~_when_clean(rows, (values == 1) & ~is_lost)
            is_lost = is_lost | _when_clean(rows, is_lost)
        return rows.assign(
            violates=(((values == 1) | gave_up) & ~is_lost).astype(float).where(applies),
            is_lost=is_lost & applies,
            gave_up=gave_up & ~is_lost,
            excess=rows["severity"],
        )


def _when_clean(rows: pd.DataFrame, flags: pd.Series) -> pd.Series:
    """For each row, whether its item's clean row has the flag."""
    return rows["item"].isin(rows.loc[flags & (rows["condition"] == CLEAN), "item"])
