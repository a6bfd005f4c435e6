"""Chooses the reader for a user's file or folder."""

from collections.abc import Sequence
from pathlib import Path

from qfusion.readers.features import read_features
from qfusion.readers.images import read_image_folder, read_npz
from qfusion.readers.samples import Sample
from qfusion.readers.tables import read_table
from qfusion.text import listed

_PICKLES = (".pkl", ".pickle", ".pt", ".pth", ".joblib")


def read_sample(
    path: str | Path,
    *,
    target: str | None = None,
    group: str | None = None,
    drop: Sequence[str] = (),
    keep: Sequence[str] = (),
    sheet: str | None = None,
) -> Sample:
    """Read a table, which needs a `target`, an npz file or a folder of images."""
    path = Path(path)
    if path.suffix.lower() in _PICKLES:
        raise ValueError("Pickled files can run code, so they are never opened. Save a CSV, Parquet or npz.")
    if path.is_dir() or path.suffix.lower() == ".npz":
        if target or group or drop or keep or sheet:
            raise ValueError("--target, --group, --drop, --keep and --sheet are for tables, not for images.")
        return read_image_folder(path) if path.is_dir() else read_npz(path)
    if not target:
        columns = read_table(path, required=[], sheet=sheet).columns
        raise ValueError(f"Name the column of classes with --target: one of {listed(columns, most=60)}.")
    return read_features(path, target=target, group=group, drop=drop, keep=keep, sheet=sheet)
