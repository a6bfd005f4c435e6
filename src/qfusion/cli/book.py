"""`qfusion book`."""

import os
import shutil
import subprocess
import sysconfig
from pathlib import Path
from typing import Annotated

import typer

_TUTORIAL = (
    "qfusion run multiview_benchmarks --seeds 0-1 -p experiment matched -p dataset wdbc"
    " -p model mlp+concat_cq --out _build/tutorial"
)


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
    """Run the tutorial's two-seed sweep, then build the book. Needs no data set and no network."""
    from qfusion.runs import find_study
    from qfusion.runs.study import RERUN_VARIABLE

    study = find_study()
    # Pages run the `qfusion` command, which must be this one even if its environment is not activated.
    environment = {**os.environ, "PATH": sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]}
    build = "jupyter-book build . --warningiserror --keep-going --all --quiet"
    if rerun:
        environment[RERUN_VARIABLE] = str(rerun.resolve())
        build += f" --config {_config_with_banner(study, rerun)}"
    # Records left by an earlier build would be skipped as done, and show the numbers of earlier code.
    shutil.rmtree(study / "_build" / "tutorial", ignore_errors=True)
    for command in (_TUTORIAL, build):
        typer.echo(command)
        if status := subprocess.run(command.split(), cwd=study, env=environment).returncode:
            raise typer.Exit(status)


def _config_with_banner(study: Path, rerun: Path) -> str:
    """Every page says that its figures are no longer the study's own."""
    import yaml

    from qfusion.runs import planned_records, read_plan

    runs = [run for name in read_plan(study) for run in planned_records(name, rerun, study=study)]
    if not (count := sum(run.record is not None for run in runs)):
        raise ValueError(
            f"{rerun} holds no record of a planned run. Make some with `qfusion run --out {rerun}`."
        )
    config = yaml.safe_load((study / "_config.yml").read_text(encoding="utf-8"))
    banner = f"In this copy, {count} of the {len(runs)} planned runs are a reader's reruns."
    config["sphinx"]["config"]["html_theme_options"]["announcement"] = banner
    path = "_build/rerun.yml"
    (study / path).parent.mkdir(exist_ok=True)
    (study / path).write_text(yaml.safe_dump(config), encoding="utf-8")
    return path
