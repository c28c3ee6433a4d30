"""Asks an API: many requests at once, within a budget, losing no reply that was paid for.

`ApiAnswerer` schedules the requests, and `Chat` sends one, retries it and reads its reply.
"""

import base64
import email.utils
import math
import random
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from typing import Any

import numpy as np
import openai

from drivetrust._errors import UserError, describe_error
from drivetrust._imaging import Pixels, as_png
from drivetrust._models._jobs import Batch, Failure, Payload, StopRunError
from drivetrust._models._requests import RecipeRenderer, Request, spellings
from drivetrust._models.api._spec import OpenAISpec, Spending
from drivetrust._scoring import END_THINK, THINK

_UNREACHED_IN_A_ROW = 8

_TOP_LOGPROBS = 20  # The most that the API gives.
_LONGEST_WAIT = 300.0
_OPTIONAL = ("max_tokens", "temperature", "logprobs", "seed")
_OUT_OF_CREDIT = ("insufficient_quota", "billing_hard_limit_reached", "billing_not_active")
_RETRYABLE = (408, 409, 429)
_NOT_GREEDY = "the server rejects `temperature`, so none was sent: replies may be sampled."


class ApiAnswerer:
    def __init__(self, spec: OpenAISpec) -> None:
        self.spent = Spending()
        self._spec = spec
        self._chat = Chat(spec)
        self._render = RecipeRenderer()
        self._encoded: tuple[str, list[str]] = ("", [])
        # One request goes alone, to learn what the server accepts before many repeat a mistake.
        self._max_in_flight = 1
        self._unreached = 0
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
                    if self._must_stop():
                        break
                    try:
                        urls = self._image_urls(request)
                    except Exception as error:
                        yield [(position, Failure(describe_error(error)))]
                        continue
                    self.spent.requests += 1
                    in_flight[threads.submit(self._chat.complete, request, urls)] = position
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
            counted = (payload["prompt_tokens"] or 0) + (payload["reply_tokens"] or 0)
            self.spent.tokens += counted or self._spec.expected_tokens(requests[position])
            self._max_in_flight, self._unreached = self._spec.concurrency, 0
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


class UnreachableError(UserError):
    """Retries have not helped."""


