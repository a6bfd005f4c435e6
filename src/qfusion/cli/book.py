"""`qfusion book`. The book builds itself, in book/extensions/building.py."""

import os
from pathlib import Path
from typing import Annotated

import typer

from qfusion.cli.options import book_module
from qfusion.runs.study import find_study


def book(
    rerun: Annotated[
        Path | None,
        typer.Option(
            exists=True,
            file_okay=False,
            metavar="DIR",
            help="Use your records in this folder in place of ours, and set the two side by side.",
        ),
    ] = None,
) -> None:
    """Run the tutorial's two-seed sweeps, then build the book. Needs no data set and no network.

    If only pages have changed since the last build, only they are executed again.
    """
    os.environ["OMP_NUM_THREADS"] = "1"  # The pages run side by side. NumPy reads this as it loads.
    study = find_study()
    book_module(study, "extensions/building").build(study, rerun)
