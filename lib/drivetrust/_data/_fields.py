"""A helpful error for a misspelt field of the dataclasses that users build themselves."""

import dataclasses
import functools
from typing import Any, TypeVar

from drivetrust._errors import UserError
from drivetrust._schema import suggestion

_Class = TypeVar("_Class", bound=type[Any])
_OTHER_NAMES = {
    **{"question": "text", "choices": "options", "image": "images"},
    **{"past": "history", "poses": "history", "future": "truth"},
}


def naming_unknown_fields(cls: _Class) -> _Class:
    """Make a dataclass raise UserError for a keyword that is none of its fields."""
    generated = cls.__init__
    names = [field.name for field in dataclasses.fields(cls)]

    @functools.wraps(generated)
    def init(self: Any, *values: Any, **named: Any) -> None:
        try:
            generated(self, *values, **named)
        except TypeError:
            for key in (key for key in named if key not in names):
                labels = (named.get(name) for name in ("id", "text", "scene"))
                item = next((f" {label!r:.60}" for label in labels if label), "")
                remedy = suggestion(_OTHER_NAMES.get(key, key), names)
                raise UserError(f"{cls.__name__}{item} has no field {key!r}; {remedy}") from None
            raise

    cls.__init__ = init
    return cls
