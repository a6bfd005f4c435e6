"""Finds out what a model's outputs mean: logits, probabilities, their logarithms, or expectation values."""

import torch
from torch import Tensor

from qfusion.auditing.networks import Network, all_seeded

_NUDGES = (0.0, 0.1, 0.3, *[1.0] * 7, *[3.0] * 8)
_ROUNDING = 1e-4


@torch.no_grad()
def outputs_as_weights_move(network: Network, rows: Tensor) -> Tensor:
    """Raw outputs (nudges, cases, width), as the weights move ever further. They are left there.

    An untrained model's logits may all lie between 0 and 1. Only a real probability stays there.
    """
    outputs: list[Tensor] = []
    with all_seeded(0, "probe"), network.eval().trying():
        pairs = [(weight, weight.clone()) for weight in network.parameters() if weight.requires_grad]
        for size in _NUDGES:
            for weight, start in pairs:
                weight.copy_(start + size * torch.randn_like(start))
            try:
                outputs.append(network.raw(rows).double().cpu())
            except ValueError:  # such as amplitudes that have overflowed
                if not outputs:
                    raise
                outputs.append(torch.full_like(outputs[0], torch.nan))
    return torch.stack(outputs)


def could_be(output: str, outputs: Tensor) -> bool:
    """Whether these outputs stay in the range that this reading needs."""
    low, high = {"probabilities": (0, 1), "log_probabilities": (-torch.inf, 0), "expectation": (-1, 1)}.get(
        output, (-torch.inf, torch.inf)
    )
    outside = (outputs < low - _ROUNDING) | (outputs > high + _ROUNDING)
    return not (outside.any() or outputs[0].isnan().any())


def read_output(outputs: Tensor, classes: int, declared: str | None) -> str:
    width = outputs.shape[2]
    if width != classes and (width, classes) != (1, 2):
        noun = "output" if width == 1 else "outputs"
        raise ValueError(f"The model gives {width} {noun} a case, but y has {classes} classes.")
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
