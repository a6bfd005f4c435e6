"""`Run` as a notebook uses it, in an IPython shell that stands in for the kernel."""

import json
import os
import sys
import zipfile

import numpy as np
import pytest
from IPython.core.interactiveshell import InteractiveShell
from sklearn.metrics import log_loss
from threadpoolctl import threadpool_limits
from traitlets.config import Config

from qfusion.runs import Record, load_results, provenance

PARAMETERS = 'seed: int = 0\nmodel: str = "hybrid"\naugment: bool = False\nrate: float = 0.5\nnote = ""'
START = 'from qfusion.runs import Run\nrun = Run("toy", choices={"model": ["hybrid", "twin"]})'


@pytest.fixture
def cells(study, tmp_path, monkeypatch):
    """Call it with cells to save as the toy notebook and run. It returns the value of the last."""
    monkeypatch.setattr(os, "environ", {**os.environ, "IPYTHONDIR": str(tmp_path / "ipython")})
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])
    shell = InteractiveShell(config=Config({"HistoryManager": {"enabled": False}}))

    def run(*sources):
        (study / "notebooks/toy.py").write_text("".join(f"# %%\n{each}\n\n" for each in sources), "utf-8")
        for source in sources:
            result = shell.run_cell(source, store_history=True)
            result.raise_error()
        return result.result

    with threadpool_limits():  # Puts the limits back afterwards.
        yield run


def test_a_record_holds_what_was_added_and_needs_no_qfusion_to_read(cells, study):
    path = cells(
        PARAMETERS,
        START,
        """
import numpy as np, pandas as pd
curve = np.array([3.0, 2.0])
run.add_array("loss/train", curve)
curve[0] = 0
run.add_data("abc")
run.add_data("abc")
run.add_fingerprint("hybrid", {"loss": np.float32([0.5, 0.25])})
for condition in ("clean", "100 shots"):
    run.add_evaluation(
        "hybrid", condition=condition, fold=np.int64(2), scores={"accuracy": np.float32(0.5)},
        details={"epoch": np.int64(7)}, cases=pd.Series(["é", "b"]), labels=[1, 1],
        probabilities=[[0.2, 0.8], [0.9, 0.1]], groups=[4, 4],
    )
run.save()""",
    )
    assert path.startswith("results/toy/hybrid-seed0-")
    record = Record.read(study / path)
    evaluation = record.evaluation("hybrid", condition="100 shots", fold=2)
    assert record.parameters == {"seed": 0, "model": "hybrid", "augment": False, "rate": 0.5, "note": ""}
    assert (evaluation.scores, evaluation.details) == ({"accuracy": 0.5}, {"epoch": 7})
    assert evaluation.cases.tolist() == ["é", "b"]
    assert evaluation.predictions.tolist() == [1, 0]
    assert record.arrays["loss/train"].tolist() == [3, 2]
    assert record.fingerprints == {"hybrid": {"loss": [0.5, 0.25]}}
    assert record.provenance["data"] == ["abc"]
    assert record.provenance["versions"]["numpy"] == np.__version__

    with np.load(study / path, allow_pickle=False) as archive:
        header = json.loads(archive["record.json"])
        assert archive[header["evaluations"][0]["arrays"]["groups"]].tolist() == [4, 4]
    assert str(study.parent) not in json.dumps(header)
    with zipfile.ZipFile(study / path) as archive:
        assert len(archive.namelist()) == 7  # The two evaluations share their five arrays.


HELD_OUT = """
from types import SimpleNamespace
import numpy as np
test = SimpleNamespace(ids=np.array([7, 8, 9]), y=np.array([0, 1, 1]), groups=np.array([1, 1, 2]))
found = np.float16([[0.8, 0.2], [0.3, 0.7], [0.6, 0.4]])
"""


def test_predictions_are_scored_and_kept_with_their_cases(cells, study):
    add = "scores = run.add_predictions('net', test, found, condition='last', fold=1, details={'epoch': 4})"
    scores, path = cells(PARAMETERS, START, HELD_OUT, add, "scores, run.save()")
    kept = Record.read(study / path).evaluation("net", condition="last", fold=1)
    assert kept.scores == scores and scores["accuracy"] == pytest.approx(2 / 3)
    assert scores["log_loss"] == pytest.approx(log_loss([0, 1, 1], [0.2, 0.7, 0.4]), abs=1e-3)
    assert [each.tolist() for each in (kept.cases, kept.labels, kept.groups, kept.predictions)] == [
        [7, 8, 9],
        [0, 1, 1],
        [1, 1, 2],
        [0, 1, 0],
    ]
    assert kept.probabilities.dtype == np.float16 and kept.details == {"epoch": 4}


def test_half_precision_rounds_before_it_scores(cells):
    start = "from qfusion.runs import Run\nrun = Run('toy', half_precision=True)"
    add = "run.add_predictions('net', test, [[0.5, 0.50001], [0.1, 0.9], [0.2, 0.8]], details={'epoch': 4})"
    [row] = cells(PARAMETERS, start, HELD_OUT, add, "run.scores()").to_dict("records")
    # The first case is a tie in 16 bits, which goes to its true class.
    assert (row["model"], row["condition"], row["accuracy"], row["epoch"]) == ("net", "clean", 1, 4)


@pytest.mark.parametrize(
    ("probabilities", "reason"),
    [
        ("found[:2]", "one row for each case"),
        ("found[:, 1]", "a column for each"),
        ("found[:, :1]", "a column for each"),
    ],
)
def test_probabilities_of_the_wrong_shape_are_refused(cells, probabilities, reason):
    with pytest.raises(ValueError, match=reason):
        cells(PARAMETERS, START, HELD_OUT, f"run.add_predictions('net', test, {probabilities})")


