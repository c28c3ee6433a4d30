"""The keys of `openai:`, and its budget. Importing this does not import openai."""

import os
from dataclasses import dataclass
from typing import Any, Literal
from urllib.parse import urlsplit

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, field_validator

from drivetrust._errors import UserError
from drivetrust._models._jobs import TrainedSpec
from drivetrust._models._requests import Answerer, Request
from drivetrust._models.api._image_tokens import billed_tokens
from drivetrust._schema import Schema

OPENAI_URL = "https://api.openai.com/v1"
_CHARACTERS_PER_TOKEN = 4


@dataclass
class Spending:
    requests: int = 0
    tokens: int = 0


class Budget(Schema):
    """The most that one invocation may spend on a model."""

    requests: NonNegativeInt | None = None
    tokens: NonNegativeInt | None = None

    def reached_by(self, spent: Spending) -> str | None:
        """The limit that allows no further request, such as `500 requests`."""
        for unit, limit in self:
            if limit is not None and getattr(spent, unit) >= limit:
                return f"{limit:,} {unit}"
        return None


class OpenAISpec(TrainedSpec):
    """A model behind an OpenAI-compatible API. The engine tracks what it spends."""

    budget: Budget = Budget()
    base_url: str | None = None
    """By default OPENAI_BASE_URL, or else OpenAI's own."""
    api_key_env: str = Field("OPENAI_API_KEY", repr=False)
    temperature: float | None = Field(0.0, ge=0)
    """null sends none, and leaves it to the server."""
    detail: Literal["auto", "low", "high", "original"] | None = None
    image_first: bool = True
    """Lets a server's prefix cache share an image among its questions."""
    logprobs: bool = True
    extra_body: dict[str, Any] = {}
    """Further fields of each request, such as `reasoning_effort`."""
    version: str | None = None
    """Change it when the server has new weights under the old name."""
    concurrency: PositiveInt = 8
    timeout: PositiveFloat = 120.0
    retries: NonNegativeInt = 5
    image_tokens: NonNegativeInt | None = None
    """What a dry run counts for an image, in place of the provider's formula."""

    @field_validator("model")
    @classmethod
    def _is_named(cls, model: str) -> str:
        if not model.partition(":")[2]:
            raise ValueError("name a model after 'openai:'.")
        return model

    @field_validator("base_url")
    @classmethod
    def _is_address(cls, url: str | None) -> str | None:
        if url is not None and (problem := _address_problem(url)):
            raise ValueError(problem)
        return url

    @field_validator("api_key_env")
    @classmethod
    def _is_variable(cls, name: str) -> str:
        # Never quoted, since the usual mistake is to write the key itself here.
        if not name.isidentifier() or name != name.upper():
            raise ValueError("give the name of an environment variable, in capitals.")
        return name

    @property
    def label(self) -> str:
        return self.name or self.target.rpartition("/")[2]

    @property
    def abilities(self) -> frozenset[str]:
        return frozenset({"generate", "candidates"} if self.logprobs else {"generate"})

    @property
    def samples(self) -> bool:
        return self.temperature != 0

    @property
    def address(self) -> str:
        url = self.base_url or os.environ.get("OPENAI_BASE_URL") or OPENAI_URL
        if problem := _address_problem(url):
            raise UserError(f"OPENAI_BASE_URL: {problem}")
        return url.rstrip("/")

    def api_key(self) -> str:
        return os.environ.get(self.api_key_env, "").strip()

    def identity(self) -> dict[str, Any]:
        deciding = {"temperature", "detail", "image_first", "logprobs", "extra_body", "version"}
        settings = self.model_dump(include=deciding, exclude_defaults=True)
        return {"api": self.address, "model": self.target, **settings}

    def problems(self) -> list[str]:
        key = self.api_key()
        if not key and (self.address == OPENAI_URL or "api_key_env" in self.model_fields_set):
            return [f"{self.model} needs a key; set {self.api_key_env} in the environment."]
        if not (key.isascii() and key.isprintable()):
            return [f"{self.api_key_env} holds characters that no key has; set it again."]
        return []

    def expected_tokens(self, job: Request) -> int:
        """An estimate, for a dry run and for a server that reports no usage."""
        text = (len(job.prompt) + len(job.system or "")) // _CHARACTERS_PER_TOKEN
        if self.image_tokens is None:
            images = sum(billed_tokens(self.target, self.detail, i.source) for i in job.images)
        else:
            images = self.image_tokens * len(job.images)
        return text + images + job.max_tokens

    def load(self) -> Answerer:
        if problems := self.problems():
            raise UserError(problems[0])
        from drivetrust._models.api._answerer import ApiAnswerer

        return ApiAnswerer(self)


def _address_problem(url: str) -> str | None:
    try:
        parts = urlsplit(url)
    except ValueError:
        parts = urlsplit("")
    if parts.scheme not in ("http", "https") or not parts.hostname:
        return "give an address such as http://localhost:8000/v1."
    if parts.username or parts.password or parts.query:
        return "an address is recorded with the run, so keep keys out of it; use `api_key_env`."
    return None
