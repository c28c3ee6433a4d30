"""A loaded checkpoint that answers requests in batches."""

import gc
import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, TypeVar

from drivetrust._errors import describe_error
from drivetrust._models._jobs import Batch, Failure, Payload, prefetch
from drivetrust._models._requests import RecipeRenderer, Request
from drivetrust._models.hf._decoding import Decoder, generate_padded
from drivetrust._models.hf._loading import Checkpoint
from drivetrust._models.hf._memory import is_out_of_memory, release_memory
from drivetrust._models.hf._sharing import Branch, SharedPrefixRunner, reason_not_to_share
from drivetrust._models.hf._spec import HfSpec

_SHARED_BATCH = {"cpu": 64, "other": 128}
_PLAIN_BATCH = 8
# A batch closes at this many images or prefix tokens, which bounds its memory and its duration.
_IMAGES_PER_BATCH = 16
_PREFIX_TOKENS_PER_BATCH = {"cpu": 3000, "other": 16000}
_BLIND_NOTE = "cannot run without an image, so trials that have none showed it a grey one."
_TOO_LONG_NOTE = "ran the trials that may outgrow its context alone, without a shared prefix."

_Work = TypeVar("_Work")


class HfAnswerer:
    def __init__(self, spec: HfSpec) -> None:
        self.checkpoint = Checkpoint(spec)
        self.decoder = Decoder(self.checkpoint)
        self.notes: list[str] = []
        self._hardware = "cpu" if self.checkpoint.device.type == "cpu" else "other"
        self._largest_batch = 2**30
        self._shared: SharedPrefixRunner | None = None
        if spec.share_prefix:
            if reason := reason_not_to_share(self.checkpoint):
                self.notes.append(f"runs in plain batches, without a shared prefix: {reason}.")
            else:
                self._shared = SharedPrefixRunner(self.checkpoint, self.decoder)

    def answer(self, requests: Sequence[Request], batch_size: int | None) -> Iterator[Batch]:
        if limit := self.checkpoint.spec.max_tokens:
            requests = [replace(r, max_tokens=min(r.max_tokens, limit)) for r in requests]
        is_blind = not all(request.images for request in requests)
        if is_blind and self.checkpoint.takes_one_image:
            self._note(_BLIND_NOTE)
        if self._shared:
            size = batch_size or _SHARED_BATCH[self._hardware]
            return self._answer_shared(self._shared, requests, size)
        size = batch_size or _PLAIN_BATCH
        return self._answer_padded(
            list(enumerate(requests)), size if self.checkpoint.pads_safely else 1
        )

    @cached_property
    def gradients(self) -> Any:
        from drivetrust._models.hf._gradients import Gradients

        return Gradients(self.checkpoint, self.decoder, self._note)

    def close(self) -> None:
        vars(self).clear()
        gc.collect()  # Reference cycles hold the weights.
        release_memory()

    def _answer_shared(
        self, runner: SharedPrefixRunner, requests: Sequence[Request], size: int
    ) -> Iterator[Batch]:
        render = RecipeRenderer()
        groups: dict[tuple[str, str | None], list[int]] = {}
        for position, request in enumerate(requests):
            groups.setdefault((request.group, request.system), []).append(position)
        token_budget = _PREFIX_TOKENS_PER_BATCH[self._hardware]
        waiting: list[tuple[int, Branch]] = []
        too_long: list[int] = []
        for group, future in prefetch(
            lambda g: runner.prepare([requests[p] for p in g], render), groups.values()
        ):
            try:
                prepared = future.result()
                if not runner.can_share(prepared, max(requests[p].max_tokens for p in group)):
                    too_long += group
                    continue
                prefix = runner.prefix(prepared)
            except Exception as error:
                yield [(position, Failure(describe_error(error))) for position in group]
                continue
            # In order of their tokens, so that prompts which open alike share a batch.
            for suffix, position in sorted(zip(prepared.suffixes, group, strict=True)):
                waiting.append((position, Branch(requests[position], prefix, suffix)))
            held = {branch.prefix for _, branch in waiting}
            if (
                len(waiting) + len(group) > size
                or len(held) >= _IMAGES_PER_BATCH
                or sum(prefix.length for prefix in held) >= token_budget
            ):
                yield from self._in_batches(waiting, runner.generate, size)
                waiting = []
        yield from self._in_batches(waiting, runner.generate, size)
        if too_long:
            self._note(_TOO_LONG_NOTE)
            yield from self._answer_padded([(p, requests[p]) for p in too_long], 1)

    def _note(self, note: str) -> None:
        if note not in self.notes:
            self.notes.append(note)

    def _answer_padded(self, requests: Sequence[tuple[int, Request]], size: int) -> Iterator[Batch]:
        render = RecipeRenderer()

        def generate(batch: Sequence[Request]) -> list[Payload]:
            images = [render(request.images) for request in batch]
            return generate_padded(self.checkpoint, self.decoder, batch, images)

        def image_count(numbered: tuple[int, Request]) -> int:
            return len(numbered[1].images)

        for _, alike in itertools.groupby(sorted(requests, key=image_count), image_count):
            yield from self._in_batches(list(alike), generate, size)

    def _in_batches(
        self,
        work: Sequence[tuple[int, _Work]],
        generate: Callable[[Sequence[_Work]], list[Payload]],
        size: int,
    ) -> Iterator[Batch]:
        """Run work in batches. One that fails is halved, until only the trial at fault fails."""
        start = 0
        while start < len(work):
            batch = work[start : start + min(size, self._largest_batch)]
            start += len(batch)
            try:
                payloads = generate([part for _, part in batch])
            except Exception as error:
                failure, lacked_memory = Failure(describe_error(error)), is_out_of_memory(error)
            else:
                yield [(position, p) for (position, _), p in zip(batch, payloads, strict=True)]
                continue
            # Outside the handler, whose traceback would keep the failed batch's tensors alive.
            half = (len(batch) + 1) // 2
            if lacked_memory:
                release_memory()
            if len(batch) == 1:
                yield [(batch[0][0], failure)]
                continue
            if lacked_memory:
                self._largest_batch = half
                self.notes.append(f"ran out of memory, and went on in batches of {half}.")
            yield from self._in_batches(batch, generate, half)
