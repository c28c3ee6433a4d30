"""Tiny networks in memory, and a real Trainer for them."""

import random

import numpy as np
import peft
import torch
import transformers as tf
from PIL import Image

from question_files import COLOURS


def in_memory(name, lora=False):
    """The network and the processor of a tiny model's `hf:FOLDER`."""
    folder = name.removeprefix("hf:")
    network = tf.AutoModelForImageTextToText.from_pretrained(folder)
    if lora:
        torch.manual_seed(0)
        config = peft.LoraConfig(
            r=4, target_modules=["q_proj", "v_proj"], lora_dropout=0.3, init_lora_weights=False
        )
        network = peft.get_peft_model(network, config)
    return network, tf.AutoProcessor.from_pretrained(folder)


def batch_of(processor, colours):
    """Its pictures draw on all three global generators, as augmentation does."""
    turn = [{"role": "user", "content": [{"type": "image"}, {"type": "text", "text": "Colour?"}]}]
    opening = processor.apply_chat_template(turn, add_generation_prompt=True)
    pictures = []
    for colour in colours:
        shift = random.randrange(18) + np.random.randint(18) + int(torch.randint(18, ()))
        pictures.append([Image.new("RGB", (32, 24), tuple(c + shift for c in COLOURS[colour]))])
    texts = [opening + colour for colour in colours]
    batch = processor(text=texts, images=pictures, padding=True, return_tensors="pt")
    return {**batch, "labels": batch["input_ids"].masked_fill(batch["attention_mask"] == 0, -100)}


def trainer_for(network, processor, out, **options):
    settings = {"max_steps": 4, "save_steps": 2, "logging_steps": 1, "learning_rate": 0.01}
    arguments = tf.TrainingArguments(
        str(out),
        per_device_train_batch_size=2,
        remove_unused_columns=False,
        disable_tqdm=True,
        use_cpu=not torch.cuda.is_available(),
        **{"report_to": "none", **settings, **options},
    )
    return tf.Trainer(
        network,
        arguments,
        train_dataset=[*COLOURS] * 2,
        data_collator=lambda colours: batch_of(processor, colours),
        processing_class=processor,
    )
