"""Searches on a model whose true rate of failures is known at every level."""

import numpy as np
import pandas as pd

from drivetrust.planning import limits

CONDITIONS = ("visibility", "low_light", "glare", "rain")
LIMIT = 0.05


def levels_of(name):
    """Such as {"visibility": 80.0} from `visibility_80`."""
    parts = (part.rpartition("_") for part in name.split("+") if name != "clean")
    return {family: float(level) for family, _, level in parts}


def simulated_search(rate, scenes, seed=0, clips=1, conditions=CONDITIONS, pair_calls=0, **options):
    """`rate(levels)` is the chance of a miss. Half of the clips share their scene's luck."""
    rng = np.random.default_rng(seed)
    names = np.repeat([f"scene {number}" for number in range(scenes)], clips)
    shared = np.repeat(rng.random(scenes), clips)
    luck = np.where(rng.random(len(names)) < 0.5, shared, rng.random(len(names)))
    items = np.array([f"clip {number}" for number in range(len(names))])

    def ask(conditions, chosen, stage):
        own = np.flatnonzero([name in chosen for name in names])
        asked = ["clean", *(condition.name for condition in conditions)]
        chances = np.array([rate(levels_of(name)) for name in asked])
        # Redrawn at each level, the failures give a search the most chances to be misled.
        draws = rng.random((len(asked), len(own))) if options.get("redrawn") else luck[own]
        return pd.DataFrame(
            {
                "item": np.tile(items[own], len(asked)),
                "scene": np.tile(names[own], len(asked)),
                "condition": np.repeat(asked, len(own)),
                **dict.fromkeys(
                    ["miss", "miss_from_clean"], 1.0 * (draws < chances[:, None]).ravel()
                ),
                **dict.fromkeys(["l2", "failed"], False),
                "explanation": None,
            }
        )

    requirement = limits.RateRequirement.parse(options.get("requirement", "miss_from_clean < 5%"))
    sweeps = limits.as_sweeps(conditions)
    search = limits.Search("model", "data", requirement, sweeps, list(names), "drive", ask, seed)
    search.explore()
    search.confirm()
    limits.search_pairs(search, pair_calls)
    return search


def wrong_claims(search, rate):
    """The conditions of which something false is claimed."""
    wrong = [
        pair.condition.name
        for pair in search.pairs
        if pair.is_confirmed and rate(levels_of(pair.condition.name)) <= LIMIT
    ]
    for limit in search.limits:
        for index in search.tried(limit.sweep, limits.CONFIRM):
            name = limit.sweep.conditions[index].name
            holds = limit.holds_to is not None and index <= limit.holds_to
            true = rate(levels_of(name))
            if (holds and true >= LIMIT) or (index == limit.fails_at and true <= LIMIT):
                wrong.append(name)
    return wrong


def severity(levels):
    """From 0 to 1 along each default range, added over the conditions."""
    shares = {
        "visibility": lambda metres: np.log10(1000 / metres) / 2,
        "low_light": lambda s: s / 10,
    }
    return sum(shares.get(family, float)(level) for family, level in levels.items())


TRUTHS = {
    "at the limit everywhere": lambda levels: LIMIT,
    "none, and then at the limit": lambda levels: LIMIT * (severity(levels) > 0.35),
    "at the limit, and then far over": lambda levels: LIMIT + 0.5 * (severity(levels) > 0.55),
    "rising smoothly": lambda levels: min(0.4 * severity(levels) ** 2, 1),
    "rising and falling": lambda levels: 0.12 * np.sin(5 * severity(levels)) ** 2,
}
