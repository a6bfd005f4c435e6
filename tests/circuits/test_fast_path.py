"""The compiled kernel against PennyLane."""

import math
import subprocess
import sys
import threading

import numpy as np
import pennylane as qml
import pytest
import torch
from scipy.stats import unitary_group

from qfusion.circuits import CircuitLayer

GATES = [
    *(qml.RX, qml.RY, qml.RZ, qml.Rot, qml.PhaseShift, qml.U1, qml.U2, qml.U3),
    *(qml.H, qml.X, qml.Y, qml.Z, qml.S, qml.T, qml.SX),
    *(qml.CNOT, qml.CZ, qml.CY, qml.CH, qml.SWAP, qml.ISWAP, qml.SISWAP, qml.ECR, qml.Toffoli, qml.CSWAP),
    *(qml.CRX, qml.CRY, qml.CRZ, qml.CRot, qml.ControlledPhaseShift, qml.SingleExcitation),
    *(qml.IsingXX, qml.IsingYY, qml.IsingZZ, qml.IsingXY),
]
ANGLES = [
    lambda x, w: x,
    lambda x, w: w,
    lambda x, w: torch.tensor(0.7, dtype=torch.float64),
    lambda x, w: 1 - math.pi * x / 3,
    lambda x, w: -(w + 0.2) * 2,
    lambda x, w: x * w + w,
    lambda x, w: torch.arctan(x**2),
    lambda x, w: 1 / (2 + torch.cos(w)),
]
WIRES = ["a", 3, "c", 0, 7]


def random_circuit(seed, *, state=False):
    """A function of 4 inputs and 6 weights. Over nine seeds, every gate above appears."""
    rng = np.random.default_rng(seed)
    wires = WIRES[: rng.integers(3, 6)]

    def some_wires(count):
        return [wires[i] for i in rng.permutation(len(wires))[:count]]

    steps = []
    for choice in [*range(4 * seed, 4 * seed + 4), *rng.integers(len(GATES), size=8), 0, 1]:
        gate = GATES[choice % len(GATES)]
        angles = [[int(rng.integers(n)) for n in (len(ANGLES), 4, 6)] for _ in range(gate.num_params)]
        steps.append((gate, angles, some_wires(gate.num_wires)))
    words = [
        dict(zip(some_wires(k), map(str, rng.choice(list("XYZ"), k)), strict=True)) for k in (1, 2, 3, 3)
    ]
    embedded, marginal = some_wires(2), some_wires(2)

    def circuit(inputs, weights):
        if seed % 2:
            qml.AmplitudeEmbedding(inputs, wires=embedded, normalize=True)
        for i, wire in enumerate(wires):
            qml.RY(inputs[i % 4] if i % 2 else weights[i], wire)
        for gate, angles, on in steps:
            gate(*(ANGLES[kind](inputs[i], weights[j]) for kind, i, j in angles), wires=on)
        if state:
            return qml.state()
        observables = [qml.pauli.PauliWord(word).operation() for word in words]
        return [*map(qml.expval, observables), qml.probs(wires=marginal)]

    return circuit, wires


@pytest.mark.parametrize("seed", range(18))
def test_random_circuits_match_in_value_and_gradient(seed, make_layer, check_against_pennylane):
    circuit, wires = random_circuit(seed)
    device = "lightning.qubit" if seed % 3 == 0 else "default.qubit"
    check_against_pennylane(make_layer(circuit, (6,), wires=wires, device=device), torch.randn(2, 4))


def untraceable(circuit):
    """The same circuit, with a side effect that has it recorded at each call."""
    calls = []
    return lambda inputs, weights: calls.append(None) or circuit(inputs, weights)


@pytest.mark.parametrize("seed", range(9))
def test_random_circuits_match_when_recorded_at_each_call(seed, make_layer, check_against_pennylane):
    circuit, wires = random_circuit(seed)
    check_against_pennylane(
        make_layer(untraceable(circuit), (6,), wires=wires), torch.randn(2, 4), path="recorded"
    )


@pytest.mark.parametrize("seed", range(4))
def test_differentiable_gradients_equal_the_kernels(seed, make_layer):
    circuit, wires = random_circuit(seed)
    layer, x = make_layer(circuit, (6,), wires=wires), torch.randn(2, 4).double().requires_grad_()
    y = layer(x)
    arguments = y, [x, layer.weights], torch.randn_like(y)
    expected = torch.autograd.grad(*arguments, retain_graph=True)
    torch.testing.assert_close(torch.autograd.grad(*arguments, create_graph=True), expected)


