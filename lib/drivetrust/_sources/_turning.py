"""Whether the picture turns when the poses do. If not, their offset or their sign is wrong.

A turn to the left slides the picture to the right. The focal length need not be known: the slides
and the turns over the same short steps are compared by the cosine between the two series.
"""

import json
from contextlib import suppress
from itertools import pairwise

import cv2
import numpy as np

from drivetrust._data import Floats
from drivetrust._errors import UserError
from drivetrust._hashing import digest
from drivetrust._imaging import ImageSource, Pixels
from drivetrust._paths import cache_folder, write_atomically
from drivetrust._sources._poses import Track
from drivetrust._sources._recordings import Recording

_STEP = 0.2  # s between the frames that are compared
_PIECE, _PIECES = 25, 6  # steps in a row, and how many such pieces are looked at
_SIZE = 320, 160
_BAND = slice(24, 104)  # rows below a printed clock and above the bonnet, which never move
_FEWEST_POINTS = 15
_FEWEST_STEPS = 10
_TURN = np.radians(15)  # Less may be the noise of GPS.
_CORNER = np.radians(45)  # within a piece
_AGREES, _FITS = 0.7, 0.9  # cosines: half of the slides' squares explained, and four fifths
_SEARCH = np.arange(-300, 301) / 10
_HARMLESS = 0.3  # s


def turning_warnings(recording: Recording, time_offset: float | None = None) -> tuple[str, ...]:
    """A sentence if the picture's turning disagrees with the poses, and none if that is unclear.

    For a source with the key `time_offset`, pass the value in effect, to have a better one named.
    """
    track = recording.track
    if not track:
        return ()
    yaws = track.yaws()
    if np.ptp(yaws) < _TURN:
        return ()
    steps, slides = _sample(recording, track, yaws)
    if len(slides) < _FEWEST_STEPS:
        return ()

    # Some phones stamp a recording's end, which puts the poses off by its length.
    shifts = np.union1d(_SEARCH, np.round(_SEARCH - recording.times[-1], 1))
    fits = np.array([_fit(slides, _turns(track, yaws, steps + shift)) for shift in shifts])
    given, best = fits[shifts == 0][0], np.nan_to_num(fits).argmax()
    # The shifts that leave at most twice as much unexplained as the best.
    rivals = shifts[(fits > 0) & (1 - fits**2 <= 2 * (1 - fits[best] ** 2))]
    if given <= -_FITS and not fits[best] > -given:
        problem = (
            "the picture turns left where the poses turn right, and the reverse. Check that the "
            "picture is not mirrored, that x and y are not swapped, and that y points left of x"
        )
    elif fits[best] >= _FITS and np.ptp(rivals) <= 2 and np.abs(rivals).min() >= _HARMLESS:
        shift = shifts[best]
        side = "after" if shift > 0 else "before"
        problem = f"the poses turn {abs(shift):.1f} s {side} the picture does. "
        if time_offset is None:
            problem += "Check that both were stamped by one clock"
        else:
            problem += f"They fit with `time_offset: {time_offset + shift:.1f}`"
    elif _misses_a_corner(slides, _turns(track, yaws, steps)):
        key = "the clocks" if time_offset is None else "`time_offset`"
        problem = (
            f"the picture does not turn when the poses do. Check {key}, the sign of y, and that "
            "the poses are this drive's"
        )
    else:
        return ()
    return (f"The true paths of {recording.name} may be wrong: {problem}.",)


def _sample(recording: Recording, track: Track, yaws: Floats) -> tuple[Floats, Floats]:
    """The times (n × 2) and slides of steps, from the pieces in which the poses turn most."""
    indices = recording.every(_STEP)
    pieces = [indices[at : at + _PIECE + 1] for at in range(0, len(indices) - 1, _PIECE)]
    turned = [np.ptp(np.interp(recording.times[one], track.times, yaws)) for one in pieces]
    steps: list[tuple[float, float]] = []
    slides: list[float] = []
    for piece in (pieces[number] for number in np.sort(np.argsort(turned)[-_PIECES:])):
        # A frame that cannot be read is reported by the clips that need it.
        with suppress(UserError):
            slides += _slides([recording.frame(index) for index in piece])
            steps += pairwise(recording.times[piece])
    is_known = np.isfinite(slides)
    return np.reshape(steps, (-1, 2))[is_known], np.array(slides)[is_known]


