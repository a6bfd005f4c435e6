import zipfile
from dataclasses import replace

import numpy as np
import pytest

from qfusion.runs import DamagedRecordError, Record, load_results, planned_records


def test_missing_runs_show_as_missing_and_trials_never_join(write_record):
    write_record(seed=1, model="twin")
    write_record(seed=0, rate=0.1)
    runs = planned_records("toy")
    assert len(runs) == 7
    assert [(run["seed"], run["model"]) for run, record in runs if record] == [(1, "twin")]


@pytest.mark.parametrize("trial", ["rate: float = 0.1", "rate = 0.1", "rate: float =", "new: int = 1"])
def test_a_trial_in_the_first_cell_moves_neither_the_plan_nor_a_record(study, write_record, trial):
    write_record(without=["rate"])
    notebook = study / "notebooks/toy.py"
    notebook.write_text(notebook.read_text().replace("rate: float = 0.5", trial))
    parameters, record = planned_records("toy")[0]
    assert parameters == record.parameters and parameters["rate"] == 0.5


def test_a_new_parameter_orphans_no_record(write_record):
    write_record(without=["rate"])
    assert planned_records("toy")[0].record.parameters["rate"] == 0.5


@pytest.mark.parametrize("later", [[], ["rate"]])
def test_one_run_recorded_twice_counts_once_as_the_later(write_record, later):
    write_record(without={"rate"} - set(later), scores={"accuracy": 0.1})
    write_record(without=later, scores={"accuracy": 0.9}, finished="2026-02-01T00:00:00+00:00")
    assert load_results("toy")["accuracy"].tolist() == [0.9]


def test_no_column_hides_another(write_record):
    write_record(model="twin", scores={"rate": 0.9}, details={"seconds": 2})
    row = load_results("toy").iloc[0]
    assert (row.run_model, row.model) == ("twin", "net")
    assert (row.rate, row.score_rate, row.seconds, row.detail_seconds) == (0.5, 0.9, 60, 2)


def test_a_truncated_record_is_left_out_with_a_warning(write_record):
    write_record(seed=0)
    path = write_record(seed=1)
    whole = path.read_bytes()
    for length in (0, len(whole) // 2, len(whole) - 1):
        path.write_bytes(whole[:length])
        with pytest.warns(UserWarning, match=f"{path.name} is damaged"):
            assert load_results("toy")["seed"].tolist() == [0]


def test_one_wrong_bit_anywhere_is_damage_or_harmless(tmp_path):
    Record(tmp_path / "whole.npz", "toy", {"seed": 0}, [], {"curve": np.arange(3)}, {}, {}).write()
    whole, damaged = (tmp_path / "whole.npz").read_bytes(), 0
    for place in range(len(whole)):
        for bit in (1, 128):
            path = tmp_path / f"{place}-{bit}.npz"
            path.write_bytes(whole[:place] + bytes([whole[place] ^ bit]) + whole[place + 1 :])
            try:
                assert Record.read(path).arrays["curve"].tolist() == [0, 1, 2]
            except DamagedRecordError:
                damaged += 1
    assert damaged > len(whole)


def test_a_draft_counts_nowhere_even_among_the_records(study, write_record):
    record = Record.read(write_record())
    record.path.unlink()
    draft = replace(record, provenance=record.provenance | {"draft": "a cell ran twice"})
    for folder in ("toy", "toy/drafts"):
        replace(draft, path=study / "book/results" / folder / "draft.npz").write()
    assert not any(run.record for run in planned_records("toy"))
    with pytest.raises(FileNotFoundError, match="It has drafts"):
        load_results("toy")
    assert load_results("toy", "book/results", drafts=True)["draft"].tolist() == [1]


def test_a_newer_format_is_an_error_so_that_no_sweep_overwrites_it(write_record):
    with zipfile.ZipFile(write_record(), "w") as archive:
        archive.writestr("record.json", '{"format": 2}')
    with pytest.raises(ValueError, match="has format 2"):
        load_results("toy")


def test_a_folder_with_no_records_and_a_wrong_name_are_named(study):
    with pytest.raises(FileNotFoundError, match=r"no records of toy in .*elsewhere"):
        load_results("toy", "elsewhere")
    with pytest.raises(ValueError, match="Choose from: lesson, toy"):
        load_results("tyo")
