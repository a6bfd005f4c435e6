"""Quick runs that `qfusion verify` repeats to their end, to see changes that the first steps don't show."""

import math
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from qfusion.runs.difference import compare_records, rounds_alike
from qfusion.runs.notebook import Notebook
from qfusion.runs.parameters import Parameters, identity
from qfusion.runs.plan import expand_entry
from qfusion.runs.record import Record
from qfusion.runs.study import SPOT_CHECKS, read_sections

_QUICK_SECONDS = 20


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

    def faults(self, rerun: Record) -> list[str]:
        """How a rerun departs from the record, by more than other rounding could explain."""
        models = {*self.arms.split("+"), *(each.model for each in rerun.evaluations)} if self.arms else None
        found = compare_records(self.record, rerun, models=models, exact=False)
        if rounds_alike(self.record, rerun):
            return [*found.mismatches, *found.changes.values()]
        return found.mismatches + [
            f"{name} moved by {fmean(gaps):.3g} on average; the tolerance is {self.tolerance:g}"
            for name, gaps in found.score_gaps.items()
            if fmean(gaps) > self.tolerance
        ]


def choose_spot_checks(study: Path, notebook: Notebook, records: Sequence[Record]) -> list[SpotCheck]:
    """Those of the records that `notebooks/verify.yml` lists, or else the quickest, if it is quick."""
    path = study / SPOT_CHECKS
    entries = read_sections(path).get(notebook.name, {}).get("runs", []) if path.is_file() else []
    by_identity = {identity(record.parameters): record for record in records}
    listed = []
    for number, entry in enumerate(entries, start=1):
        where = f"{SPOT_CHECKS}, entry {number} of {notebook.name}"
        keys = map(identity, expand_entry(entry, notebook, where, arms=str, tolerance=float | int | str))
        tolerance = float(entry.get("tolerance", math.inf))  # YAML reads 1e-3 as text.
        listed += [
            SpotCheck(by_identity[key], entry.get("arms"), tolerance) for key in keys if key in by_identity
        ]
    if listed:
        return listed
    quickest = min(records, key=lambda record: record.provenance["seconds"])
    return [SpotCheck(quickest)] if quickest.provenance["seconds"] <= _QUICK_SECONDS else []
