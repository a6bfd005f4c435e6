"""Watches a forward pass, so that no circuit runs without the audit knowing."""

import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NoReturn
from unittest.mock import patch

import pennylane as qml
import torch
from pennylane.tape import QuantumScript
from torch import Tensor, nn

from qfusion.auditing.factory import UNREGISTERED, circuits
from qfusion.circuits import CircuitLayer
from qfusion.circuits._simulator.batching import find_convention
from qfusion.circuits._simulator.tapes import all_wires, record

MAX_QUBITS = 20

Inputs = dict[CircuitLayer, Tensor]


def inputs_of_circuits(model: nn.Module, x: Tensor) -> Inputs:
    """What each circuit that runs receives from `x`, as (samples, features)."""
    with torch.no_grad(), watching(model.eval()) as calls:
        for batch in x.split(256):
            model(batch)
    return {layer: torch.cat(rows) for layer, rows in calls.items()}


@contextmanager
def watching(model: nn.Module) -> Iterator[dict[CircuitLayer, list[Tensor]]]:
    """Collect the inputs of the model's circuit layers, and refuse every other circuit execution."""
    found = set(circuits(model).values())
    calls: dict[CircuitLayer, list[Tensor]] = {}
    refusals: list[str] = []
    running: list[CircuitLayer] = []
    run_layer, run_qnode, start_tape = CircuitLayer.forward, qml.QNode.__call__, QuantumScript.__init__

    def refuse(message: str) -> NoReturn:
        refusals.append(message)
        raise ValueError(message)

    def on_layer(layer: CircuitLayer, inputs: Tensor) -> Tensor:
        if layer not in found:
            refuse(f"The circuit layer of {_function_name(layer.qnode)} {UNREGISTERED}")
        rows, _ = layer.arguments(inputs)
        running.append(layer)
        try:
            if layer not in calls and (qubits := len(sample_tape(layer, rows)[1])) > MAX_QUBITS:
                refuse(f"A circuit has {qubits} qubits, more than the limit of {MAX_QUBITS}.")
            calls.setdefault(layer, []).append(rows.detach().clone())
            return run_layer(layer, inputs)
        finally:
            running.pop()

    def on_qnode(qnode: qml.QNode, *args: Any, **kwargs: Any) -> Any:
        return run_qnode(qnode, *args, **kwargs) if running else refuse(_bare_qnode(qnode))

    def on_tape(tape: QuantumScript, *args: Any, **kwargs: Any) -> None:
        if not running:
            refuse("The model runs a circuit outside its TorchLayers. Wrap it in a qml.qnn.TorchLayer.")
        start_tape(tape, *args, **kwargs)

    with (
        patch.object(CircuitLayer, "forward", on_layer),
        patch.object(qml.qnn.TorchLayer, "forward", on_layer),
        patch.object(qml.QNode, "__call__", on_qnode),
        patch.object(QuantumScript, "__init__", on_tape),
    ):
        try:
            yield calls
        finally:
            if refusals:  # even if the model caught the error and fell back on something else
                raise ValueError(refusals[0]) from None


def sample_tape(layer: CircuitLayer, inputs: Tensor) -> tuple[QuantumScript, qml.wires.Wires]:
    """The gates for one sample and all the wires, found without simulating anything."""
    shape, _, rows, weights = find_convention(layer.qnode, *layer.arguments(inputs.detach()))
    tape, _ = record(layer.qnode, rows if shape is None else rows[0].reshape(shape), weights)
    return tape, all_wires(tape, layer.qnode.device)


def _bare_qnode(qnode: qml.QNode) -> str:
    name = _function_name(qnode)
    return (
        f"The model calls the QNode {name}{inspect.signature(qnode.func)} directly, so the audit can't tell "
        "its inputs from its weights, and would leave it in every control. Wrap it in a layer, which takes "
        "over the weights:\n\n"
        f"    def {name}(inputs, weights): ...    # the data must be called inputs\n"
        f'    self.circuit = qml.qnn.TorchLayer({name}, {{"weights": SHAPE}})    # in __init__\n'
        "    out = self.circuit(x)    # in forward, on one sample or on the whole batch"
    )


def _function_name(qnode: qml.QNode) -> str:
    return getattr(qnode.func, "__name__", "circuit")
