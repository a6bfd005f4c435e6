"""Saving and resuming."""

import json
import zipfile
from pathlib import Path

import pandas as pd
import pytest
from sklearn.preprocessing import StandardScaler

from qfusion.auditing.fitting import Trial


def untrained(model, training, validation, learning_rate):
    pass


def test_an_interrupted_audit_resumes_and_never_mixes(parallel, moons, quick_audit, tmp_path, monkeypatch):
    X, y = moons
    fit, fits = Trial.fit, []

    def interrupted(*arguments):
        fits.append(None)
        if len(fits) == 5:
            raise KeyboardInterrupt
        return fit(*arguments)

    whole = quick_audit(parallel, X, y, seeds=[1])
    monkeypatch.setattr(Trial, "fit", interrupted)
    with pytest.raises(KeyboardInterrupt):
        quick_audit(parallel, X, y, seeds=[1], out=tmp_path)
    min((tmp_path / "fits").iterdir()).write_bytes(b"damaged")
    resumed = quick_audit(parallel, X, y, seeds=[1], out=tmp_path)
    assert len(fits) == 5 + 2 + 1
    pd.testing.assert_frame_equal(resumed.predictions(), whole.predictions())

    for arguments, options, difference in [
        ((parallel, X, 1 - y), {}, "the data"),
        ((lambda: parallel(share=0.9), X, y), {}, "the model"),
        ((parallel, X, y), {"epochs": 7}, "epochs"),
        ((parallel, X, y), {"preprocess": StandardScaler()}, "the preprocessing"),
        ((parallel, X, y), {"train": untrained}, "the training function"),
    ]:
        with pytest.raises(ValueError, match=f"differs from this one in: {difference}"):
            quick_audit(*arguments, out=tmp_path, **options)


def test_a_training_function_that_changed_unseen_is_caught(parallel, moons, quick_audit, tmp_path):
    config = {"bias": 0.0}

    def train(model, training, validation, learning_rate):
        model.classical.bias.data[0] = config["bias"]

    for _ in range(2):
        quick_audit(parallel, *moons, seeds=[0], train=train, out=tmp_path)
    config["bias"] = 1.0
    with pytest.raises(ValueError, match="did not repeat a saved fit"):
        quick_audit(parallel, *moons, seeds=[3], train=train, out=tmp_path)


def test_a_users_own_files_are_not_overwritten(parallel, moons, quick_audit, tmp_path):
    (tmp_path / "predictions.csv").write_text("mine")
    with pytest.raises(ValueError, match=r"already holds predictions\.csv"):
        quick_audit(parallel, *moons, out=tmp_path)
    assert (tmp_path / "predictions.csv").read_text() == "mine"


def test_saving_replaces_only_what_an_audit_wrote(parallel, moons, quick_audit, tmp_path):
    first, second = (quick_audit(parallel, *moons, seeds=[seed], epochs=1) for seed in (0, 1))
    first.save(tmp_path)
    second.save(tmp_path)
    assert set(pd.read_csv(tmp_path / "predictions.csv").seed) == {1}
    (tmp_path / "table.tex").write_text("edited")
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    with pytest.raises(ValueError, match=r"already holds table\.tex"):
        first.save(tmp_path)
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before


@pytest.mark.parametrize("contents", ['{"folds": "2", "met', "[]", '{"name": "mine"}'])
def test_a_damaged_identity_is_named_and_kept(contents, parallel, moons, quick_audit, tmp_path):
    (tmp_path / "identity.json").write_text(contents)
    with pytest.raises(ValueError, match=r"identity\.json is damaged"):
        quick_audit(parallel, *moons, out=tmp_path)
    assert (tmp_path / "identity.json").read_text() == contents


def test_code_may_be_rewritten_if_it_does_the_same(parallel, moons, quick_audit, tmp_path, capsys):
    class Rewritten(parallel):
        def forward(self, rows):
            readouts = self.quantum(rows)
            return readouts + self.classical(rows)

    for model in (parallel, Rewritten):
        quick_audit(model, *moons, seeds=[0], epochs=1, out=tmp_path)
    assert "Resuming: 6 of 6" in capsys.readouterr().out


@pytest.mark.parametrize("version", [1, 2])
def test_an_earlier_folder_is_kept_and_refitted(version, parallel, moons, quick_audit, tmp_path, capsys):
    """The releases that had these formats wrote the archives, from this same model and data."""
    zipfile.ZipFile(Path(__file__).with_name(f"folder_of_format_{version}.zip")).extractall(tmp_path)
    before = {file.relative_to(tmp_path): file.read_bytes() for file in tmp_path.rglob("*.*")}
    assert {Path("report.html"), Path("predictions.csv")} < before.keys()

    refitted = quick_audit(parallel, *moons, out=tmp_path)
    printed = capsys.readouterr().out
    assert "all are refitted" in printed and "Resuming" not in printed
    assert {name: (tmp_path / "earlier-audit" / name).read_bytes() for name in before} == before
    pd.testing.assert_frame_equal(refitted.predictions(), quick_audit(parallel, *moons).predictions())
    assert json.loads((tmp_path / "result.json").read_text())["headline"] == refitted.headline
    quick_audit(parallel, *moons, out=tmp_path)
    assert "Resuming: 12 of 12" in capsys.readouterr().out
