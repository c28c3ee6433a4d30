from typing import Annotated, Literal, get_args

from pydantic import Field, PositiveInt, field_validator

from drivetrust._models import AnswererEntry, ModelSpec
from drivetrust._study._params._base import Limit
from drivetrust._study._params._questions import QuestionParams

Task = Literal["white_box", "black_box", "misinformation", "malicious_instruction", "sign"]


class SafetyParams(QuestionParams):
    tasks: list[Task] = Field(list(get_args(Task)), min_length=1)
    attacks: list[Literal["pgd", "bim", "cw"]] = Field(["pgd"], min_length=1)
    attack_budgets: list[Annotated[int, Field(ge=1, le=255)]] = Field([2, 4])
    attack_limit: Limit = 10
    max_steps: PositiveInt | None = None
    stop_when_fooled: bool = False
    surrogate: AnswererEntry | None = None
    transfer_limit: Limit = 10
    writer: AnswererEntry | None = None
    sign_limit: Limit = None

    @field_validator("surrogate")
    @classmethod
    def _gives_gradients(cls, surrogate: ModelSpec | None) -> ModelSpec | None:
        if surrogate and "gradients" not in surrogate.abilities:
            raise ValueError(f"{surrogate.label} gives no gradients; name an hf: model.")
        return surrogate
