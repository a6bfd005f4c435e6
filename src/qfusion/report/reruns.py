"""How two records of one run differ, and a reader's rerun beside the book's records."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from qfusion.runs import Evaluation, Record, planned_records, read_plan
from qfusion.runs.parameters import gpu_of
from qfusion.runs.plan import follow_ups
from qfusion.runs.study import RECORDS


@dataclass(frozen=True)
class Difference:
    """Between our record of a run and another's."""

    ours: Record
    theirs: Record
    is_comparable: bool  # the same data, evaluations and cases
    differing: tuple[str, ...] = ()  # the models with any other score or prediction
    predictions: int = 0
    predictions_changed: int = 0

    @property
    def is_identical(self) -> bool:
        return self.is_comparable and not self.differing

    @property
    def unexplained(self) -> list[str]:
        """The models that differ, though their first steps were computed alike to the last bit."""
        if not rounds_alike(self.ours, self.theirs):
            return []
        return [model for model in self.differing if self.ours.fingerprints.keys() & {model, "all"}]


def rounds_alike(ours: Record, theirs: Record) -> bool:
    """Whether two records were computed with the same arithmetic, and so must agree to the end.

    A processor's name is no proof of that, since several generations share one. The first steps are. But a
    GPU adds numbers up in no fixed order, so it need not repeat even itself.
    """
    first, second = ours.provenance, theirs.provenance
    # A library that only one of them had installed was not used, and our own code is what is being judged.
    libraries = (first["versions"].keys() & second["versions"].keys()) - {"qfusion"}
    models = ours.fingerprints.keys() & theirs.fingerprints.keys()
    return (
        not gpu_of(ours.parameters)
        and all(first[key] == second[key] for key in ("processor", "threads"))
        and all(first["versions"][name] == second["versions"][name] for name in libraries)
        and bool(models)
        and all(ours.fingerprints[name] == theirs.fingerprints[name] for name in models)
    )


def difference(ours: Record, theirs: Record) -> Difference:
    first, second = ({each.key: each for each in record.evaluations} for record in (ours, theirs))
    if (
        ours.provenance["data"] != theirs.provenance["data"]
        or not first.keys() <= second.keys()  # A notebook may have gained evaluations and scores.
        or not all(_same_arrays(first[key], second[key], "cases", "labels") for key in first)
    ):
        return Difference(ours, theirs, is_comparable=False)
    pairs = [(first[key], second[key]) for key in first]
    differing = [
        a.model
        for a, b in pairs
        if not (_same_scores(a, b) and _same_arrays(a, b, "probabilities", "predictions"))
    ]
    changed = [
        np.not_equal(a.arrays["predictions"], b.arrays["predictions"]) for a, b in pairs if _calls(a, b)
    ]
    return Difference(
        ours,
        theirs,
        is_comparable=True,
        differing=tuple(dict.fromkeys(differing)),
        predictions=sum(each.size for each in changed),
        predictions_changed=sum(int(each.sum()) for each in changed),
    )


def differences(study: Path, folder: Path) -> dict[str, list[Difference]]:
    """For each notebook, the planned runs that both the book and `folder` have a record of."""
    found = {}
    plan = read_plan(study)
    for name in plan:
        by_record = {}  # A run may be both in the first plan and in a follow-up.
        for follow_up in (None, *follow_ups(plan, name)):
            ours = planned_records(name, study / RECORDS, follow_up=follow_up, study=study)
            theirs = planned_records(name, folder, follow_up=follow_up, study=study)
            for a, b in zip(ours, theirs, strict=True):
                if a.record and b.record:
                    by_record[a.record.path] = difference(a.record, b.record)
        found[name] = list(by_record.values())
    return {name: runs for name, runs in found.items() if runs}


def _calls(*evaluations: Evaluation) -> bool:
    return all("predictions" in each.arrays for each in evaluations)


def _same_scores(a: Evaluation, b: Evaluation) -> bool:
    return a.scores.keys() <= b.scores.keys() and all(
        math.isclose(a.scores[k], b.scores[k]) for k in a.scores
    )


def _same_arrays(a: Evaluation, b: Evaluation, *names: str) -> bool:
    return all(np.array_equal(a.arrays.get(name, []), b.arrays.get(name, [])) for name in names)
