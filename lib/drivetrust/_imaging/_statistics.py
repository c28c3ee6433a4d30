"""Plain statistics of a picture, which need no model and no reference."""

import cv2
import numpy as np
from numpy.typing import NDArray

from drivetrust._imaging._recipes import Pixels

STATISTICS = ("brightness", "contrast", "colour", "darkest", "clipped", "noise", "across", "down")
# Immerkær's kernel: it cancels smooth shading and straight edges, and leaves the noise.
_NOISE_KERNEL = np.array([[1, -2, 1], [-2, 4, -2], [1, -2, 1]], np.float32) / 6


def image_statistics(image: Pixels) -> NDArray[np.float64]:
    """The logarithms of `STATISTICS`; the last two are the strength of edges in each direction."""
    grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
    mean, deviation = (value.item() for value in cv2.meanStdDev(grey))
    shares = np.bincount(grey.ravel(), minlength=256) / grey.size
    values = (
        mean,
        deviation,
        cv2.mean(cv2.cvtColor(image, cv2.COLOR_RGB2HSV))[1],
        shares.cumsum().searchsorted(0.01),
        100 * shares[250:].sum(),
        np.abs(cv2.filter2D(grey, cv2.CV_32F, _NOISE_KERNEL)).mean(),
        np.abs(cv2.Sobel(grey, cv2.CV_32F, 1, 0)).mean(),
        np.abs(cv2.Sobel(grey, cv2.CV_32F, 0, 1)).mean(),
    )
    return np.log1p(np.array(values, float))
