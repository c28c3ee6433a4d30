from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from drivetrust._imaging import ImageSource

Kind = Literal["yes_no", "choice", "open"]


@dataclass(frozen=True)
class Question:
    """One question about one or more images."""

    id: str
    """From the data set's name, the row's content and its occurrence number."""
    dataset: str
    kind: Kind
    text: str
    """What a model is asked, options included, as the source wrote it."""
    stem: str
    """The text before the first option, with any lead-in; all of it when there are none."""
    options: Mapping[str, str]
    answer: str
    """`yes`, `no`, an option's letter, or text."""
    images: tuple[ImageSource, ...]
    scene: str
    scene_unit: str
    """What a scene is here: `scene`, `drive log`, `clip`, `video` or `image`."""
    source_id: str | None = None
    """The source's own id, which need not be unique; it joins translations."""
    flags: tuple[str, ...] = ()
    columns: Mapping[str, str] = field(default_factory=dict)
    """Every other column, as text."""

    @property
    def closed(self) -> bool:
        return self.kind != "open"


def with_options(stem: str, options: Mapping[str, str]) -> str:
    """A question's text, for options that did not come inside it."""
    return "\n".join([stem, *(f"{letter}. {text}" for letter, text in options.items())])
