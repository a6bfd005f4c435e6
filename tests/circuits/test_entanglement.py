import numpy as np
import pennylane as qml
import pytest
import torch

from qfusion.circuits import concurrence, entanglement_entropy


def test_from_a_product_state_to_a_bell_state():
    angles = np.linspace(0, np.pi / 4, 5)
    states = np.stack([np.cos(angles), 0 * angles, 0 * angles, 1j * np.sin(angles)], axis=1)
    np.testing.assert_allclose(concurrence(states, (0, 1)), np.sin(2 * angles), atol=1e-12)
    np.testing.assert_allclose(entanglement_entropy(torch.tensor(states[[0, -1]]), 1), [0, 1], atol=1e-12)


def test_three_qubits():
    ghz, w = np.zeros((2, 8))
    ghz[[0, 7]], w[[1, 2, 4]] = 2**-0.5, 3**-0.5
    bell_and_plus = np.kron([0.5, 0, 0, 0.5], [1, 1])
    states = np.stack([ghz, w, bell_and_plus])
    np.testing.assert_allclose(concurrence(states, (0, 1)), [0, 2 / 3, 1], atol=1e-12)
    np.testing.assert_allclose(concurrence(states, (2, 0)), [0, 2 / 3, 0], atol=1e-12)
    np.testing.assert_allclose(entanglement_entropy(states, 2), [1, np.log2(3) - 2 / 3, 0], atol=1e-12)


def test_random_states_against_the_definitions():
    states = np.random.default_rng(0).normal(size=(10, 32)).view(complex)
    states /= np.linalg.norm(states, axis=1, keepdims=True)
    densities = qml.math.dm_from_state_vector(states)
    np.testing.assert_allclose(entanglement_entropy(states, 2), qml.math.vn_entropy(densities, [2], base=2))
    pairs, yy = qml.math.reduce_dm(densities, [1, 3]), qml.matrix(qml.Y(0) @ qml.Y(1))
    roots = np.sort(np.sqrt(np.abs(np.linalg.eigvals(pairs @ yy @ pairs.conj() @ yy))))
    expected = np.maximum(0, roots[:, 3] - roots[:, :3].sum(axis=1))
    assert expected.max() > 0.1
    np.testing.assert_allclose(concurrence(states, (1, 3)), expected, atol=1e-7)


def test_mistakes_are_named():
    with pytest.raises(ValueError, match="amplitudes"):
        entanglement_entropy(np.ones(3), 0)
    with pytest.raises(ValueError, match="norm 1"):
        entanglement_entropy(np.ones(4), 0)
    with pytest.raises(ValueError, match="different positions"):
        concurrence([1, 0, 0, 0], (1, 1))
