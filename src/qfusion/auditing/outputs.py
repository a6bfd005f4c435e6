"""Finds out what a model's output means, and turns it into logits for the training loop."""

import copy

import torch
from torch import Tensor, nn

from qfusion.auditing.factory import all_seeded, input_type

OUTPUTS = ("logits", "probabilities", "log_probabilities", "expectation")

_SHAKES = (0.0, 0.1, 0.3, *[1.0] * 7, *[3.0] * 8)
_ROUNDING = 1e-4


class Classifier(nn.Module):
    """A user's model, taking inputs in any precision and giving (cases, classes) logits."""

    def __init__(self, model: nn.Module, output: str, x: Tensor) -> None:
        super().__init__()
        self.model, self.output, self.dtype = model, output, input_type(model, x)

    def raw(self, x: Tensor) -> Tensor:
        if len(x) == 1:  # many models call squeeze(), which would drop the batch axis
            return self.raw(torch.cat([x, x]))[:1]
        scores = self.model(x.to(self.dtype, copy=True))
        if not isinstance(scores, Tensor) or scores.shape[:1] != x.shape[:1]:
            got = f"shape {tuple(scores.shape)}" if isinstance(scores, Tensor) else type(scores).__name__
            raise ValueError(
                f"The model must return one tensor with a row for each of {len(x)} cases: {got}."
            )
        return scores.reshape(len(x), -1)

    def forward(self, x: Tensor) -> Tensor:
        scores = self.raw(x)
        is_single = scores.shape[1] == 1
        if self.output == "logits":
            return torch.cat([torch.zeros_like(scores), scores], dim=1) if is_single else scores
        if self.output == "log_probabilities":
            if not is_single:
                return scores
            scores = scores.exp()
        chances = ((1 + scores) / 2 if self.output == "expectation" else scores).clamp(0, 1)
        return ((torch.cat([1 - chances, chances], dim=1) if is_single else chances) + 1e-12).log()


@torch.no_grad()
def shaken_outputs(classifier: Classifier, x: Tensor) -> Tensor:
    """Raw outputs (shakes, cases, width), as the weights move ever further from their start.

    An untrained model's logits may all lie between 0 and 1. Only a real probability stays there.
    """
    shaken = copy.deepcopy(classifier).eval()
    pairs = [(weight, weight.clone()) for weight in shaken.parameters() if weight.requires_grad]
    outputs = [torch.empty(0)] * len(_SHAKES)
    with all_seeded(0, "probe"):
        for number, size in enumerate(_SHAKES):
            for weight, start in pairs:
                weight.copy_(start + size * torch.randn_like(start))
            try:
                outputs[number] = shaken.raw(x).double().cpu()
            except ValueError:  # such as amplitudes that a ReLU has zeroed
                if not size:
                    raise
                outputs[number] = torch.full_like(outputs[0], torch.nan)
    return torch.stack(outputs)


def could_be(output: str, outputs: Tensor) -> bool:
    """Whether these shaken outputs stay in the range that this reading needs."""
    low, high = {"probabilities": (0, 1), "log_probabilities": (-torch.inf, 0), "expectation": (-1, 1)}.get(
        output, (-torch.inf, torch.inf)
    )
    outside = (outputs < low - _ROUNDING) | (outputs > high + _ROUNDING)
    return not (outside.any() or outputs[0].isnan().any())


def read_output(outputs: Tensor, classes: int, declared: str | None) -> str:
    width = outputs.shape[2]
    if width != classes and (width, classes) != (1, 2):
        raise ValueError(
            f"The model gives {width} output{'s' * (width > 1)} a case, but y has {classes} classes."
        )
    if not outputs[0].isfinite().all():
        raise ValueError(
            "The untrained model gives NaN or infinite outputs. Look for unscaled inputs, the logarithm "
            "of 0, or an all-zero row going into an amplitude embedding."
        )
    if declared:
        if not could_be(declared, outputs):
            raise ValueError(f"The model's outputs leave the range of output={declared!r}.")
        return declared
    rows = outputs.flatten(0, 1)
    rows = rows[rows.isfinite().all(dim=1)]
    is_share = could_be("probabilities", outputs)
    if width > 1:
        if is_share and ((rows.sum(dim=1) - 1).abs() < 1e-3).all():
            return "probabilities"
        if (rows.logsumexp(dim=1).abs() < 1e-3).all():
            return "log_probabilities"
        if not is_share:
            return "logits"
        doubt = "outputs lie between 0 and 1 but don't sum to 1"
    elif is_share:
        return "probabilities"
    elif rows.min() < 0 < rows.max() and not could_be("expectation", outputs):
        return "logits"
    else:
        doubt = f"one output stayed between {rows.min():.2g} and {rows.max():.2g}, whatever its weights"
    raise ValueError(
        f"The model's {doubt}, so its meaning is ambiguous. Say what your own loss takes it for, with "
        "output='logits', 'probabilities', 'log_probabilities', or 'expectation' (from −1 to 1)."
    )


def describe_output(output: str, width: int, classes: tuple[str, ...]) -> str:
    if width > 1:
        return f"{width} {output.replace('_', '-').replace('expectation', 'expectation values')}, one a class"
    noun = {"logits": "logit", "probabilities": "probability", "log_probabilities": "log-probability"}
    return f"one {noun.get(output, 'expectation value')}, for class {classes[1]}"
