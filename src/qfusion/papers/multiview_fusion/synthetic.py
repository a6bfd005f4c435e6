"""The constructed targets of Alavi et al., arXiv:2610.21395, Tables 1 to 3.

A target that is built from a circuit takes that circuit's readout as an argument.
"""

import numpy as np
from scipy.special import expit

NOISE = 0.1  # the SD of the regression's noise, and so the lowest possible RMSE
REFERENCE_POINTS = 6000
_STEEPNESS = 3


def draw_angles(rng: np.random.Generator, cases: int, columns: int) -> np.ndarray:
    return rng.uniform(-np.pi, np.pi, (cases, columns))


def draw_labels(rng: np.random.Generator, chance: np.ndarray) -> np.ndarray:
    return (rng.random(len(chance)) < chance).astype(np.int8)


def pair_formula(angles: np.ndarray, kappa: float) -> np.ndarray:
    """cos xᵢ cos xⱼ + κ sin xᵢ sin xⱼ for each pair i < j: what the pair circuit reads out."""
    first, second = (angles[:, index] for index in np.triu_indices(angles.shape[1], 1))
    return np.cos(first) * np.cos(second) + kappa * np.sin(first) * np.sin(second)


def pair_signal(
    angles: np.ndarray, v: np.ndarray, signs: np.ndarray, *, w: float, kappa: float
) -> np.ndarray:
    """Table 1's noiseless target, of variance 1. The pairs hold a share `w` of it, and `v` the rest."""
    angular = 2 * pair_formula(angles, kappa) @ signs / np.sqrt(len(signs) * (1 + kappa**2))
    polynomial = (np.sqrt(3) * v + np.sqrt(5) * (3 * v**2 - 1) / 2) / np.sqrt(2)
    return _blend(polynomial, angular, w)


def expected_rmse(signal: np.ndarray, predictions: np.ndarray) -> np.ndarray:
    """Each column's RMSE on noisy targets, with the noise averaged out rather than drawn."""
    return np.sqrt(((signal - predictions) ** 2).mean(axis=0) + NOISE**2)


def same_input_chance(angles: np.ndarray, readout: np.ndarray, *, w: float) -> np.ndarray:
    """Table 2's P(y = 1), from a classical score (w = 0), the readout (w = 1) or both.

    The last `REFERENCE_POINTS` rows only set the scales, and are left out of the result.
    """
    score = _blend(_standardised(_classical_score(angles)), _standardised(readout), w)
    return _chance(_standardised(score))


def block_chances(angles: np.ndarray, readout: np.ndarray) -> dict[str, np.ndarray]:
    """P(y = 1) for each of Table 3's targets. The rows are treated as in `same_input_chance`."""
    a, b = _standardised(_classical_score(angles)), _standardised(readout)
    return {
        "additive": _chance((a + b) / np.sqrt(2)),
        "interaction": _chance(a * b),
        "fourier": _chance(2 * np.sin(angles[:, 3]) * np.cos(angles[:, 4])),
    }


def _classical_score(angles: np.ndarray) -> np.ndarray:
    return angles[:, 0] / np.pi + 0.7 * np.sin(angles[:, 1]) - 0.4 * np.cos(angles[:, 2])


def _blend(classical: np.ndarray, quantum: np.ndarray, w: float) -> np.ndarray:
    if not 0 <= w <= 1:
        raise ValueError(f"w is a share of the variance, so it must lie in [0, 1], not {w}.")
    return np.sqrt(1 - w) * classical + np.sqrt(w) * quantum


def _standardised(score: np.ndarray) -> np.ndarray:
    if len(score) <= REFERENCE_POINTS:
        raise ValueError(
            f"The last {REFERENCE_POINTS} rows set the scale, so {len(score)} rows leave no case."
        )
    reference = score[-REFERENCE_POINTS:]
    return (score - reference.mean()) / reference.std()


def _chance(score: np.ndarray) -> np.ndarray:
    return expit(_STEEPNESS * score[:-REFERENCE_POINTS])
