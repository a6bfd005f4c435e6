"""The real notebooks, through papermill, for an epoch or two."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import qfusion
from qfusion.runs import load_records

ROOT = Path(__file__).parents[2]


def papermill(notebook, folder, study=ROOT, **parameters):
    options = [word for name, value in parameters.items() for word in ("-p", name, str(value))]
    command = [
        sys.executable,
        "-m",
        "papermill",
        f"notebooks/{notebook}.py",
        str(folder / "out.ipynb"),
        *options,
    ]
    environment = {**os.environ, "QFUSION_RESULTS": str(folder)}
    return subprocess.run(command, cwd=study, env=environment, capture_output=True, text=True)


def test_multicircuit_fusion_takes_colour_images_of_five_classes(need_data, tmp_path):
    need_data("medmnist/retinamnist.npz")
    # On all the training images, the plain baselines would take twice as long as the rest of the notebook.
    notebook = shutil.copytree(ROOT / "notebooks", tmp_path / "study/notebooks") / "multicircuit_fusion.py"
    text, call = notebook.read_text(encoding="utf-8"), "baseline_probabilities(reference."
    assert call in text
    notebook.write_text(text.replace(call, f"{call}at_most(120)."), encoding="utf-8")
    options = {"dataset": "retinamnist", "epochs": 1, "augment": "true"}
    done = papermill("multicircuit_fusion", tmp_path, study=tmp_path / "study", **options)
    assert done.returncode == 0, done.stderr
    (record,) = load_records("multicircuit_fusion", tmp_path)
    assert record.parameters["augment"] is True
    for model, condition in (("hybrid", "best"), ("hybrid", "noise_high"), ("svm", "best")):
        tested = record.evaluation(model, condition=condition)
        assert tested.probabilities.shape == (400, 5)
        assert tested.scores["accuracy"] == np.mean(tested.probabilities.argmax(axis=1) == tested.labels)


def test_multiview_benchmarks_tests_every_row_and_learns(tmp_path):
    done = papermill("multiview_benchmarks", tmp_path, dataset="wine", epochs=60, model="mlp+concat_cq")
    assert done.returncode == 0, done.stderr
    results = qfusion.load_results("multiview_benchmarks", tmp_path)
    assert results.groupby("model")["accuracy"].mean().gt(0.9).to_dict() == {"concat_cq": True, "mlp": True}
    (record,) = load_records("multiview_benchmarks", tmp_path)
    tested = np.concatenate([record.evaluation("mlp", fold=fold).cases for fold in range(3)])
    assert sorted(tested) == list(range(178))


@pytest.mark.parametrize(
    ("parameters", "hint"), [({"modle": "twin"}, "learning_rate"), ({"model": "twn"}, "no_circuit")]
)
def test_a_mistyped_parameter_fails_and_names_the_valid_ones(tmp_path, parameters, hint):
    done = papermill("multicircuit_fusion", tmp_path, **parameters)
    assert done.returncode != 0
    assert hint in done.stderr.rpartition("ValueError:")[2]
    assert not list(tmp_path.rglob("*.npz"))
