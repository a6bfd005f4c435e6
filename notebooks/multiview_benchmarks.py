# ---
# jupyter:
#   jupytext:
#     formats: ipynb,py:percent
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # A quantum view of a table
#
# Alavi et al. (arXiv:2610.21395) keep all of a table's features, and add a circuit's readouts beside them
# as a second *view*. This notebook cross-validates their ways to fuse the two on one table, from one seed.
# The experiment `matched` is their Table 4, whose networks have about the same size. `stages` is their
# Table 7, which moves the point where the views meet. `stages_plain` is Table 7 with the paper's other way to
# turn a component t into an angle, π tanh(t).
#
# The defaults are Table 4's. `notebooks/plan.yml` has Table 7's, and the choices that the paper leaves open.

# %% tags=["parameters"]
seed: int = 0
dataset: str = "wdbc"  # wine, wdbc, digits, digits_900, steel, covertype, covertype_sample or fashion_3000
experiment: str = "matched"  # or stages, or stages_plain
model: str = "all"  # all, one arm, several joined as in mlp+concat_cq, or planted or teacher
folds: int = 3
validation_share: float = 0.2
epochs: int = 240
patience: int = 20
batch_size: int = 32
learning_rate: float = 0.001
device: str = "cpu"  # or cuda
threads: int = 1

# %%
import numpy as np
import pandas as pd

from qfusion.data import load_table
from qfusion.data.tabular import NAMES
from qfusion.models import use_hardware
from qfusion.papers.multiview_fusion.table_arms import ARMS, REPLACEMENTS, make_network
from qfusion.report.style import use_style
from qfusion.runs import Run, choose_arms

run = Run("multiview_benchmarks", choices={"dataset": NAMES, "experiment": tuple(ARMS)}, half_precision=True)
is_positive_control = model in ("planted", "teacher")  # Those two have their own section, at the end.
chosen = [] if is_positive_control else choose_arms(model, [*ARMS[experiment], "logistic", "svm", "boosting"])
arms = [name for name in ARMS[experiment] if name in chosen]
use_hardware(device=device, threads=threads)
use_style()

# %% [markdown]
# ## The table and its folds
#
# Every row is tested once. Within a fold, a share of the other rows is set aside to decide when training
# stops.

# %%
from qfusion.data import cross_validation

table = load_table(dataset)
run.add_data(table.checksum)
splits = cross_validation(table.cases, folds=folds, validation_share=validation_share, seed=seed)
pd.DataFrame([map(len, split) for split in splits], columns=splits[0]._fields).rename_axis("fold")

# %% [markdown]
# ## The circuit
#
# Nine principal components, squashed into angles, rotate nine qubits. Three layers of trained rotations and
# CNOT rings follow; the drawing shows the first. The 18 readouts are Z on each qubit and ZZ on each pair of
# neighbours. In `stages`, the later layers' CNOTs skip a qubit or two, and each angle has a trained scale.

# %% caption="The nine-qubit circuit: the encoding, and the first layer of turns and CNOTs."
from qfusion.papers.multiview_fusion.circuits import QUBITS, WEIGHT_SHAPE, view_circuit
from qfusion.report.figures import show_circuit

show_circuit(view_circuit, np.zeros(QUBITS), np.zeros(WEIGHT_SHAPE)[:1])

# %% [markdown]
# ## The networks
#
# An arm's *route* is how it joins the views. Arms that end in `_c` have a classical layer in the circuit's
# place. Those that end in `_0` have nothing there, and `q_mask` hides the readouts. A *compressed* arm sees
# principal components, and not the features.
#
# The scaler and the components are fitted anew on each fold's training rows. Fitted on the whole table, they
# would carry something of the test rows into training.

# %% tags=["fingerprint"]
from dataclasses import replace

from qfusion.data import Fold
from qfusion.models import Protocol, Setup, count_weights, fingerprint, predict, train
from qfusion.papers.multiview_fusion.table_views import Views

protocol = Protocol(
    epochs=epochs, patience=patience, batch_size=batch_size, learning_rate=learning_rate, weight_decay=0.001
)


def prepare(name, views, split):
    """An untrained network, with the fold's training, validation and test rows as it sees them."""
    arm = ARMS[experiment][name]
    form = {"compressed": arm.compressed, "encoding": arm.encoding}
    seen = Fold(*(replace(cases, x=views(cases.x, **form)) for cases in split))
    shape = {"features": seen.test.x.shape[1] - QUBITS, "classes": len(table.classes)}
    return Setup(name, make_network(experiment, name, seed=seed, **shape), seen, protocol)