@pytest.mark.parametrize("seed", range(9))
def test_states_match_with_their_global_phase(seed, make_layer):
    circuit, wires = random_circuit(seed)
    layer, x = make_layer(circuit, (6,), wires=[*wires, "idle"]), torch.randn(2, 4).double()
    qnode = qml.QNode(random_circuit(seed, state=True)[0], layer.qnode.device)
    torch.testing.assert_close(layer.state(x), torch.stack([qnode(row, layer.weights) for row in x]).detach())
    assert layer.circuit.edited(state=True).path == "fast"
    recorded = make_layer(untraceable(circuit), (6,), wires=[*wires, "idle"])
    recorded.load_state_dict(layer.state_dict())
    torch.testing.assert_close(recorded.state(x), layer.state(x))


ONE_QUBIT, TWO_QUBIT = unitary_group.rvs(2, random_state=0), unitary_group.rvs(4, random_state=0)
MIXING = torch.linspace(-1, 1, 9, dtype=torch.float64).reshape(3, 3)
BODIES = {
    "strong": (lambda x, w: qml.StronglyEntanglingLayers(w, range(3)), (2, 3, 3)),
    "strong with CZ": (lambda x, w: qml.StronglyEntanglingLayers(w, range(3), imprimitive=qml.CZ), (1, 3, 3)),
    "basic": (lambda x, w: qml.BasicEntanglerLayers(w, range(3), rotation=qml.RY), (2, 3)),
    "random": (lambda x, w: qml.RandomLayers(w, range(3)), (1, 4)),
    "two-design": (lambda x, w: qml.SimplifiedTwoDesign(x, w, range(3)), (1, 2, 2)),
    "IQP": (lambda x, w: qml.IQPEmbedding(x * w, range(3), n_repeats=2), (3,)),
    "QAOA": (lambda x, w: qml.QAOAEmbedding(x, w, range(3)), (1, 6)),
    "adjoint": (lambda x, w: qml.adjoint(qml.AngleEmbedding)(x + w, range(3)), (3,)),
    "controlled": (lambda x, w: qml.ctrl(qml.BasicEntanglerLayers, 0, control_values=0)(w, [1, 2]), (1, 2)),
    "Pauli rotation": (lambda x, w: [qml.PauliRot(w[0], "XYZ", range(3)), qml.MultiRZ(x[0], [0, 2])], (2,)),
    "matrices": (lambda x, w: [qml.QubitUnitary(ONE_QUBIT, 1), qml.QubitUnitary(TWO_QUBIT, [2, 0])], (2,)),
    "QFT": (lambda x, w: [qml.QFT(range(3)), qml.Barrier(), qml.RX(w, 0)], ()),
    "linear map": (lambda x, w: qml.AngleEmbedding(torch.tanh(w @ x) + x @ MIXING, range(3)), (3, 3)),
    "constant vector": (lambda x, w: qml.AngleEmbedding(w - MIXING[0], range(3)), ()),
    "reshuffled": (
        lambda x, w: qml.AngleEmbedding(w.T.reshape(-1)[[4, 0, 4]] * x.flip(-1), range(3)),
        (2, 3),
    ),
    "selection": (lambda x, w: qml.AngleEmbedding(torch.where(x > 0, x, w) + (x > 0) * 2, range(3)), (3,)),
    "detached": (lambda x, w: qml.AngleEmbedding(x.detach() * w, range(3)), (3,)),
}


@pytest.mark.parametrize("name", BODIES)
def test_templates_and_computed_angles(name, make_layer, check_against_pennylane):
    body, shape = BODIES[name]

    def circuit(inputs, weights):
        qml.AngleEmbedding(inputs, range(3), rotation="Y")
        body(inputs, weights)
        qml.AngleEmbedding(inputs, range(3))
        return [qml.expval(qml.Y(0) @ qml.X(1)), qml.probs()]

    check_against_pennylane(make_layer(circuit, shape), torch.randn(2, 3))
    check_against_pennylane(make_layer(untraceable(circuit), shape), torch.randn(2, 3), path="recorded")


EMBEDDINGS = {
    "padded": lambda x, w: qml.AmplitudeEmbedding(x, [2, 0, 1], pad_with=0.3),
    "normalised by hand": lambda x, w: qml.AmplitudeEmbedding(x / x.norm(dim=-1, keepdim=True), [0, 1]),
    "weighted": lambda x, w: qml.StatePrep(x * w[0] + 1, [1, 2], normalize=True),
    "weights alone": lambda x, w: qml.AmplitudeEmbedding(w, [0, 1], pad_with=0),
    "constant": lambda x, w: qml.StatePrep(np.array([1, 0, 1j, -1]) / 3**0.5, [2, 1]),
    "bits": lambda x, w: qml.BasisState(np.array([1, 0, 1]), range(3)),
}


