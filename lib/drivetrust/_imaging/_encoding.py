"""Frames into an MP4 file that every browser plays."""

from collections.abc import Iterable
from fractions import Fraction
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory

from drivetrust._errors import UserError
from drivetrust._imaging._recipes import Pixels

_TICK = Fraction(1, 1000)
_USUAL_RATE = 10
_BT601 = 6  # of ITU-T H.273. Without the tag, a browser guesses the colours from the frame's size.


def encode_mp4(frames: Iterable[tuple[float, Pixels]], most_bits_a_second: int) -> bytes:
    """H.264 of frames at their rising times, in seconds. They have one size, with even sides.

    Frames are taken one at a time. The limit matters for noise, which cannot be compressed.
    """
    import av

    codec, options = _encoder(most_bits_a_second)
    rest = iter(frames)
    start, first = next(rest)
    with TemporaryDirectory() as folder:
        # A real file, since `faststart` opens it again to move the index to the front.
        path = Path(folder, "video.mp4")
        with av.open(str(path), "w", options={"movflags": "faststart"}) as file:
            stream = file.add_stream(codec, _USUAL_RATE, options)
            assert isinstance(stream, av.VideoStream)
            stream.height, stream.width = first.shape[:2]
            stream.pix_fmt = "yuv420p"
            stream.codec_context.time_base = _TICK
            stream.codec_context.colorspace = _BT601
            stamp = -1
            for time, pixels in chain([(start, first)], rest):
                frame = av.VideoFrame.from_ndarray(pixels, "rgb24")
                stamp = max(round((time - start) / _TICK), stamp + 1)
                frame.pts, frame.time_base = stamp, _TICK
                file.mux(stream.encode(frame))
            file.mux(stream.encode())
        return path.read_bytes()


def _encoder(bits: int) -> tuple[str, dict[str, str]]:
    """PyPI's PyAV and conda-forge's usual FFmpeg have x264. The latter's LGPL build does not."""
    import av

    limits = {"maxrate": str(bits), "g": str(5 * _USUAL_RATE), "bf": "0"}
    if "libx264" in av.codecs_available:
        return "libx264", {**limits, "bufsize": str(bits), "crf": "25", "preset": "superfast"}
    if "libopenh264" in av.codecs_available:
        return "libopenh264", {**limits, "b": str(bits * 3 // 4)}
    raise UserError("This FFmpeg cannot write H.264; install PyAV from PyPI, or set `videos` to 0.")
