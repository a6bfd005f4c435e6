import shutil

import numpy as np
import pooch
import pytest
from PIL import Image

from qfusion.data.splits import TEST, TRAINING
from qfusion.errors import DataUnavailableError
from qfusion.papers.transfer_learning import ants_and_bees


@pytest.fixture
def unpacked(tmp_path, monkeypatch):
    """A small archive's files: a red image for each ant and a grey one for each bee, and two strays."""
    monkeypatch.setenv("QFUSION_DATA", str(tmp_path))
    monkeypatch.setenv("QFUSION_OFFLINE", "1")
    monkeypatch.setattr(ants_and_bees, "IMAGES", 4)
    top = tmp_path / "hymenoptera/hymenoptera_data"
    for part in ("train", "val"):
        for name, image in {
            "ants/a.jpg": Image.new("RGB", (300, 500), "red"),
            "bees/b.jpeg": Image.new("L", (90, 60), 99),
        }.items():
            (top / part / name).parent.mkdir(parents=True)
            image.save(top / part / name)
    Image.new("P", (5, 5)).save(top / "train/ants/imageNotFound.gif")
    (top / "val/ants/._a.jpg").write_bytes(b"left by macOS")
    return top


def test_the_archive_and_its_unpacked_files_give_the_same_images(unpacked, monkeypatch):
    images = ants_and_bees.load_ants_and_bees()
    assert images.cases.x.shape == (4, 224, 224, 3)
    np.testing.assert_allclose(images.cases.x.mean(axis=(1, 2)), 2 * [[255, 0, 0], [99, 99, 99]], atol=2)
    assert images.cases.y.tolist() == [0, 1, 0, 1]
    assert images.parts.tolist() == [TRAINING, TRAINING, TEST, TEST]

    archive = shutil.make_archive(unpacked, "zip", unpacked.parent, unpacked.name)
    shutil.rmtree(unpacked)
    with pytest.raises(DataUnavailableError, match="not the publisher's file"):
        ants_and_bees.load_ants_and_bees()
    monkeypatch.setattr(ants_and_bees, "CHECKSUM", f"sha256:{pooch.file_hash(archive)}")
    assert ants_and_bees.load_ants_and_bees().checksum == images.checksum


def test_a_lost_image_is_an_error(unpacked):
    (unpacked / "val/bees/b.jpeg").unlink()
    with pytest.raises(DataUnavailableError, match="holds 3 images"):
        ants_and_bees.load_ants_and_bees()
