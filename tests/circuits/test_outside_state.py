"""A circuit may read more than its arguments, and a trace must never go stale."""

import collections
import copy
import dataclasses
import functools
import gc
import operator
import os
import sys
import threading
import types
import weakref
from contextvars import ContextVar

import numpy as np
import pennylane as qml
import pytest
import torch
from torch import nn

from qfusion.circuits import CircuitLayer

SCALE = 1.0
X = torch.tensor([[0.3], [1.1]])


def global_scale():
    return SCALE


class Settings:
    level = 1.0

    @property
    def scale(self):
        return self.level

    def read(self):
        return self.scale


class Inherited(Settings):
    def read(self):
        return super().read()


def layer_scaled_by(read):
    @qml.qnode(qml.device("default.qubit"))
    def circuit(inputs):
        qml.RY(read() * inputs[0], 0)
        return qml.expval(qml.Z(0))

    return CircuitLayer(circuit, {})


def expect_scale(layer, scale):
    torch.testing.assert_close(layer(X), torch.cos(scale * X[:, 0]))
    assert layer.path == "fast", layer.reason


def records_at_each_call(layer, x=X):
    """Whether a call of the layer runs the quantum function, as seen by Python's profiler."""
    code, seen = layer.qnode.func.__code__, []
    sys.setprofile(lambda frame, *_: seen.append(frame.f_code is code))
    try:
        layer(x)
    finally:
        sys.setprofile(None)
    return any(seen)


class Config(dict):
    pass


class Number(float):
    pass


class Slots:
    __slots__ = ("level",)


class Computed:
    def __getattr__(self, name):
        return self.__dict__["level"]


class Intercepted:
    def __getattribute__(self, name):
        return object.__getattribute__(self, "level")


class Convertible(Settings):
    def __float__(self):
        return self.level

    __call__ = __float__


class Cached(Settings):
    @functools.cached_property
    def cached(self):
        return self.level


class Static:
    level = 1.0

    @classmethod
    def read(cls):
        return cls.level


@dataclasses.dataclass
class Options:
    level: float = 1.0


def levelled(holder):
    holder.level = 1.0
    return holder


def raise_level(holder):
    holder.level = 2.0


def with_buffer():
    module = nn.Module()
    module.register_buffer("scale", torch.tensor(1.0))
    return module


def with_default():
    return lambda scale=1.0: scale


