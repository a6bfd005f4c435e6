"""`qfusion book`."""

import os
import shutil
import subprocess
import sysconfig

import typer


def book() -> None:
    """Run the tutorial's two-seed sweep, then build the book. Needs no data set and no network."""
    from qfusion.runs import find_study

    study = find_study()
    # Records left by an earlier build would be skipped as done, and show the numbers of earlier code.
    shutil.rmtree(study / "_build" / "tutorial", ignore_errors=True)
    # Pages run the `qfusion` command, which must be this one even if its environment is not activated.
    environment = {**os.environ, "PATH": sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]}
    for command in (
        "qfusion run multiview_benchmarks --seeds 0-1 --out _build/tutorial",
        "jupyter-book build . --warningiserror --keep-going --all --quiet",
    ):
        typer.echo(command)
        if status := subprocess.run(command.split(), cwd=study, env=environment).returncode:
            raise typer.Exit(status)
