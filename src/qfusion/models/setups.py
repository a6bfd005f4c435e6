"""A network together with the data and the protocol that it is trained under."""

from typing import NamedTuple

import numpy as np
from torch import nn

from qfusion.data.splits import Fold
from qfusion.models.training import Protocol, predict, train


class Setup(NamedTuple):
    """An untrained network, with inputs and labels as it sees them. `name` is the one to record it under."""

    name: str
    network: nn.Module
    split: Fold
    protocol: Protocol

    def trained(self, *, seed: int, device: str = "cpu") -> nn.Module:
        """A copy of the network, at the checkpoint that the validation cases choose."""
        training, validation = self.split.training.examples, self.split.validation.examples
        fit = train(
            self.network, training, validation, self.protocol, seed=seed, device=device, progress=False
        )
        return fit.best

    def tested(self, *, seed: int, device: str = "cpu") -> np.ndarray:
        """Train, and return the probabilities for the test cases, shaped (cases, classes)."""
        return predict(self.trained(seed=seed, device=device), self.split.test.x)
