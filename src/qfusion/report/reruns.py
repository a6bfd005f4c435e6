"""A reader's rerun beside the book's records."""

from pathlib import Path

from qfusion.runs import read_plan
from qfusion.runs.difference import Difference, compare_records
from qfusion.runs.notebook import read_notebook
from qfusion.runs.reading import scan_records
from qfusion.runs.study import RECORDS


def differences(study: Path, folder: Path) -> dict[str, list[Difference]]:
    """For each notebook, how each run that both the book and `folder` have a record of differs there."""
    found = {}
    for name in read_plan(study):
        defaults = read_notebook(study, name).defaults
        ours, theirs = (scan_records(each / name, defaults)[0] for each in (study / RECORDS, folder))
        if runs := [compare_records(ours[key], theirs[key]) for key in ours if key in theirs]:
            found[name] = runs
    return found
