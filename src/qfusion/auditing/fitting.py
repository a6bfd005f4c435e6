"""Trains and tests one arm on one split. Test rows are only ever transformed and predicted."""

import copy
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import roc_auc_score
from sklearn.utils import compute_sample_weight
from torch import Tensor, nn

from qfusion.auditing.arms import ARMS, BASELINES, HYBRID, make_arm
from qfusion.auditing.design import Split
from qfusion.auditing.factory import Factory, all_seeded, build
from qfusion.auditing.inputs import as_inputs
from qfusion.auditing.outputs import Classifier
from qfusion.auditing.probe import PROBE_CASES, Probe
from qfusion.auditing.settings import Settings
from qfusion.auditing.stresses import stressed
from qfusion.auditing.watching import Inputs, inputs_of_circuits
from qfusion.models.baselines import baseline_probabilities
from qfusion.models.streams import stream
from qfusion.models.training import Examples, Protocol, predict, train
from qfusion.readers.samples import Sample

ABOVE_CHANCE = 0.02
_ENOUGH_CASES = 1024  # for a mean, or to see whether training did anything


@dataclass(frozen=True)
class Outcome:
    probabilities: np.ndarray  # of the test cases
    failure: str | None = None
    learning_rate: float | None = None
    cut_short: bool = False  # the validation loss was still falling at the last epoch


class _Candidate(NamedTuple):
    loss: float
    learning_rate: float
    network: nn.Module
    cut_short: bool


def beats_chance(labels: np.ndarray, probabilities: np.ndarray, *, by_rank: bool) -> bool:
    """By balanced accuracy or, where the metric needs no decision, by AUC."""
    present = np.unique(labels)
    if len(present) < 2:
        return True
    if by_rank:
        ranking = np.mean([roc_auc_score(labels == label, probabilities[:, label]) for label in present])
        return bool(ranking > 0.5 + ABOVE_CHANCE)
    recall = np.mean([(probabilities[labels == label].argmax(axis=1) == label).mean() for label in present])
    return bool(recall > (1 + 2 * ABOVE_CHANCE) / len(present))


