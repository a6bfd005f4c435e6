"""Feature selection by simulated QAOA: our reading of a rival that the DG-QFS paper only names."""

import itertools
import math
from functools import reduce

import numpy as np
from sklearn.preprocessing import OneHotEncoder

from qfusion.selection.ranking import RankingSelector, absolute_correlations, places, standardised

MAX_BLOCK = 14
_GAMMAS, _BETAS = np.linspace(0, np.pi, 13)[1:], np.linspace(-np.pi / 2, np.pi / 2, 12, endpoint=False)


class QAOASelector(RankingSelector):
    """Rank features by their chance of being chosen, with one qubit each, in blocks of neighbouring columns.

    A choice costs its redundancy (absolute correlations) minus its relevance (correlation ratios with the
    label). In each block, one layer of QAOA takes the angles, from a grid, with the lowest expected cost.

    Parameters
    ----------
    k : int
        Features to keep.
    block : int from 2 to 14
        The most features, and so qubits, in one circuit.

    Attributes
    ----------
    ranking_ : ndarray of shape (features,)
        Each feature's place, from 1.
    """

    def __init__(self, k: int = 10, *, block: int = 10) -> None:
        self.k, self.block = k, block

    def _rank(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        if not 2 <= self.block <= MAX_BLOCK:
            raise ValueError(f"block must be from 2 to {MAX_BLOCK} qubits, not {self.block}.")
        members = OneHotEncoder(sparse_output=False).fit_transform(y[:, None])
        relevance = np.sqrt(((standardised(x).T @ members) ** 2 / members.sum(axis=0)).sum(axis=1) / len(x))
        chances = []
        for columns in np.array_split(np.arange(x.shape[1]), math.ceil(x.shape[1] / self.block)):
            chosen = np.array(list(itertools.product((0, 1), repeat=len(columns))))  # a row for each outcome
            redundancy = ((chosen @ absolute_correlations(x[:, columns])) * chosen).sum(axis=1)
            costs = redundancy / max(len(columns) - 1, 1) - chosen @ relevance[columns]
            outcomes = np.concatenate([qaoa_probabilities(costs, _GAMMAS, beta) for beta in _BETAS])
            chances.append(outcomes[np.argmin(outcomes @ costs)] @ chosen)
        return places(np.concatenate(chances))


def qaoa_probabilities(costs: np.ndarray, gammas: np.ndarray, beta: float) -> np.ndarray:
    """For each γ, the outcomes' probabilities after exp(−iβ ΣX) exp(−iγ cost) on the uniform state."""
    qubits = len(costs).bit_length() - 1
    rotation = np.array([[np.cos(beta), -1j * np.sin(beta)], [-1j * np.sin(beta), np.cos(beta)]])
    # The mixer acts on each half of the qubits by itself, which keeps its matrices small.
    start: np.ndarray = np.eye(1)
    first, second = (reduce(np.kron, [rotation] * n, start) for n in (qubits // 2, qubits - qubits // 2))
    states = np.exp(-1j * np.outer(gammas, costs)).reshape(len(gammas), len(first), len(second))
    return np.abs(first @ states @ second).reshape(len(gammas), -1) ** 2 / len(costs)
