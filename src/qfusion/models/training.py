"""The one training loop."""

import math
from collections.abc import Callable, Iterator
from copy import deepcopy
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any, NamedTuple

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
    """What `train` returns.

    Attributes
    ----------
    best, last : torch.nn.Module
        The model at its checkpoint, and after its last epoch.
    best_epoch : int
        The checkpoint's epoch, counted from 1.
    history : pandas.DataFrame
        A row of losses and accuracies for each epoch. The training ones are running means over the epoch's
        batches, with dropout and augmentation on. Each of the protocol's `part_rates` that has weights to
        train also gets its mean gradient norm.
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
    copy: bool = True,
) -> Fit:
    """Train a copy of `model`. Batch order and augmentation depend on the seed alone, never on the model.

    Parameters
    ----------
    model : torch.nn.Module
        Maps inputs of shape (cases, ...) to logits of shape (cases, classes). It is left as it is.
    training, validation : tuple of ndarray
        Inputs of shape (cases, ...) and integer labels of shape (cases,). The validation cases choose the
        checkpoint, and when to stop.
    protocol : Protocol
        The optimiser, the schedule and the stopping rule.
    seed : int
        Draws the batch order and the augmentation.
    device : str
        "cpu", or a CUDA device.
    progress : bool
        Show a progress bar.
    after_epoch : callable, optional
        Is shown the model after each epoch. Nothing that it returns reaches the training.
    copy : bool
        If false, `model` itself is trained and is left at its checkpoint, as both `best` and `last`.

    Returns
    -------
    Fit

    Raises
    ------
    FloatingPointError
        If a loss or a gradient is not finite.
    """
    model = (deepcopy(model) if copy else model).to(device)
    optimiser = protocol.make_optimiser(model)
    steps = _steps(model, optimiser, training, protocol, seed, device)
    rows = []
    best_merit, best_epoch, best_weights = (-math.inf, -math.inf), 0, {}
    bar = tqdm(total=protocol.epochs, unit="epoch", disable=not progress)
    with seeded(seed, "training"), bar:
        for epoch in range(1, protocol.epochs + 1):
            model.train()
            row = _training_scores(list(islice(steps, protocol.steps_per_epoch(len(training[1])))))
            row |= _validation_scores(model, validation, protocol)
            if not math.isfinite(loss := row["validation_loss"]):
                raise FloatingPointError(f"The validation loss is {loss} after epoch {epoch}.")
            rows.append({"epoch": epoch} | row)
            if after_epoch:
                after_epoch(model)
            bar.set_postfix(validation_accuracy=f"{row['validation_accuracy']:.3f}", refresh=False)
            bar.update()
            main_score = -loss if protocol.monitor == "loss" else row["validation_accuracy"]
            merit = (main_score, row.get("validation_auc", 0.0))
            if merit > best_merit:
                best_merit, best_epoch, best_weights = merit, epoch, _saved_weights(model)
            elif epoch - best_epoch >= protocol.patience:
                break
            elif protocol.halve_after and (epoch - best_epoch) % protocol.halve_after == 0:
                for group in optimiser.param_groups:
                    group["lr"] /= 2
    model.zero_grad()
    best = deepcopy(model) if copy else model
    best.load_state_dict(best_weights)
    return Fit(best, model, best_epoch, pd.DataFrame(rows).set_index("epoch"))


def predict(model: nn.Module, inputs: np.ndarray, *, dtype: torch.dtype | None = None) -> np.ndarray:
    """A model's class probabilities, with dropout off.

    Parameters
    ----------
    model : torch.nn.Module
        Maps inputs to logits.
    inputs : ndarray of shape (cases, ...)
    dtype : torch.dtype, optional
        The precision of the softmax. In single precision, confident predictions all round to 1.

    Returns
    -------
    ndarray of shape (cases, classes)
    """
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
    """What `train` does in its first steps: cheap to replay, and moved by a changed gate, layer or rate.

    Parameters
    ----------
    model, training, protocol, seed, device
        As for `train`.
    steps : int
        How many steps to take.

    Returns
    -------
    dict of str to list of float
        For each step, the loss, the gradient's norm and how far the weights have moved.
    """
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
        if protocol.tenfold_cut_every and epoch % protocol.tenfold_cut_every == 0:
            for group in optimiser.param_groups:
                group["lr"] /= 10
        drawn = torch.as_tensor(protocol.draw_epoch(training[1], order), device=device)
        batches = drawn.split(protocol.batch_size)
        for step, rows in enumerate(batches[:per_epoch], start=1):
            x, y = inputs[rows], labels[rows]
            x = protocol.augment(x, changes) if protocol.augment else x
            if objective := getattr(model, "objective", None):
                loss, logits = objective(x, y, epoch)
            else:
                logits = model(x)
                loss = protocol.loss(logits, y)
            for weight in weights:
                weight.grad = None
            loss.backward()
            norms = {part: _gradient_norm(its).item() for part, its in parts.items()}
            norm = _gradient_norm(weights)
            correct = (logits.argmax(dim=1) == y).sum()
            # Read together, since each reading makes the CPU wait for a GPU.
            loss_value, norm_value, correct_value = torch.stack([loss.detach(), norm, correct]).tolist()
            for name, value in (("loss", loss_value), ("gradient", norm_value)):
                if not math.isfinite(value):
                    raise FloatingPointError(f"The {name} is {value} at step {step} of epoch {epoch}.")
            # Well below the limit, clipping would multiply by exactly 1.
            if protocol.clip_norm and norm_value + 1e-6 > 0.999 * protocol.clip_norm:
                nn.utils.clip_grads_with_norm_(weights, protocol.clip_norm, norm)
            optimiser.step()
            if schedule:
                schedule.step()
            yield _Step(loss_value, norm_value, int(correct_value), len(y), norms)


def _training_scores(steps: list[_Step]) -> dict[str, float]:
    losses = np.array([step.loss for step in steps])
    cases = np.array([step.cases for step in steps], dtype=float)
    scores = {
        "training_loss": losses @ cases / cases.sum(),
        "training_accuracy": sum(step.correct for step in steps) / cases.sum(),
    }
    for part in steps[0].part_norms:
        scores[f"{part}_gradient"] = np.mean([step.part_norms[part] for step in steps])
    return scores


def _validation_scores(model: nn.Module, validation: Examples, protocol: Protocol) -> dict[str, float]:
    logits, labels = _logits(model, validation[0]), torch.as_tensor(validation[1])
    scores = {
        "validation_loss": protocol.loss(logits, labels).item(),
        "validation_accuracy": (logits.argmax(dim=1) == labels).sum().item() / len(labels),
    }
    if protocol.monitor == "accuracy_then_auc" and logits.isfinite().all():
        scores["validation_auc"] = _auc(logits, labels)
    return scores


def _gradient_norm(weights: list[nn.Parameter]) -> Tensor:
    """What `nn.utils.get_total_norm` computes, without first sorting the tensors by device at each step."""
    gradients = [weight.grad for weight in weights if weight.grad is not None]
    return torch.linalg.vector_norm(torch.stack(torch._foreach_norm(gradients or [torch.zeros(1)])))


def _saved_weights(model: nn.Module) -> dict[str, Any]:
    """A copy of the state. `deepcopy` takes several times as long over a small tensor."""
    state = model.state_dict()
    for name, value in state.items():
        state[name] = value.clone() if isinstance(value, Tensor) else deepcopy(value)
    return state


def _auc(logits: Tensor, labels: Tensor) -> float:
    areas = []
    for label in labels.unique():
        # Log odds, since probabilities round to 1 and would tie.
        others = logits[:, torch.arange(logits.shape[1]) != label]
        areas.append(roc_auc_score(labels == label, logits[:, label] - others.logsumexp(dim=1)))
    return float(np.mean(areas))


@torch.no_grad()
def _logits(model: nn.Module, inputs: np.ndarray) -> Tensor:
    model.eval()
    device = next(chain(model.parameters(), model.buffers())).device
    return torch.cat([model(batch.to(device)).cpu() for batch in torch.as_tensor(inputs).split(256)])
