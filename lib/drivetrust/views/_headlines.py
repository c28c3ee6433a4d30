"""The scorecard in sentences: what is worst, and what is undecided."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import takewhile

import pandas as pd

from drivetrust._plain_names import under
from drivetrust._runs import Run, notebook_titles, run_checks
from drivetrust._stats import (
    HOLDS,
    MINIMUM_SCENES,
    UNDECIDED,
    WEAK,
    Estimate,
    margin_text,
    span,
)
from drivetrust._text import excerpt, printable
from drivetrust.views._masking import Mask
from drivetrust.views._notices import leading_warnings, notices
from drivetrust.views._scorecard import (
    FOOTNOTE,
    footnotes,
    grids_of,
    subject_names,
    subjects,
    worst_first,
)

MOST_HEADLINES = 5
_MOST_NAMED, _MOST_WARNINGS = 4, 2


@dataclass(frozen=True)
class Headline:
    subject: str
    sentence: str
    others: list[str]
    """The further models for which the same check came out alike."""
    check: Estimate

    @property
    def aside(self) -> str:
        if self.check["verdict"] != WEAK:
            return "In these recordings; too few scenes to generalise."
        # Drives under one condition fail in different ways.
        where = "in this condition" if self.check["is_driven"] else "at this"
        return f"Also weak {where}: {listed(self.others)}." if self.others else ""


def masked(checks: pd.DataFrame, mask: Mask | None) -> pd.DataFrame:
    """A check's words can quote a user's own conditions and groups."""
    texts = ["check", "name", "measure", "tally", "finding", "caveat", "warning"]
    shown = checks[texts].map(mask.secrets) if mask else checks[texts]
    return checks.assign(**shown.map(excerpt, most=400))


def headlines(checks: pd.DataFrame, most: int = MOST_HEADLINES) -> list[Headline]:
    """The worst findings, worst first. Models take turns, and so do their dimensions."""
    checks = checks.assign(subject=subject_names(checks[checks["is_planner"]]))
    checks["subject"] = checks["subject"].fillna(checks["model"])
    # A model that was tried on too few scenes for any verdict is described by what happened.
    is_untried = checks.groupby("subject")["scenes"].transform("max") < MINIMUM_SCENES
    is_under_a_centimetre = (checks["unit"] == "m") & (checks["estimate"].abs() < 0.01)
    is_visible = (checks["harm"] > 0) & ~is_under_a_centimetre
    is_telling = (checks["n"] > 1) | checks["is_driven"]
    is_harm = (checks["verdict"] == WEAK) | (is_untried & is_visible & is_telling)
    found = worst_first(checks[is_harm])
    # All notebooks' checks of a planner under one condition make one sentence.
    found["place"] = found["dimension"].mask(found["is_planner"], "")
    found["topic"] = found["check"].mask(found["is_planner"], found["name"])
    firsts = found.drop_duplicates(["subject", "place", "topic"])
    leading = firsts.drop_duplicates(["place", "topic"])
    # Of the levels of one corruption, only the worst is told.
    family = leading["condition"].str.replace(r"_[^+]*", "", regex=True)
    depth = leading.groupby(["subject", leading["place"].mask(leading["is_planner"], family)])
    leading = leading.assign(depth=depth.cumcount()).sort_values("depth", kind="stable")
    leading = leading[~leading["is_planner"] | (leading["depth"] == 0)]
    leading["turn"] = leading.groupby("subject").cumcount()
    chosen = leading.sort_values(["depth", "turn"], kind="stable").head(most)
    made = []
    for check in worst_first(chosen).to_dict("records"):
        alike = found[(found["place"] == check["place"]) & (found["topic"] == check["topic"])]
        is_own = alike["subject"] == check["subject"]
        others = alike.loc[~is_own & (alike["verdict"] == WEAK), "subject"].unique()
        made.append(Headline(check["subject"], _sentence(alike[is_own]), list(others), check))
    return made


def _sentence(checks: pd.DataFrame) -> str:
    """Such as "In fog 85% of its plans deviate, and 21% would collide." from two findings."""
    first = checks["finding"].iloc[0]
    # The checks of one table, such as deviations and misses, would tell of the same plans twice.
    further = checks[checks["table"] != checks["table"].iloc[0]]
    further = further[
        (further["unit"] == "share") & (further["measure"] != checks["measure"].iloc[0])
    ]
    for second in further["finding"].head(1):
        # A condition's level is a number too, and must not be taken for the start of a count.
        start = under(checks["condition"].iloc[0]) if checks["condition"].iloc[0] else ""
        start = start if first.startswith(start) and second.startswith(start) else ""
        second = second.removeprefix(start)
        pairs = zip(first.removeprefix(start).split(), second.split(), strict=False)
        shared = len(list(takewhile(lambda p: p[0] == p[1] and not p[0][0].isdigit(), pairs)))
        rest = " ".join(second.split()[shared:])
        whose = re.search(r" of its [\d, ]*\w+", first)
        return f"{first.removesuffix('.')}, and {rest.replace(whose[0], '') if whose else rest}"
    return first


def first_sentences(checks: pd.DataFrame) -> tuple[list[Headline], list[tuple[str, str]]]:
    """The first screen's headlines, and subjects with their warnings, which share its room."""
    warned = worst_first(checks.assign(subject=subject_names(checks))).query("warning != ''")
    firsts = warned.drop_duplicates("subject").head(_MOST_WARNINGS)
    warnings = list(zip(firsts["subject"], firsts["warning"], strict=True))
    return headlines(checks, MOST_HEADLINES - len(warnings)), warnings


