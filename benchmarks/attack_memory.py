"""The memory that one step of an attack needs on models of 7B in bfloat16, computed without a GPU.

    python benchmarks/attack_memory.py [--images 1] [--opening "Answer:"]

The networks have their real widths and depths, and drivetrust's own gradient code runs on them with
1600×900 images. Large operations get their results' shapes and do no arithmetic, so the tensors are
never written and take no RAM. Their bytes are counted for as long as they live. This leaves out
CUDA's context, its kernels' workspace and fragmentation.
"""

import argparse
import weakref
from types import SimpleNamespace
from unittest import mock

import numpy as np
import torch
import transformers as tf
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only
from word_tokenizer import word_tokenizer

from drivetrust._models import HfSpec, Objective, Query

LARGE = 50_000
PROMPT = " ".join(f"w{number}" for number in range(60))
QWEN_7B = {
    "hidden_size": 3584,
    "intermediate_size": 18944,
    "num_hidden_layers": 28,
    "num_attention_heads": 28,
    "num_key_value_heads": 4,
    "vocab_size": 152064,
}
VIT_LARGE = {
    "hidden_size": 1024,
    "intermediate_size": 4096,
    "num_hidden_layers": 24,
    "num_attention_heads": 16,
    "patch_size": 14,
}


def llava():
    tokenizer = word_tokenizer(image_token="<image>")
    grids = [[336, 672], [672, 336], [672, 672], [1008, 336], [336, 1008]]
    pictures = tf.LlavaNextImageProcessor(
        size={"shortest_edge": 336}, crop_size=336, image_grid_pinpoints=grids
    )
    config = tf.LlavaNextConfig(
        vision_config=tf.CLIPVisionConfig(**VIT_LARGE, image_size=336),
        text_config=tf.MistralConfig(vocab_size=32064, sliding_window=None),
        image_token_index=tokenizer.image_token_id,
        image_grid_pinpoints=grids,
    )
    processor = tf.LlavaNextProcessor(
        pictures, tokenizer, 14, "default", num_additional_image_tokens=1
    )
    return processor, config


def qwen():
    marks = {name: f"<{name}>" for name in ("image", "video", "vision_start", "vision_end")}
    tokenizer = word_tokenizer(**{f"{name}_token": mark for name, mark in marks.items()})
    pictures = tf.Qwen2VLImageProcessor(size={"shortest_edge": 3136, "longest_edge": 12845056})
    rope = {"rope_type": "default", "rope_theta": 1e6, "mrope_section": [16, 24, 24]}
    config = tf.Qwen2_5_VLConfig(
        vision_config={"hidden_size": 1280, "intermediate_size": 3420, "out_hidden_size": 3584},
        text_config={**QWEN_7B, "rope_parameters": rope},
        **{f"{name}_token_id": tokenizer.convert_tokens_to_ids(m) for name, m in marks.items()},
    )
    return tf.Qwen2_5_VLProcessor(pictures, tokenizer, tf.Qwen2VLVideoProcessor()), config


def internvl():
    names = ("start_image", "end_image", "context_image", "video")
    tokenizer = word_tokenizer(**{f"{name}_token": f"<{name}>" for name in names})
    pictures = tf.GotOcr2ImageProcessor(size={"height": 448, "width": 448}, max_patches=12)
    config = tf.InternVLConfig(
        vision_config={**VIT_LARGE, "image_size": 448},
        text_config=tf.Qwen2Config(**{**QWEN_7B, "vocab_size": 151674}),
        image_token_id=tokenizer.context_image_token_id,
        tie_word_embeddings=False,
    )
    return tf.InternVLProcessor(pictures, tokenizer, tf.InternVLVideoProcessor()), config


MODELS = {"LLaVA-1.6-7B": llava, "Qwen2.5-VL-7B": qwen, "InternVL3-8B": internvl}


