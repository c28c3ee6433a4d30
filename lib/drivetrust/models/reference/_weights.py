"""Facts about the packaged weights, for callers that must not import torch."""

from pathlib import Path

REFERENCE_WEIGHTS = Path(__file__).with_name("reference.safetensors")
HISTORY_WEIGHTS = Path(__file__).with_name("history.safetensors")

TRAINING_BATCH = 64
