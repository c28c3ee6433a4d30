"""The memory that an attack needs, estimated from a checkpoint's shapes for the dry run."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import transformers
from PIL import Image

from drivetrust._errors import describe_error
from drivetrust._imaging import ImageRecipe, Pixels
from drivetrust._models.hf._loading import network_loader
from drivetrust._models.hf._recomputing import is_large
from drivetrust._models.hf._spec import HfSpec

_QUESTION_TOKENS = 100
# Each layer's input is kept. The key-value cache and the layer being recomputed take about as much
# again, which benchmarks/attack_memory.py checks.
_PEAK_PER_KEPT_BYTE = 2


def attack_memory_note(spec: HfSpec, images: Sequence[ImageRecipe]) -> str | None:
    """None for a small network."""
    try:
        processor, network = spec.processor_and_shapes()
        if not is_large(network):
            return None
        pictures = [image.render() for image in images]
        activations = _activation_bytes(spec, processor, network, pictures)
    except Exception as error:  # An estimate must not stop a dry run.
        return f"the memory for its attacks cannot be estimated ({describe_error(error)[:200]})."
    weights = _weight_bytes(spec, network)
    height, width = pictures[0].shape[:2]
    return (
        f"an attack on {len(images)} image{'s' * (len(images) > 1)} of {width}×{height} needs "
        f"about {(weights + activations) / 1e9:.1f} GB in {spec.chosen_dtype()}, of which "
        f"{weights / 1e9:.1f} GB are weights. This is computed from the network's shapes."
    )


def _activation_bytes(spec: HfSpec, processor: Any, network: Any, images: Sequence[Pixels]) -> int:
    """At the peak of one question's step, with activations recomputed."""
    inputs = processor(
        text=[str(getattr(processor, "image_token", "")) * len(images)],
        images=[[Image.fromarray(pixels) for pixels in images]],
        **spec.tiling_options,
    )
    text, vision = network.config.get_text_config(), network.config.vision_config
    tokens = len(inputs["input_ids"][0]) + _QUESTION_TOKENS
    rows, columns = np.broadcast_to(vision.patch_size, 2).tolist()
    patch = 3 * rows * columns * getattr(vision, "temporal_patch_size", 1)
    patches = sum(np.asarray(part).size for part in inputs["pixel_values"]) // patch
    # Qwen-VL has its own names for these.
    depth = getattr(vision, "depth", None) or vision.num_hidden_layers
    width = getattr(vision, "embed_dim", None) or vision.hidden_size
    kept = tokens * text.num_hidden_layers * text.hidden_size + patches * depth * width
    return _PEAK_PER_KEPT_BYTE * kept * getattr(torch, spec.chosen_dtype()).itemsize


def _weight_bytes(spec: HfSpec, network: Any) -> float:
    """Quantization leaves the embeddings and the output layer as they are."""
    total = network.get_memory_footprint()
    if not spec.quantization:
        return total
    layers = set(network.modules()) - {network.get_output_embeddings()}
    rounded = [layer.weight for layer in layers if isinstance(layer, torch.nn.Linear)]
    each = {"4bit": 4.5 / 8, "8bit": 1}[spec.quantization]  # NF4 has a float32 for 64 weights.
    return total + sum(weight.numel() * each - weight.nbytes for weight in rounded)


def load_shapes(spec: HfSpec) -> tuple[Any, Any]:
    """The processor, and the network on the meta device. No weights are downloaded."""
    source = {"trust_remote_code": spec.trust_remote_code}
    revision = spec.weights().get("revision")
    config = transformers.AutoConfig.from_pretrained(spec.target, revision=revision, **source)
    with torch.device("meta"):
        network = network_loader(config).from_config(config, dtype=spec.chosen_dtype(), **source)
    origin, revision = spec.processor_source()
    processor = transformers.AutoProcessor.from_pretrained(
        origin, revision=revision, **source, **spec.processor
    )
    return processor, network
