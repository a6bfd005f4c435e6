"""The circuit's mean score for every pair of columns, without running it for each.

The score is one function of two numbers in [0, 1]. We tabulate it, and write the table as a sum of products
λ f(a) f(b). The mean of each product over the rows is then one matrix multiplication for all pairs.
"""

from functools import lru_cache

import numpy as np
from scipy.interpolate import CubicSpline

from qfusion.selection.circuit import WEIGHT_SHAPE, entanglement

GRID = np.linspace(0, 1, 129)
_TRUNCATION = 1e-4  # the most that dropping the smallest products may change an entry of the table
_LOOKUP_STEPS = 2**16 - 1
_ROWS_AT_ONCE = 2048


@lru_cache(maxsize=8)  # A search over k, or a cross-validation, fits the same circuit many times.
def score_table(angles: tuple[float, ...], measure: str, layout: str) -> np.ndarray:
    """The score at GRID × GRID, averaged over both orders of the pair."""
    pairs = np.stack(np.meshgrid(GRID, GRID, indexing="ij"), axis=-1).reshape(-1, 2)
    weights = np.reshape(angles, WEIGHT_SHAPE)
    # Small batches stay in the processor's cache.
    scores = [
        entanglement(some, weights, measure=measure, layout=layout) for some in np.array_split(pairs, 16)
    ]
    table = np.concatenate(scores).reshape(len(GRID), len(GRID))
    return (table + table.T) / 2


def mean_pair_scores(x: np.ndarray, table: np.ndarray) -> np.ndarray:
    """For each two columns of `x`, the mean over rows of the tabulated function. The diagonal is 0."""
    values, vectors = np.linalg.eigh(table)
    steps = np.rint(x * _LOOKUP_STEPS).astype(np.uint16)
    total, rest = np.zeros((x.shape[1], x.shape[1])), table
    for term in np.argsort(-np.abs(values)):
        if np.abs(rest).max() < _TRUNCATION:
            break
        rest = rest - values[term] * np.outer(vectors[:, term], vectors[:, term])
        factor = CubicSpline(GRID, vectors[:, term])(np.linspace(0, 1, _LOOKUP_STEPS + 1)).astype(np.float32)
        for start in range(0, len(x), _ROWS_AT_ONCE):
            looked_up = factor[steps[start : start + _ROWS_AT_ONCE]]
            total += np.float32(values[term]) * (looked_up.T @ looked_up)
    np.fill_diagonal(total, 0)
    return (total / len(x)).clip(0, 1)
