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
# # A quantum view beside native views
#
# Some objects come with several *views* already, such as a bird's picture and a text about it. Alavi et al.
# (arXiv:2610.21395) add one more, the readouts of a fixed circuit, and ask whether it helps when a native
# view is lost or noisy. The experiment `attention` is their Table 5, and `evidence` their Table 6.
#
# `notebooks/plan.yml` lists the choices that the paper leaves open.

# %% tags=["parameters"]
seed: int = 0
dataset: str = "mfeat"  # mfeat (Multiple Features) or cub
experiment: str = "attention"  # or evidence
model: str = "all"  # all, one arm, or several joined as in att_c+att_cq
noise: float = 1.0  # in training deviations of each feature
patience: int = 50
max_epochs: int = 12000  # lowers the paper's ceilings, for a quick trial
device: str = "cpu"  # or cuda
threads: int = 1

# %%
import numpy as np
import pandas as pd

from qfusion.models.hardware import use_hardware
from qfusion.models.streams import stream
from qfusion.papers.multiview_fusion.datasets import VIEWS, load_multiview
from qfusion.papers.multiview_fusion.native_arms import ARMS
from qfusion.papers.multiview_fusion.native_views import NativeViews, without_view
from qfusion.report.style import use_style
from qfusion.runs import Run, choose_arms

run = Run("multiview_native", choices={"dataset": tuple(VIEWS), "experiment": tuple(ARMS)})
arms = {name: ARMS[experiment][name] for name in choose_arms(model, ARMS[experiment])}
use_hardware(device=device, threads=threads)
use_style()

# %% [markdown]
# ## The objects and their views
#
# Multiple Features (Duin) describes 2,000 handwritten digits in six ways. CUB (Wah et al. 2011; Zhang et al.
# 2019) has features of a picture and of a text for 600 birds. Both have ten classes.

# %%
table = load_multiview(dataset)
run.add_data(table.checksum)
widths = list(VIEWS[dataset].values())
pd.DataFrame(VIEWS[dataset], index=["features"])

# %% [markdown]
# `attention` cross-validates in three folds, and `evidence` holds out one fifth. Rows that are exact copies
# stay on one side. In CUB's `evidence`, half of all objects also lack one view while the models learn.

# %%
from dataclasses import replace

from qfusion.data.splits import grouped_cross_validation

copies = np.unique(table.cases.x, axis=0, return_inverse=True)[1]
draw = stream(seed, "folds")
if experiment == "attention":
    splits = grouped_cross_validation(table.cases, copies, folds=3, validation_share=0.2, generator=draw)
else:
    splits = grouped_cross_validation(table.cases, copies, folds=5, validation_share=0.25, generator=draw)[:1]

# For half of the objects, the view that they lack. The others have −1.
rng = stream(seed, "gaps")
lacks = np.where(rng.permutation(len(copies)) % 2, rng.integers(len(widths), size=len(copies)), -1)
learns_with_gaps = (dataset, experiment) == ("cub", "evidence")
observed = replace(table.cases, x=without_view(table.cases.x, widths, lacks if learns_with_gaps else -1))
pd.DataFrame([map(len, split) for split in splits], columns=splits[0]._fields).rename_axis("fold")

# %% [markdown]
# ## The added view
#
# Six principal components of all the views become angles, and a circuit with random, fixed weights turns them
# into 12 readouts. That is the view `q`. The drawing shows the first of its three layers. `qp` is the same
# without CNOTs, `r` replaces the circuit by a random classical layer, and `s` by the angles' sines and
# cosines.

# %% caption="The six-qubit circuit: the encoding, and the first layer of turns and CNOTs."
from qfusion.papers.multiview_fusion.circuits import NATIVE_QUBITS, native_circuit
from qfusion.report.figures import show_circuit

show_circuit(native_circuit, np.zeros(NATIVE_QUBITS), np.zeros((1, NATIVE_QUBITS, 3)))

# %% [markdown]
# ## The models
#
# Attention weighs a token for each view that is present. TMC lets each view give *evidence* for each class,
# and combines it, so a missing view simply gives none. `tcvc` first guesses a missing view's code from the
# others. It is our reading of that method, whose architecture we did not have.

# %% tags=["fingerprint"]
from qfusion.models.layers import count_weights
from qfusion.models.training import Protocol, fingerprint, predict, train


