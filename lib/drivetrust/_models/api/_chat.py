"""Sends one chat completion: retries it, gives up what the server rejects, and reads the reply."""

import itertools
import math
import random
import threading
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import openai

from drivetrust._errors import UserError
from drivetrust._models._jobs import Payload, StopRunError
from drivetrust._models._requests import Request, spellings
from drivetrust._models.api._images import Encoding, Images
from drivetrust._models.api._rejections import Rejection
from drivetrust._models.api._spec import OpenAISpec
from drivetrust._scoring import END_THINK, THINK

# The most that the API gives, and the most that some of its models and Azure give.
_TOP_LOGPROBS, _FEWER_LOGPROBS = 20, 5
_LONGEST_WAIT = 300.0
_OPTIONAL = {"max_tokens", "temperature", "logprobs", "seed"}

_NOT_GREEDY = "the server rejects `temperature`, so none was sent: replies may be sampled."
_NO_LOGPROBS = "the server {} `logprobs`, so its answers have no probabilities."
_FEW_LOGPROBS = (
    f"the server rejects `top_logprobs: {_TOP_LOGPROBS}`, so probabilities come from the "
    f"{_FEWER_LOGPROBS} likeliest tokens, and an answer that is not among them counts as 0."
)
_FILTERED = "the provider's content filter blocked some trials, which count as refused."


class UnreachableError(UserError):
    """Retries have not helped."""


class RejectedError(UserError):
    """The server will not take this request, so a retry cannot help."""


