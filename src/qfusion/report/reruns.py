"""How two records of one run differ, and a reader's rerun beside the book's records."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from qfusion.runs import Evaluation, Record, planned_records, read_plan
from qfusion.runs.study import RECORDS


@dataclass(frozen=True)
class Difference:
    """Between our record of a run and another's."""

    ours: Record
    theirs: Record
    is_comparable: bool  # the same data, evaluations and cases
    is_identical: bool  # in every score and prediction
    predictions: int = 0
    predictions_changed: int = 0

    @property
    def is_same_arithmetic(self) -> bool:
        """Processors that share a name may round differently, which the fingerprint shows."""
        machine = ("processor", "versions", "threads")
        return self.ours.fingerprints == self.theirs.fingerprints and all(
            self.ours.provenance[key] == self.theirs.provenance[key] for key in machine
        )


def difference(ours: Record, theirs: Record) -> Difference:
    first, second = ({each.key: each for each in record.evaluations} for record in (ours, theirs))
    if ours.provenance["data"] != theirs.provenance["data"] or first.keys() != second.keys():
        return Difference(ours, theirs, is_comparable=False, is_identical=False)
    pairs = [(first[key], second[key]) for key in first]
    if not all(_same_arrays(a, b, "cases", "labels") for a, b in pairs):
        return Difference(ours, theirs, is_comparable=False, is_identical=False)
    changed = [
        np.not_equal(a.arrays["predictions"], b.arrays["predictions"]) for a, b in pairs if _calls(a, b)
    ]
    return Difference(
        ours,
        theirs,
        is_comparable=True,
        is_identical=all(
            _same_scores(a, b) and _same_arrays(a, b, "probabilities", "predictions") for a, b in pairs
        ),
        predictions=sum(each.size for each in changed),
        predictions_changed=sum(int(each.sum()) for each in changed),
    )


def differences(study: Path, folder: Path) -> dict[str, list[Difference]]:
    """For each notebook, the planned runs that both the book and `folder` have a record of."""
    found = {}
    for name in read_plan(study):
        ours, theirs = (planned_records(name, each, study=study) for each in (study / RECORDS, folder))
        found[name] = [
            difference(a.record, b.record) for a, b in zip(ours, theirs, strict=True) if a.record and b.record
        ]
    return {name: runs for name, runs in found.items() if runs}


def _calls(*evaluations: Evaluation) -> bool:
    return all("predictions" in each.arrays for each in evaluations)


def _same_scores(a: Evaluation, b: Evaluation) -> bool:
    return a.scores.keys() == b.scores.keys() and all(
        math.isclose(a.scores[k], b.scores[k]) for k in a.scores
    )


def _same_arrays(a: Evaluation, b: Evaluation, *names: str) -> bool:
    return all(np.array_equal(a.arrays.get(name, []), b.arrays.get(name, [])) for name in names)
