import numpy as np
import pytest
from PIL import Image

from qfusion.data.scans import read_grey
from qfusion.papers.adaptive_fusion.bus_uclm import load_bus_uclm
from qfusion.readers.own_scans import load_own_scans

ROWS = [f"scan{n}.png,{('benign', 'malignant')[n // 2 % 2]},P{n // 2}" for n in range(40)]


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.setenv("QFUSION_DATA", str(tmp_path))
    (tmp_path / "mine/images").mkdir(parents=True)
    for n, pixels in enumerate(np.random.default_rng(0).integers(256, size=(40, 9, 12, 3), dtype=np.uint8)):
        Image.fromarray(pixels).save(tmp_path / f"mine/images/scan{n}.png")

    def load(rows=ROWS, header="image,label,patient"):
        (tmp_path / "mine/labels.csv").write_text("\n".join([header, *rows]), encoding="utf-8")
        return load_own_scans("mine")

    return load


def assert_patients_apart(fold):
    patients = [set(cases.groups) for cases in fold]
    assert sum(map(len, patients)) == len(set.union(*patients))


def test_bus_uclm_has_the_authors_test_images_and_folds_by_patient(need_data):
    need_data("bus_uclm/INFO.csv")
    data, generator = load_bus_uclm(), np.random.default_rng(0)
    own = data.own_split(validation_share=0.15, generator=generator)
    assert data.cases.x.shape == (264, 1, 28, 28) and list(np.bincount(own.test.y)) == [7, 19]
    folds = data.patient_folds(5, validation_share=0.15, generator=generator)
    assert sorted(np.concatenate([fold.test.ids for fold in folds])) == sorted(data.cases.ids)
    for fold in (own, *folds):
        assert_patients_apart(fold)
    twins = [name[:4] in ("CHCO", "CHVI") for name in data.cases.ids]
    assert len(set(data.cases.groups[twins])) == 1


def test_a_folder_with_no_split_is_split_by_patient(load):
    data = load()
    assert data.classes == ("benign", "malignant") and data.cases.x.shape == (40, 1, 28, 28)
    fold = data.own_split(validation_share=0.25, generator=np.random.default_rng(0))
    assert list(map(len, fold)) == [24, 8, 8]
    assert_patients_apart(fold)


def test_a_given_split_is_kept(load):
    parts = ["Train"] * 24 + ["val"] * 8 + ["TEST"] * 8
    data = load([f"{row},{part}" for row, part in zip(ROWS, parts, strict=True)], "image,label,patient,split")
    test = data.own_split(validation_share=0.15, generator=np.random.default_rng(0)).test
    assert set(test.ids) == {f"images/scan{n}.png" for n in range(32, 40)}


def test_a_table_as_people_save_it_reads_as_a_clean_one(load):
    messy = [f"images\\{row}".replace(",", "; ").replace(".png", "") for row in reversed(ROWS)]
    messy[0] = messy[0].upper()
    assert load([*messy, "", ";;"], "\ufeffOur scans\n\nImage;Label;PATIENT").checksum == load().checksum


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("scan99.png,benign,P0", "which is not an image in mine"),
        ("scan1,benign,P0", "both name"),
        ("scan0.png,,P0", "has no label"),
        ("scan0.png,benign,", "has no patient"),
    ],
)
def test_a_bad_row_is_named(load, row, message):
    with pytest.raises(ValueError, match=message):
        load([row, *ROWS[1:]])


def test_leaks_are_refused(load, tmp_path):
    with pytest.raises(ValueError, match=r"P0.* in more than one split"):
        load([f"{row},{'train' if n else 'test'}" for n, row in enumerate(ROWS)], "image,label,patient,split")
    (tmp_path / "mine/images/scan0.png").write_bytes((tmp_path / "mine/images/scan9.png").read_bytes())
    with pytest.raises(ValueError, match="the same image under two patients"):
        load()


def test_a_deep_image_is_scaled_and_not_clipped(tmp_path):
    ramp = np.tile(np.arange(224), (224, 1))
    Image.fromarray((16 * ramp).astype(np.uint16)).save(tmp_path / "deep.png")
    np.testing.assert_allclose(read_grey(tmp_path / "deep.png", "deep.png"), 255 * ramp / 223, atol=0.51)


def test_transparency_counts_only_where_it_is_asked_for(tmp_path):
    pixels = np.zeros((224, 224, 4), np.uint8)
    pixels[:100, :, 3] = 255
    Image.fromarray(pixels).save(path := tmp_path / "drawn.png")
    assert read_grey(path, path.name).max() == 0
    np.testing.assert_array_equal(read_grey(path, path.name, use_transparency=True), 255 - pixels[..., 3])
