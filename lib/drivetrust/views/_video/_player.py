"""Videos in a notebook, the inspector and the report, as data addresses."""

import io
from dataclasses import dataclass

from PIL import Image

from drivetrust._data import grouped, in_turn
from drivetrust._runs import Run, Video, stored_videos
from drivetrust._text import excerpt
from drivetrust.views._card_pictures import data_address
from drivetrust.views._display import render, show
from drivetrust.views._masking import Mask

_MOST_IN_A_NOTEBOOK = 8_000_000  # bytes of one video
_MOST_IN_A_REPORT = 3_000_000  # bytes of all, to which base64 adds a third
_CONTROLS = 0.065  # of the width
_WITHHELD = "The video is withheld, as it may show private details."


@dataclass(frozen=True)
class Player:
    title: str
    file: str
    poster: str = ""
    movie: str = ""
    note: str = ""
    shape: float = 1.0
    """Width over height, with room below the frame, where controls would cover the captions."""


def player(
    video: Video, content: tuple[bytes, bytes] | None, most: int = _MOST_IN_A_NOTEBOOK
) -> Player:
    """`content` is the MP4 and its poster. Of one with over `most` bytes, only the poster shows."""
    title, (file, _) = excerpt(video.title, 400), video.files
    if content is None:
        return Player(title, file, note="The run folder no longer has this video.")
    movie, poster = content[0], data_address("image/jpeg", content[1])
    if len(movie) > most:
        return Player(title, file, poster, note="It is too large for this page; open its file.")
    with Image.open(io.BytesIO(content[1])) as image:
        shape = round(1 / (image.height / image.width + _CONTROLS), 3)
    return Player(title, file, poster, data_address("video/mp4", movie), shape=shape)


def show_video(video: Video, content: tuple[bytes, bytes]) -> None:
    shown = player(video, content)
    show(render("video", video=shown), f"{shown.title} ({shown.file})")


def report_players(run: Run, mask: Mask | None) -> dict[str, list[Player]]:
    """By notebook, worst first. Notebooks take turns at the room that a report has.

    A notebook's first keeps at least its poster. Later ones that do not fit are only named.
    """
    stored = in_turn(grouped(stored_videos(run.manifest), lambda pair: pair[0]))
    players: dict[str, list[Player]] = {notebook: [] for notebook, _ in stored}
    room = _MOST_IN_A_REPORT
    for notebook, video in stored:
        content, file = video.read(run.folder), video.files[0]
        # The poster is there twice, to play and to print.
        size = len(content[0]) + 2 * len(content[1]) if content else 0
        if mask and mask.hides_video(video):
            shown = Player(excerpt(mask.text(video.title), 400), file, note=_WITHHELD)
        elif size <= room:
            shown, room = player(video, content), room - size
        elif players[notebook]:
            shown = Player(excerpt(video.title, 400), file)
        else:
            shown = player(video, content, most=0)
        players[notebook].append(shown)
    return players
