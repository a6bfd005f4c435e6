"""The settings of the training loop."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import torch
from sklearn.utils import compute_sample_weight
from torch import Tensor, nn


@dataclass(frozen=True, kw_only=True)
class Protocol:
    """How to train a classifier on cross-entropy.

    A model with a method `objective(inputs, labels, epoch)`, which returns a loss and logits, is trained on
    that loss instead.

    Parameters
    ----------
    epochs : int
        The most passes over the training cases.
    batch_size : int
        Cases in a step.
    learning_rate : float
        With `one_cycle`, the schedule's peak.
    weight_decay : float
        As the optimiser defines it.
    patience : int
        Training stops this many epochs after the checkpoint.
    monitor : {"loss", "accuracy", "accuracy_then_auc"}
        The checkpoint is the first epoch with the best validation value of this.
    optimiser : {"adamw", "adam_without_moments", "adagrad", "nesterov"}
        AdamW with no weight decay is Adam. Without moments, it acts as one that is built anew for every step.
        Nesterov's momentum is 0.9.
    part_rates : mapping of str to float
        Learning rates for some of the model's parts, by attribute name.
    one_cycle : bool
        Raise the rate for 30% of the steps, and then lower it.
    halve_after : int, optional
        The rates halve whenever this many epochs pass with no new checkpoint.
    tenfold_cut_every : int, optional
        The rates fall tenfold before each epoch whose number, counted from 1, is a multiple of this.
    label_smoothing : float
        The share of each target that is spread over all classes.
    class_weights : tuple of float, optional
        Each class's weight in the loss.
    balanced_sampling : bool
        Draw cases with replacement, so that every class is as likely.
    clip_norm : float or None
        The largest norm of a step's gradient.
    drop_last : bool
        Leave out an epoch's last batch if it is not full.
    augment : callable, optional
        Takes a batch of training inputs and a generator, and returns what the model sees.
    """

    epochs: int
    batch_size: int
    learning_rate: float
    weight_decay: float
    patience: int
    monitor: Literal["loss", "accuracy", "accuracy_then_auc"] = "loss"
    optimiser: Literal["adamw", "adam_without_moments", "adagrad", "nesterov"] = "adamw"
    part_rates: Mapping[str, float] = field(default_factory=dict)
    one_cycle: bool = False
    halve_after: int | None = None
    tenfold_cut_every: int | None = None
    label_smoothing: float = 0.0
    class_weights: tuple[float, ...] | None = None
    balanced_sampling: bool = False
    clip_norm: float | None = 1.0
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

    def draw_epoch(self, labels: np.ndarray, generator: np.random.Generator) -> np.ndarray:
        """One epoch's rows: each once, or drawn with replacement so that every class is as likely."""
        if not self.balanced_sampling:
            return generator.permutation(len(labels))
        weights = compute_sample_weight("balanced", labels)
        return generator.choice(len(labels), len(labels), p=weights / weights.sum())

    def make_optimiser(self, model: nn.Module) -> torch.optim.Optimizer:
        parts: dict[str | None, list[nn.Parameter]] = {}
        for name, weight in model.named_parameters():
            if weight.requires_grad:
                part = name.partition(".")[0]
                parts.setdefault(part if part in self.part_rates else None, []).append(weight)
        groups = [
            {"part": part, "params": weights, "lr": self.part_rates[part] if part else self.learning_rate}
            for part, weights in parts.items()
        ]
        if self.optimiser == "adagrad":  # with Keras's defaults, which keep the first steps small
            return torch.optim.Adagrad(
                groups, weight_decay=self.weight_decay, initial_accumulator_value=0.1, eps=1e-7
            )
        if self.optimiser == "nesterov":
            return torch.optim.SGD(groups, weight_decay=self.weight_decay, momentum=0.9, nesterov=True)
        betas = (0.0, 0.0) if self.optimiser == "adam_without_moments" else (0.9, 0.999)
        return torch.optim.AdamW(groups, betas=betas, weight_decay=self.weight_decay, fused=True)

    def loss(self, logits: Tensor, labels: Tensor) -> Tensor:
        weights = None if self.class_weights is None else logits.new_tensor(self.class_weights)
        return nn.functional.cross_entropy(logits, labels, weights, label_smoothing=self.label_smoothing)
