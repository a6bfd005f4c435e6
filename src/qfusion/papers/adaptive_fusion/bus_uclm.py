"""BUS-UCLM (Vallez et al. 2025): breast ultrasound, of which we use the images that show a lesion."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from PIL import Image, ImageOps
from torch import Tensor

from qfusion.data.cases import Cases
from qfusion.data.download import data_folder, reading
from qfusion.data.scans import Scans, read_grey, read_small
from qfusion.data.splits import TEST, TRAINING, Fold
from qfusion.errors import DataUnavailableError

ADDRESS = "https://data.mendeley.com/datasets/7fvgj4jsp7/3"  # version 3
CLASSES = ("benign", "malignant")
# The patients that Sobrinho et al. set aside.
TEST_PATIENTS = ("COPE", "ANFO", "ELCO", "CRCI", "FLKA")
VALIDATION_PATIENTS = ("FLBA", "OSCU", "KIFO", "SECH", "STSP", "CODE")
_LARGE = (316, 224)  # width and height, in the proportions of the publisher's 856 × 606 pixels


def load_bus_uclm() -> Scans:
    """Images of 28 × 28 pixels in [−1, 1]. Ids are file names, whose first four letters name the patient."""
    info = _find_table()
    with reading(info):
        table = pd.read_csv(info, sep=";", encoding="utf-8-sig")
        table = table.query("Label != 'Normal'").sort_values("Image")
        labels = np.array([CLASSES.index(label.lower()) for label in table.Label])
    names = table.Image.to_numpy(str)
    patients = table.Image.str[:4].replace("CHCO", "CHVI")  # Four images appear under both names.
    cases = Cases(read_small(_find_images(names)), labels, names, pd.factorize(patients, sort=True)[0])
    return Scans(cases, CLASSES, np.where(patients.isin(TEST_PATIENTS), TEST, TRAINING))


def authors_split(scans: Scans) -> Fold:
    """The authors' training, validation and test patients.

    The training images are large grey bytes, which `turn_then_shrink` prepares anew for every batch.
    """
    patients = np.array([name[:4] for name in scans.cases.ids])
    validates, tests = np.isin(patients, VALIDATION_PATIENTS), np.isin(patients, TEST_PATIENTS)
    training = scans.cases.take(~validates & ~tests)
    large = [
        Image.fromarray(read_grey(path, path.name)).resize(_LARGE, Image.Resampling.BILINEAR)
        for path in _find_images(training.ids)
    ]
    return Fold(replace(training, x=np.array(large)), scans.cases.take(validates), scans.cases.take(tests))


def turn_then_shrink(large: Tensor, generator: np.random.Generator) -> Tensor:
    """Flip half of the images and turn each by up to 15°, and only then shrink them, as the authors do.

    Turned after shrinking, training images would be jagged where the test images are smooth.

    Parameters
    ----------
    large : Tensor of shape (cases, height, width)
        Grey bytes.
    generator : numpy.random.Generator
        Draws the flips and the angles.

    Returns
    -------
    Tensor of shape (cases, 1, 28, 28)
        In [−1, 1].
    """
    small = []
    for pixels in large.numpy(force=True):
        image = Image.fromarray(pixels)
        if generator.random() < 0.5:
            image = ImageOps.mirror(image)
        small.append(image.rotate(generator.uniform(-15, 15)).resize((28, 28), Image.Resampling.BILINEAR))
    return torch.from_numpy(np.array(small, dtype=np.float32)[:, None] / 127.5 - 1).to(large.device)


def _find_table() -> Path:
    if info := min((data_folder() / "bus_uclm").rglob("INFO.csv"), default=None):
        return info
    raise DataUnavailableError(f"BUS-UCLM is not in the data folder. {_how_to_get_it()}")


def _find_images(names: np.ndarray) -> list[Path]:
    folder = _find_table().parent / "images"
    paths = [folder / name for name in names]
    if absent := [path for path in paths if not path.exists()]:
        raise DataUnavailableError(f"{absent[0]} is absent. {_how_to_get_it()}")
    return paths


def _how_to_get_it() -> str:
    return f"Download {ADDRESS} and unpack it into {data_folder() / 'bus_uclm'}"
