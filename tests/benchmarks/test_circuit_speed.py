"""The benchmark's machinery, and what the book says about its committed results. Nothing here is timed."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

SCRIPT = Path(__file__).with_name("circuit_speed.py")
RESULTS = Path(__file__).parents[2] / "book" / "benchmarks" / "circuit_speed.csv"


def committed(column):
    return pd.read_csv(RESULTS).pivot(index=["qubits", "batch"], columns="simulator", values=column)


def test_all_simulators_computed_the_same_gradients():
    norms = committed("gradient_norm").drop(columns="empty layer")
    assert norms["CircuitLayer"].notna().all()
    np.testing.assert_allclose(norms.min(axis=1), norms.max(axis=1), rtol=1e-3)


@pytest.mark.parametrize(
    ("shape", "peer", "target"),
    [((4, 16), "default.qubit", 50), ((9, 64), "default.qubit", 25), ((9, 64), "jax.jit", 3)],
)
def test_the_committed_results_meet_the_targets(shape, peer, target):
    times = committed("step_ms").loc[shape]
    assert times[peer] / times["CircuitLayer"] >= target


@pytest.mark.skipif(sys.platform != "linux", reason="the benchmark runs on Linux")
def test_a_cell_over_its_cap_is_stopped_and_larger_ones_are_skipped(tmp_path):
    options = [
        "--simulators",
        "default.qubit",
        "--qubits",
        "2",
        "18",
        "19",
        "--batches",
        "16",
        "--mebibytes",
        "200",
    ]
    subprocess.run([sys.executable, SCRIPT, tmp_path / "speed.csv", *options], check=True)
    assert pd.read_csv(tmp_path / "speed.csv").status.tolist() == ["ok", "memory", "skipped"]
