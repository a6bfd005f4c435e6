"""The tables that the compiler writes and the kernel runs.

A program has no two-qubit gate. A CNOT only relabels basis states, so the compiler keeps the amplitudes
where they are and tracks two bit masks for each qubit: XOR with `flip` gives the position where that qubit
is flipped, and the parity of AND with `sign` gives its value. What is left are one-qubit gates, each a
run of rotations that the kernel multiplies together before it touches the state.
"""

from typing import NamedTuple

import numpy as np

# Where a number comes from: it is offset + scale * (nothing, shared[index] or rows[sample, index]).
CONSTANT, SHARED, ROW = range(3)
_NUMBER = [("origin", "i8"), ("index", "i8"), ("scale", "f8"), ("offset", "f8")]

AS_GIVEN, NORMALISE, REQUIRE_UNIT_NORM = range(3)

AMPLITUDE = np.dtype([*_NUMBER, ("position", "i8"), ("imaginary", "f8")])
ROTATION = np.dtype([*_NUMBER, ("axis", "i8")])
# Rotations start to stop - 1, then noise that multiplies the Bloch vector by `shrink`. Positions from
# `extent` on are still empty, which makes a circuit's first layer nearly free.
GATE = np.dtype(
    [("flip", "i8"), ("sign", "i8"), ("extent", "i8"), ("start", "i8"), ("stop", "i8"), ("shrink", "f8")]
)
# One Pauli word of an output column; `imaginary` is 1 when it holds an odd number of Ys.
WORD = np.dtype([("flip", "i8"), ("sign", "i8"), ("imaginary", "i8"), ("column", "i8"), ("factor", "f8")])


NO_STATE = "Amplitude embedding got an all-zero or NaN row, which describes no quantum state."


class NoStateError(ValueError):
    """A row of amplitudes can't be normalised."""


class Program(NamedTuple):
    qubits: int
    columns: int
    row_width: int  # the least that `rows` and `shared` must hold for every index to be inside them
    shared_size: int
    norm_rule: int
    amplitudes: np.ndarray
    rotations: np.ndarray
    gates: np.ndarray
    words: np.ndarray
    bins: np.ndarray  # (probability measurements, positions): the column that each position adds to
