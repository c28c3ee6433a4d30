"""Smoothing, jumps, the yaw's check and the stated uncertainty, against drives that are known."""

import pickle

import numpy as np
import pandas as pd
import pymap3d
import pytest

from drives import RATE, SHAPE, degrees, drive, errors, gpx, route, sampled, yaws_of
from drivetrust._errors import UserError
from drivetrust._sources._poses import (
    ClipShape,
    Track,
    from_yaws,
    geodetic_track,
    headings,
    planar_track,
    read_track,
)


def stop_and_go():
    times = np.arange(20 * RATE + 1) / RATE
    return drive(np.where(times < 4, 8, np.maximum(2 * (times - 12), 0)), 0)


def one_corner(straight):
    """Straight on, a left turn of 90° in 3 s, and 5 s more."""
    bends = np.repeat([0, np.pi / 2 / 24, 0], np.array([straight, 3, 5]) * RATE)
    return drive(np.full(len(bends), 8.0), bends, yaw=0)


def table_of(path):
    table = pd.read_csv(path)
    positions = np.column_stack([table.x, table.y, 0 * table.x])
    return Track(table.time.to_numpy(), positions, from_yaws(table.yaw.to_numpy()))


@pytest.mark.parametrize("with_yaw", [True, False])
@pytest.mark.parametrize(("kind", "rate"), [("town", 10), ("country", 1), ("motorway", 100)])
def test_exact_poses_are_kept_bit_for_bit(kind, rate, with_yaw):
    times, points, yaws = sampled(route(kind, 40), rate)
    track = planar_track(times, points, yaws if with_yaw else None)
    rotations = from_yaws(yaws if with_yaw else headings(times, points))
    plain = Track(times, np.pad(points, [(0, 0), (0, 1)]), rotations)
    for now in (1.5, 7.33, 30):
        (past, truth), (plain_past, plain_truth) = (t.around(now, SHAPE) for t in (track, plain))
        assert np.array_equal(truth, plain_truth)
        assert np.array_equal(past.positions, plain_past.positions)
        assert np.array_equal(past.rotations, plain_past.rotations)
    assert track.notes == () and plain.uncertainty(3) is None
    assert rate == 1 or track.uncertainty(3) < 0.05


def test_kittis_tables_keep_their_truth(shared_data):
    paths = sorted((shared_data / "kitti/poses").glob("*.csv"))
    assert len(paths) == 5
    for path in paths:
        track, plain = read_track(path), table_of(path)
        off = errors(track, plain)
        assert len(off) == len(errors(plain, plain)) and track.uncertainty(6.4) < 0.1
        if "1405" in path.name:  # Three single fixes lie about half a metre ahead.
            assert off.max() < 0.01 and "3, first at line 328" in track.notes[0]
        else:
            assert off.max() < 1e-9 and track.notes == ()


def test_the_heading_holds_through_a_stop_with_noise():
    true, off = stop_and_go(), []
    for seed in range(10):
        track = planar_track(*sampled(true, 10, 0.05, seed)[:2])
        assert np.ptp(yaws_of(track)[50:118]) < np.radians(0.2)
        off.append(np.hypot(*(track.around(11.5, SHAPE)[1][-1] - (34.81, 0))))
        assert off[-1] < track.uncertainty(6.4)
    assert np.mean(off) < 0.5


def test_a_slow_drift_at_a_standstill_does_not_turn_the_car():
    times, points, _ = sampled(stop_and_go(), 1)
    points = points + np.clip(times - 5, 0, 6)[:, None] * [-0.15, 0.2]
    assert yaws_of(geodetic_track(times, *degrees(points)))[7:11] == pytest.approx(0.7, abs=0.15)


def test_smoothing_removes_most_of_the_noise_of_positions_and_yaws():
    true = route("country", 60)
    times, points, yaws = sampled(true, 10, 0.5)
    track = planar_track(times, points, yaws + np.random.default_rng(1).normal(0, 0.03, len(yaws)))
    assert np.std(track.positions - true.positions[::10]) < 0.2
    assert np.std(yaws_of(track) - yaws) < 0.015
    assert np.mean(errors(track, true) < track.uncertainty(6.4)) > 0.85


