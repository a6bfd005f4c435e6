"""Trains and tests the arms on one split. Test rows are only ever transformed and predicted."""

import contextvars
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import torch
from sklearn import config_context
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import roc_auc_score
from sklearn.utils import compute_sample_weight
from torch import Tensor, nn

from qfusion.auditing.arms import (
    ARMS,
    BASELINES,
    HYBRID,
    NO_CIRCUIT,
    PLANTED,
    STRESSES,
    Observed,
    PlantedBranch,
    UnknownCaseError,
    make_arm,
    make_planted_arm,
    observe,
    stressed,
    told_cases,
)
from qfusion.auditing.arrays import as_inputs
from qfusion.auditing.design import Split
from qfusion.auditing.inputs import Settings
from qfusion.auditing.networks import BATCH, Batch, Classifier, all_seeded, circuits_of
from qfusion.auditing.probe import Probe
from qfusion.auditing.training import Cases, Finished, Member, predict, train_in_place, train_stacked
from qfusion.circuits.call_forms import Survey, survey
from qfusion.circuits.layer import NoStateError
from qfusion.circuits.listening import Listener, RefusedCircuitError, listening
from qfusion.circuits.rerouting import Sites
from qfusion.circuits.surgery import copy_model, recording
from qfusion.models.baselines import baseline_probabilities
from qfusion.models.protocol import Protocol
from qfusion.models.streams import stream
from qfusion.readers.samples import Sample

ABOVE_CHANCE = 0.02
_ENOUGH_CASES = 1024  # for a mean, or to see whether training did anything
_CASES_FOR_A_SCALE = 256
_SMALLEST_STACK = 6  # fewer networks train faster one by one
_IN_PREPROCESS = "It does so in preprocess=. Call a QNode there, in the same way for every case."


@dataclass(frozen=True)
class ArmFit:
    """One arm on one split."""

    probabilities: np.ndarray  # of the test cases
    failure: str | None = None
    learning_rate: float | None = None
    cut_short: bool = False  # the validation loss was still falling at the last epoch
    losses: list[list[float]] = field(default_factory=list)  # training and validation, for each epoch
    spread: float | None = None  # of a planted branch: the mean SD of the readouts that it copies


class _Trained(NamedTuple):
    network: Classifier
    loss: float = 0.0
    learning_rate: float = 0.0
    losses: np.ndarray = np.zeros((0, 2))


def beats_chance(labels: np.ndarray, probabilities: np.ndarray, *, by_rank: bool) -> bool:
    """By balanced accuracy or, where the metric needs no decision, by AUC."""
    present = np.unique(labels)
    if len(present) < 2:
        return True
    if by_rank:
        return mean_auc(labels, probabilities) > 0.5 + ABOVE_CHANCE
    recall = np.mean([(probabilities[labels == label].argmax(axis=1) == label).mean() for label in present])
    return bool(recall > (1 + 2 * ABOVE_CHANCE) / len(present))


def mean_auc(labels: np.ndarray, probabilities: np.ndarray) -> float:
    """Each class against the rest."""
    present = np.unique(labels)
    if len(present) < 2:
        return np.nan
    chosen = present[1:] if probabilities.shape[1] == 2 else present
    return float(np.mean([roc_auc_score(labels == label, probabilities[:, label]) for label in chosen]))


