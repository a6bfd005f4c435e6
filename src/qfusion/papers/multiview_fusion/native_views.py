"""Objects that come with several views, and attention over them (Alavi et al., arXiv:2610.21395, Table 5)."""

from collections.abc import Sequence

import numpy as np
import torch
from sklearn.preprocessing import StandardScaler
from torch import Tensor, nn

from qfusion.circuits import without_entanglers
from qfusion.models.streams import seeded, stream
from qfusion.papers.multiview_fusion.attention import AttentionPool
from qfusion.papers.multiview_fusion.circuits import NATIVE_QUBITS, fixed_native_view, readouts
from qfusion.papers.multiview_fusion.classical_views import sines_and_cosines
from qfusion.papers.multiview_fusion.table_views import Views

ADDED_WIDTH = 2 * NATIVE_QUBITS
TOKEN_WIDTH = 32


class NativeViews:
    """Fitted on `training` alone, it turns rows into the networks' inputs.

    Those are the standardised views, an added view, and a flag for each native view that is present. A view
    is missing where it is NaN. The added view is made from the others, after any is lost or disturbed: `q` by
    a fixed circuit, `q_new` by one with other angles, `qp` by the first without CNOTs, `r` by a fixed random
    layer, tanh(Aφ + b), and `s` by sines and cosines.
    """

    def __init__(self, training: np.ndarray, widths: Sequence[int], *, seed: int) -> None:
        self.starts = np.cumsum([0, *widths])
        self.views = Views(training, qubits=NATIVE_QUBITS)
        circuit = fixed_native_view(stream(seed, "circuit"))
        other = fixed_native_view(stream(seed, "new angles"))
        product = without_entanglers(circuit)
        layer = stream(seed, "replacement").normal(0, NATIVE_QUBITS**-0.5, (NATIVE_QUBITS + 1, ADDED_WIDTH))
        self.readers = {
            "q": lambda angles: readouts(circuit, angles),
            "q_new": lambda angles: readouts(other, angles),
            "qp": lambda angles: readouts(product, angles),
            "r": lambda angles: np.tanh(angles @ layer[1:] + layer[0]),
            "s": sines_and_cosines,
        }
        angles = self.views.angles(self.views.standardised(training))
        self.scalers = {name: StandardScaler().fit(read(angles)) for name, read in self.readers.items()}

    def __call__(self, rows: np.ndarray, added: str | None) -> np.ndarray:
        return self.beside(
            rows, self.added_view(rows, added) if added else np.zeros((len(rows), ADDED_WIDTH))
        )

    def added_view(self, rows: np.ndarray, name: str) -> np.ndarray:
        angles = self.views.angles(self.views.standardised(rows))
        return self.scalers[name].transform(self.readers[name](angles))

    def beside(self, rows: np.ndarray, added_view: np.ndarray) -> np.ndarray:
        """The networks' inputs, with any array as the added view."""
        present = ~np.isnan(rows[:, self.starts[:-1]])
        return np.hstack([self.views.standardised(rows), added_view, present], dtype=np.float32)

    def with_noise(self, rows: np.ndarray, view: int, level: float, rng: np.random.Generator) -> np.ndarray:
        """Add Gaussian noise to one view, of `level` times each feature's training deviation."""
        columns = slice(self.starts[view], self.starts[view + 1])
        noisy = rows.copy()
        noisy[:, columns] += rng.normal(0, level * self.views.scaler.scale_[columns], rows[:, columns].shape)
        return noisy


def without_view(rows: np.ndarray, widths: Sequence[int], view: int | np.ndarray) -> np.ndarray:
    """Remove one view from all rows, or the view named for each row, where −1 removes none."""
    view_of_column = np.repeat(np.arange(len(widths)), widths)
    return np.where(view_of_column == np.reshape(view, (-1, 1)), np.nan, rows)


def view_widths(native: Sequence[int], added: bool) -> list[int]:
    """The width of each view that a network reads."""
    return [*native, ADDED_WIDTH] if added else list(native)


def split_views(inputs: Tensor, widths: Sequence[int], *, added: bool) -> tuple[Sequence[Tensor], Tensor]:
    """The views in `NativeViews`' output, and a mask (cases, views) of those present."""
    *views, flags = inputs.split([*widths, ADDED_WIDTH, len(widths)], dim=1)
    present = nn.functional.pad(flags, (0, int(added)), value=1) > 0
    return views[: present.shape[1]], present


class ViewAttention(nn.Module):
    """A trained summary token attends to a token for each view that is present."""

    def __init__(self, widths: Sequence[int], *, seed: int, classes: int, added: bool) -> None:
        super().__init__()
        self.widths, self.added = widths, added
        with seeded(seed, "attention"):
            self.summary = nn.Parameter(0.02 * torch.randn(TOKEN_WIDTH))
            self.pool, self.head = AttentionPool(TOKEN_WIDTH), nn.Linear(TOKEN_WIDTH, classes)
            # The added view's comes last, so that the others match in every arm.
            self.embeddings = nn.ModuleList(nn.Linear(n, TOKEN_WIDTH) for n in view_widths(widths, added))

    def forward(self, inputs: Tensor) -> Tensor:
        views, present = split_views(inputs, self.widths, added=self.added)
        tokens = [embed(view).relu() for embed, view in zip(self.embeddings, views, strict=True)]
        stacked = torch.stack([self.summary.expand_as(tokens[0]), *tokens], dim=1)
        return self.head(self.pool(stacked, nn.functional.pad(present, (1, 0), value=True)))
