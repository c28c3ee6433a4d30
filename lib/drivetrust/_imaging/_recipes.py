"""Images as plain data: where the pixels come from and what is done to them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from drivetrust._hashing import digest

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


@dataclass(frozen=True)
class Transform:
    """One seeded change of an image. `fingerprint` stands for the function in cache keys."""

    name: str
    fingerprint: str
    function: Corruption = field(compare=False, repr=False)
    seed: int = 0

    def __call__(self, image: Pixels) -> Pixels:
        return self.function(image, np.random.default_rng(self.seed))


@dataclass(frozen=True)
class ImageRecipe:
    source: ImageSource
    transforms: tuple[Transform, ...] = ()

    @cached_property
    def key(self) -> str:
        steps = [(step.fingerprint, step.seed) for step in self.transforms]
        return digest(self.source.checksum, steps)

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
