"""A bag's camera: its lens from CameraInfo, and its mounting from transforms or from the user."""

from typing import Any, Self

import numpy as np
from pydantic import model_validator

from drivetrust._data import Calibration, Floats, Size
from drivetrust._sources._camera import Camera

_BODY_TO_OPTICAL = np.array([[0, -1, 0, 0], [0, 0, -1, 0], [1, 0, 0, 0], [0, 0, 0, 1.0]])
_LOWEST = 0.1  # m. Any lower, and the car's frame is not on the road.


class BagCamera(Camera):
    """`camera:`, which may leave the lens to the bag."""

    @property
    def has_lens(self) -> bool:
        return bool(self.fov_deg or self.intrinsics)

    @model_validator(mode="after")
    def _has_one_lens(self) -> Self:
        if self.has_lens:
            Camera.model_validate(dict(self))
        return self


def info_of(image_topic: str, frame: str, infos: dict[str, Any]) -> Any:
    """The CameraInfo in the nearest namespace above the pictures, or else that of their frame."""
    above = [t for t in infos if image_topic.startswith(t.rpartition("/")[0] + "/")]
    if above:
        return infos[max(above, key=lambda topic: topic.count("/"))]
    return next((info for info in infos.values() if frame and info.header.frame_id == frame), None)


def projection(info: Any, image_topic: str, size: Size) -> Floats | None:
    """3 × 4, for pictures of this size; None for an uncalibrated camera, whose info has zeros."""
    # ROS 1 spells the matrices in capitals.
    raw, rectified = (info.K, info.P) if hasattr(info, "K") else (info.k, info.p)
    matrices = [np.column_stack([raw.reshape(3, 3), np.zeros(3)]), rectified.reshape(3, 4)]
    for matrix in reversed(matrices) if "rect" in image_topic else matrices:
        if (np.abs(matrix) < 1e6).all() and np.linalg.det(matrix[:, :3]) > 1:
            scale = [size[0] / (info.width or size[0]), size[1] / (info.height or size[1]), 1]
            return np.diag(scale) @ matrix
    return None


def from_transforms(lens: Floats, ego_to_frame: Floats | None) -> Calibration | None:
    """None unless the transform holds the camera above the road."""
    if ego_to_frame is None or np.linalg.inv(ego_to_frame)[2, 3] < _LOWEST:
        return None
    # Many drivers name the camera's body, with z up, where its optical frame is due.
    is_body = ego_to_frame[2, 2] > 0.7
    ego_to_camera = _BODY_TO_OPTICAL @ ego_to_frame if is_body else ego_to_frame.copy()
    ego_to_camera[:3, 3] += np.linalg.solve(lens[:, :3], lens[:, 3])
    return Calibration(lens[:, :3], ego_to_camera)


def from_key(camera: BagCamera, lens: Floats | None, size: Size, name: str) -> Calibration | None:
    """None if neither the user nor the bag gives a lens."""
    if camera.has_lens:
        return camera.calibration(size, name)
    if lens is None:
        return None
    any_lens = camera.model_copy(update={"fov_deg": 60})
    return Calibration(lens[:, :3], any_lens.calibration(size, name).ego_to_camera)
