"""Time CircuitLayer beside PennyLane, TensorCircuit-NG and a layer that does nothing. Linux only.

    pip install -e ".[benchmark]"
    python tests/benchmarks/circuit_speed.py book/benchmarks/circuit_speed.csv

A step is a forward and a backward pass, with gradients for inputs and weights, from float32 tensors on one
core. Each cell runs in its own process, which gives it its own peak memory and lets it be stopped.
"""

import argparse
import csv
import importlib.metadata
import itertools
import multiprocessing
import os
import re
import resource
import time
from pathlib import Path

import numpy as np
import pennylane as qml
import psutil
import torch

from qfusion.circuits import CircuitLayer

MIB = 2**20


def make_qnode(qubits, device="default.qubit", **options):
    @qml.qnode(qml.device(device, wires=qubits), **options)
    def circuit(inputs, weights):
        qml.AngleEmbedding(inputs, range(qubits), rotation="Y")
        qml.StronglyEntanglingLayers(weights, range(qubits))
        singles = [qml.Z(wire) for wire in range(qubits)]
        pairs = [qml.Z(wire) @ qml.Z((wire + 1) % qubits) for wire in range(qubits)]
        return [qml.expval(observable) for observable in singles + pairs]

    return circuit


def torch_step(kind, qnode, x, weights):
    layer = kind(qnode, {"weights": weights.shape}, {"weights": torch.from_numpy(weights)})
    x = torch.from_numpy(x).requires_grad_()
    return lambda: torch.autograd.grad(layer(x).sum(), [x, layer.weights])


def jax_step(total, x, weights):
    """`total(x, weights)` is the sum of all readouts over the batch."""
    import jax

    gradients = jax.jit(jax.grad(total, (0, 1)))
    x, weights = jax.numpy.asarray(x), jax.numpy.asarray(weights)
    return lambda: jax.block_until_ready(gradients(x, weights))


def pennylane_jax_step(qubits, x, weights):
    import jax

    qnode = make_qnode(qubits, interface="jax")
    return jax_step(lambda x, weights: jax.numpy.stack(qnode(x, weights)).sum(), x, weights)


def tensorcircuit_step(qubits, x, weights):
    import jax
    import tensorcircuit

    tensorcircuit.set_backend("jax")

    def readouts(row, weights):
        circuit = tensorcircuit.Circuit(qubits)
        for wire in range(qubits):
            circuit.ry(wire, theta=row[wire])
        for depth, layer in enumerate(weights):
            for wire in range(qubits):
                circuit.rz(wire, theta=layer[wire, 0])
                circuit.ry(wire, theta=layer[wire, 1])
                circuit.rz(wire, theta=layer[wire, 2])
            reach = depth % (qubits - 1) + 1
            for wire in range(qubits):
                circuit.cnot(wire, (wire + reach) % qubits)
        words = [[wire] for wire in range(qubits)] + [[wire, (wire + 1) % qubits] for wire in range(qubits)]
        return jax.numpy.stack([circuit.expectation_ps(z=word).real for word in words])

    return jax_step(lambda x, weights: jax.vmap(readouts, (0, None))(x, weights).sum(), x, weights)


class NoWork(torch.autograd.Function):
    """What torch charges for any layer that computes its own gradients."""

    @staticmethod
    def forward(ctx, x, weights):
        ctx.save_for_backward(x, weights)
        return x.new_zeros(x.shape[0], 2 * x.shape[1])

    @staticmethod
    def backward(ctx, upstream):
        return tuple(torch.zeros_like(tensor) for tensor in ctx.saved_tensors)


class EmptyLayer(torch.nn.Module):
    def __init__(self, qnode, shapes, initial):
        super().__init__()
        self.weights = torch.nn.Parameter(initial["weights"])

    def forward(self, x):
        return NoWork.apply(x, self.weights)


SIMULATORS = {
    "CircuitLayer": lambda n, *data: torch_step(CircuitLayer, make_qnode(n), *data),
    "default.qubit": lambda n, *data: torch_step(qml.qnn.TorchLayer, make_qnode(n), *data),
    "lightning.qubit": lambda n, *data: torch_step(
        qml.qnn.TorchLayer, make_qnode(n, "lightning.qubit", diff_method="adjoint", device_vjp=True), *data
    ),
    "jax.jit": pennylane_jax_step,
    "TensorCircuit-NG": tensorcircuit_step,
    "empty layer": lambda n, *data: torch_step(EmptyLayer, None, *data),
}
JAX = ("jax.jit", "TensorCircuit-NG")  # these get twice the time, most of which goes on compiling


