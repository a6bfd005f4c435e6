"""A QNode with its edits, and the plans by which it runs."""

from typing import Any

import pennylane as qml
import torch
from pennylane.tape import QuantumScript
from torch import Tensor

from qfusion.circuits._simulator.batching import random_streams_restored
from qfusion.circuits._simulator.edits import Edits
from qfusion.circuits._simulator.output_shape import OutputShape
from qfusion.circuits._simulator.pennylane_path import run_on_pennylane
from qfusion.circuits._simulator.planning import Plan, make_plan
from qfusion.circuits._simulator.tapes import Weights, record, with_explicit_wires


class Circuit:
    def __init__(self, qnode: qml.QNode, edits: Edits) -> None:
        self.qnode, self.edits = qnode, edits
        self.path: str | None = None
        self.reason = "the circuit is traced at its first call"
        self._plans: dict[Any, Plan] = {}
        self._variants: dict[Edits, Circuit] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        # A copy traces afresh: a plan watches the objects around this QNode, not their copies.
        return Circuit, (self.qnode, self.edits)

    def edited(self, **changes: Any) -> "Circuit":
        edits = self.edits._replace(**changes)
        if edits not in self._variants:
            self._variants[edits] = Circuit(self.qnode, edits)
        return self._variants[edits]

    def run(self, rows: Tensor, weights: Weights) -> tuple[Tensor, OutputShape]:
        """The results as (samples, columns), and the shape to give them."""
        plan = self.plan(rows, weights)
        if plan.fast is None:
            self.path, self.reason = "pennylane", plan.reason
        elif torch._C._are_functorch_transforms_active():
            self.path, self.reason = "pennylane", "a torch.func transform is active"
        else:
            self.path, self.reason = "fast", plan.reason
            fast, layout = plan.fast
            return fast(rows, weights), layout
        return run_on_pennylane(self.qnode, self.edits, plan.convention, rows, weights)

    def plan(self, rows: Tensor, weights: Weights) -> Plan:
        key = rows.shape[1], rows.dtype, rows.device
        plan = self._plans.get(key)
        if plan is None or (plan.outside is not None and plan.outside.changed()):
            traces = plan.traces_in_a_row + 1 if plan else 1
            plan = self._plans[key] = make_plan(self.qnode, self.edits, rows, weights, traces)
        else:
            plan.traces_in_a_row = 0
        return plan

    def sample_tape(self, rows: Tensor, weights: Weights) -> QuantumScript:
        """The unedited circuit on some sample, to learn its gates and measurements."""
        shape, _, trial_rows, _ = self.plan(rows, weights).convention
        with random_streams_restored():
            tape, _ = record(
                self.qnode, trial_rows if shape is None else trial_rows[0].reshape(shape), weights
            )
        return with_explicit_wires(tape, self.qnode.device)
