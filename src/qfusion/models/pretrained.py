"""ImageNet weights from timm's pages on the Hugging Face Hub."""

import os
from functools import cache

import pooch
import timm
from huggingface_hub import hf_hub_download
from torch import nn

from qfusion.errors import DataUnavailableError


def pretrained(name: str) -> nn.Module:
    """A timm model that ends in its pooled features."""
    return timm.create_model(
        name, pretrained=True, pretrained_cfg_overlay={"file": _weights(name)}, num_classes=0
    )


def weights_checksum(name: str) -> str:
    return f"sha256:{pooch.file_hash(_weights(name))}"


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
