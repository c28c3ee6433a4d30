"""Tree attention: many prompts in one sequence, sharing the tokens that they have in common.

A prefix is the key-value cache of a prompt up to the end of its images. Each prefix is the root of
a tree of tokens, and each prompt is a path from a root. All keys and values lie once in one pool,
and an attention mask lets a token see only its own path. Nothing is padded, and neither an image
nor the common opening of two prompts is computed or stored twice.
"""

import inspect
import itertools
import math
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from transformers.cache_utils import Cache, DynamicLayer

# Long enough for efficient matrix products; short enough that little attention is masked away.
# A GPU needs more, or it waits for Python to launch its kernels.
_TOKENS_PER_PASS = {"cpu": 256, "other": 2048}


@dataclass(frozen=True, eq=False)
class Prefix:
    """The key-value cache of a prompt, up to the end of its images."""

    layers: list[Any]
    """For each layer, keys and values stacked: 2 × heads × tokens × width."""
    next_position: int
    """Less than its length where an image's tokens share positions, as in Qwen-VL."""

    @property
    def length(self) -> int:
        return self.layers[0].shape[-2] if self.layers else 0


NO_PREFIX = Prefix([], 0)


@dataclass(eq=False, slots=True)
class Node:
    """A token, or a whole prefix at a root."""

    token: int
    position: int
    prefix: range
    """The pool's slots of the prefix."""
    path: tuple[int, ...]
    """The slots of the tokens after the prefix, ending with its own."""
    children: dict[int, "Node"] = field(default_factory=dict)


def cache_keyword(network: Any) -> str:
    """The name of the key-value cache's argument, which differs among transformers releases."""
    return (
        "cache" if "cache" in inspect.signature(network.forward).parameters else "past_key_values"
    )


def sliding_window(config: Any) -> int | None:
    """How many tokens Gemma 3's local layers see. It takes a mask for each type of layer."""
    return config.get_text_config().sliding_window if config.model_type == "gemma3" else None


class PrefixTree:
    def __init__(self, network: Any, prefixes: Sequence[Prefix], spare: int) -> None:
        self._network = network
        self._keyword = cache_keyword(network)
        self._window = sliding_window(network.config)
        self._pending: list[Node] = []
        self._size = 0
        self.roots = []
        for prefix in prefixes:
            slots = range(self._size, self._size + prefix.length)
            self.roots.append(Node(-1, prefix.next_position - 1, slots, ()))
            self._size += prefix.length
        depth = network.config.get_text_config().num_hidden_layers
        self._layers = [
            _PoolLayer([p.layers[layer] for p in prefixes if p.layers], self._size + spare)
            for layer in range(depth)
        ]
        self._cache = Cache(layers=self._layers)

    def grow(self, node: Node, tokens: Sequence[int]) -> Node:
        """The node reached from `node` along `tokens`; new ones wait for `logits`."""
        for token in tokens:
            if token not in node.children:
                node.children[token] = self.extend(node, token)
            node = node.children[token]
        return node

    def extend(self, node: Node, token: int) -> Node:
        """A new node after `node`, shared with no other prompt."""
        child = Node(token, node.position + 1, node.prefix, (*node.path, self._size))
        self._pending.append(child)
        self._size += 1
        return child

    def logits(self, leaves: Sequence[Node]) -> list[Any]:
        """Compute the waiting nodes, and give the next token's logits after each of `leaves`."""
        wanted = set(leaves)
        found: dict[Node, Any] = {}
        limit = _TOKENS_PER_PASS["cpu" if self._network.device.type == "cpu" else "other"]
        for nodes in _passes(self._pending, limit):
            read = [row for row, node in enumerate(nodes) if node in wanted]
            found.update(zip([nodes[row] for row in read], self._forward(nodes, read), strict=True))
        self._pending = []
        return [found[leaf] for leaf in leaves]

    def _forward(self, nodes: Sequence[Node], read: Sequence[int]) -> Any:
        device = self._network.device
        sees = _visible_slots(nodes)
        seen = np.flatnonzero(sees.any(axis=0))
        # Gathering copies the slots, which pays only when it spares many queries much attention.
        gathers = len(nodes) * (sees.shape[1] - len(seen)) > 32 * len(seen)
        visible = torch.from_numpy(seen).to(device) if gathers else None
        for layer in self._layers:
            layer.visible = visible
        columns = seen if gathers else slice(None)
        mask = self._mask(sees[:, columns])
        if self._window:
            local = self._mask(_visible_slots(nodes, self._window)[:, columns])
            mask = {"full_attention": mask, "sliding_attention": local}
        tokens = torch.tensor([[node.token for node in nodes]], device=device)
        return self._network(
            input_ids=tokens,
            position_ids=torch.tensor([[node.position for node in nodes]], device=device),
            attention_mask=mask,
            logits_to_keep=torch.tensor(read, dtype=torch.long, device=device),
            use_cache=True,
            **{self._keyword: self._cache},
        ).logits[0]

    def _mask(self, sees: NDArray[np.bool_]) -> Any:
        hidden = torch.from_numpy(~sees).to(self._network.device)
        mask = torch.zeros(hidden.shape, dtype=self._network.dtype, device=hidden.device)
        return mask.masked_fill_(hidden, torch.finfo(mask.dtype).min)[None, None]


