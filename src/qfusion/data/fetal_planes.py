"""FETAL_PLANES_DB (Burgos-Artizzu et al. 2020): ultrasound images of six kinds of plane."""

import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import ndimage

from qfusion.data.cases import Cases
from qfusion.data.download import data_folder, fetch, reading
from qfusion.data.scans import SIDE, Scans, read_grey
from qfusion.data.splits import TEST, TRAINING
from qfusion.errors import DataUnavailableError

FULL, SUBSET = NAMES = ("fetal_planes", "fetal_planes_1561")
ARCHIVE, TABLE = "FETAL_PLANES_ZENODO.zip", "FETAL_PLANES_DB_data.csv"
URL = f"https://zenodo.org/records/3904280/files/{ARCHIVE}"
MD5 = "2a5fcc2cefb789bcc0f6c1f73e0ea43f"
IMAGES = 12_400


def load_fetal_planes(name: str) -> Scans:
    """Grey images of 224 × 224 bytes, from the archive or its unpacked files. Ids are rows of its table."""
    if name not in NAMES:
        raise ValueError(f"There is no data set {name!r}. Choose from: {', '.join(NAMES)}")
    folder = data_folder() / FULL
    root: Path | zipfile.Path = folder
    if (folder / ARCHIVE).exists() or not (folder / TABLE).exists():
        root = zipfile.Path(fetch(f"{FULL}/{ARCHIVE}", url=URL, checksum=f"md5:{MD5}"))
    with reading(folder / TABLE), (root / TABLE).open("rb") as file:
        table = pd.read_csv(file, sep=";").rename(columns=str.strip)[
            ["Image_name", "Patient_num", "Plane", "Train"]
        ]
        if len(table) != IMAGES:
            raise ValueError(f"it has {len(table):,} rows, not {IMAGES:,}")
    if name == SUBSET:
        table = table.iloc[np.loadtxt(Path(__file__).with_name(f"{SUBSET}.txt"), dtype=int)]
    paths = [root / "Images" / f"{image}.png" for image in table.Image_name]
    if absent := [path.name for path in paths if not path.exists()]:
        message = (
            f"{len(absent):,} of the {len(paths):,} images of {name} are absent, such as {absent[0]}. "
            f"Download {URL} into {folder}."
        )
        if name == FULL:
            message += f" The book's subset is dataset={SUBSET}."
        raise DataUnavailableError(message)
    images = np.empty((len(paths), SIDE, SIDE), np.uint8)
    for row, path in enumerate(paths):
        with path.open("rb") as file:
            images[row] = read_grey(file, path.name)
    labels, planes = pd.factorize(table.Plane.str.lower().str.split().str[-1], sort=True)
    cases = Cases(images, labels, table.index.to_numpy(), table.Patient_num.to_numpy())
    return Scans(cases, tuple(planes), np.where(table.Train == 1, TRAINING, TEST))


def sharpness(images: np.ndarray) -> np.ndarray:
    """The variance of each image's Laplacian, which is low if it is blurred."""
    return np.array([ndimage.laplace(image.astype(np.float32), mode="mirror").var() for image in images])
