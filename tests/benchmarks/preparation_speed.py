"""CPU time to read a data set, search it for leaks and deal its folds, at a tenth of the size and in full.

The data is simulated, with patients and near copies planted in it, so the share found is shown too.

    python tests/benchmarks/preparation_speed.py [SHARE OF THE FULL SIZE]
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image
from scipy.ndimage import gaussian_filter

from qfusion.auditing.design import make_design
from qfusion.readers.files import read_sample

ROWS, IMAGES = 1_000_000, 50_000
VISITS = 5


def planted(size: int, shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Inputs, patients, and the case that each copies. A twentieth copy a case of another patient."""
    generator = np.random.default_rng(0)
    patient, source = np.arange(size) // VISITS, np.arange(size)
    source[::20] += 2 * VISITS

    def draw(count: int) -> np.ndarray:
        return generator.standard_normal((count, *shape), dtype=np.float32)

    x = draw(size // VISITS)[patient] + 0.5 * draw(size)
    return x[source] + 0.003 * draw(size), patient, source


def save_table(folder: Path, size: int) -> tuple[Path, np.ndarray, np.ndarray]:
    x, patient, source = planted(size, (10,))
    table = pd.DataFrame(x.round(4)).add_prefix("x")
    table["recording"] = [f"rec_S{number}_{row % VISITS}" for row, number in enumerate(patient)]
    table["site"] = np.array(["north", "south", "east"])[patient[source] % 3]
    table.assign(label=patient % 2).to_csv(folder / "table.csv", index=False)
    return folder / "table.csv", patient, source


def save_images(folder: Path, size: int) -> tuple[Path, np.ndarray, np.ndarray]:
    x, patient, source = planted(size, (32, 32))
    pixels = (128 + 150 * gaussian_filter(x, (0, 1, 1))).clip(0, 255).astype(np.uint8)
    for row, image in enumerate(pixels):
        path = folder / "ab"[2 * row // size] / f"p{patient[row]:06}" / f"{row % VISITS}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(path)
    return folder, patient, source


def main(share: float) -> None:
    for kind, save, full, target in (
        ("rows", save_table, ROWS, "label"),
        ("images", save_images, IMAGES, None),
    ):
        seconds = []
        for size in (int(share * full / 10), int(share * full)):
            with tempfile.TemporaryDirectory() as folder:
                path, patient, source = save(Path(folder), size)
                start = time.process_time()
                design = make_design(read_sample(path, target=target), 5)
                design.splits(0)
                seconds.append(time.process_time() - start)
            copies = np.mean((design.units == design.units[source])[source != np.arange(size)])
            whole = np.mean(pd.Series(design.units).groupby(patient).nunique() == 1)
            print(f"{size:,} {kind}: {seconds[-1]:.1f} s; copies joined {copies:.2%}, patients {whole:.2%}")
        print(f"Ten times the {kind} took {seconds[1] / seconds[0]:.1f} times as long.", flush=True)


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 1)
