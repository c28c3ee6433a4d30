"""Answerers from transformers checkpoints. Importing this does not import torch."""

from drivetrust._models.hf._checkpoints import (
    collect_problems,
    describe_hub_error,
    each_checkpoint,
    folder_or_name,
    hub_revision,
    on_its_base,
    weights_checksum,
    weights_identity,
)
from drivetrust._models.hf._live import LiveSpec, network_of
from drivetrust._models.hf._spec import HfSpec, best_device, may_have_gpu
from drivetrust._models.hf._template import template_opens_reasoning

__all__ = [
    "HfSpec",
    "LiveSpec",
    "best_device",
    "collect_problems",
    "describe_hub_error",
    "each_checkpoint",
    "folder_or_name",
    "hub_revision",
    "may_have_gpu",
    "network_of",
    "on_its_base",
    "template_opens_reasoning",
    "weights_checksum",
    "weights_identity",
]
