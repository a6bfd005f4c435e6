"""The three tables that ship with scikit-learn, and so need no download."""

import hashlib
from dataclasses import dataclass

import numpy as np
from sklearn import datasets
from sklearn.model_selection import train_test_split

from qfusion.data.cases import Cases

NAMES = ("wine", "wdbc", "digits", "digits_900")
_LOADERS = {"wine": datasets.load_wine, "wdbc": datasets.load_breast_cancer, "digits": datasets.load_digits}


@dataclass(frozen=True)
class Table:
    """Features in their own units. Ids are row numbers in scikit-learn's copy."""

    cases: Cases
    classes: tuple[str, ...]
    checksum: str


def load_bundled(name: str = "wine") -> Table:
    """Wine, WDBC or Digits; `digits_900` is a fixed stratified sample, the size that Alavi et al. use."""
    if name not in NAMES:
        raise ValueError(f"There is no bundled table {name!r}. Choose from: {', '.join(NAMES)}")
    table = _LOADERS[name.removesuffix("_900")]()
    cases = Cases(table.data, table.target.astype(np.int64), np.arange(len(table.target)))
    if name == "digits_900":
        rows, _ = train_test_split(cases.ids, train_size=900, stratify=cases.y, random_state=0)
        cases = cases.take(np.sort(rows))
    digest = hashlib.sha256(cases.x.tobytes() + cases.y.tobytes()).hexdigest()
    return Table(cases, tuple(map(str, table.target_names)), f"sha256:{digest}")
