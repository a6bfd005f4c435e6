from dataclasses import replace

import numpy as np

from qfusion.report.reruns import differences
from qfusion.runs import Evaluation, Record, planned_records


def rewrite(path, folder, predictions, data="md5:a"):
    record = Record.read(path)
    arrays = {"labels": np.array([0, 1, 1]), "predictions": np.array(predictions)}
    evaluation = Evaluation("net", "clean", None, {}, {}, arrays)
    provenance = record.provenance | {"data": [data]}
    replace(record, path=folder / "toy" / path.name, evaluations=[evaluation], provenance=provenance).write()


def test_a_rerun_is_set_beside_the_books_records_and_takes_their_place(study, write_record, monkeypatch):
    ours = [write_record(seed=seed) for seed in range(3)] + [write_record(model="twin", seed=2)]
    for path in ours:
        rewrite(path, study / "book/results", [0, 1, 1])
    rewrite(ours[0], study / "mine", [0, 1, 1])
    rewrite(ours[1], study / "mine", [1, 0, 1])
    rewrite(ours[2], study / "mine", [0, 1, 1], data="md5:b")

    found = differences(study, study / "mine")["toy"]
    assert [(d.is_comparable, d.is_identical, d.predictions_changed) for d in found] == [
        (True, True, 0),
        (True, False, 2),
        (False, False, 0),
    ]

    def folders():
        return [run.record.path.parts[-3] for run in planned_records("toy") if run.record]

    assert folders() == ["results"] * 4
    monkeypatch.setenv("QFUSION_RERUN", str(study / "mine"))
    assert folders() == ["mine", "mine", "mine", "results"]
    assert differences(study, study / "mine")["toy"][1].predictions_changed == 2
