import pickle
import tracemalloc
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pennylane as qml
import pytest
from qiskit.circuit.library import zz_feature_map
from qiskit_machine_learning.kernels import FidelityStatevectorKernel
from sklearn.base import clone
from sklearn.datasets import make_moons
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVC

from qfusion import CircuitLayer, QuantumKernel
from qfusion.circuits import kernel as module

X, Y = np.split(np.random.default_rng(0).uniform(0.1, 1, (8, 3)), [3])  # X is as long as a row


def iqp(x):
    qml.IQPEmbedding(x, wires=range(len(x)), n_repeats=2)


def zz(x):
    for _ in range(2):
        for wire in range(3):
            qml.Hadamard(wire)
            qml.PhaseShift(2 * x[wire], wire)
        for a, b in (0, 1), (0, 2), (1, 2):
            qml.IsingZZ(2 * (np.pi - x[a]) * (np.pi - x[b]), [a, b])


def in_place(x):
    x *= 2
    iqp(x)


@dataclass
class Unhashable:
    scale: float

    def __call__(self, x):
        iqp(self.scale * x)


MAPS = {
    "template": iqp,
    "by hand": zz,
    "amplitudes": lambda x: qml.AmplitudeEmbedding(x, wires=range(2), pad_with=0.0, normalize=True),
    "bits": lambda x: qml.BasisEmbedding((x > 0.4).astype(int), wires=range(3)),
    "numpy": lambda x: iqp(np.arccos(x)),
    "another meaning in torch": lambda x: iqp(x / x.std()),
    "statistic of the row": lambda x: iqp(x / x.max()),
    "branch": lambda x: iqp(x) if x[0] > 0.4 else zz(x),
    "in place": in_place,
    "object": Unhashable(2.0),
}


def measured(feature_map, rows, measure):
    @qml.qnode(qml.device("default.qubit", wires=3))
    def circuit(x):
        feature_map(x)
        return measure()

    return np.array([circuit(row.copy()) for row in rows])


@pytest.mark.parametrize("name", MAPS)
def test_fidelities_are_pennylanes(name):
    left, right = (measured(MAPS[name], 0.7 * rows, qml.state) for rows in (X, Y))
    kernel = QuantumKernel(MAPS[name], 3, bandwidth=0.7)
    np.testing.assert_allclose(kernel(X, Y), np.abs(left.conj() @ right.T) ** 2, atol=1e-12)
    np.testing.assert_allclose(kernel(Y), np.abs(right.conj() @ right.T) ** 2, atol=1e-12)


def test_fidelities_are_qiskits():
    theirs = FidelityStatevectorKernel(feature_map=zz_feature_map(3))
    np.testing.assert_allclose(QuantumKernel(zz, 3)(X, Y), theirs.evaluate(X, Y), atol=1e-12)


def test_the_projected_kernel_is_a_gaussian_on_bloch_vectors():
    def paulis():
        return [qml.expval(pauli(wire)) for wire in range(3) for pauli in (qml.X, qml.Y, qml.Z)]

    left, right = (measured(zz, rows, paulis) for rows in (X, Y))
    # The squared Frobenius distance of two qubits' states is half that of their Bloch vectors.
    expected = np.exp(-0.3 * ((left[:, None] - right) ** 2).sum(axis=2) / 2)
    np.testing.assert_allclose(QuantumKernel(zz, 3, kind="projected", gamma=0.3)(X, Y), expected, atol=1e-12)


def test_without_entanglers_a_template_keeps_only_its_single_qubit_gates():
    def by_hand(x):
        for wire in [0, 1, 2] * 2:
            qml.Hadamard(wire)
            qml.RZ(x[wire], wire)

    np.testing.assert_allclose(QuantumKernel(iqp, 3, entanglers=False)(X, Y), QuantumKernel(by_hand, 3)(X, Y))


