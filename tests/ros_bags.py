"""Writes ROS bags from plain values."""

import numpy as np
from rosbags import rosbag1, rosbag2
from rosbags.interfaces import Nodetype
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from scipy.spatial.transform import Rotation

from kitti_drives import circle

EPOCH = 1_700_000_000
OPTICAL = np.array([[0, 0, 1], [-1, 0, 0], [0, -1, 0]])
"""A level camera's axes in the car's frame."""
ROS1, ROS2 = get_typestore(Stores.ROS1_NOETIC), get_typestore(Stores.ROS2_HUMBLE)
ROS1.register(
    get_types_from_msg("geometry_msgs/TransformStamped[] transforms", "tf2_msgs/msg/TFMessage")
)


def built(store, kind, values):
    """A message from nested mappings. Whatever they leave out is zero."""
    fields = {}
    for name, (node, detail) in store.fielddefs[kind][1]:
        value = values.get(name.lower())
        if node == Nodetype.BASE:
            zero = {"string": "", "bool": False}.get(detail[0], 0)
            fields[name] = zero if value is None else value
        elif node == Nodetype.NAME:
            fields[name] = built(store, detail, value or {})
        elif detail[0][0] == Nodetype.NAME:
            fields[name] = [built(store, detail[0][1], one) for one in value]
        else:
            fields[name] = np.ravel([0] * detail[1] if value is None else value)
            fields[name] = fields[name].astype(detail[0][1][0])
    return store.types[kind](**fields)


def write_bag(path, messages):
    """Messages are seconds, topic, type and values. The suffix chooses the format; for ROS 2 the
    bag is a folder, without it."""
    ros1 = path.suffix == ".bag"
    store, connections = ROS1 if ros1 else ROS2, {}
    path.parent.mkdir(exist_ok=True)
    if ros1:
        writer = rosbag1.Writer(path)
    else:
        storage = rosbag2.StoragePlugin["MCAP" if path.suffix == ".mcap" else "SQLITE3"]
        writer = rosbag2.Writer(path := path.with_suffix(""), version=8, storage_plugin=storage)
    with writer:
        for seconds, topic, kind, values in sorted(messages, key=lambda message: message[0]):
            kind = kind.replace("/", "/msg/")
            if topic not in connections:
                connections[topic] = writer.add_connection(topic, kind, typestore=store)
            serialize = store.serialize_ros1 if ros1 else store.serialize_cdr
            logged = EPOCH * 10**9 + round(seconds * 1e9)
            writer.write(connections[topic], logged, serialize(built(store, kind, values), kind))
    return path


def header(seconds, frame=""):
    whole, part = divmod(EPOCH * 10**9 + round(seconds * 1e9), 10**9)
    return {"stamp": {"sec": whole, "nanosec": part}, "frame_id": frame}


def xyz(values):
    return dict(zip("xyzw", map(float, values), strict=False))


def image(seconds, pixels, topic="/front/image_raw", **fields):
    height, width = pixels.shape[:2]
    values = {"height": height, "width": width, "encoding": "rgb8", "step": pixels[0].size}
    values |= {"header": header(seconds, "lens"), "data": pixels, **fields}
    return seconds, topic, "sensor_msgs/Image", values


def compressed(seconds, content, form="jpeg"):
    data = np.frombuffer(content, np.uint8)
    values = {"header": header(seconds, "lens"), "format": form, "data": data}
    return seconds, "/front/image_raw/compressed", "sensor_msgs/CompressedImage", values


def camera_info(intrinsics, topic="/front/camera_info", **fields):
    return 0, topic, "sensor_msgs/CameraInfo", {"k": intrinsics, **fields}


def odometry(seconds, place, rotation, topic="/odom", child="base_link"):
    pose = {"position": xyz(place), "orientation": xyz(rotation.as_quat())}
    values = {"header": header(seconds, "odom"), "child_frame_id": child, "pose": {"pose": pose}}
    return seconds, topic, "nav_msgs/Odometry", values


def transform(parent, child, place, rotation=None, seconds=0, topic="/tf_static"):
    turn = Rotation.from_matrix(np.eye(3) if rotation is None else rotation).as_quat()
    link = {"header": header(seconds, parent), "child_frame_id": child}
    link["transform"] = {"translation": xyz(place), "rotation": xyz(turn)}
    return seconds, topic, "tf2_msgs/TFMessage", {"transforms": [link]}


def tiny_frames(count=100, **fields):
    """Ten a second. A frame's red is twice its number."""
    return [
        image(n / 10, np.full((6, 8, 3), (2 * n, 0, 0), np.uint8), **fields) for n in range(count)
    ]


def tiny_poses(seconds=10):
    """Times, places and rotations on `circle`."""
    times = np.arange(0, seconds, 0.1)
    for time, place, yaw in zip(times, *circle(times), strict=True):
        yield time, (place.real, place.imag, 0), Rotation.from_euler("z", yaw)


def tiny_camera():
    """1.5 m high and 2 m ahead."""
    return [
        camera_info([[5, 0, 4], [0, 5, 3], [0, 0, 1]]),
        transform("base_link", "roof", (1, 0, 1.5)),
        transform("roof", "lens", (1, 0, 0), OPTICAL),
    ]


def tiny_messages():
    return [*tiny_frames(), *(odometry(*pose) for pose in tiny_poses()), *tiny_camera()]