views, rows = Views(splits[0].training.x), {}
run.add_fingerprint("views", {"spread": views.spread})
for name in REPLACEMENTS[experiment] if is_positive_control else arms:
    _, net, (training, _, _), _ = prepare(name, views, splits[0])
    run.add_fingerprint(name, fingerprint(net, training.examples, protocol, seed=seed, device=device))
    arm = ARMS[experiment][name]
    rows[name] = {"route": arm.route, "compressed": arm.compressed, "weights": count_weights(net)}
pd.DataFrame(rows).T

# %% [markdown]
# ## Training and testing
#
# The record keeps a model's prediction for every test row, since comparing two models needs to know *which*
# rows each gets wrong.
#
# All networks see the same folds and the same batches, and the parts that they share start from the same
# weights. Each is tested at the epoch of its lowest validation loss. For a hybrid we also count the
# predictions that change when its readouts are held at their training mean.

# %%
import torch
from tqdm import tqdm

from qfusion.circuits import CircuitLayer, hold_circuits

fold_views = [Views(split.training.x) for split in splits]
for fold, split in enumerate(tqdm(splits, unit="fold")):
    for name in arms:
        _, net, seen, _ = prepare(name, fold_views[fold], split)
        training, validation, inputs = seen.training.examples, seen.validation.examples, seen.test.x
        fit = train(net, training, validation, protocol, seed=seed, device=device, progress=False)
        probabilities = predict(fit.best, inputs)
        details = {"epoch": fit.best_epoch, "epochs_run": len(fit.history), "weights": count_weights(net)}
        if any(isinstance(part, CircuitLayer) for part in net.modules()):
            held = predict(hold_circuits(fit.best, torch.as_tensor(training[0], device=device)), inputs)
            details["changed_when_held"] = np.mean(held.argmax(axis=1) != probabilities.argmax(axis=1))
        if hasattr(net, "gate"):
            details["gate"] = fit.best.gate.sigmoid().item()
        details["features"] = inputs.shape[1] - QUBITS
        run.add_predictions(name, split.test, probabilities, fold=fold, details=details)

# %% [markdown]
# Plain classifiers give those scores a scale. They fit the same training rows, and choose their settings on
# the same validation rows.

# %%
from qfusion.models import baseline_probabilities

plain = [name for name in chosen if name not in arms]
for fold, split in enumerate(splits):
    training, validation, (inputs, _) = ((fold_views[fold].standardised(cases.x), cases.y) for cases in split)
    found = baseline_probabilities(training, validation, inputs, names=plain, monitor="loss")
    for name, probabilities in found.items():
        run.add_predictions(name, split.test, probabilities, fold=fold)

# %% [markdown]
# ## Could a circuit have helped?
#
# Two checks take the place of the real arms. With `model=planted`, each hybrid's circuit gives way to a
# branch that tells the true label of a share of the rows. A network that can hear its circuit must gain from
# that.

# %%
from qfusion.models import planted_setups

if model == "planted":
    for fold, split in enumerate(tqdm(splits, unit="fold")):
        for name in REPLACEMENTS[experiment]:
            for setup in planted_setups(prepare(name, fold_views[fold], split), seed=seed):
                run.add_predictions(setup.name, split.test, setup.tested(seed=seed, device=device), fold=fold)

# %% [markdown]
# With `model=teacher`, the labels say whether one readout of the untrained circuit is above its median. On
# the first fold, each hybrid learns them from that circuit's angles and from new ones, beside its
# replacement. So does the circuit `alone`, with a linear head and no classical path.

# %%
from qfusion.models import teacher_scores, teacher_setups
from qfusion.papers.multiview_fusion.fusion_routes import ReaderNet

if model == "teacher":
    pairs = [
        [prepare(name, fold_views[0], splits[0]) for name in pair]
        for pair in REPLACEMENTS[experiment].items()
    ]
    alone = [
        each._replace(name="alone", network=ReaderNet(each.network.reader, seed=seed, classes=2))
        for each in pairs[0]
    ]
    for hybrid, replacement in tqdm([*pairs, alone], unit="hybrid"):
        for setup in teacher_setups(hybrid, replacement.network, seed=seed):
            trained = setup.trained(seed=seed, device=device)
            run.add_evaluation(setup.name, scores=teacher_scores(trained, setup.split))

# %% [markdown]
# ## Scores
#
# These scores are means over the folds. One seed cannot say whether a gap between two arms is real: the
# book's chapter compares the records of many.

# %%
scores = run.scores().filter(["model", "macro_f1", "accuracy", "brier"])
scores.groupby("model", sort=False).mean().round(3)

# %% [markdown]
# ## The record

# %%
print(run.save())
