import pickle
import sqlite3
from contextlib import closing
from datetime import UTC, datetime

import numpy as np
import pytest
from PIL import Image
from pymap3d import enu2geodetic
from scipy.spatial.transform import Rotation

from drivetrust._errors import UserError
from drivetrust._sources import clip_source
from drivetrust._sources._bags import bag_track
from kitti_drives import circle, damaged, real_drive
from ros_bags import (
    EPOCH,
    OPTICAL,
    camera_info,
    compressed,
    header,
    odometry,
    tiny_camera,
    tiny_frames,
    tiny_messages,
    tiny_poses,
    transform,
    write_bag,
)

FORMATS = pytest.mark.parametrize("suffix", [".bag", ".db3", ".mcap"])
ODOMETRY = [odometry(*pose) for pose in tiny_poses()]


@pytest.fixture
def source(tmp_path):
    def written(messages, **keys):
        path = tmp_path / f"drive{len(list(tmp_path.iterdir()))}.bag"
        return clip_source({"bag": write_bag(path, messages), **keys})

    return written


def data_file(bag):
    return next(f for f in bag.iterdir() if f.suffix != ".yaml") if bag.is_dir() else bag


def assert_on_the_circle(clips, within=0.02):
    assert clips
    for clip in clips:
        assert clip.truth @ [1, 1j] == pytest.approx(circle(clip.future_times)[0], abs=within)


def pixel(clip, point):
    (camera,) = clip.calibration
    u, v, depth = camera.intrinsics @ (camera.ego_to_camera @ [*point, 1])[:3]
    return u / depth, v / depth


def warnings_of(source):
    return " ".join(source.recordings()[0].warnings)


@FORMATS
def test_a_bag_gives_its_turn_its_frames_and_its_camera(tmp_path, suffix):
    bag = write_bag(tmp_path / f"drive{suffix}", tiny_messages())
    for path in (bag, data_file(bag)):
        source = clip_source({"bag": path})
        clips = pickle.loads(pickle.dumps(source.load(0)))
        assert [clip.id for clip in clips] == [f"drive/drive/0000{n}5" for n in (1, 2, 3)]
        assert_on_the_circle(clips)
        assert [frame.load()[0, 0, 0] for frame in clips[0].frames[0]] == [20, 30]
        assert pixel(clips[0], (7, 1, 0)) == pytest.approx((3, 4.5))
        assert not warnings_of(source)


def test_a_folder_of_bags_of_any_kind_has_a_scene_for_each(tmp_path):
    for name in ("a.bag", "b.db3", "c.mcap"):
        write_bag(tmp_path / "bags" / name, tiny_messages())
    (tmp_path / "bags" / "c").rename(tmp_path / "bags" / "c.bag")
    (tmp_path / "bags" / "._a.bag").write_bytes(b"")
    clips = clip_source({"bag": tmp_path / "bags"}).load(0)
    assert [clip.scene for clip in clips] == [*"aaabbb", *["c.bag"] * 3]
    frames = [clip.frames[0][-1] for clip in clips]
    assert sorted(frames[4:] + frames[:4], key=lambda frame: frame.order) == frames


def test_an_older_ros2_bag_without_definitions_is_read(tmp_path):
    file = data_file(write_bag(tmp_path / "drive.db3", tiny_messages()))
    with closing(sqlite3.connect(file)) as database:
        database.executescript("DROP TABLE message_definitions; UPDATE schema SET schema_version=3")
    assert_on_the_circle(clip_source({"bag": file.parent}).load(0))


def stamped_pose(seconds, place, rotation):
    values = odometry(seconds, place, rotation)[3]
    return seconds, "/pose", "geometry_msgs/PoseStamped", {**values, "pose": values["pose"]["pose"]}


def fix(seconds, place, rotation):
    latitude, longitude, _ = enu2geodetic(*place, 49, 8, 0)
    values = {"header": header(seconds), "latitude": latitude, "longitude": longitude}
    if round(seconds * 10) == 40:
        values |= {"latitude": 12.0, "status": {"status": -1}}
    return seconds, "/gps", "sensor_msgs/NavSatFix", values