class Trial:
    """One split, preprocessed, and everything that its arms share."""

    def __init__(self, make_model: Factory, sample: Sample, split: Split, settings: Settings) -> None:
        self.make_model, self.split, self.settings = make_model, split, settings
        self.seed, self.classes = split.own_seed, len(sample.classes)
        x = [sample.rows(rows) for rows in (split.training, split.validation, split.test)]
        if settings.preprocess is not None:
            with all_seeded(self.seed, "preprocessing"):
                steps = clone(settings.preprocess)
                x = [steps.fit_transform(x[0], sample.y[split.training]), *map(steps.transform, x[1:])]
        self.training: Examples = as_inputs(x[0]), sample.y[split.training]
        self.validation: Examples = as_inputs(x[1]), sample.y[split.validation]
        self.test = as_inputs(x[2])
        self.some = stream(self.seed, "examples").permutation(len(split.training))[:_ENOUGH_CASES]

    def examples(self, count: int = PROBE_CASES) -> Tensor:
        return torch.as_tensor(self.training[0][self.some[:count]], device=self.settings.device)

    def network(self, name: str, probe: Probe) -> nn.Module:
        """The arm before training."""
        if name == HYBRID or name in ARMS:
            hybrid, inputs = self._hybrid
            hybrid.output = probe.outputs[HYBRID]
            return make_arm(name, hybrid, inputs, gap=probe.gap, seed=self.seed)
        rival = build(self.settings.baselines[name], self.seed, self.examples())
        return Classifier(rival, probe.outputs[name], self.examples())

    def protocol(self, learning_rate: float) -> Protocol:
        settings, labels = self.settings, self.training[1]
        weights = 1 / np.bincount(labels, minlength=self.classes).clip(min=1)
        return Protocol(
            epochs=settings.epochs,
            batch_size=settings.batch_size,
            learning_rate=learning_rate,
            weight_decay=0.01,
            patience=settings.patience,
            class_weights=tuple(weights.tolist()) if settings.balanced else None,
            drop_last=len(labels) % settings.batch_size == 1,  # BatchNorm can't train on one case
        )

    def fit_network(self, name: str, probe: Probe) -> dict[str, Outcome]:
        """The arm's outcome and, for the hybrid, one for each stress."""
        stresses = probe.stresses if name == HYBRID else ()
        start = self.network(name, probe)
        try:
            best = self._search(start) if probe.sizes[name] else _Candidate(0, 0, start, False)
        except FloatingPointError as error:
            failed = Outcome(self._undecided(), f"training diverged at every learning rate ({error})")
            return dict.fromkeys([name, *stresses], failed)
        with all_seeded(self.seed, "testing"):
            outcome = self._tested(best.network)
            fitted = predict(best.network, self.training[0][self.some])
            by_rank = self.settings.needs_probabilities
            if not beats_chance(self.training[1][self.some], np.nan_to_num(fitted), by_rank=by_rank):
                outcome = replace(outcome, failure="it stayed at chance on its own training cases")
        outcomes = {name: replace(outcome, learning_rate=best.learning_rate, cut_short=best.cut_short)}
        for stress in stresses:
            with all_seeded(self.seed, "testing"):
                network = stressed(best.network, stress, self.examples(_ENOUGH_CASES), self.seed)
                outcomes[stress] = self._tested(network)
        return outcomes

    def fit_baseline(self, name: str) -> dict[str, Outcome]:
        """One of our plain baselines, or the user's scikit-learn classifier."""
        (x, y), present = self.training, np.unique(self.training[1])
        with warnings.catch_warnings(), all_seeded(self.seed, "baseline"):
            warnings.simplefilter("ignore", ConvergenceWarning)
            if name in BASELINES:
                axis = 0 if x.ndim == 2 else None
                mean, spread = x.mean(axis=axis, dtype=float), x.std(axis=axis, dtype=float)
                spread = np.where(spread > 1e-12, spread, 1)
                training, validation, test = (
                    (part - mean) / spread for part in (x, self.validation[0], self.test)
                )
                found = baseline_probabilities(
                    (training, y),
                    (validation, self.validation[1]),
                    test,
                    names=[name],
                    monitor="loss",
                    balanced=self.settings.balanced,
                )[name]
            else:
                model = clone(self.settings.baselines[name]).fit(x.reshape(len(x), -1), y)
                test = self.test.reshape(len(self.test), -1)
                has_chances = hasattr(model, "predict_proba")
                found = model.predict_proba(test) if has_chances else model.predict(test)[:, None] == present
        probabilities = np.zeros((len(self.test), self.classes), dtype=np.float32)
        probabilities[:, present] = found
        return {name: self._checked(probabilities)}

    @cached_property
    def _hybrid(self) -> tuple[Classifier, Inputs]:
        x = self.examples()
        hybrid = Classifier(build(self.make_model, self.seed, x), "logits", x)
        return hybrid, inputs_of_circuits(hybrid, x)

    def _search(self, start: nn.Module) -> _Candidate:
        best, failure = None, FloatingPointError()
        for rate in self.settings.learning_rates:
            try:
                with all_seeded(self.seed, "training"):
                    own = self.settings.train
                    candidate = self._train_their_way(own, start, rate) if own else self._train(start, rate)
            except FloatingPointError as error:
                failure = error
            else:
                best = candidate if best is None or candidate.loss < best.loss else best
        if best is None:
            raise failure
        return best

    def _train(self, start: nn.Module, rate: float) -> _Candidate:
        protocol, device = self.protocol(rate), self.settings.device
        fit = train(
            start, self.training, self.validation, protocol, seed=self.seed, device=device, progress=False
        )
        return _Candidate(
            fit.history.validation_loss.min(), rate, fit.best, fit.best_epoch == protocol.epochs
        )

    def _train_their_way(self, function: Callable[..., Any], start: Any, rate: float) -> _Candidate:
        network, device = copy.deepcopy(start).train(), self.settings.device
        training, validation = (
            (torch.tensor(x, dtype=network.dtype, device=device), torch.tensor(y, device=device))
            for x, y in (self.training, self.validation)
        )
        trained = function(network.model, training, validation, rate)
        if isinstance(trained, nn.Module):
            network.model = trained
        # Their loss is unknown. Unlike cross-entropy, Brier's score does not punish one for overconfidence.
        x, y = self.validation
        errors = ((predict(network, x) - np.eye(self.classes)[y]) ** 2).sum(axis=1)
        weights = compute_sample_weight("balanced", y) if self.settings.balanced else None
        if not np.isfinite(loss := float(np.average(errors, weights=weights))):
            raise FloatingPointError("The trained model gives NaN.")
        return _Candidate(loss, rate, network, False)

    def _tested(self, network: nn.Module) -> Outcome:
        return self._checked(predict(network, self.test).astype(np.float32))

    def _checked(self, probabilities: np.ndarray) -> Outcome:
        if np.isfinite(probabilities).all():
            return Outcome(probabilities)
        return Outcome(self._undecided(), "it gave NaN for a test case")

    def _undecided(self) -> np.ndarray:
        return np.full((len(self.test), self.classes), 1 / self.classes, dtype=np.float32)


def torch_rivals(baselines: Mapping[str, Any]) -> dict[str, Factory]:
    return {name: baseline for name, baseline in baselines.items() if not hasattr(baseline, "fit")}


def unsuited_baselines(first: Trial, splits: list[Split], labels: np.ndarray) -> dict[str, str]:
    """The plain baselines that this data rules out, with the reason."""
    cases, values = len(first.training[0]), first.training[0][0].size
    reasons = {}
    if min(np.unique(labels[split.training], return_counts=True)[1].min() for split in splits) < 5:
        reasons["svm"] = "its probabilities need five training cases of each class"
    if cases**2 * max(values, 30) > 10**9:
        reasons["svm"] = "it is too slow on this much data"
    if cases**2 * max(values, 30) > 10**12:
        reasons["nearest_neighbour"] = "it is too slow on this much data"
    return reasons
