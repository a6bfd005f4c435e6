import numpy as np
import pytest
from PIL import Image

from qfusion.data.splits import TEST
from qfusion.readers.files import read_sample

PIXELS = np.random.default_rng(0).integers(0, 256, (24, 28, 28, 3), dtype=np.uint8)
LABELS = np.arange(24) // 12


def save_images(folder, pixels=PIXELS):
    for number, (image, label) in enumerate(zip(pixels, LABELS, strict=True)):
        (folder / ["cat", "dog"][label]).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(folder / ["cat", "dog"][label] / f"{number:02}.PNG")


def test_a_folder_and_an_npz_of_the_same_images_agree(tmp_path):
    save_images(tmp_path / "pets")
    (tmp_path / "pets/cat/._00.PNG").write_bytes(b"left by macOS")
    (tmp_path / "pets/notes.txt").write_text("")
    np.savez(tmp_path / "pets.npz", images=PIXELS, labels=LABELS[:, None])
    folder, archive = read_sample(tmp_path / "pets"), read_sample(tmp_path / "pets.npz")
    for sample in (folder, archive):
        np.testing.assert_array_equal(sample.x, np.moveaxis(PIXELS, 3, 1))
        np.testing.assert_array_equal(sample.y, LABELS)
    assert folder.classes == ("cat", "dog") and folder.parts is None
    assert "notes.txt" in folder.notes[-1]


def test_train_and_test_folders_of_16_bit_images(tmp_path):
    for part in ("train", "Test"):
        save_images(tmp_path / part, PIXELS[..., 0].astype(np.uint16) * 257)
    sample = read_sample(tmp_path)
    np.testing.assert_allclose(sample.x[sample.parts == TEST], PIXELS[:, None, :, :, 0])


def test_a_damaged_or_unsorted_image_is_named(tmp_path):
    save_images(tmp_path)
    (tmp_path / "dog/bad.jpg").write_bytes(b"not a picture")
    with pytest.raises(ValueError, match=r"dog/bad\.jpg' is damaged"):
        read_sample(tmp_path)
    (tmp_path / "dog/bad.jpg").rename(tmp_path / "loose.jpg")
    with pytest.raises(ValueError, match=r"loose\.jpg' has no class"):
        read_sample(tmp_path)


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"images": PIXELS, "labels": LABELS.astype(object)}, "pickled objects"),
        ({"images": PIXELS, "labels": np.ones((24, 14))}, "Multi-label"),
        ({"images": np.zeros((24, 8, 8, 8)), "labels": LABELS}, "3D volumes"),
        ({"images": PIXELS[1:], "labels": LABELS}, r"\[23\] images but \[24\] labels"),
        ({"train_images": PIXELS}, "lacks 'train_labels'"),
    ],
)
def test_npz_refusals_name_the_cause(tmp_path, arrays, cause):
    np.savez(tmp_path / "set.npz", **arrays)
    with pytest.raises(ValueError, match=cause):
        read_sample(tmp_path / "set.npz")


def test_a_pickle_is_never_opened(tmp_path):
    with pytest.raises(ValueError, match="never opened"):
        read_sample(tmp_path / "table.pkl", target="y")
