# ---
# jupyter:
#   jupytext:
#     formats: ipynb,py:percent
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # A quantum view of a table
#
# Alavi et al. (arXiv:2610.21395) keep all of a table's features, and add a circuit's readouts beside them
# as a second *view*. This notebook cross-validates the simplest such model, Concat-CQ, against the same
# network without the circuit. Its data ship with scikit-learn, and it takes seconds.
#
# The paper leaves the batch size, the width, the patience and the validation share open. The values here
# are ours.

# %% tags=["parameters"]
seed: int = 0
dataset: str = "wdbc"  # wine, wdbc, digits, or digits_900 for a sample of the paper's size
model: str = "all"  # all, mlp or concat_cq
folds: int = 3
validation_share: float = 0.2
width: int = 32
epochs: int = 240
patience: int = 20
batch_size: int = 32
learning_rate: float = 0.001
device: str = "cpu"  # or cuda
threads: int = 1

# %%
import numpy as np
import pandas as pd

from qfusion.data.bundled import NAMES, load_bundled
from qfusion.models.hardware import use_hardware
from qfusion.models.multiview import ARMS, ConcatNet, Views
from qfusion.report.style import use_style
from qfusion.runs import Run

run = Run("multiview_benchmarks", choices={"dataset": NAMES, "model": ("all", *ARMS)})
use_hardware(device=device, threads=threads)
use_style()

# %% [markdown]
# ## The table and its folds
#
# Every row is tested once. Within a fold, a share of the other rows is set aside to decide when training
# stops.

# %%
from qfusion.data.splits import cross_validation

table = load_bundled(dataset)
run.add_data(table.checksum)
splits = cross_validation(table.cases, folds=folds, validation_share=validation_share, seed=seed)
pd.DataFrame([map(len, split) for split in splits], columns=splits[0]._fields).rename_axis("fold")

# %% [markdown]
# ## The circuit
#
# Nine principal components, squashed into angles, rotate nine qubits. Three layers of trained rotations and
# CNOT rings follow; the drawing shows the first. The 18 readouts are Z on each qubit and ZZ on each pair of
# neighbours.

# %%
from qfusion.circuits.multiview import QUBITS, WEIGHT_SHAPE, view_circuit
from qfusion.report.figures import show_circuit

show_circuit(view_circuit, np.zeros(QUBITS), np.zeros(WEIGHT_SHAPE)[:1])

# %% [markdown]
# ## The models
#
# The scaler and the principal components are fitted anew on each fold's training rows. Fitted on the whole
# table, they would carry something of the test rows into training.

# %% tags=["fingerprint"]
from qfusion.models.training import Protocol, fingerprint, predict, train

protocol = Protocol(
    epochs=epochs, patience=patience, batch_size=batch_size, learning_rate=learning_rate, weight_decay=0.001
)
shape = {"features": table.cases.x.shape[1], "classes": len(table.classes), "width": width}
nets = {arm: ConcatNet(arm, seed=seed, **shape) for arm in ARMS if model in ("all", arm)}


def prepare(split):
    """A fold's training, validation and test examples, as the models see them."""
    views = Views(split.training.x)
    return [(views(cases.x), cases.y) for cases in split]


for arm, net in nets.items():
    run.add_fingerprint(arm, fingerprint(net, prepare(splits[0])[0], protocol, seed=seed, device=device))
pd.DataFrame({arm: [sum(w.numel() for w in net.parameters())] for arm, net in nets.items()}, ["weights"])

# %% [markdown]
# ## Training and testing
#
# Both models see the same folds and the same batches, and start from the same weights on the features. Each
# is tested at the epoch of its lowest validation loss.

# %%
from tqdm import tqdm

from qfusion.stats.scores import classification_scores

pooled = {arm: np.empty((len(table.cases), len(table.classes))) for arm in nets}
for fold, split in enumerate(tqdm(splits, unit="fold")):
    training, validation, (test_views, _) = prepare(split)
    for arm, net in nets.items():
        fit = train(net, training, validation, protocol, seed=seed, device=device, progress=False)
        probabilities = predict(fit.best, test_views)
        pooled[arm][np.searchsorted(table.cases.ids, split.test.ids)] = probabilities
        run.add_evaluation(
            arm,
            fold=fold,
            scores=classification_scores(split.test.y, probabilities),
            details={"epoch": fit.best_epoch},
            cases=split.test.ids,
            labels=split.test.y,
            probabilities=probabilities,
        )

# %% [markdown]
# The scores pool the folds' predictions, as the paper's do. One seed cannot say whether a gap between the
# models is real: the tutorial shows how to ask.

# %%
scores = pd.DataFrame({arm: classification_scores(table.cases.y, pooled[arm]) for arm in nets})
scores.loc[["macro_f1", "accuracy", "log_loss"]].T.round(3)

# %% [markdown]
# ## The record

# %%
print(run.save())
