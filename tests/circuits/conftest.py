import pennylane as qml
import pytest
import torch

from qfusion.circuits import CircuitLayer


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture
def make_layer():
    """A double-precision layer around a quantum function whose one weight is called `weights`."""

    def make(function, shape=(3,), *, wires=3, device="default.qubit", **options):
        qnode = qml.QNode(function, qml.device(device, wires=wires), **options)
        return CircuitLayer(qnode, {"weights": shape}).double()

    return make


@pytest.fixture
def check_against_pennylane():
    """Values and gradients must equal those of the bare function on default.qubit, one sample at a time.

    `path` is "fast" for one trace, "recorded" for the kernel with a recording at each call, or "pennylane".
    """

    def check(layer, x, *, path="fast", function=None, device="default.qubit"):
        qnode = qml.QNode(function or layer.qnode.func, qml.device(device, wires=layer.qnode.device.wires))
        x = x.double().requires_grad_()

        def one(row):
            result = qnode(row.clone(), **{name: w.clone() for name, w in layer.qnode_weights.items()})
            return torch.hstack(list(result)) if isinstance(result, list) else result

        ours, theirs = layer(x), torch.stack([one(row) for row in x])
        was_traced = layer.circuit.plan(*layer.arguments(x)).traced is not None
        assert ("recorded" if layer.path == "fast" and not was_traced else layer.path) == path, layer.reason
        torch.testing.assert_close(ours, theirs, atol=1e-7, rtol=1e-7)
        upstream, leaves = torch.randn_like(ours), [x, *layer.parameters()]
        gradients = [torch.autograd.grad(y, leaves, upstream, materialize_grads=True) for y in (ours, theirs)]
        torch.testing.assert_close(*gradients, atol=1e-7, rtol=1e-7)

    return check
