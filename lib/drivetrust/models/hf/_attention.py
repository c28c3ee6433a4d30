"""Attention that reads a pool of keys and values in place."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from transformers import AttentionInterface

_NAME = "drivetrust_in_place"


def _attend(
    _module: Any, query: Any, key: Any, value: Any, mask: Any, *, scaling: float, **_options: Any
) -> tuple[Any, None]:
    """For a batch of one. The heads that share keys become a batch entry, with a view of them."""
    _, heads, length, width = query.shape
    groups = key.shape[1]
    shared = (groups, heads // groups, -1, -1)
    output = torch.nn.functional.scaled_dot_product_attention(
        query.reshape(groups, -1, length, width),
        key.transpose(0, 1).expand(shared),
        value.transpose(0, 1).expand(shared),
        attn_mask=mask,
        scale=scaling,
    )
    return output.reshape(1, heads, length, width).transpose(1, 2).contiguous(), None


AttentionInterface.register(_NAME, _attend)


@contextmanager
def attending_in_place(network: Any) -> Iterator[None]:
    """Under a mask, transformers copies the whole pool for each head, at every token."""
    config = network.config.get_text_config()
    usual = config._attn_implementation
    if usual == "sdpa" and network.device.type == "cpu":
        config._attn_implementation = _NAME
    try:
        yield
    finally:
        config._attn_implementation = usual
