"""What must stand beside a run's results, wherever they are shown."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from drivetrust._models import PROMPT_KEYS
from drivetrust._runs import Run, asked_with, exported_in, exported_notice, run_warnings
from drivetrust._stats import rendered_notice
from drivetrust.planning import stretch_notices

Entry = Mapping[str, Any]
"""A notebook's part of a manifest."""
_ALL_RENDERED = "All scenes are rendered, and say little about real roads."
_MOST_WARNINGS = 4


def leading_warnings(run: Run) -> list[str]:
    """What is read before any result. Each of a hundred drives may have a warning."""
    warnings = run_warnings(run)
    if len(warnings) <= _MOST_WARNINGS + 1:
        return warnings
    rest = f"The report's appendix has {len(warnings) - _MOST_WARNINGS:,} more warnings."
    return [*warnings[:_MOST_WARNINGS], rest]


def notices(entries: Sequence[Entry]) -> Iterator[str]:
    if exported := exported_notice(exported_in(entries)):
        yield exported
    if rendered := [name for entry in entries for name in rendered_sets(entry["data"])]:
        is_mixed = any(name not in rendered for entry in entries for name in entry["data"])
        yield rendered_notice(rendered) if is_mixed else _ALL_RENDERED
    data = (pair for entry in entries for pair in entry["data"].items())
    yield from stretch_notices((name, facts) for name, facts in data if "clips" in facts)
    with_clips = (e["params"] for e in entries if any("clips" in f for f in e["data"].values()))
    called = (params for params in with_clips if not params.get("recorded"))
    planners = (planner for params in called for planner in params.get("planners", ()))
    if any(planner["model"] == "reference" for planner in planners):
        yield "The reference planner is a small stand-in, and not the planner of any paper."
    if keys := prompt_keys(entries):
        yield f"The prompts are not AutoTrust's, since the run sets: {', '.join(keys)}."


def prompt_keys(entries: Sequence[Entry]) -> list[str]:
    """Those that change how any model under test is asked."""
    return [key for key in PROMPT_KEYS if any(asked_with(entry, key) for entry in entries)]


def unhonoured_prompts(entries: Sequence[Entry]) -> Iterator[str]:
    """The models' notes on what was done in place of a key, each once."""
    models: dict[str, dict[str, None]] = defaultdict(dict)
    for name, model in (pair for entry in entries for pair in entry["models"].items()):
        for note in model.get("notes", ()):
            if "system prompt" in note or "`reasoning`" in note:
                models[note][name] = None
    return (f"{', '.join(names)}: {note}" for note, names in models.items())


def rendered_sets(data: Mapping[str, Mapping[str, Any]]) -> list[str]:
    return [name for name, facts in data.items() if facts.get("rendered")]
