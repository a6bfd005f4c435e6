"""Fusion of evidence: TMC (Han et al., arXiv:2102.02051), and our reading of TCVC (Zhou et al. 2025).

Each view gives evidence e ≥ 0 for each class, and α = e + 1 are the parameters of a Dirichlet distribution.
"""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from qfusion.models.streams import seeded
from qfusion.papers.multiview_fusion.native_views import split_views, view_widths

ANNEALING_EPOCHS = 50
CODE_WIDTH = 64


def combine(evidence: Tensor) -> Tensor:
    """Dempster's reduced rule, e₁ + e₂ + e₁e₂/K, over all views of (cases, views, classes) at once."""
    classes = evidence.shape[2]
    return classes * (evidence / classes).log1p().sum(dim=1).expm1()


def dirichlet_loss(evidence: Tensor, labels: Tensor, epoch: int) -> Tensor:
    """For each case and view: expected cross-entropy, plus an annealed penalty on wrong evidence."""
    alpha, classes = evidence + 1, evidence.shape[2]
    is_true = nn.functional.one_hot(labels, classes)[:, None].bool()
    cross_entropy = alpha.sum(dim=2).digamma() - (alpha * is_true).sum(dim=2).digamma()
    wrong = alpha.masked_fill(is_true, 1)
    total = wrong.sum(dim=2)
    divergence = (
        total.lgamma()
        - math.lgamma(classes)
        - (total - classes) * total.digamma()
        + ((wrong - 1) * wrong.digamma() - wrong.lgamma()).sum(dim=2)
    )
    return cross_entropy + min(1, epoch / ANNEALING_EPOCHS) * divergence


class TMC(nn.Module):
    """A linear layer and a softplus for each view. A missing view gives no evidence."""

    def __init__(self, widths: Sequence[int], *, seed: int, classes: int, added: bool) -> None:
        super().__init__()
        self.widths, self.added = widths, added
        with seeded(seed, "evidence"):
            self.heads = nn.ModuleList(nn.Linear(n, classes) for n in view_widths(widths, added))

    def forward(self, inputs: Tensor) -> Tensor:
        """Logits whose softmax is α / Σα."""
        return combine(self.evidence(inputs)[0]).log1p()

    def objective(self, inputs: Tensor, labels: Tensor, epoch: int) -> tuple[Tensor, Tensor]:
        """The loss, summed over the views and their fusion, and the logits."""
        evidence, penalty = self.evidence(inputs)
        fused = combine(evidence)
        # Fused evidence can reach millions, where the divergence's terms cancel beyond single precision.
        losses = dirichlet_loss(torch.cat([evidence, fused[:, None]], dim=1).double(), labels, epoch)
        return losses.sum(dim=1).mean().float() + penalty, fused.log1p()

    def evidence(self, inputs: Tensor) -> tuple[Tensor, Tensor | float]:
        """Evidence shaped (cases, views, classes), and any further term of the loss."""
        views, present = split_views(inputs, self.widths, added=self.added)
        return self._read(views) * present[..., None], 0.0

    def _read(self, views: Sequence[Tensor]) -> Tensor:
        scores = [head(view) for head, view in zip(self.heads, views, strict=True)]
        return nn.functional.softplus(torch.stack(scores, dim=1))


class Completion(TMC):
    """Encodes each view, and guesses a missing view's code from the mean code of the others.

    The guesses learn only from views that were observed.
    """

    def __init__(self, widths: Sequence[int], *, seed: int, classes: int, added: bool = False) -> None:
        if added:
            raise ValueError("The completion baseline takes no added view.")
        super().__init__([CODE_WIDTH] * len(widths), seed=seed, classes=classes, added=False)
        self.widths = widths
        with seeded(seed, "completion"):
            self.encoders = nn.ModuleList(nn.Linear(n, CODE_WIDTH) for n in widths)
            self.guessers = nn.ModuleList(nn.Linear(CODE_WIDTH, CODE_WIDTH) for _ in widths)

    def evidence(self, inputs: Tensor) -> tuple[Tensor, Tensor | float]:
        views, present = split_views(inputs, self.widths, added=False)
        seen = present[..., None]
        codes = _each_view(self.encoders, views) * seen
        others = seen.sum(dim=1, keepdim=True) - seen.int()
        context = ((codes.sum(dim=1, keepdim=True) - codes) / others.clamp(min=1)).unbind(dim=1)
        guesses = _each_view(self.guessers, context)
        errors = (guesses - codes.detach()).square().mean(dim=2, keepdim=True) * (seen & (others > 0))
        return self._read(torch.where(seen, codes, guesses).unbind(dim=1)), errors.sum(dim=1).mean()


def _each_view(layers: nn.ModuleList, views: Sequence[Tensor]) -> Tensor:
    """Each view through its own layer and a tanh, shaped (cases, views, width)."""
    return torch.stack([layer(view).tanh() for layer, view in zip(layers, views, strict=True)], dim=1)
