"""`qfusion verify` on copies of the real study, changed as a study may come to be."""

import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from qfusion.runs import Record, planned_records
from qfusion.runs.parameters import run_name

ROOT = Path(__file__).parents[2]
ONE_RUN = ("multicircuit_fusion", "--seeds", "0", "-p", "model", "hybrid", "-p", "augment", "true")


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


def verify_changed(study, file, old, new, *arguments):
    """Verify with one text replaced, in a copy of the library or of a notebook."""
    library = shutil.copytree(ROOT / "src/qfusion", study / "changed/qfusion")
    source = (study if file.startswith("notebooks/") else library) / file
    text = source.read_text(encoding="utf-8")
    assert old in text
    source.write_text(text.replace(old, new), encoding="utf-8")
    return verify(study, *arguments, PYTHONPATH=str(library.parent))


@pytest.mark.parametrize(
    ("file", "old", "new", "symptom"),
    [
        ("papers/multicircuit_fusion/circuits.py", "qml.RX(", "qml.RZ(", "first loss moved"),
        ("models/training.py", "optimiser, protocol.learning_rate", "optimiser, 0.0021", "moved by"),
    ],
    ids=["gate", "learning rate"],
)
def test_changed_code_fails(need_data, study, file, old, new, symptom):
    need_data("medmnist/breastmnist.npz")
    code, output = verify_changed(study, file, old, new, *ONE_RUN)
    assert code == 1
    assert "today's code trains differently" in output and symptom in output


def test_a_gpus_record_is_replayed_on_the_cpu_where_there_is_no_gpu(need_data, study, monkeypatch):
    need_data("medmnist/breastmnist.npz")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    follow_up = ("multicircuit_fusion", "--strict", "--follow-up", "planted_in_folds")
    one_run = (*follow_up, "--seeds", "0", "-p", "model", "planted_30_hybrid")
    code, output = verify(study, *one_run)
    assert code == 0 and "The first steps of 1 run were replayed" in output
    code, output = verify_changed(study, "models/planting.py", ") * spread", ") * 9 * spread", *one_run)
    assert code == 1 and "on this CPU in place of the record's GPU" in output


SPOT_CHECKED = {
    "multicircuit_fusion": ("medmnist/breastmnist.npz", "--seeds 15 -p model hybrid -p augment true"),
    "multiview_synthetic": (None, "--seeds 0 -p dataset all"),
    "multiview_benchmarks": (None, "--seeds 0 -p experiment matched -p dataset wdbc"),
    "multiview_native": ("cub/*.mat", "--seeds 1 -p experiment attention -p dataset cub"),
    "adaptive_fusion": ("bus_uclm", "--seeds 7 -p dataset bus_uclm -p folds 1"),
    "graph_selection": ("fetal_planes", "--seeds 0 -p split official"),
}
SYNTHETIC = "papers/multiview_fusion/synthetic.py"
DIM_TEST_ROWS = (
    "data/splits.py",
    "cases.take(test)))",
    "Cases(0.9 * cases.x, cases.y, cases.ids).take(test)))",
)
SHARPER_PROBABILITIES = ("models/training.py", ".softmax(dim=1", ".mul(1.5).softmax(dim=1")
LAST_WEIGHTS = ("models/training.py", "best.load_state_dict(best_weights)", "pass")
ROLLED = "Cases(cases.x, np.roll(cases.y, 1), cases.ids, cases.groups).take(test)))"
SCANS = "Fold(*(self.cases.take(parts == part) for part in (TRAINING, VALIDATION, TEST)))"
MEDMNIST = "return ImageSet(training, validation, test,"


def changed_test_scans(x="test.x", y="test.y"):
    changed = f"(lambda a, b, test: Fold(a, b, Cases({x}, {y}, test.ids, test.groups)))(*{SCANS})"
    return "data/scans.py", SCANS, changed


def changed_test_images(x="test.x", y="test.y"):
    return "data/medmnist.py", MEDMNIST, MEDMNIST.replace("test,", f"Cases({x}, {y}, test.ids),")


MIRRORED, SHIFTED = "test.x[..., ::-1].copy()", "np.roll(test.y, 1)"
# None of these moves a fingerprint or a checksum.
MUTATIONS = {
    ("multiview_synthetic", "targets"): (SYNTHETIC, "NOISE = 0.1", "NOISE = 0.5"),
    ("multiview_synthetic", "data"): (SYNTHETIC, "REFERENCE_POINTS = 6000", "REFERENCE_POINTS = 5000"),
    ("multiview_synthetic", "scoring"): (SYNTHETIC, "mean(axis=0) + NOISE**2", "mean(axis=0)"),
    ("multiview_benchmarks", "data"): DIM_TEST_ROWS,
    ("multiview_benchmarks", "targets"): ("data/splits.py", "cases.take(test)))", ROLLED),
    ("multiview_benchmarks", "scoring"): SHARPER_PROBABILITIES,
    ("multiview_native", "data"): ("papers/multiview_fusion/native_views.py", "0, level *", "0, 2 * level *"),
    ("multiview_native", "targets"): ("data/splits.py", "cases.take(test)))", ROLLED),
    ("multiview_native", "scoring"): LAST_WEIGHTS,
    ("adaptive_fusion", "data"): changed_test_scans(x=MIRRORED),
    ("adaptive_fusion", "targets"): changed_test_scans(y=SHIFTED),
    ("adaptive_fusion", "scoring"): SHARPER_PROBABILITIES,
    ("multicircuit_fusion", "data"): changed_test_images(x=MIRRORED),
    ("multicircuit_fusion", "targets"): changed_test_images(y=SHIFTED),
    ("multicircuit_fusion", "scoring"): LAST_WEIGHTS,
    ("graph_selection", "data"): changed_test_scans(x=MIRRORED),
    ("graph_selection", "targets"): changed_test_scans(y=SHIFTED),
    ("graph_selection", "scoring"): SHARPER_PROBABILITIES,
}
QUICK = [("multiview_synthetic", "targets")]


@pytest.mark.parametrize(
    ("notebook", "kind"),
    [pytest.param(*key, marks=() if key in QUICK else pytest.mark.slow) for key in MUTATIONS],
)
def test_a_changed_experiment_fails(need_data, study, notebook, kind):
    data, one_run = SPOT_CHECKED[notebook]
    if data:
        need_data(data)
    shutil.copytree(ROOT / "book/results" / notebook, study / "book/results" / notebook, dirs_exist_ok=True)
    code, output = verify_changed(study, *MUTATIONS[notebook, kind], notebook, *one_run.split())
    print(output)
    assert code == 1
    assert "Today's code gives other results" in output and "trains differently" not in output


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
        f"{run_name(missing.parameters)} is missing",
        f"{truncated.path.name} is damaged",
        f"{flipped.path.name} is damaged",
        f"{flattered.path.name}, twin, best: accuracy is stored as",
        "stray.npz",
        "no cell tagged `fingerprint`",
    ):
        assert symptom in output
