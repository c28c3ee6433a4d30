"""Keeps 4-bit layers away from the CPU kernels of bitsandbytes that give other results."""

import copy
from typing import Any

import bitsandbytes
import torch


def make_alike_on_every_cpu(network: Any) -> None:
    for name, layer in list(network.named_modules()):
        if isinstance(layer, bitsandbytes.nn.Linear4bit) and layer.weight.device.type == "cpu":
            # The bfloat16 kernel repacks the weights for good, rounds inputs, and has no gradient.
            layer.support_avx512bf16_for_cpu = False
            # With AVX-512, bitsandbytes 0.50 misplaces the scale of a block over two rows.
            if layer.in_features % layer.weight.blocksize:
                network.set_submodule(name, _unpacked(layer))


def _unpacked(layer: Any) -> Any:
    """An ordinary layer with the same rounded weights, restored as a single row."""
    state = copy.copy(layer.weight.quant_state)
    state.shape = torch.Size([1, layer.out_features * layer.in_features])
    row = bitsandbytes.functional.dequantize_4bit(layer.weight.data, state)
    plain = torch.nn.Linear(layer.in_features, layer.out_features, bias=False, device="meta")
    plain.weight = torch.nn.Parameter(row.reshape(plain.weight.shape))
    plain.bias = layer.bias
    return plain
