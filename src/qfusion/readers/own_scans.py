"""A user's folder of scans, with a table of their labels, patients and, if they like, splits."""

from collections import defaultdict
from pathlib import Path, PurePosixPath

import numpy as np
import pandas as pd

from qfusion.data.cases import Cases
from qfusion.data.download import data_folder
from qfusion.data.scans import Scans, read_small
from qfusion.readers.cells import MISSING_MARKS, as_categories, value_key
from qfusion.readers.images import SUFFIXES, paths_below
from qfusion.readers.layouts import PARTS
from qfusion.readers.samples import check_classes
from qfusion.readers.tables import find_column, read_table
from qfusion.text import listed

MAX_IMAGES = 200_000
_TABLES = ("labels.csv", "labels.tsv", "labels.xlsx", "labels.parquet")


def load_own_scans(name: str) -> Scans:
    """Read the folder `name` of the data folder. Its table has the columns image, label and patient.

    A path is refused, since the record would keep it.
    """
    if Path(name).name != name or name in ("", ".."):
        raise ValueError(
            f"dataset is a folder's name, not a path. Set QFUSION_DATA to the folder above {name!r}."
        )
    folder = data_folder() / name
    tables = [path for path in folder.glob("*") if path.name.lower() in _TABLES]
    if not tables:
        raise FileNotFoundError(f"{name!r} is no data set of ours, and there is no {folder / _TABLES[0]}.")
    if len(tables) > 1:
        raise ValueError(f"{name} has both {tables[0].name} and {tables[1].name}. Keep one.")
    table = read_table(tables[0], required=["image", "label", "patient"], max_rows=MAX_IMAGES)
    paths = _find_images(folder, _filled(table, "image"))
    ids = np.array([path.relative_to(folder).as_posix() for path in paths])
    labels, patients = (as_categories(_filled(table, c).to_frame(c), c) for c in ("label", "patient"))
    check_classes(labels.codes, tuple(labels.categories), "The column label")
    parts = _parts(table) if find_column(table, "split") else None
    images = read_small(paths, use_transparency=True)
    cases = Cases(images, labels.codes.astype(np.int64), ids, patients.codes.astype(np.int64))
    _refuse_leaks(cases, patients, parts)
    order = np.argsort(ids)  # so that the order of the rows changes no result
    return Scans(cases.take(order), tuple(labels.categories), None if parts is None else parts[order])


def _filled(table: pd.DataFrame, name: str) -> pd.Series:
    cells = table[find_column(table, name)].astype("string").fillna("")
    if len(empty := cells[cells.str.lower().isin(MISSING_MARKS)]):
        raise ValueError(f"Row {empty.index[0]} has no {name}. Fill it in, or remove the row.")
    return cells


def _parts(table: pd.DataFrame) -> np.ndarray:
    cells = _filled(table, "split")
    parts = cells.map(value_key).map(PARTS)
    if len(unknown := cells[parts.isna()]):
        raise ValueError(
            f"Row {unknown.index[0]} has the split {listed(unknown[:1])}, not train, val or test."
        )
    return parts.to_numpy(int)


def _find_images(folder: Path, cells: pd.Series) -> list[Path]:
    """A cell may give an image's path within the folder or only its name, with or without the suffix."""
    known = defaultdict(set)
    for file in paths_below(folder):
        if file.suffix.lower() in SUFFIXES:
            inside = file.relative_to(folder)
            for spelling in (inside.as_posix(), inside.with_suffix("").as_posix(), file.name, file.stem):
                known[spelling.casefold()].add(file)
    rows: dict[Path, object] = {}
    for row, cell in cells.items():
        files = sorted(known[PurePosixPath(cell.replace("\\", "/")).as_posix().casefold()])
        if len(files) != 1:
            others = listed([file.relative_to(folder).as_posix() for file in files], most=3)
            fault = f"could be {others}" if files else f"is not an image in {folder.name}"
            raise ValueError(f"Row {row} names {listed([cell])}, which {fault}.")
        if rows.setdefault(files[0], row) != row:
            raise ValueError(f"Rows {rows[files[0]]} and {row} both name {listed([cell])}. Keep one.")
    return list(rows)


def _refuse_leaks(cases: Cases, patients: pd.Categorical, parts: np.ndarray | None) -> None:
    frame = pd.DataFrame({"image": cases.ids, "patient": patients.astype(str), "part": parts})
    if len(divided := frame[frame.groupby("patient").part.transform("nunique") > 1]):
        shown = listed(divided.patient.unique(), most=3)
        raise ValueError(
            f"The patients {shown} are in more than one split, which leaks. Give each one split."
        )
    frame["pixels"] = [image.tobytes() for image in cases.x]
    if len(copies := frame[frame.groupby("pixels").patient.transform("nunique") > 1]):
        pair = copies[copies.pixels == copies.pixels.iloc[0]].drop_duplicates("patient").image
        raise ValueError(
            f"{listed(pair[:2])} are the same image under two patients. Remove one, or merge them."
        )
