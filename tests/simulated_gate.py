"""How the gate ends in simulated studies with a known loss.

A study has 200 questions in 18 unequal scenes, under 30 conditions, and a fifth of the answers
change between its two runs.
"""

import numpy as np
import pandas as pd
from scipy.special import ndtri

from drivetrust._data import Measure, meaning
from drivetrust._runs import judge

QUESTIONS, SCENES, CONDITIONS = 200, 18, 30
MEASURES = {("robustness", "correct"): Measure(column="correct", worse="lower")}


def gate_outcomes(loss, *, margin=None, hit=CONDITIONS, alike=0.0, studies=200, seed=0):
    """The shares of studies that end in a `regression` and in a `pass`.

    `hit` conditions have the loss. Within a scene, changes correlate by about 0.03. `alike` is the
    part of a change's causes that all conditions have in common.
    """
    rng = np.random.default_rng(seed)
    sizes = rng.lognormal(0, 0.5, (studies, SCENES))
    extra = rng.multinomial(QUESTIONS - SCENES, sizes / sizes.sum(axis=1, keepdims=True))
    scene = np.repeat(np.arange(studies * SCENES), 1 + extra.ravel())

    def causes(columns):
        of_scene = rng.normal(size=(studies * SCENES, columns))[scene]
        return 0.05**0.5 * of_scene + 0.95**0.5 * rng.normal(size=of_scene.shape)

    latent = alike**0.5 * causes(1) + (1 - alike) ** 0.5 * causes(CONDITIONS)
    losses = loss * (np.arange(CONDITIONS) < hit)
    changing = np.maximum(0.2, losses + 0.02)
    gained, lost = latent < ndtri((changing - losses) / 2), latent > -ndtri((changing + losses) / 2)
    shared = pd.DataFrame(
        {
            "model": np.repeat(scene // SCENES, CONDITIONS),  # Each model is judged by itself.
            "scene": np.repeat(scene, CONDITIONS),
            "condition": np.tile(np.arange(CONDITIONS), len(scene)),
            "value_old": 1.0 * ~gained.ravel(),
            "value_new": 1.0 * ~lost.ravel(),
            "difference": 1.0 * gained.ravel() - lost.ravel(),
            meaning.PRIVATE: "",
        }
    ).assign(
        outcome_old="", scale=1.0, dimension="robustness", task="", dataset="d", measure="correct"
    )
    table = judge(shared, shared[:0], MEASURES, {}, {} if margin is None else {"share": margin})
    has = pd.crosstab(table["model"], table["verdict"]) > 0
    has = has.reindex(columns=["regression", "undecided"], fill_value=False)
    return {"regression": has["regression"].mean(), "pass": (~has.any(axis=1)).mean()}
