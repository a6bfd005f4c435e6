"""The one training loop."""

import math
from collections.abc import Callable, Iterator
from copy import deepcopy
from dataclasses import dataclass
from itertools import chain, islice
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from sklearn.metrics import roc_auc_score
from torch import Tensor, nn
from torch.optim import Optimizer
from tqdm import tqdm

from qfusion.models.protocol import Protocol
from qfusion.models.streams import seeded, stream

__all__ = ["Examples", "Fit", "Protocol", "fingerprint", "predict", "train"]

Examples = tuple[np.ndarray, np.ndarray]  # inputs and integer labels


@dataclass(frozen=True)
class Fit:
    """The checkpoint, the last weights, and a row of losses and accuracies for each epoch, counted from 1.

    Training figures are running means over the epoch's batches, with dropout and augmentation on. Each of
    the protocol's `part_rates` that has weights to train also gets its mean gradient norm.
    """

    best: nn.Module
    last: nn.Module
    best_epoch: int
    history: pd.DataFrame


class _Step(NamedTuple):
    loss: float
    gradient_norm: float
    correct: int
    cases: int
    part_norms: dict[str, float]


def train(
    model: nn.Module,
    training: Examples,
    validation: Examples,
    protocol: Protocol,
    *,
    seed: int,
    device: str = "cpu",
    progress: bool = True,
    after_epoch: Callable[[nn.Module], object] | None = None,
) -> Fit:
    """Train a copy of `model`. Batch order and augmentation depend on the seed alone, never on the model.

    `after_epoch` may look at the model as it learns; nothing that it returns reaches the training.
    """
    model = deepcopy(model).to(device)
    optimiser = protocol.make_optimiser(model)
    steps = _steps(model, optimiser, training, protocol, seed, device)
    rows = []
    best_merit, best_epoch, best_weights = (-math.inf, -math.inf), 0, {}
    bar = tqdm(total=protocol.epochs, unit="epoch", disable=not progress)
    with seeded(seed, "training"), bar:
        for epoch in range(1, protocol.epochs + 1):
            model.train()
            *figures, part_norms = zip(
                *islice(steps, protocol.steps_per_epoch(len(training[1]))), strict=True
            )
            losses, _, correct, cases = np.array(figures)
            logits, labels = _logits(model, validation[0]), torch.as_tensor(validation[1])
            loss = protocol.loss(logits, labels).item()
            if not math.isfinite(loss):
                raise FloatingPointError(f"The validation loss is {loss} after epoch {epoch}.")
            accuracy = (logits.argmax(dim=1) == labels).sum().item() / len(labels)
            rows.append(
                {
                    "epoch": epoch,
                    "training_loss": losses @ cases / cases.sum(),
                    "training_accuracy": correct.sum() / cases.sum(),
                    "validation_loss": loss,
                    "validation_accuracy": accuracy,
                }
                | {f"{part}_gradient": np.mean([each[part] for each in part_norms]) for part in part_norms[0]}
            )
            if protocol.monitor == "accuracy_then_auc":
                rows[-1]["validation_auc"] = _auc(logits, labels)
            if after_epoch:
                after_epoch(model)
            bar.set_postfix(validation_accuracy=f"{accuracy:.3f}", refresh=False)
            bar.update()
            merit = (-loss if protocol.monitor == "loss" else accuracy, rows[-1].get("validation_auc", 0.0))
            if merit > best_merit:
                best_merit, best_epoch, best_weights = merit, epoch, deepcopy(model.state_dict())
            elif epoch - best_epoch >= protocol.patience:
                break
            elif protocol.halve_after and (epoch - best_epoch) % protocol.halve_after == 0:
                for group in optimiser.param_groups:
                    group["lr"] /= 2
    model.zero_grad()
    best = deepcopy(model)
    best.load_state_dict(best_weights)
    return Fit(best, model, best_epoch, pd.DataFrame(rows).set_index("epoch"))


