"""Answerers from transformers checkpoints. Importing this does not import torch."""

from drivetrust._models.hf._checkpoints import (
    describe_hub_error,
    folder_or_name,
    hub_revision,
    objections,
    weights_checksum,
    weights_identity,
)
from drivetrust._models.hf._devices import best_device, may_have_gpu
from drivetrust._models.hf._spec import HfSpec

__all__ = [
    "HfSpec",
    "best_device",
    "describe_hub_error",
    "folder_or_name",
    "hub_revision",
    "may_have_gpu",
    "objections",
    "weights_checksum",
    "weights_identity",
]
