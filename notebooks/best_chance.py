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
# # A circuit's best chance
#
# In the papers' networks a circuit has three handicaps. Its readouts vary little, it learns at a rate chosen
# for other layers, and a strong classical path runs beside it. This notebook removes all three, and tries to
# make the circuit win. It is our own experiment, and belongs to no paper.

# %% tags=["parameters"]
seed: int = 0
dataset: str = "covertype_sample"  # or fashion_mnist, or pneumoniamnist
design: str = "nine_qubits"  # or two_circuits, or patches for images
model: str = "all"  # The arms choose their bypass together, so they always run together.
epochs: int = 60
batch_size: int = 128
device: str = "cpu"  # or cuda
threads: int = 1

# %%
from dataclasses import replace

import numpy as np
import pandas as pd
import torch
from torch import nn

from qfusion.models import stream, use_hardware
from qfusion.runs import Run

choices = {
    "dataset": ("covertype_sample", "fashion_mnist", "pneumoniamnist"),
    "design": ("nine_qubits", "two_circuits", "patches"),
    "model": ("all",),
}
run = Run("best_chance", choices=choices, half_precision=True)
if (dataset, design) == ("covertype_sample", "patches"):
    raise ValueError("The design patches needs images, and Covertype is a table.")
use_hardware(device=device, threads=threads)

# %% [markdown]
# ## Many test cases
#
# Fashion-MNIST has 10,000 test images of ten classes. The other two sets are cross-validated in three folds,
# so that all their cases are tested: 5,000 rows of Covertype, and 5,856 chest X-rays, whose exact copies stay
# in one fold.

# %%
from qfusion.data import Cases, Fold, Table, grouped_cross_validation, load_medmnist, load_mnist, load_table

draw = stream(seed, "split")
if dataset == "fashion_mnist":
    others, test = (load_mnist(dataset, part, classes=10) for part in ("train", "t10k"))
    validates = draw.random(len(others)) < 0.1
    splits, cases = [Fold(others.take(~validates), others.take(validates), test)], others
    run.add_data(Table(test, ()).checksum)
else:
    if dataset == "covertype_sample":
        cases = load_table(dataset).cases
    else:
        parts = load_medmnist(dataset).official_split
        pixels, labels = (
            np.concatenate(arrays) for arrays in zip(*(part.examples for part in parts), strict=True)
        )
        cases = Cases(pixels.reshape(len(labels), -1), labels, np.arange(len(labels)))
    copies = np.unique(cases.x, axis=0, return_inverse=True)[1]
    cases = replace(cases, groups=copies)
    splits = grouped_cross_validation(cases, copies, folds=3, validation_share=0.2, generator=draw)
run.add_data(Table(cases, ()).checksum)
classes = len(np.unique(cases.y))
pd.DataFrame([map(len, split) for split in splits], columns=Fold._fields).rename_axis("fold")

# %% [markdown]
# The inputs are standardised on the training cases: each column of a table by itself, and all pixels alike.


# %%
def standardised(split):
    axis = 0 if dataset == "covertype_sample" else None
    mean, spread = split.training.x.mean(axis=axis), split.training.x.std(axis=axis)
    spread = np.where(spread > 0, spread, 1)
    return Fold(*(replace(part, x=((part.x - mean) / spread).astype(np.float32)) for part in split))


splits = [standardised(split) for split in splits]

# %% [markdown]
# ## Three designs
#
# The circuits are the papers': the nine qubits of Alavi et al., the two circuits of Yurtseven, and the patch
# circuit of Sobrinho et al. The first two designs get their inputs from a trained linear layer, and the third
# from every 2 × 2 patch of the image.

# %%
from qfusion.circuits import CircuitLayer
from qfusion.models.exposed import ARMS, Branch, ExposedNet, Squash
from qfusion.papers.adaptive_fusion import circuit as sobrinho
from qfusion.papers.multicircuit_fusion import circuits as yurtseven
from qfusion.papers.multiview_fusion import circuits as alavi

features = splits[0].training.x.shape[1]


def branch(circuit, weight_shape, *, inputs, limit):
    return Branch(
        encoder=lambda: nn.Sequential(nn.Linear(features, inputs), Squash(limit)),
        circuit=lambda: CircuitLayer(circuit, {"weights": weight_shape}),
    )


class Patches(nn.Module):
    def forward(self, pixels):
        patches = nn.functional.pixel_unshuffle(pixels.view(-1, 1, 28, 28), 2).flatten(2).transpose(1, 2)
        return np.pi / 2 * (1 + patches.tanh())  # From 0 to π, so that a cosine tells dark from bright.


branches = {
    "nine_qubits": [branch(alavi.view_circuit, alavi.WEIGHT_SHAPE, inputs=9, limit=np.pi / 2)],
    "two_circuits": [
        branch(yurtseven.amplitude_circuit, yurtseven.WEIGHT_SHAPE, inputs=16, limit=1),
        branch(yurtseven.angle_circuit, yurtseven.WEIGHT_SHAPE, inputs=4, limit=0.5),  # It multiplies by π.
    ],
    "patches": [
        Branch(Patches, lambda: CircuitLayer(sobrinho.patch_circuit, {"weights": sobrinho.WEIGHT_SHAPE}))
    ],
}[design]

