"""The shape in which every loader returns its data."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Cases:
    """Inputs, integer labels, and ids that locate each case in the publisher's files."""

    x: np.ndarray
    y: np.ndarray
    ids: np.ndarray

    def __len__(self) -> int:
        return len(self.y)

    def take(self, rows: np.ndarray) -> "Cases":
        return Cases(self.x[rows], self.y[rows], self.ids[rows])

    def at_most(self, count: int) -> "Cases":
        """All the cases if they are few enough, else a fixed random sample, in their original order."""
        return self.take(np.sort(np.random.default_rng(0).permutation(len(self))[:count]))