@pytest.mark.parametrize("name", EMBEDDINGS)
def test_state_preparations(name, make_layer, check_against_pennylane):
    def circuit(inputs, weights):
        EMBEDDINGS[name](inputs, weights)
        qml.BasicEntanglerLayers(weights[None], range(3))
        return qml.probs()

    check_against_pennylane(make_layer(circuit), torch.randn(2, 4))
    check_against_pennylane(make_layer(untraceable(circuit)), torch.randn(2, 4), path="recorded")


def test_sums_and_matrices_as_observables(make_layer, check_against_pennylane):
    hamiltonian = qml.Hamiltonian([0.5, -2, 1.5], [qml.X(0) @ qml.Y(2), qml.Z(1), qml.I(0)])

    def circuit(inputs, weights):
        qml.AngleEmbedding(inputs, range(3), rotation="Y")
        qml.BasicEntanglerLayers(weights, range(3))
        hermitian = qml.Hermitian(TWO_QUBIT + TWO_QUBIT.conj().T, [2, 0])
        return [qml.expval(hamiltonian), qml.expval(qml.H(1)), qml.expval(hermitian)]

    check_against_pennylane(make_layer(circuit, (2, 3)), torch.randn(2, 3))


def test_a_device_without_wires_orders_probabilities_as_pennylane_does(make_layer, check_against_pennylane):
    for order in ([2, 0, 1], ["b", "c", "a"]):

        def circuit(inputs, weights, order=order):
            qml.AngleEmbedding(inputs * weights, order)
            return qml.probs()

        check_against_pennylane(make_layer(circuit, wires=None), torch.randn(2, 3))


@pytest.mark.parametrize(("qubits", "batch"), [(4, 37), (9, 17)])
def test_single_precision_over_several_blocks_of_samples(qubits, batch):
    @qml.qnode(qml.device("default.qubit", wires=qubits))
    def circuit(inputs, weights):
        qml.AngleEmbedding(inputs, range(qubits))
        qml.StronglyEntanglingLayers(weights, range(qubits))
        return [qml.expval(qml.Z(i) @ qml.Z((i + 1) % qubits)) for i in range(qubits)]

    ours = CircuitLayer(circuit, {"weights": (2, qubits, 3)})
    theirs = qml.qnn.TorchLayer(circuit, {"weights": (2, qubits, 3)})
    theirs.load_state_dict(ours.state_dict())
    x, upstream = torch.randn(batch, qubits, requires_grad=True), torch.randn(batch, qubits)

    torch.testing.assert_close(step(ours, x, upstream), step(theirs, x, upstream), atol=2e-5, rtol=1e-5)
    torch.testing.assert_close(step(ours, x, upstream), step(ours, x, upstream), atol=0, rtol=0)
    assert torch.equal(ours(x)[-1], ours(x[-1])), "a sample's result must not depend on its batch"
    assert ours.path == "fast"


def step(layer, x, upstream):
    x = x.clone().requires_grad_()
    y = layer(x)
    return y, *torch.autograd.grad(y, [x, layer.weights], upstream)


def widened(seed, qubits):
    """A random circuit among further wires, which are entangled with its own before and after."""
    circuit, wires = random_circuit(2 * seed)
    everything = [*(f"spare {number}" for number in range(qubits - len(wires))), *wires]

    def wide(inputs, weights):
        if seed % 2:
            qml.AmplitudeEmbedding(torch.cat([inputs, weights[:3]]), everything[1::2][:3], pad_with=0.2)
        qml.BasicEntanglerLayers(weights.repeat(6)[: 2 * qubits].reshape(2, qubits), everything)
        return [*circuit(inputs, weights), qml.expval(qml.Y(everything[0]) @ qml.Z(wires[0]))]

    return wide, everything


@pytest.mark.parametrize(("seed", "qubits"), list(enumerate([7, 7, 8, 9, 10, 11])))
def test_a_batch_of_one_equals_its_row_of_a_larger_batch(seed, qubits, make_layer):
    circuit, wires = widened(seed, qubits)
    layer, x = make_layer(circuit, (6,), wires=wires).float(), torch.randn(16, 4)
    upstream = torch.zeros(16, 9)
    upstream[0] = torch.randn(9)
    (y, by_x, by_weights), alone = step(layer, x, upstream), step(layer, x[:1], upstream[:1])
    assert layer.circuit.plan(*layer.arguments(x)).traced is not None, layer.reason
    assert torch.equal(alone[0], y[:1])
    torch.testing.assert_close(alone[1:], (by_x[:1], by_weights))