class Trial:
    """One split, preprocessed, and everything that its arms share.

    The networks are called on row numbers, which count through the training, validation and test cases.
    `in_preprocess` describes the circuits in `preprocess=`, once an earlier trial has found some.
    """

    def __init__(
        self, sample: Sample, split: Split, settings: Settings, in_preprocess: Survey | None = None
    ) -> None:
        self.sample, self.split, self.settings, self.in_preprocess = sample, split, settings, in_preprocess
        self.seed, self.classes = split.own_seed, len(sample.classes)
        self._parts = split.training, split.validation, split.test
        self.cases = np.concatenate(self._parts)
        self.labels = torch.as_tensor(sample.y[self.cases], device=settings.device)
        sizes = [len(part) for part in self._parts]
        self.rows = torch.arange(len(self.cases), device=settings.device).split(sizes)
        self._some = stream(self.seed, "examples").permutation(len(split.training))[:_ENOUGH_CASES]
        self.filters: dict[str, Observed] = {}  # the circuits in preprocess=
        self.stacked: dict[str, tuple[Classifier, dict[float, Finished | None]]] = {}  # by `train_together`
        self._untrained: Any = None
        self._hybrid: _Trained | Exception | None = None
        self._inputs = {HYBRID: self._preprocess_for_the_hybrid()}
        training, validation, self.test = np.split(self._inputs[HYBRID], np.cumsum(sizes[:2]))
        self.training = training, sample.y[split.training]
        self.validation = validation, sample.y[split.validation]

    def examples(self, count: int) -> Tensor:
        """The rows of some training cases."""
        return torch.as_tensor(self._some[:count], device=self.settings.device)

    def inputs(self, name: str) -> Tensor:
        """What an arm sees. Arms differ only where preprocessing runs a circuit."""
        if not self.filters or name in (HYBRID, "frozen"):
            name = HYBRID
        elif name not in ARMS:
            name = NO_CIRCUIT
        if name not in self._inputs:
            sites = make_arm(name, self._sites, self.filters, filling="linear", seed=self.seed)
            self._inputs[name] = self._preprocess(partial(sites.answering, layers=set()))[1]
        return torch.as_tensor(self._inputs[name], device=self.settings.device)

    def _preprocess_for_the_hybrid(self) -> np.ndarray:
        if self.settings.preprocess is None:
            return as_inputs(self.sample.rows(self.cases))
        if self.in_preprocess is None:
            try:
                return self._preprocess(lambda _: listening(Listener(set(), _IN_PREPROCESS)))[1]
            except RefusedCircuitError:
                runs = partial(self._fit_steps, self._parts[0]), partial(self._fit_steps, self._parts[0][1:])
                self.in_preprocess = survey(runs, {}, _IN_PREPROCESS)
        self._sites = sites = Sites(self.in_preprocess, _IN_PREPROCESS).eval()
        steps, inputs = self._preprocess(partial(sites.growing, layers=set(), weights=set()))
        some, circuits = self._parts[0][self._some[:_CASES_FOR_A_SCALE]], circuits_of(sites)
        with torch.no_grad(), sites.answering(len(some), set()), recording(circuits) as calls:
            steps.transform(self.sample.rows(some))
        self.filters = {name: Observed(circuits[name], each) for name, each in calls.items()}
        return inputs

    def _fit_steps(self, cases: np.ndarray) -> tuple[Any, Any]:
        steps = clone(self.settings.preprocess)
        return steps, steps.fit_transform(self.sample.rows(cases), self.sample.y[cases])

    def _preprocess(self, hearing: Callable[[int], AbstractContextManager[None]]) -> tuple[Any, np.ndarray]:
        """The fitted steps and every row's inputs. `hearing(cases)` deals with any circuit in them."""
        with all_seeded(self.seed, "preprocessing"), torch.set_grad_enabled(self.in_preprocess is None):
            with hearing(len(self._parts[0])):
                steps, *parts = self._fit_steps(self._parts[0])
            for cases in self._parts[1:]:
                with hearing(len(cases)):
                    parts.append(steps.transform(self.sample.rows(cases)))
        inputs = np.concatenate([as_inputs(part) for part in parts])
        if self.settings.arguments and inputs.shape[1:] != self.sample.x.shape[1:]:
            raise ValueError(
                "With several inputs, preprocess gets them end to end and must keep each column."
            )
        return steps, inputs

    def network(self, name: str, probe: Probe) -> Classifier:
        """The arm before training."""
        if name == PLANTED:
            return self._planted_network(probe)
        if name in self.settings.torch_baselines:
            return probe.blueprints[name].build(self.seed, self.inputs(name))
        if self._untrained is None:
            self._untrained = probe.blueprints[HYBRID].build(self.seed, self.inputs(HYBRID))
        if name == HYBRID:
            return self._untrained
        network = make_arm(name, self._untrained, self._observed, filling=probe.filling, seed=self.seed)
        network.use(self.inputs(name))
        return network

    @cached_property
    def _observed(self) -> dict[str, Observed]:
        with all_seeded(self.seed, "observing"):
            return observe(self._untrained, self.examples(_CASES_FOR_A_SCALE))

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

    def part(self, number: int) -> Cases:
        """The training (0), validation (1) or test (2) cases."""
        return Cases(self.rows[number], self.labels[self.rows[number]])

    def fit(self, name: str, probe: Probe) -> ArmFit:
        """Any arm, stress or baseline, by name."""
        try:
            if name in STRESSES:
                return self._fit_stress(name, probe)
            if name == HYBRID:
                return self._judged(self._trained_hybrid(probe))
            if name == PLANTED:
                fit = self._judged(self._search(name, probe))
                return replace(fit, spread=torch.cat(list(self._spreads(probe).values())).mean().item())
            if name in probe.sizes:
                return self._judged(self._search(name, probe))
            return self._fit_baseline(name)
        except FloatingPointError as error:
            return self._failed(f"training diverged at every learning rate ({error})")
        except NoStateError:
            return self._failed("an all-zero row, as a ReLU can give, reached an amplitude embedding")
        except UnknownCaseError as error:
            return self._failed(str(error))
        except Exception as error:
            error.add_note(f"This happened in {name!r}, seed {self.split.seed}, fold {self.split.fold}.")
            raise

    def _trained_hybrid(self, probe: Probe) -> _Trained:
        """Trained once, for its own fit, the stresses and the planted branch."""
        if self._hybrid is None:
            try:
                self._hybrid = self._search(HYBRID, probe)
            except (FloatingPointError, NoStateError) as error:
                self._hybrid = error
        if isinstance(self._hybrid, Exception):
            raise self._hybrid
        return self._hybrid

    @cached_property
    def _observed_after_training(self) -> dict[str, Observed]:
        assert isinstance(self._hybrid, _Trained)
        with all_seeded(self.seed, "observing"):
            return observe(self._hybrid.network, self.examples(_ENOUGH_CASES))

    def _fit_stress(self, stress: str, probe: Probe) -> ArmFit:
        trained, observed = self._trained_hybrid(probe), self._observed_after_training
        with all_seeded(self.seed, "testing"):
            return self._checked(
                predict(stressed(trained.network, stress, observed, self.seed), self.rows[2])
            )

    def _spreads(self, probe: Probe) -> dict[str, Tensor]:
        self._trained_hybrid(probe)
        return {name: each.readouts[0].std(dim=0) for name, each in self._observed_after_training.items()}

    def _planted_network(self, probe: Probe) -> Classifier:
        spreads = self._spreads(probe)
        is_told = told_cases(self.split.seed, len(self.sample))[self.cases]
        hybrid = copy_model(self._untrained)
        hybrid.use(self.inputs(PLANTED))
        return make_planted_arm(
            hybrid,
            self._observed,
            filling=probe.filling,
            orders=probe.row_orders,
            spreads=spreads,
            labels=self.labels,
            is_told=torch.as_tensor(is_told, device=self.settings.device),
            training_rows=self.examples(_CASES_FOR_A_SCALE),
            seed=self.seed,
        )

    def _search(self, name: str, probe: Probe) -> _Trained:
        """Train a copy at each learning rate, and keep the best on the validation cases."""
        start, stacked = self.stacked.pop(name) if name in self.stacked else (self.network(name, probe), {})
        if not probe.sizes[NO_CIRCUIT if name == PLANTED else name]:
            return _Trained(start)
        best, failures = None, []
        for rate in self.settings.learning_rates:
            try:
                candidate = self._train_copy(start, rate, stacked.get(rate))
            except (FloatingPointError, NoStateError) as error:
                failures.append(error)
            else:
                best = candidate if best is None or candidate.loss < best.loss else best
        if best is None:
            raise failures[-1]
        return best

    def _train_copy(self, start: Classifier, rate: float, finished: Finished | None) -> _Trained:
        network = copy_model(start)
        if finished:
            network.load_state_dict(finished.weights, strict=False)
            return _Trained(network, finished.losses[:, 1].min(), rate, finished.losses)
        with all_seeded(self.seed, "training"):
            if self.settings.train:
                return self._train_their_way(network, rate)
            losses = train_in_place(network, self.part(0), self.part(1), self.protocol(rate), self.seed)
        return _Trained(network, losses[:, 1].min(), rate, losses)

    def _train_their_way(self, network: Classifier, rate: float) -> _Trained:
        function: Any = self.settings.train
        training, validation = [(*network.model_inputs(rows), self.labels[rows]) for rows in self.rows[:2]]
        with self._recognising_cases(network):
            trained = contextvars.copy_context().run(
                function, network.train().model, training, validation, rate
            )
        if isinstance(trained, nn.Module):
            network.model = trained
        # Their loss is unknown. Unlike cross-entropy, Brier's score does not punish one for overconfidence.
        labels = self.validation[1]
        errors = ((predict(network, self.rows[1]) - np.eye(self.classes)[labels]) ** 2).sum(axis=1)
        weights = compute_sample_weight("balanced", labels) if self.settings.balanced else None
        if not np.isfinite(loss := float(np.average(errors, weights=weights))):
            raise FloatingPointError("the trained model gives NaN")
        return _Trained(network, loss, rate)

    @contextmanager
    def _recognising_cases(self, network: Classifier) -> Iterator[None]:
        """A user's function passes inputs and not row numbers, and the planted branch needs the rows."""
        if not any(isinstance(module, PlantedBranch) for module in network.modules()):
            yield
            return

        def keys(inputs: Any) -> list[bytes]:
            rows = torch.cat([x.reshape(len(x), -1).float() for x in inputs], dim=1)
            return [row.tobytes() for row in rows.numpy(force=True)]

        known = {key: row for row, key in enumerate(keys(network.model_inputs(torch.cat(self.rows[:2]))))}

        def recognise(_: nn.Module, inputs: tuple) -> None:
            rows = [known.get(key) for key in keys(inputs)]
            BATCH.set(None if None in rows else Batch(torch.tensor(rows, device=inputs[0].device), {}))

        with network.model.register_forward_pre_hook(recognise):
            yield

    def _judged(self, trained: _Trained) -> ArmFit:
        with all_seeded(self.seed, "testing"):
            fit = self._checked(predict(trained.network, self.rows[2]))
            fitted = np.nan_to_num(predict(trained.network, self.examples(_ENOUGH_CASES)))
        if not beats_chance(self.training[1][self._some], fitted, by_rank=self.settings.needs_probabilities):
            fit = replace(fit, failure="it stayed at chance on its own training cases")
        losses = trained.losses
        cut_short = len(losses) == self.settings.epochs and losses[:, 1].argmin() == len(losses) - 1
        return replace(
            fit, learning_rate=trained.learning_rate, cut_short=bool(cut_short), losses=losses.tolist()
        )

    def _fit_baseline(self, name: str) -> ArmFit:
        """One of our plain baselines, or the user's scikit-learn classifier."""
        x, validation, test = (self.inputs(name)[rows].numpy(force=True) for rows in self.rows)
        y, present = self.training[1], np.unique(self.training[1])
        with warnings.catch_warnings(), all_seeded(self.seed, "baseline"):
            warnings.simplefilter("ignore", ConvergenceWarning)
            if name in BASELINES:
                axis = 0 if x.ndim == 2 else None
                mean, spread = x.mean(axis=axis, dtype=float), x.std(axis=axis, dtype=float)
                spread = np.where(spread > 1e-12, spread, 1)
                x, validation, test = ((part - mean) / spread for part in (x, validation, test))
                # The nearest neighbour has no setting to choose, and predicting is its whole cost.
                choosing = slice(1 if name == "nearest_neighbour" else None)
                found = _quick_baselines(
                    (x, y),
                    (validation[choosing], self.validation[1][choosing]),
                    test,
                    names=[name],
                    monitor="loss",
                    balanced=self.settings.balanced,
                )[name]
            else:
                model = clone(self.settings.baselines[name]).fit(x.reshape(len(x), -1), y)
                test = test.reshape(len(test), -1)
                has_chances = hasattr(model, "predict_proba")
                found = model.predict_proba(test) if has_chances else model.predict(test)[:, None] == present
        probabilities = np.zeros((len(test), self.classes))
        probabilities[:, present] = found
        return self._checked(probabilities)

    def _checked(self, probabilities: np.ndarray) -> ArmFit:
        if np.isfinite(probabilities).all():
            return ArmFit(probabilities.astype(np.float32))
        return self._failed("it gave NaN for a test case")

    def _failed(self, reason: str) -> ArmFit:
        return ArmFit(np.full((len(self.test), self.classes), 1 / self.classes, dtype=np.float32), reason)


def train_together(trials: list[Trial], name: str, probe: Probe) -> None:
    """Train an arm for these trials in stacks, where that can be done. `Trial.fit` does whatever is left."""
    kinds: dict[tuple, list[tuple[Trial, Member]]] = {}
    for trial in trials:
        with suppress(FloatingPointError, NoStateError):  # which `fit` will meet again, and report
            start = trial.network(name, probe)
            trial.stacked[name] = start, {}
            for rate in trial.settings.learning_rates:
                member = Member(start, trial.part(0), trial.part(1), trial.protocol(rate), trial.seed)
                kinds.setdefault(member.kind(), []).append((trial, member))
    for pairs in kinds.values():
        if len(pairs) >= _SMALLEST_STACK:
            with all_seeded(0, "stacking"):
                results = train_stacked([member for _, member in pairs])
            for (trial, member), finished in zip(pairs, results, strict=True):
                trial.stacked[name][1][member.protocol.learning_rate] = finished


# Our baselines' inputs and settings are known to be sound, and checking them at every fit is slow.
_quick_baselines = config_context(assume_finite=True, skip_parameter_validation=True)(baseline_probabilities)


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
