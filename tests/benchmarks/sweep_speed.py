"""What a sweep adds to its training, and what a second job gains. Run it on two idle cores, for five minutes.

python tests/benchmarks/sweep_speed.py
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import nbformat

from qfusion.runs import load_records
from qfusion.runs.difference import compare_records

NOTEBOOK = "multicircuit_fusion"
# No early stop, so that every seed does the same work.
RUN = ("-p", "model", "twin", "-p", "augment", "true", "-p", "patience", "80")


def sweep_seconds(folder, jobs):
    command = [sys.executable, "-c", "from qfusion.cli import main; main()", "run", NOTEBOOK, *RUN]
    start = time.perf_counter()
    subprocess.run([*command, "--seeds", f"0-{jobs - 1}", "--jobs", str(jobs), "--out", folder], check=True)
    return time.perf_counter() - start


def run_and_training_seconds(folder):
    """The run's time is from before its kernel starts until that has exited."""
    [path] = Path(folder).glob("executed/*/*.ipynb")
    executed = nbformat.read(path, as_version=4)
    [training] = [cell for cell in executed.cells if "= train(" in cell.source]
    return executed.metadata.papermill.duration, training.metadata.papermill.duration


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as one, tempfile.TemporaryDirectory() as two:
        alone, together = sweep_seconds(one, jobs=1), sweep_seconds(two, jobs=2)
        run, training = run_and_training_seconds(one)
        same = compare_records(*(load_records(NOTEBOOK, folder)[0] for folder in (one, two))).is_identical
    print(f"A run takes {run:.1f} s, {run / training - 1:.1%} more than its {training:.1f} s of training.")
    print(f"Starting and ending the sweep takes {alone - run:.1f} s, once.")
    print(f"Two jobs do {2 * alone / together:.2f} times the work of one.")
    print(f"Seed 0's predictions are {'identical' if same else 'different'} in the two sweeps.")
