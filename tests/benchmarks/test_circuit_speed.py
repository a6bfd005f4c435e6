"""The benchmark's machinery. Nothing here is timed."""

import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

SCRIPT = Path(__file__).with_name("circuit_speed.py")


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
