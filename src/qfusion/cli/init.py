"""`qfusion init`."""

import shutil
import stat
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
        if (source / name).is_file():
            shutil.copyfile(source / name, folder / name)
        else:
            paired = ["*.ipynb"] if name == "notebooks" else []
            left_by_tools = shutil.ignore_patterns(".*", "__pycache__", *paired)
            shutil.copytree(source / name, folder / name, ignore=left_by_tools, copy_function=shutil.copyfile)
            # copytree keeps the folders' permissions, and an installation may be read-only.
            for copied in (folder / name).glob("**/"):
                copied.chmod(copied.stat().st_mode | stat.S_IWUSR)
    typer.echo(
        f"The study is in {folder}. There, try `qfusion verify`, `qfusion book` or `qfusion run --help`."
    )
