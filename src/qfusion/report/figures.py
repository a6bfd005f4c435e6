"""Pictures that the notebooks and the chapters share. Each function shows one figure."""

from collections.abc import Callable, Mapping, Sequence
from textwrap import fill

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.metrics import ConfusionMatrixDisplay


def show_images(images: np.ndarray, row_names: Sequence[str], captions: np.ndarray | None = None) -> None:
    """A grid of images in [−1, 1], shaped (rows, columns, channels, height, width)."""
    rows, columns = images.shape[:2]
    height = rows * (0.95 if captions is None else 1.2)
    _, axes = plt.subplots(rows, columns, figsize=(6.8, height), squeeze=False)
    for (row, column), axis in np.ndenumerate(axes):
        pixels = (images[row, column].transpose(1, 2, 0) + 1) / 2
        axis.imshow(pixels.squeeze(), cmap="gray", vmin=0, vmax=1)
        axis.set(xticks=[], yticks=[])
        if captions is not None:
            axis.set_xlabel(captions[row, column], fontsize="small")
    for axis, name in zip(axes[:, 0], row_names, strict=True):
        axis.set_ylabel(fill(name, 12), rotation=0, ha="right", va="center")
    plt.show()


def show_circuit(circuit: Callable, *arguments: np.ndarray) -> None:
    """PennyLane's drawing of a circuit."""
    import pennylane as qml  # Slow to import, and most pages draw no circuit.

    # The drawing lays itself out, and warns if Matplotlib is asked to.
    with plt.rc_context({"figure.constrained_layout.use": False, "figure.dpi": 50}):
        qml.draw_mpl(circuit, fontsize=20)(*arguments)
        plt.show()


def show_learning_curves(history: pd.DataFrame, best_epoch: int) -> None:
    """One run's loss and accuracy by epoch, with its checkpoint marked."""
    _, axes = plt.subplots(1, 2, figsize=(6.8, 2.8))
    for axis, measure in zip(axes, ("loss", "accuracy"), strict=True):
        axis.plot(history[f"training_{measure}"], label="training", linestyle="--")
        axis.plot(history[f"validation_{measure}"], label="validation")
        axis.axvline(best_epoch, color="black", linestyle=":")
        axis.set(xlabel="epoch", ylabel=measure)
    axes[0].figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=2)
    plt.show()


def show_confusion(matrices: Mapping[str, np.ndarray], classes: Sequence[str], *, style: str = "d") -> None:
    """Titled confusion matrices, two to a row, with the true class down the side."""
    columns = min(len(matrices), 2)
    rows, side = -(-len(matrices) // columns), 2.2 + 0.3 * len(classes)
    _, axes = plt.subplots(rows, columns, figsize=(columns * (side + 0.6), rows * side), squeeze=False)
    names = [fill(name, 10) for name in classes]
    for axis, (title, matrix) in zip(axes.flat, matrices.items(), strict=False):
        ConfusionMatrixDisplay(matrix, display_labels=names).plot(
            ax=axis, cmap="Blues", colorbar=False, values_format=style
        )
        axis.set(title=title, xlabel="predicted", ylabel="true")
    plt.show()
