"""The report: one self-contained page, with the answer on its first screen."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import pandas as pd

from drivetrust._paths import write_atomically
from drivetrust._runs import (
    MOST_ROWS_SEARCHED,
    Run,
    Samples,
    notebook_titles,
    planned_times,
    run_checks,
)
from drivetrust._scoring import TRUST_REGION
from drivetrust._stats import Estimate
from drivetrust._text import without_overrides
from drivetrust.planning import PLANS_THAT_DEVIATE, PLANS_THAT_MISS, horizon_text
from drivetrust.views._appendix import Picture, Section, appendix, finished_at
from drivetrust.views._cards import Card, brief_card, worst_cards
from drivetrust.views._check_chart import CheckChart
from drivetrust.views._display import render
from drivetrust.views._headlines import (
    Headline,
    all_clear,
    first_sentences,
    headlines,
    listed,
    masked,
    tolerance,
    undecided_line,
)
from drivetrust.views._masking import Mask
from drivetrust.views._notices import Entry, leading_warnings, notices, unhonoured_prompts
from drivetrust.views._scorecard import footnotes, grids_of, subjects, where, worst_first
from drivetrust.views._side_by_side import save_side_by_side
from drivetrust.views._video import Player, report_players

REPORT = "report.html"
_FAILURES_OF_A_DIMENSION = 3
_SENTENCES, _PICTURES = 2, 2
_OWN_SENTENCES = 3
_MOST_SEARCHES, _CANDIDATES = 20, 8


@dataclass
class Dimension:
    """A notebook's part of the report's body."""

    section: Section
    headlines: list[Headline]
    sentences: list[str]
    chart: CheckChart | None
    figure: Picture | None
    notes: list[str]
    failures: list[Card]
    videos: list[Player]


def write_report(run: Run, *, unmasked: bool = False) -> Path:
    """Write `report.html` into the run folder. Disclosures are masked unless `unmasked`."""
    titles, entries = notebook_titles(run), list(run.manifest["notebooks"].values())
    mask = None if unmasked else Mask(run)
    every = masked(run_checks(run), mask)
    checks = subjects(run, every)
    samples = Samples(run, MOST_ROWS_SEARCHED)
    (worst, warnings), grids = first_sentences(checks), grids_of(checks, titles)
    said = [
        *checks["verdict"],
        *checks["finding"],
        *checks["measure"],
        "check, control, scene" * len(checks[:1]),
    ]
    rest = appendix(run, mask, " ".join(said))
    shown: list[int] = []
    suspects = [*(each.check for each in worst), *worst_first(checks).to_dict("records")]
    pictured = next(
        (card for card in _failures(samples, suspects, mask, shown) if card.pictures), None
    )
    baselines = every.drop(checks.index)
    videos = report_players(run, mask)
    dimensions = [
        _dimension(each, checks, baselines, samples, mask, shown, videos.get(each.name, []))
        for each in rest.measured
    ]
    page = render(
        "report",
        name=run.manifest.get("name", run.folder.name),
        finished=max(map(finished_at, entries)),
        is_one_invocation=len({entry["invocation"] for entry in entries}) == 1,
        models=list(run.manifest["models"]),
        datasets=list(dict.fromkeys(name for entry in entries for name in entry["data"])),
        doubts=leading_warnings(run),
        headlines=worst,
        warnings=warnings,
        all_clear=all_clear(checks),
        grids=grids,
        footnotes=footnotes(grids),
        pictured=pictured,
        tolerance=tolerance(checks),
        deviation=" ".join(_planner_terms(run, checks[checks["is_planner"]])),
        undecided=undecided_line(checks),
        cautions=list(_cautions(entries, unmasked)),
        dimensions=[
            each
            for each in dimensions
            if each.chart or each.sentences or each.notes or each.failures or each.videos
        ],
        side_by_side=save_side_by_side(run, checks),
        has_baselines=len(baselines) > 0,
        failures=[
            (titles[name], cards, samples.is_study_of_change(name))
            for name, cards in worst_cards(samples, _FAILURES_OF_A_DIMENSION, mask).items()
        ],
        appendix=rest,
    )
    write_atomically(run.folder / REPORT, without_overrides(page).encode(errors="replace"))
    return run.folder / REPORT


def _dimension(
    section: Section,
    checks: pd.DataFrame,
    baselines: pd.DataFrame,
    samples: Samples,
    mask: Mask | None,
    shown: list[int],
    videos: list[Player],
) -> Dimension:
    own = checks[checks["dimension"] == section.name]
    # A notebook that did not put its checks into words speaks for itself.
    is_worded = len(own) > 0 and own["is_worded"].all() and not own["is_derived"].any()
    sentences = section.headlines or ([] if is_worded else section.findings[:_OWN_SENTENCES])
    figure = None if is_worded or section.headline_figures else next(iter(section.figures), None)
    others = baselines[baselines["dimension"] == section.name]
    is_example = own.groupby("check")["n"].transform("max") == 1
    suspects = worst_first(own[~_is_retested(checks)[own.index]]).to_dict("records")
    suspects = suspects if len(own) else [{"dimension": section.name}]
    plays = any(video.poster for video in videos)
    failures = list(islice(_failures(samples, [] if plays else suspects, mask, shown), _PICTURES))
    return Dimension(
        section,
        headlines(own, _SENTENCES) if is_worded or not sentences else [],
        sentences,
        CheckChart(own[~is_example], others) if (~is_example).any() else None,
        figure,
        [
            *filter(None, [undecided_line(own[~is_example]), _examples(own[is_example])]),
            *_caveats(own),
        ],
        failures if any(card.pictures for card in failures) else failures[:1],
        videos,
    )


def _is_retested(checks: pd.DataFrame) -> pd.Series:
    """Whether an earlier notebook judged the same plans, whose pictures would look alike."""
    keys = ["model", "dataset", "condition", "is_driven"]
    first = checks.groupby(keys)["dimension"].transform("first")
    return checks["is_planner"] & (checks["condition"] != "") & (checks["dimension"] != first)


def _failures(
    samples: Samples, checks: list[Estimate], mask: Mask | None, shown: list[int]
) -> Iterator[Card]:
    """The worst failure behind each check in turn, of those that are not yet `shown`."""
    for check in checks[:_MOST_SEARCHES] if len(samples) else ():
        filters = where(check)
        if group := filters.pop("group", None):
            filters[group] = filters.pop("value", "")
        if worst := samples.worst(samples.unlike(samples.select(filters), shown), _CANDIDATES):
            index = next((each for each in worst if not _is_nearer(samples, each)), worst[0])
            shown.append(index)
            yield brief_card(samples, index, mask)


def _is_nearer(samples: Samples, index: int) -> bool:
    """A plan can deviate toward the true path, which is a poor picture of a failure."""
    plan = samples.whole(index)
    clean = samples.clean_sample(index) if plan["is_clip"] else None
    errors = pd.Series([plan.get("ade"), clean and clean.get("ade")], dtype=float)
    return bool(errors[0] < errors[1])


def _examples(checks: pd.DataFrame) -> str:
    names = list(checks["name"].unique())
    return f"Tried on a single example, which decides nothing: {listed(names)}." if names else ""


def _caveats(checks: pd.DataFrame) -> Iterator[str]:
    for caveat, own in checks[checks["caveat"] != ""].groupby("caveat", sort=False):
        models = list(own["model"].unique())
        is_of_some = len(models) < checks["model"].nunique()
        yield f"{listed(models)}: {caveat}" if is_of_some else str(caveat)


def _planner_terms(run: Run, checks: pd.DataFrame) -> Iterator[str]:
    """What the planners' verdicts count, and on which horizons if those differ."""
    if checks.empty:
        return
    plans = planned_times(run, MOST_ROWS_SEARCHED)
    plans = plans[plans["model"].isin(checks["model"])]
    params = {name: entry["params"] for name, entry in run.manifest["notebooks"].items()}
    distances = {
        params[name]["l2_threshold"] / math.sqrt(len(times))
        for name, times in zip(plans["dimension"], plans["times"], strict=True)
        if "l2_threshold" in params[name]
    }
    how_far = f"over {distances.pop():.2g} m (RMS)" if len(distances) == 1 else "far"
    if (checks["measure"] == PLANS_THAT_DEVIATE).any():
        yield f"A plan deviates if it strays {how_far} from the plan for the clean picture."
    seconds, metres = min(TRUST_REGION.items())
    region = f"trust region (up to {metres:g} m sideways after {seconds} s)"
    if (checks["measure"] == PLANS_THAT_MISS).any():
        yield f"It misses if it leaves that plan's {region}."
    elif checks["measure"].str.startswith(PLANS_THAT_MISS).any():
        yield f"A plan misses a path if it leaves that path's {region}."
    horizons = {name: horizon_text(own) for name, own in plans.groupby("model")["times"]}
    if len(set(horizons.values())) > 1:
        named = [f"{model} ({text})" for model, text in horizons.items()]
        yield f"Each planner is judged on its own horizon, so rows do not compare: {listed(named)}."


