import gzip

import numpy as np
import pytest
from sklearn.neighbors import NearestCentroid, NearestNeighbors
from sklearn.preprocessing import scale

from qfusion.data.download import data_folder
from qfusion.data.tabular import load_table
from qfusion.papers.multiview_fusion.datasets import load_multiview


@pytest.mark.parametrize(
    ("load", "name", "files", "shape", "classes"),
    [
        (load_table, "steel", "steel_plates/Faults.NNA", (1941, 27), 7),
        (load_table, "covertype_sample", "covertype/covtype*.data.gz", (5000, 54), 3),
        (load_table, "fashion_3000", "fashion_mnist/train-images*", (3000, 784), 3),
        (load_multiview, "mfeat", "mfeat/mfeat-*", (2000, 649), 10),
        (load_multiview, "cub", "cub/*.mat", (600, 1324), 10),
    ],
)
@pytest.mark.filterwarnings("ignore:self.within_class_std_dev_")
def test_rows_and_labels_belong_together(need_data, load, name, files, shape, classes):
    need_data(files)
    table = load(name)
    x, y = scale(table.cases.x), table.cases.y
    assert x.shape == shape and len(table.classes) == classes == y.max() + 1
    assert (np.diff(table.cases.ids) > 0).all()
    assert NearestCentroid().fit(x, y).score(x, y) > 0.55


def test_the_covertype_sample_is_found_in_any_file_that_holds_it(need_data, tmp_path, monkeypatch):
    need_data("covertype/covtype*.data.gz")
    ours = load_table("covertype_sample")
    rows = gzip.decompress(min(data_folder().glob("covertype/covtype*.data.gz")).read_bytes()).splitlines()
    monkeypatch.setenv("QFUSION_DATA", str(tmp_path))
    (tmp_path / "covertype").mkdir()
    file = tmp_path / "covertype/covtype.data.gz"

    file.write_bytes(gzip.compress(b"\r\n".join([b"1," * 54 + b"1", *rows[::-1]]), compresslevel=1))
    assert load_table("covertype_sample").checksum == ours.checksum
    file.write_bytes(gzip.compress(b"\n".join(rows[:1000])))
    with pytest.raises(OSError, match="of the study's 5,000 rows"):
        load_table("covertype_sample")
    with pytest.raises(OSError, match="is not the publisher's file"):
        load_table("covertype")


def test_a_truncated_or_absent_file_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("QFUSION_DATA", str(tmp_path))
    (tmp_path / "steel_plates").mkdir()
    np.savetxt(tmp_path / "steel_plates/Faults.NNA", np.ones((100, 34)))
    with pytest.raises(OSError, match=r"Faults\.NNA is damaged"):
        load_table("steel")
    with pytest.raises(FileNotFoundError, match="CPM_Nets and save the file as"):
        load_multiview("cub")


def test_neighbouring_steel_plates_are_as_alike_as_the_data_page_says(need_data):
    need_data("steel_plates/Faults.NNA")
    cases = load_table("steel").cases
    nearest = NearestNeighbors(n_neighbors=1).fit(scale(cases.x)).kneighbors(return_distance=False)[:, 0]
    rows, rng = np.arange(len(cases)), np.random.default_rng(0)
    shuffled = rows.copy()
    for label in np.unique(cases.y):
        shuffled[cases.y == label] = rng.permutation(rows[cases.y == label])
    shares = [np.mean(abs(place[nearest] - place) <= 10) for place in (rows, shuffled)]
    assert np.round(shares, 2).tolist() == [0.44, 0.05]
