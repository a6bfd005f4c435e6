"""Public tables: the bundled ones, Steel Plates, and parts of Covertype and Fashion-MNIST."""

import hashlib
from importlib.resources import files
from pathlib import Path

import numpy as np
import pandas as pd

from qfusion.data import bundled
from qfusion.data.cases import Cases, Table
from qfusion.data.download import data_folder, fetch_members, reading
from qfusion.data.mnist import load_mnist
from qfusion.errors import DataUnavailableError

UCI = "https://archive.ics.uci.edu/static/public"
_COVERS = ("spruce, fir", "lodgepole pine", "ponderosa pine")
_FAULTS = ("pastry", "Z scratch", "K scratch", "stains", "dirtiness", "bumps", "other")


def _steel() -> Table:
    [path] = fetch_members("steel_plates", ["Faults.NNA"], url=f"{UCI}/198/steel+plates+faults.zip")
    with reading(path):
        rows = np.loadtxt(path).reshape(1941, 27 + len(_FAULTS))
    return Table(Cases(rows[:, :27], rows[:, 27:].argmax(axis=1), np.arange(len(rows))), _FAULTS)


def _covertype() -> Table:
    """The first three classes: 5,000 rows drawn from the publisher's whole file."""
    cases = _read_covertype(_publishers_covertype(), rows=581_012)
    return Table(cases.take(cases.ids.argsort()).stratified(5000), _COVERS)


def _covertype_sample() -> Table:
    """The study's 5,000 rows, from any file in the publisher's format that holds them."""
    path = min(data_folder().glob("covertype/covtype*.data.gz"), default=None) or _publishers_covertype()
    cases = _read_covertype(path)
    listed = [int(digest, 16) for digest in (files(__package__) / "covertype_sample.txt").read_text().split()]
    found, rows, _ = np.intersect1d(cases.ids, listed, return_indices=True)
    if len(found) < len(listed):
        raise DataUnavailableError(
            f"{path} holds only {len(found):,} of the study's {len(listed):,} rows. "
            "The data set `covertype` draws as many from the publisher's whole file."
        )
    return Table(cases.take(rows), _COVERS)


def _publishers_covertype() -> Path:
    return fetch_members("covertype", ["covtype.data.gz"], url=f"{UCI}/31/covertype.zip")[0]


def _read_covertype(path: Path, rows: int = -1) -> Cases:
    """A row's id is a digest of its values, so that it is the same in the whole file and in any sample."""
    with reading(path):
        table = np.ascontiguousarray(pd.read_csv(path, header=None, dtype="<i4").to_numpy().reshape(rows, 55))
    table = table[table[:, 54] <= len(_COVERS)]
    ids = [int.from_bytes(hashlib.blake2b(row, digest_size=6).digest()) for row in table]
    return Cases(table[:, :54].astype(float), table[:, 54].astype(np.int64) - 1, np.array(ids))


def _fashion() -> Table:
    """The first three classes: 3,000 images of the training file, as rows of 784 pixels."""
    kept = load_mnist("fashion_mnist", "train", classes=3).stratified(3000)
    return Table(Cases(kept.x.astype(float), kept.y, kept.ids), ("T-shirt", "trouser", "pullover"))


_LOADERS = {
    "steel": _steel,
    "covertype": _covertype,
    "covertype_sample": _covertype_sample,
    "fashion_3000": _fashion,
}
NAMES = (*bundled.NAMES, *_LOADERS)


def load_table(name: str) -> Table:
    """A public table, downloaded first if it is neither bundled nor in the data folder.

    Parameters
    ----------
    name : str
        One of `NAMES`. "wine", "wdbc", "digits" and "digits_900" need no download.

    Returns
    -------
    Table
        Its `cases` have inputs of shape (rows, features), in their own units.
    """
    if name not in NAMES:
        raise ValueError(f"There is no table {name!r}. Choose from: {', '.join(NAMES)}")
    return _LOADERS[name]() if name in _LOADERS else bundled.load_bundled(name)
