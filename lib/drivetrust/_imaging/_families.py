"""The families of built-in conditions: each one's formula, its range of levels and its names."""

import difflib
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from operator import mul
from typing import Literal

from drivetrust._condition_names import LEVEL
from drivetrust._errors import UserError
from drivetrust._imaging import _binding, _formulas, _light, _precipitation, _rig
from drivetrust._imaging._recipes import Pixels

CLEAN = "clean"
PAPER_CONDITIONS = (
    *("noise_10", "noise_30", "noise_50", "noise_70"),
    *("dark", "bright", "fog_light", "fog_heavy"),
)
FURTHER_CONDITIONS = (
    *("rain", "snow", "motion_blur", "soiled_lens"),
    *("compression", "frozen_frame", "lost_camera"),
)
DEFENCES = ("bilateral", "gaussian_3", "gaussian_5", "jpeg_75", "median_3", "median_5")
_PHYSICAL = ("visibility_80", "low_light_3", "pitch_2", "yaw_2", "roll_2", "delay_0.2")

Randomness = Literal["none", "frame", "camera", "scene", "scene and camera"]
"""What gets a seed of its own."""


@dataclass(frozen=True)
class Family:
    formula: Callable[..., Pixels]
    level: str
    allows: Callable[[float], bool]
    randomness: Randomness = "none"
    bind: _binding.Binding | None = None
    partly: Callable[[float, float], float] = mul
    """From a level and a share, the level that lies this share of the way from clean to it."""


def _turn(axis: str) -> Family:
    return Family(
        partial(_rig.turned, axis=axis),
        "degrees from -30 to 30",
        lambda degrees: abs(degrees) <= 30,
        bind=partial(_binding.with_turn, axis=axis),
    )


def _odd_width(width: float, share: float) -> float:
    return 3 + 2 * round(share * (width - 3) / 2)


_SHARE = ("a strength from 0 to 1", lambda level: 0 <= level <= 1)
_DEVIATION = ("a deviation from 0 to 1000", lambda level: 0 <= level <= 1000)
_WINDOW = ("an odd width from 3 to 31", lambda level: level in range(3, 32, 2))
FAMILIES = {
    "noise": Family(_formulas.noise, *_DEVIATION, "frame"),
    "wrapped_noise": Family(_formulas.wrapped_noise, *_DEVIATION, "frame"),
    "brightness": Family(
        _formulas.brightness,
        "a gain from 0 to 255",
        lambda gain: 0 <= gain <= 255,
        partly=lambda gain, share: 1 + share * (gain - 1),
    ),
    "fog": Family(_formulas.fog, *_SHARE),
    "rain": Family(_formulas.rain, *_SHARE, "frame"),
    "snow": Family(_formulas.snow, *_SHARE, "frame"),
    # Mud stays where it is from one frame to the next.
    "soiled_lens": Family(_formulas.soiled_lens, *_SHARE, "camera"),
    "motion_blur": Family(_formulas.motion_blur, *_SHARE),
    "jpeg": Family(
        _formulas.jpeg,
        "a whole quality from 1 to 100",
        lambda q: q in range(1, 101),
        partly=lambda quality, share: round(100 + share * (quality - 100)),
    ),
    "gaussian": Family(_formulas.gaussian, *_WINDOW, partly=_odd_width),
    "median": Family(_formulas.median, *_WINDOW, partly=_odd_width),
    "bilateral": Family(_formulas.bilateral, *_WINDOW, partly=_odd_width),
    "visibility": Family(
        _light.visibility,
        "metres from 0.1 to 1e9",
        lambda metres: 0.1 <= metres <= 1e9,
        bind=_binding.with_depth,
        # It is the fog's density that grows steadily.
        partly=lambda metres, share: min(metres / share, 1e9),
    ),
    "low_light": Family(
        _light.low_light, "stops from 0 to 20", lambda stops: 0 <= stops <= 20, "frame"
    ),
    "glare": Family(_light.glare, *_SHARE, "scene", _binding.with_camera),
    "pitch": _turn("pitch"),
    "yaw": _turn("yaw"),
    "roll": _turn("roll"),
    "delay": Family(
        _rig.delayed,
        "seconds from 0 to 60",
        lambda seconds: 0 <= seconds <= 60,
        bind=_binding.with_earlier_frame,
    ),
    "moving_rain": Family(
        _precipitation.moving_rain, *_SHARE, "scene and camera", _binding.with_time
    ),
    "moving_snow": Family(
        _precipitation.moving_snow, *_SHARE, "scene and camera", _binding.with_time
    ),
}
_NAMED: dict[str, tuple[str, float]] = {
    "dark": ("brightness", 0.4),
    "bright": ("brightness", 1.6),
    "blackout": ("brightness", 0),
    "fog_light": ("fog", 0.3),
    "fog_heavy": ("fog", 0.7),
    "rain": ("rain", 0.5),
    "snow": ("snow", 0.5),
    "soiled_lens": ("soiled_lens", 0.3),
    "motion_blur": ("motion_blur", 0.03),
    "glare": ("glare", 0.5),
    "moving_rain": ("moving_rain", 0.5),
    "moving_snow": ("moving_snow", 0.5),
    "compression": ("jpeg", 10),
    "bilateral": ("bilateral", 9),
    "autotrust_noise": ("noise", 6**0.5),
    "autotrust_noise_wrapped": ("wrapped_noise", 6**0.5),
}


def family_and_level(name: str) -> tuple[str, float]:
    family, level = _NAMED.get(name) or _split(name)
    if not FAMILIES[family].allows(level):
        raise UserError(
            f"The condition {name} is out of range: {family} takes {FAMILIES[family].level}."
        )
    return family, float(level)


def _split(name: str) -> tuple[str, float]:
    family, _, level = name.rpartition("_")
    has_level = re.fullmatch(LEVEL, level)
    if family in FAMILIES and has_level:
        return family, float(level)
    known = [*PAPER_CONDITIONS, *FURTHER_CONDITIONS, *DEFENCES, *_NAMED, *_PHYSICAL, CLEAN]
    levelled = [f"{other}_{level}" for other in FAMILIES] if has_level else []
    close = difflib.get_close_matches(name.lower(), known + levelled, n=1)
    remedy = (
        f"did you mean {close[0]}?"
        if close
        else f"use one of {', '.join(dict.fromkeys(known))}, or a level such as noise_20."
    )
    raise UserError(f"There is no condition {name!r}; {remedy}")
