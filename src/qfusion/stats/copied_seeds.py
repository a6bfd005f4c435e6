"""Seeds that repeat one another, and so say less about training than their number suggests."""

from collections import Counter
from hashlib import blake2b
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

# Runs that differ in this many predictions don't also coincide exactly by chance.
CLEARLY_DIFFERENT = 10


def is_constant(rows: list[NDArray[Any]]) -> bool:
    """Whether every seed has the same row."""
    return all(np.array_equal(rows[0], row) for row in rows[1:])


def count_distinct_runs(arms: list[list[NDArray[Any]]], tested: list[NDArray[np.intp]]) -> int:
    """The number of seeds, less those that can only be copies of another seed in both methods."""
    runs, times = {}, Counter[bytes]()
    for a, b, cases in zip(*arms, tested, strict=True):
        digest = blake2b(a.tobytes() + b.tobytes() + cases.tobytes()).digest()
        runs[digest] = (a, b)
        times[digest] += 1
    if len(runs) == 1:
        return 1
    # Steady methods tie of their own accord: in one usual outcome, or in outcomes that hardly differ.
    several_repeat = sum(count > 1 for count in times.values()) > 1
    differences = (sum(map(_count_differences, *pair)) for pair in pairwise(runs.values()))
    return len(runs) if several_repeat and min(differences) >= CLEARLY_DIFFERENT else len(tested)


def _count_differences(first: NDArray[Any], second: NDArray[Any]) -> int:
    if len(first) != len(second):
        return max(len(first), len(second))
    return int((first != second).reshape(len(first), -1).any(axis=1).sum())
