"""What must stand beside a run's results, wherever they are shown."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from drivetrust._runs import exported_in, exported_notice
from drivetrust._stats import rendered_notice

Entry = Mapping[str, Any]
"""A notebook's part of a manifest."""
_ALL_RENDERED = "All scenes are rendered, and say little about real roads."


def notices(entries: Sequence[Entry]) -> Iterator[str]:
    if exported := exported_notice(exported_in(entries)):
        yield exported
    if rendered := [name for entry in entries for name in rendered_sets(entry["data"])]:
        is_mixed = any(name not in rendered for entry in entries for name in entry["data"])
        yield rendered_notice(rendered) if is_mixed else _ALL_RENDERED
    planners = (planner for entry in entries for planner in entry["params"].get("planners", ()))
    if any(planner["model"] == "reference" for planner in planners):
        yield "The reference planner is a small stand-in, and not the planner of any paper."


def rendered_sets(data: Mapping[str, Mapping[str, Any]]) -> list[str]:
    return [name for name, facts in data.items() if facts.get("rendered")]
