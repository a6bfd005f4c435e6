"""How Sobrinho et al. (arXiv:2604.22903) train: their settings, and their rules for a checkpoint."""

from copy import deepcopy
from dataclasses import dataclass, replace

import torch
from torch import nn

from qfusion.data.cases import Cases
from qfusion.models.augmentation import Augmentation
from qfusion.models.training import Protocol, predict
from qfusion.papers.adaptive_fusion.branches import CLASSICAL_FEATURES
from qfusion.stats.scores import classification_scores

_HEAD_RATES = {"shf": 0.001, "dhf": 0.1, "tshf": 0.1}
_BRANCH_RATES = {"classical": 0.0001, "second": 0.01, "log_gamma": 0.01}
# Each rule for a checkpoint, and the validation score that it goes by. F1 takes label 1 as positive.
RULES = {"accuracy": "accuracy", "balanced_accuracy": "balanced_accuracy", "f1": "f1_1"}


@dataclass(frozen=True)
class Stages:
    """Each stage's protocol: Adam on flipped and rotated images, drawn so that all classes are as likely.

    Parameters
    ----------
    classical_epochs, circuit_epochs : int
        For a classical branch alone, and for a circuit or one of its controls alone.
    fusion_epochs : int
    batch_size : int
    """

    classical_epochs: int
    circuit_epochs: int
    fusion_epochs: int
    batch_size: int

    def alone(self, branch: str) -> Protocol:
        """For one branch with a linear head."""
        epochs = self.classical_epochs if branch in CLASSICAL_FEATURES else self.circuit_epochs
        return self._protocol(epochs, 0.001)

    def fusion(self, fusion: str) -> Protocol:
        """The branches and γ learn at rates of their own, and the projections at the head's."""
        rate = _HEAD_RATES[fusion]
        rates = {"classical_projection": rate, "second_projection": rate} | _BRANCH_RATES
        return replace(self._protocol(self.fusion_epochs, rate), part_rates=rates)

    def longer(self) -> Protocol:
        """Our control: a trained classical branch goes on alone, as it would have inside a fusion."""
        return self._protocol(self.fusion_epochs, _BRANCH_RATES["classical"])

    def _protocol(self, epochs: int, learning_rate: float) -> Protocol:
        return Protocol(
            epochs=epochs,
            patience=epochs,
            monitor="accuracy_then_auc",
            batch_size=self.batch_size,
            drop_last=True,
            balanced_sampling=True,
            augment=Augmentation(horizontal_flip=0.5, degrees=15),
            learning_rate=learning_rate,
            weight_decay=0,
            clip_norm=None,
        )


class Checkpoints:
    """Keeps the best model by each of `RULES`, so that one training shows what each rule would choose.

    Parameters
    ----------
    validation : Cases
        The cases that choose. Their AUC breaks ties, and after that the earlier epoch wins.

    Attributes
    ----------
    models : dict of str to torch.nn.Module
        The checkpoint of each rule.
    details : dict of str to dict
        Its epoch, counted from 1, and its validation scores.
    """

    def __init__(self, validation: Cases) -> None:
        self.models: dict[str, nn.Module] = {}
        self.details: dict[str, dict[str, float]] = {}
        self._validation = validation
        self._merits: dict[str, tuple[float, float]] = {}
        self._epoch = 0

    def consider(self, model: nn.Module) -> None:
        """Call this after every epoch."""
        self._epoch += 1
        probabilities = predict(model, self._validation.x, dtype=torch.float64)
        scores = classification_scores(self._validation.y, probabilities)
        for rule, score in RULES.items():
            merit = (scores[score], scores["auc"])
            if rule not in self._merits or merit > self._merits[rule]:
                self._merits[rule], self.models[rule] = merit, deepcopy(model)
                self.details[rule] = {f"validation_{name}": scores[name] for name in (*RULES.values(), "auc")}
                self.details[rule]["epoch"] = self._epoch
