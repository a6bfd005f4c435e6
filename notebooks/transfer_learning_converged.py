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
# # The dressed circuit, trained until it stops improving
#
# In the notebook `transfer_learning`, the dressed circuit trails its controls on fetal ultrasound images. But
# it trains there by a recipe that its authors chose for ants and bees. Here every head gets centred features,
# a learning rate of its own, and as many epochs as it can use.

# %% tags=["parameters"]
seed: int = 0
dataset: str = "fetal_planes_1561"  # or fetal_planes, for all the images
model: str = "all"  # The heads are cheap and share their features, so they always run together.
folds: int = 3
epochs: int = 1000  # a ceiling that no chosen training should reach

# %%
from dataclasses import replace

import numpy as np
import pandas as pd

from qfusion.data import fetal_planes
from qfusion.models import use_hardware
from qfusion.report.style import use_style
from qfusion.runs import Run

choices = {"dataset": fetal_planes.NAMES, "model": ("all",)}
run = Run("transfer_learning_converged", choices=choices, half_precision=True)
use_hardware(device="cpu", threads=1)
use_style()

# %% [markdown]
# ## The images
#
# Each image (Burgos-Artizzu et al. 2020) shows one standard plane of a fetal scan.

# %%
images = fetal_planes.load_fetal_planes(dataset)
run.add_data(images.checksum)
pd.DataFrame([np.bincount(images.cases.y)], columns=images.classes, index=["images"])

# %% [markdown]
# ## The heads
#
# `dressed` has the circuit between two linear layers. `replacement` has a small classical layer in its place,
# and `no_circuit` has nothing there. The *fingerprints* keep the numbers of each one's first few steps, so
# that anyone can check that today's code still trains the same models.

# %% tags=["fingerprint"]
from qfusion.models import Protocol, count_weights, fingerprint, predict, pretrained
from qfusion.papers.transfer_learning.backbone import WEIGHTS, Backbone, cached_features
from qfusion.papers.transfer_learning.heads import make_head

backbone, weights_checksum = Backbone(), pretrained.weights_checksum(WEIGHTS)
run.add_data(weights_checksum)
names = ("dressed", "replacement", "no_circuit")
heads = {name: make_head(name, classes=len(images.classes), seed=seed) for name in names}
protocol = Protocol(
    epochs=epochs,
    patience=15,
    halve_after=5,
    batch_size=32,
    learning_rate=0.001,
    weight_decay=0,
    clip_norm=None,
)

few = images.cases.at_most(8)
few_examples = (pretrained.in_batches(backbone, few.x), few.y)
for name, head in heads.items():
    run.add_fingerprint(name, fingerprint(head, few_examples, protocol, seed=seed))
pd.DataFrame({name: count_weights(head) for name, head in heads.items()}, index=["weights"])

# %% [markdown]
# ## Centred features
#
# ResNet's 512 features are never negative, so each step of training moves all of an angle's weights the same
# way, and can push its tanh to the limit. Subtracting each feature's mean avoids that. The mean is taken on a
# fold's training images alone, and a patient's images always stay together.

# %%
from qfusion.data import Fold
from qfusion.models import stream

features = cached_features(backbone, images.cases.x, images.checksum, weights_checksum)
data = replace(images, cases=replace(images.cases, x=features))
splits = []
for split in data.patient_folds(folds, validation_share=0.2, generator=stream(seed, "split")):
    mean = split.training.x.mean(axis=0)
    splits.append(Fold(*(replace(cases, x=cases.x - mean) for cases in split)))
pd.DataFrame([map(len, split) for split in splits], columns=Fold._fields).rename_axis("fold")

# %% [markdown]
# ## Training
#
# `tune_rate` tries higher and lower learning rates until the best has two worse ones on each side. So no
# chosen rate sits at the edge of a grid.

# %% caption="Validation loss at each head's chosen rate, in the first fold, until its training ends."
import matplotlib.pyplot as plt

from qfusion.models import Setup, tune_rate

tuned = {}
for fold, split in enumerate(splits):
    for name, head in heads.items():
        tuned[fold, name] = tune_rate(Setup(name, head, split, protocol), seed=seed, reach=2)

for name in heads:
    tuned[0, name].fit.history.validation_loss.plot(label=name, ylabel="validation loss")
plt.legend()
plt.show()

# %% [markdown]
# ## Testing
#
# The record keeps the prediction for every test image, since a comparison needs to know which ones are wrong.

# %%
for (fold, name), found in tuned.items():
    test = splits[fold].test
    probabilities = predict(found.network, test.x).round(3)  # to keep the record small
    run.add_predictions(name, test, probabilities, fold=fold, details=found.details)
    run.add_array(f"{name}/{fold}/validation_loss", found.fit.history.validation_loss.astype(np.float32))
    run.add_array(f"{name}/{fold}/loss_by_rate", list(found.losses.items()))
run.scores().set_index(["fold", "model"])[["accuracy", "learning_rate", "epoch"]].round(4)

# %% [markdown]
# ## Could a circuit have helped?
#
# As in `transfer_learning`, we *plant* a gain: for a share of the images, a pattern that stands for the true
# label is added to the replacement's outputs, at the spread of the trained circuit's readouts. That is a leak
# on purpose, so these models are named `planted`, and join no real result.

# %%
from qfusion.models import planted_setups

for fold in range(folds):
    hybrid = tuned[fold, "replacement"].setup._replace(name="dressed", network=tuned[fold, "dressed"].network)
    for setup in planted_setups(hybrid, seed=seed, on_top_of=heads["replacement"]):
        run.add_predictions(setup.name, splits[fold].test, setup.tested(seed=seed).round(3), fold=fold)
run.scores().pivot_table("accuracy", index="model", columns="fold", sort=False).round(3)

# %% [markdown]
# ## The record

# %%
print(run.save())
