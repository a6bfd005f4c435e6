"""Chooses the kernel for a batch, and shares a large batch among torch's threads."""

import math
from concurrent.futures import ThreadPoolExecutor
from types import ModuleType
from typing import NamedTuple

import numpy as np
import torch

from qfusion.circuits._simulator import one_sample, statevector
from qfusion.circuits._simulator.lanes import LANES
from qfusion.circuits._simulator.program import Program

# A block of sixteen costs the same however few samples it holds, so a small batch goes one sample at a time
# unless the state is tiny. So does any batch of large states, whose block would not fit in the cache.
_SMALL_BATCH, _TINY_STATE_QUBITS, _LARGE_STATE_QUBITS = 6, 6, 14

_WORK_FOR_A_THREAD = 1 << 23  # amplitudes times gates: about a millisecond, which repays starting it
_MOST_AMPLITUDES_AT_ONCE = 1 << 24  # over all threads, each of which holds its own states


class InThreads(NamedTuple):
    """A kernel's two entry points, with each share of the rows in a thread of its own."""

    kernel: ModuleType
    shares: list[slice]

    def measure(self, program: Program, rows: np.ndarray, shared: np.ndarray, outputs: np.ndarray) -> None:
        def work(share: slice) -> None:
            self.kernel.measure(program, rows[share], shared, outputs[share])

        with ThreadPoolExecutor(len(self.shares)) as threads:
            list(threads.map(work, self.shares))

    def differentiate(
        self,
        program: Program,
        rows: np.ndarray,
        shared: np.ndarray,
        upstream: np.ndarray,
        by_rows: np.ndarray,
        by_shared: np.ndarray,
    ) -> None:
        def work(share: slice) -> np.ndarray:
            part = np.zeros_like(by_shared)
            self.kernel.differentiate(program, rows[share], shared, upstream[share], by_rows[share], part)
            return part

        with ThreadPoolExecutor(len(self.shares)) as threads:
            by_shared[:] = sum(threads.map(work, self.shares))


def choose_kernel(program: Program, samples: int) -> ModuleType | InThreads:
    """Something with `measure` and `differentiate`."""
    qubits = program.qubits
    kernel: ModuleType
    if qubits >= _LARGE_STATE_QUBITS or (samples <= _SMALL_BATCH and qubits > _TINY_STATE_QUBITS):
        kernel, block = one_sample, 1
    else:
        kernel, block = statevector, LANES
    # Preparing and measuring cost about four gates.
    worth_starting = (samples * (len(program.gates) + 4) << qubits) // _WORK_FOR_A_THREAD
    if worth_starting < 2:
        return kernel
    blocks = math.ceil(samples / block)
    threads = min(
        worth_starting, blocks, torch.get_num_threads(), _MOST_AMPLITUDES_AT_ONCE // (block << qubits)
    )
    if threads < 2:
        return kernel
    size = block * math.ceil(blocks / threads)
    return InThreads(kernel, [slice(start, start + size) for start in range(0, samples, size)])
