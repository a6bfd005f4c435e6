"""Runs a compiled circuit on torch tensors, with gradients."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from qfusion.circuits._simulator import kernel
from qfusion.circuits._simulator.compiler import Compiled
from qfusion.circuits._simulator.program import ROW, SHARED
from qfusion.circuits._simulator.tracing import Value

Reference = Callable[[Tensor, dict[str, Tensor]], Tensor]


def _calls_behind(values: list[Value]) -> list[Value]:
    """The torch calls that produce these values, each after those it needs."""
    ordered: dict[Value, None] = {}

    def visit(value: Value) -> None:
        if value.function is not None and value not in ordered:
            for parent in value.parents:
                visit(parent)
            ordered[value] = None

    for value in values:
        visit(value)
    return list(ordered)


def _array(tensor: Tensor) -> np.ndarray:
    return np.ascontiguousarray(tensor.numpy(force=True))


class FastPath:
    """`reference` is the same circuit on PennyLane, for the derivatives that the kernel doesn't give."""

    def __init__(
        self,
        compiled: Compiled,
        sample: Value,
        weights: dict[str, Value],
        reference: Reference,
        *,
        noisy: bool,
    ) -> None:
        self.compiled, self.program, self.reference, self.noisy = compiled, compiled.program, reference, noisy
        self.sample, self.weights = sample, weights
        self._row_sources, self._shared_sources = list(compiled.sources[True]), list(compiled.sources[False])
        calls = _calls_behind(self._row_sources + self._shared_sources)
        self._row_calls = [call for call in calls if call.per_row]
        self._shared_calls = [call for call in calls if not call.per_row]

    def __call__(self, rows: Tensor, weights: dict[str, Tensor]) -> Tensor:
        row_table, shared_table = self._tables(rows, weights)
        if self.compiled.state_order is not None:
            return self._states(_array(row_table), _array(shared_table).ravel())
        return _Simulate.apply(self, row_table, shared_table, rows, *weights.values())

    def _tables(self, rows: Tensor, weights: dict[str, Tensor]) -> tuple[Tensor, Tensor]:
        """Replay the torch calls that do more than pick, scale and shift. Most circuits have none."""
        known = {value: weights[name] for name, value in self.weights.items()}
        for call in self._shared_calls:
            known[call] = call.compute(known.__getitem__)

        def join(sources: list[Value]) -> Tensor:
            return torch.cat([known[source].reshape(-1).to(rows.dtype) for source in sources])

        def row_entries(sample: Tensor) -> Tensor:
            known[self.sample] = sample.reshape(self.sample.example.shape)
            for call in self._row_calls:
                known[call] = call.compute(known.__getitem__)
            return join(self._row_sources)

        if len(self._shared_sources) == 1 and not self._shared_calls:
            shared_table = known[self._shared_sources[0]]
        else:
            shared_table = join(self._shared_sources) if self._shared_sources else rows.new_empty(0)
        return torch.vmap(row_entries)(rows) if self._row_calls and len(rows) else rows, shared_table

    def _states(self, rows: np.ndarray, shared: np.ndarray) -> Tensor:
        parts = np.empty((len(rows), 2 << self.program.qubits), rows.dtype)
        kernel.final_states(self.program, rows, shared, parts)
        phase = np.zeros(len(rows))
        for origin, index, scale, offset in self.compiled.phases if len(rows) else ():
            phase += offset + scale * (
                rows[:, index] if origin == ROW else shared[index] if origin == SHARED else 0
            )
        states = parts.view(np.result_type(rows.dtype, np.complex64))[:, self.compiled.state_order]
        states *= np.exp(1j * phase)[:, None]
        return torch.from_numpy(np.ascontiguousarray(states))


class _Simulate(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, path: FastPath, row_table: Tensor, shared_table: Tensor, *arguments: Tensor
    ) -> Tensor:
        ctx.path = path
        ctx.save_for_backward(row_table, shared_table, *arguments)
        rows = _array(row_table)
        outputs = np.empty((len(rows), path.program.columns), rows.dtype)
        measure = kernel.measure_mixed if path.noisy else kernel.measure
        measure(path.program, rows, _array(shared_table).ravel(), outputs)
        return torch.from_numpy(outputs)

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        path, (row_table, shared_table, *arguments) = ctx.path, ctx.saved_tensors
        if torch.is_grad_enabled() or path.noisy:  # the first means create_graph=True
            return None, None, None, *_reference_gradients(path, arguments, upstream)
        rows, shared = _array(row_table), shared_table.numpy(force=True)
        by_rows, by_shared = np.empty_like(rows), np.empty(shared.shape, rows.dtype)
        kernel.differentiate(path.program, rows, shared.ravel(), _array(upstream), by_rows, by_shared.ravel())
        return None, torch.from_numpy(by_rows), torch.from_numpy(by_shared), *[None] * len(arguments)


def _reference_gradients(path: FastPath, arguments: list[Tensor], upstream: Tensor) -> list[Tensor | None]:
    create_graph = torch.is_grad_enabled()
    with torch.enable_grad():
        # Fresh views keep these derivatives partial when the inputs themselves depend on the weights.
        views = [argument.view_as(argument) for argument in arguments]
        outputs = path.reference(views[0], dict(zip(path.weights, views[1:], strict=True)))
    wanted = [view for view in views if view.requires_grad]
    if not outputs.requires_grad:
        return [None] * len(views)
    found = iter(torch.autograd.grad(outputs, wanted, upstream, create_graph=create_graph, allow_unused=True))
    return [next(found) if view.requires_grad else None for view in views]
