"""Cases as points to measure distances between, and arithmetic on the numbers of their groups."""

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

SKETCH_WIDTH = 128

_BLOCK_VALUES = 2**21
_MOST_DEVIATIONS = 4
_FEW_CATEGORIES = 12


def sketch(x: np.ndarray | pd.DataFrame, *, by_correlation: bool = False) -> np.ndarray:
    """Cases as points of at most `SKETCH_WIDTH` numbers, with about the distances that they had.

    A table's columns are standardised first. With `by_correlation`, each image is centred and of length 1.
    """
    values = _standardised(pd.DataFrame(x)) if x.ndim == 2 else x
    width = values[0].size
    projection = None
    if width > SKETCH_WIDTH:
        # Each value goes to one coordinate with a random sign, which costs one pass whatever the width.
        generator = np.random.default_rng(0)
        signs = generator.choice(np.array([-1, 1], dtype=np.float32), width)
        projection = sparse.csr_array(
            (signs, (np.arange(width), generator.permutation(width) % SKETCH_WIDTH))
        )
    blocks, step = [], max(_BLOCK_VALUES // width, 1)
    for start in range(0, len(values), step):
        block = np.nan_to_num(values[start : start + step].astype(np.float32).reshape(-1, width), copy=False)
        if by_correlation:
            block -= block.mean(axis=1, keepdims=True)
            block /= np.maximum(np.linalg.norm(block, axis=1, keepdims=True), 1e-12)
        blocks.append(block if projection is None else block @ projection)
    points = np.concatenate(blocks)
    return np.ascontiguousarray(points - points.mean(axis=0))


def connected(starts: np.ndarray, ends: np.ndarray, size: int) -> np.ndarray:
    """A number for each of `size` things, which they share if a chain of these links connects them."""
    links = sparse.coo_array((np.ones(len(starts), dtype=bool), (starts, ends)), shape=(size, size))
    return connected_components(links, directed=False)[1]


def joined(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Numbers from 0 that cases share if a chain of shared numbers, in either array, connects them."""
    return pd.factorize(connected(first, len(first) + second, 2 * len(first))[first])[0]


def combined(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Numbers from 0 that cases share if they agree in both arrays."""
    return pd.factorize(first.astype(np.int64) * (second.max(initial=0) + 1) + second)[0]


def groups_per_class(groups: np.ndarray, y: np.ndarray) -> float:
    """One over the chance that two cases of a class share a group, of those that share it with any."""
    has_mate = np.bincount(groups)[groups] > 1
    groups, y = groups[has_mate], y[has_mate]
    in_class, in_both = np.bincount(y), np.bincount(combined(groups, y))
    return int(in_class @ (in_class - 1)) / max(int(in_both @ (in_both - 1)), 1)


def _standardised(table: pd.DataFrame) -> np.ndarray:
    """Text counts only where it has few values: a column of many could be the very group that is sought."""
    columns = [np.zeros((len(table), 1), dtype=np.float32)]
    for _, cells in table.infer_objects().items():
        if pd.api.types.is_numeric_dtype(cells):
            values = cells.to_numpy(float, na_value=np.nan)
            if len(known := values[np.isfinite(values)]):
                scores = np.nan_to_num((values - known.mean()) / (known.std() or 1))
                columns.append(scores.clip(-_MOST_DEVIATIONS, _MOST_DEVIATIONS).astype(np.float32)[:, None])
        elif (codes := pd.factorize(cells, use_na_sentinel=False)[0]).max() < _FEW_CATEGORIES:
            columns.append(np.eye(codes.max() + 1, dtype=np.float32)[codes])
    return np.hstack(columns)