def moving_base(seconds, place, rotation):
    return transform("odom", "base_link", place, rotation.as_matrix(), seconds, "/tf")


def unoriented(seconds, place, rotation):
    return odometry(seconds, place, Rotation.identity())


def of_the_lens(seconds, place, rotation):
    there = place + rotation.apply([2, 0, 1.5])
    return odometry(seconds, there, rotation * Rotation.from_matrix(OPTICAL), child="lens")


@pytest.mark.parametrize("kind", [stamped_pose, fix, moving_base, unoriented, of_the_lens])
def test_poses_are_found_by_their_type(source, kind):
    goal = (3, "/goal", "geometry_msgs/PoseStamped", {})
    messages = [*tiny_frames(), *tiny_camera(), goal, *(kind(*pose) for pose in tiny_poses(12))]
    assert_on_the_circle(source(messages).load(0), within=0.1)


def test_a_bag_without_poses_gives_clips_without_truth(source):
    bag = source([*tiny_frames(), *tiny_camera()])
    assert not bag.has_poses and source(tiny_messages()).has_poses
    clips = bag.load(0)
    assert len(clips) == 10 and clips[0].truth is None and clips[0].calibration


def test_a_heading_that_turns_the_wrong_way_is_refused(source):
    mirrored = [odometry(time, place, turn.inv()) for time, place, turn in tiny_poses()]
    with pytest.raises(UserError, match=r"/odom: .*yaw.*`pose_topic`"):
        source([*tiny_frames(), *mirrored]).load(0)


def test_ambiguous_topics_are_listed_and_can_be_chosen(source):
    still = [odometry(time, (0, 0, 0), turn, "/wheels") for time, _, turn in tiny_poses()]
    rear = [camera_info(np.diag([9, 9, 1]), "/back/camera_info"), *tiny_frames(topic="/back/image")]
    messages = [*rear, *tiny_messages(), *still]
    with pytest.raises(UserError, match=r"`image_topic` to one of /back/image \(Image\), /front"):
        source(messages).load(0)
    with pytest.raises(UserError, match=r"`pose_topic` to one of /odom \(Odometry\), /wheels"):
        source(messages, image_topic="/front/image_raw").load(0)
    with pytest.raises(UserError, match="has no camera topic /odom; set `image_topic`"):
        source(messages, image_topic="/odom").load(0)
    clips = source(messages, image_topic="front/image_raw", pose_topic="/odom").load(0)
    assert_on_the_circle(clips)
    assert pixel(clips[0], (7, 1, 0)) == pytest.approx((3, 4.5))


def test_the_mounting_comes_from_transforms_or_from_the_user(source):
    frames, (info, *mounts) = tiny_frames(), tiny_camera()
    body = transform("base_link", "lens", (2, 0, 1.2), topic="/tf")
    on_axle = [*frames, info, body, transform("base_footprint", "base_link", (0, 0, 0.3))]
    assert pixel(source(on_axle).load(0)[0], (7, 1, 0)) == pytest.approx((3, 4.5))
    for messages in ([*frames, info], [*frames, info, *mounts]):
        clip = source(messages, camera={"height": 1}).load(0)[0]
        assert pixel(clip, (5, 1, 0)) == pytest.approx((3, 4))
    clip = source(frames, camera={"height": 1, "fov_deg": 90}).load(0)[0]
    assert pixel(clip, (4, 1, 0)) == pytest.approx((3, 4))
    assert "`camera: {height: 1.3}`" in warnings_of(source([*frames, info]))
    uncalibrated = source([*frames, camera_info(np.zeros(9)), *mounts], camera={"height": 1})
    assert "fov_deg: 60" in warnings_of(uncalibrated) and not uncalibrated.load(0)[0].calibration
    with pytest.raises(ValueError, match="either `fov_deg`"):
        source(frames, camera={"height": 1, "fov_deg": 60, "intrinsics": np.eye(3).tolist()})


