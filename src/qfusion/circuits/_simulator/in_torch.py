"""Runs a `Program` in plain torch: slowly, but with the derivatives that the kernel doesn't give."""

import numpy as np
import torch
from torch import Tensor

from qfusion.circuits._simulator.program import NORMALISE, Program


def measure_in_torch(program: Program, rows: Tensor, shared: Tensor, *, noisy: bool) -> Tensor:
    """The results as (samples, columns). With noise the state is a density matrix, as in the kernel."""
    qubits, size = program.qubits, 1 << program.qubits
    state = _first_state(program, rows, shared)
    if noisy:
        state = (state.conj()[:, :, None] * state[:, None, :]).reshape(len(rows), -1)
    halves = _numbers(program.rotations, rows, shared) / 2
    for flip, sign, _, start, stop, shrink in program.gates.tolist():
        paulis = [(flip, 0, 1), (flip, sign, 1j), (0, sign, 1)]  # X, Y = iXZ and Z, each with its phase
        for rotation in range(start, stop):
            x, z, phase = paulis[program.rotations["axis"][rotation]]
            cos, sin = halves[:, rotation, None].cos(), halves[:, rotation, None].sin()
            state = cos * state + (-1j * phase) * sin * _pauli(state, x, z)
            if noisy:
                state = cos * state + (-1j * phase).conjugate() * sin * _pauli(
                    state, x << qubits, z << qubits
                )
        if shrink != 1:
            errors = sum(_pauli(state, x | x << qubits, z | z << qubits) for x, z, _ in paulis)
            state = shrink * state + (1 - shrink) / 4 * (state + errors)

    probabilities = state[:, :: size + 1].real if noisy else (state.conj() * state).real
    outputs = rows.new_zeros(len(rows), program.columns)
    for bins in program.bins:
        outputs = outputs.index_add(1, torch.tensor(bins), probabilities)
    for flip, sign, imaginary, column, factor in program.words.tolist():
        overlap = (_pauli(state, flip, sign).conj() * state).sum(dim=1, keepdim=True)
        part = overlap.imag if imaginary else overlap.real
        outputs = outputs.index_add(1, torch.tensor([column]), factor * part)
    return outputs


def _numbers(entries: np.ndarray, rows: Tensor, shared: Tensor) -> Tensor:
    """The value of each entry for each sample."""
    table = torch.cat([rows.new_zeros(len(rows), 1), shared.expand(len(rows), -1), rows], dim=1)
    starts = np.array([0, 1, 1 + len(shared)])  # of the constant, the shared and the rows' part
    picked = table[:, (starts[entries["origin"]] + entries["index"]).tolist()]
    return rows.new_tensor(entries["offset"].tolist()) + rows.new_tensor(entries["scale"].tolist()) * picked


def _first_state(program: Program, rows: Tensor, shared: Tensor) -> Tensor:
    real = _numbers(program.amplitudes, rows, shared)
    if program.norm_rule == NORMALISE:
        real = real / real.norm(dim=1, keepdim=True)
    amplitudes = real + 1j * rows.new_tensor(program.amplitudes["imaginary"].tolist())
    positions = torch.tensor(program.amplitudes["position"].tolist())
    return amplitudes.new_zeros(len(rows), 1 << program.qubits).index_add(1, positions, amplitudes)


def _pauli(state: Tensor, flip: int, sign: int) -> Tensor:
    """Apply Z to the qubits of the mask `sign`, and then X to those of `flip`."""
    positions = np.arange(state.shape[1])
    signs = torch.tensor(np.where(np.bitwise_count(positions & sign) % 2, -1, 1))
    return (signs * state)[:, torch.tensor(positions ^ flip)]
