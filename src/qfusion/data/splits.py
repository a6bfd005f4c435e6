"""Cross-validation in which early stopping has rows of its own."""

from typing import NamedTuple

from sklearn.model_selection import StratifiedKFold, train_test_split

from qfusion.data.cases import Cases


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
