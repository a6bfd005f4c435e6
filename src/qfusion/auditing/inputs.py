"""Turns the arrays, frames, tensors or Dataset given to `audit` into a Sample."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from scipy import sparse
from torch.utils.data import DataLoader, Dataset, IterableDataset

from qfusion.auditing.factory import all_seeded
from qfusion.data.splits import TEST, TRAINING
from qfusion.readers.samples import Sample, check_size, number_labels
from qfusion.text import listed


class _Part(NamedTuple):
    x: Any
    labels: np.ndarray
    groups: np.ndarray | None


def as_sample(X: Any, y: Any, *, groups: Any, test: Any) -> Sample:
    parts = [_read_part(X, y, groups)]
    if test is not None:
        given = test if isinstance(test, tuple | list) and len(test) in (2, 3) else (test, None)
        parts.append(_read_part(*given))
        _check_alike(*parts)
    frames = [part.x for part in parts]
    x = pd.concat(frames, ignore_index=True) if isinstance(X, pd.DataFrame) else np.concatenate(frames)
    numbers, classes = number_labels(np.concatenate([part.labels for part in parts]), "y")
    sizes = [len(part.labels) for part in parts]
    group_numbers = None
    if groups is not None:
        group_numbers, _ = pd.factorize(np.concatenate([part.groups for part in parts]))
        if (group_numbers < 0).any():
            raise ValueError(f"Case {group_numbers.argmin()} has no group. Give every case one.")
    return Sample(
        x=x,
        y=numbers,
        classes=classes,
        ids=np.arange(len(x)) if test is None else np.arange(len(x)) - sizes[0],
        groups=group_numbers,
        parts=None if test is None else np.repeat([TRAINING, TEST], sizes),
        notes=("The Dataset was read once, so any random augmentation in it is fixed.",) * (y is None),
    )


def as_inputs(x: Any) -> np.ndarray:
    """Finite numbers in a type that torch can index."""
    advice = "Pass preprocess=, a scikit-learn transformer that is then fitted on training rows only."
    if isinstance(x, pd.DataFrame):
        x = x.infer_objects()
        if text := [name for name, kind in x.dtypes.items() if not pd.api.types.is_numeric_dtype(kind)]:
            raise ValueError(f"The columns {listed(text)} are not numbers. {advice}")
        x = x.to_numpy(dtype=float, na_value=np.nan)
    array = _as_array(x)
    if array.dtype.kind not in "biuf":
        try:
            array = array.astype(float, casting="same_kind" if array.dtype.kind == "c" else "unsafe")
        except (TypeError, ValueError) as error:
            raise ValueError(f"The inputs are not all real numbers ({error}). {advice}") from None
    if not np.isfinite(array).all():
        raise ValueError(f"The inputs hold {(~np.isfinite(array)).sum():,} NaN or infinite values. {advice}")
    return array.astype(np.int64) if array.dtype.kind == "u" and array.itemsize > 1 else array


def _read_part(X: Any, y: Any, groups: Any = None) -> _Part:
    if isinstance(X, DataLoader | IterableDataset):
        raise TypeError("The audit makes its own splits, so it needs cases by index: pass loader.dataset.")
    if isinstance(X, Dataset):
        if y is not None:
            raise ValueError("A Dataset holds its own labels, so leave y out.")
        X, y = _read_dataset(X)
    elif y is None:
        raise ValueError("The labels are missing. Pass X and y, test=(X, y), or a Dataset of such pairs.")
    shape = np.shape(X)
    if len(shape) < 2:
        raise ValueError(
            f"X has shape {shape}, not (cases, features). For one feature, use X.reshape(-1, 1)."
        )
    check_size(shape[0], int(np.prod(shape[1:])))
    indexes = [value.index for value in (X, y, groups) if isinstance(value, pd.DataFrame | pd.Series)]
    if any(not index.equals(indexes[0]) and set(index) == set(indexes[0]) for index in indexes):
        raise ValueError("X, y and groups have the same index in different orders. Put them in one order.")
    part = _Part(
        X if isinstance(X, pd.DataFrame) else _as_array(X),
        _as_labels(y),
        None if groups is None else _as_labels(groups).ravel(),
    )
    for name, values in {"y": part.labels, "groups": part.groups}.items():
        if values is not None and len(values) != shape[0]:
            raise ValueError(f"X has {shape[0]:,} cases but {name} has {len(values):,}.")
    return part


def _read_dataset(dataset: Any) -> tuple[np.ndarray, np.ndarray]:
    with all_seeded(0, "dataset"):
        first = dataset[0]
        if not isinstance(first, tuple | list) or len(first) != 2:
            raise TypeError("Each item of the Dataset must be a pair: the input and its label.")
        check_size(len(dataset), _as_array(first[0]).size)
        pairs = [[_as_array(value) for value in dataset[row]] for row in range(len(dataset))]
    if len({x.shape for x, _ in pairs}) > 1:
        raise ValueError("The Dataset's inputs differ in shape. Resize or pad them in its transform.")
    return np.stack([x for x, _ in pairs]), np.stack([label for _, label in pairs])


def _check_alike(main: _Part, test: _Part) -> None:
    if type(main.x) is not type(test.x) or main.x.shape[1:] != test.x.shape[1:]:
        raise ValueError("The test inputs must be of the same kind and shape as X.")
    if isinstance(main.x, pd.DataFrame) and set(main.x.columns) != set(test.x.columns):
        raise ValueError("The test inputs must have the same columns as X.")
    if main.labels.shape[1:] != test.labels.shape[1:]:
        raise ValueError("The test labels must be written in the same way as y.")
    if (main.groups is None) != (test.groups is None):
        raise ValueError("Give groups for both sets or for neither: groups=..., test=(X, y, groups).")


def _as_labels(values: Any) -> np.ndarray:
    # From a list, NumPy would turn a NaN among text into the label "nan".
    if isinstance(values, list | tuple) and any(isinstance(value, str | list) for value in values):
        return np.array(values, dtype=object)
    return np.atleast_1d(_as_array(values))


def _as_array(values: Any) -> np.ndarray:
    if isinstance(values, torch.Tensor):
        return values.numpy(force=True)
    return values.toarray() if sparse.issparse(values) else np.asarray(values)
