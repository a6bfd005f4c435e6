"""Quick runs that `qfusion verify` repeats to their end, to see changes that the first steps don't show."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import numpy as np

from qfusion.report.reruns import rounds_alike
from qfusion.runs import Evaluation, Record
from qfusion.runs.notebook import Notebook
from qfusion.runs.parameters import Parameters, identity, parse_value
from qfusion.runs.plan import expand_entry
from qfusion.runs.study import SPOT_CHECKS, read_sections

_QUICK_SECONDS = 20
_PROBABILITY_TOLERANCE = 1e-3  # Two steps of half precision, in which some records store them.
_SCORE_TOLERANCE = 1e-6


class SpotCheck(NamedTuple):
    """A record to rerun.

    `arms` narrows the parameter `model` to some of the record's. `tolerance` is the largest mean change of a
    score on a machine that rounds differently.
    """

    record: Record
    arms: str | None = None
    tolerance: float = math.inf

    @property
    def parameters(self) -> Parameters:
        return self.record.parameters | {"model": self.arms} if self.arms else self.record.parameters


def choose_spot_checks(study: Path, notebook: Notebook, records: Sequence[Record]) -> list[SpotCheck]:
    """Those of the records that `notebooks/verify.yml` lists, or else the quickest, if it is quick."""
    path = study / SPOT_CHECKS
    entries = read_sections(path).get(notebook.name, {}).get("runs", []) if path.is_file() else []
    by_identity = {identity(record.parameters): record for record in records}
    listed = []
    for number, entry in enumerate(entries, start=1):
        try:
            run = dict(entry)
            arms = run.pop("arms", None)
            tolerance = (
                float(parse_value("tolerance", run.pop("tolerance"), float))
                if "tolerance" in run
                else math.inf
            )
            keys = map(identity, expand_entry(run, notebook))
        except (TypeError, ValueError) as error:
            raise ValueError(f"{SPOT_CHECKS}, entry {number} of {notebook.name}: {error}") from error
        listed += [SpotCheck(by_identity[key], arms, tolerance) for key in keys if key in by_identity]
    if listed:
        return listed
    quickest = min(records, key=lambda record: record.provenance["seconds"])
    return [SpotCheck(quickest)] if quickest.provenance["seconds"] <= _QUICK_SECONDS else []


def spot_check_faults(spot_check: SpotCheck, rerun: Record) -> Iterator[str]:
    """How a rerun departs from its record. Evaluations and scores that only the rerun has are no fault."""
    record = spot_check.record
    again = {each.key: each for each in rerun.evaluations}
    expected = record.evaluations
    if spot_check.arms:
        models = {*spot_check.arms.split("+"), *(each.model for each in rerun.evaluations)}
        expected = [each for each in expected if each.model in models]
    if not expected:
        yield "The record has no evaluation to compare with"
    must_repeat = rounds_alike(record, rerun)
    changes = defaultdict(list)
    for then in expected:
        where = f"{then.model}, {then.condition}" + ("" if then.fold is None else f", fold {then.fold}")
        now = again.get(then.key)
        if now is None or not (
            then.scores.keys() <= now.scores.keys() and then.arrays.keys() <= now.arrays.keys()
        ):
            yield f"{where}: the evaluation, or a part of it, is no longer recorded"
        elif names := _changed_targets(then, now):
            yield f"{where}: its {' and '.join(names)} differ"
        elif not must_repeat:
            for name, score in then.scores.items():
                changes[name].append(abs(now.scores[name] - score))
        elif change := _changed_result(then, now):
            yield f"{where}: {change}"
    for name, gaps in changes.items():
        if fmean(gaps) > spot_check.tolerance:
            yield f"{name} moved by {fmean(gaps):.3g} on average; the tolerance is {spot_check.tolerance:g}"


def _changed_targets(then: Evaluation, now: Evaluation) -> list[str]:
    recorded = [name for name in ("cases", "labels", "groups") if name in then.arrays]
    return [name for name in recorded if not np.array_equal(then.arrays[name], now.arrays[name])]


def _changed_result(then: Evaluation, now: Evaluation) -> str | None:
    if "probabilities" in then.arrays:
        before, after = then.arrays["probabilities"], now.arrays["probabilities"]
        if before.shape != after.shape or not np.allclose(before, after, rtol=0, atol=_PROBABILITY_TOLERANCE):
            return "its probabilities differ"
        if not np.array_equal(before, after):
            return None  # A last digit may break a tie, and so move a score.
    for name, score in then.scores.items():
        if not math.isclose(score, now.scores[name], abs_tol=_SCORE_TOLERANCE):
            return f"{name} was {score:.6g}, and is now {now.scores[name]:.6g}"
    return None
