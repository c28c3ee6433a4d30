"""`camera:`, a user's description of a forward camera, for pictures with no calibration."""

import math
from contextlib import suppress
from typing import Any, Self

import numpy as np
from pydantic import Field, PositiveFloat, field_validator, model_validator

from drivetrust._data import Calibration, Size
from drivetrust._errors import UserError
from drivetrust._schema import Schema

_Row = tuple[float, float, float]


class Camera(Schema):
    """A pinhole that looks along the car, straight above the point whose path is planned."""

    height: float = Field(gt=0, le=10)
    """Metres above the road."""
    fov_deg: PositiveFloat | None = Field(default=None, lt=180)
    """From the left edge of the picture to the right."""
    intrinsics: tuple[_Row, _Row, _Row] | None = None
    """In pixels of the upright picture, in place of `fov_deg`."""
    pitch_deg: float = Field(default=0.0, gt=-90, lt=90)
    """Positive downward."""

    @field_validator("intrinsics", mode="before")
    @classmethod
    def _is_a_camera_matrix(cls, value: Any) -> Any:
        if value is None:
            return None
        with suppress(TypeError, ValueError):
            matrix = np.array(value, dtype=float).reshape(3, 3)
            if matrix.diagonal().min() > 0 and not np.tril(matrix, -1).any() and matrix[2, 2] == 1:
                return matrix.tolist()
        raise ValueError("write it as [[fx, 0, cx], [0, fy, cy], [0, 0, 1]], in pixels.")

    @model_validator(mode="after")
    def _has_one_lens(self) -> Self:
        if (self.fov_deg is None) == (self.intrinsics is None):
            raise ValueError(
                "give either `fov_deg`, the horizontal field of view, or `intrinsics`."
            )
        return self

    def calibration(self, size: Size, pictures: str) -> Calibration:
        """For pictures of this size, which an error calls by the name given."""
        sin, cos = math.sin(math.radians(self.pitch_deg)), math.cos(math.radians(self.pitch_deg))
        ego_to_camera = np.eye(4)
        ego_to_camera[:3, :3] = [[0, -1, 0], [-sin, 0, -cos], [cos, 0, -sin]]
        ego_to_camera[:3, 3] = -self.height * ego_to_camera[:3, 2]
        width, height = size
        if self.fov_deg:
            focal = width / 2 / math.tan(math.radians(self.fov_deg) / 2)
            intrinsics = np.array([[focal, 0, width / 2], [0, focal, height / 2], [0, 0, 1]])
        else:
            intrinsics = np.array(self.intrinsics, dtype=float)
        x, y = intrinsics[:2, 2]
        if not (1 < x < width and 1 < y < height):
            raise UserError(
                f"`intrinsics` put the centre at ({x:g}, {y:g}), but {pictures} is {width} × "
                f"{height}; give them in pixels at that size, or use `fov_deg`."
            )
        return Calibration(intrinsics, ego_to_camera)