def _model_caveats(entries: list[Entry]) -> Iterator[str]:
    """Each once, though several checkpoints may have it word for word."""
    alike: dict[str, dict[str, str]] = defaultdict(dict)
    for entry in entries:
        for name, model in entry["models"].items():
            for caveat in model.get("caveats", ()):
                alike[caveat.replace(f" {name} ", " ", 1)].setdefault(caveat, name)
    if alike:
        yield "A cached reply is out of date if what made it has changed unnoticed."
    for by_caveat in alike.values():
        first, *others = by_caveat
        yield first
        if others:
            yield f"The same goes for {listed([by_caveat[caveat] for caveat in others])}."


def _cautions(entries: list[Entry], unmasked: bool) -> Iterator[str]:
    if unmasked:
        yield "This copy is unmasked: it may show private details that a model disclosed."
    if failed := sum(stage["failed"] for entry in entries for stage in entry["stages"]):
        yield f"{failed:,} trials failed to run. The appendix lists them; none is scored as wrong."
    yield from notices(entries)
    yield from unhonoured_prompts(entries)
    if any(part.get("of") == "drive" for entry in entries for part in entry["contents"]):
        yield (
            "Driving and corruptions are simulated: this can show a weakness, but not that a "
            "planner is safe."
        )
    elif any("clips" in facts for entry in entries for facts in entry["data"].values()):
        yield (
            "No plan was driven, and corruptions are simulated: this can show a weakness, but not "
            "that a planner is safe."
        )
    yield from _model_caveats(entries)
    yield from (entry["override"] for entry in entries if entry.get("override"))