class Chat:
    """Sends one chat completion, with retries. Several threads share it."""

    def __init__(self, spec: OpenAISpec) -> None:
        self.stopping = threading.Event()
        self._spec = spec
        self._key = spec.api_key()
        self._rejected: set[str] = set()
        # Retried here, since only its body tells whether a 429 is worth another try.
        self._client = openai.OpenAI(
            api_key=self._key or "none", base_url=spec.address, timeout=spec.timeout, max_retries=0
        )

    def complete(self, request: Request, image_urls: Sequence[str]) -> Payload:
        attempt = 0
        while True:
            options = self._options(request)
            try:
                response = self._client.chat.completions.with_raw_response.create(
                    model=self._spec.target, messages=self._messages(request, image_urls), **options
                )
                return self._payload(response.http_response.json(), request, options)
            except openai.APIStatusError as error:
                if self._drop_rejected_options(error, options):
                    continue
                problem = self._message_or_raise(error)
                wait = _retry_after(error.response.headers)
            except openai.APIConnectionError as error:
                problem, wait = self._redacted(f"{self._spec.address}: {error}"), None
            except (ValueError, LookupError, TypeError, AttributeError):
                problem, wait = f"{self._spec.address} did not send a chat completion", None
            if wait is not None and wait > _LONGEST_WAIT:
                raise StopRunError(
                    f"{problem}; it asks for {wait:.0f} s of rest, so run again later."
                )
            backoff = min(0.5 * 2**attempt, 30) * random.uniform(0.75, 1)
            attempt += 1
            if attempt > self._spec.retries or self.stopping.wait(
                backoff if wait is None else wait
            ):
                raise UnreachableError(problem)

    def close(self) -> None:
        self._client.close()

    def _messages(self, request: Request, image_urls: Sequence[str]) -> Any:
        detail = {"detail": self._spec.detail} if self._spec.detail else {}
        images = [{"type": "image_url", "image_url": {"url": url, **detail}} for url in image_urls]
        text = {"type": "text", "text": request.prompt}
        content = [*images, text] if self._spec.image_first else [text, *images]
        return [{"role": "user", "content": content}]

    def _options(self, request: Request) -> dict[str, Any]:
        spec, rejected = self._spec, self._rejected
        limit = "max_completion_tokens" if "max_tokens" in rejected else "max_tokens"
        options: dict[str, Any] = {limit: request.max_tokens, "extra_body": spec.extra_body}
        if spec.temperature is not None and "temperature" not in rejected:
            options["temperature"] = spec.temperature
        if spec.samples and "seed" not in rejected:
            options["seed"] = request.seed
        if spec.logprobs and request.candidates and "logprobs" not in rejected:
            options |= {"logprobs": True, "top_logprobs": _TOP_LOGPROBS}
        return options

    def _drop_rejected_options(
        self, error: openai.APIStatusError, options: Mapping[str, Any]
    ) -> bool:
        """Stop sending the optional parameters that the error names. True if there were any."""
        if error.status_code not in (400, 403, 422):
            return False
        named = {name for name in _OPTIONAL if name in options and name in error.message}
        self._rejected |= named
        return bool(named)

    def _message_or_raise(self, error: openai.APIStatusError) -> str:
        """The server's message if a retry may help; otherwise it is raised."""
        body = error.body if isinstance(error.body, dict) else {}
        said = " ".join(str(body.get("message") or body.get("detail") or error.message).split())
        problem = f"{self._spec.label}: HTTP {error.status_code}, {self._redacted(said)[:400]}"
        if error.status_code == 402 or any(c in _OUT_OF_CREDIT for c in (error.code, error.type)):
            raise StopRunError(
                f"Credit has run out ({problem}); add some and run again: the replies are kept."
            ) from None
        if error.status_code in (401, 403):
            raise StopRunError(f"{problem}; check {self._spec.api_key_env}.") from None
        if error.status_code == 404:
            raise StopRunError(f"{problem}; check the model's name and `base_url`.") from None
        if error.status_code < 500 and error.status_code not in _RETRYABLE:
            raise UserError(problem) from None
        return problem

    def _payload(self, response: Any, request: Request, options: Mapping[str, Any]) -> Payload:
        choice, usage = response["choices"][0], response.get("usage") or {}
        message, finish = choice["message"], choice.get("finish_reason")
        text, reasoning = _answer_and_reasoning(message)
        # The odds would be read at the reasoning's first "yes" or "A".
        odds = None if reasoning else choice.get("logprobs")
        if reasoning and (finish == "length" or not text):
            # Kept only here, where it shows the user why the answer is short or missing.
            text = f"{THINK}{reasoning}{END_THINK if text else ''}{text}"
        refused = message.get("refusal") or finish == "content_filter"
        payload = {
            "text": self._redacted(text),
            "logprobs": _candidate_logprobs(odds, request.candidates),
            "finish": "refusal" if refused else "length" if finish == "length" else "stop",
            "prompt_tokens": usage.get("prompt_tokens"),
            "reply_tokens": usage.get("completion_tokens"),
        }
        if self._spec.temperature is not None and "temperature" not in options:
            payload["note"] = _NOT_GREEDY
        return payload

    def _redacted(self, text: str) -> str:
        """Hide the key, which some servers quote back. Placeholders such as `no` are left."""
        return text.replace(self._key, "[key]") if len(self._key) >= 8 else text


def _answer_and_reasoning(message: Mapping[str, Any]) -> tuple[str, str]:
    text = message.get("content") or message.get("refusal") or ""
    if isinstance(text, list):
        parts = (part for part in text if part.get("type") not in ("thinking", "reasoning"))
        text = "".join(part.get("text", "") for part in parts)
    reasoning = str(message.get("reasoning_content") or message.get("reasoning") or "").strip()
    # A server may put unfinished reasoning into both fields.
    return "" if text.strip() == reasoning else text, reasoning


def _candidate_logprobs(given: Any, candidates: Sequence[str]) -> dict[str, float] | None:
    """The candidates' log-probabilities, at the token where the reply first writes one."""
    try:
        return _read_logprobs(given["content"], candidates) or None
    except (LookupError, TypeError, AttributeError):
        return None  # None were offered, or in a form that must not cost the reply.


def _read_logprobs(steps: Any, candidates: Sequence[str]) -> dict[str, float]:
    names = {form: candidate for candidate in candidates for form in spellings(candidate)}
    step = next((step for step in steps if step["token"] in names), steps[0])
    found: dict[str, float] = {}
    for rival in step["top_logprobs"]:
        if name := names.get(rival["token"]):
            found[name] = float(np.logaddexp(found.get(name, -math.inf), rival["logprob"]))
    return found


def _retry_after(headers: Mapping[str, str]) -> float | None:
    for name, scale in (("retry-after-ms", 1e-3), ("retry-after", 1.0)):
        try:
            return max(0.0, float(headers[name]) * scale)
        except (KeyError, ValueError):
            continue
    date = email.utils.parsedate_tz(headers.get("retry-after", ""))
    return max(0.0, email.utils.mktime_tz(date) - time.time()) if date else None
