"""The pixels of an Image or CompressedImage message."""

import io
from typing import Any

import cv2
import numpy as np
from PIL import Image

from drivetrust._imaging import Pixels, as_seen, encoded_problem

# OpenCV names a Bayer pattern by its second row, from the second column.
_BAYER = {
    "bayer_rggb": cv2.COLOR_BayerBG2RGB,
    "bayer_bggr": cv2.COLOR_BayerRG2RGB,
    "bayer_gbrg": cv2.COLOR_BayerGR2RGB,
    "bayer_grbg": cv2.COLOR_BayerGB2RGB,
}
_IN_TWO_DEPTHS = {
    "rgb": (3, None),
    "bgr": (3, cv2.COLOR_BGR2RGB),
    "rgba": (4, cv2.COLOR_RGBA2RGB),
    "bgra": (4, cv2.COLOR_BGRA2RGB),
    "mono": (1, cv2.COLOR_GRAY2RGB),
    **{name: (1, code) for name, code in _BAYER.items()},
}
_ENCODINGS: dict[str, tuple[int, int | None]] = {
    **{f"{name}{bits}": how for name, how in _IN_TWO_DEPTHS.items() for bits in (8, 16)},
    "8uc1": _IN_TWO_DEPTHS["mono"],
    "8uc3": _IN_TWO_DEPTHS["bgr"],
    "8uc4": _IN_TWO_DEPTHS["bgra"],
    **dict.fromkeys(["yuv422", "uyvy"], (2, cv2.COLOR_YUV2RGB_UYVY)),
    **dict.fromkeys(["yuv422_yuy2", "yuyv"], (2, cv2.COLOR_YUV2RGB_YUY2)),
    "nv12": (1, cv2.COLOR_YUV2RGB_NV12),
    "nv21": (1, cv2.COLOR_YUV2RGB_NV21),
}
"""The channels of each, and its conversion to RGB."""


def decode(message: Any) -> Pixels:
    """Raises ValueError with the end of a sentence, such as "is truncated"."""
    try:
        return _compressed(message) if hasattr(message, "format") else _raw(message)
    except (OSError, SyntaxError, cv2.error) as error:
        raise ValueError("is damaged, or of a size that its encoding cannot have") from error


def _compressed(message: Any) -> Pixels:
    content = message.data.tobytes()
    if problem := encoded_problem(content):
        raise ValueError(f"(format {message.format!r:.40}) {problem}")
    pixels = as_seen(Image.open(io.BytesIO(content)))
    # image_transport compresses a mosaic as it is, and colours as any viewer would show them.
    mosaic = _BAYER.get(message.format[:10])
    is_grey = mosaic and (pixels[..., :1] == pixels).all()
    return cv2.cvtColor(pixels[..., 0], mosaic) if is_grey else pixels


def _raw(message: Any) -> Pixels:
    encoding, width, step = message.encoding.lower(), message.width, message.step
    if encoding not in _ENCODINGS:
        raise ValueError(f"has the encoding {message.encoding!r:.40}, not a camera's such as bgr8")
    channels, conversion = _ENCODINGS[encoding]
    depth = 2 if encoding.endswith("16") else 1
    # The colours of NV12 and NV21 follow in half as many rows again.
    rows = message.height * 3 // 2 if encoding.startswith("nv") else message.height
    used = width * channels * depth
    if not (rows and 0 < used <= step and rows * step <= len(message.data)):
        raise ValueError(
            f"has {len(message.data):,} bytes in rows of {step:,}, which cannot hold {width} × "
            f"{message.height} pixels of {encoding}"
        )
    values = message.data[: rows * step].reshape(rows, step)[:, :used]
    if depth == 2:
        values = values[:, 0 if message.is_bigendian else 1 :: 2]
    pixels = np.array(values).reshape(rows, width, channels)
    return pixels if conversion is None else cv2.cvtColor(pixels, conversion)
