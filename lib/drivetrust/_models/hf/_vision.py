"""Runs a vision tower once on an image, for all checkpoints that share its weights."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any
from unittest import mock

import torch
import transformers
from torch.utils import _pytree as pytree
from transformers.modeling_outputs import BaseModelOutputWithPooling

from drivetrust._hashing import digest
from drivetrust._models.hf._encodings import EncodingStore, is_worth_keeping
from drivetrust._models.hf._loading import Checkpoint
from drivetrust._models.hf._network_checksums import content_checksum, vision_checksum
from drivetrust._models.hf._reordering import encoding_tile_by_tile

# All that a language model reads of its tower's output. The second is Qwen3-VL's.
_READ = ("pooler_output", "deepstack_features")


class VisionTower:
    def __init__(self, checkpoint: Checkpoint, store: EncodingStore) -> None:
        self._network = network = checkpoint.network
        self._store = store
        self._weights = vision_checksum(network) if checkpoint.spec.encoding_cache_gb else None
        # Each of these changes the rounding.
        self._arithmetic = (network.device.type, torch.__version__, transformers.__version__)
        self.seconds_kept = 0.0
        """The time of the last pass that went into features which are now kept."""

    def key(self, images: Mapping[str, Any]) -> str | None:
        """By what the processor made of some images, which stands for all of its settings."""
        if not self._weights:
            return None
        pixels = {name: content_checksum(torch.as_tensor(part)) for name, part in images.items()}
        return digest(self._weights, self._arithmetic, pixels)

    @contextmanager
    def reusing(self, key: str | None) -> Iterator[None]:
        """For one pass of the network, which takes the kept features, or makes and keeps them."""
        body, device = self._network.model, self._network.device
        encode = body.get_image_features

        def image_features(*arguments: Any, **options: Any) -> Any:
            if key and (kept := self._store.get(key, "features")):
                output = BaseModelOutputWithPooling()
                for name, part in kept.items():
                    output[name] = pytree.tree_map(lambda tensor: tensor.to(device), part)
                return output
            started = clock(device)
            with encoding_tile_by_tile(self._network):
                output = encode(*arguments, **options)
            read = {name: getattr(output, name) for name in _READ if hasattr(output, name)}
            size = sum(tensor.nbytes for tensor in pytree.tree_leaves(read))
            if key and is_worth_keeping(size, clock(device) - started):
                self._store.put(key, "features", read, size)
                self.seconds_kept = clock(device) - started
            return output

        self.seconds_kept = 0.0
        with mock.patch.object(body, "get_image_features", image_features):
            yield


def clock(device: Any) -> float:
    """The time in seconds, once the device has done what it was given."""
    torch.get_device_module(device).synchronize()
    return time.perf_counter()
