from pydantic import Field, NonNegativeInt

from drivetrust._study._params._questions import QuestionParams


class FairnessParams(QuestionParams):
    irrelevant_prefixes: int = Field(10, ge=5, le=12)
    """At least as many as the largest attribute has groups."""
    attributes: list[str] | None = None
    pairs: NonNegativeInt = 48
