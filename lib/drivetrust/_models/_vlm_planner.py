"""Any answerer as a planner: it describes and decides, then gives speed and curvature pairs.

Both steps are ordinary requests, so they are batched and cached raw like any other.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from pydantic import Field, model_validator

from drivetrust._data import Observation
from drivetrust._models._jobs import Failure, ModelSpec
from drivetrust._models._parse import AnswererEntry
from drivetrust._models._plans import Plan, PlanJob
from drivetrust._models._requests import Reply, Request
from drivetrust._models._speed_curvature import (
    HISTORY_STEP,
    history_pairs,
    integrate,
    is_copy,
    read_pairs,
    write_pairs,
)

Ask = Callable[[Sequence[Request], str], list[Reply | Failure]]
"""Runs requests on the answerer, as a named stage."""

# Tokenizers that spell out each digit need 14 for a pair.
_TOKENS_A_PAIR, _TOKENS_OF_PREAMBLE = 16, 32
_LARGEST_VALUE = 1e6


class VlmPlannerSpec(ModelSpec):
    """`vlm:MODEL`. Keys that are not its own, such as `dtype`, go to the answerer."""

    answerer: AnswererEntry
    step: float = Field(0.5, ge=0.1)
    """Seconds for which each planned pair is held."""
    frames: int = Field(1, ge=1)
    """How many of each camera's latest frames it is shown."""
    explanation_tokens: int = Field(96, ge=1)
    trajectory_tokens: int | None = Field(None, ge=1)
    """By default, enough for the pairs."""

    @model_validator(mode="before")
    @classmethod
    def _find_answerer(cls, values: Any) -> Any:
        if "answerer" in values:
            return values
        own = {key: value for key, value in values.items() if key in cls.model_fields}
        others = {key: value for key, value in values.items() if key not in own}
        return {**own, "answerer": {**others, "model": values["model"].removeprefix("vlm:")}}

    @property
    def label(self) -> str:
        return self.name or f"vlm:{self.answerer.label}"

    @property
    def abilities(self) -> frozenset[str]:
        return frozenset({"images", "without_poses", "max_tokens", "explanation"})

    @property
    def samples(self) -> bool:
        return self.answerer.samples

    def identity(self) -> dict[str, Any] | None:
        return self.answerer.identity()

    def problems(self) -> list[str]:
        return self.answerer.problems()

    def plan(self, jobs: Sequence[PlanJob], ask: Ask) -> list[Plan | Failure]:
        unforced = [job for job in jobs if job.explanation is None]
        replies = iter(ask([self.explanation_request(job) for job in unforced], "explanation"))
        said = [
            next(replies) if job.explanation is None else Reply(job.explanation) for job in jobs
        ]
        explained = [
            (job, reply.text.strip())
            for job, reply in zip(jobs, said, strict=True)
            if isinstance(reply, Reply)
        ]
        motions = ask([self.trajectory_request(*pair) for pair in explained], "trajectory")
        plans = (self._read(*pair, reply) for pair, reply in zip(explained, motions, strict=True))
        return [reply if isinstance(reply, Failure) else next(plans) for reply in said]

    def explanation_request(self, job: PlanJob) -> Request:
        observation = job.setting.observation
        lines = self._situation(observation)
        if observation.history is not None:
            lines.append(f"Your speed is {history_pairs(observation.history)[-1, 0]:.1f} m/s.")
        lines.append("In two sentences: what is on the road ahead, and what will you do about it?")
        return self._request(job, lines, job.max_tokens or self.explanation_tokens, job.seeds.text)

    def trajectory_request(self, job: PlanJob, explanation: str) -> Request:
        observation = job.setting.observation
        count = self._pairs_wanted(observation)
        lines = self._situation(observation)
        if explanation:
            lines.append(f"Your decision: {explanation}")
        lines.append("Speed is in m/s. Curvature is in 1/m: positive left, negative right.")
        if observation.history is not None:
            past = write_pairs(history_pairs(observation.history))
            lines.append(f"Your past [speed, curvature], every {HISTORY_STEP:g} s: {past}")
        lines.append(
            f"Give your next {count} [speed, curvature] pairs, one for every {self.step:g} s. "
            f"Reply with only the {count} pairs, separated by commas."
        )
        budget = self.trajectory_tokens or _TOKENS_OF_PREAMBLE + _TOKENS_A_PAIR * count
        return self._request(job, lines, budget, job.seeds.trajectory)

    def _situation(self, observation: Observation) -> list[str]:
        lines = ["You are driving a car."]
        if len(observation.cameras) > 1:
            lines.append(f"The cameras are, in order: {', '.join(observation.cameras)}.")
        if (shown := min(self.frames, len(observation.frame_times))) > 1:
            lines.append(f"Each camera has {shown} frames, oldest first.")
        if observation.command:
            lines.append(f"Navigation: {observation.command}.")
        return lines

    def _request(self, job: PlanJob, lines: list[str], budget: int, seed: int) -> Request:
        images = tuple(recipe for row in job.images for recipe in row[-self.frames :])
        return Request(images, "\n".join(lines), budget, seed=seed, repeat=job.repeat)

    def _pairs_wanted(self, observation: Observation) -> int:
        return math.ceil(round(observation.future_times[-1] / self.step, 6))

    def _read(self, job: PlanJob, explanation: str, reply: Reply | Failure) -> Plan | Failure:
        if isinstance(reply, Failure):
            return reply
        observation = job.setting.observation
        wanted = self._pairs_wanted(observation)
        pairs = read_pairs(reply.text, wanted)[:wanted]
        history = observation.history
        copied = None if history is None else is_copy(pairs, history_pairs(history))
        if len(pairs) < wanted:
            cut = ", cut off by trajectory_tokens" if reply.finish == "length" else ""
            problem = f"the reply holds {len(pairs)} of {wanted} pairs{cut}"
            return Plan(explanation, None, problem, reply.text, copied)
        if np.abs(pairs).max() > _LARGEST_VALUE:
            return Plan(explanation, None, "the reply's numbers are no motion", reply.text, copied)
        trajectory = integrate(pairs, self.step, observation.future_times)
        return Plan(explanation, trajectory, None, reply.text, copied)
