"""Motion as pairs of speed (m/s) and curvature (1/m, positive to the left), and as text."""

import re

import numpy as np

from drivetrust._data import EgoHistory, Floats

HISTORY_STEP = 0.5
_STANDSTILL = 0.1  # Metres in a step, under which a change of heading is noise.

_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?"
_SPEED = rf"""(?:["']?(?:speed|v)["']?\s*[:=]?\s*)?({_NUMBER})\s*(?:m/s)?"""
_CURVATURE = rf"""(?:["']?(?:curvature|[ckκ])["']?\s*[:=]?\s*)?({_NUMBER})\s*(?:1?/m)?"""
_PAIR = rf"[\[({{]\s*{_SPEED}\s*[,;]\s*{_CURVATURE}\s*[\])}}]"
_BRACKETED = re.compile(_PAIR)
_ONE_A_LINE = re.compile(rf"^(?:\d+[.):] |- )?{_SPEED}\s*[,;]\s*{_CURVATURE} ?$", re.MULTILINE)


def history_pairs(history: EgoHistory) -> Floats:
    """One pair for each half second of the history, oldest first, rounded as it is written."""
    steps = max(int(round(-history.times[0] / HISTORY_STEP, 6)), 1)
    times = np.maximum(np.arange(-steps, 1) * HISTORY_STEP, history.times[0])
    yaws = np.unwrap(np.arctan2(history.rotations[:, 1, 0], history.rotations[:, 0, 0]))
    x, y, yaw = (np.interp(times, history.times, v) for v in (*history.positions.T[:2], yaws))
    distance = np.hypot(np.diff(x), np.diff(y))
    forward = np.diff(x) * np.cos(yaw[1:]) + np.diff(y) * np.sin(yaw[1:])
    travelled = np.copysign(distance, forward)
    moving = distance > _STANDSTILL
    curvature = np.divide(np.diff(yaw), travelled, out=np.zeros(steps), where=moving)
    return np.column_stack([(travelled / np.diff(times)).round(1), curvature.round(3)]) + 0.0


def write_pairs(pairs: Floats) -> str:
    return ", ".join(f"[{speed:.1f}, {curvature:.3f}]" for speed, curvature in pairs)


def read_pairs(text: str, wanted: int) -> Floats:
    """The last list of at least `wanted` pairs, since a reply may quote the history first.

    Failing that, all the pairs in the reply's longest list, which are then too few.
    """
    text = re.sub(r"[^\S\n]+", " ", re.sub("[*`]", "", text.lower().replace("−", "-")))
    matches = list(_BRACKETED.finditer(text)) or list(_ONE_A_LINE.finditer(text))
    lists: list[list[tuple[str, ...]]] = []
    end = 0
    for match in matches:
        between = re.sub(r"\b(?:and|step|pair|time|seconds?)\b", "", text[end : match.start()])
        if not lists or re.search("[a-z]{3}", between):
            lists.append([])
        lists[-1].append(match.groups())
        end = match.end()
    long_enough = [pairs for pairs in lists if len(pairs) >= wanted]
    chosen = long_enough[-1] if long_enough else max(lists, key=len, default=[])
    return np.array(chosen, dtype=float).reshape(-1, 2)


def is_copy(pairs: Floats, history: Floats) -> bool:
    """Whether every planned pair is one that the prompt gave."""
    return len(pairs) > 0 and set(map(tuple, pairs)) <= set(map(tuple, history))


def integrate(pairs: Floats, step: float, times: Floats) -> Floats:
    """Where exact arcs lead at `times`, when each pair is held for `step` seconds."""
    held = np.clip(times[:, None] - step * np.arange(len(pairs)), 0, step)
    distance = held * pairs[:, 0]
    turn = distance * pairs[:, 1]
    chord = distance * np.sinc(turn / (2 * np.pi))
    direction = np.cumsum(turn, axis=1) - turn / 2
    return np.column_stack([(chord * np.cos(direction)).sum(1), (chord * np.sin(direction)).sum(1)])
