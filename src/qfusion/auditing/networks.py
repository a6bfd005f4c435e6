"""Builds a user's model from a seed, with each circuit where a control can replace it."""

import copy
import functools
import inspect
import math
import random
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pennylane as qml
import torch
from torch import Tensor, nn

from qfusion.circuits import CircuitLayer
from qfusion.circuits._simulator.batching import random_streams_restored
from qfusion.circuits.call_forms import Survey, take_apart
from qfusion.circuits.opaque import OpaqueCircuit, with_opaque_circuits
from qfusion.circuits.rerouting import Rerouted, Site, Sites, as_list
from qfusion.circuits.surgery import (
    copy_model,
    find_circuits,
    held_modules,
    swap_modules,
    with_circuit_layers,
)
from qfusion.models.streams import seeded, stream

Factory = Callable[[], nn.Module]
# The shape and type of each of a model's arguments, where a case's inputs are several arrays laid end to end.
Arguments = tuple[tuple[tuple[int, ...], np.dtype], ...]

OUTPUTS = ("logits", "probabilities", "log_probabilities", "expectation")
NAME_IT = "Name the module that runs it with quantum=, and the audit will replace that module whole."
_THROUGH_COMPARE = """Train it and a classical twin yourself, and let compare judge their predictions:

    a = [fit_quantum(seed).predict(X_test) for seed in range(5)]
    b = [fit_classical(seed).predict(X_test) for seed in range(5)]
    print(qfusion.compare(y_test, a, b))

The twin of a kernel SVM is the same SVM with an RBF kernel, and that of a network has a dense tanh layer \
in the circuit's place."""


@contextmanager
def all_seeded(seed: int, purpose: str) -> Iterator[None]:
    """Users' code may draw from torch, NumPy or Python. Their streams are put back afterwards."""
    with random_streams_restored(), seeded(seed, purpose):
        number = int(stream(seed, purpose).integers(2**32))
        np.random.seed(number)  # noqa: NPY002
        random.seed(number)
        yield


class Batch(NamedTuple):
    """What a network is working on, for the parts of it that look something up by case."""

    rows: Tensor
    answered: dict[nn.Module, int]  # how many circuit rows each such part has answered so far


BATCH: ContextVar[Batch | None] = ContextVar("batch", default=None)


class Classifier(nn.Module):
    """A user's model and a split's inputs. It takes row numbers, and gives (rows, classes) logits."""

    def __init__(self, model: nn.Module, inputs: Tensor, blueprint: "Blueprint") -> None:
        super().__init__()
        self.model, self.output, self.classes = model, blueprint.output, blueprint.classes
        self.arguments, self.one_at_a_time = blueprint.arguments, blueprint.one_at_a_time
        self.dtype = _input_type(model, inputs)
        self.kept_in_eval: list[nn.Module] = []
        self.has_listed_modules = False
        self.use(inputs)

    def use(self, inputs: Tensor) -> None:
        if inputs.dtype == torch.float64 and not self.arguments:
            inputs = inputs.to(self.dtype)
        self.select: Any = inputs.index_select  # a method, so that copies of the network share the inputs

    @property
    def inputs(self) -> Tensor:
        return self.select.__self__

    def train(self, mode: bool = True) -> "Classifier":
        super().train(mode)
        for module in self.kept_in_eval:
            module.training = False
        return self

    def model_inputs(self, rows: Tensor) -> list[Tensor]:
        x = self.select(0, rows)
        if not self.arguments:
            return [x if x.dtype == self.dtype else x.to(self.dtype)]
        parts = x.split([math.prod(shape) for shape, _ in self.arguments], dim=1)
        return [
            part.reshape(len(x), *shape).to(_argument_type(self.model, kind), copy=True)
            for part, (shape, kind) in zip(parts, self.arguments, strict=True)
        ]

    def raw(self, rows: Tensor) -> Tensor:
        """The model's own scores, as (rows, width)."""
        if self.one_at_a_time:
            return torch.cat([self._scores(row) for row in rows.split(1)])
        if rows.shape[0] == 1:  # many models call squeeze(), which would drop the batch axis
            return self._scores(rows.repeat(2))[:1]
        return self._scores(rows)

    def _scores(self, rows: Tensor) -> Tensor:
        count, token = rows.shape[0], BATCH.set(Batch(rows, {}))
        try:
            scores = self.model(*self.model_inputs(rows))
        finally:
            BATCH.reset(token)
        if not isinstance(scores, Tensor):
            scores = self._among_extras(scores, count)
        shape = scores.shape
        if len(shape) == 2 and shape[0] == count:
            return scores
        if shape[:1] != (count,) and count > 1:
            raise RuntimeError(f"It must give a row for each case, and not shape {tuple(shape)}.")
        return scores.reshape(count, -1)

    def _among_extras(self, returned: Any, count: int) -> Tensor:
        """The first tensor in a tuple or a dictionary that has a score for each class."""
        leaves: list[Any] = []
        take_apart(returned, leaves)
        sizes = (count * self.classes, count) if self.classes == 2 else (count * self.classes,)
        for leaf in leaves:
            if isinstance(leaf, Tensor) and leaf.numel() in sizes:
                return leaf
        raise ValueError(f"The model returns a {type(returned).__name__} with no tensor of class scores.")

    def forward(self, rows: Tensor) -> Tensor:
        scores = self.raw(rows)
        is_single = scores.shape[1] == 1
        if self.output == "logits":
            return torch.cat([torch.zeros_like(scores), scores], dim=1) if is_single else scores
        if self.output == "log_probabilities":
            if not is_single:
                return scores
            scores = scores.exp()
        chances = ((1 + scores) / 2 if self.output == "expectation" else scores).clamp(0, 1)
        return ((torch.cat([1 - chances, chances], dim=1) if is_single else chances) + 1e-12).log()


