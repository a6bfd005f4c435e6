"""An audit's options, checked before any work starts."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import torch
from torch import nn

from qfusion.auditing.arms import ARMS, BASELINES, DECIDING, HYBRID
from qfusion.auditing.outputs import OUTPUTS
from qfusion.auditing.stresses import STRESSES
from qfusion.models.hardware import use_hardware
from qfusion.stats import METRICS
from qfusion.text import listed

CONTROLS = ("no_entanglers", "frozen", "sine_cosine", "baselines", "held", "hardware")
SKEWED = 2  # the ratio of the largest class to the smallest from which accuracy misleads


@dataclass(frozen=True, kw_only=True)
class Settings:
    seeds: tuple[int, ...]
    folds: int
    metric: str
    positive: str | None
    margin: float
    controls: tuple[str, ...]
    baselines: Mapping[str, Any]
    preprocess: Any
    output: str | None
    train: Callable[..., Any] | None
    learning_rates: tuple[float, ...]
    epochs: int
    batch_size: int
    patience: int
    device: str

    def __post_init__(self) -> None:
        if not self.seeds or not all(isinstance(seed, Integral) and seed >= 0 for seed in self.seeds):
            raise ValueError("seeds must be whole numbers from 0 up, such as range(5).")
        if len(set(self.seeds)) < len(self.seeds):
            raise ValueError("A seed is repeated, which would count one run as two.")
        for name, least in {"folds": 2, "epochs": 1, "batch_size": 1, "patience": 1}.items():
            if not isinstance(value := getattr(self, name), Integral) or int(value) < least:
                raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}.")
        if not self.learning_rates or not all(0 < rate < math.inf for rate in self.learning_rates):
            raise ValueError("learning_rates must hold at least one rate, and each must be above 0.")
        choices = [("metric", self.metric, tuple(METRICS)), ("output", self.output or OUTPUTS[0], OUTPUTS)]
        choices += [("control", control, (*DECIDING, *CONTROLS)) for control in self.controls]
        for option, choice, known in choices:
            if choice not in known:
                raise ValueError(f"Unknown {option} {choice!r}. Choose from {', '.join(known)}.")
        if self.preprocess is not None and not hasattr(self.preprocess, "fit_transform"):
            raise TypeError(
                "preprocess must be a scikit-learn transformer, so that it can be refitted in each split. "
                "Wrap a plain function in sklearn.preprocessing.FunctionTransformer."
            )
        self._check_baselines()
        use_hardware(device=self.device, threads=torch.get_num_threads())

    def _check_baselines(self) -> None:
        ours = {HYBRID, *ARMS, *BASELINES, *STRESSES}
        for name, baseline in self.baselines.items():
            if not isinstance(name, str) or name in ours:
                raise ValueError(f"A baseline needs a name of its own, as text, and not {listed([name])}.")
            if isinstance(baseline, nn.Module) or not (hasattr(baseline, "fit") or callable(baseline)):
                raise TypeError(
                    f"The baseline {name!r} must be a scikit-learn classifier, or a function that returns a "
                    "new torch module."
                )
            if (
                hasattr(baseline, "fit")
                and self.needs_probabilities
                and not hasattr(baseline, "predict_proba")
            ):
                raise ValueError(f"{self.metric} needs probabilities, and {name!r} has no predict_proba.")

    @property
    def needs_probabilities(self) -> bool:
        return METRICS[self.metric].needs_probabilities

    @property
    def balanced(self) -> bool:
        """Whether training weighs the classes equally, so that it pulls the same way as the metric."""
        return self.metric != "accuracy" and not self.needs_probabilities


def default_metric(labels: np.ndarray) -> str:
    counts = np.unique(labels, return_counts=True)[1]
    return "balanced_accuracy" if counts.max() >= SKEWED * counts.min() else "accuracy"
