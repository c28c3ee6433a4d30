"""What a reel's MP4 file holds, read back from its frames."""

import io
import tracemalloc
from dataclasses import replace

import av
import numpy as np
import pytest
from PIL import Image

from drivetrust import UserError
from drivetrust._data import Overhead
from drivetrust.views import film, reel_key
from scripted_drives import decoded, reel, shots
from small_runs import HOSTILE

BLUE, ORANGE, ALARM = (0, 114, 178), (213, 94, 0), (176, 0, 32)
ROAD, USER, GREEN = (195, 199, 204), (74, 79, 85), (0, 158, 115)
# Of a frame with two pictures of 160 × 96 side by side.
CLEAN, CORRUPTED = np.s_[130:384, 8:504], np.s_[130:384, 512:1008]
BANNER, CAPTION, ABOVE = np.s_[88:122, 512:1008], np.s_[386:456, 512:1008], np.s_[88:456, 1016:1272]


def frames_of(one):
    return [pixels for _, pixels in decoded(film(one)[0])]


def places(pixels, colour, within=30):
    """The rows and columns of the pixels of a colour."""
    return np.nonzero(np.abs(pixels.astype(int) - colour).max(axis=-1) < within)


def count(pixels, colour, within=30):
    return len(places(pixels, colour, within)[0])


@pytest.fixture(scope="module")
def crash():
    return film(reel())


def test_it_is_h264_that_browsers_start_before_it_has_loaded(crash):
    movie, _ = crash
    with av.open(io.BytesIO(movie)) as file:
        [stream] = file.streams
        assert (stream.codec_context.name, stream.codec_context.pix_fmt) == ("h264", "yuv420p")
        assert stream.profile in ("Constrained Baseline", "Main", "High")
    assert movie.index(b"moov") < movie.index(b"mdat")


def test_each_side_shows_its_own_picture_and_one_that_has_crashed_stands_still(crash):
    frames = [pixels for _, pixels in decoded(crash[0])]
    shades = [[np.median(frames[n][side]) for side in (CLEAN, CORRUPTED)] for n in (0, 10, 20)]
    assert np.allclose(shades, [(100, 40), (110, 44), (120, 44)], atol=3)


def test_the_banner_comes_with_the_crash_and_stays_and_the_end_is_held(crash):
    frames = decoded(crash[0])
    has_banner = [count(pixels[BANNER], ALARM) > 5000 for _, pixels in frames]
    assert has_banner == [time >= 1 for time, _ in frames]
    assert frames[-1][0] == pytest.approx(3.0)
    poster = Image.open(io.BytesIO(crash[1])).resize(frames[0][1].shape[1::-1])
    assert count(np.asarray(poster)[BANNER], ALARM) > 5000
    assert np.median(np.asarray(poster)[CLEAN]) == pytest.approx(110, abs=3)


def test_the_clean_drive_goes_on_for_three_seconds_after_a_crash_at_most():
    short = reel(corrupted=shots([0.0, 0.1], "dark"), clean=shots(np.arange(100) / 10))
    assert decoded(film(short)[0])[-1][0] == pytest.approx(0.1 + 3 + 1)


def test_the_banner_of_a_drive_that_goes_on_stays_for_a_second():
    going_on = shots(np.arange(21) / 10, "dark")
    going_on[3] = replace(going_on[3], event="Intervention")
    frames = frames_of(reel(corrupted=going_on))
    assert [n for n, each in enumerate(frames) if count(each[BANNER], ALARM) > 5000] == [
        *range(3, 13)
    ]


def test_the_plan_lies_where_the_calibration_puts_it(crash):
    frame = decoded(crash[0])[0][1]
    # The plan ends 25 m ahead and 4 m to the left, 1.5 m below a lens of 496 pixels.
    rows, columns = places(frame[CORRUPTED], ORANGE, 70)
    assert rows.min() + 130 == pytest.approx(86 + 298 / 2 + 496 * 1.5 / 25, abs=4)
    assert columns[rows < rows.min() + 3].mean() == pytest.approx(248 - 496 * 4 / 25, abs=5)
    assert places(frame[CLEAN], BLUE, 70)[1].mean() == pytest.approx(248, abs=3)


