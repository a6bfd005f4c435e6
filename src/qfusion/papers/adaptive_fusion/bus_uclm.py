"""BUS-UCLM (Vallez et al. 2025): breast ultrasound, of which we use the images that show a lesion."""

import numpy as np
import pandas as pd

from qfusion.data.cases import Cases
from qfusion.data.download import data_folder, reading
from qfusion.data.scans import Scans, read_small
from qfusion.data.splits import TEST, TRAINING

ADDRESS = "https://data.mendeley.com/datasets/7fvgj4jsp7"
CLASSES = ("benign", "malignant")
TEST_PATIENTS = ("COPE", "ANFO", "ELCO", "CRCI", "FLKA")  # those of Sobrinho et al.


def load_bus_uclm() -> Scans:
    """Ids are file names, whose first four letters name the patient."""
    folder = data_folder() / "bus_uclm"
    if not (info := min(folder.rglob("INFO.csv"), default=None)):
        raise FileNotFoundError(
            f"BUS-UCLM is not in the data folder. Download {ADDRESS} and unpack it into {folder}"
        )
    with reading(info):
        table = (
            pd.read_csv(info, sep=";", encoding="utf-8-sig").query("Label != 'Normal'").sort_values("Image")
        )
        labels = np.array([CLASSES.index(label.lower()) for label in table.Label])
    names = table.Image.to_numpy(str)
    patients = table.Image.str[:4].replace("CHCO", "CHVI")  # Four images appear under both names.
    paths = [info.parent / "images" / name for name in names]
    if absent := [path for path in paths if not path.exists()]:
        raise FileNotFoundError(f"{absent[0]} is absent. Download {ADDRESS} and unpack it into {folder}")
    images = read_small(paths)
    cases = Cases(images, labels, names, pd.factorize(patients, sort=True)[0])
    return Scans(cases, CLASSES, np.where(patients.isin(TEST_PATIENTS), TEST, TRAINING))
