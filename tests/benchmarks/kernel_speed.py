"""Time a Gram matrix by QuantumKernel beside Qiskit's FidelityStatevectorKernel, on one core.

python tests/benchmarks/kernel_speed.py book/benchmarks/kernel_speed.csv
"""

import sys
from importlib.metadata import version
from itertools import combinations
from time import process_time

import numpy as np
import pandas as pd
import pennylane as qml
import torch
from qiskit.circuit.library import zz_feature_map
from qiskit_machine_learning.kernels import FidelityStatevectorKernel
from threadpoolctl import threadpool_limits

from qfusion import QuantumKernel

ROWS, QUBITS = 1000, (4, 8, 12)
LIBRARIES = ("pennylane", "qiskit", "qiskit-machine-learning")


def zz_map(x):
    """Qiskit's zz_feature_map, gate for gate."""
    for _ in range(2):
        for wire in range(len(x)):
            qml.Hadamard(wire)
            qml.PhaseShift(2 * x[wire], wire)
        for a, b in combinations(range(len(x)), 2):
            qml.CNOT([a, b])
            qml.PhaseShift(2 * (np.pi - x[a]) * (np.pi - x[b]), b)
            qml.CNOT([a, b])


def timed(kernel, x):
    start = process_time()
    return kernel(x), process_time() - start


def measure(qubits, rows):
    x = np.random.default_rng(0).uniform(0, 1, (rows, qubits))
    ours, ours_s = timed(QuantumKernel(zz_map, qubits), x)
    theirs, qiskit_s = timed(FidelityStatevectorKernel(feature_map=zz_feature_map(qubits)).evaluate, x)
    return {
        "qubits": qubits,
        "rows": rows,
        "ours_s": round(ours_s, 3),
        "qiskit_s": round(qiskit_s, 3),
        "largest_difference": float(f"{np.abs(ours - theirs).max():.1e}"),
        "versions": ", ".join(f"{name} {version(name)}" for name in LIBRARIES),
    }


if __name__ == "__main__":
    torch.set_num_threads(1)
    with threadpool_limits(1):
        measure(2, 3)  # loads what either library loads on first use
        table = pd.DataFrame([measure(qubits, ROWS) for qubits in QUBITS])
    table.to_csv(sys.argv[1], index=False)
    print(table.assign(ratio=table.qiskit_s / table.ours_s).drop(columns="versions"))
