"""From every arm's held-out predictions to comparisons and verdicts."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import reduce
from statistics import median_low
from typing import Any, Literal

import numpy as np

from qfusion.auditing.design import Design, Split
from qfusion.auditing.fitting import ArmFit, beats_chance, mean_auc
from qfusion.auditing.names import DECIDING, HYBRID, NO_CIRCUIT, NO_ENTANGLERS, PLANTED, RIVALS, STRESSES
from qfusion.auditing.planting import PLANTED_SHARE, told_cases
from qfusion.auditing.probe import Probe
from qfusion.auditing.settings import Settings
from qfusion.stats import NO_VERDICT, Comparison, compare, headline, holm

_MOST_FAILURES = 1 / 3


@dataclass(frozen=True, eq=False)
class ArmResult:
    probabilities: np.ndarray  # (seeds, test cases, classes)
    failed: np.ndarray  # (seeds, test cases): predicted by a fit that did not learn
    failed_fits: int
    not_learnt: str | None  # the reason, if the arm as a whole did not learn
    broke_down: bool  # whether that is for want of predictions, and not for staying at chance
    unfair: str | None  # a check that one of its fits failed
    learning_rate: float | None  # the one chosen most often
    cut_short: bool  # in most fits
    auc: float  # the mean over seeds
    fits: tuple[ArmFit, ...]


@dataclass(frozen=True, kw_only=True)
class PositiveControl:
    """Could a circuit have helped? What a branch that tells some labels gains over no circuit."""

    # "hears": the model can use a branch there. "deaf": it can't, though the data would have shown it.
    finding: Literal["hears", "deaf", "too few cases", "no verdict"]
    gain: Comparison  # the planted arm against no circuit
    possible: Comparison  # the same for a model that got every told case right
    share: float
    spread: float  # the mean SD of the trained circuit's readouts, at which the labels were told


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Findings:
    """All that an audit measured."""

    comparisons: dict[str, Comparison]
    planted: PositiveControl | None
    skipped: dict[str, str]
    leaks: tuple[str, ...]
    arms: dict[str, ArmResult]
    probe: Probe
    design: Design
    settings: Settings
    folds: np.ndarray  # (seeds, test cases)
    reference: str | None  # a description of the model, if it is ours

    @property
    def is_whole(self) -> bool:
        """Whether the model was compared whole, with no control built from it."""
        return NO_CIRCUIT not in self.comparisons

    @property
    def primary(self) -> tuple[str, ...]:
        """The rivals that decide whatever the results are."""
        return self.deciding if self.is_whole else DECIDING

    @property
    def first_comparison(self) -> Comparison:
        """For what all comparisons share: the hybrid's score, the metric, the margin and the cases."""
        return self.comparisons[self.primary[0]]

    @property
    def tuning(self) -> dict[str, dict[str, float]]:
        """For each kernel SVM, the medians of what its fits chose and measured."""
        return {
            name: {key: median_low(fit.tuning[key] for fit in arm.fits) for key in arm.fits[0].tuning}
            for name, arm in self.arms.items()
            if arm.fits[0].tuning
        }

    @property
    def deciding(self) -> tuple[str, ...]:
        """The controls on which the verdict rests."""
        return deciding_controls(self.comparisons)

    @property
    def verdict(self) -> str:
        verdict = reduce(headline, [self.comparisons[name].verdict for name in self.deciding])
        if verdict != "better" or NO_ENTANGLERS in self.comparisons or self.is_whole:
            return verdict
        # A circuit with no entanglers is its own classical twin. One that we can't see into may have none.
        return "equivalent" if self.probe.is_classical else NO_VERDICT


def beats_the_first_two(comparisons: Mapping[str, Comparison]) -> bool:
    return all(name in comparisons and comparisons[name].verdict == "better" for name in DECIDING)


def deciding_controls(comparisons: Mapping[str, Comparison]) -> tuple[str, ...]:
    if NO_CIRCUIT not in comparisons:
        return tuple(comparisons)
    return tuple(n for n in RIVALS if n in comparisons) if beats_the_first_two(comparisons) else DECIDING


