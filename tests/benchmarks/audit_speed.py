"""Seconds of audits, as ratios to another installation of qfusion and to default.qubit.

    python tests/benchmarks/audit_speed.py OTHER_PYTHON [NAME ...]

OTHER_PYTHON is the interpreter of an environment with an earlier release. The names are those of `JOBS`, and
`rows`. Each job runs in a new process, so its time includes the imports. Run it twice if either kernel has
not been compiled yet. Wall times need an idle machine.
"""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import load_breast_cancer, load_digits, make_classification

COMMAND = "import qfusion.cli; qfusion.cli.main()"
TRANSFER = """
import numpy as np, pennylane as qml, qfusion, torch
from torch import nn

@qml.qnode(qml.device("default.qubit", wires=4))
def circuit(inputs, weights):
    qml.AngleEmbedding(inputs, range(4))
    qml.BasicEntanglerLayers(weights, range(4))
    return [qml.expval(qml.Z(wire)) for wire in range(4)]

blocks = [part for width in (1, 64, 64) for part in (nn.Conv2d(width, 64, 3), nn.ReLU())]
backbone = nn.Sequential(*blocks, nn.AdaptiveAvgPool2d(1), nn.Flatten()).requires_grad_(False).eval()

def make_model():
    layer = qml.qnn.TorchLayer(circuit, {"weights": (2, 4)})
    return nn.Sequential(backbone, nn.Linear(64, 4), layer, nn.Linear(4, 2))

y = np.arange(200) % 2
X = np.random.default_rng(0).normal(y[:, None, None, None], size=(200, 1, 28, 28)).astype("float32")
qfusion.audit(make_model, X, y, seeds=[0], folds=2, epochs=10, controls=[], progress=False)
"""


def wdbc(folder):
    load_breast_cancer(as_frame=True).frame.to_csv(folder / "wdbc.csv", index=False)
    return [COMMAND, "audit", folder / "wdbc.csv", "--target", "target"]


def large_table(folder):
    X, y = make_classification(50_000, 30, n_informative=10, flip_y=0.1, random_state=0)
    pd.DataFrame(X).add_prefix("x").assign(y=y).to_csv(folder / "large.csv", index=False)
    return [COMMAND, "audit", folder / "large.csv", "--target", "y", "--seeds", "0", "--epochs", "6"]


def images(folder):
    digits, arrays = load_digits(), {}
    pixels = np.kron(digits.images, np.ones((3, 3))).astype("uint8") * 15
    for part, rows in {"train": slice(600), "val": slice(600, 750), "test": slice(750, 1050)}.items():
        arrays |= {f"{part}_images": pixels[rows], f"{part}_labels": digits.target[rows]}
    np.savez(folder / "digits.npz", **arrays)
    return [COMMAND, "audit", folder / "digits.npz", "--seeds", "0", "--epochs", "15"]


JOBS = {"wdbc": wdbc, "large_table": large_table, "images": images, "frozen_backbone": lambda _: [TRANSFER]}


def seconds(python, job):
    """On the clock, and of CPU over all its processes."""
    with tempfile.TemporaryDirectory() as folder:
        before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
        subprocess.run([python, "-c", *job(Path(folder))], cwd=folder, check=True, capture_output=True)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.perf_counter() - start, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def row_by_row(depth):
    """Seconds for each row of a training step: on default.qubit, and in the audit."""
    import pennylane as qml
    import torch
    from torch import nn

    import qfusion

    @qml.qnode(qml.device("default.qubit", wires=4))
    def circuit(features, angles):
        for wire in range(4):
            qml.Hadamard(wire)
            qml.RY(features[wire], wire)
        for layer in angles:
            for wire in (0, 2, 1):
                qml.CNOT([wire, wire + 1])
            for wire in range(4):
                qml.RY(layer[wire], wire)
        return tuple(qml.expval(qml.Z(wire)) for wire in range(4))

    class Dressed(nn.Module):
        def __init__(self):
            super().__init__()
            self.down, self.up = nn.Linear(8, 4), nn.Linear(4, 2)
            self.angles = nn.Parameter(0.01 * torch.randn(depth, 4))

        def forward(self, x):
            rows = [torch.hstack(circuit(row, self.angles)) for row in self.down(x).tanh()]
            return self.up(torch.stack(rows).float())

    X, y, seconds = torch.randn(64, 8), torch.arange(64) % 2, []

    def time_steps(model, steps):
        for _ in range(2):
            model(X[:2])
        start = time.process_time()
        for _ in range(steps):
            nn.functional.cross_entropy(model(X[:32]), y[:32]).backward()
        seconds.append((time.process_time() - start) / steps / 32)

    time_steps(Dressed(), 3)
    options = {"seeds": [0], "folds": 2, "learning_rates": [0.1], "controls": [], "progress": False}
    qfusion.audit(Dressed, X, y, train=lambda model, *_: time_steps(model, 30), **options)
    return seconds[:2]  # the hybrid is the first arm


if __name__ == "__main__":
    other, *names = sys.argv[1:]
    for name in names or [*JOBS, "rows"]:
        if name == "rows":
            for depth in (2, 6):
                slow, fast = row_by_row(depth)
                print(
                    f"rows, {depth} layers: {1e6 * slow:.0f} µs against {1e6 * fast:.0f}, {slow / fast:.0f}×"
                )
        else:
            for kind, before, now in zip(
                ("wall", "CPU"), seconds(other, JOBS[name]), seconds(sys.executable, JOBS[name]), strict=True
            ):
                print(f"{name}, {kind}: {before:.0f} s before and {now:.0f} now, {now / before:.1f}× as long")
