"""Activation checkpointing: a layer keeps only its input, and runs again in the backward pass.

transformers' own switch needs training mode, which turns dropout on, and it drops the key-value
cache, which a reply's later tokens need. It also belongs to whoever is training the network.
"""

import copy
from collections.abc import Callable, Iterator, MutableMapping
from contextlib import contextmanager
from functools import partial
from typing import Any

from torch.utils.checkpoint import checkpoint
from transformers import Cache
from transformers.modeling_layers import GradientCheckpointingLayer

_LARGE = 750e6  # Parameters.


def is_large(network: Any) -> bool:
    """A smaller network keeps its activations, which spares it a second forward pass."""
    return network.num_parameters() >= _LARGE


@contextmanager
def recomputing_activations(network: Any) -> Iterator[None]:
    """For the pass over a prompt, which starts from an empty key-value cache."""
    layers = list(filter(_is_layer, network.modules()))
    # accelerate gives a layer its own `forward`, which moves inputs and weights to its device.
    own_forwards = [vars(layer).get("forward") for layer in layers]
    empty_caches: dict[Cache, Cache] = {}
    for layer in layers:
        layer.forward = partial(_checkpointed, layer.forward, empty_caches)
    try:
        yield
    finally:
        for layer, own in zip(layers, own_forwards, strict=True):
            del layer.forward
            if own:
                layer.forward = own


def _is_layer(module: Any) -> bool:
    # Llama-3.2-Vision's image encoder does not use the base class.
    is_named_so = type(module).__name__.endswith("EncoderLayer")
    return is_named_so or isinstance(module, GradientCheckpointingLayer)


def _checkpointed(
    forward: Callable[..., Any], empty_caches: dict[Cache, Cache], /, *args: Any, **kwargs: Any
) -> Any:
    def before(value: Any) -> Any:
        """An argument as this layer found it; it reads only its own part of a cache."""
        if not isinstance(value, Cache):
            return _copied(value)
        if value not in empty_caches:
            empty_caches[value] = _copied(value)
        return empty_caches[value]

    saved_args, saved_kwargs = list(map(before, args)), {k: before(v) for k, v in kwargs.items()}
    return checkpoint(
        _Rerun(partial(forward, *args, **kwargs), forward, saved_kwargs),
        *saved_args,
        use_reentrant=False,
        preserve_rng_state=False,
    )


class _Rerun:
    """A layer's call: first with its own arguments, and then with copies of the saved ones.

    It lets go of the first, since a cache that its own graph refers to would never be freed.
    """

    def __init__(
        self, first: Callable[[], Any], forward: Callable[..., Any], kwargs: dict[str, Any]
    ) -> None:
        self._first: Callable[[], Any] | None = first
        self._forward = forward
        self._kwargs = kwargs

    def __call__(self, *args: Any) -> Any:
        first, self._first = self._first, None
        if first:
            return first()
        return self._forward(
            *map(_copied, args), **{k: _copied(v) for k, v in self._kwargs.items()}
        )


def _copied(value: Any) -> Any:
    """Layers write into a cache, and those of Gemma 3n and 4 into a mapping of shared keys."""
    if isinstance(value, Cache):
        return copy.deepcopy(value)
    return copy.copy(value) if isinstance(value, MutableMapping) else value
