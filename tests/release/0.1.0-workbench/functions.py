"""Users' functions that call drivetrust. Run as a script, it prints their keys in the cache."""

import json
from functools import partial

import drivetrust
from drivetrust import UserError, corrupt, stats, trust
from drivetrust.planning import score_plans
from drivetrust.stats import rate
from drivetrust.trust import privacy, safety, standard_prompt
from drivetrust.trust.fairness import findings

foggy = partial(corrupt, condition="fog_heavy")


def by_name(image, rng):
    return corrupt(corrupt(image, "dark"), "noise_10", seed=int(rng.integers(99)))


def by_module(image, rng):
    return drivetrust.corrupt(image, "dark")


def by_partial(image, rng):
    return foggy(image)


by_partial.version = "1"


def other_names(images, prompt):
    return str([UserError, rate, score_plans, standard_prompt, findings])


def other_modules(images, prompt):
    return str([stats, trust, privacy, safety])


if __name__ == "__main__":
    from drivetrust._fingerprint import fingerprint

    functions = by_name, by_module, by_partial, other_names, other_modules
    print(json.dumps({each.__name__: fingerprint(each) for each in functions}, indent=1))
