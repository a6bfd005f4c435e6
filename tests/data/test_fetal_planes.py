import hashlib
import io
import zipfile

import numpy as np
import pytest
from PIL import Image

from qfusion.data import fetal_planes
from qfusion.data.fetal_planes import load_fetal_planes, sharpness


def test_the_subset_has_four_planes_and_the_official_split_keeps_patients_apart(need_data):
    need_data("fetal_planes/Images")
    data = load_fetal_planes("fetal_planes_1561")
    counts = dict(zip(data.classes, np.bincount(data.cases.y), strict=True))
    assert counts == {"abdomen": 320, "brain": 545, "femur": 271, "thorax": 425}
    patients = [
        set(c.groups) for c in data.own_split(validation_share=0.1, generator=np.random.default_rng(0))
    ]
    assert sum(map(len, patients)) == len(set.union(*patients)) == 828


def test_the_archive_reads_as_its_unpacked_files_and_an_absent_image_is_an_error(tmp_path, monkeypatch):
    folder = tmp_path / "fetal_planes"
    folder.mkdir()
    path, rows = folder / fetal_planes.ARCHIVE, ["Image_name;Patient_num;Plane;Train "]
    with zipfile.ZipFile(path, "w") as archive:
        for n, (mode, plane) in enumerate(
            [("L", "Other"), ("RGBA", "Maternal cervix"), ("RGB", "Fetal brain")]
        ):
            Image.new("L", (300 + n, 200), 50 * n).convert(mode).save(png := io.BytesIO(), "png")
            archive.writestr(f"Images/image{n}.png", png.getvalue())
            rows.append(f"image{n};{n};{plane};{n % 2} ")
        archive.writestr(fetal_planes.TABLE, "\n".join(rows))
    monkeypatch.setenv("QFUSION_DATA", str(tmp_path))
    monkeypatch.setenv("QFUSION_OFFLINE", "1")
    monkeypatch.setattr(fetal_planes, "MD5", hashlib.md5(path.read_bytes()).hexdigest())
    monkeypatch.setattr(fetal_planes, "IMAGES", 3)
    packed = load_fetal_planes("fetal_planes")
    assert [packed.classes[label] for label in packed.cases.y] == ["other", "cervix", "brain"]
    assert packed.cases.x.shape == (3, 224, 224) and list(packed.cases.x.mean(axis=(1, 2))) == [0, 50, 100]

    with zipfile.ZipFile(path) as archive:
        archive.extractall(folder)
    path.unlink()
    assert load_fetal_planes("fetal_planes").checksum == packed.checksum
    (folder / "Images/image1.png").unlink()
    with pytest.raises(FileNotFoundError, match=r"1 of the 3 images .* dataset=fetal_planes_1561"):
        load_fetal_planes("fetal_planes")


def test_sharpness_of_a_chequerboard():
    board = (np.indices((8, 8)).sum(axis=0) % 2 * 10).astype(np.uint8)
    assert list(sharpness(np.stack([board, 0 * board]))) == [40**2, 0]
