"""Speed-ups that reorder a network's arithmetic and change no result. Most are for a CPU."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from transformers import AttentionInterface

_IN_PLACE = "drivetrust_in_place"
_FEW_ROWS = range(2, 65)
# Each takes the tiles and their mask, and nothing else that differs by tile.
_TILE_LAYERS = frozenset(f"{n}EncoderLayer" for n in ("Idefics3", "SmolVLM", "CLIP", "Siglip"))


@contextmanager
def encoding_tile_by_tile(network: Any) -> Iterator[None]:
    """Encode an image's tiles one at a time, so that the activations fit the CPU's cache."""
    layers = [m for m in network.modules() if type(m).__name__ in _TILE_LAYERS]
    with _replacing_forward(layers if _is_float32_on_cpu(network) else [], _each_tile):
        yield


@contextmanager
def decoding_in_place(network: Any) -> Iterator[None]:
    """Decode without copying the keys for every head, or repacking the weights, at each step."""
    config = network.config.get_text_config()
    usual = config._attn_implementation
    if usual == "sdpa":
        config._attn_implementation = _IN_PLACE
    # cuDNN plans its attention anew for each shape, and no two passes here have the same.
    uses_cudnn = torch.backends.cuda.cudnn_sdp_enabled()
    torch.backends.cuda.enable_cudnn_sdp(False)
    layers = [m for m in network.modules() if type(m) is torch.nn.Linear]
    try:
        with _replacing_forward(layers if _is_float32_on_cpu(network) else [], _weights_first):
            yield
    finally:
        config._attn_implementation = usual
        torch.backends.cuda.enable_cudnn_sdp(uses_cudnn)


def _is_float32_on_cpu(network: Any) -> bool:
    # In 8 bits, a row's result depends on the rows beside it.
    is_quantized = getattr(network, "is_quantized", False)
    return network.device.type == "cpu" and network.dtype == torch.float32 and not is_quantized


@contextmanager
def _replacing_forward(modules: list[Any], forward: Callable[..., Any]) -> Iterator[None]:
    # A module with a `forward` of its own has been hooked by accelerate.
    plain = [module for module in modules if "forward" not in vars(module)]
    for module in plain:
        module.forward = partial(forward, module)
    try:
        yield
    finally:
        for module in plain:
            del module.forward


def _each_tile(layer: Any, tiles: Any, mask: Any = None, **options: Any) -> Any:
    mask = options.pop("attention_mask", mask)
    masks = [None] * len(tiles) if mask is None else mask.split(1)
    pairs = zip(tiles.split(1), masks, strict=True)
    return torch.cat([type(layer).forward(layer, *pair, **options) for pair in pairs])


def _weights_first(layer: Any, inputs: Any) -> Any:
    """With few rows, W·xᵀ is up to twice as fast as x·Wᵀ."""
    rows = inputs.reshape(-1, layer.in_features)
    if len(rows) not in _FEW_ROWS:
        return type(layer).forward(layer, inputs)
    product = (layer.weight @ rows.T).T.contiguous()
    if layer.bias is not None:
        product += layer.bias
    return product.view(*inputs.shape[:-1], -1)


def _attend(
    _module: Any, query: Any, key: Any, value: Any, mask: Any, *, scaling: float, **_options: Any
) -> tuple[Any, None]:
    """For a batch of one. The heads that share keys become one head with more queries.

    Given a mask, transformers would instead copy all keys and values for each of those heads.
    """
    _, heads, length, width = query.shape
    groups = key.shape[1]
    output = torch.nn.functional.scaled_dot_product_attention(
        query.reshape(1, groups, -1, width),
        key,
        value,
        attn_mask=mask.repeat(1, 1, heads // groups, 1),
        scale=scaling,
    )
    return output.reshape(1, heads, length, width).transpose(1, 2).contiguous(), None


AttentionInterface.register(_IN_PLACE, _attend)
