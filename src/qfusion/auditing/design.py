"""Which cases are trained on, validated on and tested, and what leaks between them. All arms share this."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from qfusion.data.leakage import shared_groups
from qfusion.data.splits import TEST, TRAINING, VALIDATION, deal_folds
from qfusion.models.streams import stream
from qfusion.readers.leaks import close_leaks
from qfusion.readers.samples import Sample
from qfusion.text import listed

VALIDATION_PARTS = 5  # one of them, out of the cases that are not being tested


class Split(NamedTuple):
    seed: int
    fold: int
    training: np.ndarray
    validation: np.ndarray
    test: np.ndarray

    @property
    def own_seed(self) -> int:
        return int(stream(self.seed, f"fold {self.fold}").integers(2**32))


@dataclass(frozen=True, eq=False)
class Design:
    sample: Sample
    folds: int
    units: np.ndarray  # of each case: its group, joined with any that holds a copy of one of its cases
    usable: np.ndarray  # a mask, false for training cases that copy a test case or are related to one

    @property
    def name(self) -> str:
        return "cross_validation" if self.sample.parts is None else "fixed"

    @property
    def tested(self) -> np.ndarray:
        parts = self.sample.parts
        return np.arange(len(self.sample)) if parts is None else np.flatnonzero(parts == TEST)

    @property
    def tested_groups(self) -> np.ndarray | None:
        units = self.units[self.tested]
        return units if len(np.unique(units)) < len(units) else None

    def splits(self, seed: int) -> list[Split]:
        parts = self.sample.parts
        if parts is None:
            fold = deal_folds(self.sample.y, self.units, folds=self.folds, generator=stream(seed, "folds"))
            return [
                self._split(seed, n, fold != n, fold == n, stream(seed, "validation"))
                for n in range(self.folds)
            ]
        if (self.usable & (parts == VALIDATION)).any():
            rows = (np.flatnonzero(self.usable & (parts == part)) for part in (TRAINING, VALIDATION, TEST))
            return [self._checked(Split(seed, 0, *rows))]
        # A fixed test set is compared for one training set, so every seed gets the same.
        return [self._split(seed, 0, self.usable & (parts != TEST), parts == TEST, stream(0, "validation"))]

    def _split(
        self, seed: int, fold: int, is_other: np.ndarray, is_test: np.ndarray, generator: np.random.Generator
    ) -> Split:
        others = np.flatnonzero(is_other)
        labels = self.sample.y[others]
        part = deal_folds(labels, self.units[others], folds=VALIDATION_PARTS, generator=generator)
        # Validation must not take the last cases of a rare class.
        held = max(np.unique(part), key=lambda n: len(np.unique(labels[part != n])), default=0)
        return self._checked(
            Split(seed, fold, others[part != held], others[part == held], np.flatnonzero(is_test))
        )

    def _checked(self, split: Split) -> Split:
        present = np.unique(self.sample.y[split.training])
        if len(present) < 2:
            raise ValueError(
                "A split leaves fewer than two classes to train on "
                f"({listed(self.sample.classes[label] for label in present) or 'none'}), because a class "
                "lies in too few groups or only in the test set."
            )
        return split


def make_design(sample: Sample, folds: int) -> Design:
    """Copies and related cases stay together. A sample from Python is searched for them here."""
    if sample.copies is None:
        sample = close_leaks(sample)
    groups = np.arange(len(sample)) if sample.groups is None else sample.groups
    units = sample.units
    if sample.parts is None:
        if (count := len(np.unique(units))) < max(folds, 3):
            reasons = "".join(f" {leak}" for leak in sample.leaks)
            if sample.groups_were_found:
                reasons += (
                    " If those are no groups, name the right ones with --group, or say --group none "
                    "(groups=range(len(X)) in Python)."
                )
            raise ValueError(f"{count} independent cases or groups are too few for {folds} folds.{reasons}")
        return Design(sample, folds, units, np.ones(len(sample), dtype=bool))
    is_test = sample.parts == TEST
    assert sample.copies is not None
    is_copy = np.isin(sample.copies, sample.copies[is_test])
    if is_copy.all():
        raise ValueError("Every training case is also in the test set. Pass test cases that are held out.")
    shared = shared_groups(groups[~is_test], groups[is_test])
    is_related = np.isin(groups, shared)
    if len(shared) and (not sample.groups_were_found or is_related[~is_test].mean() > 0.5):
        raise ValueError(
            f"{len(shared):,} groups have cases in both the test set and the training data, which leaks. "
            + "".join(f"{leak} " for leak in sample.leaks)
            + "Split by group, or leave the test set out to cross-validate. Other groups can be given with "
            "--group or groups=."
        )
    return Design(sample, 1, units, is_test | ~(is_copy | is_related))


def leaks_found(design: Design) -> list[str]:
    sample = design.sample
    found = list(sample.leaks)
    if left_out := int((~design.usable).sum()):
        found.append(f"Copies or relatives of test cases: {left_out:,}. They were left out of training.")
    columns = sample.table.select_dtypes("number").items()
    if telling := [name for name, x in columns if _separates(x.to_numpy(float, na_value=np.nan), sample.y)]:
        found.append(
            f"The column {listed(telling)} separates the classes perfectly by itself, and was used. "
            "Remove it if it is an identifier, or would not be known when a prediction is needed."
        )
    return found


def _separates(values: np.ndarray, y: np.ndarray) -> bool:
    """Whether thresholds on these numbers alone classify every case that has one."""
    order = np.argsort(values)[: np.count_nonzero(~np.isnan(values))]
    changes = np.flatnonzero(np.diff(y[order]))
    return len(changes) == y.max() and bool((np.diff(values[order])[changes] > 0).all())


def leaks_unchecked(design: Design) -> list[str]:
    unchecked = [
        "Scaling, feature selection, oversampling or pretraining that saw all the cases beforehand.",
        "Inputs that were recorded after the outcome, or because of it.",
        "A model or settings that were chosen by looking at scores on these cases.",
    ]
    if design.sample.groups is None or design.sample.groups_were_found:
        unchecked.insert(
            0, "Cases of one patient or source that nothing in the data links: no groups were given."
        )
    if design.sample.x.ndim > 2:
        unchecked.append("Copies of an image that are flipped, rotated or cropped.")
    return unchecked
