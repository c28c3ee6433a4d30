"""The one decoder of image files: pixels as a person sees the picture."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageCms, ImageOps, UnidentifiedImageError

from drivetrust._errors import UserError, describe_error
from drivetrust._hashing import file_checksum
from drivetrust._imaging._recipes import Pixels

MAX_FILE_BYTES = 512 * 2**20
MAX_PIXELS = 100_000_000
IMAGE_SUFFIXES = frozenset(
    f".{name}" for name in ["jpg", "jpeg", "png", "webp", "tif", "tiff", "bmp", "gif", "ppm", "pgm"]
)
# Pillow knows many more, some of which start other programs.
_FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "PPM")
_TOO_MANY_PIXELS = f"is too large: over {MAX_PIXELS // 10**6} million pixels"


@dataclass(frozen=True)
class ImageFile:
    """An image on disk. Making one does not touch the disk."""

    path: Path
    name: str

    @property
    def checksum(self) -> str:
        try:
            return file_checksum(self.path)
        except OSError as error:
            raise self._error(self.problem() or describe_error(error)) from error

    def problem(self) -> str | None:
        return image_problem(self.path)

    def load(self) -> Pixels:
        try:
            with _opened(self.path) as image:
                return as_seen(image)
        except _ImageError as problem:
            raise self._error(str(problem)) from problem

    def stored_size(self) -> tuple[int, int]:
        """The width and height in its header, before any rotation. Nothing is decoded."""
        try:
            with _opened(self.path) as image:
                return image.size
        except _ImageError as problem:
            raise self._error(str(problem)) from problem

    def _error(self, problem: str) -> UserError:
        return UserError(f"The image {self.name} {problem}; replace it or leave it out.")


def image_problem(path: Path) -> str | None:
    """Why a file cannot be used, as the end of a sentence ("is missing"); None if it can."""
    try:
        with _opened(path) as image:
            if image.format == "PNG":
                image.verify()
            elif not (image.format == "JPEG" and _ends_with(path, b"\xff\xd9")):
                image.load()
    except _ImageError as problem:
        return str(problem)
    return None


def encoded_problem(content: bytes) -> str | None:
    """The same for a file's bytes, but quicker: only JPEG and PNG are checked to their end."""
    try:
        with _opened(content) as image:
            if image.format == "PNG":
                image.verify()
            elif image.format == "JPEG" and not content.endswith(b"\xff\xd9"):
                image.load()
    except _ImageError as problem:
        return str(problem)
    return None


def as_seen(image: Image.Image) -> Pixels:
    """Upright 8-bit RGB, with anything transparent laid over white."""
    ImageOps.exif_transpose(image, in_place=True)
    if image.mode.startswith(("I", "F")):
        image = _to_eight_bits(image)
    elif image.mode == "CMYK":
        image = _from_inks(image)
    if image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA"))
    return np.array(image if image.mode == "RGB" else image.convert("RGB"))


def as_png(pixels: Pixels) -> bytes:
    encoded = io.BytesIO()
    Image.fromarray(pixels).save(encoded, "PNG", compress_level=3)
    return encoded.getvalue()


class _ImageError(Exception):
    pass


@contextmanager
def _opened(file: Path | bytes) -> Iterator[Image.Image]:
    """Opens within the limits, and words whatever goes wrong while the image is in use."""
    try:
        if isinstance(file, Path) and not file.is_file():
            raise _ImageError("is not a file" if file.exists() else "is missing")
        if (file.stat().st_size if isinstance(file, Path) else len(file)) > MAX_FILE_BYTES:
            raise _ImageError(f"is too large: over {MAX_FILE_BYTES // 2**20} MiB")
        with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
            image = Image.open(file if isinstance(file, Path) else io.BytesIO(file), "r", _FORMATS)
        with image:
            if image.width * image.height > MAX_PIXELS:
                raise _ImageError(_TOO_MANY_PIXELS)
            yield image
    except Image.DecompressionBombError as error:
        raise _ImageError(_TOO_MANY_PIXELS) from error
    except UnidentifiedImageError as error:
        raise _ImageError(f"is unreadable: not one of {', '.join(_FORMATS)}") from error
    except PermissionError as error:
        raise _ImageError("is unreadable: permission denied") from error
    except (OSError, SyntaxError, ValueError, EOFError, IndexError) as error:
        raise _ImageError(f"is truncated or damaged ({describe_error(error)})") from error


def _ends_with(path: Path, marker: bytes) -> bool:
    with path.open("rb") as file:
        file.seek(-len(marker), io.SEEK_END)
        return file.read() == marker


def _to_eight_bits(image: Image.Image) -> Image.Image:
    """Deep greyscale, which Pillow would clip. It already rescales deep colour."""
    values = np.nan_to_num(np.asarray(image, dtype=np.float32))
    floating_white = 1 if values.max() <= 1 else 255
    white = floating_white if image.mode == "F" else 65535
    grey = Image.fromarray(np.rint(values * (255 / white)).clip(0, 255).astype(np.uint8))
    if "transparency" in image.info:
        grey.putalpha(Image.fromarray(values != image.info["transparency"]))
    return grey


def _from_inks(image: Image.Image) -> Image.Image:
    try:
        profile = io.BytesIO(image.info["icc_profile"])
        screen = ImageCms.createProfile("sRGB")
        return ImageCms.profileToProfile(image, profile, screen, outputMode="RGB") or image
    except (KeyError, TypeError, ImageCms.PyCMSError):
        return image
