"""Chooses the reader for a user's file or folder."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from qfusion.readers.features import read_features
from qfusion.readers.headers import describe_names
from qfusion.readers.images import read_image_folder
from qfusion.readers.npz import read_npz
from qfusion.readers.samples import Sample
from qfusion.readers.tables import read_table

_PICKLES = (".pkl", ".pickle", ".pt", ".pth", ".joblib")


def read_sample(
    path: str | Path,
    *,
    target: str | None = None,
    group: str | None = None,
    drop: Sequence[str] = (),
    keep: Sequence[str] = (),
    **options: Any,
) -> Sample:
    """Read a table, which needs a `target`, an npz file or a folder of images.

    `options` are the `sheet`, `decimal` and `encoding` of `read_table`.
    """
    path = Path(path)
    if path.suffix.lower() in _PICKLES:
        raise ValueError("Pickled files can run code, so they are never opened. Save a CSV, Parquet or npz.")
    if path.is_dir() or path.suffix.lower() == ".npz":
        if drop or keep or any(options.values()):
            raise ValueError("--drop, --keep, --sheet, --decimal and --encoding are only for tables.")
        if target and not (path.is_dir() and target.isdecimal()):
            raise ValueError(
                "Images need no --target, except as the level of their class folders, such as 2."
            )
        if not path.is_dir():
            return read_npz(path, group)
        return read_image_folder(path, group, int(target) if target else None)
    if not target:
        table = read_table(path, required=[], **options)
        names = describe_names(list(table.columns), table.attrs["has_header"])
        raise ValueError(f"Name the column of classes with --target. {names}")
    return read_features(path, target, group, drop, keep, **options)
