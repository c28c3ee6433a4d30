"""A small classical lane follower that keeps state, for footage of marked roads.

It looks at the road from above, picks out thin bright marks, and fits two parabolas to
them. It is written as a user's planner would be: a callable with `reset()`.
"""

import cv2
import numpy as np

from drivetrust._data import Floats, Observation, Seeds

_CELL = 0.1  # m, sideways
_AHEAD = np.arange(5, 30, 0.5)
_LEFT = np.arange(-8, 8, _CELL)
_HEADINGS = np.linspace(-0.2, 0.2, 21)  # Slopes.
_CURVATURES = np.linspace(-0.012, 0.012, 13)  # 1/m; the sharpest bend has a radius of 83 m.
_MARK_WIDTH = 7  # Cells. Anything wider is no paint.
_CONTRAST = 20  # Grey levels by which paint exceeds the road beside it.
_ISOLATION = 6  # How many times it exceeds the texture around it, which clutter does not.
_LEAST_PAINT = 4.0  # m of line
_MOST_SPREAD = 0.2  # Of the lines' slopes; as from a camera that is 4° off level.
_LANE_WIDTHS = (2.6, 4.4)
_STIFFNESS = 400  # The metres of paint that it takes to change the curvature by 1/m.
_SMOOTHING = 0.3  # The share of a new fit that is taken.
_PATIENCE = 10  # Calls without a fit before the lane is lost.
_MERGE = 25.0  # m over which the car returns to the middle of the lane


class LaneFollower:
    """Steers for the middle of its lane, at the car's present speed or else at `speed`."""

    def __init__(self, speed: float = 20.0) -> None:
        self.speed = speed
        self.reset()

    def reset(self) -> None:
        self.lane: Floats | None = None
        """The offset, heading and curvature of its middle; its width, and how that grows."""
        self.unseen = 0

    def __call__(self, observation: Observation, seeds: Seeds) -> tuple[str, Floats]:
        fit = self._fit(_paint(_from_above(observation)))
        self.unseen = 0 if fit is not None else self.unseen + 1
        # A middle that has jumped is another lane's.
        if fit is not None and self.lane is not None and abs(fit[0] - self.lane[0]) < 1.5:
            self.lane = self.lane + _SMOOTHING * (fit - self.lane)
        elif fit is not None or self.unseen > _PATIENCE:
            self.lane = fit
        x = self._speed(observation) * observation.future_times
        if self.lane is None:
            return "Lane lost, holding course", np.column_stack([x, np.zeros_like(x)])
        offset, heading, curvature = self.lane[:3]
        # Beyond what it has seen, the lane is taken to run straight on.
        seen = np.minimum(x, _AHEAD[-1])
        share = np.minimum(x / _MERGE, 1)
        y = (offset + heading * x) * share**2 * (3 - 2 * share) + curvature * seen * (x - seen / 2)
        bend = "left" if curvature > 0.003 else "right" if curvature < -0.003 else "straight ahead"
        return f"Following the lane {bend}", np.column_stack([x, y])

    def _speed(self, observation: Observation) -> float:
        if (history := observation.history) is None:
            return self.speed
        step = history.positions[-1] - history.positions[-2]
        return float(np.hypot(*step[:2]) / (history.times[-1] - history.times[-2]))

    def _fit(self, paint: np.ndarray) -> Floats | None:
        lengths = _votes(paint)
        # The two lines share a curvature, but not a heading: a pitching car spreads them.
        sides = [lengths * ((side * _LEFT > 0.7) & (side * _LEFT < 3.2)) for side in (1, -1)]
        change = np.abs(_CURVATURES - (0 if self.lane is None else self.lane[2]))
        bend = (sum(side.max(axis=(1, 2)) for side in sides) - _STIFFNESS * change).argmax()
        found = []
        for side, votes in zip((1, -1), sides, strict=True):
            heading, offset = np.unravel_index(votes[bend].argmax(), votes[bend].shape)
            if votes[bend].max() >= _LEAST_PAINT:
                found.append((side, np.array([_LEFT[offset], _HEADINGS[heading]])))
        if len(found) == 2:
            (_, left), (_, right) = found
            width, spread = left - right
            if _LANE_WIDTHS[0] <= width <= _LANE_WIDTHS[1] and abs(spread) <= _MOST_SPREAD:
                return np.array([*(left + right) / 2, _CURVATURES[bend], width, spread])
        if self.lane is None:
            return None
        # One line is enough to stay in a known lane, if it lies where it should.
        for side, line in found:
            middle = line - side * self.lane[3:] / 2
            if (np.abs(middle - self.lane[:2]) < [0.5, 0.05]).all():
                return np.array([*middle, _CURVATURES[bend], *self.lane[3:]])
        return None


def _votes(paint: np.ndarray) -> np.ndarray:
    """A Hough transform: the metres of paint on the line of each curvature, heading and offset."""
    rows, columns = np.nonzero(paint)
    shapes = np.array([(bend, heading) for bend in _CURVATURES for heading in _HEADINGS])
    shifts = np.rint(shapes @ [_AHEAD**2 / 2, _AHEAD] / _CELL).astype(int)
    cells = np.clip(columns - shifts[:, rows], 0, len(_LEFT) - 1)
    cells += len(_LEFT) * np.arange(len(shapes))[:, None]
    votes = np.bincount(cells.ravel(), minlength=len(shapes) * len(_LEFT)).reshape(len(shapes), -1)
    lengths = cv2.filter2D(votes * (_AHEAD[1] - _AHEAD[0]), -1, np.array([[0.7, 1, 0.7]]))
    return lengths.reshape(len(_CURVATURES), len(_HEADINGS), -1)


def _from_above(observation: Observation) -> np.ndarray:
    """The flat road in grey, with a row for each of `_AHEAD` and a column for each of `_LEFT`."""
    grey = cv2.cvtColor(observation.frames[0, -1], cv2.COLOR_RGB2GRAY)
    if observation.calibration:
        camera = observation.calibration[0]
        to_frame = camera.intrinsics @ camera.ego_to_camera[:3, [0, 1, 3]]
    else:  # A dash cam: 1.3 m high, level, and 60° wide.
        height, width = grey.shape
        focal = width / 2 / np.tan(np.radians(30))
        to_frame = np.array([[width / 2, -focal, 0], [height / 2, 0, 1.3 * focal], [1, 0, 0]])
    # Sampled three times as finely and averaged, so that no line falls between two cells.
    cells = np.array([[0, _AHEAD[1] - _AHEAD[0], _AHEAD[0]], [_CELL / 3, 0, _LEFT[0] - _CELL / 3]])
    fine = cv2.warpPerspective(
        grey,
        to_frame @ np.vstack([cells, [0, 0, 1]]),
        (3 * len(_LEFT), len(_AHEAD)),
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REPLICATE,
    )
    return fine.reshape(len(_AHEAD), -1, 3).mean(axis=2, dtype=np.float32)


def _paint(road: np.ndarray) -> np.ndarray:
    """The middles of thin marks that are brighter than the road on both sides."""
    window = np.ones((1, _MARK_WIDTH), np.uint8)
    raised = cv2.morphologyEx(road, cv2.MORPH_TOPHAT, window)
    least = np.maximum(_CONTRAST, _ISOLATION * cv2.blur(raised, (3 * _MARK_WIDTH, 1)))
    return (raised > least) & (raised == cv2.dilate(raised, window))
