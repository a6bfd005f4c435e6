"""A user's images in an npz file, laid out as MedMNIST's are."""

import zipfile
import zlib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from qfusion.data.splits import TRAINING
from qfusion.readers.ids import given_groups
from qfusion.readers.layouts import PARTS, fixed_parts
from qfusion.readers.samples import MAX_VALUES, Sample, check_size, number_labels
from qfusion.text import listed, printable

MAX_UNPACKED_BYTES = 4 * MAX_VALUES


def read_npz(path: Path, group: str | None = None) -> Sample:
    """Read train_images, train_labels and the same for test and, if present, val; or images and labels.

    `group` names another array, or a part of its values. An array called groups needs no naming.
    """
    try:
        sample = _as_sample(*_read_arrays(path), printable(path.name))
    except (ValueError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise ValueError(f"{printable(path.name)} can't be used. {error}") from error
    if group or "groups" in sample.metadata:
        sample = replace(sample, groups=given_groups(sample.metadata, group or "groups", sample.ids)[1])
    return _with_medmnist_names(sample)


def _read_arrays(path: Path) -> tuple[dict[str, np.ndarray], list[str]]:
    """The arrays by name, and the names of those that can't be read."""
    arrays, unread = {}, []
    with zipfile.ZipFile(path) as archive, np.load(path, allow_pickle=False) as file:
        if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise ValueError(f"It unpacks to more than the limit of {MAX_UNPACKED_BYTES / 1e9:g} GB.")
        for name in file:
            try:
                arrays[name] = np.atleast_1d(file[name])
            except (ValueError, OverflowError, MemoryError):  # NumPy asks for the room that a header states
                unread.append(name)
    return arrays, unread


def _as_sample(arrays: dict[str, np.ndarray], unread: list[str], name: str) -> Sample:
    note = f"{listed(unread)} is cut short, or holds pickled objects, which are never loaded."
    if any(each.endswith(("images", "labels", "groups")) for each in unread):
        raise ValueError(f"{note} Save it again, with plain arrays.")
    prefixes = [f"{part}_" for part in PARTS if f"{part}_images" in arrays] or [""]
    if missing := [p + each for p in prefixes for each in ("images", "labels") if p + each not in arrays]:
        raise ValueError(
            f"It holds {listed(arrays)}, and lacks {listed(missing)}. "
            "Name the arrays images and labels, or train_images, train_labels, test_images and so on."
        )
    sizes, whole = [len(arrays[f"{prefix}labels"]) for prefix in prefixes], {}
    for each in (each.removeprefix(prefixes[0]) for each in arrays):
        pieces = [arrays.get(prefix + each, ()) for prefix in prefixes]
        if list(map(len, pieces)) == sizes:
            whole[each] = np.concatenate(pieces)
        elif each in ("images", "groups"):
            raise ValueError(f"It has {list(map(len, pieces))} {each} but {sizes} labels.")
    y, classes = number_labels(whole.pop("labels"), "The labels array")
    check_size(len(y), whole["images"][0].size)
    x = _channels_first(whole.pop("images"))
    others = {each: values.ravel() for each, values in whole.items() if values.size == len(y)}
    others |= {each: np.char.decode(v, "latin-1") for each, v in others.items() if v.dtype.kind == "S"}
    return Sample(
        x=x,
        y=y,
        classes=classes,
        ids=np.array([f"{p}{row}" for p, size in zip(prefixes, sizes, strict=True) for row in range(size)]),
        metadata=pd.DataFrame(others),
        parts=fixed_parts(np.repeat([PARTS.get(prefix[:-1], TRAINING) for prefix in prefixes], sizes)),
        name=name,
        notes=(note,) if unread else (),
    )


def _with_medmnist_names(sample: Sample) -> Sample:
    """A MedMNIST file numbers its classes. It is known by its name, or by the sizes of its three parts."""
    if sample.parts is None or not all(sizes := np.bincount(sample.parts).tolist()):
        return sample
    from medmnist import INFO  # it loads torch

    for name, info in INFO.items():
        is_known = sample.name.lower().startswith((f"{name}.", f"{name}_"))
        is_known |= sizes == [info["n_samples"][part] for part in ("train", "val", "test")]
        if is_known and "3d" not in name and sample.classes == tuple(info["label"]):
            notes = (*sample.notes, f"The classes have the names that {info['python_class']} gives them.")
            names = tuple(info["label"].values())
            return replace(sample, classes=names, stored_classes=sample.classes, notes=notes)
    return sample


def _channels_first(images: np.ndarray) -> np.ndarray:
    if images.dtype.kind not in "buif" or not np.isfinite(images).all():
        raise ValueError("Its images must be numbers, with none missing or infinite.")
    images = images[..., None] if images.ndim == 3 else images
    if images.ndim != 4 or min(images.shape[1], images.shape[3]) > 4:
        raise ValueError(
            f"Its images have shape {images.shape}, not (cases, height, width) with up to 4 channels. "
            "3D volumes are not supported, and a table belongs in a CSV or Parquet file."
        )
    return images.transpose(0, 3, 1, 2) if images.shape[3] <= 4 else images