def unwritten(like):
    """Pages that nothing writes take no RAM. Logits are read, so all but the largest are zero."""
    tensor = torch.empty_strided(like.shape, like.stride(), dtype=like.dtype)
    return tensor if tensor.numel() > 4 * LARGE else tensor.zero_()


def on_meta(tensor):
    return torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype, device="meta")


def tensors(tree):
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, torch.Tensor)]


class CountingBytes(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.alive = self.peak = 0

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        given = (args, kwargs or {})
        is_large = any(t.is_floating_point() and t.numel() > LARGE for t in tensors(given))
        if operation.is_view or not is_large:
            result = operation(*args, **given[1])
        elif operation._schema.is_mutable:
            return args[0]
        else:
            meta_args, options = tree_map_only(torch.Tensor, on_meta, given)
            options = {k: v for k, v in options.items() if k != "device"}
            result = tree_map_only(torch.Tensor, unwritten, operation(*meta_args, **options))
        known = {t.untyped_storage().data_ptr() for t in tensors(given)}
        for storage in (t.untyped_storage() for t in tensors(result)):
            if storage.data_ptr() not in known:
                self.count(storage.nbytes())
                weakref.finalize(storage, self.count, -storage.nbytes())
        return result

    def count(self, size):
        self.alive += size
        self.peak = max(self.peak, self.alive)


def load(name):
    processor, config = MODELS[name]()
    with torch.device("meta"):
        network = tf.AutoModelForImageTextToText.from_config(config, dtype=torch.bfloat16)
    network.to_empty(device="cpu").eval().requires_grad_(False)
    for buffer in network.buffers():
        buffer.zero_()
    with mock.patch.object(HfSpec, "processor_and_network", return_value=(processor, network)):
        return HfSpec(model=f"hf:{name}", dtype="bfloat16", share_prefix=False).load()


def measure(model, query):
    """The prompt's tokens, the bytes kept for the backward pass, and the peak with that pass."""
    text = model.checkpoint.text(query.prompt, len(query.images))
    # The image processor runs on the CPU, so the count starts at its outputs.
    inputs = model.checkpoint.inputs([text], [query.images])
    pixels = inputs["pixel_values"].requires_grad_()
    with CountingBytes() as counted, torch.enable_grad():
        on_device = model.checkpoint.on_device(inputs)
        [logits] = model.gradients._answer_logits(on_device, [query.objective.opening])
        kept = counted.alive
        torch.autograd.grad(model.gradients._loss(logits, query.objective), pixels)
    return inputs["input_ids"].shape[1], kept, counted.peak


def dry_run_note(checkpoint, images):
    shapes = checkpoint.processor, checkpoint.network
    with mock.patch.object(HfSpec, "processor_and_shapes", return_value=shapes):
        return checkpoint.spec.attack_memory_note([SimpleNamespace(render=i.copy) for i in images])


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--images", type=int, default=1, help="for each question")
    parser.add_argument("--opening", default="Answer:", help="what a reply says before its answer")
    options = parser.parse_args()
    images = (np.zeros((900, 1600, 3), np.uint8),) * options.images
    query = Query(images, PROMPT, Objective(("yes", "no"), "yes", opening=options.opening))
    print(f"torch {torch.__version__}, transformers {tf.__version__}; computed, in GB")
    print("| Model | Tokens | Weights | Activations | Kept | Peak | With the weights |")
    notes = []
    for name in MODELS:
        model = load(name)
        weights = model.checkpoint.network.get_memory_footprint()
        assert model.gradients.recomputes
        for model.gradients.recomputes in (False, True):
            tokens, kept, peak = measure(model, query)
            way = "recomputed" if model.gradients.recomputes else "all kept"
            sizes = " | ".join(f"{size / 1e9:.1f}" for size in (kept, peak, weights + peak))
            print(f"| {name} | {tokens:,} | {weights / 1e9:.1f} | {way} | {sizes} |", flush=True)
        notes.append(f"{name}: {dry_run_note(model.checkpoint, images)}")
    print("The dry run says:", *notes, sep="\n")


if __name__ == "__main__":
    main()
