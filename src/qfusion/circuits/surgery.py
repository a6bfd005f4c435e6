"""Applies a control to every circuit in a model."""

import copy
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from qfusion.circuits.controls import held_at_mean
from qfusion.circuits.layer import CircuitLayer


def _circuits(model: nn.Module) -> dict[str, CircuitLayer]:
    return {name: module for name, module in model.named_modules() if isinstance(module, CircuitLayer)}


def _replace(model: nn.Module, transform: Callable[[str, CircuitLayer], nn.Module]) -> nn.Module:
    model = copy.deepcopy(model)
    replacements: dict[nn.Module, nn.Module] = {
        layer: transform(name, layer) for name, layer in _circuits(model).items()
    }
    # A layer that sits in several places is replaced once, so its weights stay shared.
    for name, module in list(model.named_modules(remove_duplicate=False)):
        if name and module in replacements:
            model.set_submodule(name, replacements[module])
    return replacements.get(model, model)


def replace_circuits(model: nn.Module, transform: Callable[[CircuitLayer], nn.Module]) -> nn.Module:
    """A deep copy of the model, with `transform(layer)` in place of each `CircuitLayer`."""
    return _replace(model, lambda _, layer: transform(layer))


def circuit_inputs(model: nn.Module, x: Any) -> dict[str, Tensor]:
    """What each circuit receives in `model(x)` in eval mode, as (samples, features), by module name.

    The rows of a circuit that is called several times are joined. One that is never called is left out.
    """
    names = {layer: name for name, layer in _circuits(model).items()}
    seen: dict[str, list[Tensor]] = {}

    def keep(layer: Any, args: tuple[Tensor, ...], kwargs: dict[str, Tensor]) -> None:
        rows, _ = layer.arguments(*args, **kwargs)
        seen.setdefault(names[layer], []).append(rows.detach().clone())

    modes = {module: module.training for module in model.modules()}
    hooks = [layer.register_forward_pre_hook(keep, with_kwargs=True) for layer in names]
    try:
        with torch.no_grad():
            model.eval()(x)
    finally:
        for hook in hooks:
            hook.remove()
        for module, training in modes.items():
            module.training = training
    return {name: torch.cat(parts) for name, parts in seen.items()}


def hold_circuits(model: nn.Module, x: Any) -> nn.Module:
    """A copy of the model in which every circuit gives its mean output over the training data `x`."""
    inputs = circuit_inputs(model, x)
    if unused := sorted(_circuits(model).keys() - inputs.keys()):
        raise ValueError(f"The model never called {', '.join(unused)}, so there is no mean to hold it at.")
    return _replace(model, lambda name, layer: held_at_mean(layer, inputs[name]))
