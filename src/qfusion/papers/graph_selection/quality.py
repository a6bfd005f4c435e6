"""The DG-QFS paper's three measures of a set of features. It defines none in its text, so these are ours."""

import numpy as np
from scipy.stats import entropy

from qfusion.selection.ranking import absolute_correlations, to_unit_range

BINS = 16


def feature_quality(x: np.ndarray, y: np.ndarray) -> dict[str, float]:
    """Mean information about the label and mean entropy, in bits, and the mean absolute correlation.

    Each feature is cut into equal bins. Labels are 0, 1, ...
    """
    features = x.shape[1]
    bins = (to_unit_range(x) * BINS).astype(int).clip(max=BINS - 1)
    joint = np.zeros((features, BINS, y.max() + 1))
    np.add.at(joint, (np.arange(features), bins, y[:, None]), 1)
    own, both = (entropy(each, base=2, axis=1) for each in (joint.sum(axis=2), joint.reshape(features, -1)))
    return {
        "mutual_information": float(np.mean(own + entropy(np.bincount(y), base=2) - both)),
        "entropy": float(own.mean()),
        "redundancy": float(absolute_correlations(x).sum() / max(features * (features - 1), 1)),
    }