def test_without_calibration_the_plan_is_only_seen_from_above():
    frame = frames_of(reel(calibration=None))[0]
    assert count(frame[CORRUPTED], ORANGE, 70) == 0
    rows, columns = places(frame[ABOVE], ORANGE, 50)
    assert columns[rows.argmin()] < columns[rows.argmax()] - 20  # It ends on the left.


def test_from_above_the_car_nears_what_it_hits_on_its_road(crash):
    start, end = (decoded(crash[0])[n][1][ABOVE] for n in (0, 10))
    assert np.median(places(end, USER, 12)[0]) - np.median(
        places(start, USER, 12)[0]
    ) == pytest.approx(90, abs=6)
    assert count(start[300:320], ROAD, 12) / 20 == pytest.approx(7 * 9, abs=5)


def test_the_stop_line_takes_the_signals_colour():
    scene = Overhead(
        np.empty((0, 2)), stop_line=np.array([(15, -4), (15, 4)]), is_red=lambda time: time < 0.25
    )
    frames = frames_of(reel(overhead=scene))
    red, green = (
        [count(frames[n][ABOVE], colour, 50) > 80 for n in (0, 5)] for colour in (ALARM, GREEN)
    )
    assert (red, green) == ([True, False], [False, True])


def test_a_clean_failure_has_one_side():
    [frame, *_] = frames_of(reel(corrupted=[], condition="clean"))
    assert count(frame, ORANGE) == 0 < count(frame, BLUE)
    assert frame.shape[1] < 1100


def test_a_slow_recording_keeps_its_times():
    times = [40.0, 40.5, 42.0]
    frames = decoded(film(reel(clean=shots(times), corrupted=shots(times, "dark")))[0])
    assert [time for time, _ in frames[:3]] == [0, 0.5, 2]


@pytest.mark.parametrize("size", [(3840, 2160), (1242, 375), (375, 667), (33, 17)])
def test_any_picture_fits_a_frame_of_about_one_size(size):
    [frame, *_] = frames_of(reel(seconds=0.2, size=size))
    assert 900 < frame.shape[1] <= 1280 and 400 < frame.shape[0] <= 800
    assert min(count(frame, (shade,) * 3, 5) for shade in (100, 40)) > 60_000


@pytest.mark.parametrize(
    "said",
    ["word " * 5000, "x" * 100_000, "前方有行人" * 99, f"\0\n\u202e\ud83d{HOSTILE}"],
    ids=len,
)
def test_an_explanation_stays_in_its_caption(said):
    plain, wordy = (frames_of(reel(seconds=0.2, said=text))[0].astype(int) for text in (None, said))
    has_changed = np.abs(plain - wordy).max(axis=-1) > 90
    assert has_changed[CAPTION].sum() == has_changed.sum() > 200


@pytest.mark.parametrize(
    "plan",
    [None, np.zeros((6, 2)), np.full((6, 2), np.nan), np.full((6, 2), -1e30), np.empty((0, 2))],
)
def test_a_plan_that_leads_nowhere_leaves_the_picture_clear(plan):
    lost = [replace(shot, plan=plan, speed=None) for shot in shots([0.0, 0.1], "dark")]
    assert count(frames_of(reel(seconds=0.2, corrupted=lost))[0][CORRUPTED], ORANGE, 70) == 0


def test_noise_stays_small_enough_for_a_report():
    noisy = shots(np.arange(120) / 10, "noise_70")
    assert len(film(reel(corrupted=noisy))[0]) < 1_400_000


def test_memory_does_not_grow_with_the_length(crash):
    def peak(one):
        tracemalloc.start()
        try:
            film(one)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    # The 110 further frames would take 200 MB. Recent lettering and road are kept.
    assert peak(reel(seconds=20)) - peak(reel(seconds=2)) < 10e6


def test_the_key_follows_whatever_is_drawn():
    moved = replace(reel().overhead, users=lambda time: np.ones((1, 5)))
    others = [
        {"said": "Stop"},
        {"title": "Another"},
        {"notice": "Note"},
        {"condition": "fog_heavy"},
    ]
    others += [{"calibration": None}, {"overhead": moved}, {"seconds": 1}, {"poster_time": 0.0}]
    assert len({reel_key(reel(**changes)) for changes in [{}, {}, *others]}) == len(others) + 1


def test_an_ffmpeg_without_h264_is_named(monkeypatch):
    monkeypatch.setattr(av, "codecs_available", {"mpeg4"})
    with pytest.raises(UserError, match=r"cannot write H\.264"):
        film(reel())
