"""Cross-validation in which early stopping has rows of its own."""

from typing import NamedTuple

import numpy as np
from sklearn.model_selection import StratifiedKFold, train_test_split

from qfusion.data.cases import Cases

TRAINING, VALIDATION, TEST = range(3)


class Fold(NamedTuple):
    training: Cases
    validation: Cases
    test: Cases


def cross_validation(cases: Cases, *, folds: int, validation_share: float, seed: int) -> list[Fold]:
    """Stratified folds that test every case once, and take their validation cases from the other folds."""
    result = []
    for others, test in StratifiedKFold(folds, shuffle=True, random_state=seed).split(cases.x, cases.y):
        training, validation = train_test_split(
            others, test_size=validation_share, stratify=cases.y[others], random_state=seed
        )
        result.append(Fold(cases.take(training), cases.take(validation), cases.take(test)))
    return result


def grouped_cross_validation(
    cases: Cases, groups: np.ndarray, *, folds: int, validation_share: float, generator: np.random.Generator
) -> list[Fold]:
    """Like `cross_validation`, with every group whole in one of a fold's three parts."""
    fold, result = deal_folds(cases.y, groups, folds=folds, generator=generator), []
    for number in range(folds):
        others = np.flatnonzero(fold != number)
        part = deal_folds(
            cases.y[others], groups[others], folds=round(1 / validation_share), generator=generator
        )
        result.append(
            Fold(*map(cases.take, (others[part > 0], others[part == 0], np.flatnonzero(fold == number))))
        )
    return result


def deal_folds(
    labels: np.ndarray, groups: np.ndarray, *, folds: int, generator: np.random.Generator
) -> np.ndarray:
    """The fold of each case, with every group kept whole and every class spread as evenly as it can be.

    Groups are shuffled, sorted by their rarest class and dealt like cards. Unlike scikit-learn's splitters,
    this takes classes with fewer cases than folds, and stays quick with a million groups.
    """
    names, group = np.unique(groups, return_inverse=True)
    rarity = np.bincount(labels).argsort(kind="stable").argsort()
    rarest = np.full(len(names), len(rarity))
    np.minimum.at(rarest, group, rarity[labels])
    order = np.lexsort((generator.random(len(names)), rarest))
    return (order.argsort() % folds)[group]
