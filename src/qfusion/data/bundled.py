"""The three tables that ship with scikit-learn, and so need no download."""

import numpy as np
from sklearn import datasets

from qfusion.data.cases import Cases, Table

NAMES = ("wine", "wdbc", "digits", "digits_900")
_LOADERS = {"wine": datasets.load_wine, "wdbc": datasets.load_breast_cancer, "digits": datasets.load_digits}


def load_bundled(name: str = "wine") -> Table:
    """Wine, WDBC or Digits; `digits_900` is a fixed stratified sample, the size that Alavi et al. use."""
    if name not in NAMES:
        raise ValueError(f"There is no bundled table {name!r}. Choose from: {', '.join(NAMES)}")
    table = _LOADERS[name.removesuffix("_900")]()
    cases = Cases(table.data, table.target.astype(np.int64), np.arange(len(table.target)))
    return Table(
        cases.stratified(900) if name == "digits_900" else cases, tuple(map(str, table.target_names))
    )