def test_wires_may_have_labels_and_rows_may_be_a_table():
    kernel = QuantumKernel(lambda x: qml.IQPEmbedding(x, wires=["a", "b", "c"], n_repeats=2), ["c", "a", "b"])
    np.testing.assert_allclose(kernel(pd.DataFrame(X), Y.tolist()), QuantumKernel(iqp, 3)(X, Y), atol=1e-12)


def test_a_map_that_changes_is_read_anew():
    scale = np.ones(3)
    kernel = QuantumKernel(lambda x: iqp(x * scale[0]), 3)
    kernel(X)
    scale *= 2
    np.testing.assert_allclose(kernel(X), QuantumKernel(iqp, 3)(2 * X), atol=1e-12)


@pytest.mark.parametrize("kind", ["fidelity", "projected"])
@pytest.mark.parametrize("feature_map", [iqp, zz])
def test_each_state_is_computed_once_from_one_trace(kind, feature_map, monkeypatch):
    state, counts = CircuitLayer.state, []

    def counting(layer, rows):
        counts.append(len(rows))
        assert layer.circuit.edited(state=True).plan(rows, {}).traced
        return state(layer, rows)

    monkeypatch.setattr(CircuitLayer, "state", counting)
    rows = np.random.default_rng(0).normal(size=(600, 3))
    QuantumKernel(feature_map, 3, kind=kind)(rows, rows.copy())
    assert sum(counts) == 600
    QuantumKernel(feature_map, 3, kind=kind)(rows, Y)
    assert sum(counts) == 600 + 600 + len(Y)


@pytest.mark.parametrize("kind", ["fidelity", "projected"])
def test_past_the_limit_memory_stays_bounded_and_the_result_is_the_same(kind, monkeypatch):
    kernel, rows = QuantumKernel(iqp, 12, kind=kind), np.random.default_rng(0).normal(size=(100, 3))
    whole = kernel(rows)
    monkeypatch.setattr(module, "HELD_AMPLITUDES", 16 << 12)
    monkeypatch.setattr(module, "PASSING_AMPLITUDES", 3 << 12)
    tracemalloc.start()
    in_parts, peak = kernel(rows), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_allclose(in_parts, whole, atol=1e-12)
    assert peak < 50 * 16 * 2**12  # half of the 100 states: 16 held, 16 in the simulator, and a few passing


def test_a_grid_search_tunes_the_bandwidth():
    x, y = make_moons(80, noise=0.1, random_state=0)
    svm = SVC(kernel=QuantumKernel(iqp, 2), C=10)
    search = GridSearchCV(svm, {"kernel__bandwidth": [0.001, 0.8, 100]}, cv=3).fit(x, y)
    assert search.best_params_ == {"kernel__bandwidth": 0.8} and search.best_score_ > 0.85
    assert svm.kernel.bandwidth == 1.0
    assert clone(search.best_estimator_).kernel.bandwidth == 0.8
    assert np.array_equal(pickle.loads(pickle.dumps(search)).predict(x), search.predict(x))


@pytest.mark.parametrize(
    ("kernel", "rows", "message"),
    [
        (QuantumKernel(iqp, 21), X, "1 to 20 wires"),
        (QuantumKernel(iqp, 2), X, "wires"),
        (QuantumKernel(iqp, 3, kind="swap"), X, "kind must be"),
        (QuantumKernel(iqp, 3, bandwidth=0), X, "above 0"),
        (QuantumKernel(iqp, 3), X * np.nan, "NaN"),
        (QuantumKernel(lambda x: iqp(qml.math.sqrt(x)), 3), np.vstack([X, -X, X]), "gives NaN"),
        (
            QuantumKernel(qml.QNode(lambda x: iqp(x) or qml.state(), qml.device("default.qubit")), 3),
            X,
            "QNode",
        ),
    ],
)
def test_mistakes_are_named(kernel, rows, message):
    with pytest.raises((ValueError, qml.exceptions.WireError), match=message):
        kernel(rows)
