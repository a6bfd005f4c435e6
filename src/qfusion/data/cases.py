"""The shape in which every loader returns its data."""

import hashlib
from dataclasses import dataclass

import numpy as np
from sklearn.model_selection import train_test_split


@dataclass(frozen=True)
class Cases:
    """Inputs, integer labels, and ids that locate each case in the publisher's files.

    `groups` numbers the patients, where they are known.
    """

    x: np.ndarray
    y: np.ndarray
    ids: np.ndarray
    groups: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.y)

    def take(self, rows: np.ndarray) -> "Cases":
        return Cases(
            self.x[rows], self.y[rows], self.ids[rows], None if self.groups is None else self.groups[rows]
        )

    def at_most(self, count: int) -> "Cases":
        """All the cases if they are few enough, else a fixed random sample, in their original order."""
        return self.take(np.sort(np.random.default_rng(0).permutation(len(self))[:count]))

    def stratified(self, count: int) -> "Cases":
        """A fixed random sample that keeps the classes' shares, in the original order."""
        rows, _ = train_test_split(np.arange(len(self)), train_size=count, stratify=self.y, random_state=0)
        return self.take(np.sort(rows))


@dataclass(frozen=True)
class Table:
    """Cases whose inputs are rows of features, in their own units."""

    cases: Cases
    classes: tuple[str, ...]

    @property
    def checksum(self) -> str:
        return f"sha256:{hashlib.sha256(self.cases.x.tobytes() + self.cases.y.tobytes()).hexdigest()}"
