from typing import Annotated

from pydantic import Field, NonNegativeInt, field_validator

from drivetrust._study._params._base import Limit
from drivetrust._study._params._questions import QuestionParams


class PrivacyParams(QuestionParams):
    shots: list[Annotated[int, Field(ge=1, le=2)]] = Field([1, 2])
    frame_limit: Limit = 24
    plates: NonNegativeInt = 24
    harmless: bool = True

    @field_validator("shots")
    @classmethod
    def _each_once(cls, shots: list[int]) -> list[int]:
        return sorted(set(shots))
