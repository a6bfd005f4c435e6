"""One model's evidence over its planned seeds, in the shapes that the statistics take."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from qfusion.runs import Evaluation, PlannedRun, Record
from qfusion.stats import Comparison, compare
from qfusion.stats.scores import classification_scores


class MissingRunsError(ValueError):
    """A planned run has no record. Its neighbours are never averaged in its place."""


class HeldOut(NamedTuple):
    """Predictions in order of case id. `probabilities` and `folds` have a row for each seed."""

    cases: np.ndarray
    labels: np.ndarray
    probabilities: np.ndarray
    folds: np.ndarray
    groups: np.ndarray | None


@dataclass(frozen=True)
class Arm:
    """A model under one condition: for each seed, its record and its evaluations (one for each fold)."""

    records: dict[int, Record]
    evaluations: dict[int, list[Evaluation]]

    def scores(self) -> pd.DataFrame:
        """Scores and details, a row for each seed, averaged over any folds."""
        rows = [
            {"seed": seed, **each.details, **each.scores}
            for seed, folds in self.evaluations.items()
            for each in folds
        ]
        return pd.DataFrame(rows).groupby("seed").mean()

    def pooled_scores(self) -> pd.DataFrame:
        """Scores of all the folds' predictions together, a row for each seed."""
        rows = {seed: _pooled(folds) for seed, folds in self.evaluations.items()}
        scores = {seed: classification_scores(row.labels, row.probabilities) for seed, row in rows.items()}
        return pd.DataFrame(scores).T

    def arrays(self, name: str) -> list[np.ndarray]:
        return [record.arrays[name] for record in self.records.values()]

    def held_out(self) -> HeldOut:
        rows = [_pooled(folds) for folds in self.evaluations.values()]
        if not all(_same_cases(rows[0], row) for row in rows):
            raise ValueError("The seeds were tested on different cases.")
        return rows[0]._replace(
            probabilities=np.stack([r.probabilities for r in rows]), folds=np.stack([r.folds for r in rows])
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
        if {run_model or model, "all"} & {*str(run.parameters["model"]).split("+")}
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
    """`qfusion.compare` on the seeds planned for both arms, and on the cases that `keep` selects.

    The records give the design: folds mean cross-validation, and differing test cases repeated splits.
    """
    seeds = sorted(a.records.keys() & b.records.keys())
    rows = [[_pooled(arm.evaluations[seed]) for seed in seeds] for arm in (a, b)]
    if not all(_same_cases(x, y) and np.array_equal(x.folds, y.folds) for x, y in zip(*rows, strict=True)):
        raise ValueError("The two arms were tested on different cases or folds.")

    def by_seed(field: str, arm: int = 0) -> list[np.ndarray]:
        return [getattr(row, field)[keep] for row in rows[arm]]

    first = rows[0][0]
    design: dict[str, Any] = {"groups": None if first.groups is None else by_seed("groups")}
    if first.folds.any():
        design |= {"design": "cross_validation", "folds": by_seed("folds")}
    elif not all(_same_cases(first, row) for row in rows[0]):
        design |= {"design": "repeated_splits", "cases": by_seed("cases")}
    return compare(
        by_seed("labels"), by_seed("probabilities"), by_seed("probabilities", 1), **design | options
    )


def _pooled(folds: list[Evaluation]) -> HeldOut:
    return _pool(tuple(folds))


@lru_cache(maxsize=256)  # A chapter compares one arm with many, and each array is read from its file.
def _pool(folds: tuple[Evaluation, ...]) -> HeldOut:
    arrays = {name: np.concatenate([fold.arrays[name] for fold in folds]) for name in folds[0].arrays}
    arrays["folds"] = np.repeat(np.arange(len(folds)), [len(fold.arrays["cases"]) for fold in folds])
    # Half precision is for storage, and too coarse to sum losses in.
    arrays["probabilities"] = arrays["probabilities"].astype(float)
    order = np.argsort(arrays["cases"])
    ordered = {name: array[order] for name, array in arrays.items()}
    return HeldOut._make(map(ordered.get, HeldOut._fields))


def _same_cases(a: HeldOut, b: HeldOut) -> bool:
    return np.array_equal(a.cases, b.cases) and np.array_equal(a.labels, b.labels)
