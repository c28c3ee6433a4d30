"""Images as plain data: where the pixels come from and what is done to them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
from numpy.typing import NDArray

from drivetrust._hashing import digest
from drivetrust._inputs import corruptions

if TYPE_CHECKING:
    from drivetrust._imaging._geometry import Geometry

Pixels = NDArray[np.uint8]
"""RGB, height × width × 3."""

Corruption = Callable[[Pixels, np.random.Generator], Pixels]


class ImageSource(Protocol):
    """A picklable reference to pixels: a file, a video's frame or a rendered scene."""

    @property
    def name(self) -> str:
        """What the user calls it; never an absolute path that they did not write."""

    @property
    def checksum(self) -> str:
        """Changes whenever the pixels do, and is found without decoding them."""

    def load(self) -> Pixels: ...


class Operand(Protocol):
    """An array that a transform takes besides the image: its depth, or another frame."""

    @property
    def checksum(self) -> str: ...

    def load(self) -> NDArray[Any]: ...


@dataclass(frozen=True)
class Transform:
    """One seeded change of an image. `fingerprint` stands for the function in cache keys."""

    name: str
    fingerprint: str
    function: Callable[..., Pixels] = field(compare=False, repr=False)
    seed: int = 0
    operand: Operand | None = field(default=None, repr=False)
    """Loaded, it is the function's third argument."""
    moves: "Callable[[Geometry], Geometry] | None" = field(default=None, compare=False, repr=False)
    """If it changes the point of view: the result's geometry, from the image's."""

    def __call__(self, image: Pixels) -> Pixels:
        operands = [] if self.operand is None else [self.operand.load()]
        return self.function(image, np.random.default_rng(self.seed), *operands)


@dataclass(frozen=True)
class ImageRecipe:
    source: ImageSource
    transforms: tuple[Transform, ...] = ()

    @cached_property
    def key(self) -> str:
        steps = [
            (step.fingerprint, step.seed, *([step.operand.checksum] if step.operand else []))
            for step in self.transforms
        ]
        return digest(self.source.checksum, steps)

    @property
    def is_settled_by_key(self) -> bool:
        """False if it has a user's corruption, whose result may also depend on files."""
        return not any(step.fingerprint in corruptions for step in self.transforms)

    def then(self, transform: Transform) -> "ImageRecipe":
        return ImageRecipe(self.source, (*self.transforms, transform))

    def render(self, decoded: Pixels | None = None) -> Pixels:
        """The final pixels. Pass the decoded source to share it among several recipes."""
        image = self.source.load() if decoded is None else decoded
        for transform in self.transforms:
            image = transform(image)
        return image

    def describe(self) -> dict[str, object]:
        return {
            "image": self.source.name,
            "checksum": self.source.checksum,
            "transforms": [{"name": step.name, "seed": step.seed} for step in self.transforms],
        }


def loading_order(source: ImageSource) -> str:
    """Frames of one file are quickest to decode in order."""
    inner = source
    while hasattr(inner, "original"):
        inner = inner.original
    return getattr(inner, "order", None) or source.checksum
