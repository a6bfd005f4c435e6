"""The scores stored beside every set of held-out predictions."""

import numpy as np
from scipy.stats import rankdata


def classification_scores(labels: np.ndarray, probabilities: np.ndarray) -> dict[str, float]:
    """Score probabilities against the true labels.

    Brier is summed over classes, and AUC is the mean over classes of one against the rest. Each class `c`
    also gets `recall_c`, `precision_c` and `f1_c`; a class that is never predicted has precision 0.

    Parameters
    ----------
    labels
        Shape (cases,), as 0, 1, ... Every class must occur.
    probabilities
        Shape (cases, classes).

    Returns
    -------
    dict
        accuracy, balanced_accuracy, macro_f1, auc, log_loss and brier, and each class's three scores.
    """
    # Plain counts, since scikit-learn's checks of its input would be most of the time of `qfusion verify`.
    probabilities = np.asarray(probabilities, dtype=np.float64)
    classes = np.arange(probabilities.shape[1])
    if absent := np.setdiff1d(classes, labels).tolist():
        raise ValueError(f"No case has the label {absent[0]}, so its recall and AUC are undefined.")
    is_class = np.asarray(labels)[:, None] == classes
    is_called = probabilities.argmax(axis=1)[:, None] == classes
    cases, calls, hits = (each.sum(axis=0) for each in (is_class, is_called, is_class & is_called))
    recall, precision, f1 = hits / cases, hits / calls.clip(min=1), 2 * hits / (cases + calls)
    wins = (rankdata(probabilities, axis=0) * is_class).sum(axis=0) - cases * (cases + 1) / 2
    scores = {
        "accuracy": hits.sum() / len(is_class),
        "balanced_accuracy": recall.mean(),
        "macro_f1": f1.mean(),
        "auc": np.mean(wins / (cases * (len(is_class) - cases))),
        "log_loss": -np.log(probabilities[is_class].clip(min=np.finfo(np.float64).eps)).mean(),
        "brier": ((probabilities - is_class) ** 2).sum(axis=1).mean(),
    }
    for name, values in {"recall": recall, "precision": precision, "f1": f1}.items():
        scores |= {f"{name}_{c}": values[c] for c in classes}
    return {name: float(value) for name, value in scores.items()}
