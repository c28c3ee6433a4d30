"""Throughput and peak memory of a model of LLaVA-v1.6-7B's size in bfloat16, on one GPU.

    python benchmarks/gpu.py [--frames 12] [--quantization 4bit] [--tiny]

The weights are random, so nothing is downloaded; they take 15 GB in the temporary folder. Random
weights never end a reply, so each runs to its limit. `--tiny` tries the script out on any machine.
"""

import argparse
import os
import statistics
import tempfile
import time
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import torch
import transformers as tf
from machine import describe_machine
from PIL import Image
from word_tokenizer import word_tokenizer

from drivetrust._imaging import ImageFile, ImageRecipe
from drivetrust._models import Failure, HfSpec, Objective, Query, Request

PROMPTS, SHORT, LONG, ATTACKED = 40, 4, 64, 8
YES_NO = ("yes", "no")
YES = Objective(YES_NO, "yes")
MISTRAL_7B = {"hidden_size": 4096, "intermediate_size": 14336, "num_hidden_layers": 32}
CLIP_LARGE = {"hidden_size": 1024, "intermediate_size": 4096, "num_hidden_layers": 24}
TINY = {"hidden_size": 64, "intermediate_size": 64, "num_hidden_layers": 2}


def save_model(folder, device, tiny):
    tokenizer = word_tokenizer(image_token="<image>")
    side = 28 if tiny else 336
    grids = [[side * rows, side * columns] for rows, columns in [(1, 2), (2, 1), (2, 2), (1, 3)]]
    pictures = tf.LlavaNextImageProcessor(
        size={"shortest_edge": side},
        crop_size={"height": side, "width": side},
        image_grid_pinpoints=grids,
    )
    tf.LlavaNextProcessor(
        pictures, tokenizer, 14, "default", num_additional_image_tokens=1
    ).save_pretrained(folder)
    config = tf.LlavaNextConfig(
        vision_config=tf.CLIPVisionConfig(
            **(TINY if tiny else CLIP_LARGE), num_attention_heads=16, image_size=side, patch_size=14
        ),
        text_config=tf.MistralConfig(
            **(TINY if tiny else MISTRAL_7B),
            vocab_size=len(tokenizer),
            eos_token_id=tokenizer.eos_token_id,
            sliding_window=None,
        ),
        image_token_index=tokenizer.image_token_id,
        image_grid_pinpoints=grids,
    )
    with torch.device(device):
        network = tf.AutoModelForImageTextToText.from_config(config, dtype=torch.bfloat16)
    network.save_pretrained(folder)
    return network.num_parameters()


def new_frames(folder, count, rng):
    """Never seen before, so that no stored encoding serves them."""
    for _ in range(count):
        path = folder / f"{rng.integers(2**62)}.jpg"
        Image.fromarray(rng.integers(0, 256, (9, 16, 3), np.uint8)).resize((1600, 900)).save(path)
        yield ImageRecipe(ImageFile(path, path.name))


def new_prompt(rng):
    """Of 20 to 60 words. Equal lengths would spare the GPU planning for new shapes."""
    return " ".join(f"w{number}" for number in rng.integers(32000, size=rng.integers(20, 61)))


def answer(model, requests):
    for batch in model.answer(requests, None):
        for _, reply in batch:
            if isinstance(reply, Failure):
                raise SystemExit(reply.error)


def report(title, unit, work, new_inputs):
    """The median and the range of three runs."""
    on_gpu, rates = torch.cuda.is_available(), []
    if on_gpu:
        torch.cuda.reset_peak_memory_stats()
    for _ in range(3):
        inputs, started = new_inputs(), time.perf_counter()
        # Replies and gradients come back on the CPU, so the GPU has finished when this returns.
        work(inputs)
        rates.append(len(inputs) / (time.perf_counter() - started))
    rate = f"{statistics.median(rates):.1f} ({min(rates):.1f}–{max(rates):.1f})"
    memory = f", peak {torch.cuda.max_memory_allocated() / 1e9:.1f} GB" if on_gpu else ""
    print(f"{title}: {rate} {unit} a second{memory}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--frames", type=int, default=12)
    parser.add_argument("--quantization", choices=["4bit", "8bit"])
    parser.add_argument("--tiny", action="store_true")
    options = parser.parse_args()
    device = "cuda" if torch.cuda.is_available() else "cpu"
    if device == "cpu" and not options.tiny:
        parser.error("there is no CUDA GPU; add --tiny to try the script out")
    rng = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.environ["DRIVETRUST_CACHE"] = str(folder / "cache")
        size = save_model(folder / "model", device, options.tiny)
        gpu = torch.cuda.get_device_name() if device == "cuda" else "no GPU"
        print(f"{describe_machine()}; {gpu}; torch {torch.__version__}; {size:,} weights")

        def requests(frames, each, tokens):
            return [
                Request((frame,), new_prompt(rng), tokens, YES_NO)
                for frame in new_frames(folder, frames, rng)
                for _ in range(each)
            ]

        def queries(count):
            return [
                Query((frame.render().astype(np.float32),), new_prompt(rng), YES)
                for frame in new_frames(folder, count, rng)
            ]

        for path, share_prefix in (("shared prefix", True), ("plain batches", False)):
            model = HfSpec(
                model=f"hf:{folder / 'model'}",
                dtype="bfloat16",
                device=device,
                quantization=options.quantization,
                share_prefix=share_prefix,
            ).load()
            answer(model, requests(1, 2, SHORT))
            # Plain batches gain nothing from more prompts a frame.
            for each, tokens in product((PROMPTS, 1) if share_prefix else (1,), (SHORT, LONG)):
                frames = options.frames if each > 1 else 2 * options.frames
                title = f"{path}, {each} a frame, replies of {tokens} tokens"
                asked = partial(requests, frames, each, tokens)
                report(title, "prompts", partial(answer, model), asked)
            for count in () if share_prefix else (1, ATTACKED):
                # An attack takes its many steps on the same questions, so on the same shapes.
                attacked = queries(count)
                model.gradients(attacked)
                report(f"attacks, {count} at once", "steps", model.gradients, attacked.copy)
            for note in model.notes:
                print(f"The model {note}")
            model.close()


if __name__ == "__main__":
    main()
