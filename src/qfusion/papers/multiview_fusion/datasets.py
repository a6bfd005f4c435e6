"""Data sets whose objects come with several views: Multiple Features, and CUB's images and texts."""

import numpy as np
from scipy.io import loadmat

from qfusion.data.cases import Cases, Table
from qfusion.data.download import data_folder, fetch_members, reading
from qfusion.data.tabular import UCI
from qfusion.errors import DataUnavailableError

# Each view's name and width. A table's rows hold the views side by side, in this order.
VIEWS = {
    "mfeat": {"fou": 76, "fac": 216, "kar": 64, "pix": 240, "zer": 47, "mor": 6},
    "cub": {"image": 1024, "text": 300},
}
_CUB_FILE = "cub/cub_googlenet_doc2vec_c10.mat"


def load_multiview(name: str) -> Table:
    if name not in VIEWS:
        raise ValueError(f"There is no multi-view set {name!r}. Choose from: {', '.join(VIEWS)}")
    views, labels = _multiple_features() if name == "mfeat" else _cub()
    cases = Cases(np.hstack(views, dtype=float), labels, np.arange(len(labels)))
    return Table(cases, tuple(map(str, range(10))))


def _multiple_features() -> tuple[list[np.ndarray], np.ndarray]:
    names = [f"mfeat-{view}" for view in VIEWS["mfeat"]]
    paths = fetch_members("mfeat", names, url=f"{UCI}/72/multiple+features.zip")
    views = []
    for path, width in zip(paths, VIEWS["mfeat"].values(), strict=True):
        with reading(path):
            views.append(np.loadtxt(path).reshape(2000, width))
    return views, np.repeat(np.arange(10), 200)  # The files hold no labels, but 200 rows a digit, in order.


def _cub() -> tuple[list[np.ndarray], np.ndarray]:
    path = data_folder() / _CUB_FILE
    if not path.exists():
        raise DataUnavailableError(
            f"The CUB features state no licence, so they are not downloaded for you. Follow the data link at "
            f"https://github.com/hanmenghan/CPM_Nets and save the file as {path}"
        )
    with reading(path):
        file = loadmat(path)
        labels = file["gt"].ravel().astype(np.int64) - 1
        pairs = zip(file["X"][0], VIEWS["cub"].values(), strict=True)
        return [view.reshape(width, len(labels)).T for view, width in pairs], labels