@pytest.mark.parametrize(("qubits", "batch"), [(9, 1500), (14, 45)])
def test_threads_share_a_large_batch(qubits, batch, make_layer, monkeypatch):
    def circuit(inputs, weights):
        qml.AngleEmbedding(inputs, range(qubits))
        qml.StronglyEntanglingLayers(weights, range(qubits))
        return [qml.expval(qml.Z(0)), qml.expval(qml.X(1))]

    layer = make_layer(circuit, (3, qubits, 3), wires=qubits).float()
    x, upstream = torch.randn(batch, qubits), torch.randn(batch, 2)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 1)
    alone, started = step(layer, x, upstream), set()
    monkeypatch.setattr(torch, "get_num_threads", lambda: 3)
    threading.setprofile(lambda *_: started.add(threading.current_thread()))
    try:
        shared = step(layer, x, upstream)
    finally:
        threading.setprofile(None)
    assert len(started) >= 2
    torch.testing.assert_close(shared[:2], alone[:2], atol=0, rtol=0)
    torch.testing.assert_close(shared[2], alone[2], atol=1e-4, rtol=1e-4)
    x = x[:3].clone().requires_grad_()
    theirs = torch.stack(layer.qnode(x, layer.weights), dim=1).float()
    expected = theirs, torch.autograd.grad(theirs, x, upstream[:3])[0]
    torch.testing.assert_close((shared[0][:3], shared[1][:3]), expected)


def test_sines_and_cosines_are_rounded_as_the_c_librarys(make_layer):
    def circuit(inputs, weights):
        qml.RY(2 * inputs[0], 0)
        return qml.probs()

    sizes = 10.0 ** torch.randint(-8, 8, (100_000,))
    angles = torch.cat(
        [torch.randn(100_000) * sizes, torch.arange(-50, 50) * math.pi / 2, torch.tensor([3e38 / 2])]
    )
    expected = torch.tensor([[math.cos(angle), math.sin(angle)] for angle in angles.tolist()])
    assert torch.equal(make_layer(circuit, wires=1).float().state(angles[:, None]).real, expected)


def amplitudes(inputs, weights):
    qml.AmplitudeEmbedding(inputs, range(2), normalize=True)
    qml.BasicEntanglerLayers(weights, range(2))
    return qml.expval(qml.Z(0))


def test_normalising_is_differentiated_even_when_a_row_has_unit_norm(make_layer):
    # PennyLane skips the division there, and so disagrees with finite differences.
    x = torch.nn.functional.normalize(torch.randn(2, 4).double()).requires_grad_()
    for function in (amplitudes, untraceable(amplitudes)):
        assert torch.autograd.gradcheck(make_layer(function, (1, 2)), x)


@pytest.mark.parametrize("device", ["default.qubit", "default.mixed"])
def test_an_all_zero_row_is_refused(device, make_layer):
    x = torch.randn(20, 4).double()
    x[18] = 0
    with pytest.raises(ValueError, match="all-zero"):
        make_layer(amplitudes, (1, 2), device=device)(x)


def test_amplitudes_that_are_not_normalised_are_refused(make_layer):
    def circuit(inputs, weights):
        qml.AmplitudeEmbedding(inputs, [0])
        return qml.expval(qml.Z(0))

    layer = make_layer(circuit)
    torch.testing.assert_close(layer(torch.tensor([0.6, 0.8])), torch.tensor(0.36 - 0.64))
    with pytest.raises(ValueError, match="norm is not 1"):
        layer(torch.tensor([0.6, 0.7]))


def test_a_gate_whose_decomposition_is_not_its_matrix_runs_on_pennylane(make_layer, check_against_pennylane):
    class Inconsistent(qml.operation.Operation):
        compute_matrix = staticmethod(qml.RX.compute_matrix)

        @staticmethod
        def compute_decomposition(angle, wires):
            return [qml.RY(angle, wires)]

    def circuit(inputs, weights):
        Inconsistent(inputs[0] + weights[0], 0)
        return qml.expval(qml.Y(0))

    layer = make_layer(circuit)
    check_against_pennylane(layer, torch.randn(2, 1), path="pennylane")


def test_a_new_process_does_not_compile_again(make_layer):
    make_layer(amplitudes, (1, 2))(torch.ones(4))
    script = """
import pennylane as qml, torch
from qfusion.circuits import CircuitLayer
from qfusion.circuits._simulator import statevector
qnode = qml.QNode(lambda inputs: [qml.RX(inputs[0], 0), qml.probs()][1], qml.device("default.qubit"))
CircuitLayer(qnode, {})(torch.ones(1))
print(len(statevector.measure.stats.cache_hits), len(statevector.measure.stats.cache_misses))
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert result.stdout.split() == ["1", "0"]
