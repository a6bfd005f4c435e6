import numpy as np
import torch
from sklearn.metrics import accuracy_score, balanced_accuracy_score, f1_score, roc_auc_score
from torch import nn

from qfusion.data.cases import Cases
from qfusion.papers.adaptive_fusion.training import Checkpoints


def test_each_rule_keeps_the_epoch_that_scikit_learn_scores_highest():
    rng = np.random.default_rng(3)
    labels = (np.arange(39) < 7).astype(int)
    x = (rng.normal(size=(39, 2)) + labels[:, None]).astype(np.float32)
    checkpoints, model, logits = Checkpoints(Cases(x, labels, np.arange(39))), nn.Linear(2, 2), []
    for _ in range(30):
        with torch.no_grad():
            for weight in model.parameters():
                weight.copy_(torch.tensor(rng.normal(size=weight.shape)))
            logits.append(model(torch.tensor(x)).numpy())
        checkpoints.consider(model)

    epochs = set()
    for rule, score in {
        "accuracy": accuracy_score,
        "balanced_accuracy": balanced_accuracy_score,
        "f1": f1_score,
    }.items():
        merits = [
            (round(score(labels, z.argmax(1)), 9), roc_auc_score(labels, z[:, 1] - z[:, 0])) for z in logits
        ]
        best = merits.index(max(merits))
        epochs.add(best)
        assert checkpoints.details[rule]["epoch"] == best + 1
        np.testing.assert_array_equal(checkpoints.models[rule](torch.tensor(x)).detach(), logits[best])
    assert len(epochs) > 1