def _visible_slots(nodes: Sequence[Node], window: int = sys.maxsize) -> NDArray[np.bool_]:
    """A row for each node, which marks the last `window` slots of its prefix and path."""
    sees = np.zeros((len(nodes), nodes[-1].path[-1] + 1), dtype=bool)
    for row, node in zip(sees, nodes, strict=True):
        path = node.path[-window:]
        start = max(node.prefix.start, node.prefix.stop - (window - len(path)))
        row[start : node.prefix.stop] = True
        row[list(path)] = True
    return sees


def _passes(nodes: list[Node], limit: int) -> Iterator[list[Node]]:
    """Split nodes into forward passes, between prefixes where possible to keep attention small."""
    waiting: list[Node] = []
    for _, group in itertools.groupby(nodes, lambda node: node.prefix):
        alike = list(group)
        count = math.ceil(len(alike) / limit)
        for number in range(count):
            part = alike[len(alike) * number // count : len(alike) * (number + 1) // count]
            if len(waiting) + len(part) > limit:
                yield waiting
                waiting = []
            waiting += part
    yield waiting


class _PoolLayer(DynamicLayer):
    """One layer's keys and values, appended in place."""

    def __init__(self, prefixes: list[Any], capacity: int) -> None:
        super().__init__()
        self.visible: Any = None
        self._prefixes = prefixes
        self._capacity = capacity
        self._length = sum(prefix.shape[-2] for prefix in prefixes)
        self._pool: Any = None

    def update(self, keys: Any, values: Any, *_args: Any, **_options: Any) -> tuple[Any, Any]:
        start, self._length = self._length, self._length + keys.shape[-2]
        if self._pool is None or self._length > self._pool.shape[-2]:
            self._enlarge(
                keys, self._prefixes if self._pool is None else [self._pool[:, :, :start]]
            )
        self._pool[0, :, start : self._length] = keys[0]
        self._pool[1, :, start : self._length] = values[0]
        if self.visible is None:
            shown = self._pool[:, :, : self._length]
        else:
            shown = self._pool.index_select(2, self.visible.to(keys.device))
        return shown[:1], shown[1:]

    def get_seq_length(self) -> int:
        return self._length

    def _enlarge(self, like: Any, contents: Sequence[Any]) -> None:
        if self._length > self._capacity:
            self._capacity = self._length * 5 // 4
        self._pool = like.new_empty((2, like.shape[1], self._capacity, like.shape[3]))
        start = 0
        for part in contents:
            self._pool[:, :, start : start + part.shape[-2]] = part
            start += part.shape[-2]