def predict(model: nn.Module, inputs: np.ndarray, *, dtype: torch.dtype | None = None) -> np.ndarray:
    """Class probabilities, shaped (cases, classes)."""
    return _logits(model, inputs).softmax(dim=1, dtype=dtype).numpy()


def fingerprint(
    model: nn.Module,
    training: Examples,
    protocol: Protocol,
    *,
    seed: int,
    device: str = "cpu",
    steps: int = 4,
) -> dict[str, list[float]]:
    """What `train` does in its first steps: cheap to replay, and moved by a changed gate, layer or rate."""
    copy = deepcopy(model).to(device).train()
    start = [weight.detach().clone() for weight in copy.parameters()]
    marks: dict[str, list[float]] = {"loss": [], "gradient_norm": [], "distance_moved": []}
    with seeded(seed, "training"):
        for step in islice(
            _steps(copy, protocol.make_optimiser(copy), training, protocol, seed, device), steps
        ):
            moves = [now.detach() - then for now, then in zip(copy.parameters(), start, strict=True)]
            marks["loss"].append(step.loss)
            marks["gradient_norm"].append(step.gradient_norm)
            marks["distance_moved"].append(nn.utils.get_total_norm(moves).item())
    return marks


def _steps(
    model: nn.Module, optimiser: Optimizer, training: Examples, protocol: Protocol, seed: int, device: str
) -> Iterator[_Step]:
    inputs, labels = (torch.as_tensor(array, device=device) for array in training)
    weights = [weight for weight in model.parameters() if weight.requires_grad]
    parts = {group["part"]: group["params"] for group in optimiser.param_groups if group["part"]}
    per_epoch = protocol.steps_per_epoch(len(labels))
    schedule = None
    if protocol.one_cycle:
        schedule = torch.optim.lr_scheduler.OneCycleLR(
            optimiser, protocol.learning_rate, total_steps=protocol.epochs * per_epoch, pct_start=0.3
        )
    order, changes = stream(seed, "batch order"), stream(seed, "augmentation")
    for epoch in range(1, protocol.epochs + 1):
        batches = torch.from_numpy(protocol.draw_epoch(training[1], order)).split(protocol.batch_size)
        for step, rows in enumerate(batches[:per_epoch], start=1):
            x, y = inputs[rows], labels[rows]
            x = protocol.augment(x, changes) if protocol.augment else x
            if objective := getattr(model, "objective", None):
                loss, logits = objective(x, y, epoch)
            else:
                logits = model(x)
                loss = protocol.loss(logits, y)
            optimiser.zero_grad()
            loss.backward()
            norms = {part: _gradient_norm(its).item() for part, its in parts.items()}
            norm = _gradient_norm(weights)
            if protocol.clip_norm:
                nn.utils.clip_grads_with_norm_(weights, protocol.clip_norm, norm)
            for name, value in (("loss", loss.item()), ("gradient", norm.item())):
                if not math.isfinite(value):
                    raise FloatingPointError(f"The {name} is {value} at step {step} of epoch {epoch}.")
            optimiser.step()
            if schedule:
                schedule.step()
            yield _Step(loss.item(), norm.item(), int((logits.argmax(dim=1) == y).sum()), len(y), norms)


def _gradient_norm(weights: list[nn.Parameter]) -> Tensor:
    return nn.utils.get_total_norm([weight.grad for weight in weights if weight.grad is not None])


def _auc(logits: Tensor, labels: Tensor) -> float:
    # Log odds, since probabilities round to 1 and would tie.
    odds = [
        logits[:, c] - logits[:, torch.arange(logits.shape[1]) != c].logsumexp(dim=1) for c in labels.unique()
    ]
    return float(
        np.mean([roc_auc_score(labels == c, each) for c, each in zip(labels.unique(), odds, strict=True)])
    )


@torch.no_grad()
def _logits(model: nn.Module, inputs: np.ndarray) -> Tensor:
    model.eval()
    device = next(chain(model.parameters(), model.buffers())).device
    return torch.cat([model(batch.to(device)).cpu() for batch in torch.as_tensor(inputs).split(256)])
