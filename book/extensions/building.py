"""What `qfusion book` does: it decides which pages to execute again, and starts Sphinx."""

import gc
import os
import shutil
import sys
import sysconfig
from pathlib import Path

import typer
from build_inputs import shared_digest

from qfusion.cli.options import cores
from qfusion.cli.run import run
from qfusion.runs.study import RERUN_VARIABLE, read_plan

_MOST_PAGES_AT_ONCE = 4  # A page that loads torch takes most of a gigabyte.
# Libraries and Sphinx make millions of objects that last. Python would search them for garbage every 700.
_OBJECTS_BETWEEN_COLLECTIONS = 200_000
# The sweeps of book/tutorial.md. The page finds them done.
_TUTORIAL = (
    ["experiment=matched", "dataset=wdbc", "model=mlp+concat_cq"],
    ["experiment=matched", "dataset=wdbc", "model=mlp+concat_c+concat_cq", "epochs=5"],
)


def build(study: Path, rerun: Path | None) -> None:
    """Run the tutorial's sweeps and build the book, with the records in `rerun` in place of ours."""
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    settings: dict[str, object] = {
        "external_toc_path": (study / "_toc.yml").as_posix(),
        "latex_individualpages": False,
    }
    if rerun:
        banner = _banner(study, rerun)
        typer.echo(banner)
        settings["html_theme_options"] = {"announcement": banner}
        os.environ[RERUN_VARIABLE] = str(rerun.resolve())
    # Pages run the `qfusion` command, which must be this one even if its environment is not activated.
    os.environ["PATH"] = sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]

    # This file vouches for the pages of the last build. While it is absent, every page is executed.
    stamp, digest = study / "_build" / "inputs.sha256", shared_digest(study, rerun and rerun.resolve())
    tutorial = study / "_build" / "tutorial"
    is_current = stamp.exists() and stamp.read_text() == digest
    if not is_current:
        stamp.unlink(missing_ok=True)
        # Records left by an earlier build would be skipped as done, and show the numbers of earlier code.
        shutil.rmtree(tutorial, ignore_errors=True)
        for parameters in _TUTORIAL:
            run("multiview_benchmarks", seeds="0-1", settings=parameters, out=tutorial)
    typer.echo("Executing the edited pages." if is_current else "Executing every page.")
    failure = _build_pages(study, settings, afresh=not is_current)
    if failure:
        # After warnings Sphinx keeps the pages, and would not warn again. After an error it keeps none.
        if not isinstance(failure, BaseException):
            stamp.unlink(missing_ok=True)
        raise typer.Exit(1)
    stamp.write_text(digest)
    typer.echo(f"The book is at {(study / '_build/html/index.html').as_uri()}")


def _build_pages(study: Path, settings: dict[str, object], *, afresh: bool) -> int | BaseException:
    """As `jupyter-book build --warningiserror --keep-going`, which can't use several cores."""
    from jupyter_book.sphinx import build_sphinx

    return build_sphinx(
        study,
        study / "_build" / "html",
        noconfig=True,
        path_config=study / "_config.yml",
        confoverrides=settings,
        freshenv=afresh,
        force_all=afresh,
        warningiserror=True,
        keep_going=True,
        quiet=True,
        # Sphinx forks to work in parallel, which macOS's own libraries do not survive.
        jobs=min(cores(), _MOST_PAGES_AT_ONCE) if sys.platform == "linux" else 1,
    )


def _banner(study: Path, rerun: Path) -> str:
    """Every page says that its numbers are no longer the study's own."""
    from qfusion.runs.notebook import read_notebook
    from qfusion.runs.parameters import identity
    from qfusion.runs.plan import whole_plan
    from qfusion.runs.reading import scan_records

    plan, planned, recorded = read_plan(study), set(), set()
    for name in plan:
        notebook = read_notebook(study, name)
        planned |= {(name, identity(run)) for run in whole_plan(plan, notebook)}
        recorded |= {(name, key) for key in scan_records(rerun / name, notebook.defaults)[0]}
    count, others = len(recorded & planned), len(recorded - planned)
    if not recorded:
        raise ValueError(f"{rerun} holds no record of the study. `qfusion run --out` makes them.")
    banner = f"This copy uses a reader's records. They replace {count} of the {len(planned)} planned runs."
    if others:
        banner += f" For those outside the plan ({others}), see the page “Build the book from your rerun”."
    return banner
