"""Conditions as ladders of levels, from mild to severe, each in its own unit."""

import inspect
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from drivetrust._condition_names import level_text, part_names
from drivetrust._errors import UserError
from drivetrust._imaging import Condition, as_condition, combined
from drivetrust._schema import suggestion

_COARSE_STEPS, _FINE_STEPS = 10, 5  # The fine ones divide a coarse one.
_CLEAR_AIR = 1000.0  # m; beyond it meteorologists speak of mist, not fog
_FINE_STEPS_OF_FOG, _FINE_RATIO = 6, 1.08


@dataclass(frozen=True)
class _Scale:
    end: float
    wording: str
    """A level in words, with {} for its number."""
    unit: str = ""
    clean: float = 0.0


# In the order in which light meets them, which is the order in which a pair is applied.
_SCALES = {
    "delay": _Scale(1, "{} s of delay", "s"),
    "visibility": _Scale(10, "{} m of visibility", "m", np.inf),
    "fog": _Scale(1, "fog of strength {}"),
    "rain": _Scale(1, "rain of strength {}"),
    "snow": _Scale(1, "snow of strength {}"),
    "moving_rain": _Scale(1, "moving rain of strength {}"),
    "moving_snow": _Scale(1, "moving snow of strength {}"),
    "glare": _Scale(1, "glare of strength {}"),
    "pitch": _Scale(10, "{}° of pitch", "°"),
    "yaw": _Scale(10, "{}° of yaw", "°"),
    "roll": _Scale(10, "{}° of roll", "°"),
    "soiled_lens": _Scale(1, "a share of {} of the lens soiled"),
    "motion_blur": _Scale(0.1, "a blur over {} of the width"),
    "brightness": _Scale(0, "{} times the brightness", clean=1),
    "low_light": _Scale(10, "{} stops less light", "stops"),
    "noise": _Scale(100, "noise of {} grey levels", "grey levels"),
}
_SIGNED = ("pitch", "yaw", "roll")


@dataclass(frozen=True)
class Sweep:
    """One condition at rising severity, perhaps with others held at one level."""

    family: str
    scale: _Scale
    function: Callable[..., Any] | None = None
    """A user's `f(image, rng, severity)`."""
    held: tuple[Condition, ...] = ()

    def __str__(self) -> str:
        return "+".join([f"{self.family}_{self.scale.end:g}", *(one.name for one in self.held)])

    @property
    def name(self) -> str:
        """Such as `visibility`, `negative pitch` or `visibility with 3 stops less light`."""
        name = self.family.replace("_", " ")
        if self.family == "brightness" and self.scale.end < 1:
            name = "darkness"
        return _singular(f"{'negative ' * (self.scale.end < 0)}{name}{self._with_held}")

    @property
    def is_logarithmic(self) -> bool:
        return np.isinf(self.scale.clean)

    @property
    def toward(self) -> str:
        return "down to" if self.scale.end < self.scale.clean else "up to"

    @cached_property
    def levels(self) -> tuple[float, ...]:
        clean, end = self.scale.clean, self.scale.end
        if not self.is_logarithmic:
            exact = np.linspace(clean, end, _COARSE_STEPS * _FINE_STEPS + 1)[1:-1]
            return *dict.fromkeys(float(f"{level:.3g}") for level in exact), end
        start = max(_CLEAR_AIR, 4 * end)
        steps = round(np.log(start / end) / np.log(_FINE_RATIO) / _FINE_STEPS_OF_FOG)
        exact = np.geomspace(start, end, steps * _FINE_STEPS_OF_FOG + 1)[:-1]
        # Two digits are too coarse for a number that starts with 1.
        return *(float(f"{x:.{2 + f'{x:e}'.startswith('1')}g}") for x in exact), end

    @property
    def coarse(self) -> range:
        """The indices of the levels that are always tried. They end with the last."""
        step = _FINE_STEPS_OF_FOG if self.is_logarithmic else _FINE_STEPS
        return range((len(self.levels) - 1) % step, len(self.levels), step)

    @cached_property
    def conditions(self) -> tuple[Condition, ...]:
        own = (
            partial(self.function, severity=level)
            if self.function
            else f"{self.family}_{level_text(level)}"
            for level in self.levels
        )
        made = map(as_condition, own)
        return tuple(combined(one, *self.held) if self.held else one for one in made)

    def words(self, index: int) -> str:
        """Such as `120 m of visibility`."""
        return _singular(self.scale.wording.format(f"{self.levels[index]:g}") + self._with_held)

    def amount(self, index: int) -> str:
        """Such as `120 m`."""
        return _singular(f"{self.levels[index]:g} {self.scale.unit}").replace(" °", "°").strip()

    @property
    def order(self) -> int:
        return list(_SCALES).index(self.family) if not self.function else len(_SCALES)

    @property
    def _with_held(self) -> str:
        return "".join(f" with {_in_words(one)}" for one in self.held)


