"""One model's results: in the cache, or in memory if it has no identity to file them under."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from drivetrust._engine._cache import ReplyCache
from drivetrust._models import Payload


@dataclass
class CacheShelf:
    cache: ReplyCache
    number: int

    def get(self, keys: Sequence[str]) -> Iterator[tuple[str, Payload]]:
        return self.cache.get(self.number, keys)

    def put(self, results: Sequence[tuple[str, Payload]]) -> None:
        if results:
            self.cache.put(self.number, results)


@dataclass
class MemoryShelf:
    results: dict[str, Payload] = field(default_factory=dict)

    def get(self, keys: Sequence[str]) -> Iterator[tuple[str, Payload]]:
        return ((key, self.results[key]) for key in keys if key in self.results)

    def put(self, results: Sequence[tuple[str, Payload]]) -> None:
        self.results.update(results)


Shelf = CacheShelf | MemoryShelf
