"""`qfusion verify` on copies of the real study, changed as a study may come to be."""

import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from qfusion.runs import Record, planned_records

ROOT = Path(__file__).parents[2]
ONE_RUN = ("multicircuit_fusion", "--seeds", "0", "-p", "model", "hybrid", "-p", "augment", "false")


@pytest.fixture
def study(tmp_path):
    for part in ("notebooks", "book/results/multicircuit_fusion"):
        shutil.copytree(ROOT / part, tmp_path / part)
    return tmp_path


@pytest.fixture
def record(study):
    return planned_records("multicircuit_fusion", study=study)[0].record


def verify(study, *arguments, **variables):
    command = [sys.executable, "-c", "from qfusion.cli import main; main()", "verify", *arguments]
    done = subprocess.run(command, cwd=study, env=os.environ | variables, capture_output=True, text=True)
    return done.returncode, done.stdout + done.stderr


@pytest.mark.parametrize(
    ("file", "old", "new", "symptom"),
    [
        ("circuits/multicircuit.py", "qml.RX(", "qml.RZ(", "first loss moved"),
        ("models/training.py", "optimiser, protocol.learning_rate", "optimiser, 0.0021", "moved by"),
    ],
    ids=["gate", "learning rate"],
)
def test_changed_code_fails(need_data, study, file, old, new, symptom):
    need_data("medmnist/breastmnist.npz")
    source = shutil.copytree(ROOT / "src/qfusion", study / "changed/qfusion") / file
    source.write_text(source.read_text(encoding="utf-8").replace(old, new), encoding="utf-8")
    code, output = verify(study, *ONE_RUN, PYTHONPATH=str(study / "changed"))
    assert code == 1
    assert "today's code trains differently" in output and symptom in output


def test_absent_data_is_no_failure_unless_strict(study):
    code, output = verify(study, *ONE_RUN, "--strict", QFUSION_DATA=str(study / "empty"))
    assert code == 1
    assert "Partly verified: no check failed" in output
    assert f"save it as {study / 'empty/medmnist/breastmnist.npz'}" in output
    assert not (study / "empty").exists()


def test_another_variant_of_the_data_is_named(need_data, study, record):
    need_data("medmnist/breastmnist.npz")
    # The fingerprint of other data would differ too.
    provenance = record.provenance | {"data": ["md5:other"]}
    replace(record, provenance=provenance, fingerprints={"hybrid": {"loss": [9.0]}}).write()
    code, output = verify(study, *ONE_RUN)
    assert code == 0
    assert "another variant" in output and "Partly verified" in output


def test_every_fault_of_the_records_is_named(study):
    runs = planned_records("multicircuit_fusion", study=study)
    missing, truncated, flipped, flattered, stray = (run.record for run in runs[:5])
    missing.path.unlink()
    truncated.path.write_bytes(truncated.path.read_bytes()[:-40])
    contents = bytearray(flipped.path.read_bytes())
    contents[contents.index(b".npy") + 30] ^= 1
    flipped.path.write_bytes(contents)
    flattered.evaluations[0].scores["accuracy"] += 1 / 156
    flattered.write()
    replace(stray, path=stray.path.with_name("stray.npz"), parameters=stray.parameters | {"seed": 99}).write()
    assert Record.read(flipped.path).evaluations  # Only reading its arrays shows the damage.
    (study / "notebooks/multicircuit_fusion.py").write_text(
        (study / "notebooks/multicircuit_fusion.py").read_text("utf-8").replace('"fingerprint"', '"other"'),
        "utf-8",
    )

    code, output = verify(study, "multicircuit_fusion", "--seeds", "0")
    assert code == 1
    for symptom in (
        f"{missing.path.stem} is missing",
        f"{truncated.path.name} is damaged",
        f"{flipped.path.name} is damaged",
        f"{flattered.path.name}, twin, best: accuracy is stored as",
        "stray.npz",
        "no cell tagged `fingerprint`",
    ):
        assert symptom in output
