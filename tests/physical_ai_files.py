"""Invented clips in the layout of PhysicalAI-AV, for NVIDIA's own reader."""

import io
import json
import zipfile

import av
import numpy as np
import pandas as pd
from scipy.spatial.transform import Rotation

from drivetrust._sources import FORWARD_CAMERAS

REVISION = "0123456789abcdef0123456789abcdef01234567"
CLIPS = pd.DataFrame(
    {
        "chunk": [0, 0, 0, 0, 1, 1, 1, 1, 1],
        "split": ["val"] * 6 + ["train", "val", "val"],
        "clip_is_valid": [True] * 7 + [False, True],
    },
    index=pd.Index([f"clip-{number}" for number in range(9)], name="clip_id"),
)
"""The last has no telephoto camera, which leaves six that the validation split can use."""


def speed_and_curvature(number):
    return 6.0 + number, 0.004 * (number - 2.5)


def brightness(number, camera, frame):
    return 30 + (20 * number + 45 * camera + 7 * frame) % 190


def write_hub_cache(cache):
    repository = cache / "datasets--nvidia--PhysicalAI-Autonomous-Vehicles"
    folder = write_folder(repository / "snapshots" / REVISION)
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text(REVISION)
    return folder


def write_folder(folder):
    (folder / "metadata").mkdir(parents=True)
    features = [_feature("egomotion", "labels", egomotion="parquet")] + [
        _feature(camera, "camera", video="mp4", frame_timestamps="timestamps.parquet")
        for camera in FORWARD_CAMERAS
    ]
    pd.DataFrame(features).to_csv(folder / "features.csv", index=False)
    CLIPS.to_parquet(folder / "clip_index.parquet")
    presence = pd.DataFrame(True, CLIPS.index, [feature["feature"] for feature in features])
    presence.iloc[-1, -1] = False
    presence.to_parquet(folder / "metadata/feature_presence.parquet")
    facts = pd.DataFrame({"country": "Norway", "month": 2, "hour_of_day": 14}, CLIPS.index)
    facts.to_parquet(folder / "metadata/data_collection.parquet")
    times = pd.DataFrame({"timestamp": np.arange(160) * 33_333 + 900}).to_parquet()
    for number, (clip, chunk) in enumerate(CLIPS["chunk"].items()):
        for camera, feature in enumerate(features, -1):
            file = folder / feature["chunk_path"].format(chunk_id=chunk)
            file.parent.mkdir(parents=True, exist_ok=True)
            contents = [_motion(number)] if camera < 0 else [_video(number, camera), times]
            names = json.loads(feature["clip_files_in_zip"]).values()
            with zipfile.ZipFile(file, "a") as archive:
                for name, content in zip(names, contents, strict=True):
                    archive.writestr(name.format(clip_id=clip), content)
    return folder


def _feature(name, directory, **suffixes):
    members = {alias: f"{{clip_id}}.{name}.{suffix}" for alias, suffix in suffixes.items()}
    return {
        "feature": name,
        "directory": directory,
        "chunk_path": f"{directory}/{name}/{name}.chunk_{{chunk_id:04d}}.zip",
        "clip_files_in_zip": json.dumps(members),
    }


def _motion(number):
    """An arc at a steady speed, far from the origin and not along an axis."""
    speed, curvature = speed_and_curvature(number)
    times = np.arange(0, 12_000_000, 10_000)
    heading = 1 + speed * curvature * times / 1e6
    table = pd.DataFrame({"timestamp": times, "z": 3.0, "curvature": curvature})
    table["x"], table["y"] = 500 + np.sin(heading) / curvature, -np.cos(heading) / curvature
    table[["qx", "qy", "qz", "qw"]] = Rotation.from_euler("z", heading[:, None]).as_quat()
    table[["vx", "vy", "vz", "ax", "ay", "az"]] = 0.0
    return table.to_parquet()


def _video(number, camera):
    """The left half's brightness tells clip, camera and frame; the right half is red."""
    file = io.BytesIO()
    with av.open(file, "w", format="mp4") as container:
        options = {"preset": "ultrafast", "qp": "5", "threads": "1"}
        stream = container.add_stream("libx264", 30, options, width=64, height=36)
        pixels = np.full((36, 64, 3), (200, 40, 40), np.uint8)
        for frame in range(160):
            pixels[:, :32] = brightness(number, camera, frame)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, format="rgb24")))
        container.mux(stream.encode())
    return file.getvalue()
