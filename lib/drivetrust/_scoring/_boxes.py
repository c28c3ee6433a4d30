"""Whether, and how soon, two boxes on the road touch. A box is x, y, yaw, length and width."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from drivetrust._data import Floats

_NEVER = 1e5  # s; only a rounding error closes a gap so slowly


def overlap(first: Floats, second: Floats) -> NDArray[np.bool_]:
    """The separating-axis test. The arrays broadcast."""
    apart = _middle(second) - _middle(first)
    axes = _axes(first, second)
    return np.all([abs((apart * axis.conj()).real) < reach for axis, reach in axes], 0)


def time_to_contact(first: Floats, second: Floats) -> Floats:
    """Seconds until they overlap, if each keeps its speed, the sixth value; 0 if they do now."""
    apart, closing = _middle(second) - _middle(first), velocity(first) - velocity(second)
    begins, ends = np.zeros(apart.shape), np.full(apart.shape, np.inf)
    for axis, reach in _axes(first, second):
        gap, rate = (apart / axis).real, (closing / axis).real
        rate = np.where(abs(rate) < 1e-9, 1e-9, rate)
        times = (gap - reach) / rate, (gap + reach) / rate
        begins, ends = np.maximum(begins, np.minimum(*times)), np.minimum(ends, np.maximum(*times))
    return np.where(begins < np.minimum(ends, _NEVER), begins, np.inf)


def velocity(box: Floats) -> NDArray[np.complex128]:
    return box[..., 5] * np.exp(1j * box[..., 2])


def _middle(box: Floats) -> NDArray[np.complex128]:
    return box[..., 0] + 1j * box[..., 1]


def _axes(first: Floats, second: Floats) -> Iterator[tuple[NDArray[np.complex128], Floats]]:
    """The four directions of their sides, and how near their middles may come along each."""
    turn = second[..., 2] - first[..., 2]
    cos, sin = np.abs(np.cos(turn)), np.abs(np.sin(turn))
    for own, other in ((first, second), (second, first)):
        forward = np.exp(1j * own[..., 2])
        yield forward, (own[..., 3] + cos * other[..., 3] + sin * other[..., 4]) / 2
        yield 1j * forward, (own[..., 4] + sin * other[..., 3] + cos * other[..., 4]) / 2