# How to make a holder, a function that reads 1 from it, and how to make that 2.
PLAIN = {
    "list": (lambda: [[1.0]], lambda h: lambda: h[0][0], lambda h: h[0].__setitem__(0, 2.0)),
    "length": (lambda: [0], lambda h: lambda: len(h), lambda h: h.append(0)),
    "set": (lambda: {1.0}, lambda h: lambda: max(h), lambda h: h.add(2.0)),
    "dict": (lambda: {"a": 1.0}, lambda h: lambda: h.get("a"), lambda h: h.update(a=2.0)),
    "array": (lambda: np.ones(1), lambda h: lambda: np.sum(h), lambda h: h.fill(2)),
    "PennyLane array": (lambda: qml.numpy.ones(1), lambda h: lambda: float(h[0]), lambda h: h.fill(2)),
    "tensor": (lambda: torch.ones(()), lambda h: lambda: h, lambda h: h.data.fill_(2)),
    "tensor's array": (lambda: torch.ones(1), lambda h: lambda: h[0], lambda h: h.numpy().fill(2)),
    "namespace": (lambda: types.SimpleNamespace(level=1.0), lambda h: lambda: [h][0].level, raise_level),
    "dataclass": (Options, lambda h: lambda: h.level, raise_level),
    "slots": (lambda: levelled(Slots()), lambda h: lambda: h.level, raise_level),
    "dict subclass": (lambda: levelled(Config()), lambda h: lambda: h.level, raise_level),
    "function's attribute": (lambda: levelled(with_default()), lambda h: lambda: h.level, raise_level),
    "Python module": (lambda: levelled(types.ModuleType("m")), lambda h: lambda: h.level, raise_level),
    "class": (lambda: type("Child", (Static,), {}), lambda h: lambda: h.read(), raise_level),
    "property": (Settings, lambda h: lambda: h.scale, raise_level),
    "method": (Settings, lambda h: h.read, raise_level),
    "replaced method": (Settings, lambda h: lambda: h.read(), lambda h: setattr(h, "read", lambda: 2.0)),
    "generator expression": (Settings, lambda h: lambda: sum(h.level for _ in "a"), raise_level),
    "default": (with_default, lambda h: h, lambda h: setattr(h, "__defaults__", (2.0,))),
    "code": (with_default, lambda h: h, lambda h: setattr(h, "__code__", (lambda _: 2.0).__code__)),
    "partial": (
        lambda: functools.partial(with_default(), scale=1.0),
        lambda h: h,
        lambda h: h.keywords.update(scale=2.0),
    ),
    "operator": (lambda: qml.RX(1.0, 0), lambda h: lambda: h.data[0], lambda h: setattr(h, "data", (2.0,))),
    "module's attribute": (lambda: levelled(nn.Module()), lambda h: lambda: h.level, raise_level),
    "module's mode": (nn.Sequential, lambda h: lambda: 1.0 if h.training else 2.0, nn.Module.eval),
    "module's buffer": (with_buffer, lambda h: lambda: h.scale, lambda h: setattr(h, "scale", h.scale * 2)),
    "frozen weight": (
        lambda: nn.LayerNorm(1).requires_grad_(False),
        lambda h: lambda: h.weight[0],
        lambda h: h.weight.fill_(2),
    ),
}
NOT_PLAIN = {
    "getattr": (Settings, lambda h: lambda: getattr(h, "LEVEL".lower()), raise_level),
    "vars": (lambda: levelled(Settings()), lambda h: lambda: vars(h)["level"], raise_level),
    "attrgetter": (Settings, lambda h: lambda: operator.attrgetter("level")(h), raise_level),
    "format": (Settings, lambda h: lambda: float("{0.level}".format(h)), raise_level),  # noqa: UP030, UP032
    "repr": (Options, lambda h: lambda: 1.0 + ("2" in f"{h}"), raise_level),
    "equality": (Options, lambda h: lambda: 1.0 + (h == Options(2.0)), raise_level),
    "alias": (Settings, lambda h: lambda: (h or None).level, raise_level),
    "__getattr__": (lambda: levelled(Computed()), lambda h: lambda: h.anything, raise_level),
    "__getattribute__": (lambda: levelled(Intercepted()), lambda h: lambda: h.anything, raise_level),
    "conversion": (Convertible, lambda h: lambda: float(h), raise_level),
    "float subclass": (lambda: levelled(Number(5)), lambda h: lambda: [h][0].level, raise_level),
    "callable": (Convertible, lambda h: h, raise_level),
    "super": (Inherited, lambda h: lambda: h.read(), raise_level),
    "cached property": (Cached, lambda h: lambda: h.cached, lambda h: setattr(h, "cached", 2.0)),
    "weak proxy": (Settings, lambda h: (lambda p: lambda: p.level)(weakref.proxy(h)), raise_level),
    "thread-local": (lambda: levelled(threading.local()), lambda h: lambda: h.level, raise_level),
    "context variable": (lambda: ContextVar("a", default=1.0), lambda h: h.get, lambda h: h.set(2.0)),
    "deque": (lambda: collections.deque([1.0]), lambda h: lambda: h[-1], lambda h: h.append(2.0)),
    "late attribute": (Settings, lambda h: lambda: 1.0 + hasattr(h, "late"), lambda h: setattr(h, "late", 0)),
    "Sequential": (nn.Sequential, lambda h: lambda: 1.0 + len(h), lambda h: h.append(nn.Tanh())),
    "called module": (
        nn.Hardtanh,
        lambda h: lambda: h(torch.tensor(5.0)),
        lambda h: setattr(h, "max_val", 2),
    ),
}


@pytest.mark.parametrize("name", PLAIN | NOT_PLAIN)
def test_a_changed_value_is_seen_and_only_plain_ones_are_traced_once(name):
    make, reader, change = (PLAIN | NOT_PLAIN)[name]
    holder = make()
    layer = layer_scaled_by(reader(holder))
    expect_scale(layer, 1)
    assert records_at_each_call(layer) == (name in NOT_PLAIN), layer.reason
    change(holder)
    expect_scale(layer, 2)


def test_a_global_behind_a_helper(monkeypatch):
    layer = layer_scaled_by(global_scale)
    expect_scale(layer, 1)
    monkeypatch.setitem(globals(), "SCALE", 3.0)
    expect_scale(layer, 3)


def test_the_environment_a_file_and_an_import(monkeypatch, tmp_path):
    def imported():
        import os

        return float(os.environ["CIRCUIT_SCALE"])

    file = tmp_path / "scale.txt"
    readers = [imported, lambda: float(os.getenv("CIRCUIT_SCALE")), lambda: float(np.loadtxt(str(file)))]
    layers = [layer_scaled_by(read) for read in readers]
    for scale in (1, 2):
        monkeypatch.setenv("CIRCUIT_SCALE", str(scale))
        file.write_text(str(scale))
        for layer in layers:
            expect_scale(layer, scale)


