"""Medical images with a label and a patient each: what their loaders share."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import numpy as np
from PIL import Image, ImageOps

from qfusion.data.cases import Cases
from qfusion.data.splits import TEST, TRAINING, VALIDATION, Fold, deal_folds, grouped_cross_validation
from qfusion.text import listed

SIDE = 224


@dataclass(frozen=True)
class Scans:
    """`parts` is TRAINING, VALIDATION or TEST for each case, where the data set has a split of its own."""

    cases: Cases
    classes: tuple[str, ...]
    parts: np.ndarray | None

    @property
    def patients(self) -> np.ndarray:
        return np.arange(len(self.cases)) if self.cases.groups is None else self.cases.groups

    @property
    def checksum(self) -> str:
        digest = hashlib.sha256()
        for array in (self.cases.x, self.cases.y, self.patients, self.parts):
            digest.update(b"" if array is None else np.ascontiguousarray(array).data)
        return f"sha256:{digest.hexdigest()}"

    def own_split(
        self,
        *,
        test_share: float = 0.2,
        validation_share: float,
        by_patient: bool = True,
        generator: np.random.Generator,
    ) -> Fold:
        """The data set's split. A part that it lacks is drawn from the training images."""
        units = self.patients if by_patient else np.arange(len(self.cases))
        parts = np.full(len(self.cases), TRAINING) if self.parts is None else self.parts.copy()
        for part, share in ((TEST, test_share), (VALIDATION, validation_share)):
            if part not in parts:
                rows = np.flatnonzero(parts == TRAINING)
                folds = deal_folds(
                    self.cases.y[rows], units[rows], folds=round(1 / share), generator=generator
                )
                parts[rows[folds == 0]] = part
        return self.checked(Fold(*(self.cases.take(parts == part) for part in (TRAINING, VALIDATION, TEST))))

    def patient_folds(
        self, folds: int, *, validation_share: float, generator: np.random.Generator
    ) -> list[Fold]:
        """Cross-validation over all the cases, with each patient whole in one part of every fold."""
        if not 2 <= folds <= (patients := len(np.unique(self.patients))):
            raise ValueError(f"folds must be from 2 to the number of patients, {patients}, not {folds}.")
        found = grouped_cross_validation(
            self.cases, self.patients, folds=folds, validation_share=validation_share, generator=generator
        )
        return [self.checked(fold) for fold in found]

    def checked(self, fold: Fold) -> Fold:
        """Scores are undefined without every class, which is better learnt before training than after."""
        for part, cases in fold._asdict().items():
            if absent := [name for label, name in enumerate(self.classes) if label not in cases.y]:
                raise ValueError(
                    f"The {part} images have no case of {listed(absent)}. A class needs patients in the "
                    "training, validation and test images: merge it with another, or change the split."
                )
        return fold


@contextmanager
def open_image(file: Path | IO[bytes], name: str) -> Iterator[Image.Image]:
    """The image turned upright. Whatever goes wrong in decoding it names the file."""
    try:
        with Image.open(file) as opened:
            yield ImageOps.exif_transpose(opened)
    except (OSError, Image.DecompressionBombError) as error:
        raise ValueError(f"{listed([name])} is damaged, too large or not an image.") from error


def on_a_ground(image: Image.Image) -> Image.Image:
    """A partly transparent image as it shows on white or, if it is drawn in near white, on black."""
    if not image.has_transparency_data:
        return image
    image = image.convert("RGBA")
    grey, opacity = np.asarray(image.convert("LA"), dtype=np.float32).transpose(2, 0, 1)
    is_light = (grey * opacity).sum() > 200 * opacity.sum()
    return Image.alpha_composite(Image.new("RGBA", image.size, "black" if is_light else "white"), image)


def read_grey(file: Path | IO[bytes], name: str, *, use_transparency: bool = False) -> np.ndarray:
    """An image of any size and colour as 224 × 224 grey bytes. One of 16 bits is scaled by its maximum."""
    with open_image(file, name) as image:
        if image.mode.startswith(("I", "F")):  # converting to grey would clip these at 255
            deep = np.asarray(image, dtype=np.float32).clip(min=0)
            image = Image.fromarray((255 * deep / (deep.max() or 1)).round().astype(np.uint8))
        elif use_transparency:
            image = on_a_ground(image)
        return np.asarray(image.convert("L").resize((SIDE, SIDE), Image.Resampling.BILINEAR))


def read_small(paths: Sequence[Path], *, use_transparency: bool = False) -> np.ndarray:
    """Images in [−1, 1], shaped (cases, 1, 28, 28). By way of 224 pixels, any copy gives much the same."""
    large = (read_grey(path, path.name, use_transparency=use_transparency) for path in paths)
    images = [Image.fromarray(image).resize((28, 28), Image.Resampling.BILINEAR) for image in large]
    return np.array(images, dtype=np.float32)[:, None] / 127.5 - 1