def test_rectified_and_shrunk_pictures_get_the_intrinsics_that_fit(source):
    rectified = [[20, 0, 8, 0], [0, 20, 6, 0], [0, 0, 1, 0]]
    info = camera_info(np.diag([7, 7, 1]), p=rectified, width=16, height=12)
    messages = [*tiny_frames(topic="/front/image_rect"), info, *tiny_camera()[1:]]
    assert pixel(source(messages).load(0)[0], (12, 1, 0)) == pytest.approx((3, 4.5))


def restamped(messages, stamp):
    return [(t, *rest, {**values, "header": header(stamp(t))}) for t, *rest, values in messages]


def test_stamps_outweigh_the_times_of_logging(source):
    late = [(t + 0.3 + 0.09 * (n % 2), *rest) for n, (t, *rest) in enumerate(ODOMETRY)]
    one_lost = restamped(tiny_frames(), lambda t: -EPOCH if t == 9 else t)
    bag = source([*one_lost, *late, *tiny_camera()])
    assert_on_the_circle(bag.load(0))
    assert bag.recordings()[0].count == 99 and bag.recordings()[0].track.times[0] == 0


@pytest.mark.parametrize(
    ("stamp", "words"),
    [
        (lambda t: -EPOCH, "no rising stamps"),
        (lambda t: t % 5, "no rising stamps"),
        (lambda t: t - 3600, "lie 3,600 s apart; the times of logging are used"),
        (lambda t: t + 2, "may lie 2.0 s apart"),
    ],
)
def test_unsound_stamps_are_warned_of(source, stamp, words):
    bag = source([*restamped(tiny_frames(), stamp), *ODOMETRY])
    assert words in warnings_of(bag)
    assert_on_the_circle(bag.load(0))


def test_what_is_missing_is_named(tmp_path, monkeypatch):
    assert "does not exist" in clip_source({"bag": tmp_path / "a.bag"}).problems()[0]
    assert "is not a bag and holds none" in clip_source({"bag": tmp_path}).problems()[0]
    bag = write_bag(tmp_path / "a.bag", tiny_frames())
    with pytest.raises(UserError, match=r"has no odometry, .* /front/image_raw \(Image\)"):
        bag_track(bag)
    monkeypatch.setattr("drivetrust._sources._bags._reader.find_spec", lambda name: None)
    assert "drivetrust[ros]" in clip_source({"bag": bag}).problems()[0]


@FORMATS
def test_a_truncated_bag_is_named_with_its_end(tmp_path, suffix):
    file = data_file(write_bag(tmp_path / f"drive{suffix}", tiny_messages()))
    file.write_bytes(file.read_bytes()[:20_000])
    with pytest.raises(UserError, match=rf"drive\{suffix} is truncated .* ends at byte 20,000"):
        clip_source({"bag": file}).load(0)


def test_a_malformed_message_is_named_by_topic_and_time(tmp_path):
    file = data_file(write_bag(tmp_path / "drive.db3", tiny_messages()))
    with closing(sqlite3.connect(file)) as database, database:
        change = "UPDATE messages SET data = substr(data, 1, 30) WHERE timestamp = ?"
        database.execute(change, [(EPOCH + 4) * 10**9])
    with pytest.raises(UserError, match=rf"in the message on /\S+ at {EPOCH + 4}.000 s"):
        clip_source({"bag": file}).load(0)


@FORMATS
def test_damage_at_random_is_read_or_explained(tmp_path, suffix):
    messages = [*tiny_frames(12), *ODOMETRY[:12], *tiny_camera()]
    content = data_file(write_bag(tmp_path / f"drive{suffix}", messages)).read_bytes()
    rng, outcomes = np.random.default_rng(0), set()
    for number in range(100):
        file = tmp_path / f"{number}{suffix}"
        file.write_bytes(damaged(content, rng))
        try:
            for clip in clip_source({"bag": file, "history": 2, "waypoints": 2}).load(0):
                assert clip.frames[0][-1].load().dtype == np.uint8
            bag_track(file)
            outcomes.add("read")
        except UserError as error:
            assert file.name in str(error)
            outcomes.add("refused")
    assert outcomes == {"read", "refused"}


