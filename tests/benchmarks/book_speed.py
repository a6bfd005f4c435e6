"""Time the book's build in CPU seconds, as it is now and at an earlier commit. Linux only.

python tests/benchmarks/book_speed.py 9ee03aa

Each build runs in a copy of its commit, on one core, after the circuits' kernel has been compiled.
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[2]
BUILD = "from qfusion.cli import main; main()"
COMPILE_KERNEL = """
import pennylane as qml, torch, qfusion
from qfusion.circuits import with_noise

@qml.qnode(qml.device("default.qubit", wires=4))
def circuit(inputs, weights):
    qml.AngleEmbedding(inputs, range(4))
    qml.BasicEntanglerLayers(weights, range(4))
    return qml.expval(qml.Z(0))

layer = qfusion.CircuitLayer(circuit, {"weights": (1, 4)})
batches = [torch.rand(1, 4), torch.rand(64, 4)]
for inputs in [*batches, *(batch.double() for batch in batches)]:
    layer(inputs).sum().backward()
    with torch.no_grad():
        layer.state(inputs), with_noise(layer, depolarising=0.01)(inputs)
"""


def copy_of(commit, folder):
    folder.mkdir()
    archive = subprocess.run(["git", "archive", commit], cwd=ROOT, check=True, capture_output=True).stdout
    subprocess.run(["tar", "-x"], input=archive, cwd=folder, check=True)
    cpu_seconds(folder, COMPILE_KERNEL)
    return folder


def cpu_seconds(study, code, *arguments):
    environment = os.environ | {"PYTHONPATH": str(study / "src")}
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([sys.executable, "-c", code, *arguments], cwd=study, env=environment, check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("commit")
    parser.add_argument("--edit", nargs="+", default=["book/papers/multicircuit-fusion.md"], metavar="PAGE")
    options = parser.parse_args()
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    with tempfile.TemporaryDirectory() as scratch:
        now, then = copy_of("HEAD", Path(scratch, "now")), copy_of(options.commit, Path(scratch, "then"))
        seconds = {"clean build": cpu_seconds(now, BUILD, "book")}
        for page in options.edit:
            with (now / page).open("a", encoding="utf-8") as file:
                file.write("\nOne more sentence.\n")
            seconds[f"after editing {page}"] = cpu_seconds(now, BUILD, "book")
        earlier = cpu_seconds(then, BUILD, "book")
    print(f"clean build at {options.commit}: {earlier:.0f} s")
    for name, took in seconds.items():
        print(f"{name}: {took:.0f} s, or {took / earlier:.0%} of that")


if __name__ == "__main__":
    main()