def _singular(text: str) -> str:
    return re.sub(r"(?<![\d.])1 stops", "1 stop", text)


def _in_words(condition: Condition) -> str:
    if condition.family not in _SCALES or condition.severity is None:
        return condition.name.replace("_", " ")
    return _SCALES[condition.family].wording.format(f"{condition.severity:g}")


def as_sweeps(entries: Iterable[Any]) -> list[Sweep]:
    """From names such as `visibility`, `visibility_80` or `visibility+low_light_3`, and functions.

    A level is where the sweep ends. Of several in one direction, the most severe counts.
    """
    found: dict[str, Sweep] = {}
    for sweep in (sweep for entry in entries for sweep in _sweeps(entry)):
        known = found.setdefault(sweep.name, sweep)
        if (sweep.scale.end < known.scale.end) == (sweep.toward == "down to"):
            found[sweep.name] = sweep
    return list(found.values())


def _sweeps(entry: Any) -> list[Sweep]:
    if isinstance(entry, Sweep):
        return [entry]
    if callable(entry):
        return [_own(entry)]
    if isinstance(entry, Condition) and (function := entry.parts[0].own):
        return [replace(_own(function), held=entry.parts[1:])]
    name, *others = part_names(str(getattr(entry, "name", entry)))
    held = tuple(map(as_condition, others))
    if name in _SCALES:
        return _both_ways(name, _SCALES[name].end, held)
    if not any(map(str.isdigit, name)) and name not in ("dark", "bright", "fog_light", "fog_heavy"):
        raise UserError(f"{name!r} has no levels to search; {suggestion(name, _SCALES)}")
    last = as_condition(name)
    if last.family not in _SCALES or last.severity is None:
        raise UserError(f"{name!r} has no levels to search; use one of {', '.join(_SCALES)}.")
    if last.severity == _SCALES[last.family].clean:
        raise UserError(f"{name!r} changes nothing; name the most severe level to search to.")
    return _both_ways(last.family, last.severity, held)


def _both_ways(family: str, end: float, held: tuple[Condition, ...]) -> list[Sweep]:
    """A camera can be off either way, unless a negative end names one."""
    ends = [end, -end] if family in _SIGNED and end > 0 else [end]
    return [Sweep(family, replace(_SCALES[family], end=each), held=held) for each in ends]


def _own(function: Callable[..., Any]) -> Sweep:
    named = getattr(function, "func", function)
    name = getattr(named, "__name__", type(named).__name__).strip("<>")
    severity = inspect.signature(function).parameters.get("severity")
    if severity is None:
        raise UserError(f"{name} has no levels to search; write it as f(image, rng, severity).")
    end = 1.0 if severity.default is severity.empty else severity.default
    if not isinstance(end, int | float) or not 0 < end < np.inf:
        raise UserError(f"The severity of {name} is searched from 0, so it cannot end at {end!r}.")
    return Sweep(name, _Scale(float(end), f"{name.replace('_', ' ')} of severity {{}}"), function)
