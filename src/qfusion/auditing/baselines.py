"""Rivals with no network: our plain baselines, and the user's scikit-learn classifiers."""

import warnings

import numpy as np
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from qfusion.auditing.design import Split
from qfusion.auditing.names import BASELINES
from qfusion.auditing.networks import all_seeded
from qfusion.auditing.preparation import PreparedSplit
from qfusion.models.baselines import baseline_probabilities


def fit_baseline(name: str, split: PreparedSplit) -> np.ndarray:
    """The probabilities of the test cases."""
    x, validation, test = (split.inputs(name)[rows].numpy(force=True) for rows in split.rows)
    y, present = split.part(0)[1], np.unique(split.part(0)[1])
    with warnings.catch_warnings(), all_seeded(split.seed, "baseline"):
        warnings.simplefilter("ignore", ConvergenceWarning)
        if name in BASELINES:
            axis = 0 if x.ndim == 2 else None
            mean, spread = x.mean(axis=axis, dtype=float), x.std(axis=axis, dtype=float)
            spread = np.where(spread > 1e-12, spread, 1)
            x, validation, test = ((part - mean) / spread for part in (x, validation, test))
            # The nearest neighbour has no setting to choose, and predicting is its whole cost.
            choosing = slice(1 if name == "nearest_neighbour" else None)
            found = baseline_probabilities(
                (x, y),
                (validation[choosing], split.part(1)[1][choosing]),
                test,
                names=[name],
                monitor="loss",
                balanced=split.settings.balanced,
            )[name]
        else:
            model = clone(split.settings.baselines[name]).fit(x.reshape(len(x), -1), y)
            test = test.reshape(len(test), -1)
            has_chances = hasattr(model, "predict_proba")
            found = model.predict_proba(test) if has_chances else model.predict(test)[:, None] == present
    probabilities = np.zeros((len(test), split.classes))
    probabilities[:, present] = found
    return probabilities


def unsuited_baselines(first: PreparedSplit, splits: list[Split], labels: np.ndarray) -> dict[str, str]:
    """The plain baselines that this data rules out, with the reason."""
    cases, values = len(first.training), first.training[0].size
    reasons = {}
    if min(np.unique(labels[split.training], return_counts=True)[1].min() for split in splits) < 5:
        reasons["svm"] = "its probabilities need five training cases of each class"
    if cases**2 * max(values, 30) > 10**9:
        reasons["svm"] = "it is too slow on this much data"
    if cases**2 * max(values, 30) > 10**12:
        reasons["nearest_neighbour"] = "it is too slow on this much data"
    return reasons
