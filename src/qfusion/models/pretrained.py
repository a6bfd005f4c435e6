"""Backbones with ImageNet weights, from timm's pages on the Hugging Face Hub."""

import os
from collections.abc import Callable
from functools import cache

import numpy as np
import pooch
import timm
import torch
from huggingface_hub import hf_hub_download
from torch import Tensor, nn

from qfusion.errors import DataUnavailableError


def pretrained(name: str) -> nn.Module:
    """A timm model that ends in its pooled features."""
    return timm.create_model(
        name, pretrained=True, pretrained_cfg_overlay={"file": _weights(name)}, num_classes=0
    )


def weights_checksum(name: str) -> str:
    return f"sha256:{pooch.file_hash(_weights(name))}"


@torch.no_grad()
def in_batches(
    function: Callable[[Tensor], Tensor], inputs: np.ndarray, *, device: str = "cpu"
) -> np.ndarray:
    """Apply a model to a few cases at a time, and hold its outputs in memory once only."""
    outputs = np.empty(0)
    for start in range(0, len(inputs), 8):
        batch = function(torch.as_tensor(inputs[start : start + 8], device=device)).cpu().numpy()
        if not start:
            outputs = np.empty((len(inputs), *batch.shape[1:]), batch.dtype)
        outputs[start : start + 8] = batch
    return outputs


@cache
def _weights(name: str) -> str:
    offline = bool(os.environ.get("QFUSION_OFFLINE"))
    try:
        return hf_hub_download(f"timm/{name}", "model.safetensors", local_files_only=offline)
    except OSError as error:
        raise DataUnavailableError(
            f"The weights timm/{name} are not in Hugging Face's cache, and were not downloaded. "
            f"With a network, `hf download timm/{name}` fetches them."
        ) from error
