"""Where the packaged weights are, for callers that must not import torch."""

from pathlib import Path

REFERENCE_WEIGHTS = Path(__file__).with_name("reference.safetensors")
HISTORY_WEIGHTS = Path(__file__).with_name("history.safetensors")
