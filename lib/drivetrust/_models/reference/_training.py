"""Behaviour cloning: learning the expert's explanations and paths from clean frames."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn
from torch.nn import functional
from tqdm import tqdm

from drivetrust._data import Clip
from drivetrust._errors import UserError
from drivetrust._hashing import derive_seed
from drivetrust._models._packaged import TRAINING_BATCH
from drivetrust._models.reference._features import (
    ACTION_SIZE,
    START,
    UNKNOWN,
    Vocabulary,
    actions_of,
    command_index,
    integrate,
    past_motion,
    stacked_frames,
)
from drivetrust._models.reference._networks import FLOW_STEPS, ReferenceNetwork, history_network
from drivetrust._models.reference._planners import HistoryPlanner, ReferencePlanner
from drivetrust._world import CLIP_SIZE

_LEARNING_RATE = 3e-3
_WEIGHT_DECAY = 0.1
_NOISE_DRAWS = 3
_EMPTY_SHARE = 0.15
_UNKNOWN_SHARE = 0.03
_WEIGHTS = {"words": 3.0, "actions": 1.0, "path": 0.25}
_PADDING = -1

Losses = dict[str, Tensor]


@dataclass(frozen=True, eq=False)
class Examples:
    """Clips as tensors, one row each: what a planner observes, and what the expert said and did."""

    frames: Tensor
    motion: Tensor
    speed: Tensor
    command: Tensor
    tokens: Tensor
    paths: Tensor
    actions: Tensor
    vocabulary: Vocabulary


def render_examples(clips: Sequence[Clip]) -> Examples:
    """Render clips into the tensors that both training functions take.

    `clips` are at least 64 rendered clips, as from `training_clips`. Each gives one example: its
    two frames, past motion and navigation command, and the expert's explanation and path. All the
    frames stay in memory, at 92 kB a clip.
    """
    if len(clips) < TRAINING_BATCH:
        raise UserError(
            f"{len(clips)} clips are too few to train on: give at least {TRAINING_BATCH}."
        )
    frames = np.empty((len(clips), *CLIP_SIZE[::-1], 6), np.uint8)
    for row, clip in enumerate(_progress(clips, "Rendering", "clip")):
        pixels = np.array([[frame.load() for frame in camera] for camera in clip.frames])
        frames[row] = stacked_frames(clip.observe(pixels))
    speeds, motion = zip(*(past_motion(clip.history) for clip in clips), strict=True)
    speed, paths = torch.tensor(speeds), torch.tensor(np.array([clip.truth for clip in clips]))
    reasons = [clip.columns["reason"] for clip in clips]
    vocabulary = Vocabulary.of(reasons)
    tokens = [torch.tensor(vocabulary.encode(reason)) for reason in reasons]
    return Examples(
        torch.from_numpy(frames),
        torch.tensor(np.array(motion)),
        speed,
        torch.tensor([command_index(clip.command) for clip in clips]),
        nn.utils.rnn.pad_sequence(tokens, batch_first=True, padding_value=_PADDING),
        paths.float(),
        actions_of(paths, speed).float(),
        vocabulary,
    )


def train_reference_planner(
    examples: Examples, *, epochs: int, seed: int
) -> tuple[ReferencePlanner, pd.DataFrame]:
    """Train a new reference planner to imitate the expert's explanations and paths.

    `examples` come from `render_examples`; `seed` decides the initial weights and the batches.
    Returns the planner, which `TrainingStudy.keep_weights` saves, and a frame indexed by `epoch`
    (from 1) of mean training losses: `words` (cross-entropy of the next word), `actions` (smooth
    L1 loss of the accelerations and curvatures) and `path` (average displacement error, in metres).
    """
    network, losses = _fit(
        lambda: ReferenceNetwork(len(examples.vocabulary.words)),
        _reference_losses,
        examples,
        epochs,
        seed,
    )
    return ReferencePlanner(network, examples.vocabulary), losses


def train_history_planner(
    examples: Examples, *, epochs: int, seed: int
) -> tuple[HistoryPlanner, pd.DataFrame]:
    """Train a new history-only baseline, which predicts the expert's path from past motion alone.

    The arguments are those of `train_reference_planner`. Returns the planner, and a frame indexed
    by `epoch` (from 1) whose column `path` is the mean average displacement error, in metres.
    """
    network, losses = _fit(history_network, _history_losses, examples, epochs, seed)
    return HistoryPlanner(network), losses


def _reference_losses(network: ReferenceNetwork, examples: Examples, rows: Tensor) -> Losses:
    context = network.perceive(examples.frames[rows], examples.motion[rows], examples.command[rows])
    words, state = _read_explanations(network, context, examples.tokens[rows], examples.vocabulary)
    clean = examples.actions[rows].expand(_NOISE_DRAWS, -1, -1)
    step = torch.randint(FLOW_STEPS, clean.shape[:2])
    noisy = torch.randn(*step.shape, ACTION_SIZE).lerp(clean, step[..., None] / FLOW_STEPS)
    actions = network.denoise(noisy, step, network.guidance(context, state))
    return {
        "words": words,
        "actions": functional.smooth_l1_loss(actions, clean),
        "path": _path_error(actions, examples, rows),
    }


def _read_explanations(
    network: ReferenceNetwork, context: Tensor, tokens: Tensor, vocabulary: Vocabulary
) -> tuple[Tensor, Tensor]:
    """The loss of predicting each next word, and the state after the last.

    Some explanations are read as empty and some words as unknown, so that a forced explanation
    of either kind is well-formed input. Neither is ever a word to predict.
    """
    is_empty = torch.rand(len(tokens), 1) < _EMPTY_SHARE
    targets = tokens[:, 1:].masked_fill(is_empty, _PADDING)
    empty = functional.pad(
        torch.tensor(vocabulary.encode("")), (0, tokens.shape[1] - 2), value=_PADDING
    )
    unknown = (torch.rand(tokens.shape) < _UNKNOWN_SHARE) & (tokens > UNKNOWN)
    inputs = torch.where(is_empty, empty, tokens.masked_fill(unknown, UNKNOWN))
    state, states = network.first_state(context), []
    for token in inputs.T:
        after = network.read(token.clamp(min=START), state)
        state = torch.where(token[:, None] == _PADDING, state, after)
        states.append(state)
    logits = network.next_word(torch.stack(states[:-1], 1))
    loss = functional.cross_entropy(logits.flatten(0, 1), targets.flatten(), ignore_index=_PADDING)
    return loss, state


def _history_losses(network: nn.Module, examples: Examples, rows: Tensor) -> Losses:
    return {"path": _path_error(network(examples.motion[rows]), examples, rows)}


def _path_error(actions: Tensor, examples: Examples, rows: Tensor) -> Tensor:
    """ADE in metres. Small errors of curvature add up to metres, which the action loss misses."""
    return (integrate(actions, examples.speed[rows]) - examples.paths[rows]).norm(dim=-1).mean()


def _fit(
    build: Callable[[], nn.Module],
    losses_of: Callable[[nn.Module, Examples, Tensor], Losses],
    examples: Examples,
    epochs: int,
    seed: int,
) -> tuple[nn.Module, pd.DataFrame]:
    batches = len(examples.speed) // TRAINING_BATCH
    log = []
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(derive_seed("training", seed))
        network = build()
        optimizer = torch.optim.AdamW(network.parameters(), weight_decay=_WEIGHT_DECAY, fused=True)
        schedule = torch.optim.lr_scheduler.OneCycleLR(
            optimizer, _LEARNING_RATE, total_steps=epochs * batches, pct_start=0.12
        )
        for epoch in _progress(range(1, epochs + 1), "Training", "epoch"):
            for rows in torch.randperm(len(examples.speed)).split(TRAINING_BATCH)[:batches]:
                losses = losses_of(network, examples, rows)
                optimizer.zero_grad()
                total: Tensor = sum(loss * _WEIGHTS[name] for name, loss in losses.items())
                total.backward()
                nn.utils.clip_grad_norm_(network.parameters(), 1.0)
                optimizer.step()
                schedule.step()
                log.append({"epoch": epoch} | {name: loss.item() for name, loss in losses.items()})
    return network.eval(), pd.DataFrame(log).groupby("epoch").mean()


def _progress(steps: Iterable[Any], name: str, unit: str) -> Iterable[Any]:
    # Seldom, because a saved notebook keeps every redraw.
    return tqdm(steps, desc=name, unit=unit, leave=False, mininterval=10)