def _slides(frames: list[ImageSource]) -> list[float]:
    """Between each frame and the next. They are cached, since every notebook reads the source."""
    key = digest([frame.checksum for frame in frames], _SIZE, str(_BAND), _FEWEST_POINTS)
    memo = cache_folder() / "turning" / f"{key}.json"
    with suppress(OSError, ValueError):
        return json.loads(memo.read_bytes())
    slides = [_slide(*pair) for pair in pairwise(_small(frame.load()) for frame in frames)]
    with suppress(OSError):
        write_atomically(memo, json.dumps(slides).encode())
    return slides


def _small(frame: Pixels) -> Pixels:
    return cv2.resize(cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY), _SIZE, interpolation=cv2.INTER_AREA)


def _slide(before: Pixels, after: Pixels) -> float:
    """How many pixels the scene moves to the right; NaN if too little of it can be followed."""
    from scipy.stats import siegelslopes

    points = cv2.goodFeaturesToTrack(before[_BAND], 200, 0.01, 5)
    if points is None:
        return np.nan
    points[..., 1] += _BAND.start
    moved, found, error = cv2.calcOpticalFlowPyrLK(before, after, points, None)
    back, found_back, _ = cv2.calcOpticalFlowPyrLK(after, before, moved, None)
    followed = (found & found_back).ravel().astype(bool)
    followed &= np.linalg.norm(back - points, axis=2).ravel() < 0.5
    # In the dark, noise too is followed there and back, but to a patch that looks different.
    patches = [cv2.getRectSubPix(before, (21, 21), point) for point in points[:, 0].tolist()]
    followed &= np.where(followed, error.ravel(), np.inf) < np.std(patches, axis=(1, 2)) / 2
    if followed.sum() < _FEWEST_POINTS:
        return np.nan
    # Driving ahead spreads the picture from its middle, so the slide is read off there.
    x, slid = points[followed, 0, 0] - _SIZE[0] / 2, (moved - points)[followed, 0, 0]
    return float(siegelslopes(slid, x).intercept)


def _turns(track: Track, yaws: Floats, steps: Floats) -> Floats:
    """The change of heading over each step; NaN where poses are lacking."""
    after = np.searchsorted(track.times, steps).clip(1, len(yaws) - 1)
    headings = np.interp(steps, track.times, yaws, left=np.nan, right=np.nan)
    headings[track.times[after] - track.times[after - 1] > track.longest_gap] = np.nan
    return headings[:, 1] - headings[:, 0]


def _misses_a_corner(slides: Floats, turns: Floats) -> bool:
    """Noisy poses also fit badly, so this asks for a real corner, and averages over two seconds."""
    known = np.isfinite(turns)
    if known.mean() < 0.5 or np.abs(np.convolve(turns[known], np.ones(_PIECE))).max() < _CORNER:
        return False
    means = np.full(round(2 / _STEP), _STEP / 2)
    return _fit(np.convolve(slides[known], means), np.convolve(turns[known], means)) < _AGREES


def _fit(slides: Floats, turns: Floats) -> float:
    """Their cosine; NaN unless the poses cover half of the steps, and turn in them."""
    known = np.isfinite(turns)
    if known.mean() < 0.5 or np.ptp(np.cumsum(turns[known])) < _TURN:
        return np.nan
    slides, turns = slides[known], turns[known]
    lengths = np.linalg.norm(slides) * np.linalg.norm(turns)
    return float(np.clip(slides @ turns / (lengths or 1), -1, 1))
