"""What a provider's error means. The providers differ in its shape, its status and its words."""

import email.utils
import re
import time
from collections.abc import Mapping
from typing import Any

import openai

_RETRYABLE = (408, 409, 429)
_FILTERED = {"content_filter", "content_policy_violation", "data_inspection_failed"}
_OUT_OF_CREDIT = {"insufficient_quota", "billing_hard_limit_reached", "billing_not_active"}
# Anthropic and Google send these as HTTP 400, with the code of any other bad request.
_SAYS_NO_CREDIT = re.compile("credit balance is too low|reached your .*usage limits", re.IGNORECASE)
_SAYS_WRONG_KEY = re.compile("valid API key|API key expired", re.IGNORECASE)
_SAYS_TOO_LARGE = re.compile(r"\bexceeds\b.*\d ?(MB|bytes)\b")


class Rejection:
    """A response with an error status."""

    def __init__(self, error: openai.APIStatusError) -> None:
        self.status = error.status_code
        self.retry_after = _retry_after(error.response.headers)
        self._text = error.response.text
        self._fields = fields = _fields(error.body)
        said = fields.get("message") or fields.get("detail") or self._text or error.message
        self.reason = " ".join(str(said).split())
        self._codes = {str(fields.get("code")), str(fields.get("type"))}

    @property
    def is_passing(self) -> bool:
        return self.status >= 500 or self.status in _RETRYABLE

    @property
    def is_filtered(self) -> bool:
        return self.status == 400 and bool(self._codes & _FILTERED)

    @property
    def is_out_of_credit(self) -> bool:
        is_coded = self.status == 402 or bool(self._codes & _OUT_OF_CREDIT)
        return is_coded or self._says(_SAYS_NO_CREDIT)

    @property
    def is_unauthorized(self) -> bool:
        return self.status in (401, 403) or self._says(_SAYS_WRONG_KEY)

    @property
    def is_too_large(self) -> bool:
        """In bytes, not in tokens or pixels."""
        return self.status == 413 or self._says(_SAYS_TOO_LARGE)

    def named(self, parameters: set[str]) -> set[str]:
        """Those of the parameters that it objects to."""
        if self.status in (400, 403, 422):
            # The whole body comes last, since it may quote the whole request.
            for text in (str(self._fields.get("param")), self.reason, self._text):
                if found := {name for name in parameters if name in text.lower()}:
                    return found
        return set()

    def _says(self, words: re.Pattern[str]) -> bool:
        return self.status == 400 and bool(words.search(self.reason))


def _fields(body: object) -> Mapping[str, Any]:
    if isinstance(body, list) and body:  # Google's, which the client does not unwrap.
        body = body[0].get("error") if isinstance(body[0], dict) else None
    return body if isinstance(body, dict) else {}


def _retry_after(headers: Mapping[str, str]) -> float | None:
    for name, scale in (("retry-after-ms", 1e-3), ("retry-after", 1.0)):
        try:
            return max(0.0, float(headers[name]) * scale)
        except (KeyError, ValueError):
            continue
    date = email.utils.parsedate_tz(headers.get("retry-after", ""))
    return max(0.0, email.utils.mktime_tz(date) - time.time()) if date else None