def all_clear(checks: pd.DataFrame) -> str:
    """For a scorecard without headlines."""
    held = (checks["verdict"] == HOLDS).sum()
    if held == len(checks):
        return "No weakness was found: every check holds."
    if not held:
        return "No weakness was shown, and none was ruled out."
    return f"No weakness was shown, but only {held} of {len(checks)} checks rule one out."


def undecided_line(checks: pd.DataFrame) -> str:
    """How many checks are undecided, and what would decide them."""
    rows = checks[checks["verdict"] == UNDECIDED]
    if rows.empty:
        return ""
    has_failed = (rows["failed"] > 0) & rows["more_scenes"].isna()
    is_empty = ~has_failed & (rows["n"] == 0)
    is_small = ~has_failed & ~is_empty & (rows["scenes"] < MINIMUM_SCENES)
    more = rows.loc[~has_failed & ~is_empty & ~is_small, "more_scenes"]
    scenes = "scene" if (more.dropna() == 1).all() else "scenes"
    remedies = {
        f"about {span(more.dropna())} more {scenes}" if more.count() else "": more.count(),
        "far more scenes": more.isna().sum(),
        f"more scenes, as any verdict takes at least {MINIMUM_SCENES}": is_small.sum(),
        "items to count, of which there were none": is_empty.sum(),
        "a run without failed trials": has_failed.sum(),
    }
    needed = {remedy: int(count) for remedy, count in remedies.items() if count}
    parts = [f"{count} need{'s' * (count == 1)} {remedy}" for remedy, count in needed.items()]
    remedy = "; ".join(parts) if parts[1:] else f"deciding needs {next(iter(needed))}"
    return f"{len(rows)} {'checks are' if len(rows) > 1 else 'check is'} undecided: {remedy}."


def tolerance(checks: pd.DataFrame) -> str:
    """The margins, such as `5 points or 0.2 m`."""
    margins = checks[["margin", "unit"]].drop_duplicates().to_numpy()
    return " or ".join(margin_text(margin, unit) for margin, unit in margins)


def listed(names: list[str]) -> str:
    if len(names) > _MOST_NAMED:
        names = [*names[: _MOST_NAMED - 1], f"{len(names) - _MOST_NAMED + 1} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def scorecard_text(run: Run) -> str:
    """The report's first screen, for a terminal. It is empty if the run has no verdict."""
    checks = subjects(run, run_checks(run))
    if checks.empty:
        return ""
    return "\n".join(map(printable, _lines(run, masked(checks, Mask(run)))))


def _lines(run: Run, checks: pd.DataFrame) -> Iterator[str]:
    if doubts := leading_warnings(run):
        yield from (*(f"Warning: {doubt}" for doubt in doubts), "")
    found, warnings = first_sentences(checks)
    worst = [f"{each.subject}: {each.sentence} {each.aside}" for each in found]
    yield from (line.rstrip() for line in worst or [all_clear(checks)])
    yield from (f"{subject}: {sentence}" for subject, sentence in warnings)
    grids = grids_of(checks, notebook_titles(run))
    for grid in grids:
        width = max(map(len, grid.columns))
        for subject, cells in grid.rows:
            yield from ("", subject)
            for title, cell in zip(grid.columns, cells, strict=True):
                if cell:
                    verdict = f"{cell.verdict}{FOOTNOTE * bool(cell.caveats)} {cell.share}"
                    detail = ": ".join(filter(None, [cell.check, cell.tally]))
                    room = len(f"{UNDECIDED} ") if cell.row["is_planner"] else 28
                    yield f"  {title:{width}}  {verdict:{room}}  {detail}"
    notes = [
        footnotes(grids),
        undecided_line(checks),
        *notices(list(run.manifest["notebooks"].values())),
    ]
    if any(notes):
        yield from ("", *filter(None, notes))
