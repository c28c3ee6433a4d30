"""Turning a study's reels into the videos of its run."""

from collections.abc import Collection
from dataclasses import replace

from drivetrust._data import Reel
from drivetrust._imaging import ImageRecipe
from drivetrust._pictures import drawn_once
from drivetrust._runs import RunWriter, Video
from drivetrust.views import film, reel_key, show_video, shown_texts

_RENDERED = "Rendered scene"


class Videos:
    """Numbers them in order. A cell that is run again replaces its own."""

    def __init__(self, writer: RunWriter) -> None:
        self._writer = writer
        self._numbers: dict[tuple[str, str, str], int] = {}

    def keep(self, reel: Reel, rendered: Collection[str]) -> Video:
        """Draw a reel, unless that very video has been kept; show it, and stage its files.

        `rendered` names the data sets whose frames must say that they are rendered.
        """
        if reel.dataset in rendered and "rendered" not in reel.notice.lower():
            reel = replace(reel, notice=" · ".join(filter(None, (_RENDERED, reel.notice))))
        key = reel_key(reel)
        content = self._writer.earlier_video(key) or _filmed(reel, key)
        row = reel.model, reel.item, reel.condition
        number = self._numbers.setdefault(row, len(self._numbers) + 1)
        sources = (shot.picture.source for shot in (*reel.clean, *reel.corrupted))
        video = Video(
            self._writer.full_name(str(number)),
            *(reel.title, reel.model, reel.dataset, reel.item, reel.condition),
            key=key,
            texts=shown_texts(reel),
            pictures=list(dict.fromkeys(ImageRecipe(source).key for source in sources)),
        )
        for file, part in zip(video.files, content, strict=True):
            self._writer.add_file(file, part)
        show_video(video, content)
        return video


def _filmed(reel: Reel, key: str) -> tuple[bytes, bytes]:
    if not all(shot.picture.is_settled_by_key for shot in (*reel.clean, *reel.corrupted)):
        return film(reel)
    movie, poster = drawn_once([f"{key}.mp4", f"{key}.jpg"], lambda: film(reel))
    return movie, poster
