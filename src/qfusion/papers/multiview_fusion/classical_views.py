"""The classical features that Alavi et al., arXiv:2610.21395, Tables 1 to 3, set beside a circuit's.

The paper gives the size of most of these views and not their content, which is our reading.
"""

from itertools import combinations

import numpy as np
from sklearn.preprocessing import PolynomialFeatures


def monomials(inputs: np.ndarray) -> np.ndarray:
    """All monomials of degree 1 and 2."""
    return PolynomialFeatures(2, include_bias=False).fit_transform(inputs)


def sines_and_cosines(angles: np.ndarray) -> np.ndarray:
    return np.hstack([np.sin(angles), np.cos(angles)])


def cross_products(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Every feature of one view times every feature of the other."""
    return (first[:, :, None] * second[:, None, :]).reshape(len(first), -1)


def low_order(angles: np.ndarray) -> np.ndarray:
    """Monomials, sines, cosines and the products of two sines: 18 features of three angles."""
    first, second = np.triu_indices(angles.shape[1], 1)
    sines = np.sin(angles)
    return np.hstack([monomials(angles), sines_and_cosines(angles), sines[:, first] * sines[:, second]])


def ring_products(angles: np.ndarray) -> np.ndarray:
    """Sines, cosines and each sine times the next angle's cosine: 18 features of six angles."""
    return np.hstack([sines_and_cosines(angles), np.sin(angles) * np.cos(np.roll(angles, -1, axis=1))])


def all_pair_products(angles: np.ndarray) -> np.ndarray:
    """Sines, cosines and their four products for each pair of angles: 162 features of nine."""
    waves = [sines_and_cosines(column[:, None]) for column in angles.T]
    return np.hstack([*waves, *(cross_products(*pair) for pair in combinations(waves, 2))])


def random_products(rng: np.random.Generator, angles: np.ndarray, features: int) -> np.ndarray:
    """Each feature multiplies the sine or the cosine of each of three different angles."""
    chosen = np.array([rng.choice(angles.shape[1], 3, replace=False) for _ in range(features)])
    quarter_turns = rng.integers(2, size=chosen.shape)
    return np.sin(angles[:, chosen] + quarter_turns * np.pi / 2).prod(axis=2)


def random_fourier(rng: np.random.Generator, angles: np.ndarray, features: int) -> np.ndarray:
    """cos(k·x + phase), with each frequency −1, 0 or 1, like those of a circuit that encodes x once."""
    frequencies = rng.integers(-1, 2, (angles.shape[1], features))
    return np.cos(angles @ frequencies + rng.uniform(0, 2 * np.pi, features))
