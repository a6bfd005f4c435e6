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
    from qfusion.runs.files import files_under
    from qfusion.runs.study import CHECKOUT

    if taken := [name for name in _PARTS if (folder / name).exists()]:
        raise FileExistsError(f"{folder} already holds {', '.join(taken)}. Name a new folder.")
    source = _PACKAGED if _PACKAGED.is_dir() else CHECKOUT
    for name in _PARTS:
        for file in files_under(source / name) if (source / name).is_dir() else [source / name]:
            if name == "notebooks" and file.suffix == ".ipynb":  # JupyterLab's pair of a `.py` notebook
                continue
            copy = folder / file.relative_to(source)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, copy)  # without its permissions, since an installation may be read-only
    typer.echo(
        f"The study is in {folder}. There, try `qfusion verify`, `qfusion book` or `qfusion run --help`."
    )