def test_an_evaluation_added_again_replaces_the_first(cells):
    add = "run.add_evaluation('hybrid', scores={{'accuracy': {}}})".format
    cells(PARAMETERS, START, add(0.1), add(0.9), "run.save()")
    assert load_results("toy", "results")["accuracy"].tolist() == [0.9]


def test_the_results_folder_can_be_moved_and_is_never_shown(cells, tmp_path):
    os.environ["QFUSION_RESULTS"] = str(tmp_path / "elsewhere")
    path = cells(PARAMETERS, START, "run.save()")
    assert path.startswith("toy/")
    assert (tmp_path / "elsewhere" / path).is_file()


def test_injected_values_are_written_back_as_their_types(cells):
    shown = cells(PARAMETERS, '# Parameters\naugment = "false"\nrate = 1', START, "repr((augment, rate))")
    assert shown == "(False, 1.0)"


@pytest.mark.parametrize(
    ("injected", "reason"),
    [
        ("sede = 3", "no parameter 'sede'. It has: seed, model, augment, rate"),
        ("seed = 1.5", "whole number"),
        ("seed = True", "whole number"),
        ("augment = 'no'", "true or false"),
        ("rate = float('nan')", "finite number"),
        ("model = 'hybird'", "Choose from: hybrid, twin"),
    ],
)
def test_a_bad_parameter_is_refused(cells, injected, reason):
    with pytest.raises(ValueError, match=reason):
        cells(PARAMETERS, f"# Parameters\n{injected}", START)


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ("scores={'accuracy': float('nan')}", "finite"),
        ("scores={}, details={'epoch': 'last'}", "finite number"),
        ("scores={}, probabilities=[[float('inf'), 0]]", "not finite"),
        ("scores={}, labels=[0, 1], predictions=[0]", "one row for each case"),
        ("scores={}, cases=['a', None]", "only numbers or only text"),
        ("scores={}, fold=0.5", "fold must be"),
    ],
)
def test_a_bad_evaluation_is_refused_and_the_earlier_one_kept(cells, arguments, reason):
    cells(PARAMETERS, START, "run.add_evaluation('hybrid', scores={'accuracy': 1})")
    with pytest.raises(ValueError, match=reason):
        cells(f"run.add_evaluation('hybrid', {arguments})")
    cells("run.save()")
    assert load_results("toy", drafts=True)["accuracy"].tolist() == [1]


def test_an_edited_parameter_cannot_mislabel_a_record(cells, capsys):
    for middle in (["seed = 1"], ["seed = 1", "run.add_array('a', seed)", "seed = 0"]):
        assert "/drafts/" in cells(PARAMETERS, START, *middle, "run.save()")
        assert "seed changed after Run" in capsys.readouterr().err
    assert "toy/hybrid-seed1" in cells(PARAMETERS.replace("int = 0", "int = 1"), START, "run.save()")


def test_a_sweep_stops_at_an_edited_parameter(cells):
    os.environ["QFUSION_NOTEBOOK"] = "toy"
    with pytest.raises(ValueError, match="seed changed after Run"):
        cells(PARAMETERS, START, "seed = 1", "run.add_data('abc')")


def test_an_empty_run_replaces_no_finished_record(cells, capsys):
    cells(PARAMETERS, START, "run.add_evaluation('hybrid', scores={'accuracy': 1})", "run.save()")
    assert "/drafts/" in cells(PARAMETERS, START, "run.save()")
    assert "has no evaluation" in capsys.readouterr().err
    assert load_results("toy", "results")["accuracy"].tolist() == [1]


def test_a_folder_that_cannot_be_written_fails_before_the_training(cells, tmp_path):
    (tmp_path / "file").touch()
    os.environ["QFUSION_RESULTS"] = str(tmp_path / "file/records")
    with pytest.raises(NotADirectoryError):
        cells(PARAMETERS, START)


def test_only_a_sweep_writes_the_books_records(cells, study):
    os.environ["QFUSION_RESULTS"] = str(study / "book/results")
    with pytest.raises(ValueError, match="Only `qfusion run`"):
        cells(PARAMETERS, START)


def test_only_the_parameters_cell_as_last_run_declares_parameters(cells):
    parameters = cells(
        PARAMETERS + "\nold: int = 1", START, "best: float = 0.0", PARAMETERS, START, "run.parameters"
    )
    assert list(parameters) == ["seed", "model", "augment", "rate", "note"]


def test_a_copied_notebook_cannot_write_the_originals_records(cells):
    os.environ["QFUSION_NOTEBOOK"] = "copy"
    with pytest.raises(ValueError, match=r"Change that to Run\('copy'\)"):
        cells(PARAMETERS, START)


def test_records_leave_the_tree_clean_and_code_does_not(study, write_record, commit, monkeypatch):
    monkeypatch.setattr(provenance, "CHECKOUT", study)
    assert provenance.describe_code(study)["clean"] is None
    write_record(seed=0)
    commit()
    write_record(seed=0, scores={"accuracy": 1})
    write_record(seed=1)
    (study / "sweep.log").touch()
    code = provenance.describe_code(study)
    assert (len(code["commit"]), code["clean"]) == (40, True)

    (study / "notebooks/new.py").touch()
    assert provenance.describe_code(study)["clean"] is False
    (study / "notebooks/new.py").unlink()
    (study / "notebooks/plan.yml").write_text("")
    assert provenance.describe_code(study)["clean"] is False
