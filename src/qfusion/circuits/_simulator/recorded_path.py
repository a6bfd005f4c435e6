"""Runs a circuit whose trace can't be used again, by recording its gates at each call.

The quantum function runs on the real tensors, so whatever it reads, draws or changes has the effect that it
would have in PennyLane. Only the simulation is ours, and its program is kept while the gates stay the same.
"""

from functools import lru_cache
from typing import Any

import pennylane as qml
import torch
from pennylane.measurements import StateMP
from pennylane.operation import Operator, StatePrepBase
from torch import Tensor

from qfusion.circuits._simulator.batching import Convention
from qfusion.circuits._simulator.compiler import Compiled
from qfusion.circuits._simulator.edits import Edits
from qfusion.circuits._simulator.lowering import Columns, Lowered, lower
from qfusion.circuits._simulator.output_shape import OutputShape
from qfusion.circuits._simulator.program import AS_GIVEN, NO_STATE, NORMALISE, NoStateError
from qfusion.circuits._simulator.simulate import simulate
from qfusion.circuits._simulator.tapes import Recording, UnsupportedError, Weights, record
from qfusion.circuits._simulator.tracing import Amplitudes

# The gates whose decompositions are smooth formulas in their angles.
_ROTATION_NAMES = """RX RY RZ Rot U1 U2 U3 PhaseShift PauliRot MultiRZ PCPhase PSWAP IsingXX IsingXY IsingYY
    IsingZZ CRX CRY CRZ CRot ControlledPhaseShift CPhaseShift00 CPhaseShift01 CPhaseShift10 FermionicSWAP
    OrbitalRotation SingleExcitation SingleExcitationMinus SingleExcitationPlus DoubleExcitation
    DoubleExcitationMinus DoubleExcitationPlus"""
_ROTATIONS = {getattr(qml, name) for name in _ROTATION_NAMES.split()}

_compile = lru_cache(maxsize=32)(Compiled)


def record_rows(
    qnode: qml.QNode, edits: Edits, convention: Convention, rows: Tensor, weights: Weights
) -> list[Recording]:
    """One recording of all the rows if the circuit takes a batch, and otherwise one of each row."""
    shifted = needs_shift_rule(qnode, rows)
    if convention.sample_shape is None or (convention.takes_batch and len(rows) > 1 and not shifted):
        batches = [rows]
    else:
        batches = [row.reshape(convention.sample_shape) for row in rows]
    recordings = [edits.apply(record(qnode, batch, weights), qnode.device) for batch in batches]
    count = len(rows) // len(batches)
    for tape, _ in recordings:
        if (tape.batch_size or 1) != count:
            raise ValueError(f"The circuit made {tape.batch_size or 1} results out of {count} samples.")
        for op in tape.operations:
            if isinstance(op, qml.StatePrep) and isinstance(op.data[0], Tensor) and op.data[0].isnan().any():
                raise NoStateError(NO_STATE)
    return recordings


def needs_shift_rule(qnode: qml.QNode, rows: Tensor) -> bool:
    """For the gradient of the inputs. Shift rules can't differentiate a broadcast parameter."""
    return rows.requires_grad and (
        bool(qnode.shots) or qnode.diff_method not in ("best", "backprop", "adjoint")
    )


def run_in_kernel(
    qnode: qml.QNode, edits: Edits, recordings: list[Recording], rows: Tensor
) -> tuple[Tensor, OutputShape]:
    """Each recording holds an equal share of the rows. Those with the same gates run together."""
    count = len(rows) // len(recordings)
    groups: dict[Lowered, dict[int, Tensor]] = {}
    try:
        for index, recording in enumerate(recordings):
            check_for_kernel(recording, qnode, edits)
            table = _Table(count, rows.dtype)
            lowered = lower(recording.tape, table, noisy=edits.depolarising > 0)
            groups.setdefault(lowered, {})[index] = torch.cat(table.blocks, dim=1)
        programs = {lowered: _compile(lowered) for lowered in groups}
    except UnsupportedError:
        raise
    except Exception as error:  # PennyLane may still run a gate that it can't decompose
        raise UnsupportedError(f"the circuit could not be decomposed ({error})") from error

    nothing_shared = torch.empty(0, dtype=rows.dtype)
    results = [
        simulate(programs[lowered], torch.cat(list(tables.values())), nothing_shared)
        for lowered, tables in groups.items()
    ]
    columns = torch.cat(results)
    if len(groups) > 1:
        order = torch.tensor([index for tables in groups.values() for index in tables])
        columns = columns[order.argsort()]
    return columns.to(rows.device), OutputShape.in_kernel(recordings[0])


def check_for_kernel(recording: Recording, qnode: qml.QNode, edits: Edits) -> None:
    tape, wires = recording.tape, qnode.device.wires
    if not edits.state and any(isinstance(m, StateMP) for m in tape.measurements):
        raise UnsupportedError("the circuit returns a state")
    if wires is not None and not wires.contains_wires(tape.wires):
        raise UnsupportedError("the circuit uses wires that its device lacks")


class _Table:
    """Collects a tape's parameters as columns, with a row for each sample and their gradients intact."""

    def __init__(self, samples: int, dtype: torch.dtype) -> None:
        self.blocks = [torch.empty(samples, 0, dtype=dtype)]
        self._samples, self._dtype, self._width = samples, dtype, 0

    def angle(self, parameter: Any) -> Columns:
        return self._add(parameter, 1)

    def first_state(self, op: qml.StatePrep) -> Amplitudes | tuple[complex, ...]:
        state, options = op.data[0], op.hyperparameters
        if not isinstance(state, Tensor) and state.ndim == 1 and state.dtype.kind == "c":
            return tuple(state.tolist())
        # PennyLane has normalised already, but left that out of the gradient if the norms were 1.
        normalises = options["normalize"] or options["pad_with"] is not None
        return Amplitudes(self._add(state, state.shape[-1]), 0.0, NORMALISE if normalises else AS_GIVEN)

    def check_decomposable(self, op: Operator) -> None:
        """Nothing checks the result, so open only what PennyLane opens too, or is known to be safe."""
        if isinstance(op, qml.ops.Adjoint):
            self.check_decomposable(op.base)
            return
        if not op.has_matrix and not isinstance(op, StatePrepBase):
            return
        is_fixed = not any(isinstance(data, Tensor) for data in op.data) and op.batch_size is None
        is_pennylanes = type(op).__module__.startswith("pennylane.")  # and so no subclass of the user's
        if not (type(op) in _ROTATIONS or (is_fixed and is_pennylanes)):
            raise UnsupportedError(f"the kernel has no operation {op.name} with changing parameters")

    def _add(self, parameter: Any, width: int) -> Columns:
        block = parameter if isinstance(parameter, Tensor) else torch.tensor(qml.math.toarray(parameter))
        if block.is_complex():
            raise UnsupportedError("the circuit computes a complex gate parameter")
        self.blocks.append(block.to("cpu", self._dtype).reshape(-1, width).expand(self._samples, width))
        self._width += width
        return Columns(self._width - width, self._width)
