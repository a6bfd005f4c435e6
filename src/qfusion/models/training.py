"""The one training loop."""

import math
from collections.abc import Callable, Iterator
from copy import deepcopy
from dataclasses import dataclass
from itertools import chain, islice
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn
from tqdm import tqdm

from qfusion.models.streams import seeded, stream

Examples = tuple[np.ndarray, np.ndarray]  # inputs and integer labels


@dataclass(frozen=True, kw_only=True)
class Protocol:
    """How to train with AdamW on cross-entropy.

    With `one_cycle`, `learning_rate` is the schedule's peak. The checkpoint is the first epoch with the best
    validation value of `monitor`, and training stops `patience` epochs after it. A model with a method
    `objective(inputs, labels, epoch)`, which returns a loss and logits, is trained on that loss instead.
    """

    epochs: int
    batch_size: int
    learning_rate: float
    weight_decay: float
    patience: int
    monitor: Literal["loss", "accuracy"] = "loss"
    one_cycle: bool = False
    label_smoothing: float = 0.0
    class_weights: tuple[float, ...] | None = None
    clip_norm: float = 1.0
    drop_last: bool = False
    augment: Callable[[Tensor, np.random.Generator], Tensor] | None = None

    def __post_init__(self) -> None:
        for name in ("epochs", "batch_size", "patience", "learning_rate"):
            if not getattr(self, name) > 0:
                raise ValueError(f"{name} must be above 0, not {getattr(self, name)}.")

    def steps_per_epoch(self, cases: int) -> int:
        steps = cases // self.batch_size if self.drop_last else math.ceil(cases / self.batch_size)
        if not steps:
            raise ValueError(f"{cases} training cases do not fill one batch of {self.batch_size}.")
        return steps

    def loss(self, logits: Tensor, labels: Tensor) -> Tensor:
        weights = None if self.class_weights is None else logits.new_tensor(self.class_weights)
        return nn.functional.cross_entropy(logits, labels, weights, label_smoothing=self.label_smoothing)


@dataclass(frozen=True)
class Fit:
    """The checkpoint, the last weights, and a row of losses and accuracies for each epoch, counted from 1.

    Training figures are running means over the epoch's batches, with dropout and augmentation on.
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
    steps = _steps(model, training, protocol, seed, device)
    rows = []
    best_merit, best_epoch, best_weights = -math.inf, 0, {}
    bar = tqdm(total=protocol.epochs, unit="epoch", disable=not progress)
    with seeded(seed, "training"), bar:
        for epoch in range(1, protocol.epochs + 1):
            model.train()
            losses, _, correct, cases = np.transpose(
                list(islice(steps, protocol.steps_per_epoch(len(training[1]))))
            )
            logits, labels = _logits(model, validation[0]), torch.as_tensor(validation[1])
            loss = protocol.loss(logits, labels).item()
            if not math.isfinite(loss):
                raise FloatingPointError(f"The validation loss is {loss} after epoch {epoch}.")
            accuracy = (logits.argmax(dim=1) == labels).sum().item() / len(labels)
            rows.append((epoch, losses @ cases / cases.sum(), correct.sum() / cases.sum(), loss, accuracy))
            if after_epoch:
                after_epoch(model)
            bar.set_postfix(validation_accuracy=f"{accuracy:.3f}", refresh=False)
            bar.update()
            merit = accuracy if protocol.monitor == "accuracy" else -loss
            if merit > best_merit:
                best_merit, best_epoch, best_weights = merit, epoch, deepcopy(model.state_dict())
            elif epoch - best_epoch >= protocol.patience:
                break
    model.zero_grad()
    best = deepcopy(model)
    best.load_state_dict(best_weights)
    columns = ["epoch", "training_loss", "training_accuracy", "validation_loss", "validation_accuracy"]
    return Fit(best, model, best_epoch, pd.DataFrame(rows, columns=columns).set_index("epoch"))


def predict(model: nn.Module, inputs: np.ndarray) -> np.ndarray:
    """Class probabilities, shaped (cases, classes)."""
    return _logits(model, inputs).softmax(dim=1).numpy()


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
        for step in islice(_steps(copy, training, protocol, seed, device), steps):
            moves = [now.detach() - then for now, then in zip(copy.parameters(), start, strict=True)]
            marks["loss"].append(step.loss)
            marks["gradient_norm"].append(step.gradient_norm)
            marks["distance_moved"].append(nn.utils.get_total_norm(moves).item())
    return marks


def _steps(
    model: nn.Module, training: Examples, protocol: Protocol, seed: int, device: str
) -> Iterator[_Step]:
    inputs, labels = (torch.as_tensor(array, device=device) for array in training)
    weights = [weight for weight in model.parameters() if weight.requires_grad]
    optimiser = torch.optim.AdamW(
        weights, protocol.learning_rate, weight_decay=protocol.weight_decay, fused=True
    )
    per_epoch = protocol.steps_per_epoch(len(labels))
    schedule = None
    if protocol.one_cycle:
        schedule = torch.optim.lr_scheduler.OneCycleLR(
            optimiser, protocol.learning_rate, total_steps=protocol.epochs * per_epoch, pct_start=0.3
        )
    order, changes = stream(seed, "batch order"), stream(seed, "augmentation")
    for epoch in range(1, protocol.epochs + 1):
        batches = torch.from_numpy(order.permutation(len(labels))).split(protocol.batch_size)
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
            norm = nn.utils.clip_grad_norm_(weights, protocol.clip_norm)
            for name, value in (("loss", loss.item()), ("gradient", norm.item())):
                if not math.isfinite(value):
                    raise FloatingPointError(f"The {name} is {value} at step {step} of epoch {epoch}.")
            optimiser.step()
            if schedule:
                schedule.step()
            yield _Step(loss.item(), norm.item(), int((logits.argmax(dim=1) == y).sum()), len(y))


@torch.no_grad()
def _logits(model: nn.Module, inputs: np.ndarray) -> Tensor:
    model.eval()
    device = next(chain(model.parameters(), model.buffers())).device
    return torch.cat([model(batch.to(device)).cpu() for batch in torch.as_tensor(inputs).split(256)])
