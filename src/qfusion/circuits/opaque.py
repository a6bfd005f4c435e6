"""Circuits of other libraries, each marked as a module that takes one tensor and gives one."""

import math
from collections.abc import Callable, Iterable
from contextlib import ExitStack, nullcontext
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from qfusion.circuits.call_forms import Outline, put_together, take_apart
from qfusion.circuits.listening import current_listener, listening
from qfusion.circuits.rerouting import Wrapper
from qfusion.circuits.surgery import copy_model, held_modules, is_circuit_layer, swap_modules


class OpaqueCircuit(Wrapper):
    """A quantum part whose gates are not PennyLane's. Only its shapes are used."""

    def forward(self, inputs: Tensor, *more: Any, **options: Any) -> Tensor:
        with listening(None) if current_listener() else nullcontext():
            outputs = self.wrapped(inputs, *more, **options)
        if more or options or not isinstance(inputs, Tensor) or not isinstance(outputs, Tensor):
            raise ValueError(
                f"The quantum part {type(self.wrapped).__name__} must take one tensor and give one. Name a "
                "module around it that does, with quantum=."
            )
        return outputs


def with_opaque_circuits(
    model: nn.Module, named: Iterable[str | type], run: Callable[[nn.Module], Tensor]
) -> nn.Module:
    """Mark the modules that are named, Qiskit's and TorchQuantum's. `run` calls a model on a few cases."""
    for choice in named:
        modules = held_modules(model)
        matches = [
            module
            for name, module in modules.items()
            if (name == choice if isinstance(choice, str) else isinstance(module, choice))
        ]
        if not matches:
            names = ", ".join(repr(name) for name in list(modules)[1:13])
            raise ValueError(f"quantum={choice!r} matches no module of the model, which has {names}.")
        model = _marked(model, [module for module in matches if not is_circuit_layer(module)])
    model = _marked(model, _unmarked(model, "qiskit_machine_learning"))
    return _with_torchquantum_marked(model, run) if _unmarked(model, "torchquantum") else model


def _marked(model: nn.Module, circuits: list[nn.Module]) -> nn.Module:
    return swap_modules(model, {circuit: OpaqueCircuit(circuit) for circuit in circuits})


def _is_from(library: str, value: Any) -> bool:
    return any(kind.__module__.partition(".")[0] == library for kind in type(value).__mro__)


def _unmarked(model: nn.Module, library: str) -> list[nn.Module]:
    modules = held_modules(model).values()
    marked = {part for module in modules if isinstance(module, OpaqueCircuit) for part in module.modules()}
    return [module for module in modules if module not in marked and _is_from(library, module)]


def _is_device(value: Any) -> bool:
    return _is_from("torchquantum", value) and hasattr(value, "states")


@torch.no_grad()
def _with_torchquantum_marked(model: nn.Module, run: Callable[[nn.Module], Tensor]) -> nn.Module:
    """TorchQuantum passes a device from module to module, so a circuit is the calls up to a measurement.

    If gates are also applied by plain functions, it is the smallest module with no classical layer that
    takes a tensor.
    """
    trial = copy_model(model).eval()
    calls, on_tensors = _outermost_device_calls(trial, run)
    expected = run(trial)
    if calls and calls[-1].is_measurement:
        try:
            if torch.allclose(run(_with_scripts(trial, calls)), expected, atol=1e-5):
                return _with_scripts(model, calls)
        except (RuntimeError, IndexError):
            pass  # the calls are not the whole circuit
    modules = held_modules(model)
    for name in on_tensors:
        parts = list(modules[name].modules())
        has_layers = any(type(p).__module__.startswith("torch.") and list(p.parameters(False)) for p in parts)
        if not has_layers and set(parts[1:]) & set(_unmarked(model, "torchquantum")):
            model = _marked(model, [modules[name]])
    holders = {modules[name] for name in on_tensors}
    if any(module not in holders and not _is_device(module) for module in _unmarked(model, "torchquantum")):
        raise ValueError(
            "The model mixes TorchQuantum's gate functions with classical layers in one module, so a control "
            "can't replace the circuit alone. Move it into a module that takes one tensor and gives one, and "
            "name that with quantum=."
        )
    return model


