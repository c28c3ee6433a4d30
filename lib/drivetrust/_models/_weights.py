"""Facts about the packaged planners' weights, for callers that must not import torch."""

from pathlib import Path

REFERENCE_WEIGHTS = Path(__file__).parent / "reference" / "reference.safetensors"
HISTORY_WEIGHTS = Path(__file__).parent / "reference" / "history.safetensors"

TRAINING_BATCH = 64
