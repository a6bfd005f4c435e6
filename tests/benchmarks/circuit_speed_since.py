"""Time CircuitLayer's training step as it is now and at an earlier commit, taking turns. Linux only.

python tests/benchmarks/circuit_speed_since.py 9ee03aa
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd

SCRIPT = Path(__file__).with_name("circuit_speed.py")
ROOT = Path(__file__).parents[2]
CELLS = ["--qubits", "4", "9", "14", "--batches", "1", "64", "512", "--simulators", "CircuitLayer"]


def step_times(source, out):
    environment = os.environ | {"PYTHONPATH": str(source)}
    subprocess.run(
        [sys.executable, SCRIPT, out, *CELLS], env=environment, check=True, stdout=subprocess.DEVNULL
    )
    return pd.read_csv(out).set_index(["qubits", "batch"]).step_ms


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("commit")
    parser.add_argument("--rounds", type=int, default=2)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        subprocess.run(
            ["git", "archive", "-o", folder / "then.tar", options.commit, "src"], cwd=ROOT, check=True
        )
        subprocess.run(["tar", "-xf", "then.tar"], cwd=folder, check=True)
        sources = {"then_ms": folder / "src", "now_ms": ROOT / "src"}
        rounds = [
            pd.DataFrame({when: step_times(source, folder / "times.csv") for when, source in sources.items()})
            for _ in range(options.rounds)
        ]
    best = pd.concat(rounds).groupby(["qubits", "batch"]).min()
    print(best.assign(speed_up=(best.then_ms / best.now_ms).round(1)))


if __name__ == "__main__":
    main()