def test_the_gradient_mode():
    layer = layer_scaled_by(lambda: 1.0 + torch.is_grad_enabled())
    expect_scale(layer, 2)
    with torch.no_grad():
        expect_scale(layer, 1)


def test_a_value_that_keeps_changing_is_recorded_until_it_settles():
    scale = 0.0
    layer = layer_scaled_by(lambda: scale)
    for scale in range(8):
        expect_scale(layer, scale)
    assert records_at_each_call(layer)
    for _ in range(200):
        layer(X[:1])
    assert not records_at_each_call(layer)
    expect_scale(layer, 7)


def test_a_circuit_with_side_effects_keeps_them():
    calls, count = [], 0

    def counted():
        nonlocal count
        count += 1
        return 1.0

    layers = [layer_scaled_by(lambda: calls.append(None) or 1.0), layer_scaled_by(counted)]
    for layer in layers:
        expect_scale(layer, 1)
    calls.clear()
    count = 0
    for layer in layers:
        layer(X)
    assert len(calls) == count == len(X)


def test_a_change_after_the_forward_pass_leaves_its_derivatives_alone():
    scale = 2.0
    x = X.clone().requires_grad_()
    y = layer_scaled_by(lambda: scale)(x)
    scale = 3.0
    (slope,) = torch.autograd.grad(y.sum(), x, create_graph=True)
    torch.testing.assert_close(torch.autograd.grad(slope.sum(), x)[0], -4 * torch.cos(2 * X))


def test_a_changed_qnode_is_obeyed():
    def flipped(inputs):
        qml.RY(inputs[0], 0)
        return qml.expval(-1 * qml.Z(0))

    layer = layer_scaled_by(lambda: 1.0)
    qnode = layer.qnode
    expect_scale(layer, 1)
    qnode.func = flipped
    torch.testing.assert_close(copy.deepcopy(layer)(X), -torch.cos(X[:, 0]))
    torch.testing.assert_close(layer(X), -torch.cos(X[:, 0]))
    qnode.device = qml.device("default.mixed")
    layer(X)
    assert layer.path == "pennylane"
    layer.qnode = qml.set_shots(qnode, 1)
    assert layer(X).abs().tolist() == [1, 1]


def test_layers_of_one_function_share_a_trace_but_not_a_stale_one():
    scale = 1.0
    first = layer_scaled_by(lambda: scale)
    expect_scale(first, 1)
    assert not records_at_each_call(copy.deepcopy(first))
    assert not records_at_each_call(CircuitLayer(first.qnode, {}))
    scale = 2.0
    expect_scale(copy.deepcopy(first), 2)


def test_a_trace_keeps_no_model_alive():
    model = levelled(nn.Module())
    model.layer = (lambda own: layer_scaled_by(lambda: own.level))(model)
    expect_scale(model.layer, 1)
    watcher = weakref.ref(model)
    del model
    gc.collect()
    assert watcher() is None


def test_a_trainable_tensor_gets_its_gradient_once_unfrozen():
    scale = torch.tensor(2.0)
    layer = layer_scaled_by(lambda: scale)
    expect_scale(layer, 2)
    scale.requires_grad_()
    layer(X).sum().backward()
    torch.testing.assert_close(scale.grad, -(X * torch.sin(2 * X)).sum())


def test_a_module_called_inside_the_circuit():
    dropout = nn.Dropout(1.0).eval()
    layer = layer_scaled_by(lambda: dropout(torch.ones(())))
    expect_scale(layer, 1)
    dropout.train()
    expect_scale(layer, 0)


def test_a_method_follows_its_own_model_through_deepcopy():
    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.head = nn.Linear(1, 1)  # trainable, but not the circuit's business
            self.register_buffer("scale", torch.tensor(2.0))
            self.layer = CircuitLayer(qml.QNode(self.circuit, qml.device("default.qubit")), {})

        def circuit(self, inputs):
            qml.RY(inputs[0] * (self.scale if self.training else 1), 0)
            return qml.expval(qml.Z(0))

    model = Model()
    expect_scale(model.layer, 2)
    duplicate = copy.deepcopy(model)
    duplicate.scale.fill_(3)
    expect_scale(duplicate.layer, 3)
    expect_scale(model.layer, 2)
    expect_scale(model.eval().layer, 1)
