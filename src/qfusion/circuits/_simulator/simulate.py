"""Calls the kernel on torch tensors, with gradients."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from qfusion.circuits._simulator import statevector
from qfusion.circuits._simulator.compiler import Compiled
from qfusion.circuits._simulator.in_torch import measure_in_torch
from qfusion.circuits._simulator.program import ROW, SHARED


def simulate(compiled: Compiled, rows: Tensor, shared: Tensor) -> Tensor:
    """The results as (samples, columns), from the program's two tables, which must be on the CPU."""
    if shared.dtype != rows.dtype:
        shared = shared.to(rows.dtype)
    if compiled.state_order is not None:
        return _states(compiled, _array(rows), _array(shared).ravel())
    return _Simulate.apply(compiled, rows, shared)


def _array(tensor: Tensor) -> np.ndarray:
    return np.ascontiguousarray(tensor.numpy(force=True))


def _states(compiled: Compiled, rows: np.ndarray, shared: np.ndarray) -> Tensor:
    parts = np.empty((len(rows), 2 << compiled.program.qubits), rows.dtype)
    statevector.final_states(compiled.program, rows, shared, parts)
    phase = np.zeros(len(rows))
    for origin, index, scale, offset in compiled.phases if len(rows) else ():
        phase += offset + scale * (
            rows[:, index] if origin == ROW else shared[index] if origin == SHARED else 0
        )
    states = parts.view(np.result_type(rows.dtype, np.complex64))[:, compiled.state_order]
    states *= np.exp(1j * phase)[:, None]
    return torch.from_numpy(np.ascontiguousarray(states))


class _Simulate(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, compiled: Compiled, row_table: Tensor, shared_table: Tensor) -> Tensor:
        ctx.compiled = compiled
        ctx.save_for_backward(row_table, shared_table)
        rows = _array(row_table)
        outputs = np.empty((len(rows), compiled.program.columns), rows.dtype)
        measure = statevector.measure_mixed if compiled.noisy else statevector.measure
        measure(compiled.program, rows, _array(shared_table).ravel(), outputs)
        return torch.from_numpy(outputs)

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        compiled, (row_table, shared_table) = ctx.compiled, ctx.saved_tensors
        if torch.is_grad_enabled() or compiled.noisy:  # the first means create_graph=True
            return None, *_gradients_in_torch(compiled, row_table, shared_table, upstream)
        try:
            weighting = _array(upstream)
        except RuntimeError:  # a batch of gradients, as in a vectorised Jacobian, has no array
            return None, *_gradients_in_torch(compiled, row_table, shared_table, upstream)
        rows, shared = _array(row_table), shared_table.numpy(force=True)
        by_rows, by_shared = np.empty_like(rows), np.empty(shared.shape, rows.dtype)
        statevector.differentiate(
            compiled.program, rows, shared.ravel(), weighting, by_rows, by_shared.ravel()
        )
        return None, torch.from_numpy(by_rows), torch.from_numpy(by_shared)


def _gradients_in_torch(
    compiled: Compiled, rows: Tensor, shared: Tensor, upstream: Tensor
) -> tuple[Tensor | None, ...]:
    if not len(rows):
        return torch.zeros_like(rows), torch.zeros_like(shared)

    def measure(rows: Tensor, shared: Tensor) -> Tensor:
        return measure_in_torch(compiled.program, rows, shared.reshape(-1), noisy=compiled.noisy)

    _, pull_back = torch.func.vjp(measure, rows, shared)[:2]
    return pull_back(upstream)
