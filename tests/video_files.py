"""Videos whose frames say, in black and white bars, which they are."""

import struct
from fractions import Fraction

import av
import numpy as np

BITS = 10


def numbered(number, size=(80, 48)):
    bits = (number >> np.arange(size[0]) * BITS // size[0]) & 1
    return np.broadcast_to(255 * bits[None, :, None], (size[1], size[0], 3)).astype(np.uint8)


def number_of(frame):
    row = frame.load()[0, :, 1].reshape(BITS, -1).mean(axis=1)
    return int((row > 127) @ 2 ** np.arange(BITS))


def write_video(
    path,
    ticks=range(90),
    *,
    rate=30,
    picture=numbered,
    codec="libx264",
    options=(),
    metadata=(),
    rotation=0,
    audio=0,
    muxer=None,
    **settings,
):
    """A frame at each tick of 1 / `rate` seconds. Those before 0 are hidden by an edit list."""
    flags = {"movflags": "use_metadata_tags+faststart"} if metadata else {}
    with av.open(str(path), "w", format=muxer, container_options=flags) as file:
        file.metadata.update(metadata)
        stream = file.add_stream(codec, rate=rate, options={"g": "12", **dict(options)})
        stream.height, stream.width = picture(0).shape[:2]
        for name, value in settings.items():
            setattr(stream.codec_context, name, value)
        if rotation:
            stream.set_display_rotation(rotation)
        sound = audio and file.add_stream("pcm_s16le", rate=8000, layout="mono")
        for tick in ticks:
            frame = av.VideoFrame.from_ndarray(picture(tick - ticks[0]), format="rgb24")
            frame.pts, frame.time_base = tick, 1 / Fraction(rate)
            file.mux(stream.encode(frame))
        file.mux(stream.encode())
        for second in range(audio):
            silence = av.AudioFrame.from_ndarray(np.zeros((1, 8000), np.int16), layout="mono")
            silence.sample_rate, silence.pts = 8000, 8000 * second
            file.mux(sound.encode(silence))
    return path


def keep_only(path, *spans):
    """Edit an MP4 as players do, with an edit list of (start, end) in seconds."""
    data = bytearray(path.read_bytes())
    at = data.rindex(b"elst") - 4
    size, delay = struct.unpack_from(">I16xi", data, at)
    movie, media = (
        struct.unpack_from(">I", data, data.rindex(box) + 16)[0] for box in (b"mvhd", b"mdhd")
    )
    edits = b"".join(
        struct.pack(">IiI", round((end - start) * movie), round(start * media) + delay, 1 << 16)
        for start, end in spans
    )
    data[at : at + size] = struct.pack(">I4sII", 16 + len(edits), b"elst", 0, len(spans)) + edits
    for box in (b"moov", b"trak", b"edts"):
        at = data.rindex(box) - 4
        grown = struct.unpack_from(">I", data, at)[0] + 16 + len(edits) - size
        struct.pack_into(">I", data, at, grown)
    path.write_bytes(data)
    return path
