"""Many requests at once, within a budget, losing no reply that was paid for."""

import base64
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait

from drivetrust._errors import describe_error
from drivetrust._imaging import Pixels, as_png
from drivetrust._models._jobs import Batch, Failure, Payload, StopRunError
from drivetrust._models._metered import Spending
from drivetrust._models._requests import Renderer, Request
from drivetrust._models.api._chat import Chat, UnreachableError
from drivetrust._models.api._spec import OpenAISpec

_UNREACHED_IN_A_ROW = 8


class ApiAnswerer:
    def __init__(self, spec: OpenAISpec) -> None:
        self.spent = Spending()
        self._spec = spec
        self._chat = Chat(spec)
        self._render = Renderer()
        self._encoded: tuple[str, list[str]] = ("", [])
        # One request goes alone, to learn what the server accepts before many repeat a mistake.
        self._width = 1
        self._unreached = 0
        self._stop: BaseException | None = None

    def answer(self, requests: Sequence[Request], batch_size: int | None) -> Iterator[Batch]:
        self._stop, self._unreached = None, 0
        self._chat.stopping.clear()
        flying: dict[Future[Payload], int] = {}
        with ThreadPoolExecutor(self._spec.concurrency) as threads:
            try:
                for position, request in enumerate(requests):
                    while len(flying) >= self._width:
                        yield self._land(flying, requests)
                    if self._must_stop():
                        break
                    try:
                        urls = self._image_urls(request)
                    except Exception as error:
                        yield [(position, Failure(describe_error(error)))]
                        continue
                    self.spent.requests += 1
                    flying[threads.submit(self._chat.complete, request, urls)] = position
                while flying:
                    yield self._land(flying, requests)
            except KeyboardInterrupt as interruption:
                self._stop = interruption
                self._chat.stopping.set()
                while flying:
                    yield self._land(flying, requests)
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

    def _land(self, flying: dict[Future[Payload], int], requests: Sequence[Request]) -> Batch:
        batch: Batch = []
        for future in wait(flying, return_when=FIRST_COMPLETED).done:
            position = flying.pop(future)
            if error := future.exception():
                self._count_failure(error)
                batch.append((position, Failure(describe_error(error))))
                continue
            payload = future.result()
            counted = (payload["prompt_tokens"] or 0) + (payload["reply_tokens"] or 0)
            self.spent.tokens += counted or self._spec.expected_tokens(requests[position])
            self._width, self._unreached = self._spec.concurrency, 0
            batch.append((position, payload))
        return batch

    def _count_failure(self, error: BaseException) -> None:
        self._unreached += isinstance(error, UnreachableError)
        if self._unreached >= _UNREACHED_IN_A_ROW:
            error = StopRunError(
                f"{_UNREACHED_IN_A_ROW} trials in a row got no reply ({error}); check the server "
                "and run again: the replies so far are kept."
            )
        if isinstance(error, StopRunError):
            self._stop = self._stop or error
            self._chat.stopping.set()

    def _image_urls(self, request: Request) -> list[str]:
        if request.group != self._encoded[0]:
            self._encoded = request.group, [_as_url(p) for p in self._render(request.images)]
        return self._encoded[1]


def _as_url(pixels: Pixels) -> str:
    """PNG, since JPEG would smooth away the very noise and attacks under study."""
    return f"data:image/png;base64,{base64.b64encode(as_png(pixels)).decode()}"
