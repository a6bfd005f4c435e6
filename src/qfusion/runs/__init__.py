"""Records, the plan and sweeps. Nothing here knows a paper.

Every notebook imports this package, and so does papermill as it starts, so the modules that start
kernels (`sweep`, `execution`, `cluster`) are imported by name where they are needed.
"""

from qfusion.runs.parameters import choose_arms
from qfusion.runs.plan import parse_seeds, planned_runs
from qfusion.runs.reading import PlannedRun, load_records, load_results, planned_records
from qfusion.runs.record import DamagedRecordError, Evaluation, Record
from qfusion.runs.run import Run
from qfusion.runs.study import find_study, read_plan

__all__ = [
    "DamagedRecordError",
    "Evaluation",
    "PlannedRun",
    "Record",
    "Run",
    "choose_arms",
    "find_study",
    "load_records",
    "load_results",
    "parse_seeds",
    "planned_records",
    "planned_runs",
    "read_plan",
]
