"""The shape in which every loader returns its data."""

import hashlib
from dataclasses import dataclass

import numpy as np
from sklearn.model_selection import train_test_split


@dataclass(frozen=True)
class Cases:
    """Labelled cases, such as images or the rows of a table.

    Attributes
    ----------
    x : ndarray of shape (cases, ...)
        The inputs.
    y : ndarray of shape (cases,)
        Labels, numbered from 0.
    ids : ndarray of shape (cases,)
        Where to find each case in the publisher's files.
    groups : ndarray of shape (cases,), optional
        Equal for cases that belong together, such as one patient's images.
    """

    x: np.ndarray
    y: np.ndarray
    ids: np.ndarray
    groups: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.y)

    @property
    def examples(self) -> tuple[np.ndarray, np.ndarray]:
        """Inputs and labels, as `qfusion.models.training.train` takes them."""
        return self.x, self.y

    def take(self, rows: np.ndarray) -> "Cases":
        """The cases at these positions, or where this mask is true."""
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
