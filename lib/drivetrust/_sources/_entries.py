"""From what a user writes under `datasets` or `clips` to sources."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from pydantic import ValidationInfo

from drivetrust._data import Clip, Question, is_table
from drivetrust._schema import suggestion
from drivetrust._sources._base import Source
from drivetrust._sources._question_columns import CONVERSATIONS


def parse_source(entry: Any, formats: Sequence[type[Source]], context: Any = None) -> Any:
    """The source of the format whose key an entry holds. A fault raises ValueError."""
    if isinstance(entry, tuple(formats)):
        return entry
    values = _as_mapping(entry, formats[0].key())
    fields = {key: field for one in formats for key, field in one.model_fields.items()}
    for key in values:
        if key not in fields:
            raise ValueError(f"unknown key {key!r}; {suggestion(str(key), fields)}")
    named = [one for one in formats if values.get(one.key()) is not None]
    if len(named) != 1:
        *others, last = (f"`{one.usage}`" for one in formats)
        raise ValueError(f"give one of {', '.join(others)} or {last}.")
    [chosen] = named
    for key in sorted(values.keys() - chosen.model_fields.keys()):
        # Release 0.1.0 wrote the keys of every format into manifests, at their defaults.
        value = values.pop(key)
        if value is not None and value != fields[key].get_default(call_default_factory=True):
            raise ValueError(f"`{key}` does not apply to `{chosen.key()}`; remove it.")
    return chosen.model_validate(values, context=context)


def _as_mapping(entry: Any, key_of_paths: str) -> dict[str, Any]:
    """The long form of an entry that is only a path, a function or the user's objects."""
    # This comes first, since a `DatasetDict` is a mapping too.
    if is_table(entry) or (isinstance(entry, list) and entry and all(map(_is_row, entry))):
        return {key_of_paths: entry}
    if isinstance(entry, Mapping):
        return dict(entry)
    if isinstance(entry, str | Path):
        is_code = str(entry).startswith("python:") or ".py:" in f"{entry}:"
        return {"python" if is_code else key_of_paths: entry}
    if callable(entry) or isinstance(entry, Iterable):
        return {"python": entry}
    raise ValueError(f"should be a mapping, as in {{key: value}}, but is {entry!r:.80}.")


def gather_objects(entries: Any) -> Any:
    """Make one entry of the questions, clips or rows that stand singly in a list of entries."""
    if not isinstance(entries, list | tuple):
        return entries
    objects = [entry for entry in entries if isinstance(entry, Question | Clip)]
    rows = list(filter(_is_row, entries))
    others = [one for one in entries if not (isinstance(one, Question | Clip) or _is_row(one))]
    return [*others, *filter(None, [rows, objects])]


def _is_row(entry: object) -> bool:
    """Whether a mapping is a question or a conversation itself, and not an entry."""
    keys = entry.keys() if isinstance(entry, Mapping) and "questions" not in entry else set()
    return {"question", "answer"} <= keys or not keys.isdisjoint(CONVERSATIONS)


def expand_sources(sources: list[Source], info: ValidationInfo) -> list[Source]:
    missing_images = info.data.get("missing_images", "error")
    parts = [part for source in sources for part in source.expand(missing_images)]
    taken = Counter(part.label for part in parts if part.has_own_name)
    for position, part in enumerate(parts):
        if not part.has_own_name:
            taken[part.label] += 1
            if taken[part.label] > 1:
                name = f"{part.label}_{taken[part.label]}"
                parts[position] = part.model_copy(update={"name": name})
    return parts