class _DeviceCall(NamedTuple):
    name: str  # of the module
    device: tuple[type, int]  # its class and number of wires
    outline: Outline
    leaves: list[Any]  # "device" for the device, and the shape of one case for each tensor
    is_measurement: bool


def _outermost_device_calls(model: nn.Module, run: Callable[..., Any]) -> tuple[list[_DeviceCall], list[str]]:
    """Also the names of the modules that are called with no device, inner ones first."""
    calls: list[_DeviceCall] = []
    on_tensors: dict[str, None] = {}
    names = {module: name for name, module in held_modules(model).items()}
    starts: list[int] = []

    def finish(module: nn.Module, args: tuple, kwargs: dict, output: Any) -> None:
        leaves: list[Any] = []
        outline, start = take_apart((args, kwargs), leaves), starts.pop()
        if devices := [(type(leaf), leaf.n_wires) for leaf in leaves if _is_device(leaf)]:
            kept = [
                "device" if _is_device(v) else v.shape[1:] if isinstance(v, Tensor) else v for v in leaves
            ]
            calls[start:] = [
                _DeviceCall(names[module], devices[0], outline, kept, isinstance(output, Tensor))
            ]
        else:
            on_tensors[names[module]] = None

    with ExitStack() as hooks:
        for module in names:
            hooks.enter_context(module.register_forward_pre_hook(lambda *_: starts.append(len(calls))))
            hooks.enter_context(module.register_forward_hook(finish, with_kwargs=True))
        run(model)
    return calls, list(on_tensors)


def _with_scripts(model: nn.Module, calls: list[_DeviceCall]) -> nn.Module:
    modules, script = held_modules(model), []
    replacements: dict[nn.Module, nn.Module] = {}
    for call in calls:
        script.append(call)
        circuit = None
        if call.is_measurement:
            circuit, script = OpaqueCircuit(_Script(script, [modules[each.name] for each in script])), []
        replacements.setdefault(modules[call.name], _Postponed(circuit))
    return swap_modules(model, replacements)


class _Postponed(nn.Module):
    """Keeps a module's tensors on the device, until the measurement runs the whole script."""

    def __init__(self, circuit: nn.Module | None) -> None:
        super().__init__()
        self.circuit = circuit

    def forward(self, *args: Any, **kwargs: Any) -> Tensor | None:
        leaves: list[Any] = []
        take_apart((args, kwargs), leaves)
        on_device = vars(next(filter(_is_device, leaves)))
        on_device.setdefault("postponed", []).extend(
            v.reshape(len(v), -1) for v in leaves if isinstance(v, Tensor)
        )
        return None if self.circuit is None else self.circuit(torch.cat(on_device.pop("postponed"), dim=1))


class _Script(nn.Module):
    def __init__(self, calls: list[_DeviceCall], modules: list[nn.Module]) -> None:
        super().__init__()
        self.calls, self.steps = calls, nn.ModuleList(modules)

    def forward(self, inputs: Tensor) -> Tensor:
        kind, wires = self.calls[0].device
        device, start = kind(n_wires=wires, bsz=len(inputs), device=inputs.device), 0
        for call, module in zip(self.calls, self.steps, strict=True):
            leaves = []
            for leaf in call.leaves:
                if isinstance(leaf, torch.Size):
                    leaves.append(inputs[:, start : start + math.prod(leaf)].reshape(-1, *leaf))
                    start += math.prod(leaf)
                else:
                    leaves.append(device if isinstance(leaf, str) and leaf == "device" else leaf)
            args, kwargs = put_together(call.outline, leaves)
            outputs = module(*args, **kwargs)
        return outputs