# %% [markdown]
# ## The networks
#
# A batch norm standardises the readouts, and a linear head reads them. The *bypass* is a small classical
# network beside that, with 64 hidden units, with 4, or absent. The `replacement` has a classical layer of
# about the circuit's size in its place, and `no_circuit` a linear map. Whatever stands there has a learning
# rate of its own.

# %% tags=["fingerprint"]
from qfusion.models import Protocol, count_weights, fingerprint, predict, train

BYPASSES, RATES = (64, 4, 0), (0.003, 0.02, 0.1)
protocol = Protocol(
    epochs=epochs,
    patience=10,
    halve_after=3,
    batch_size=batch_size,
    drop_last=True,
    learning_rate=0.003,
    weight_decay=0.001,
)


def network(arm, split, bypass, branches=branches):
    inputs = torch.from_numpy(split.training.x)
    return ExposedNet(branches, arm, inputs, bypass=bypass, classes=classes, seed=seed)


sizes = {}
for arm in ARMS:
    net = network(arm, splits[0], BYPASSES[1])
    run.add_fingerprint(
        arm, fingerprint(net, splits[0].training.examples, protocol, seed=seed, device=device)
    )
    sizes[arm] = count_weights(net.readers)
    run.add_array(f"weights/{arm}", sizes[arm])
pd.DataFrame(sizes, index=["weights in the circuit's place"])

# %% [markdown]
# ## Choosing on validation cases
#
# Each arm first tries three rates with no bypass, where the rate matters most. It keeps the one with the
# lowest validation loss, and trains with that beside each bypass. So every arm gets five trainings.

# %%
from qfusion.circuits import hold_circuits


def fit(net, split, rate):
    tuned = replace(protocol, part_rates={"readers": rate})
    examples = split.training.examples, split.validation.examples
    return train(net, *examples, tuned, seed=seed, device=device, progress=False)


def fit_every_bypass(arm, split):
    by_rate = {rate: fit(network(arm, split, 0), split, rate) for rate in RATES}
    rate = min(RATES, key=lambda rate: by_rate[rate].history.validation_loss.min())
    fits = {bypass: fit(network(arm, split, bypass), split, rate) for bypass in BYPASSES if bypass}
    return fits | {0: by_rate[rate]}, rate


def calls(net, cases):
    return predict(net, cases.x).argmax(axis=1)


def changed_when_held(hybrid, split):
    """The share of validation predictions that change when the readouts are held at their training mean."""
    held = hold_circuits(hybrid, torch.as_tensor(split.training.at_most(2000).x, device=device))
    return np.mean(calls(held, split.validation) != calls(hybrid, split.validation))


# %% [markdown]
# A bypass is allowed only if the hybrid relies on its circuits beside it: holding them must change at least
# 5% of the validation predictions. Among those, we take the one that favours the circuit most, which is where
# the hybrid's validation accuracy is furthest above that of its better control. Only that choice gets a
# verdict. The `plain` network is the widest bypass alone.

# %%
from functools import partial
from itertools import product

from tqdm import tqdm


def test_every_bypass(fits, changed, fold):
    """Note the accuracies beside each bypass, for the book's figure."""
    test = splits[fold].test
    for arm, bypass in product(ARMS, BYPASSES):
        found = fits[arm][bypass]
        scores = {"accuracy": np.mean(calls(found.best, test) == test.y)}
        details = {"epoch": found.best_epoch, "epochs_run": len(found.history)}
        details["validation_accuracy"] = validation_accuracy(found)
        if arm == "hybrid":
            details["changed_when_held"] = changed[bypass]
        run.add_evaluation(arm, condition=f"bypass={bypass}", fold=fold, scores=scores, details=details)


def validation_accuracy(found):
    return found.history.validation_accuracy[found.best_epoch]


def lead(fits, bypass):
    hybrid, *controls = (validation_accuracy(fits[arm][bypass]) for arm in ARMS)
    return hybrid - max(controls)


for fold, split in enumerate(tqdm(splits, unit="fold")):
    fits, rates = {}, {}
    for arm in ARMS:
        fits[arm], rates[arm] = fit_every_bypass(arm, split)
    changed = {bypass: changed_when_held(fits["hybrid"][bypass].best, split) for bypass in BYPASSES}
    test_every_bypass(fits, changed, fold)

    allowed = [bypass for bypass in BYPASSES if changed[bypass] >= 0.05 or not bypass]
    chosen = max(allowed, key=partial(lead, fits))
    for arm in ARMS:
        probabilities = predict(fits[arm][chosen].best, split.test.x).round(3)  # to keep the record small
        details = {"bypass": chosen, "rate": rates[arm], "changed_when_held": changed[chosen]}
        run.add_predictions(arm, split.test, probabilities, fold=fold, details=details)
    plain = fit(network("no_circuit", split, BYPASSES[0], branches=[]), split, RATES[0]).best
    run.add_predictions("plain", split.test, predict(plain, split.test.x).round(3), fold=fold)

# %% [markdown]
# These are one seed's test accuracies, by the width of the bypass. The book's chapter compares many seeds.

# %%
by_bypass = run.scores().query("condition != 'clean'")
by_bypass.pivot_table("accuracy", index="model", columns="condition", sort=False).round(3)

# %% [markdown]
# ## The record

# %%
print(run.save())