@pytest.mark.parametrize(("rate", "clips"), [(1, 14), (10, 23)])
@pytest.mark.parametrize("noise", [0, 0.1])
def test_a_spike_is_named_and_gives_no_wrong_truth(rate, clips, noise):
    true = route("motorway", 30)
    times, points, _ = sampled(true, rate, noise)
    points[8 * rate] += (0, 60)
    track = planar_track(times, points)
    assert f"far off the path: 1, at pose {8 * rate + 1}." in track.notes[0]
    off = errors(track, true)
    assert len(off) == clips and off.max() < 1.5


@pytest.mark.parametrize(("rate", "noise", "size"), [(1, 0.5, 12), (10, 0.05, 1), (100, 0, 0.55)])
def test_no_clip_crosses_a_jump(rate, noise, size):
    true = route("country", 40)
    times, points, yaws = sampled(true, rate, noise)
    points[20 * rate :] += (0, size)
    track = planar_track(times, points, yaws).shifted(100)
    assert track.notes == (f"No clip is cut across jumps in position: 1, at pose {20 * rate + 1}.",)
    kept = [now for now in range(2, 34) if track.around(100 + now, SHAPE)]
    assert kept == [*range(2, 13 if rate == 1 else 14), *range(22, 34)]
    assert track.past(118, SHAPE) and not track.past(121, SHAPE)


def test_a_spike_in_the_yaw_is_left_out():
    true = route("country", 20)
    times, points, yaws = sampled(true, 10)
    yaws[55] += np.pi
    track = planar_track(times, points, yaws)
    assert "at pose 56" in track.notes[0] and errors(track, true).max() < 0.1


def test_rows_that_repeat_the_last_fix_are_not_a_staircase():
    true = route("town", 60)
    times, points, _ = sampled(true, 1)
    track = planar_track(np.arange(len(times) * 30) / 30, np.repeat(points, 30, axis=0))
    assert "only repeat the last fix" in track.notes[0]
    assert errors(track, true) == pytest.approx(errors(planar_track(times, points), true))


def test_poses_that_are_not_numbers_are_counted():
    times, points, _ = sampled(route("country", 10), 10)
    latitudes, longitudes = degrees(points)
    latitudes[:3] = np.nan
    track = geodetic_track(times, latitudes, longitudes)
    assert track.notes == ("Left out poses that are not numbers: 3, first at pose 1.",)
    with pytest.raises(UserError, match="no pose"):
        geodetic_track(times, latitudes * np.nan, longitudes)


@pytest.mark.parametrize("straight", [12, 1200])
@pytest.mark.parametrize(("rate", "noise"), [(10, 0), (10, 0.05), (1, 0.3)])
def test_a_clockwise_yaw_is_refused_however_long_the_straight(straight, rate, noise):
    times, points, yaws = sampled(one_corner(straight), rate, noise)
    planar_track(times, points, yaws)
    with pytest.raises(UserError, match=r"yaw turns clockwise.*at pose \d+; give it anticlockwise"):
        planar_track(times, points, -yaws)


@pytest.mark.parametrize(("rate", "noise"), [(10, 0), (1, 0), (10, 0.3), (1, 0.5), (1, 2)])
def test_a_sound_yaw_is_accepted_in_town_and_in_reverse(rate, noise):
    speeds = np.interp(np.arange(4000), [0, 1500, 2000, 2200, 3000, 3400], [8, 8, 0, -3, -3, 8])
    parking = drive(speeds, np.where(speeds < 0, 0.1, 0))
    for seed, true in enumerate([parking, route("town", 120, 1), route("town", 120, 2)]):
        times, points, yaws = sampled(true, rate, noise, seed)
        track = planar_track(times, points, yaws)
        assert track.notes == () and np.median(errors(track, true)) < 0.3 + 2 * noise