def untrained(name):
    arm = arms[name]
    net = arm.network(widths, seed=seed, classes=len(table.classes), added=arm.added_view is not None)
    protocol = Protocol(
        epochs=min(arm.most_epochs, max_epochs),
        patience=patience,
        batch_size=256,
        learning_rate=arm.learning_rate,
        weight_decay=0.001,
    )
    return net, protocol


def examples(name, views, cases):
    seen = observed.take(cases.ids)
    return views(seen.x, arms[name].added_view), seen.y


views, sizes = NativeViews(observed.x[splits[0].training.ids], widths, seed=seed), {}
for name in arms:
    net, protocol = untrained(name)
    training = examples(name, views, splits[0].training)
    run.add_fingerprint(name, fingerprint(net, training, protocol, seed=seed, device=device))
    sizes[name] = count_weights(net)
pd.DataFrame(sizes, index=["weights"])

# %% [markdown]
# ## Four tests
#
# The test objects are shown as they are; without each view in turn; with noise on each view in turn; and
# with half of them lacking one view. The added view is computed anew each time, so it never remembers what
# was lost.


# %%
def tests(views, cases):
    """For each condition, one version of the test rows, or one for each view."""
    rng, each = stream(seed, f"noise from {cases.ids[0]}"), range(len(widths))
    return {
        "clean": [cases.x],
        "missing": [without_view(cases.x, widths, view) for view in each],
        "noisy": [views.with_noise(cases.x, view, noise, rng) for view in each],
        "half_missing": [without_view(cases.x, widths, lacks[cases.ids])],
    }


# %% [markdown]
# ## Training and testing
#
# Training stops when the validation loss has not improved for `patience` epochs. In `evidence`, the model
# then starts again on the training and validation rows together, for the number of epochs that proved best.

# %%
from tqdm import tqdm

from qfusion.stats.scores import classification_scores

results = []


def learn(name, split, views, final_views):
    net, protocol = untrained(name)
    training, validation = (examples(name, views, cases) for cases in (split.training, split.validation))
    fit = train(net, training, validation, protocol, seed=seed, device=device, progress=False)
    details = {"epoch": fit.best_epoch, "epochs_run": len(fit.history), "weights": sizes[name]}
    if experiment == "attention":
        return fit.best, details
    refit = replace(protocol, epochs=fit.best_epoch, patience=fit.best_epoch)
    both = examples(name, final_views, development(split))
    return train(net, both, validation, refit, seed=seed, device=device, progress=False).last, details


def development(split):
    return table.cases.take(np.concatenate([split.training.ids, split.validation.ids]))


def record(name, condition, fold, probabilities, details):
    test, probabilities = splits[fold].test, probabilities.astype(np.float16)  # to keep the record small
    version, row = np.divmod(np.arange(len(probabilities)), len(test))
    # An object's versions are separate cases of one group, so the statistics count it once.
    held_out = {"cases": 10 * test.ids[row] + version, "groups": copies[test.ids[row]], "labels": test.y[row]}
    scores = classification_scores(test.y[row], probabilities)
    numbers = {"scores": scores, "details": details, "probabilities": probabilities}
    run.add_evaluation(name, condition=condition, fold=fold, **numbers, **held_out)
    results.append({"arm": name, "condition": condition, "brier": scores["brier"]})


for fold, split in enumerate(splits):
    views = final_views = NativeViews(observed.x[split.training.ids], widths, seed=seed)
    if experiment == "evidence":
        final_views = NativeViews(observed.x[development(split).ids], widths, seed=seed)
    conditions = tests(final_views, split.test)
    for name, arm in tqdm(arms.items(), unit="arm"):
        trained, details = learn(name, split, views, final_views)
        for condition, versions in conditions.items():
            inputs = final_views(np.vstack(versions), arm.added_view)
            record(name, condition, fold, predict(trained, inputs), details)
        if arm.added_view == "q":
            # With no added view given, its standardised readouts stay at their training mean.
            record(name, "held_at_mean", fold, predict(trained, final_views(split.test.x, None)), details)

# %% [markdown]
# The table gives the Brier loss, summed over classes, so lower is better. One seed cannot say whether a gap
# is real: the book's chapter compares the records of many.

# %%
pd.DataFrame(results).pivot_table("brier", index="arm", columns="condition", sort=False).round(3)

# %% [markdown]
# ## The record

# %%
print(run.save())
