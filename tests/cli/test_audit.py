import json

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from qfusion.cli import app

QUICK = ["--folds", "2", "--epochs", "3", "--qubits", "3", "--json"]


def run(*arguments):
    done = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done


@pytest.fixture
def table(tmp_path, monkeypatch):
    """Two features for three qubits, with gaps, text, a rare class and an identifier that tells the label."""
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    y = np.repeat([0, 1, 2], [60, 56, 4])
    columns = {
        "tag": 1000 * y + np.arange(120),
        "size": np.where(rng.random(120) < 0.1, np.nan, rng.normal(3 * y)),
        "<b>site": rng.choice(["north", "south", ""], 120),
        "patient": np.arange(120) // 2,
        "diagnosis": np.array(["benign", "malignant", "other"])[y],
    }
    pd.DataFrame(columns).to_csv("clinic.csv", index=False)
    return "clinic.csv"


def test_a_table_is_audited_saved_and_resumed(table, tmp_path):
    command = ["audit", table, "--target", "Diagnosis", "--seeds", "0-1", *QUICK]
    first = run(*command)
    result = json.loads(first.stdout)
    assert "reference hybrid" in result["model"] and "reference hybrid" in first.stderr
    assert (result["metric"], result["groups"]) == ("balanced_accuracy", 60)
    assert result["verdict"] != "better" and result["score"] < 0.95
    assert {"frozen", "no_entanglers", "logistic", "held", "shots_100", "noise"} < set(result["comparisons"])
    assert "five training cases" in result["skipped"]["svm"]

    [folder] = tmp_path.glob("clinic-audit-*")
    report = (folder / "report.html").read_text(encoding="utf-8")
    assert "&lt;b&gt;site" in report and "gives the label away" in report
    models = ["--a", "hybrid", "--b", "no_circuit", "--metric", "balanced_accuracy", "--json"]
    again = json.loads(run("compare", folder / "predictions.csv", *models).stdout)
    for field in ("difference", "low", "high"):
        assert again[field] == pytest.approx(result["comparisons"]["no_circuit"][field])

    second = run(*command)
    assert second.stdout == first.stdout
    assert "Resuming: 36 of 36" in second.stderr


def test_describe_trains_and_writes_nothing(table, tmp_path):
    lines = run("audit", table, "--target", "diagnosis", "--describe").stdout.splitlines()
    assert any(line.startswith("size") and "numbers" in line and "missing" in line for line in lines)
    assert [path.name for path in tmp_path.iterdir()] == [table]


def test_describe_shows_the_groups_that_it_found(table):
    frame = pd.read_csv(table).rename(columns={"patient": "chart"})
    frame.assign(chart="K" + frame.chart.astype(str)).to_csv(table, index=False)
    command = ["audit", table, "--target", "diagnosis", "--describe"]
    assert "Cases that share a value of 'chart'" in run(*command).stdout
    assert json.loads(run(*command, "--json").stdout)["groups"] == 60
    assert json.loads(run(*command, "--json", "--group", "none").stdout)["groups"] == 120


def test_a_code_page_is_named_and_never_guessed(table):
    frame = pd.read_csv(table)
    frame["diagnosis"] = frame.diagnosis.map({"benign": "양성", "malignant": "악성", "other": "정상"})
    frame.to_csv(table, index=False, encoding="cp949")
    command = ["audit", table, "--target", "diagnosis", "--describe", "--json"]
    assert set(json.loads(run(*command, "--encoding", "cp949").stdout)["classes"]) == {"양성", "악성", "정상"}
    with pytest.raises(ValueError, match="--encoding"):
        run(*command)


def test_images_are_tested_on_their_own_test_set(tmp_path):
    rng, arrays = np.random.default_rng(0), {}
    for part, size in {"train": 40, "val": 10, "test": 24}.items():
        arrays[f"{part}_labels"] = labels = np.arange(size)[:, None] % 2
        arrays[f"{part}_images"] = (rng.integers(0, 150, (size, 12, 12)) + 100 * labels[..., None]).astype(
            "u1"
        )
    np.savez(tmp_path / "set.npz", **arrays)
    options = ["--seeds", "0", "--control", "baselines", "--out", tmp_path / "out", *QUICK]
    result = json.loads(run("audit", tmp_path / "set.npz", *options).stdout)
    assert (result["design"], result["cases"]) == ("fixed", 24)
    assert result["comparisons"]["logistic"]["score_b"] == 1