class Chat:
    """Several threads share it.

    What one request had to give up is spared the others, but only if it was then answered: the
    error of a request that fails anyway may name a parameter that is not to blame.
    """

    def __init__(self, spec: OpenAISpec) -> None:
        self.stopping = threading.Event()
        self._spec = spec
        self._key = spec.api_key()
        self._rejected: set[str] = set()
        self._oversizes: list[tuple[int, int]] = []
        # Retried here, since only its body tells whether a 429 is worth another try.
        self._client = openai.OpenAI(
            api_key=self._key or "none", base_url=spec.address, timeout=spec.timeout, max_retries=0
        )

    def complete(self, request: Request, images: Images) -> Payload:
        rejected = set(self._rejected)
        oversizes: list[tuple[int, int]] = []
        forms = self._forms_worth_trying(images)
        form = next(forms)
        while True:
            options = self._options(request, rejected)
            result = self._send(request, form.urls, options)
            if not isinstance(result, Rejection):
                self._rejected |= rejected
                self._oversizes += oversizes
                break
            if result.is_filtered:
                result = {"text": "", "finish": "refusal", "note": _FILTERED}
                break
            if result.is_too_large and (smaller := next(forms, None)):
                oversizes.append(form.sizes)
                form = smaller
            elif named := result.named(_OPTIONAL & options.keys()):
                if "logprobs" in named and "top_logprobs" not in rejected:
                    named = named - {"logprobs"} | {"top_logprobs"}
                rejected |= named
            else:
                raise self._error(result)
        if form.rounding_error:
            result["note"] = f"{result.get('note', '')}\n{_rounding_note(request, form)}".strip()
        return result

    def close(self) -> None:
        self._client.close()

    def _forms_worth_trying(self, images: Images) -> Iterator[Encoding]:
        """Those not known to be too large, and the smallest in any case."""
        for number in itertools.count():
            if not (form := images.form(number)):
                return
            largest, total = form.sizes
            is_over = any(largest >= one and total >= every for one, every in self._oversizes)
            if not (is_over and images.form(number + 1)):
                yield form

    def _send(
        self, request: Request, image_urls: Sequence[str], options: Mapping[str, Any]
    ) -> Payload | Rejection:
        """Waits out passing faults, so a rejection that it returns would come again."""
        attempt = 0
        while True:
            try:
                response = self._client.chat.completions.with_raw_response.create(
                    model=self._spec.target, messages=self._messages(request, image_urls), **options
                )
                return self._payload(response.http_response.json(), request, options)
            except openai.APIStatusError as error:
                rejection = Rejection(error)
                if rejection.is_out_of_credit or not rejection.is_passing:
                    return rejection
                problem, wait = self._problem(rejection), rejection.retry_after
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

    def _messages(self, request: Request, image_urls: Sequence[str]) -> Any:
        detail = {"detail": self._spec.detail} if self._spec.detail else {}
        images = [{"type": "image_url", "image_url": {"url": url, **detail}} for url in image_urls]
        text = {"type": "text", "text": request.prompt}
        content = [*images, text] if self._spec.image_first else [text, *images]
        system = [{"role": "system", "content": request.system}] if request.system else []
        return [*system, {"role": "user", "content": content}]

    def _options(self, request: Request, rejected: set[str]) -> dict[str, Any]:
        spec = self._spec
        limit = "max_completion_tokens" if "max_tokens" in rejected else "max_tokens"
        options: dict[str, Any] = {limit: request.max_tokens, "extra_body": spec.extra_body}
        if spec.temperature is not None and "temperature" not in rejected:
            options["temperature"] = spec.temperature
        if spec.samples and "seed" not in rejected:
            options["seed"] = request.seed
        if spec.logprobs and request.candidates and "logprobs" not in rejected:
            top = _FEWER_LOGPROBS if "top_logprobs" in rejected else _TOP_LOGPROBS
            options |= {"logprobs": True, "top_logprobs": top}
        return options

    def _problem(self, rejection: Rejection) -> str:
        reason = self._redacted(rejection.reason)[:400]
        return f"{self._spec.label}: HTTP {rejection.status}, {reason}"

    def _error(self, rejection: Rejection) -> UserError:
        problem = self._problem(rejection)
        if rejection.is_out_of_credit:
            return StopRunError(
                f"Credit has run out ({problem}); add some and run again: the replies are kept."
            )
        if rejection.is_unauthorized:
            return StopRunError(f"{problem}; check {self._spec.api_key_env}.")
        if rejection.status == 404:
            return StopRunError(f"{problem}; check the model's name and `base_url`.")
        if rejection.is_too_large:
            return RejectedError(f"{problem}; give it fewer or smaller images.")
        return RejectedError(problem)

    def _payload(self, response: Any, request: Request, options: Mapping[str, Any]) -> Payload:
        choice, usage = response["choices"][0], response.get("usage") or {}
        finish = str(choice.get("finish_reason"))
        # Gemini adds its reason, as in "content_filter: OTHER", and may send no message.
        is_filtered = finish.startswith("content_filter")
        message = (choice.get("message") or {}) if is_filtered else choice["message"]
        text, reasoning = _answer_and_reasoning(message)
        # The odds would be read at the reasoning's first "yes" or "A".
        odds = None if reasoning else choice.get("logprobs")
        refused = message.get("refusal") or is_filtered
        lacks_odds = bool(text) and not (refused or choice.get("logprobs"))
        if reasoning and (finish == "length" or not text):
            # Kept only here, where it shows the user why the answer is short or missing.
            text = f"{THINK}{reasoning}{END_THINK if text else ''}{text}"
        payload = {
            "text": self._redacted(text),
            "logprobs": _candidate_logprobs(odds, request.candidates),
            "finish": "refusal" if refused else "length" if finish == "length" else "stop",
            "prompt_tokens": usage.get("prompt_tokens"),
            "reply_tokens": usage.get("completion_tokens"),
        }
        if notes := [*self._notes(request, options, lacks_odds), *[_FILTERED] * is_filtered]:
            payload["note"] = "\n".join(notes)
        return payload

    def _notes(
        self, request: Request, options: Mapping[str, Any], lacks_odds: bool
    ) -> Iterator[str]:
        if self._spec.temperature is not None and "temperature" not in options:
            yield _NOT_GREEDY
        if self._spec.logprobs and request.candidates:
            if "logprobs" not in options:
                yield _NO_LOGPROBS.format("rejects")
            elif lacks_odds:
                yield _NO_LOGPROBS.format("ignores")
            elif options["top_logprobs"] == _FEWER_LOGPROBS:
                yield _FEW_LOGPROBS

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


def _rounding_note(request: Request, form: Encoding) -> str:
    steps = dict.fromkeys(step.name for image in request.images for step in image.transforms)
    under = f" under {' and '.join(steps)}" if steps else ""
    return (
        f"some noisy images{under} were too large for the server without loss, so their values "
        f"were rounded, by at most {form.rounding_error} of 255. Nothing was smoothed or scaled."
    )
