"""How far the true path of a clip may lie from the one that a track gives."""

from dataclasses import dataclass

import numpy as np

from drivetrust._data import Floats
from drivetrust._sources._poses._headings import Chords
from drivetrust._sources._poses._motion import Track
from drivetrust._sources._poses._smoothing import Spline

_MOMENTS = 100_000  # Over all draws.


@dataclass(frozen=True, eq=False)
class PathError:
    """Compares a track's clips with those of paths drawn from the posterior of its fixes."""

    track: Track
    spline: Spline
    yaws: Floats
    yaw_errors: Floats
    """The standard error of each yaw that was measured; NaN where it comes from the path."""

    def __call__(self, ahead: float, most_draws: int) -> float | None:
        """The 95th percentile of the distance in the ego frame; None if no clip is so long."""
        track, spline, chords = self.track, self.spline, Chords(self.spline)
        breaks = np.diff(track.times) > track.longest_gap
        breaks[list(track.jumps)] = True
        stops = np.append(track.times[:-1][breaks], track.times[-1])
        now = chords.times
        ends = np.minimum(spline.ends[spline.run_at(now)], stops[np.searchsorted(stops, now)])
        pose = np.searchsorted(track.times, now, side="right") - 1
        whole = (now + ahead <= ends) & ~np.append(breaks, False)[pose]
        if not whole.any():
            return None
        now, rng, distances = now[whole], np.random.default_rng(0), []
        yaws = np.interp(now, track.times, self.yaws)
        yaw_errors = self.yaw_errors[pose[whole]]
        stated = _in_ego_frame(track.positions_at(now + ahead) - track.positions_at(now), yaws)
        for path in spline.draws(rng, np.clip(_MOMENTS // len(chords.times), 3, most_draws)):
            measured = yaws + yaw_errors * rng.normal(size=len(now))
            heading = np.where(np.isnan(measured), chords(path)[0][whole], measured)
            drawn = _in_ego_frame(spline(now + ahead, path) - spline(now, path), heading)
            distances.append(np.abs(drawn - stated))
        return float(np.quantile(distances, 0.95))


def _in_ego_frame(moves: Floats, yaws: Floats) -> np.ndarray:
    return (moves[:, 0] + 1j * moves[:, 1]) * np.exp(-1j * yaws)
