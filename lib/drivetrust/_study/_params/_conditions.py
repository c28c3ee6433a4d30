"""Conditions as parameters: names, functions, and functions in users' files."""

from collections import Counter
from typing import Annotated, Any

from pydantic import (
    PlainSerializer,
    PlainValidator,
    ValidationInfo,
)

from drivetrust._errors import UserError
from drivetrust._imaging import CLEAN, Condition, as_condition
from drivetrust._schema import base_folder
from drivetrust._user_code import imported


def _condition(entry: Any, info: ValidationInfo) -> Condition:
    try:
        return as_condition(imported(entry, base_folder(info)))
    except UserError as error:
        raise ValueError(str(error)) from None


ConditionEntry = Annotated[
    Condition, PlainValidator(_condition), PlainSerializer(lambda condition: condition.name)
]


def besides_clean(conditions: list[Condition] | None) -> list[Condition] | None:
    """Clean is always run, and a condition named twice is run once."""
    if conditions is None:
        return None
    distinct = [one for one in dict.fromkeys(conditions) if one.name != CLEAN]
    for name, count in Counter(one.name for one in distinct).items():
        if count > 1:
            raise ValueError(f"two conditions are called {name!r}; rename your function.")
    return distinct
