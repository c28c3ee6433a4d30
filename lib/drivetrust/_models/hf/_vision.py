"""Runs a vision tower once on an image, for all checkpoints that share its weights."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any
from unittest import mock

import torch
import transformers
from torch.utils import _pytree as pytree
from transformers.modeling_outputs import BaseModelOutputWithPooling

from drivetrust._hashing import digest
from drivetrust._models.hf._encodings import EncodingStore
from drivetrust._models.hf._loading import Checkpoint
from drivetrust._models.hf._network_checksums import content_checksum, vision_checksum
from drivetrust._models.hf._reordering import encoding_tile_by_tile

# All that a language model reads of its tower's output. The second is Qwen3-VL's.
_READ = ("pooler_output", "deepstack_features")


@dataclass
class Features:
    key: str | None = None
    """None if they are not to be kept."""
    tensors: dict[str, Any] | None = None
    seconds: float = 0.0
    """The time that keeping them spares."""


class VisionTower:
    def __init__(self, checkpoint: Checkpoint, store: EncodingStore) -> None:
        self._network = network = checkpoint.network
        self._store = store
        self._weights = vision_checksum(network) if checkpoint.spec.encoding_cache_gb else None
        # Each of these changes the rounding.
        self._arithmetic = (network.device.type, torch.__version__, transformers.__version__)

    def look_up(self, images: Mapping[str, Any]) -> Features:
        """By what the processor made of some images, which stands for all of its settings."""
        if not self._weights:
            return Features()
        pixels = {name: content_checksum(torch.as_tensor(part)) for name, part in images.items()}
        key = digest(self._weights, self._arithmetic, pixels)
        return Features(key, self._store.get(key, "features"))

    @contextmanager
    def giving(self, features: Features) -> Iterator[None]:
        """For one pass of the network, which takes these features, or else makes and keeps them."""
        body, device = self._network.model, self._network.device
        encode = body.get_image_features

        def image_features(*arguments: Any, **options: Any) -> Any:
            if features.tensors:
                output = BaseModelOutputWithPooling()
                for name, part in features.tensors.items():
                    output[name] = pytree.tree_map(lambda tensor: tensor.to(device), part)
                return output
            started = clock(device)
            with encoding_tile_by_tile(self._network):
                output = encode(*arguments, **options)
            if features.key:
                read = {name: output[name] for name in _READ if name in output}
                size = sum(tensor.nbytes for tensor in pytree.tree_leaves(read))
                self._store.put(features.key, "features", read, size)
                features.seconds = clock(device) - started
            return output

        with mock.patch.object(body, "get_image_features", image_features):
            yield


def clock(device: Any) -> float:
    """The time in seconds, once the device has done what it was given."""
    torch.get_device_module(device).synchronize()
    return time.perf_counter()
