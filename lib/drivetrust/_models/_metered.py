"""Models whose replies are paid for."""

from dataclasses import dataclass
from typing import Any

from pydantic import NonNegativeInt

from drivetrust._models._jobs import ModelSpec
from drivetrust._schema import Schema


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


class MeteredSpec(ModelSpec):
    """The engine gives its loaded model a `spent`, which outlives the loading."""

    budget: Budget = Budget()

    def expected_tokens(self, job: Any) -> int:
        """A guess for a dry run."""
        raise NotImplementedError
