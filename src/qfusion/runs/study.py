"""Where a study keeps its notebooks, its plan and its records."""

import os
from pathlib import Path

NOTEBOOKS = Path("notebooks")
PLAN = NOTEBOOKS / "plan.yml"
RECORDS = Path("book/results")
PUBLISHED = Path("book/runs")
TRIALS = Path("results")
RERUN_VARIABLE = "QFUSION_RERUN"

# The repository's root when the package is installed with `pip install -e`.
CHECKOUT = Path(__file__).resolve().parents[3]


def nearest_study() -> Path | None:
    """Like `find_study`, for callers that can do without a study."""
    here = Path.cwd()
    return next((root for root in (here, *here.parents, CHECKOUT) if (root / PLAN).is_file()), None)


def find_study() -> Path:
    """The nearest folder at or above this one with a plan, or else the checkout of an editable install."""
    study = nearest_study()
    if study is None:
        raise FileNotFoundError(f"No study here: neither {Path.cwd()} nor a folder above it has {PLAN}.")
    return study


def trial_folder(study: Path | None) -> Path:
    """Where runs outside the plan are recorded, so that they never touch the book's records."""
    if folder := os.environ.get("QFUSION_RESULTS"):
        return Path(folder).expanduser().resolve()
    return (study or Path.cwd()) / TRIALS


def study_owning(folder: Path) -> Path | None:
    """The study whose book is built from this folder of records, if there is one."""
    root = folder.parent.parent
    return root if folder == root / RECORDS and (root / PLAN).is_file() else None