def as_messages(drive, late=0):
    poses = zip(drive.track.times + late, drive.track.positions, drive.track.rotations, strict=True)
    mount = np.linalg.inv(drive.calibration.ego_to_camera)
    return [
        *(compressed(t, drive.frame(n).path.read_bytes()) for n, t in enumerate(drive.times)),
        *(odometry(*pose) for pose in poses),
        camera_info(drive.calibration.intrinsics),
        transform("base_link", "lens", mount[:3, 3], mount[:3, :3]),
    ]


def test_poses_that_lag_the_real_pictures_are_warned_of(shared_data, tmp_path, source):
    (drive,) = clip_source({"kitti": real_drive(shared_data, tmp_path)}).recordings()
    assert not warnings_of(source(as_messages(drive)))
    assert "after the picture does" in warnings_of(source(as_messages(drive, late=2)))


@FORMATS
def test_the_real_kitti_drive_as_a_bag_gives_the_same_clips(shared_data, tmp_path, suffix):
    kitti = clip_source({"kitti": real_drive(shared_data, tmp_path)})
    bag = write_bag(tmp_path / f"drive{suffix}", as_messages(*kitti.recordings()))
    clips = clip_source({"bag": bag}).load(0)
    assert len(clips) > 5
    for clip, native in zip(clips, kitti.load(0), strict=True):
        assert np.hypot(*(clip.truth - native.truth).T).max() < 0.1
        assert np.array_equal(clip.frames[0][0].load(), native.frames[0][0].load())
        assert pixel(clip, (20, 2, 0)) == pytest.approx(pixel(native, (20, 2, 0)), abs=0.01)


@pytest.mark.parametrize(
    ("name", "topics"),
    [("nav2_turtlebot.mcap", r"/odom \(Odometry\), /tf "), ("tf_example.bag", "/tf_static")],
)
def test_the_real_bags_have_no_camera_and_say_what_they_have(shared_data, name, topics):
    with pytest.raises(UserError, match=f"{name} has no camera topic.*{topics}"):
        clip_source({"bag": shared_data / "pose-files/ros" / name}).load(0)


def test_the_real_bags_give_tracks(shared_data):
    folder = shared_data / "pose-files/ros"
    track = bag_track(folder / "nav2_turtlebot.mcap")
    assert track.times[[0, -1]] == pytest.approx([0, 96.7], abs=0.01)
    # Its stamps are a simulator's, and its log has the date.
    assert abs(track.start - datetime.fromtimestamp(1778234353.4, UTC)).total_seconds() < 1
    # The robot published its odometry as transforms too.
    again = bag_track(folder / "nav2_turtlebot.mcap", "/tf")
    assert again.positions[-1] == pytest.approx(track.positions[-1], abs=0.05)
    assert np.ptp(track.positions, axis=0).max() > 5
    only_transforms = bag_track(folder / "tf_example.bag")
    assert len(only_transforms.times) > 400 and only_transforms.start.tzinfo


def test_a_real_bags_odometry_serves_as_the_poses_of_footage(shared_data, tmp_path):
    for number in range(40):
        Image.new("RGB", (16, 16)).save(tmp_path / f"{number}.png")
    bag = shared_data / "pose-files" / "ros" / "nav2_turtlebot.mcap"
    entry = {"frames": tmp_path, "fps": 2, "poses": bag, "time_offset": 50}
    odometry, transforms = (
        clip_source({**entry, "pose_topic": topic}).load(0) for topic in (None, "/tf")
    )
    assert len(odometry) == 20 and max(clip.truth[-1, 0] for clip in odometry) > 1
    for one, other in zip(odometry, transforms, strict=True):
        assert one.truth == pytest.approx(other.truth, abs=0.05)
