"""`qfusion init`."""

import shutil
from pathlib import Path
from typing import Annotated

import typer

# pyproject.toml puts the same files in a wheel.
_PARTS = ("notebooks", "book", "_config.yml", "_toc.yml", ".gitignore")
_PACKAGED = Path(__file__).parents[1] / "_study"


def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR", file_okay=False, help="A new or empty folder.")],
) -> None:
    """Lay out a copy of the study: its notebooks, plan, claims, records and book."""
    from qfusion.runs.study import CHECKOUT

    if taken := [name for name in _PARTS if (folder / name).exists()]:
        raise FileExistsError(f"{folder} already holds {', '.join(taken)}. Name a new folder.")
    source = _PACKAGED if _PACKAGED.is_dir() else CHECKOUT
    folder.mkdir(parents=True, exist_ok=True)
    for name in _PARTS:
        _copy(source / name, folder / name)
    typer.echo(
        f"The study is in {folder}. There, try `qfusion verify`, `qfusion book` or `qfusion run --help`."
    )


def _copy(source: Path, target: Path) -> None:
    """Without the permissions, since an installation may be read-only, and without what tools left behind."""
    if source.is_file():
        shutil.copyfile(source, target)
        return
    target.mkdir()
    for each in source.iterdir():
        is_paired = source.name == "notebooks" and each.suffix == ".ipynb"
        if not (is_paired or each.name.startswith((".", "__pycache__"))):
            _copy(each, target / each.name)
