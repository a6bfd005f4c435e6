"""Chooses the reader for a user's file or folder."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from qfusion.readers.features import read_features
from qfusion.readers.images import read_image_folder
from qfusion.readers.leaks import close_leaks
from qfusion.readers.npz import read_npz
from qfusion.readers.samples import Sample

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
    """Read a table, which needs a `target`, an npz file or a folder of images, and search it for leaks.

    The arguments are the options of `qfusion audit`; `options` are its `sheet`, `decimal` and `encoding`.
    """
    path = Path(path)
    if path.suffix.lower() in _PICKLES:
        raise ValueError("Pickled files can run code, so they are never opened. Save a CSV, Parquet or npz.")
    if not path.is_dir() and path.suffix.lower() != ".npz":
        return read_features(path, target, group, drop, keep, **options)
    if drop or keep or any(options.values()):
        raise ValueError("--drop, --keep, --sheet, --decimal and --encoding are only for tables.")
    if target and not (path.is_dir() and target.isdecimal()):
        raise ValueError("Images need no --target, except as the level of their class folders, such as 2.")
    level = int(target) if target else None
    return close_leaks(read_image_folder(path, group, level) if path.is_dir() else read_npz(path, group))
