"""Evaluates a model whenever transformers' Trainer saves it. Importing this imports torch."""

import re
from pathlib import Path
from typing import Any

import pandas as pd
from transformers import TrainerCallback

from drivetrust._data import meaning
from drivetrust._engine import tell
from drivetrust._errors import UserError, describe_error
from drivetrust._imaging import CLEAN
from drivetrust._runs import Run, sample_tables
from drivetrust._stats import HOLDS, UNDECIDED, WEAK
from drivetrust._study import check_evaluation, evaluate

# Trainer's integrations file a name that starts with `eval_` under evaluation.
_PREFIX = "eval_trust"


class EvaluationCallback(TrainerCallback):
    """Calls `evaluate` at each save, and logs the results through `trainer.log`.

    Add it with `trainer.add_callback(EvaluationCallback(trainer, data))`. A mistake in its
    arguments is raised at once; an evaluation that fails later is reported, and training goes on.

    Args:
        trainer: A transformers Trainer, or a subclass such as TRL's.
        data: The questions, as for `evaluate`.
        processor: By default the trainer's `processing_class`.
        at_start: Also evaluate before the first step, for a baseline.
        **keys: As for `evaluate`. Each step's run folder is `OUT/checkpoint-STEP`, where `out` is
            by default `drivetrust` in the trainer's `output_dir`.

    `runs` holds the run of each step that was evaluated.
    """

    def __init__(
        self, trainer: Any, data: Any, *, processor: Any = None, at_start: bool = False, **keys: Any
    ) -> None:
        if not hasattr(trainer, "callback_handler"):
            raise UserError("Write it as trainer.add_callback(EvaluationCallback(trainer, data)).")
        if trainer.args.save_strategy == "no":
            raise UserError("This trainer never saves, so it is never evaluated; set `save_steps`.")
        if trainer.is_fsdp_enabled or (trainer.is_deepspeed_enabled and _is_zero3()):
            raise UserError(
                "This trainer shards the weights, so no process holds a whole model; evaluate "
                f"hf:{trainer.args.output_dir}/checkpoint-* afterwards."
            )
        if (trainer.args.metric_for_best_model or "").removeprefix("eval_").startswith("trust/"):
            raise UserError(
                "Trainer looks for `metric_for_best_model` before it saves, and these numbers come "
                "after; remove it, and choose a checkpoint from the callback's `runs`."
            )
        if processor is None and hasattr(trainer.processing_class, "tokenizer"):
            processor = trainer.processing_class
        self.runs: dict[int, Run] = {}
        self._trainer, self._data, self._processor = trainer, data, processor
        self._out = Path(keys.pop("out", None) or Path(trainer.args.output_dir, "drivetrust"))
        self._keys, self._at_start = keys, at_start
        check_evaluation(self._model(0), data, processor, self._keys_at(0))

    def on_train_begin(self, args: Any, state: Any, control: Any, **_objects: Any) -> None:
        if self._at_start and state.global_step == 0:  # A resumed run has had its baseline.
            self._evaluate(state)

    def on_save(self, args: Any, state: Any, control: Any, **_objects: Any) -> None:
        self._evaluate(state)

    def _evaluate(self, state: Any) -> None:
        if not state.is_world_process_zero:
            return
        step = state.global_step
        try:
            keys = self._keys_at(step)
            run = evaluate(self._model(step), self._data, processor=self._processor, **keys)
        except Exception as error:
            tell(f"Warning: step {step} could not be evaluated. {describe_error(error)}")
            return
        self.runs[step] = run
        self._trainer.log({f"{_PREFIX}/{name}": value for name, value in _metrics(run).items()})

    def _model(self, step: int) -> dict[str, Any]:
        return {"model": self._trainer.model, "name": _checkpoint(step), "step": step}

    def _keys_at(self, step: int) -> dict[str, Any]:
        # Not in the checkpoint's own folder, which `save_total_limit` deletes.
        return {**self._keys, "out": self._out / _checkpoint(step)}


def _checkpoint(step: int) -> str:
    return f"checkpoint-{step}"


def _is_zero3() -> bool:
    from transformers.integrations import is_deepspeed_zero3_enabled

    return is_deepspeed_zero3_enabled()


def _metrics(run: Run) -> dict[str, float]:
    """Accuracies, each check's estimate with its interval, and the count of each verdict."""
    checks = run.scorecard()
    found = {verdict: (checks["verdict"] == verdict).sum() for verdict in (WEAK, HOLDS, UNDECIDED)}
    found |= _accuracies(run)
    for check in checks.to_dict("records"):
        name = f"{_plain(check['dimension'])}/{_plain(check['check'])}"
        found |= {name: check["estimate"], f"{name}_low": check["low"]}
        found |= {f"{name}_high": check["high"]}
    return {name: float(value) for name, value in found.items() if pd.notna(value)}


def _accuracies(run: Run) -> dict[str, float]:
    """By condition, over the trials that have a right answer. One that failed counts as wrong."""
    columns = ["model", "item", "condition", "correct"]
    tables = [table for table in sample_tables(run) if table.kind == "question"]
    if not tables:
        return {}
    rows = pd.concat(table.declared(columns).to_pandas() for table in tables)
    is_shown = (rows[meaning.ROLE] == "effect") | (rows["condition"] == CLEAN)
    rows = rows[is_shown & (rows[meaning.GRADING] == "answer")].drop_duplicates(columns[:3])
    means = rows["correct"].fillna(0).groupby(rows["condition"], observed=True).mean()
    return {f"accuracy/{_plain(str(condition))}": mean for condition, mean in means.items()}


def _plain(name: str) -> str:
    """MLflow refuses most punctuation in a metric's name."""
    return re.sub(r"[^\w.]+", "_", name.lower()).strip("_.")
