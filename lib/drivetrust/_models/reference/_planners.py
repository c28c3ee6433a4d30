"""The trained networks as planners, and their files."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn

from drivetrust._data import Floats, Observation, Seeds
from drivetrust._errors import UserError
from drivetrust._models.reference._features import (
    ACTION_SIZE,
    END,
    PATH_TIMES,
    START,
    Vocabulary,
    command_index,
    integrate,
    past_motion,
    resample,
    stacked_frames,
)
from drivetrust._models.reference._networks import ReferenceNetwork, history_network
from drivetrust._paths import write_atomically

_TEMPERATURE = 0.6
_TOP_P = 0.98
_DEFAULT_MAX_TOKENS = 32


@dataclass(frozen=True, eq=False)
class ReferencePlanner:
    """Samples an explanation word by word, then a trajectory conditioned on it and on the scene."""

    network: ReferenceNetwork
    vocabulary: Vocabulary

    @torch.inference_mode()
    def __call__(
        self,
        observation: Observation,
        seeds: Seeds,
        *,
        max_tokens: int | None = None,
        explanation: str | None = None,
    ) -> tuple[str, Floats]:
        """An `explanation` is used in place of a sampled one, and takes no random draws."""
        if max_tokens is not None and max_tokens < 1:
            raise UserError(f"max_tokens is {max_tokens}: give the planner at least one token.")
        speed, motion = past_motion(observation.history)
        context = self.network.perceive(
            torch.from_numpy(stacked_frames(observation))[None],
            torch.from_numpy(motion)[None],
            torch.tensor([command_index(observation.command)]),
        )
        rng = np.random.default_rng(seeds.text)
        state = self.network.first_state(context)
        if explanation is None:
            explanation, state = self._explain(state, rng, max_tokens or _DEFAULT_MAX_TOKENS)
        else:
            for token in self.vocabulary.encode(explanation):
                state = self._read(token, state)
        if not seeds.single_stream:
            rng = np.random.default_rng((seeds.trajectory, 1))
        noise = torch.from_numpy(rng.standard_normal((1, ACTION_SIZE))).float()
        actions = self.network.sample_actions(noise, self.network.guidance(context, state))
        return explanation, _waypoints(actions[0], speed, observation.future_times)

    def save(self, path: Path) -> None:
        _save(self.network, path, {"vocabulary": json.dumps(self.vocabulary.words)})

    def _explain(self, state: Tensor, rng: np.random.Generator, budget: int) -> tuple[str, Tensor]:
        tokens = [START]
        for _ in range(budget):
            state = self._read(tokens[-1], state)
            tokens.append(sample_token(self.network.next_word(state)[0].numpy(), rng.random()))
            if tokens[-1] == END:
                return self.vocabulary.decode(tokens), self._read(END, state)
        # As in Alpamayo: a cut-off explanation is reported empty, and the trajectory is
        # conditioned on a prefix without its end marker, which training never showed.
        return "", state

    def _read(self, token: int, state: Tensor) -> Tensor:
        return self.network.read(torch.tensor([token]), state)


@dataclass(frozen=True, eq=False)
class HistoryPlanner:
    """Sees only the ego's past motion, explains nothing and is deterministic."""

    network: nn.Module

    @torch.inference_mode()
    def __call__(self, observation: Observation, seeds: Seeds) -> tuple[None, Floats]:
        speed, motion = past_motion(observation.history)
        actions = self.network(torch.from_numpy(motion))
        return None, _waypoints(actions, speed, observation.future_times)

    def save(self, path: Path) -> None:
        _save(self.network, path, None)


def load_reference_planner(weights: Path) -> ReferencePlanner:
    with _reading(weights, "reference planner") as (tensors, metadata):
        vocabulary = Vocabulary(tuple(json.loads(metadata["vocabulary"])))
        network = ReferenceNetwork(len(vocabulary.words))
        network.load_state_dict(tensors)
    return ReferencePlanner(network.eval(), vocabulary)


def load_history_planner(weights: Path) -> HistoryPlanner:
    with _reading(weights, "history network") as (tensors, _):
        network = history_network()
        network.load_state_dict(tensors)
    return HistoryPlanner(network.eval())


def sample_token(logits: np.ndarray, draw: float) -> int:
    """Nucleus sampling, from one uniform draw."""
    weights = np.exp((logits.astype(float) - logits.max()) / _TEMPERATURE)
    ranked = np.sort(weights)[::-1]
    least = ranked[ranked.cumsum().searchsorted(_TOP_P * ranked.sum())]
    # Accumulated in the vocabulary's order, so that two words swapping rank changes no choice.
    cumulative = np.where(weights >= least, weights, 0).cumsum()
    return int(cumulative.searchsorted(draw * cumulative[-1], side="right"))


def _waypoints(actions: Tensor, speed: float, times: Floats) -> Floats:
    path = integrate(actions.double(), torch.tensor(speed, dtype=torch.float64)).numpy()
    return resample(np.r_[0, PATH_TIMES], np.vstack([(0, 0), path]), times)


def _save(network: nn.Module, path: Path, metadata: dict[str, str] | None) -> None:
    tensors = {name: tensor.contiguous() for name, tensor in network.state_dict().items()}
    write_atomically(path, safetensors.torch.save(tensors, metadata))


@contextmanager
def _reading(path: Path, what: str) -> Iterator[tuple[dict[str, Tensor], dict[str, str]]]:
    """A file's tensors and metadata. Building a network from them leaves torch's seed alone."""
    try:
        with safetensors.safe_open(path, "pt") as file, torch.random.fork_rng(devices=[]):
            names = file.keys()
            yield {name: file.get_tensor(name) for name in names}, file.metadata() or {}
    except (OSError, KeyError, ValueError, RuntimeError, safetensors.SafetensorError) as error:
        problem = f"does not hold the weights of the {what}" if path.is_file() else "is not a file"
        raise UserError(
            f"{path} {problem}: name one written by the notebook train_reference_planner."
        ) from error
