"""How often the search for related cases groups a real table that names no groups.

Each table is read from a CSV file: as published, shuffled, sorted by its label, and sorted by each of several
columns, alone and within the label. The larger tables need the data folder.

    python tests/benchmarks/false_alarms.py
"""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import datasets

from qfusion.data.download import data_folder
from qfusion.data.tabular import load_table
from qfusion.readers.files import read_sample

SORTED_COLUMNS = 4


def tables() -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    yield "Iris", *datasets.load_iris(return_X_y=True)
    yield "Wine", *datasets.load_wine(return_X_y=True)
    yield "WDBC", *datasets.load_breast_cancer(return_X_y=True)
    yield "Digits", *datasets.load_digits(return_X_y=True)
    x, progress = datasets.load_diabetes(return_X_y=True, scaled=False)
    yield "Diabetes", x, (progress > np.median(progress)).astype(int)
    for title, name in {"Steel Plates": "steel", "Covertype": "covertype_sample"}.items():
        cases = load_table(name).cases
        yield title, cases.x, cases.y
    for view in ("fou", "fac", "kar", "pix", "zer", "mor"):
        yield (
            f"Multiple Features, {view}",
            np.loadtxt(data_folder() / f"mfeat/mfeat-{view}"),
            np.arange(2000) // 200,
        )


def arrangements(table: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    shuffled = table.sample(frac=1, random_state=0)
    yield "as published", table
    yield "shuffled", shuffled
    yield "by label", shuffled.sort_values("label", kind="stable")
    for column in np.random.default_rng(0).permutation(table.columns[:-1])[:SORTED_COLUMNS]:
        yield f"by {column}", shuffled.sort_values(column, kind="stable")
        yield f"by label and {column}", shuffled.sort_values(["label", column], kind="stable")


def find_alarm(path: Path, table: pd.DataFrame) -> str:
    """Whatever stops the audit, groups the rows, is reported as a leak, or costs a column that varies."""
    try:
        sample = read_sample(path, target="label")
    except ValueError as error:
        return str(error)
    lost = [c.name for c in sample.columns if c.role == "left out" and table[c.name].nunique() > 1]
    return " ".join([*sample.leaks, *lost])


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "table.csv"
        for title, x, y in tables():
            alarms, tried = [], 0
            for order, table in arrangements(pd.DataFrame(x).add_prefix("x").assign(label=y)):
                table.to_csv(path, index=False)
                tried += 1
                if alarm := find_alarm(path, table):
                    alarms.append(f"  {order}: {alarm}")
            print(f"{title}: {len(alarms)} of {tried}", *alarms, sep="\n", flush=True)


if __name__ == "__main__":
    main()