def test_without_a_yaw_no_clip_crosses_a_change_into_reverse():
    true = drive(np.interp(np.arange(3000), [1200, 2000], [6, -2]), 0)
    track = planar_track(*sampled(true, 10, 0.05)[:2])
    assert "doubles back" in track.notes[0]
    assert track.around(5, SHAPE) and not track.around(15, SHAPE)


def test_precise_bearings_narrow_the_error_and_senseless_ones_are_ignored():
    true = route("country", 120)
    times, points, yaws = sampled(true, 1, 1.0)
    bearings = (90 - np.degrees(yaws) + 8) % 360  # From magnetic north.
    plain, helped, misled = (
        geodetic_track(times, *degrees(points), bearings=given)
        for given in (None, bearings, 90 - bearings)
    )
    assert errors(helped, true).mean() < 0.75 * errors(plain, true).mean()
    assert helped.uncertainty(6.4) < plain.uncertainty(6.4)
    assert np.mean(errors(helped, true) < helped.uncertainty(6.4)) > 0.85
    assert "were not used" in misled.notes[0]
    assert np.array_equal(yaws_of(misled), yaws_of(plain))


@pytest.mark.parametrize("origin", [(48, 11), (69, 18), (-17, 179)])
def test_the_end_of_a_drive_of_300_km_is_as_true_as_its_start(origin):
    from pymap3d.vincenty import vreckon

    times = np.arange(10_001.0)
    # A geodesic, at 30 m/s.
    latitudes, longitudes = np.array([vreckon(*origin, 30 * time, 70) for time in times]).T
    track = geodetic_track(times, latitudes, (longitudes + 180) % 360 - 180)
    for now in (10, 9990):
        assert track.around(now, SHAPE)[1][-1] == pytest.approx((192, 0), abs=0.02)
    east, north, _ = pymap3d.geodetic2enu(
        latitudes[-1], longitudes[-1], 0, latitudes[-2], longitudes[-2], 0
    )
    assert yaws_of(track)[-2] == pytest.approx(np.arctan2(north, east), abs=1e-3)


@pytest.mark.parametrize("kind", ["town", "country", "motorway"])
@pytest.mark.parametrize(("rate", "noise"), [(1, 0.5), (10, 0.05)])
def test_the_stated_uncertainty_covers_most_clips_and_is_not_needlessly_wide(kind, rate, noise):
    shares = []
    for seed in range(4):
        true = route(kind, 120, seed)
        times, points, _ = sampled(true, rate, noise, seed)
        track = geodetic_track(times, *degrees(points))
        shares += list(errors(track, true, every=1.3) / track.uncertainty(6.4))
    # Neighbouring clips share their errors, so 350 of them fix a coverage to about 0.03.
    assert np.mean(np.array(shares) <= 1) > 0.89 and np.quantile(shares, 0.95) > 0.4


def test_kitti_as_gpx_with_noise_stays_within_the_stated_uncertainty(shared_data, tmp_path):
    true, times, shares = table_of(shared_data / "kitti/poses/raw_0005.csv"), np.arange(16.0), []
    for seed in range(40):
        noise = np.random.default_rng(seed).normal(0, 0.5, (16, 2))
        (tmp_path / "drive.gpx").write_text(gpx(times, true.positions_at(times)[:, :2] + noise))
        track = read_track(tmp_path / "drive.gpx")
        shares += list(errors(track, true) / track.uncertainty(6.4))
    assert len(shares) == 40 * 8 and np.mean(np.array(shares) <= 1) > 0.89


def test_uncertainty_grows_with_time_and_noise_and_is_unknown_beyond_the_track():
    true = route("country", 20)
    fine, coarse = (planar_track(*sampled(true, 1, noise)[:2]) for noise in (0.2, 1))
    assert fine.uncertainty(1) < fine.uncertainty(5) < coarse.uncertainty(5)
    assert pickle.loads(pickle.dumps(fine.shifted(7))).uncertainty(5) == fine.uncertainty(5)
    assert fine.uncertainty(21) is None
    short = planar_track(*(values[:3] for values in sampled(true, 1)))
    assert short.uncertainty(1) is None and short.around(1, ClipShape(history=2, waypoints=1))
