"""Cosines and sines of many angles at once, equal to the C library's in every bit.

The library takes one angle at a time, and would cost more than all the gates of a small circuit.
"""

import math

import numpy as np

from qfusion.circuits._simulator.lanes import helper

_LARGEST_ANGLE, _LARGEST_ERROR = 1e5, 2e-14
# 2π in two parts. The first is short enough that its product with a number of turns is exact.
_TURN = math.floor(math.tau * 2**30) / 2**30
_REST_OF_TURN = (math.tau - _TURN) - math.sin(math.tau)
# Taylor's coefficients, highest power first.
_COSINE = tuple((-1) ** k / math.factorial(2 * k) for k in range(8, -1, -1))
_SINE = tuple((-1) ** k / math.factorial(2 * k + 1) for k in range(8, -1, -1))


@helper
def _estimate(angle: float) -> tuple[float, float]:
    """From the series at a quarter of the angle, doubled twice. It has no branch, so LLVM vectorises it."""
    turns = np.rint(angle * (1 / math.tau))
    quarter = 0.25 * (angle - turns * _TURN - turns * _REST_OF_TURN)
    cosine = sine = 0.0
    for power in range(len(_COSINE)):
        cosine = cosine * (quarter * quarter) + _COSINE[power]
        sine = sine * (quarter * quarter) + _SINE[power]
    sine *= quarter
    for _ in range(2):
        cosine, sine = cosine * cosine - sine * sine, 2 * cosine * sine
    return cosine, sine


@helper
def _is_settled(estimate: float, error: float) -> bool:
    return np.float32(estimate - error) == np.float32(estimate + error)


@helper
def cosines_and_sines(angles: np.ndarray, cosines: np.ndarray, sines: np.ndarray) -> None:
    """Fill two arrays from angles in double precision. An estimate serves if its error is rounded away."""
    if cosines.itemsize == 4:
        for i in range(len(angles)):
            cosine, sine = _estimate(angles[i])
            error = _LARGEST_ERROR * min(abs(angles[i]), 1.0)
            settled = (
                _is_settled(cosine, error) & _is_settled(sine, error) & (abs(angles[i]) < _LARGEST_ANGLE)
            )
            cosines[i], sines[i] = cosine if settled else math.nan, sine
    for i in range(len(angles)):
        if cosines.itemsize != 4 or math.isnan(cosines[i]):
            cosines[i], sines[i] = math.cos(angles[i]), math.sin(angles[i])
