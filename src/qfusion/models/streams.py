"""A random stream for each purpose, so that the arms of one seed differ only where their models do.

With one global stream, an extra layer in one arm would shift every later weight, batch and dropout mask.
"""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor, nn


def stream(seed: int, purpose: str) -> np.random.Generator:
    """A random generator that depends on a seed and a purpose, and on nothing else.

    Parameters
    ----------
    seed : int
        The run's seed, 0 or more.
    purpose : str
        What the numbers are for, such as "batch order". Different purposes give independent streams.

    Returns
    -------
    numpy.random.Generator
    """
    if seed < 0:
        raise ValueError(f"The seed must be 0 or more, not {seed}.")
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=tuple(purpose.encode())))


@contextmanager
def seeded(seed: int, purpose: str) -> Iterator[None]:
    """Let torch's generators follow one purpose's stream for the length of a `with` block.

    The generators of GPUs are seeded too, once CUDA is in use. All are put back afterwards.

    Parameters
    ----------
    seed : int
        The run's seed, 0 or more.
    purpose : str
        What the numbers are for, such as "classifier".
    """
    torch_seed = int(stream(seed, purpose).integers(2**63))
    gpus = list(range(torch.cuda.device_count())) if torch.cuda.is_initialized() else []
    with torch.random.fork_rng(devices=gpus, device_type="cuda"):
        torch.default_generator.manual_seed(torch_seed)
        if gpus:
            torch.cuda.manual_seed_all(torch_seed)
        yield


class Dropout(nn.Module):
    """Element-wise dropout with its own stream, drawn when the layer is built, like a weight.

    Its masks are also the same on every processor, which those of `torch.nn.Dropout` are not.
    """

    def __init__(self, rate: float) -> None:
        super().__init__()
        self.rate = rate
        self.generator = np.random.default_rng(int(torch.randint(2**62, ())))

    def forward(self, x: Tensor) -> Tensor:
        if not self.training:
            return x
        kept = self.generator.random(x.shape, dtype=np.float32) >= self.rate
        mask = torch.from_numpy(kept * np.float32(1 / (1 - self.rate)))
        return x * torch.empty_like(x).copy_(mask, non_blocking=True)

    def extra_repr(self) -> str:
        return f"rate={self.rate}"
