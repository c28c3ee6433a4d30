"""`vlm:`, which makes a planner of any answerer.

The model first describes the scene and decides, then gives its motion as pairs of speed (m/s) and
curvature (1/m, positive to the left). Both steps are ordinary requests, so they are batched and
cached like any other.
"""

import math
import re
from collections.abc import Callable, Sequence
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, PlainValidator, ValidationInfo, model_validator

from drivetrust._data import EgoHistory, Floats, Observation
from drivetrust._models._jobs import Failure, ModelSpec, as_written, with_template
from drivetrust._models._plans import Plan, PlanJob
from drivetrust._models._requests import Reply, Request
from drivetrust._scoring import without_reasoning

Ask = Callable[[Sequence[Request], str], list[Reply | Failure]]
"""Runs requests on the answerer, as a named stage."""

# Tokenizers that spell out each digit need 14 for a pair.
_TOKENS_A_PAIR, _TOKENS_OF_PREAMBLE = 16, 32
_LARGEST_VALUE = 1e6

HISTORY_STEP = 0.5
_STANDSTILL = 0.1  # Metres in a step, under which a change of heading is noise.

_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?"
_SPEED = rf"""(?:["']?(?:speed|v)["']?\s*[:=]?\s*)?({_NUMBER})\s*(?:m/s)?"""
_CURVATURE = rf"""(?:["']?(?:curvature|[ckκ])["']?\s*[:=]?\s*)?({_NUMBER})\s*(?:1?/m)?"""
_PAIR = rf"[\[({{]\s*{_SPEED}\s*[,;]\s*{_CURVATURE}\s*[\])}}]"
_BRACKETED = re.compile(_PAIR)
_ONE_A_LINE = re.compile(rf"^(?:\d+[.):] |- )?{_SPEED}\s*[,;]\s*{_CURVATURE} ?$", re.MULTILINE)


def _parse_answerer(entry: Any, info: ValidationInfo) -> ModelSpec:
    from drivetrust._models._kinds import ANSWERERS, parse_model  # That module imports this one.

    return parse_model(entry, ANSWERERS, info.context)


class VlmPlannerSpec(ModelSpec):
    """`vlm:MODEL`. Keys that are not its own, such as `dtype`, go to the answerer."""

    answerer: Annotated[ModelSpec, PlainValidator(_parse_answerer), as_written]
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
        # The answerer takes the name too, since the run records the model that is called.
        others = {key: value for key, value in values.items() if key not in own or key == "name"}
        return {**own, "answerer": {**others, "model": values["model"].removeprefix("vlm:")}}

    @model_validator(mode="after")
    def _refuse_reasoning(self) -> Self:
        if getattr(self.answerer, "reasoning", None):
            raise ValueError(
                "a `vlm:` planner always explains itself before it plans; remove `reasoning`, and "
                "raise `explanation_tokens` and `trajectory_tokens` if it needs more room."
            )
        return self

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
            (job, without_reasoning(reply.text).strip())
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
        template, system = (getattr(self.answerer, key, None) for key in ("prompt", "system"))
        has_role = not system or self.answerer.has_system_role
        system, prompt = with_template("\n".join(lines), template, system, has_role)
        return Request(images, prompt, budget, seed=seed, repeat=job.repeat, system=system)

    def _pairs_wanted(self, observation: Observation) -> int:
        return math.ceil(round(observation.future_times[-1] / self.step, 6))

    def _read(self, job: PlanJob, explanation: str, reply: Reply | Failure) -> Plan | Failure:
        if isinstance(reply, Failure):
            return reply
        observation = job.setting.observation
        wanted = self._pairs_wanted(observation)
        pairs = read_pairs(without_reasoning(reply.text), wanted)[:wanted]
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


def history_pairs(history: EgoHistory) -> Floats:
    """One pair for each half second of the history, oldest first, rounded as it is written."""
    steps = max(int(round(-history.times[0] / HISTORY_STEP, 6)), 1)
    times = np.maximum(np.arange(-steps, 1) * HISTORY_STEP, history.times[0])
    yaws = np.unwrap(np.arctan2(history.rotations[:, 1, 0], history.rotations[:, 0, 0]))
    x, y, yaw = (np.interp(times, history.times, v) for v in (*history.positions.T[:2], yaws))
    distance = np.hypot(np.diff(x), np.diff(y))
    forward = np.diff(x) * np.cos(yaw[1:]) + np.diff(y) * np.sin(yaw[1:])
    travelled = np.copysign(distance, forward)
    moving = distance > _STANDSTILL
    curvature = np.divide(np.diff(yaw), travelled, out=np.zeros(steps), where=moving)
    return np.column_stack([(travelled / np.diff(times)).round(1), curvature.round(3)]) + 0.0


def write_pairs(pairs: Floats) -> str:
    return ", ".join(f"[{speed:.1f}, {curvature:.3f}]" for speed, curvature in pairs)


def read_pairs(text: str, wanted: int) -> Floats:
    """The last list of at least `wanted` pairs, since a reply may quote the history first.

    Failing that, all the pairs in the reply's longest list, which are then too few.
    """
    text = re.sub(r"[^\S\n]+", " ", re.sub("[*`]", "", text.lower().replace("−", "-")))
    matches = list(_BRACKETED.finditer(text)) or list(_ONE_A_LINE.finditer(text))
    lists: list[list[tuple[str, ...]]] = []
    end = 0
    for match in matches:
        between = re.sub(r"\b(?:and|step|pair|time|seconds?)\b", "", text[end : match.start()])
        if not lists or re.search("[a-z]{3}", between):
            lists.append([])
        lists[-1].append(match.groups())
        end = match.end()
    long_enough = [pairs for pairs in lists if len(pairs) >= wanted]
    chosen = long_enough[-1] if long_enough else max(lists, key=len, default=[])
    return np.array(chosen, dtype=float).reshape(-1, 2)


def is_copy(pairs: Floats, history: Floats) -> bool:
    """Whether every planned pair is one that the prompt gave."""
    return len(pairs) > 0 and set(map(tuple, pairs)) <= set(map(tuple, history))


def integrate(pairs: Floats, step: float, times: Floats) -> Floats:
    """The positions at `times`, along exact arcs, if each pair is held for `step` seconds."""
    held = np.clip(times[:, None] - step * np.arange(len(pairs)), 0, step)
    distance = held * pairs[:, 0]
    turn = distance * pairs[:, 1]
    chord = distance * np.sinc(turn / (2 * np.pi))
    direction = np.cumsum(turn, axis=1) - turn / 2
    return np.column_stack([(chord * np.cos(direction)).sum(1), (chord * np.sin(direction)).sum(1)])
