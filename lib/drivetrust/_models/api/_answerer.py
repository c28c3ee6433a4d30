"""Asks an API: many requests at once, within a budget, losing no reply that was paid for."""

from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import replace

import numpy as np

from drivetrust._errors import UserError, describe_error
from drivetrust._models._jobs import Batch, Failure, Payload, StopRunError
from drivetrust._models._requests import RecipeRenderer, Request
from drivetrust._models.api._chat import Chat, RejectedError, UnreachableError
from drivetrust._models.api._images import Images
from drivetrust._models.api._spec import OpenAISpec, Spending

_UNREACHED_IN_A_ROW = _REJECTED_IN_A_ROW = 8
_CONTROL_PROMPT, _CONTROL_TOKENS = "Say yes.", 32


class ApiAnswerer:
    def __init__(self, spec: OpenAISpec) -> None:
        self.spent = Spending()
        self._spec = spec
        self._chat = Chat(spec)
        self._render = RecipeRenderer()
        self._encoded: tuple[str, Images] = ("", Images([]))
        # One request goes alone, to learn what the server accepts before many repeat a mistake.
        self._max_in_flight = 1
        self._unreached = 0
        self._rejected, self._rejected_at_control = 0, 0
        self._stop: BaseException | None = None

    def answer(self, requests: Sequence[Request], batch_size: int | None) -> Iterator[Batch]:
        self._stop, self._unreached = None, 0
        self._chat.stopping.clear()
        in_flight: dict[Future[Payload], int] = {}
        with ThreadPoolExecutor(self._spec.concurrency) as threads:
            try:
                for position, request in enumerate(requests):
                    while len(in_flight) >= self._max_in_flight:
                        yield self._collect(in_flight, requests)
                    if not self._must_stop():
                        self._send_control_if_due(request)
                    if self._must_stop():
                        break
                    try:
                        images = self._images(request)
                    except Exception as error:
                        yield [(position, Failure(describe_error(error)))]
                        continue
                    self.spent.requests += 1
                    in_flight[threads.submit(self._chat.complete, request, images)] = position
                while in_flight:
                    yield self._collect(in_flight, requests)
            except KeyboardInterrupt as interruption:
                self._stop = interruption
                self._chat.stopping.set()
                while in_flight:
                    yield self._collect(in_flight, requests)
            finally:
                self._chat.stopping.set()
        if self._stop:
            raise self._stop

    def close(self) -> None:
        self._chat.close()

    def _must_stop(self) -> bool:
        if not self._stop and (limit := self._spec.budget.reached_by(self.spent)):
            self._stop = StopRunError(
                f"{self._spec.label} has spent its budget of {limit}; run again to spend as much "
                "more, or raise `budget`: the replies so far are kept."
            )
        return self._stop is not None

    def _collect(self, in_flight: dict[Future[Payload], int], requests: Sequence[Request]) -> Batch:
        batch: Batch = []
        for future in wait(in_flight, return_when=FIRST_COMPLETED).done:
            position = in_flight.pop(future)
            if error := future.exception():
                self._count_failure(error)
                batch.append((position, Failure(describe_error(error))))
                continue
            payload = future.result()
            self.spent.tokens += _usage(payload) or self._spec.expected_tokens(requests[position])
            self._rejected, self._rejected_at_control = 0, 0
            self._max_in_flight, self._unreached = self._spec.concurrency, 0
            batch.append((position, payload))
        return batch

    def _send_control_if_due(self, request: Request) -> None:
        """Stop if the server also rejects a request like this one with harmless content.

        A count alone cannot tell: one bad image has many questions, and a second run asks only
        the trials that failed.
        """
        if self._rejected < max(_REJECTED_IN_A_ROW, 2 * self._rejected_at_control):
            return
        tokens = max(request.max_tokens, _CONTROL_TOKENS)
        control = replace(request, images=(), prompt=_CONTROL_PROMPT, max_tokens=tokens)
        grey = [np.full((224, 224, 3), 128, np.uint8)] if request.images else []
        self.spent.requests += 1
        try:
            self.spent.tokens += _usage(self._chat.complete(control, Images(grey)))
            self._rejected_at_control = self._rejected
        except RejectedError as error:
            self._stop = StopRunError(
                f"The server rejected {self._rejected} trials in a row, and then a harmless test "
                f"request ({error}); correct that and run again: the replies so far are kept."
            )
        except UserError as error:
            self._count_failure(error)

    def _count_failure(self, error: BaseException) -> None:
        self._rejected += isinstance(error, RejectedError)
        self._unreached += isinstance(error, UnreachableError)
        if self._unreached >= _UNREACHED_IN_A_ROW:
            error = StopRunError(
                f"{_UNREACHED_IN_A_ROW} trials in a row got no reply ({error}); check the server "
                "and run again: the replies so far are kept."
            )
        if isinstance(error, StopRunError):
            self._stop = self._stop or error
            self._chat.stopping.set()

    def _images(self, request: Request) -> Images:
        if request.group != self._encoded[0]:
            self._encoded = request.group, Images(self._render(request.images))
        return self._encoded[1]


def _usage(payload: Payload) -> int:
    return (payload.get("prompt_tokens") or 0) + (payload.get("reply_tokens") or 0)
