"""The ants and bees of PyTorch's tutorial. They come from ImageNet, and may not be shown or passed on."""

import zipfile
from pathlib import Path

import numpy as np
from torchvision.transforms.functional import center_crop, resize

from qfusion.data.cases import Cases
from qfusion.data.download import data_folder, fetch
from qfusion.data.scans import SIDE, Scans, open_image
from qfusion.data.splits import TEST, TRAINING
from qfusion.errors import DataUnavailableError

NAME, TOP_FOLDER = "hymenoptera", "hymenoptera_data"
URL = f"https://download.pytorch.org/tutorial/{TOP_FOLDER}.zip"
CHECKSUM = "sha256:fbc41b31d544714d18dd1230b1e2b455e1557766e13e67f9f5a7a23af7c02209"  # as its tutorials pin
CLASSES = ("ants", "bees")
PARTS = {"train": TRAINING, "val": TEST}
IMAGES = 397


def load_ants_and_bees() -> Scans:
    """Images of 224 × 224 × 3 bytes, from the archive or its unpacked files. Ids are the files' paths."""
    folder = data_folder() / NAME
    root: Path | zipfile.Path | None = next(
        (each for each in (folder, folder / TOP_FOLDER) if (each / "train").is_dir()), None
    )
    if root is None:
        root = zipfile.Path(fetch(f"{NAME}/{TOP_FOLDER}.zip", url=URL, checksum=CHECKSUM)) / TOP_FOLDER
    found = [
        (f"{part}/{kind}/{name}", label, PARTS[part])
        for part in PARTS
        for label, kind in enumerate(CLASSES)
        for name in _photographs(root / part / kind)
    ]
    if len(found) != IMAGES:
        raise DataUnavailableError(f"{folder} holds {len(found)} images, not {IMAGES}. Unpack {URL} there.")
    ids, labels, parts = map(np.array, zip(*found, strict=True))
    images = np.stack([_read(root / name) for name in ids])
    return Scans(Cases(images, labels, ids), CLASSES, parts)


def _photographs(folder: Path | zipfile.Path) -> list[str]:
    """The archive also holds a GIF that says "image not found", which the authors' loader passes over too."""
    names = [path.name for path in folder.iterdir()] if folder.exists() else []
    return sorted(name for name in names if name.endswith((".jpg", ".jpeg")) and not name.startswith("."))


def _read(path: Path | zipfile.Path) -> np.ndarray:
    with path.open("rb") as file, open_image(file, path.name) as image:
        return np.asarray(center_crop(resize(image.convert("RGB"), 256), SIDE))
