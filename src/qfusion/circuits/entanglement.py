"""How entangled pure states are. Wires are positions, the first being the most significant bit."""

import numpy as np
import pennylane as qml
from numpy.typing import ArrayLike
from scipy.special import entr

_YY = np.array([[0, 0, 0, -1], [0, 0, 1, 0], [0, 1, 0, 0], [-1, 0, 0, 0]])


def _split(states: ArrayLike, wires: tuple[int, ...]) -> np.ndarray:
    """Each state as a matrix whose rows are the basis states of `wires` and columns those of the rest."""
    array = np.asarray(qml.math.toarray(states), complex)
    size = array.shape[-1] if array.ndim else 0
    qubits, leading = size.bit_length() - 1, array.shape[:-1]
    if size < 2 or size != 1 << qubits:
        raise ValueError(f"A state of n qubits has 2**n amplitudes, and these have {size}.")
    if len(set(wires)) < len(wires) or not all(0 <= wire < qubits for wire in wires):
        raise ValueError(f"Wires must be different positions from 0 to {qubits - 1}, not {wires}.")
    norms = np.linalg.norm(array, axis=-1, keepdims=True)
    if not np.allclose(norms, 1, atol=1e-3):
        raise ValueError("Every state must have norm 1.")
    tensor = (array / norms).reshape(-1, *[2] * qubits)
    tensor = np.moveaxis(tensor, [1 + wire for wire in wires], range(1, 1 + len(wires)))
    return tensor.reshape(*leading, 1 << len(wires), size >> len(wires))


def entanglement_entropy(states: ArrayLike, wire: int) -> np.ndarray:
    """The von Neumann entropy of one wire, in bits: 0 if it is separable, 1 for half of a Bell pair.

    Parameters
    ----------
    states : array or tensor of shape (..., 2**qubits)
        Pure states of norm 1, such as those of `CircuitLayer.state`.
    wire : int
        The wire's position on the device, from 0.

    Returns
    -------
    ndarray of shape (...)
        One entropy for each state.
    """
    weights = np.linalg.svd(_split(states, (wire,)), compute_uv=False) ** 2
    return np.clip(entr(weights).sum(axis=-1) / np.log(2), 0, 1)


def concurrence(states: ArrayLike, wires: tuple[int, int]) -> np.ndarray:
    """Wootters' concurrence of two wires with the rest traced out: 0 if separable, 1 for a Bell pair.

    It is max(0, λ₁ − λ₂ − λ₃ − λ₄), where the λ are the square roots of the eigenvalues of
    ρ (Y⊗Y) ρ* (Y⊗Y), largest first. For ρ = AA† they are the singular values of Aᵀ(Y⊗Y)A, which avoids
    square roots of rounding errors.

    Parameters
    ----------
    states : array or tensor of shape (..., 2**qubits)
        Pure states of norm 1, such as those of `CircuitLayer.state`.
    wires : (int, int)
        The two wires' positions on the device, from 0.

    Returns
    -------
    ndarray of shape (...)
        One concurrence for each state.
    """
    if len(wires) != 2:
        raise ValueError(f"Concurrence is between two wires, not {len(wires)}.")
    vectors, weights, _ = np.linalg.svd(_split(states, tuple(wires)), full_matrices=False)
    factor = vectors * weights[..., None, :]
    roots = np.linalg.svd(factor.swapaxes(-1, -2) @ _YY @ factor, compute_uv=False)
    return np.clip(2 * roots[..., 0] - roots.sum(axis=-1), 0, 1)
