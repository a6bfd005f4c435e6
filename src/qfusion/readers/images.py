"""A user's images: a MedMNIST-style npz file, or a folder with a subfolder for each class."""

import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from qfusion.data.scans import open_image
from qfusion.data.splits import TEST, TRAINING, VALIDATION
from qfusion.readers.samples import MAX_VALUES, Sample, check_size, number_labels
from qfusion.text import listed, printable

IMAGE_SIDE = 28
MAX_UNPACKED_BYTES = 4 * MAX_VALUES

SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".webp", ".gif", ".pgm", ".ppm")
PARTS = {"train": TRAINING, "training": TRAINING, "test": TEST, "testing": TEST}
PARTS |= {"val": VALIDATION, "valid": VALIDATION, "validation": VALIDATION}


def read_npz(path: str | Path) -> Sample:
    """Read train_images, train_labels and the same for test and, if present, val; or images and labels."""
    path = Path(path)
    try:
        with zipfile.ZipFile(path) as archive:
            unpacked = sum(member.file_size for member in archive.infolist())
        if unpacked > MAX_UNPACKED_BYTES:
            raise ValueError(f"It unpacks to more than the limit of {MAX_UNPACKED_BYTES / 1e9:g} GB.")
        with np.load(path, allow_pickle=False) as file:
            prefixes = [f"{part}_" for part in PARTS if f"{part}_images" in file] or [""]
            if missing := [p + a for p in prefixes for a in ("images", "labels") if p + a not in file]:
                raise ValueError(
                    f"It holds {listed(file.files)}, and lacks {listed(missing)}. "
                    "Name the arrays images and labels, or train_images, train_labels, test_images and so on."
                )
            labels = [np.atleast_1d(file[f"{prefix}labels"]) for prefix in prefixes]
            y, classes = number_labels(np.concatenate(labels), "The labels array")
            check_size(len(y))
            images = [_channels_first(file[f"{prefix}images"]) for prefix in prefixes]
        sizes = [len(part) for part in labels]
        if sizes != [len(part) for part in images]:
            raise ValueError(f"It has {[len(part) for part in images]} images but {sizes} labels.")
        check_size(len(y), images[0][0].size)
        x = np.concatenate(images)
    except (ValueError, zipfile.BadZipFile, zlib.error, EOFError) as error:
        reason = str(error)
        if "allow_pickle" in reason:
            reason = "It holds pickled objects, which can run code and are never loaded. Save plain arrays."
        raise ValueError(f"{printable(path.name)} can't be used. {reason}") from error
    return Sample(
        x=x,
        y=y,
        classes=classes,
        ids=np.array([f"{p}{row}" for p, size in zip(prefixes, sizes, strict=True) for row in range(size)]),
        parts=_fixed_parts(np.repeat([PARTS.get(prefix[:-1], TRAINING) for prefix in prefixes], sizes)),
        name=printable(path.name),
    )


def read_image_folder(folder: str | Path) -> Sample:
    """Read FOLDER/CLASS/..., or FOLDER/train/CLASS/... with test and val beside it, at 28 × 28 pixels."""
    folder = Path(folder)
    found = (path.relative_to(folder) for path in paths_below(folder))
    visible = sorted(p for p in found if not any(name.startswith((".", "__MACOSX")) for name in p.parts))
    files = [path for path in visible if (folder / path).is_file()]
    paths = [path for path in files if path.suffix.lower() in SUFFIXES]
    if not paths:
        raise ValueError(f"The folder has no images. These are read: {', '.join(SUFFIXES)}.")
    check_size(len(paths), 3 * IMAGE_SIDE**2)
    is_split = any(path.parts[0].lower() in ("test", "testing") for path in paths)
    is_split |= all(path.parts[0].lower() in PARTS for path in paths)
    for path in paths:
        if len(path.parts) < 2 + is_split or (is_split and path.parts[0].lower() not in PARTS):
            raise ValueError(
                f"{listed([path.as_posix()])} has no class. Keep images in FOLDER/CLASS/, or in "
                "FOLDER/train/CLASS/ and FOLDER/test/CLASS/."
            )
    y, classes = number_labels(np.array([path.parts[is_split] for path in paths]), "The folder")
    x = np.stack([_read_image(folder, path) for path in paths])
    notes = [f"Images were resized to {IMAGE_SIDE} × {IMAGE_SIDE} pixels."]
    if skipped := [path.as_posix() for path in files if path.suffix.lower() not in SUFFIXES]:
        notes.append(f"Files that are not images were passed over: {listed(skipped, most=3)}.")
    return Sample(
        x=x[:, :1].copy() if (x == x[:, :1]).all() else x,
        y=y,
        classes=classes,
        ids=np.array([printable(path.as_posix()) for path in paths]),
        parts=_fixed_parts(np.array([PARTS[p.parts[0].lower()] for p in paths])) if is_split else None,
        name=printable(folder.resolve().name),
        notes=tuple(notes),
    )


def _fixed_parts(parts: np.ndarray) -> np.ndarray | None:
    """With no test set, all the cases are cross-validated."""
    return parts if TEST in parts else None


def _channels_first(images: np.ndarray) -> np.ndarray:
    if images.dtype.kind not in "buif" or not np.isfinite(images).all():
        raise ValueError("Its images must be numbers, with none missing or infinite.")
    if images.ndim == 3:
        return images[:, None]
    if images.ndim == 4 and images.shape[3] <= 4:
        return images.transpose(0, 3, 1, 2)
    if images.ndim == 4 and images.shape[1] <= 4:
        return images
    raise ValueError(
        f"Its images have shape {images.shape}, not (cases, height, width) with up to 4 channels. "
        "3D volumes are not supported, and a table belongs in a CSV or Parquet file."
    )


def paths_below(folder: Path) -> Iterator[Path]:
    """The top level is listed by itself, since rglob does not follow a link to a folder of images."""
    return (path for top in folder.iterdir() for path in [top, *top.rglob("*")])


def _read_image(folder: Path, path: Path) -> np.ndarray:
    """Three channels of floats, on the scale of an 8-bit image."""
    size = (IMAGE_SIDE, IMAGE_SIDE)
    with open_image(folder / path, path.as_posix()) as image:
        if image.mode.startswith(("I", "F")):  # converting to RGB would clip these at 255
            grey = np.asarray(image.convert("F").resize(size)) / (1 if image.mode == "F" else 257)
            return np.stack([grey] * 3)
        return np.asarray(image.convert("RGB").resize(size), dtype=np.float32).transpose(2, 0, 1)
