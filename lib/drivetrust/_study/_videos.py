"""Turning a study's reels into the videos of its run."""

from dataclasses import replace

from drivetrust._data import Reel
from drivetrust._imaging import ImageRecipe
from drivetrust._runs import RunWriter, Video
from drivetrust.views import film, reel_key, show_video, shown_texts

_RENDERED = "Rendered scene"


def keep_video(writer: RunWriter, number: int, reel: Reel, *, is_rendered: bool) -> Video:
    """Draw a reel, unless the run folder already has that very video; show it, and stage it."""
    if is_rendered and "rendered" not in reel.notice.lower():
        reel = replace(reel, notice=" · ".join(filter(None, (_RENDERED, reel.notice))))
    sources = (shot.picture.source for shot in (*reel.clean, *reel.corrupted))
    video = Video(
        writer.full_name(str(number)),
        *(reel.title, reel.model, reel.dataset, reel.item, reel.condition),
        key=reel_key(reel),
        texts=shown_texts(reel),
        pictures=list(dict.fromkeys(ImageRecipe(source).key for source in sources)),
    )
    content = writer.earlier_video(video.key) or film(reel)
    for file, part in zip(video.files, content, strict=True):
        writer.add_file(file, part)
    show_video(video, content)
    return video