class Judge:
    def __init__(self, design: Design, splits: list[Split], settings: Settings) -> None:
        self.design, self.splits, self.settings = design, splits, settings
        self.labels = design.sample.y[design.tested]
        self.folds = self._by_case([np.full(len(split.test), split.fold) for split in splits])

    def compare(self, a: np.ndarray, b: np.ndarray) -> Comparison:
        classes = np.array(self.design.sample.classes)
        return compare(
            classes[self.labels],
            a,
            b,
            metric=self.settings.metric,
            design=self.design.name,
            groups=self.design.tested_groups,
            margin=self.settings.margin,
            positive=self.settings.positive,
            folds=self.folds if self.design.name == "cross_validation" else None,
            classes=classes,
        )

    def rehearse(self) -> Comparison:
        """Fails now if the comparison would fail after training."""
        classes = len(self.design.sample.classes)
        undecided = np.full((*self.folds.shape, classes), 1 / classes)
        return self.compare(undecided, undecided)

    def pool(self, fits: list[ArmFit]) -> ArmResult:
        probabilities = self._by_case([fit.probabilities for fit in fits])
        failures = [why for fit in fits if (why := why_not_learnt(fit))]
        labels, by_rank = np.tile(self.labels, len(probabilities)), self.settings.needs_probabilities
        not_learnt = None
        if len(failures) > _MOST_FAILURES * len(fits):
            not_learnt = f"in {len(failures)} of {len(fits)} fits, {failures[0]}"
        elif not beats_chance(labels, np.concatenate(list(probabilities)), by_rank=by_rank):
            not_learnt = "it is no better than chance on held-out cases"
        failed = [np.full(len(fit.probabilities), bool(why_not_learnt(fit))) for fit in fits]
        rates = Counter(fit.learning_rate for fit in fits)
        return ArmResult(
            probabilities=probabilities,
            failed=self._by_case(failed),
            failed_fits=len(failures),
            not_learnt=not_learnt,
            broke_down=sum(bool(fit.failure) for fit in fits) > _MOST_FAILURES * len(fits),
            unfair=next((fit.unfair for fit in fits if fit.unfair), None),
            learning_rate=rates.most_common(1)[0][0],
            cut_short=2 * sum(fit.cut_short for fit in fits) > len(fits),
            auc=float(np.mean([mean_auc(self.labels, each) for each in probabilities])),
            fits=tuple(fits),
        )

    def verdicts(self, arms: dict[str, ArmResult], probe: Probe) -> dict[str, Comparison]:
        """The hybrid against every other arm. Those that only explain are corrected as one family."""
        rivals = [name for name in arms if name not in (HYBRID, PLANTED)]
        results = {name: self._against(arms, name, probe) for name in rivals}
        # A verdict that needs every one of several wins needs no correction for their number.
        apart = (*deciding_controls(results), *STRESSES)
        if probe.confounded and NO_ENTANGLERS in results and NO_ENTANGLERS not in apart:
            results[NO_ENTANGLERS] = _withheld(results[NO_ENTANGLERS], probe.confounded)
        results |= holm({n: r for n, r in results.items() if n not in apart and r.verdict != NO_VERDICT})
        if PLANTED in arms:
            results[PLANTED] = self._planted_gain(arms[PLANTED], arms[NO_CIRCUIT])
        return results

    def _planted_gain(self, planted: ArmResult, no_circuit: ArmResult) -> Comparison:
        """Staying at chance is a finding here. Only a fit that broke down says nothing."""
        result = self.compare(planted.probabilities, no_circuit.probabilities)
        for arm in (planted, no_circuit):
            broken = [why for fit in arm.fits if (why := fit.failure or fit.unfair)]
            if broken and result.verdict != NO_VERDICT:
                return _withheld(result, f"in {len(broken)} of {len(arm.fits)} fits, {broken[0]}")
        return result

    def positive_control(self, arms: dict[str, ArmResult], results: dict[str, Comparison]) -> PositiveControl:
        """Tell a model that ignores the planted labels from data in which they would not show."""
        sample, gain, plain = self.design.sample, results[PLANTED], arms[NO_CIRCUIT].probabilities
        is_told = np.stack(
            [told_cases(seed, len(sample))[self.design.tested] for seed in self.settings.seeds]
        )
        truth = np.eye(len(sample.classes), dtype=plain.dtype)[self.labels]
        possible = self.compare(np.where(is_told[..., None], truth, plain), plain)
        changes_nothing = np.allclose(arms[PLANTED].probabilities, plain, atol=1e-6)
        finding: Any = "too few cases"
        if gain.verdict == NO_VERDICT:
            finding = NO_VERDICT
        elif "better" in (gain.verdict, results[NO_CIRCUIT].verdict):
            finding = "hears"
        elif changes_nothing or (possible.verdict == "better" and gain.high < possible.difference / 2):
            finding = "deaf"
        spread = float(np.mean([fit.spread or 0.0 for fit in arms[PLANTED].fits]))
        return PositiveControl(
            finding=finding, gain=gain, possible=possible, share=PLANTED_SHARE, spread=spread
        )

    def _against(self, arms: dict[str, ArmResult], name: str, probe: Probe) -> Comparison:
        hybrid, other = arms[HYBRID], arms[name]
        result = self.compare(hybrid.probabilities, other.probabilities)
        if unfair := (probe.unfair if name in RIVALS else None) or other.unfair:
            return _withheld(result, unfair)
        if result.verdict == NO_VERDICT:
            return result
        if hybrid.not_learnt:
            return _withheld(result, f"the hybrid did not learn ({hybrid.not_learnt})")
        failed = hybrid.failed | other.failed
        if other.not_learnt and name not in STRESSES:  # falling to chance under a stress is a finding
            if other.broke_down or self._should_have_learnt(arms, name):
                subject = RIVALS.get(name, "this control")
                return _withheld(result, f"{subject} did not learn ({other.not_learnt})")
            failed = hybrid.failed
        if failed.any() and result.verdict != "inconclusive":
            tied = np.where(failed[..., None], hybrid.probabilities, other.probabilities)
            if self.compare(hybrid.probabilities, tied).verdict != result.verdict:
                return _withheld(result, "the difference hangs on a few fits that did not learn")
        return result

    def _should_have_learnt(self, arms: dict[str, ArmResult], name: str) -> bool:
        """Chance is a result, as for a linear map on circles. But a replacement should match no circuit."""
        simplest = arms[NO_CIRCUIT].probabilities
        return name == DECIDING[0] and self.compare(simplest, arms[name].probabilities).verdict == "better"

    def _by_case(self, parts: list[np.ndarray]) -> np.ndarray:
        """One array for each split, laid out as (seeds, test cases, ...)."""
        seeds, tested = self.settings.seeds, self.design.tested
        whole = np.empty((len(seeds), len(tested), *parts[0].shape[1:]), dtype=parts[0].dtype)
        for split, part in zip(self.splits, parts, strict=True):
            whole[seeds.index(split.seed), np.searchsorted(tested, split.test)] = part
        return whole


def _withheld(result: Comparison, reason: str) -> Comparison:
    return replace(result, verdict=NO_VERDICT, reason=reason)


def why_not_learnt(fit: ArmFit) -> str | None:
    return fit.failure or ("it stayed at chance on its own training cases" if fit.at_chance else None)