def circuits_of(network: nn.Module) -> dict[str, nn.Module]:
    """Each `CircuitLayer` and `OpaqueCircuit`, by the name that the report gives it."""
    found: dict[str, nn.Module] = {}
    inside: set[nn.Module] = set()
    titles = {site.wrapped: site.title for site in network.modules() if isinstance(site, Site) and site.title}
    for path, module in network.named_modules():
        is_layer = type(module).forward is CircuitLayer.forward
        if (is_layer or isinstance(module, OpaqueCircuit)) and module not in inside:
            inside.update(module.modules())
            steps = [step for step in path.split(".")[1:] if step != "wrapped"]
            name = titles.get(module) or ".".join(steps) or "model"
            found[f"{name} ({len(found) + 1})" if name in found else name] = module
    return found


def with_replaced(network: Any, change: Callable[[str, Any], nn.Module]) -> Any:
    """A copy with `change(name, circuit)` in the place of each circuit."""
    network = copy_model(network)
    return swap_modules(network, {part: change(name, part) for name, part in circuits_of(network).items()})


@dataclass(frozen=True, kw_only=True)
class Blueprint:
    """How to build a model. The probe fills in the fields that have defaults."""

    make_model: Factory
    classes: int
    arguments: Arguments
    quantum: tuple[str | type, ...]  # the modules that the user named
    output: str = "logits"
    joins_tuples: bool = False  # a layer's tuple of measurements is joined like a list, and not stacked
    one_at_a_time: bool = False  # the model can't take a batch
    survey: Survey | None = None
    trunks: Any = field(default=None, compare=False)  # a `Trunks`, if frozen parts can be run just once

    def build(self, seed: int, inputs: Tensor) -> Classifier:
        """A new model on the device of `inputs`, whose first rows give lazy layers their sizes."""
        rows = torch.arange(2, device=inputs.device)
        with all_seeded(seed, "initial weights"):
            model = with_opaque_circuits(
                copy_model(call_factory(self.make_model)),
                self.quantum,
                lambda each: Classifier(each, inputs, self).raw(rows),
            )
            model = with_circuit_layers(model)
            if self.joins_tuples:
                model = swap_modules(model, {each: _joined(each) for each in find_circuits(model).values()})
            network = Classifier(model, inputs, self)
            modules = held_modules(model).values()
            for module in modules:
                module.to(inputs.device)
            # A frozen part that comes in evaluation mode was put there on purpose.
            frozen = [module for module in modules if _is_frozen(module) and not module.training]
            network.kept_in_eval = [part for whole in frozen for part in whole.modules() if not part.training]
            if any(nn.parameter.is_lazy(weight) for module in modules for weight in module.parameters(False)):
                with torch.no_grad():
                    nn.ModuleList(modules).eval()
                    network.raw(rows)
            self._reroute(network, rows)
            if self.trunks:
                self.trunks.install(network, inputs)
        return network

    def _reroute(self, network: Classifier, rows: Tensor) -> None:
        model = network.model
        registered = set(model.modules())
        listed = [module for module in held_modules(model).values() if module not in registered]
        network.has_listed_modules = any(list(module.parameters()) for module in listed)
        if self.survey is None or (self.survey.is_empty and not listed):
            network.listed = nn.ModuleList(listed)  # torch would neither train these nor switch their mode
            return
        layers: dict[str, Any] = find_circuits(model)
        sites = {layers[name]: Site(layers[name]) for name in self.survey.row_by_row}
        listed = [sites.get(module, module) for module in listed]
        whole = Rerouted(swap_modules(model, sites), Sites(self.survey, NAME_IT), listed).eval()
        network.model, rows = whole, rows[: 1 if self.one_at_a_time else 2]
        with torch.enable_grad(), whole.calls.growing(len(rows), whole.own_layers(), set(whole.parameters())):
            whole.wrapped(*network.model_inputs(rows))
        whole.calls.to(rows.device)  # with its copies of weights that were kept outside the model


