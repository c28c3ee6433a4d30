"""A reel as an MP4 file: clean beside corrupted, and the view from above."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from drivetrust._data import Floats, Reel, Shot, Size
from drivetrust._hashing import digest, file_checksum
from drivetrust._imaging import Pixels, encode_mp4
from drivetrust._plain_names import as_heading
from drivetrust._runs import small_jpeg
from drivetrust.views._card_pictures import CHANGED_COLOUR, CLEAN_COLOUR
from drivetrust.views._names import shorten
from drivetrust.views._theme import fallback_fonts
from drivetrust.views._video._lettering import as_written, line_height, rgb, write
from drivetrust.views._video._overhead import ALARM, Car, OverheadView
from drivetrust.views._video._shapes import draw_ribbon, planned_path

_GAP, _HEAD, _LABEL, _BANNER, _FOOT = 8, 58, 28, 38, 26
_CAPTION_SIZE, _CAPTION_LINES = 17, 3
_CAPTION = _CAPTION_LINES * line_height(_CAPTION_SIZE) + _GAP
_ABOVE_WIDTH, _LEAST_BODY = 256, 380
_BESIDE, _ALONE = (496, 400), (720, 432)  # the room for a picture
_PANORAMA = 2.4
"""Two pictures of a wider shape would be slits side by side, so one goes above the other."""
_FAINT = "#555555"
_KEY = "thick: plan · dots: driven · thin: route"
_BANNER_SECONDS, _HELD_SECONDS, _HELD_FRAMES = 0.95, 1.0, 5
_AFTER_A_CRASH = 3.0  # seconds
# Two videos of this size fit into a report. Only a very long one may be larger.
_USUAL_BYTES = 1_300_000
_BITS_A_SECOND = (200_000, 1_300_000)
_POSTER_SIDE = 1024


def film(reel: Reel) -> tuple[bytes, bytes]:
    """The MP4 file, and its poster as a JPEG."""
    times, failing = _times(reel), reel.corrupted or reel.clean
    onsets = (
        shot.time
        for shot, before in zip(failing, [None, *failing], strict=False)
        if shot.event and shot.event != (before and before.event)
    )
    telling = max(onsets, default=times[-1]) if reel.poster_time is None else reel.poster_time
    telling, poster = min(telling, times[-1]), b""

    def frames() -> Iterator[tuple[float, Pixels]]:
        nonlocal poster
        painter = _Painter(reel)
        for time in times:
            frame = painter.frame(time)
            if not poster and time >= telling - 1e-6:
                poster = small_jpeg(Image.fromarray(frame), _POSTER_SIDE)
            yield time, frame
        for held in np.linspace(0, _HELD_SECONDS, _HELD_FRAMES + 1)[1:]:
            yield times[-1] + held, frame

    # The encoder may run a second ahead of its limit.
    seconds = times[-1] - times[0] + _HELD_SECONDS + 1
    video = encode_mp4(frames(), int(np.clip(8 * _USUAL_BYTES / seconds, *_BITS_A_SECOND)))
    return video, poster


def shown_texts(reel: Reel) -> list[str]:
    """The model's and the user's words that stand on the frames, each once."""
    shots = [*reel.clean, *reel.corrupted]
    texts = [reel.title, *(text for shot in shots for text in (shot.explanation, shot.event))]
    return list(dict.fromkeys(as_written(text) for text in texts if text))


def reel_key(reel: Reel) -> str:
    """Changes whenever the video would, and is found without drawing. Pictures tell the road."""
    scene, camera = reel.overhead, reel.calibration
    shots = [
        (
            *(float(shot.time), shot.picture.key, shot.explanation, shot.event),
            *map(_numbers, (shot.pose, shot.speed, shot.plan)),
        )
        for shot in (*reel.clean, *reel.corrupted)
    ]
    moving = (ask(time) for ask in (scene.users, scene.is_red) if ask for time in _times(reel))
    lens = (camera.intrinsics, camera.ego_to_camera) if camera else ()
    fixed = scene.route, scene.car, scene.corridor, scene.stop_line, scene.on_road is None
    words = reel.model, reel.condition, reel.title, reel.notice, reel.poster_time, len(reel.clean)
    numbers = list(map(_numbers, (*moving, *lens, *fixed)))
    return digest(_drawing_code(), fallback_fonts(), words, shots, numbers)


def _numbers(values: object) -> str:
    return np.asarray(values, float).tobytes().hex()


@cache
def _drawing_code() -> list[str]:
    return [file_checksum(file) for file in sorted(Path(__file__).parent.glob("*.py"))]


def _times(reel: Reel) -> list[float]:
    """The clean drive goes on for a little after a crash, to show that it gets through."""
    end = (reel.corrupted or reel.clean)[-1].time + _AFTER_A_CRASH + 1e-6
    shots = (*reel.clean, *reel.corrupted)
    return sorted({round(float(shot.time), 6) for shot in shots if shot.time <= end})


@dataclass
class _Side:
    """One drive, as far as it has been drawn."""

    shots: Sequence[Shot]
    label: str
    colour: str
    corner: tuple[int, int] = (0, 0)
    now: int = -1
    banner: str = ""
    banner_time: float = 0.0

    def advance(self, time: float) -> bool:
        """Whether there is a new shot. A drive that has ended keeps its last, and its banner."""
        before = self.now
        while self.now + 1 < len(self.shots) and (
            self.now < 0 or self.shots[self.now + 1].time <= time + 1e-6
        ):
            self.now += 1
            shot = self.shots[self.now]
            # Timed from its start, so that an event which lasts is not shown beyond its end.
            is_over = not shot.event and shot.time > self.banner_time + _BANNER_SECONDS
            if is_over or shot.event not in ("", self.banner):
                self.banner, self.banner_time = shot.event, shot.time
        return self.now != before


class _Painter:
    """Draws a reel's frames in order, each over the one before."""

    def __init__(self, reel: Reel) -> None:
        self._reel = reel
        sides = [
            _Side(reel.clean, "Clean", CLEAN_COLOUR),
            _Side(reel.corrupted, as_heading(reel.condition), CHANGED_COLOUR),
        ]
        self._sides = [side for side in sides if side.shots]
        self._decoded: tuple[object, Pixels] | None = None
        height, width = self._picture(self._sides[0].shots[0]).shape[:2]
        is_beside = len(self._sides) == 2 and width / height < _PANORAMA
        room = _BESIDE if is_beside else _ALONE
        scale = min(room[0] / width, room[1] / height)
        self._size: Size = max(round(width * scale), 1), max(round(height * scale), 1)
        self._projection = self._into_picture((width, height))
        self._column = room[0]
        step = room[0] + _GAP, _LABEL + self._size[1] + _CAPTION
        for number, side in enumerate(self._sides):
            across, down = (number, 0) if is_beside else (0, number)
            side.corner = _GAP + across * step[0], _HEAD + down * step[1]
        right, bottom = np.add(self._sides[-1].corner, step).tolist()
        body = max(bottom - _HEAD, _LEAST_BODY)
        body += body % 2  # H.264 wants even sides.
        self._above = OverheadView(reel, (_ABOVE_WIDTH, body - _LABEL))
        self._above_corner = right, _HEAD + _LABEL
        self._canvas = np.full(
            (_HEAD + body + _FOOT, right + _ABOVE_WIDTH + _GAP, 3), 255, np.uint8
        )
        self._draw_fixed_parts()

    def frame(self, time: float) -> Pixels:
        for side in self._sides:
            if side.advance(time):
                self._draw_side(side)
        cars = [Car(side.shots, side.now, side.colour, bool(side.banner)) for side in self._sides]
        view, (x, y) = self._above.draw(time, cars), self._above_corner
        self._canvas[y : y + len(view), x : x + _ABOVE_WIDTH] = view
        self._paint(x, 4, _ABOVE_WIDTH, 30, "white")
        write(self._canvas, f"{time:z.1f} s", (x, 4), _ABOVE_WIDTH, 22, bold=True, align="right")
        return self._canvas

    def _draw_fixed_parts(self) -> None:
        reel, canvas, (x, _) = self._reel, self._canvas, self._above_corner
        write(canvas, reel.title, (_GAP, 6), x - 2 * _GAP, 18, lines=2)
        model = shorten(reel.model, 30)
        write(canvas, model, (x, 35), _ABOVE_WIDTH, 15, colour=_FAINT, align="right")
        self._paint(x, _HEAD, _ABOVE_WIDTH, _LABEL, _FAINT)
        write(canvas, "From above", (x + _GAP, _HEAD + 3), 200, 17, colour="white", bold=True)
        foot = len(canvas) - _FOOT + 4
        write(canvas, reel.notice, (_GAP, foot), x - 2 * _GAP, 15, colour=_FAINT)
        write(canvas, _KEY, (x, foot + 2), _ABOVE_WIDTH, 13, colour=_FAINT, align="right")

    def _draw_side(self, side: _Side) -> None:
        canvas, column, shot, (x, y) = self._canvas, self._column, side.shots[side.now], side.corner
        self._paint(x, y, column, _LABEL, side.colour)
        write(canvas, side.label, (x + _GAP, y + 3), column - 130, 17, colour="white", bold=True)
        if shot.speed is not None and np.isfinite(shot.speed):
            speed, corner = f"{3.6 * shot.speed:z.0f} km/h", (x + column - 110 - _GAP, y + 3)
            write(canvas, speed, corner, 110, 17, colour="white", align="right")
        (width, height), top = self._size, y + _LABEL
        self._paint(x, top, column, height + _CAPTION, "white")
        left = x + (column - width) // 2
        canvas[top : top + height, left : left + width] = self._with_plan(shot, side.colour)
        if side.banner:
            self._paint(x, top, column, _BANNER, ALARM)
            size = 21 if len(side.banner) < 36 else 15
            corner = x, top + (_BANNER - line_height(size)) // 2
            write(
                canvas, side.banner, corner, column, size, colour="white", bold=True, align="center"
            )
        said = shot.explanation and shot.explanation.strip() and f"“{shot.explanation.strip()}”"
        corner = x, top + height + 4
        write(canvas, said or "", corner, column, _CAPTION_SIZE, lines=_CAPTION_LINES)

    def _with_plan(self, shot: Shot, colour: str) -> Pixels:
        picture = self._picture(shot)
        # Halved first: averaging areas of any other size takes longer than decoding 4K.
        while picture.shape[1] >= 2 * self._size[0] and len(picture) > 1:
            half = picture.shape[1] // 2, len(picture) // 2
            picture = cv2.resize(picture, half, interpolation=cv2.INTER_LINEAR)
        picture = cv2.resize(picture, self._size, interpolation=cv2.INTER_LINEAR)
        if self._projection is not None and (path := planned_path(shot)) is not None:
            draw_ribbon(picture, path, self._projection, self._reel.overhead.car[1], colour)
        return picture

    def _picture(self, shot: Shot) -> Pixels:
        """On footage both sides start from the same frame, which is decoded once."""
        source = shot.picture.source
        if not self._decoded or self._decoded[0] != source.checksum:
            self._decoded = source.checksum, source.load()
        return shot.picture.render(self._decoded[1])

    def _into_picture(self, original: Size) -> Floats | None:
        if (camera := self._reel.calibration) is None:
            return None
        scale = np.diag([*np.divide(self._size, original), 1])
        scale[:2, 2] = (scale.diagonal()[:2] - 1) / 2  # A pixel's place is that of its middle.
        return scale @ camera.intrinsics @ camera.ego_to_camera[:3, [0, 1, 3]]

    def _paint(self, x: int, y: int, width: int, height: int, colour: str) -> None:
        cv2.rectangle(self._canvas, (x, y, width, height), rgb(colour), cv2.FILLED)
