"""One chat completion: its request, its retries and its reply."""

import email.utils
import math
import random
import threading
import time
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import openai

from drivetrust._errors import UserError
from drivetrust._models._jobs import Payload, StopRunError
from drivetrust._models._requests import Request, spellings
from drivetrust._models.api._spec import OpenAISpec

_TOP_LOGPROBS = 20  # The most that the API gives.
_LONGEST_WAIT = 300.0
_OPTIONAL = ("max_tokens", "temperature", "logprobs", "seed")
_OUT_OF_CREDIT = ("insufficient_quota", "billing_hard_limit_reached", "billing_not_active")
_PASSING = (408, 409, 429)
_NOT_GREEDY = "the server rejects `temperature`, so none was sent: replies may be sampled."


class UnreachableError(UserError):
    """Retries have not helped."""


class Chat:
    """Shared by several threads."""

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
                if self._learn_from(error, options):
                    continue
                problem = self._unless_final(error)
                wait = _retry_after(error.response.headers)
            except openai.APIConnectionError as error:
                problem, wait = self._masked(f"{self._spec.address}: {error}"), None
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

    def _learn_from(self, error: openai.APIStatusError, options: Mapping[str, Any]) -> bool:
        """Whether the server named a parameter that the next try can do without."""
        if error.status_code not in (400, 403, 422):
            return False
        named = {name for name in _OPTIONAL if name in options and name in error.message}
        self._rejected |= named
        return bool(named)

    def _unless_final(self, error: openai.APIStatusError) -> str:
        """The server's message, raised if another try cannot help."""
        body = error.body if isinstance(error.body, dict) else {}
        said = " ".join(str(body.get("message") or body.get("detail") or error.message).split())
        problem = f"{self._spec.label}: HTTP {error.status_code}, {self._masked(said)[:400]}"
        if error.status_code == 402 or any(c in _OUT_OF_CREDIT for c in (error.code, error.type)):
            raise StopRunError(
                f"Credit has run out ({problem}); add some and run again: the replies are kept."
            ) from None
        if error.status_code in (401, 403):
            raise StopRunError(f"{problem}; check {self._spec.api_key_env}.") from None
        if error.status_code == 404:
            raise StopRunError(f"{problem}; check the model's name and `base_url`.") from None
        if error.status_code < 500 and error.status_code not in _PASSING:
            raise UserError(problem) from None
        return problem

    def _payload(self, response: Any, request: Request, options: Mapping[str, Any]) -> Payload:
        choice, usage = response["choices"][0], response.get("usage") or {}
        message, finish = choice["message"], choice.get("finish_reason")
        text = message.get("content") or message.get("refusal") or ""
        if isinstance(text, list):
            text = "".join(part.get("text", "") for part in text)
        refused = message.get("refusal") or finish == "content_filter"
        payload = {
            "text": self._masked(text),
            "logprobs": _candidate_logprobs(choice.get("logprobs"), request.candidates),
            "finish": "refusal" if refused else "length" if finish == "length" else "stop",
            "prompt_tokens": usage.get("prompt_tokens"),
            "reply_tokens": usage.get("completion_tokens"),
        }
        if self._spec.temperature is not None and "temperature" not in options:
            payload["note"] = _NOT_GREEDY
        return payload

    def _masked(self, text: str) -> str:
        """Some servers quote the key back. A placeholder such as `no` is not one."""
        return text.replace(self._key, "[key]") if len(self._key) >= 8 else text


def _candidate_logprobs(given: Any, candidates: Sequence[str]) -> dict[str, float] | None:
    """Of the candidates among the likeliest tokens, where the reply first writes one."""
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
