"""The layers of the reference planner and of the history-only network."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from drivetrust._models.reference._features import ACTION_SIZE, COMMANDS, MOTION_FEATURES

FLOW_STEPS = 5

_CONTEXT = 192
_WORD = 32
_TEXT = 128
_FLOW = 192


class ReferenceNetwork(nn.Module):
    """Pixels, history and command → a context → words → a flow from noise to actions."""

    def __init__(self, vocabulary_size: int) -> None:
        super().__init__()
        self.vision = nn.Sequential(
            _convolution(6, 32, kernel=4, stride=4, padding=0),
            _convolution(32, 48),
            _convolution(48, 64),
        ).to(memory_format=torch.channels_last)
        self.layout = nn.Sequential(
            _convolution(64, 48), nn.Flatten(), nn.Linear(48 * 3 * 5, _CONTEXT)
        ).to(memory_format=torch.channels_last)
        self.presence = nn.Linear(64, _CONTEXT)
        self.motion = _mlp(MOTION_FEATURES, 96, _CONTEXT)
        self.command = nn.Embedding(len(COMMANDS), _CONTEXT)
        self.fusion = _mlp(_CONTEXT, _CONTEXT, _CONTEXT)

        self.first_state = nn.Sequential(nn.Linear(_CONTEXT, _TEXT), nn.Tanh())
        self.embedding = nn.Embedding(vocabulary_size, _WORD)
        self.reader = nn.GRUCell(_WORD, _TEXT)
        self.next_word = nn.Linear(_TEXT, vocabulary_size)

        self.guide = nn.Linear(_CONTEXT + _TEXT, _FLOW)
        self.flow_input = nn.Linear(ACTION_SIZE, _FLOW, bias=False)
        self.flow_step = nn.Parameter(torch.zeros(FLOW_STEPS, _FLOW))
        self.flow = nn.Sequential(nn.SiLU(), _mlp(_FLOW, _FLOW, _FLOW, ACTION_SIZE))

    def perceive(self, frames: Tensor, motion: Tensor, command: Tensor) -> Tensor:
        """The context, from 8-bit frames (n × height × width × 6)."""
        features = self.vision(frames.permute(0, 3, 1, 2).float().sub_(128).div_(64))
        # The maximum over the image notices a lamp or a pedestrian wherever it stands.
        seen = self.layout(features) + self.presence(features.amax((2, 3)))
        joined = seen + self.motion(motion) + self.command(command)
        return joined + self.fusion(joined)

    def read(self, token: Tensor, state: Tensor) -> Tensor:
        return self.reader(self.embedding(token), state)

    def guidance(self, context: Tensor, state: Tensor) -> Tensor:
        """What the flow is conditioned on: the context, and the state after the explanation."""
        return self.guide(torch.cat([context, state], -1))

    def denoise(self, actions: Tensor, step: Tensor | int, guidance: Tensor) -> Tensor:
        """The clean actions expected of some that are `step` of `FLOW_STEPS` along from noise."""
        return self.flow(self.flow_input(actions) + self.flow_step[step] + guidance)

    def sample_actions(self, noise: Tensor, guidance: Tensor) -> Tensor:
        """Euler steps along the flow, whose velocity points at the expected clean actions."""
        actions = noise
        for step in range(FLOW_STEPS):
            actions = actions.lerp(self.denoise(actions, step, guidance), 1 / (FLOW_STEPS - step))
        return actions


def history_network() -> nn.Module:
    """The features of past motion → actions."""
    return _mlp(MOTION_FEATURES, 128, 128, 128, ACTION_SIZE)


def _convolution(
    inputs: int, outputs: int, kernel: int = 3, stride: int = 2, padding: int = 1
) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, stride, padding, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    )


def _mlp(*widths: int) -> nn.Module:
    layers = [layer for pair in pairwise(widths) for layer in (nn.Linear(*pair), nn.SiLU())]
    return nn.Sequential(*layers[:-1])
