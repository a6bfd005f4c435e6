"""Tensors that are not on the CPU. Torch has a "lazy" device, which stands in for CUDA without a GPU."""

import copy

import pennylane as qml
import pytest
import torch
import torch._lazy.ts_backend
from torch import nn

from qfusion.circuits import CircuitLayer, with_noise


@pytest.fixture(scope="module", params=["lazy", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request):
    if request.param == "lazy":
        torch._lazy.ts_backend.init()
    return request.param


class Model(nn.Module):
    def __init__(self, circuit):
        super().__init__()
        self.register_buffer("scales", torch.tensor([0.5, 2.0]))
        qnode = qml.QNode(getattr(self, circuit), qml.device("default.qubit", wires=2))
        self.layer = CircuitLayer(qnode, {"weights": (1, 2)})

    def plain(self, inputs, weights, measure=qml.expval):
        qml.AngleEmbedding(inputs, range(2))
        qml.BasicEntanglerLayers(weights, range(2))
        return [measure(qml.Z(0)), measure(qml.Z(1))]

    def buffered(self, inputs, weights):
        return self.plain(inputs * self.scales, weights)

    def variances(self, inputs, weights):
        return self.plain(inputs * self.scales, weights, qml.var)


@pytest.mark.parametrize(
    ("circuit", "path"),
    [("plain", "fast"), ("buffered", "fast"), ("variances", "pennylane"), ("noisy", "fast")],
)
def test_results_and_gradients_return_to_the_device(circuit, path, device):
    model, x = Model("plain" if circuit == "noisy" else circuit), torch.randn(3, 2)
    if circuit == "noisy":
        model.layer = with_noise(model.layer, depolarising=0.1)
    results = []
    for place in ("cpu", device):
        layer, inputs = copy.deepcopy(model).to(place).layer, x.to(place).requires_grad_()
        y = layer(inputs)
        tensors = [y, *torch.autograd.grad(y.square().sum(), [inputs, layer.weights])]
        assert {tensor.device.type for tensor in tensors} == {place}
        assert layer.path == path, layer.reason
        results.append([tensor.cpu() for tensor in tensors])
    torch.testing.assert_close(*results)
