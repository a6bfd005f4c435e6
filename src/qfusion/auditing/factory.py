"""Builds a user's model from a seed, with its circuits on the fast path."""

import copy
import random
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, TypeVar

import numpy as np
import pennylane as qml
import torch
from torch import Tensor, nn

from qfusion.circuits import CircuitLayer
from qfusion.circuits._simulator.batching import random_streams_restored
from qfusion.models.streams import seeded, stream

Factory = Callable[[], nn.Module]
Model = TypeVar("Model", bound=nn.Module)

UNREGISTERED = (
    "is outside the model's modules, so model.parameters() misses its weights and a control could not "
    "replace it. Make it an attribute of the model. For several, write:\n\n"
    "    self.layers = torch.nn.ModuleList([...])    # not a plain list; ModuleDict for a dict"
)
_LAYERS = (qml.qnn.TorchLayer, CircuitLayer)


@contextmanager
def all_seeded(seed: int, purpose: str) -> Iterator[None]:
    """Users' code may draw from torch, NumPy or Python. Their streams are put back afterwards."""
    with random_streams_restored(), seeded(seed, purpose):
        number = int(stream(seed, purpose).integers(2**32))
        np.random.seed(number)  # noqa: NPY002
        random.seed(number)
        yield


def build(make_model: Factory, seed: int, x: Tensor) -> nn.Module:
    """A new model on the device of `x`, which gives lazy layers their sizes."""
    with all_seeded(seed, "initial weights"):
        made = _call(make_model)
        _check_layers(made)
        layers = [module for module in made.modules() if isinstance(module, qml.qnn.TorchLayer)]
        model = swapped(made, {layer: CircuitLayer.from_torch_layer(layer) for layer in layers}).to(x.device)
        if any(map(nn.parameter.is_lazy, model.parameters())):
            with torch.no_grad():
                model.eval()(x.to(input_type(model, x), copy=True))
    return model


def check_factory(make_model: Factory, x: Tensor) -> None:
    """Refuse a factory under which the seeds would not be independent runs."""
    models, states = [], []
    for seed in (0, 1):
        with all_seeded(seed, "initial weights"):
            models.append(_call(make_model))
            states.append(torch.get_rng_state())
    if models[0] is models[1]:
        raise ValueError("make_model returns the same object each time. Build a new model inside it.")
    first = {id(weight) for weight in models[0].parameters() if weight.requires_grad}
    if shared := [name for name, weight in models[1].named_parameters() if id(weight) in first]:
        raise ValueError(
            f"The models from make_model share trainable weights ({', '.join(shared[:4])}), so every seed "
            "would start them alike. Create those layers inside make_model; copy.deepcopy a pretrained part."
        )
    if torch.equal(*states):
        raise ValueError(
            "make_model fixes its own seed, so every seed would be the same run. Remove that call."
        )
    weights = [[w for w in build(make_model, seed, x).parameters() if w.requires_grad] for seed in (0, 1)]
    if all(map(torch.equal, *weights)) and any(len(weight.unique()) > 1 for weight in weights[0]):
        raise ValueError(
            "make_model gives the same weights for every seed: it fixes its own seed, or copies or loads a "
            "model, which may have seen the test cases. Let it build a new, untrained model."
        )


def circuits(model: nn.Module) -> dict[str, CircuitLayer]:
    return {name: module for name, module in model.named_modules() if isinstance(module, CircuitLayer)}


def swapped(model: Model, replacements: Mapping[Any, nn.Module]) -> Model:
    """A deep copy with these modules replaced wherever the model refers to them, in plain lists too."""
    memo: dict[int, Any] = {id(old): new for old, new in replacements.items()}
    for module in model.modules():
        for qnode in (value for value in _attributes(module) if isinstance(value, qml.QNode)):
            # A QNode keeps the tensors of its last call, and those can't be deep-copied.
            memo[id(qnode)] = fresh = copy.copy(qnode)
            fresh._tape = fresh._qfunc_output = None
    return copy.deepcopy(model, memo)


def input_type(model: nn.Module, x: Tensor) -> torch.dtype:
    """The precision of the model's classical weights, unless it looks whole numbers up in a table."""
    if not x.is_floating_point() and any(isinstance(module, nn.Embedding) for module in model.modules()):
        return torch.int64
    modules = sorted(model.modules(), key=lambda module: isinstance(module, CircuitLayer))
    weights = (weight for module in modules for weight in module.parameters(recurse=False))
    return next((weight.dtype for weight in weights if weight.is_floating_point()), torch.float32)


def _call(make_model: Factory) -> nn.Module:
    if isinstance(make_model, nn.Module) or not callable(make_model):
        raise TypeError(
            "Every seed needs a new model, so pass the class or a function that builds one, "
            "such as lambda: Net(4), and not the model itself."
        )
    model = make_model()
    if not isinstance(model, nn.Module):
        raise TypeError(f"make_model must return a torch.nn.Module, not {type(model).__name__}.")
    return model


def _check_layers(model: nn.Module) -> None:
    registered = set(model.modules())
    for module in registered:
        for value in _attributes(module):
            if isinstance(value, _LAYERS) and value not in registered:
                raise ValueError(f"A circuit layer of {type(module).__name__} {UNREGISTERED}")
        if isinstance(module, _LAYERS) and type(module).forward not in [kind.forward for kind in _LAYERS]:
            raise ValueError(
                f"{type(module).__name__} is a circuit layer with a forward of its own, which a control "
                "would remove with the circuit. Make it a torch.nn.Module that holds a TorchLayer."
            )


def _attributes(module: nn.Module) -> Iterator[Any]:
    for value in vars(module).values():
        if isinstance(value, dict):
            yield from value.values()
        else:
            yield from value if isinstance(value, list | tuple) else [value]
