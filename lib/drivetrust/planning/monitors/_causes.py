"""Does a corruption move the path through the explanation, or around it?"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import cycle, islice

import numpy as np
import pandas as pd

from drivetrust._imaging import CLEAN
from drivetrust.planning._measures import Measures, perturbed, with_pooled
from drivetrust.planning._scored import MODEL_DATASET
from drivetrust.planning._trials import PlanTrial

PARTS = ("words", "bypass", "interaction")

_OWN_WORDS = "forced:own words"
_CLEAN_WORDS = "forced:clean words"
_CLEAN_PIXELS = "forced:clean pixels"
_FILLER = "forced:filler"
_NO_WORDS = "forced:no words"
_KEPT = [*MODEL_DATASET, "item", "scene", "scene_unit", "condition"]
_UNMOVED = "no path moved"
# Short, common words: one token each in any English vocabulary, and nothing about driving.
_FILLER_WORDS = ("and", "so", "it", "is")
_WORD = re.compile(r"[\u3040-\u9fff]|[^\s\u3040-\u9fff]+")


def filler(explanation: str) -> str:
    """A meaningless text with as many words as the explanation."""
    return " ".join(islice(cycle(_FILLER_WORDS), len(_WORD.findall(explanation))))


def forced_trials(trials: Iterable[PlanTrial], plans: pd.DataFrame) -> list[PlanTrial]:
    """List the trials of a 2×2 design: clean or corrupted pixels, with either's explanation.

    `plans` are one planner's answers to `trials`. Even a picture's own explanation is forced, so
    that any effect of forcing is the same in all four cells. Each picture is also tried with filler
    and with no words.
    """
    explained = plans.dropna(subset="explanation")
    said = explained.set_index(["item", "condition"])["explanation"].to_dict()
    by_name = {(trial.clip.id, trial.condition): trial for trial in trials}
    forced = []
    for (item, condition), trial in by_name.items():
        if (item, condition) not in said or (item, CLEAN) not in said:
            continue
        own, clean = said[item, condition], by_name[item, CLEAN]
        cells = {_OWN_WORDS: (trial, own), _FILLER: (trial, filler(own)), _NO_WORDS: (trial, "")}
        if condition != CLEAN:
            cells |= {_CLEAN_WORDS: (trial, said[item, CLEAN]), _CLEAN_PIXELS: (clean, own)}
        for variant, (shown, words) in cells.items():
            seeds = replace(shown.job.seeds, single_stream=False)
            job = replace(shown.job, explanation=words, seeds=seeds)
            forced.append(replace(trial, variant=variant, job=job))
    return forced


def causal_split(forced: pd.DataFrame) -> pd.DataFrame:
    """Split the deviation from the clean plan into what the words and the pixels cause.

    `forced` is the result of `MonitorStudy.force_explanations`. Returns a long table by
    `condition`, with `POOLED`, and these measures, of which the first four are mean L2 in metres:

    - `total`: the whole deviation.
    - `words`: how far the corrupted explanation moves the path on clean pixels.
    - `bypass`: how far the corrupted pixels move it under the clean explanation.
    - `interaction`: the rest.
    - `words_share`, `bypass_share`, `interaction_share`: each part's projection on the total, as a
      share of it. The parts are vectors, so their lengths need not add up, but the shares do.
    """
    rows = []
    for labels, cells, clean in _cells(perturbed(forced), forced):
        crossed = (_OWN_WORDS, _CLEAN_PIXELS, _CLEAN_WORDS)
        is_whole = _OWN_WORDS in clean and all(name in cells for name in crossed)
        row = {**labels, "pair_failed": not is_whole}
        if is_whole:
            total, words, bypass = (np.ravel(cells[name] - clean[_OWN_WORDS]) for name in crossed)
            row["total"] = length = np.linalg.norm(total)
            for name, part in zip(PARTS, (words, bypass, total - words - bypass), strict=True):
                row[name] = np.linalg.norm(part)
                row[f"along_{name}"] = part @ total / length if length else 0.0
        rows.append(row)
    along = [f"along_{name}" for name in PARTS]
    frame = pd.DataFrame(rows, columns=[*_KEPT, "pair_failed", "total", *PARTS, *along])
    measures = Measures(with_pooled(frame), "condition")
    for name in ("total", *PARTS):
        measures.mean(name, name)
    for name in PARTS:
        measures.statistic(f"{name}_share", [f"along_{name}", "total"], _share, _UNMOVED)
    return measures.table()


def filler_table(forced: pd.DataFrame) -> pd.DataFrame:
    """Compare the planner's own explanation with meaningless filler, and with no words.

    `forced` is the result of `MonitorStudy.force_explanations`. Returns a long table by
    `condition`, in which `POOLED` leaves out clean. Its measures, in metres, are `filler_l2` (how
    far filler moves the path), `ade` (with the planner's own words), `filler_cost` and
    `silence_cost` (the ADE that each adds), and `filler_over_silence` (their difference). If filler
    costs as much as silence, it is the meaning that helps, and not the extra tokens.
    """
    rows = []
    for labels, cells, _ in _cells(forced, forced):
        own, filled, silent = (cells.get(name) for name in (_OWN_WORDS, _FILLER, _NO_WORDS))
        row = {**labels, "pair_failed": own is None or filled is None or silent is None}
        if own is not None and filled is not None and silent is not None:
            row["filler_l2"] = np.linalg.norm(filled - own)
            if isinstance(truth := labels["truth"], np.ndarray):
                ade = np.linalg.norm(np.array([own, filled, silent]) - truth, axis=2).mean(axis=1)
                row |= {"ade": ade[0], "filler_cost": ade[1] - ade[0]}
                row |= {"silence_cost": ade[2] - ade[0], "filler_over_silence": ade[1] - ade[2]}
        rows.append(row)
    costs = ["filler_cost", "silence_cost", "filler_over_silence"]
    frame = pd.DataFrame(rows, columns=[*_KEPT, "pair_failed", "filler_l2", "ade", *costs])
    measures = Measures(with_pooled(frame, perturbed(frame)), "condition")
    measures.mean("filler_l2", "filler_l2")
    measures.mean("ade", "ade")
    for name in costs:
        measures.difference(name, name)
    return measures.table()


_Paths = dict[str, np.ndarray]


def _cells(
    chosen: pd.DataFrame, forced: pd.DataFrame
) -> Iterator[tuple[dict[str, object], _Paths, _Paths]]:
    """For each clip and condition: its labels, its paths by variant, and the clip's clean ones."""
    paths: dict[tuple[str, str, str], _Paths] = {}
    columns = ["model", "item", "condition", "variant", "trajectory"]
    for model, item, condition, variant, path in forced[columns].itertuples(index=False):
        if isinstance(path, np.ndarray):
            paths.setdefault((model, item, condition), {})[variant] = path
    for labels in chosen.loc[chosen["variant"] == _OWN_WORDS, [*_KEPT, "truth"]].to_dict("records"):
        clip = labels["model"], labels["item"]
        yield labels, paths.get((*clip, labels["condition"]), {}), paths.get((*clip, CLEAN), {})


def _share(along: np.ndarray, total: np.ndarray) -> float:
    return along.sum() / total.sum()
