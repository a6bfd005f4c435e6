"""Runs a circuit on PennyLane itself: slow, but able to run anything."""

import copy
from typing import Any

import pennylane as qml
import torch
from pennylane.measurements import StateMP
from pennylane.tape import QuantumScript
from torch import Tensor

from qfusion.circuits._simulator.batching import Convention
from qfusion.circuits._simulator.edits import Edits
from qfusion.circuits._simulator.output_shape import OutputShape
from qfusion.circuits._simulator.tapes import Weights, record


def is_ideal(device: qml.devices.Device) -> bool:
    built_in = type(device).__module__.startswith("pennylane")  # a subclass may add noise under the same name
    return built_in and device.name in ("default.qubit", "lightning.qubit")


def run_on_pennylane(
    qnode: qml.QNode, edits: Edits, convention: Convention, rows: Tensor, weights: Weights
) -> tuple[Tensor, OutputShape]:
    if not len(rows):
        columns, layout = run_on_pennylane(qnode, edits, convention, convention.rows, weights)
        return columns[:0], layout
    # Shift rules can't differentiate a broadcast parameter.
    shifted = rows.requires_grad and (qnode.shots or qnode.diff_method not in ("best", "backprop", "adjoint"))
    if convention.sample_shape is None or (convention.takes_batch and len(rows) > 1 and not shifted):
        batches = [rows]
    else:
        batches = [row.reshape(convention.sample_shape) for row in rows]
    recordings = [edits.apply(record(qnode, batch, weights), qnode.device) for batch in batches]
    results = _execute(qnode, edits, [recording.tape for recording in recordings])

    blocks, count = [], len(rows) // len(batches)
    for (tape, _), result in zip(recordings, results, strict=True):
        if (tape.batch_size or 1) != count:
            raise ValueError(f"The circuit made {tape.batch_size or 1} results out of {count} samples.")
        if len(tape.measurements) == 1:
            result = [result]
        if any(isinstance(part, dict) for part in result):
            raise ValueError("qml.counts gives a dictionary, which is no tensor. Return qml.probs instead.")
        parts = [torch.as_tensor(part) for part in result]
        shapes = [tuple(part.shape[1:] if tape.batch_size else part.shape) for part in parts]
        blocks.append(torch.cat([part.reshape(count, -1) for part in parts], dim=1))
    columns = torch.cat(blocks)
    dtype = rows.dtype.to_complex() if columns.is_complex() else rows.dtype
    return columns.to(rows.device, dtype), OutputShape.of(recordings[0].returned, shapes)


def _execute(qnode: qml.QNode, edits: Edits, tapes: list[QuantumScript]) -> Any:
    if qnode.shots.has_partitioned_shots:
        raise ValueError("A shot vector gives several results for each sample. Use one shot count.")
    for tape in tapes:
        for op in tape.operations:
            if isinstance(op, qml.StatePrep) and isinstance(op.data[0], Tensor) and op.data[0].isnan().any():
                raise ValueError("Amplitude embedding got an all-zero or NaN row, which describes no state.")
        tape.trainable_params = qml.math.get_trainable_indices(tape.get_parameters(trainable_only=False))

    device, options = qnode.device, {"diff_method": qnode.diff_method, **qnode.execute_kwargs}
    if edits.state:
        if not is_ideal(device):
            raise ValueError(f"A circuit on {device.name} has no state vector to return.")
        device, options = qml.device("default.qubit", wires=tapes[0].measurements[0].wires, seed=0), {}
        tapes = [tape.copy(measurements=[StateMP()], shots=None) for tape in tapes]
    elif edits.depolarising:
        device, options = qml.device("default.mixed", wires=device.wires, seed=0), {"diff_method": "best"}
    return qml.execute(
        tapes,
        device,
        interface="torch",
        transform_program=copy.copy(qnode.compile_pipeline),
        gradient_kwargs=qnode.gradient_kwargs,
        **options,
    )