def cpu_seconds(step, calls=1):
    start = time.process_time()
    for _ in range(calls):
        result = step()
    return (time.process_time() - start) / calls, result


def measure(simulator, qubits, layers, batch, pipe):
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    torch.set_num_threads(1)
    rng = np.random.default_rng(0)
    x, weights = (
        rng.uniform(-3, 3, shape).astype("float32") for shape in [(batch, qubits), (layers, qubits, 3)]
    )
    memory_at_start = psutil.Process().memory_info().rss
    step = SIMULATORS[simulator](qubits, x, weights)
    first, gradients = cpu_seconds(step)
    best, _ = cpu_seconds(step)
    if best < 1:
        calls = max(1, round(0.02 / best))
        repeats = 30 if best < 0.02 else 5 if best < 0.2 else 1
        best = min(best, *(cpu_seconds(step, calls)[0] for _ in range(repeats)))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 - memory_at_start
    pipe.send(
        {
            "status": "ok",
            "step_ms": f"{best * 1000:.4g}",
            "first_step_s": f"{first:.3g}",
            "peak_mib": round(peak / MIB),
            # Shows that all simulators did the same work.
            "gradient_norm": f"{np.linalg.norm(np.concatenate([np.ravel(g) for g in gradients])):.6g}",
        }
    )


def run_capped(cell, seconds, mebibytes):
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    child = context.Process(target=measure, args=(*cell, sender))
    child.start()
    watched, memory_at_start = psutil.Process(child.pid), psutil.Process().memory_info().rss
    try:
        while not receiver.poll(0.05):
            if not child.is_alive() and not receiver.poll():
                raise RuntimeError(f"The cell {cell} crashed.")
            if sum(watched.cpu_times()[:2]) > seconds:
                return {"status": "time"}
            if watched.memory_info().rss - memory_at_start > mebibytes * MIB:
                return {"status": "memory"}
        return receiver.recv()
    finally:
        child.kill()
        child.join()


def describe_machine():
    processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    installed = {package.name.lower(): package.version for package in importlib.metadata.distributions()}
    versions = [
        f"{name} {installed[name]}"
        for name in ("pennylane", "torch", "numba", "jax", "tensorcircuit-ng")
        if name in installed
    ]
    return {"processor": processor[1] if processor else "unknown", "versions": ", ".join(versions)}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("out", type=Path)
    parser.add_argument("--qubits", type=int, nargs="+", default=[2, 4, 9, 14])
    parser.add_argument("--batches", type=int, nargs="+", default=[1, 16, 64, 512, 4096])
    parser.add_argument("--simulators", nargs="+", choices=SIMULATORS, default=list(SIMULATORS))
    parser.add_argument("--seconds", type=float, default=30, help="CPU seconds a cell, compilation included")
    parser.add_argument("--mebibytes", type=int, default=2048, help="memory a cell")
    options = parser.parse_args()

    if "CircuitLayer" in options.simulators:
        for qubits in (2, 9):  # fills the disk cache of both kernels
            run_capped(("CircuitLayer", qubits, 1, 1), 600, 4096)
    setting = {"cap_s": options.seconds, "cap_mib": options.mebibytes, **describe_machine()}
    columns = ["simulator", "qubits", "layers", "batch", "status"]
    columns += ["step_ms", "first_step_s", "peak_mib", "gradient_norm", *setting]
    with options.out.open("w", newline="", buffering=1) as file:
        writer = csv.DictWriter(file, columns, lineterminator="\n")
        writer.writeheader()
        stopped = []
        for simulator, qubits, batch in itertools.product(
            options.simulators, sorted(options.qubits), sorted(options.batches)
        ):
            cell = simulator, qubits, 2 if qubits <= 4 else 3, batch
            if any(name == simulator and n <= qubits and size <= batch for name, n, _, size in stopped):
                result = {"status": "skipped"}  # a smaller cell already hit a cap
            else:
                result = run_capped(cell, options.seconds * (2 if simulator in JAX else 1), options.mebibytes)
                stopped += [] if result["status"] == "ok" else [cell]
            writer.writerow(dict(zip(columns, cell, strict=False)) | result | setting)
            print(*cell, result["status"], result.get("step_ms", ""), flush=True)


if __name__ == "__main__":
    main()
