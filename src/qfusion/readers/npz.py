"""A user's images in an npz file, laid out as MedMNIST's are."""

import math
import zipfile
import zlib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from qfusion.data.splits import TRAINING
from qfusion.readers.ids import given_groups
from qfusion.readers.layouts import PARTS, fixed_parts
from qfusion.readers.leaks import close_leaks
from qfusion.readers.samples import MAX_VALUES, Sample, check_size, number_labels
from qfusion.text import listed, printable

MAX_UNPACKED_BYTES = 4 * MAX_VALUES


def read_npz(path: str | Path, group: str | None = None) -> Sample:
    """Read train_images, train_labels and the same for test and, if present, val; or images and labels.

    `group` names another array, or a part of its values. An array called groups needs no naming.
    """
    path = Path(path)
    try:
        sample, others = _read_arrays(path)
    except (ValueError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise ValueError(f"{printable(path.name)} can't be used. {error}") from error
    if group or "groups" in others:
        sample = replace(sample, groups=given_groups(others, group or "groups", sample.ids)[1])
    return close_leaks(replace(_with_medmnist_names(sample), metadata=others))


def _read_arrays(path: Path) -> tuple[Sample, pd.DataFrame]:
    """The sample, and the other arrays that have one value for each case."""
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise ValueError(f"It unpacks to more than the limit of {MAX_UNPACKED_BYTES / 1e9:g} GB.")
        names = [name.removesuffix(".npy") for name in archive.namelist() if name.endswith(".npy")]
        pickled = {name for name in names if _checked_dtype(archive, f"{name}.npy").hasobject}
    prefixes = [f"{part}_" for part in PARTS if f"{part}_images" in names] or [""]
    needed = [prefix + array for prefix in prefixes for array in ("images", "labels")]
    if missing := [name for name in needed if name not in names]:
        raise ValueError(
            f"It holds {listed(names)}, and lacks {listed(missing)}. "
            "Name the arrays images and labels, or train_images, train_labels, test_images and so on."
        )
    if pickled.intersection([*needed, f"{prefixes[0]}groups"]):
        raise ValueError(
            "It holds pickled objects, which can run code and are never loaded. Save plain arrays."
        )
    with np.load(path, allow_pickle=False) as file:
        labels = [np.atleast_1d(file[f"{prefix}labels"]) for prefix in prefixes]
        y, classes = number_labels(np.concatenate(labels), "The labels array")
        check_size(len(y))
        images = [_channels_first(file[f"{prefix}images"]) for prefix in prefixes]
        rest = {name: file[name].ravel() for name in names if name not in {*needed, *pickled}}
    sizes = [len(part) for part in labels]
    if sizes != [len(part) for part in images]:
        raise ValueError(f"It has {[len(part) for part in images]} images but {sizes} labels.")
    check_size(len(y), images[0][0].size)
    others = {}
    for name in (name.removeprefix(prefixes[0]) for name in rest):
        pieces = [rest.get(prefix + name, np.array([])) for prefix in prefixes]
        if [len(piece) for piece in pieces] == sizes:
            values = np.concatenate(pieces)
            others[name] = np.char.decode(values, "latin-1") if values.dtype.kind == "S" else values
        elif name == "groups":
            raise ValueError(f"It has {sizes} labels but {[len(piece) for piece in pieces]} groups.")
    unread = f"Arrays of pickled objects were not read: {listed(sorted(pickled))}."
    sample = Sample(
        x=np.concatenate(images),
        y=y,
        classes=classes,
        ids=np.array([f"{p}{row}" for p, size in zip(prefixes, sizes, strict=True) for row in range(size)]),
        parts=fixed_parts(np.repeat([PARTS.get(prefix[:-1], TRAINING) for prefix in prefixes], sizes)),
        name=printable(path.name),
        notes=(unread,) if pickled else (),
    )
    return sample, pd.DataFrame(others)


def _checked_dtype(archive: zipfile.ZipFile, name: str) -> np.dtype:
    """NumPy takes the room that an array's header asks for before it reads, so the header must be true."""
    with archive.open(name) as file:
        is_first_version = np.lib.format.read_magic(file) == (1, 0)
        read = (
            np.lib.format.read_array_header_1_0 if is_first_version else np.lib.format.read_array_header_2_0
        )
        shape, _, dtype = read(file)
    if not dtype.hasobject and math.prod(shape) * max(dtype.itemsize, 1) > archive.getinfo(name).file_size:
        raise ValueError(f"{listed([name])} is cut short: it is too small for its shape, {shape}.")
    return dtype


def _with_medmnist_names(sample: Sample) -> Sample:
    """A MedMNIST file numbers its classes. It is known by its name, or by the sizes of its three parts."""
    sizes = [] if sample.parts is None else np.bincount(sample.parts).tolist()
    if not sizes or not all(sizes):
        return sample
    from medmnist import INFO  # it loads torch

    for name, info in INFO.items():
        is_known = sample.name.lower().startswith((f"{name}.", f"{name}_"))
        is_known |= sizes == [info["n_samples"][part] for part in ("train", "val", "test")]
        if is_known and "3d" not in name and sample.classes == tuple(info["label"]):
            note = f"The classes have the names that MedMNIST gives them for {info['python_class']}."
            return replace(
                sample,
                classes=tuple(info["label"].values()),
                stored_classes=sample.classes,
                notes=(*sample.notes, note),
            )
    return sample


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
