"""Watches the real circuits run. Controls are built on what goes into each and what comes out."""

import math
from collections.abc import Hashable
from functools import cached_property
from typing import Any

import torch
from pennylane.measurements import ExpectationMP, ProbabilityMP
from torch import Tensor

from qfusion.auditing.calls import Call, ModuleCall
from qfusion.auditing.gates import Label
from qfusion.auditing.networks import Network, all_seeded
from qfusion.circuits._simulator.output_shape import OutputShape
from qfusion.circuits.stand_ins import Boundary, centre_and_spread, readout_ranges

_REDRAWS = 16


class Observed:
    """The calls of one circuit, and their results."""

    def __init__(self) -> None:
        self.calls: list[Any] = []
        self._results: list[Tensor] = []

    def add(self, call: Call, result: Any) -> None:
        self.calls.append(call)
        self._results.append(call.columns(result).detach().clone())

    @property
    def first(self) -> Any:
        return self.calls[0]

    @property
    def has_gates(self) -> bool:
        """False for a module that is replaced whole."""
        return not isinstance(self.first, ModuleCall)

    @cached_property
    def readouts(self) -> Tensor:
        return torch.cat(self._results)

    def inputs(self, labels: tuple[Label, ...]) -> Tensor:
        return torch.cat([call.inputs(labels) for call in self.calls])

    @cached_property
    def _columns(self) -> tuple[tuple[Label, ...], tuple[Label, ...]]:
        """The labels of the distinct columns that change with the cases, and of those that don't."""
        labels = tuple(dict.fromkeys(label for call in self.calls for label in call.labels))
        if not self.has_gates:
            return labels, ()
        changing: dict[bytes, Label] = {}
        steady: dict[bytes, Label] = {}
        for label, column in zip(labels, self.inputs(labels).numpy(force=True).T, strict=True):
            (changing if column.max() > column.min() else steady).setdefault(column.tobytes(), label)
        return tuple(changing.values()) or labels[:1], tuple(e for e in steady.values() if e[-1] >= 0)

    @property
    def data_labels(self) -> tuple[Label, ...]:
        """What a control gets. An angle that is uploaded again and again is given once."""
        return self._columns[0]

    @property
    def steady_labels(self) -> tuple[Label, ...]:
        """The angles that are the same for every case: the circuit's weights, however they were computed."""
        return self._columns[1]

    @property
    def size(self) -> int:
        return max(len(self.steady_labels), sum(weight.numel() for weight in self.first.weights))

    def boundary(self, labels: tuple[Label, ...], size: int) -> Boundary:
        """Angles are only centred. A whole module's inputs have no known unit, so they are scaled as well."""
        inputs, width = self.inputs(labels).detach(), self.readouts.shape[1]
        centre, spread = centre_and_spread(inputs if inputs.is_floating_point() else inputs.float())
        if self.has_gates:
            gates = self.first.parts[0]
            kinds, scale = gates.form.joined, torch.ones_like(centre)
            middle, reach = centre.new_tensor(readout_ranges(gates.form.tape.measurements, kinds)).T
        else:
            sums = self.readouts.sum(dim=1)
            are_shares = bool((self.readouts >= 0).all() and ((sums - 1).abs() < 1e-3).all())
            kinds = OutputShape((width,), 0, ((ProbabilityMP if are_shares else ExpectationMP, width),))
            low, high = (-1, 1) if are_shares else self._range_at_other_weights
            scale, like = 1 / spread, centre.new_ones(width)
            middle, reach = like * (high + low) / 2, like * (high - low) / 2
        return Boundary(centre, scale, kinds, middle.to(centre), reach.to(centre), size)

    @cached_property
    @torch.no_grad()
    def _range_at_other_weights(self) -> tuple[Tensor, Tensor]:
        """With no observables to read, the range is what the outputs reach as the weights are redrawn."""
        first, weights = self.first, self.first.weights
        given = [call.given[:_REDRAWS] if call.leading else call.given for call in self.calls]
        calls = [ModuleCall(first.name, first.forward, first.module, each) for each in given]
        calls = calls[: math.ceil(_REDRAWS / calls[0].samples)]
        before, seen = [weight.clone() for weight in weights], [self.readouts]
        with all_seeded(0, "range"):
            for _ in range(_REDRAWS if weights else 0):
                for weight in weights:
                    weight.uniform_(-math.pi, math.pi)
                seen += [call.columns(call.run()) for call in calls]
        for weight, value in zip(weights, before, strict=True):
            weight.copy_(value)
        return torch.cat(seen).aminmax(dim=0)


class Observer(dict[Hashable, Observed]):
    """An answer that runs the real circuit, and keeps what each did by its key."""

    def __call__(self, call: Call) -> Any:
        circuit = self.setdefault(call.key, Observed())  # first, so that too many qubits are never run
        circuit.add(call, result := call.run())
        return result


def observe(network: Network, rows: Tensor, *, with_gradients: bool = False) -> Observer:
    """The circuits that run on these rows, in evaluation mode."""
    observer = Observer()
    with torch.set_grad_enabled(with_gradients), all_seeded(0, "observing"), network.trying(observer):
        for batch in rows.split(256):
            network.eval().raw(batch)
    return observer
