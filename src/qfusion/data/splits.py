"""Cross-validation in which early stopping has rows of its own."""

from typing import NamedTuple

import numpy as np
from sklearn.model_selection import StratifiedKFold, train_test_split

from qfusion.data.cases import Cases

TRAINING, VALIDATION, TEST = range(3)


class Fold(NamedTuple):
    """The cases that fit a model, those that choose its checkpoint, and those that score it."""

    training: Cases
    validation: Cases
    test: Cases


def cross_validation(cases: Cases, *, folds: int, validation_share: float, seed: int) -> list[Fold]:
    """Stratified folds that test every case once, and take their validation cases from the other folds.

    Parameters
    ----------
    cases : Cases
    folds : int
        How many folds, 2 or more.
    validation_share : float
        The share of a fold's other cases that validate.
    seed : int
        Draws the folds.

    Returns
    -------
    list of Fold
        Each unpacks to its training, validation and test cases.
    """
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
    """Like `cross_validation`, with every group whole in one of a fold's three parts.

    Parameters
    ----------
    cases, folds, validation_share
        As for `cross_validation`. The share is rounded to one over a whole number.
    groups : ndarray of shape (cases,)
        Equal for cases that must stay together.
    generator : numpy.random.Generator
        Draws the folds.

    Returns
    -------
    list of Fold
    """
    fold_of_case = deal_folds(cases.y, groups, folds=folds, generator=generator)
    result = []
    for number in range(folds):
        test, others = np.flatnonzero(fold_of_case == number), np.flatnonzero(fold_of_case != number)
        inner = deal_folds(
            cases.y[others], groups[others], folds=round(1 / validation_share), generator=generator
        )
        result.append(Fold(cases.take(others[inner > 0]), cases.take(others[inner == 0]), cases.take(test)))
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
