"""One model's evidence over its planned seeds, in the shapes that the statistics take."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from qfusion.runs import Evaluation, PlannedRun, Record
from qfusion.stats import Comparison, compare


class MissingRunsError(ValueError):
    """A planned run has no record. Its neighbours are never averaged in its place."""


class HeldOut(NamedTuple):
    """Predictions in order of case id. `probabilities` and `folds` have a row for each seed."""

    cases: np.ndarray
    labels: np.ndarray
    probabilities: np.ndarray
    folds: np.ndarray


@dataclass(frozen=True)
class Arm:
    """A model under one condition: for each seed, its record and its evaluations (one for each fold)."""

    records: dict[int, Record]
    evaluations: dict[int, list[Evaluation]]

    def only(self, seeds: Collection[int]) -> "Arm":
        return Arm({seed: self.records[seed] for seed in seeds}, {s: self.evaluations[s] for s in seeds})

    def scores(self) -> pd.DataFrame:
        """Scores and details, a row for each seed, averaged over any folds."""
        rows = [
            {"seed": seed, **each.details, **each.scores}
            for seed, folds in self.evaluations.items()
            for each in folds
        ]
        return pd.DataFrame(rows).groupby("seed").mean()

    def arrays(self, name: str) -> list[np.ndarray]:
        return [record.arrays[name] for record in self.records.values()]

    def held_out(self) -> HeldOut:
        rows = [_pooled(folds) for folds in self.evaluations.values()]
        if not all(_same_cases(rows[0], row) for row in rows):
            raise ValueError("The seeds were tested on different cases.")
        return HeldOut(
            *rows[0][:2], np.stack([r.probabilities for r in rows]), np.stack([r.folds for r in rows])
        )


def select_arm(
    runs: Sequence[PlannedRun],
    *,
    model: str,
    condition: str = "clean",
    run_model: str | None = None,
    **parameters: Any,
) -> Arm:
    """The evaluations of `model` in the runs that have these parameters.

    `run_model` is those runs' `model` parameter, where it is neither this model nor `all`.
    """
    chosen = [
        run
        for run in runs
        if run.parameters["model"] in (run_model or model, "all")
        and parameters.items() <= run.parameters.items()
    ]
    what = ", ".join(f"{name}={value}" for name, value in {"model": model, **parameters}.items())
    if not chosen:
        raise ValueError(f"No run is planned with {what}.")
    if missing := [str(run.parameters["seed"]) for run in chosen if run.record is None]:
        raise MissingRunsError(f"No record of {what} for seed {', '.join(missing)}. `qfusion run` makes it.")
    records = {int(run.parameters["seed"]): run.record for run in chosen if run.record}
    if len(records) < len(chosen):
        raise ValueError(f"Several runs of one seed have {what}. Name the parameter that tells them apart.")
    evaluations = {}
    for seed, record in records.items():
        evaluations[seed] = [e for e in record.evaluations if (e.model, e.condition) == (model, condition)]
        if not evaluations[seed]:
            raise ValueError(f"{record.path.name} has no evaluation of {model} under {condition!r}.")
    return Arm(records, evaluations)


def compare_arms(a: Arm, b: Arm, *, keep: np.ndarray | slice = slice(None), **options: Any) -> Comparison:
    """`qfusion.compare` on the seeds planned for both arms, and on the cases that `keep` selects."""
    seeds = sorted(a.records.keys() & b.records.keys())
    first, second = a.only(seeds).held_out(), b.only(seeds).held_out()
    if not (_same_cases(first, second) and np.array_equal(first.folds, second.folds)):
        raise ValueError("The two arms were tested on different cases or folds.")
    if first.folds.any():
        options = {"design": "cross_validation", "folds": first.folds[:, keep], **options}
    return compare(first.labels[keep], first.probabilities[:, keep], second.probabilities[:, keep], **options)


def _pooled(folds: list[Evaluation]) -> HeldOut:
    cases, labels, probabilities = (
        np.concatenate([fold.arrays[name] for fold in folds]) for name in ("cases", "labels", "probabilities")
    )
    numbers = np.repeat(np.arange(len(folds)), [len(fold.arrays["cases"]) for fold in folds])
    order = np.argsort(cases)
    return HeldOut(cases[order], labels[order], probabilities[order], numbers[order])


def _same_cases(a: HeldOut, b: HeldOut) -> bool:
    return np.array_equal(a.cases, b.cases) and np.array_equal(a.labels, b.labels)
