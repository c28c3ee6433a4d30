"""The videos that a run keeps, each of one scored row."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Video:
    """Its entry in the manifest."""

    name: str
    title: str
    model: str
    dataset: str
    item: str
    condition: str
    key: str
    """Of all that it was drawn from, so that a repeated run need not draw it again."""
    texts: list[str]
    """What is written on its frames, and so cannot be masked afterwards."""
    pictures: list[str]
    """The keys of its pictures before any transform."""

    @property
    def files(self) -> tuple[str, str]:
        """The MP4 and its poster, within the run folder."""
        stem = f"videos/{Path(self.name).name}"
        return f"{stem}.mp4", f"{stem}.jpg"

    def read(self, folder: Path) -> tuple[bytes, bytes] | None:
        """None if they have been removed, as from a run that was too large to send."""
        try:
            movie, poster = ((folder / file).read_bytes() for file in self.files)
        except OSError:
            return None
        return movie, poster


def stored_videos(manifest: Mapping[str, Any]) -> Iterator[tuple[str, Video]]:
    """Each with the name of its notebook, which put the worst first."""
    for notebook, entry in manifest["notebooks"].items():
        for part in entry["contents"]:
            if part["kind"] == "video":
                yield notebook, Video(**{each.name: part[each.name] for each in fields(Video)})
