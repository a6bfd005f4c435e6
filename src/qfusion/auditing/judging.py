"""From every arm's held-out predictions to comparisons and verdicts."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from qfusion.auditing.arms import DECIDING, HYBRID
from qfusion.auditing.design import Design, Split
from qfusion.auditing.fitting import Outcome, beats_chance
from qfusion.auditing.probe import Probe
from qfusion.auditing.settings import Settings
from qfusion.auditing.stresses import STRESSES
from qfusion.stats import NO_VERDICT, Comparison, compare, holm

FRAGILE = "the difference hangs on a few fits that did not learn"
_MOST_FAILURES = 1 / 3


@dataclass(frozen=True, eq=False)
class ArmResult:
    probabilities: np.ndarray  # (seeds, test cases, classes)
    failed: np.ndarray  # (seeds, test cases): predicted by a fit that did not learn
    failed_fits: int
    not_learnt: str | None  # the reason, if the arm as a whole did not learn
    learning_rate: float | None  # the one chosen most often
    cut_short: bool  # in most fits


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

    def pool(self, outcomes: list[Outcome]) -> ArmResult:
        probabilities = self._by_case([outcome.probabilities for outcome in outcomes])
        failures = [outcome.failure for outcome in outcomes if outcome.failure]
        labels, by_rank = np.tile(self.labels, len(probabilities)), self.settings.needs_probabilities
        not_learnt = None
        if len(failures) > _MOST_FAILURES * len(outcomes):
            not_learnt = f"in {len(failures)} of {len(outcomes)} fits, {failures[0]}"
        elif not beats_chance(labels, np.concatenate(list(probabilities)), by_rank=by_rank):
            not_learnt = "it is no better than chance on held-out cases"
        rates = Counter(outcome.learning_rate for outcome in outcomes)
        return ArmResult(
            probabilities=probabilities,
            failed=self._by_case([np.full(len(o.probabilities), bool(o.failure)) for o in outcomes]),
            failed_fits=len(failures),
            not_learnt=not_learnt,
            learning_rate=rates.most_common(1)[0][0],
            cut_short=2 * sum(outcome.cut_short for outcome in outcomes) > len(outcomes),
        )

    def verdicts(self, arms: dict[str, ArmResult], probe: Probe) -> dict[str, Comparison]:
        """The hybrid against every other arm. Those that only explain are corrected as one family."""
        results = {
            name: self._against(arms[HYBRID], arm, name) for name, arm in arms.items() if name != HYBRID
        }
        if probe.confounded:
            results["no_entanglers"] = _withheld(results["no_entanglers"], probe.confounded)
        apart = (*DECIDING, *STRESSES)
        return results | holm(
            {n: r for n, r in results.items() if n not in apart and r.verdict != NO_VERDICT}
        )

    def _against(self, hybrid: ArmResult, other: ArmResult, name: str) -> Comparison:
        result = self.compare(hybrid.probabilities, other.probabilities)
        if result.verdict == NO_VERDICT:
            return result
        if hybrid.not_learnt:
            return _withheld(result, f"the hybrid did not learn ({hybrid.not_learnt})")
        if other.not_learnt and name not in STRESSES:  # falling to chance under a stress is a finding
            return _withheld(result, f"this control did not learn ({other.not_learnt})")
        if (failed := hybrid.failed | other.failed).any() and result.verdict != "inconclusive":
            tied = np.where(failed[..., None], hybrid.probabilities, other.probabilities)
            if self.compare(hybrid.probabilities, tied).verdict != result.verdict:
                return _withheld(result, FRAGILE)
        return result

    def _by_case(self, parts: list[np.ndarray]) -> np.ndarray:
        """One array for each split, laid out as (seeds, test cases, ...)."""
        seeds, tested = self.settings.seeds, self.design.tested
        whole = np.empty((len(seeds), len(tested), *parts[0].shape[1:]), dtype=parts[0].dtype)
        for split, part in zip(self.splits, parts, strict=True):
            whole[seeds.index(split.seed), np.searchsorted(tested, split.test)] = part
        return whole


def _withheld(result: Comparison, reason: str) -> Comparison:
    return replace(result, verdict=NO_VERDICT, reason=reason)
