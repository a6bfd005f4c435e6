"""The scores stored beside every set of held-out predictions."""

import numpy as np
from sklearn import metrics


def classification_scores(labels: np.ndarray, probabilities: np.ndarray) -> dict[str, float]:
    """Score (cases, classes) probabilities against labels 0, 1, ...

    Brier is summed over classes, and AUC is the mean over classes of one against the rest. Each class `c`
    also gets `recall_c`, `precision_c` and `f1_c`; a class that is never predicted has precision 0.
    """
    probabilities = np.asarray(probabilities, dtype=np.float64)
    classes = np.arange(probabilities.shape[1])
    if absent := np.setdiff1d(classes, labels).tolist():
        raise ValueError(f"No case has the label {absent[0]}, so its recall and AUC are undefined.")
    predictions = probabilities.argmax(axis=1)
    is_class = np.asarray(labels)[:, None] == classes
    precision, recall, f1, _ = metrics.precision_recall_fscore_support(
        labels, predictions, labels=classes, zero_division=0
    )
    scores = {
        "accuracy": metrics.accuracy_score(labels, predictions),
        "balanced_accuracy": recall.mean(),
        "macro_f1": f1.mean(),
        "auc": np.mean([metrics.roc_auc_score(is_class[:, c], probabilities[:, c]) for c in classes]),
        "log_loss": -np.log(probabilities[is_class].clip(min=np.finfo(np.float64).eps)).mean(),
        "brier": ((probabilities - is_class) ** 2).sum(axis=1).mean(),
    }
    for name, values in {"recall": recall, "precision": precision, "f1": f1}.items():
        scores |= {f"{name}_{c}": values[c] for c in classes}
    return {name: float(value) for name, value in scores.items()}
