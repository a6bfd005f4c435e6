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
model: str = "all"  # all, one arm, several joined as in att_c+att_cq, or planted or teacher
noise: float = 1.0  # in training deviations of each feature
patience: int = 50
max_epochs: int = 12000  # lowers the paper's ceilings, for a quick trial
device: str = "cpu"  # or cuda
threads: int = 1

# %%
import numpy as np
import pandas as pd

from qfusion.models import stream, use_hardware
from qfusion.papers.multiview_fusion.datasets import VIEWS, load_multiview
from qfusion.papers.multiview_fusion.native_arms import ARMS, HYBRIDS
from qfusion.papers.multiview_fusion.native_views import ADDED_WIDTH, NativeViews, without_view
from qfusion.report.style import use_style
from qfusion.runs import Run, choose_arms

run = Run(
    "multiview_native", choices={"dataset": tuple(VIEWS), "experiment": tuple(ARMS)}, half_precision=True
)
is_positive_control = model in ("planted", "teacher")  # Those two have their own section, at the end.
chosen = [HYBRIDS[experiment]] if is_positive_control else choose_arms(model, ARMS[experiment])
arms = {name: ARMS[experiment][name] for name in chosen}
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

from qfusion.data import Cases, grouped_cross_validation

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
from qfusion.models import Protocol, count_weights, fingerprint, predict, train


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
def in_versions(cases, versions):
    """An object's versions are separate cases of one group, so the statistics count it once."""
    version, row = np.divmod(np.arange(len(versions) * len(cases)), len(cases))
    return Cases(np.vstack(versions), cases.y[row], 10 * cases.ids[row] + version, copies[cases.ids[row]])


def tests(views, cases):
    """For each condition, one version of the test rows, or one for each view."""
    rng, each = stream(seed, f"noise from {cases.ids[0]}"), range(len(widths))
    versions = {
        "clean": [cases.x],
        "missing": [without_view(cases.x, widths, view) for view in each],
        "noisy": [views.with_noise(cases.x, view, noise, rng) for view in each],
        "half_missing": [without_view(cases.x, widths, lacks[cases.ids])],
    }
    return {condition: in_versions(cases, rows) for condition, rows in versions.items()}


# %% [markdown]
# ## Training and testing
#
# Training stops when the validation loss has not improved for `patience` epochs. In `evidence`, the model
# then starts again on the training and validation rows together, for the number of epochs that proved best.

# %%
from tqdm import tqdm


def learn(name, training, validation, both):
    net, protocol = untrained(name)
    fit = train(net, training, validation, protocol, seed=seed, device=device, progress=False)
    details = {"epoch": fit.best_epoch, "epochs_run": len(fit.history), "weights": sizes[name]}
    if experiment == "attention":
        return fit.best, details
    refit = replace(protocol, epochs=fit.best_epoch, patience=fit.best_epoch)
    return train(net, both, validation, refit, seed=seed, device=device, progress=False).last, details


def development(split):
    return table.cases.take(np.concatenate([split.training.ids, split.validation.ids]))


def fit_views(split):
    """The views fitted for the first training, and for the model that is tested."""
    views = NativeViews(observed.x[split.training.ids], widths, seed=seed)
    if experiment == "attention":
        return views, views
    return views, NativeViews(observed.x[development(split).ids], widths, seed=seed)


for fold, split in enumerate([] if is_positive_control else splits):
    views, final_views = fit_views(split)
    conditions = tests(final_views, split.test)
    for name, arm in tqdm(arms.items(), unit="arm"):
        first = [examples(name, views, cases) for cases in (split.training, split.validation)]
        trained, details = learn(name, *first, examples(name, final_views, development(split)))
        where = {"fold": fold, "details": details}
        for condition, test in conditions.items():
            probabilities = predict(trained, final_views(test.x, arm.added_view))
            run.add_predictions(name, test, probabilities, condition=condition, **where)
        if arm.added_view == "q":
            # With no added view given, its standardised readouts stay at their training mean.
            probabilities = predict(trained, final_views(split.test.x, None))
            run.add_predictions(name, conditions["clean"], probabilities, condition="held_at_mean", **where)

# %% [markdown]
# ## Could a circuit have helped?
#
# Two checks take the place of the real arms. With `model=planted`, the added view tells the true label of a
# share of the objects, and is 0 for the others. A network that can hear its circuit must gain from that.

# %%
from qfusion.models import planted_name
from qfusion.models.planting import SHARES, code_book, told_labels

codes = code_book(np.ones(ADDED_WIDTH), len(table.classes), stream(seed, "planted codes"))


def planted(views, cases, share):
    return views.beside(cases.x, codes[told_labels(cases, share, seed=seed)]), cases.y


for fold, split in enumerate(splits if model == "planted" else []):
    views, final_views = fit_views(split)
    for share in tqdm(SHARES, unit="share"):
        first = [
            planted(views, observed.take(cases.ids), share) for cases in (split.training, split.validation)
        ]
        both = planted(final_views, observed.take(development(split).ids), share)
        trained, details = learn(HYBRIDS[experiment], *first, both)
        inputs, _ = planted(final_views, split.test, share)
        name, test = planted_name(HYBRIDS[experiment], share), in_versions(split.test, [split.test.x])
        run.add_predictions(name, test, predict(trained, inputs), fold=fold, details=details)

# %% [markdown]
# With `model=teacher`, the labels say whether one readout of the circuit is above its median. On the first
# fold, the network learns them beside that circuit, beside one with new angles, and beside the replacement.

# %%
from qfusion.models import teacher_names
from qfusion.models.teacher import label_by_median

if model == "teacher":
    _, views = fit_views(splits[0])
    split = label_by_median(splits[0], [views.added_view(cases.x, "q")[:, -1] for cases in splits[0]])
    for name, added in zip(teacher_names(HYBRIDS[experiment]), ("q", "q_new", "r"), strict=True):
        training, validation, (inputs, labels) = ((views(cases.x, added), cases.y) for cases in split)
        both = tuple(np.concatenate(pair) for pair in zip(training, validation, strict=True))
        trained, _ = learn(HYBRIDS[experiment], training, validation, both)
        run.add_evaluation(
            name, scores={"accuracy": np.mean(predict(trained, inputs).argmax(axis=1) == labels)}
        )

# %% [markdown]
# ## Scores
#
# The table gives the Brier loss, summed over classes, so lower is better. For a teacher it gives accuracy.
# One seed cannot say whether a gap is real: the book's chapter compares the records of many.

# %%
shown = "accuracy" if model == "teacher" else "brier"
run.scores().pivot_table(shown, index="model", columns="condition", sort=False).round(3)

# %% [markdown]
# ## The record

# %%
print(run.save())
