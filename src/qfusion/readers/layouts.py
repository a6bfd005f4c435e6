"""What the folders and names of a set of images mean: splits, classes and masks."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from qfusion.data.scans import open_image
from qfusion.data.splits import TEST, TRAINING, VALIDATION
from qfusion.readers.ids import words
from qfusion.text import listed

PARTS = {"train": TRAINING, "training": TRAINING, "test": TEST, "testing": TEST}
PARTS |= {"val": VALIDATION, "valid": VALIDATION, "validation": VALIDATION}

_HELD_OUT = {"eval", "evaluation", "holdout", "dev"}  # the test set, unless there is another
_MASK = re.compile(r"masks?|seg|segmentations?|gt|truth|annotations?")
_NUMBERED = re.compile(r"([^\W\d_]+)[\W_]*\d+")


def read_layout(paths: list[Path], class_level: int | None) -> tuple[pd.Series, np.ndarray, pd.DataFrame]:
    """Each image's class folder and part, and a column for each other level of folders, counted from 1.

    The classes are the first level that is not the split, or else `class_level`.
    """
    levels = pd.DataFrame([dict(enumerate(path.parts[:-1], start=1)) for path in paths])
    split_level, parts = _find_split(levels)
    others = levels.drop(columns=[split_level] if split_level else [])
    if class_level is None:
        class_level = _find_classes(levels, others)
    elif class_level not in others:
        raise ValueError(f"--target is the level of the class folders: one of {list(others)}.")
    labels = others.get(class_level, pd.Series([None] * len(paths)))
    if (unsorted := labels.isna().to_numpy() | (parts < 0)).any():
        raise ValueError(
            f"{listed([paths[unsorted.argmax()].as_posix()])} has no class. Keep images in FOLDER/CLASS/, "
            "or in FOLDER/train/CLASS/ and FOLDER/test/CLASS/."
        )
    return labels, parts, others.drop(columns=class_level)


def fixed_parts(parts: np.ndarray) -> np.ndarray | None:
    """With no test set, all the cases are cross-validated."""
    return parts if TEST in parts else None


def find_masks(folder: Path, paths: list[Path]) -> set[Path]:
    """Images that are named after another, and either are called masks or hold only a few flat shades."""
    names = {path: tuple(words(path.stem)) for path in paths}
    beside = {(path.parent, name): path for path, name in names.items()}
    levels = {parent: _mask_level(parent) for parent in {path.parent for path in paths}}
    anywhere = {name: path for path, name in names.items() if not levels[path.parent]}

    def is_mask(path: Path) -> bool:
        name, level = names[path], levels[path.parent]
        for shorter, added in _shortened(name):
            if (scan := beside.get((path.parent, shorter))) and not "".join(added).isdigit():
                return any(map(_MASK.fullmatch, added)) or is_outline(path, scan)
        for shorter, _ in [(name, ()), *_shortened(name)] if level else []:
            if scan := anywhere.get(shorter):
                # A folder called mask may be a class, as in photographs of faces.
                return (path.parts[level - 1].lower() == "masks" and level > 1) or is_outline(path, scan)
        return False

    def is_outline(path: Path, scan: Path) -> bool:
        return _flatness(folder, path) > 0.97 and _flatness(folder, scan) < 0.9

    return set(filter(is_mask, paths))


def _find_split(levels: pd.DataFrame) -> tuple[int | None, np.ndarray]:
    """The level whose folders are the parts, and the part of each image, which is -1 outside them."""
    for level, folders in levels.items():
        names = folders.dropna().unique()
        parts = {name: PARTS[word] for name in names for word in words(name) if word in PARTS}
        held_out = VALIDATION if TEST in parts.values() else TEST
        parts = {name: held_out for name in names if _HELD_OUT.intersection(words(name))} | parts
        kinds = set(parts.values())
        is_named = all(name.lower() in PARTS for name in names)
        if is_named or (len(kinds) > 1 and (len(parts) == len(names) or {TRAINING, TEST} <= kinds)):
            return int(level), folders.map(parts).fillna(-1).to_numpy(np.int64)
    return None, np.full(len(levels), TRAINING)


def _find_classes(levels: pd.DataFrame, others: pd.DataFrame) -> int | None:
    # Unpacking an archive often leaves a folder inside one of the same name, or around all the rest.
    named = [level for level in others if not levels[level].equals(levels.get(level - 1))]
    varied = [level for level in named if others[level].nunique() > 1]
    if len(varied) < 2:
        return next(iter(varied + named), None)
    outer, inner = others[varied[0]], others[varied[1]]
    is_crossed = inner.notna().all() and (inner.str.casefold().groupby(outer).nunique() > 1).any()
    is_crossed &= (outer.groupby(inner.str.casefold()).nunique() > outer.nunique() / 2).all()
    inside = inner.dropna().unique()
    are_patients = len(inside) > outer.nunique() and all(map(_NUMBERED.fullmatch, inside))
    if is_crossed and not are_patients:
        raise ValueError(
            f"The folders {listed(outer.unique(), most=3)} each hold {listed(inside, most=3)}, so "
            f"either could be the classes. Give --target {varied[0]} for the first or --target {varied[1]} "
            "for the second, and --group folder if the images of one folder belong together."
        )
    return varied[0]


def _shortened(name: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], tuple[str, ...]]]:
    """The name without its last or first words, and those words."""
    for count in range(1, min(len(name), 4)):
        yield name[:-count], name[-count:]
        yield name[count:], name[:count]


def _mask_level(folder: Path) -> int:
    levels = enumerate(folder.parts, start=1)
    return next((level for level, name in levels if any(map(_MASK.fullmatch, words(name)))), 0)


def _flatness(folder: Path, path: Path) -> float:
    """The share of pixels in the three commonest of 32 shades."""
    with open_image(folder / path, path.as_posix()) as image:
        pixels = np.asarray(image.convert("F"))
    return float(np.sort(np.histogram(pixels, bins=32)[0])[-3:].sum() / pixels.size)