def _joined(layer: Any) -> CircuitLayer:
    qnode = copy.copy(layer.qnode)
    qnode.func = functools.partial(_as_one_list, qnode.func)
    joined = CircuitLayer(qnode, layer.weight_shapes, layer.qnode_weights)
    joined._parameters.update(layer.qnode_weights)
    return joined


def _as_one_list(function: Callable[..., Any], /, inputs: Tensor, **weights: Tensor) -> Any:
    returned = function(inputs=inputs, **weights)
    return as_list(returned) if isinstance(returned, tuple) else returned


def _is_frozen(module: nn.Module) -> bool:
    flags = [weight.requires_grad for weight in module.parameters()]
    return bool(flags) and not any(flags)


def _input_type(model: nn.Module, x: Tensor) -> torch.dtype:
    """The precision of the model's classical weights, unless it looks whole numbers up in a table."""
    if not x.is_floating_point() and any(isinstance(module, nn.Embedding) for module in model.modules()):
        return torch.int64
    modules = sorted(model.modules(), key=lambda module: isinstance(module, CircuitLayer))
    weights = (weight for module in modules for weight in module.parameters(recurse=False))
    return next((weight.dtype for weight in weights if weight.is_floating_point()), torch.float32)


def _argument_type(model: nn.Module, kind: np.dtype) -> torch.dtype:
    if kind.kind == "b":
        return torch.bool
    return _input_type(model, torch.zeros((), dtype=torch.int64 if kind.kind in "iu" else torch.float32))


def call_factory(make_model: Any) -> nn.Module:
    """The model, or the reason why there can be none."""
    if isinstance(make_model, nn.Module):
        raise TypeError(
            "Every seed needs a new model, so pass the class or a function that builds one, "
            "such as lambda: Net(4), and not the model itself."
        )
    is_estimator = hasattr(make_model, "fit") and not isinstance(make_model, type)
    if isinstance(make_model, qml.QNode) or is_estimator or not callable(make_model):
        raise _not_torch(make_model)
    try:
        inspect.signature(make_model).bind()
    except TypeError as error:
        raise TypeError(
            f"make_model is called with no arguments ({error}), so pass a function such as lambda: Net(4). "
            f"If it is not a torch model, the audit can't take it apart. {_THROUGH_COMPARE}"
        ) from None
    model = make_model()
    if not isinstance(model, nn.Module):
        raise _not_torch(model)
    return model


def _not_torch(model: Any) -> TypeError:
    if isinstance(model, qml.QNode):
        return TypeError(
            "This is a QNode, and the audit needs a torch model. Wrap it, with your own shape of weights:\n\n"
            "    def circuit(inputs, weights):\n"
            f"        return {getattr(model, '__name__', 'qnode')}.func(inputs, weights)\n\n"
            "    def make_model():\n"
            '        return qml.qnn.TorchLayer(qml.QNode(circuit, device), {"weights": SHAPE})\n\n'
            "Add output='expectation' if it returns one expectation value. Or keep your own optimiser. "
            + _THROUGH_COMPARE
        )
    kind = type(model)
    return TypeError(
        "The audit builds its controls by swapping parts of a torch.nn.Module, and this is a "
        f"{kind.__module__.partition('.')[0]}.{kind.__name__}. {_THROUGH_COMPARE}"
    )
