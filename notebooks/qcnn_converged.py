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
# # The QCNN, trained until it stops improving
#
# In the notebook `qcnn`, every network takes the authors' 200 steps, and the circuit trails its controls on
# Fashion-MNIST. Is that the circuit's fault, or its training's? Here the circuit gets the trained scales that
# a classical network has anyway, and all three networks train for as long as they improve.

# %% tags=["parameters"]
seed: int = 0
dataset: str = "fashion_01"  # T-shirts and trousers, or mnist_01 for the digits 0 and 1
model: str = "all"  # The arms share their features, so they always run together.
epochs: int = 300  # a ceiling that no training should reach

# %%
from dataclasses import replace

import numpy as np
import pandas as pd

from qfusion.models import use_hardware
from qfusion.papers.qcnn.features import DATA_SETS, load_two_classes
from qfusion.report.style import use_style
from qfusion.runs import Run

run = Run("qcnn_converged", choices={"dataset": tuple(DATA_SETS), "model": ("all",)}, half_precision=True)
use_hardware(device="cpu", threads=1)
use_style()

# %% [markdown]
# ## The images
#
# The publisher fixes which images test. A sixth of the others validate: they choose each network's learning
# rate, and when its training ends.

# %%
from sklearn.model_selection import train_test_split

from qfusion.data import Table

images, test = load_two_classes(dataset)
for cases in (images, test):
    run.add_data(Table(cases, classes=("0", "1")).checksum)
training_rows, validation_rows = train_test_split(
    np.arange(len(images)), test_size=1 / 6, stratify=images.y, random_state=seed
)
print(f"{len(training_rows):,} training, {len(validation_rows):,} validation and {len(test):,} test images")

# %% [markdown]
# ## The networks
#
# `scaled_qcnn` is the authors' circuit with ten more weights: a scale for each of its eight inputs, and a
# scale and an offset for its output. Its two controls are those of `qcnn`. The *fingerprints* keep the
# numbers of each one's first steps, so that anyone can check that today's code still trains the same models.

# %% tags=["fingerprint"]
from qfusion.models import Protocol, count_weights, fingerprint, predict
from qfusion.papers.qcnn.features import autoencoder_code, principal_components, to_angles
from qfusion.papers.qcnn.models import make_fully_scaled, make_network

networks = {"scaled_qcnn": make_fully_scaled(seed=seed)}
networks |= {name: make_network(name, seed=seed) for name in ("replacement", "no_circuit")}
protocol = Protocol(
    epochs=epochs,
    patience=8,
    halve_after=3,
    batch_size=100,
    learning_rate=0.03,
    weight_decay=0,
    clip_norm=None,
)

few = images.at_most(400)
components = principal_components(few.x)(few.x)
few_examples = (to_angles(components, components, each_feature=True), few.y)
for name, network in networks.items():
    run.add_fingerprint(name, fingerprint(network, few_examples, protocol, seed=seed))
pd.DataFrame({name: count_weights(network) for name, network in networks.items()}, index=["weights"])

# %% [markdown]
# ## From pixels to angles
#
# PCA or an autoencoder reduces an image to eight features, and each feature's range is stretched to run from
# 0 to π. No test image has a part in either step.

# %%
from qfusion.data import Fold

splits = {}
reductions = {"pca8": principal_components(images.x), "ae8": autoencoder_code(images, seed=seed)}
for reduction, reduce in reductions.items():
    seen, unseen = reduce(images.x), reduce(test.x)
    angles = replace(images, x=to_angles(seen, seen, each_feature=True))
    held_out = replace(test, x=to_angles(unseen, seen, each_feature=True))
    splits[reduction] = Fold(angles.take(training_rows), angles.take(validation_rows), held_out)

# %% [markdown]
# ## Training
#
# `tune_rate` tries higher and lower learning rates until the best has a worse one on each side. So no
# chosen rate sits at the edge of a grid.

# %% caption="Validation loss at each network's chosen rate, with PCA. Each line ends where its training did."
import matplotlib.pyplot as plt

from qfusion.models import Setup, tune_rate

tuned = {}
for reduction, split in splits.items():
    for name, network in networks.items():
        tuned[reduction, name] = tune_rate(Setup(name, network, split, protocol), seed=seed)

for name in networks:
    tuned["pca8", name].fit.history.validation_loss.plot(label=name, ylabel="validation loss")
plt.legend()
plt.show()

# %% [markdown]
# ## Testing
#
# The record keeps the prediction for every test image, since a comparison needs to know which ones are wrong.

# %%
for (reduction, name), found in tuned.items():
    probabilities = predict(found.network, splits[reduction].test.x).round(3)  # to keep the record small
    run.add_predictions(name, test, probabilities, condition=reduction, details=found.details)
    run.add_array(f"{name}/{reduction}/validation_loss", found.fit.history.validation_loss.astype(np.float32))
    run.add_array(f"{name}/{reduction}/loss_by_rate", list(found.losses.items()))
run.scores().set_index(["condition", "model"])[["accuracy", "learning_rate", "epoch"]].round(4)

# %% [markdown]
# ## Could a circuit have helped?
#
# As in `qcnn`, we *plant* a gain: for a share of the images, we move the replacement's output towards the
# true label. That is a leak on purpose, so these models are named `planted`, and join no real result.

# %%
from qfusion.papers.qcnn.training import planted_on_replacement

for reduction in splits:
    pair = tuned[reduction, "scaled_qcnn"], tuned[reduction, "replacement"]
    for setup in planted_on_replacement(*pair, seed=seed, shares=(0, 30, 60, 100)):
        run.add_predictions(setup.name, test, setup.tested(seed=seed).round(3), condition=reduction)
run.scores().pivot_table("accuracy", index="model", columns="condition", sort=False).round(3)

# %% [markdown]
# ## The record

# %%
print(run.save())
