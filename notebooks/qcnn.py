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
# # A quantum convolutional network
#
# Hur, Kim and Park (arXiv:2108.00661) tell two kinds of image apart with an eight-qubit circuit, and report
# that it beats a small classical network. No classical layer follows the circuit, so whatever the model gets
# right, the circuit gets right. From one seed, this notebook repeats their comparison, changes its choices
# one at a time, and then gives every model the same tuning. The book's chapter compares the records of many.

# %% tags=["parameters"]
seed: int = 0
dataset: str = "fashion_01"  # T-shirts and trousers, or mnist_01 for the digits 0 and 1
model: str = "all"  # The arms are cheap and share their features, so they always run together.
steps: int = 200

# %%
import numpy as np
import pandas as pd

from qfusion.models import use_hardware
from qfusion.papers.qcnn.features import DATA_SETS, load_two_classes
from qfusion.report.style import use_style
from qfusion.runs import Run

run = Run("qcnn", choices={"dataset": tuple(DATA_SETS), "model": ("all",)}, half_precision=True)
use_hardware(device="cpu", threads=1)
use_style()

# %% [markdown]
# ## The images
#
# The publisher fixes which images train and which test. Before PCA, the authors' code *resizes* each image
# to 784 × 1, where one might expect it to be flattened. That keeps only the mean of its two middle columns.

# %% caption="Training images, and what is left of each after the authors' resizing, drawn 28 pixels wide."
from qfusion.data import Table
from qfusion.papers.qcnn.features import resized_to_a_column
from qfusion.report.figures import show_images

training, test = load_two_classes(dataset)
for cases in (training, test):
    run.add_data(Table(cases, classes=("0", "1")).checksum)
print(f"{len(training):,} training and {len(test):,} test images")
if dataset == "fashion_01":  # MNIST states no licence, so we show none of its images.
    first = np.concatenate([training.x[training.y == label][:3] for label in (0, 1)])
    examples = 2 * np.stack([first, resized_to_a_column(first)]).reshape(2, 6, 1, 28, 28) - 1
    run.add_array("examples", examples.astype(np.float16))
    show_images(examples, ["image", "what PCA gets"])

# %% [markdown]
# ## The circuit
#
# Eight angles turn eight qubits. Three rounds follow. In each, one *block* acts on every pair of neighbours,
# as a convolution's filter would, and *pooling* then drops half of the qubits. The last qubit's chances of
# reading 0 and 1 are the prediction.

# %% caption="One block of 15 trained angles, and then one pooling step of two."
from qfusion.papers.qcnn.circuit import BLOCK_WEIGHTS, block_and_pooling
from qfusion.report.figures import show_circuit

show_circuit(block_and_pooling, np.zeros(BLOCK_WEIGHTS), np.zeros(2))

# %% [markdown]
# ## The networks
#
# `qcnn` is the authors' circuit, and `double` has two blocks a round. `cnn2` and `cnn3` are their classical
# networks, with two and three channels. We add a `replacement` with as many weights as `qcnn`, a linear model
# called `no_circuit`, and `rescaled`, the circuit with a trained scale and offset on its output.
#
# The *fingerprints* keep the numbers of each one's first few steps, so that anyone can check in seconds that
# today's code still trains the same models.

# %% tags=["fingerprint"]
from functools import cache

from qfusion.models import count_weights, fingerprint, predict
from qfusion.papers.qcnn.features import AUTOENCODING, Autoencoder, principal_components, to_angles
from qfusion.papers.qcnn.models import NETWORKS, make_network
from qfusion.papers.qcnn.training import AS_CODED, OPTIMISERS


@cache
def untrained(name, attempt=0):
    return make_network(name, seed=seed, attempt=attempt)


few = training.at_most(200)
autoencoder = Autoencoder(seed=seed)
run.add_fingerprint("autoencoder", fingerprint(autoencoder, few.examples, AUTOENCODING, seed=seed))
components = principal_components(few.x)(few.x)
few_examples = (to_angles(components, components), few.y)
for name in NETWORKS:
    protocol = OPTIMISERS[AS_CODED.get(name, "Adam")]
    run.add_fingerprint(name, fingerprint(untrained(name), few_examples, protocol, seed=seed))
pd.DataFrame({name: count_weights(untrained(name)) for name in NETWORKS}, index=["weights"])

# %% [markdown]
# ## From pixels to features
#
# PCA or an autoencoder, fitted on the training images, reduces an image to eight features.
# `pca8` and `ae8` name the two ways.

# %%
from qfusion.papers.qcnn.features import autoencoder_code

REDUCTIONS = ("pca8", "ae8")


@cache
def features(reduction, whole_images):
    """The features of the training images, and those of the test images."""
    if reduction == "ae8":
        reduce = autoencoder_code(training, seed=seed)
        return reduce(training.x), reduce(test.x)
    rows = [cases.x if whole_images else resized_to_a_column(cases.x) for cases in (training, test)]
    reduce = principal_components(rows[0])
    return reduce(rows[0]), reduce(rows[1])


# %% [markdown]
# ## The authors' protocol
#
# The features' range is stretched to run from 0 to π, which makes them angles. Each network takes 200 steps
# on the same batches of 25 images, under the optimiser that the authors' code gives it, and is tested after
# the last step.

# %%
from dataclasses import replace

from qfusion.data import Fold
from qfusion.models import Setup
from qfusion.papers.qcnn.training import draw_batches, gives_one_class


@cache
def trained(name, optimiser, reduction, whole_images, attempts):
    seen, _ = features(reduction, whole_images)
    batches = draw_batches(replace(training, x=to_angles(seen, seen)), steps=steps, seed=seed)
    split = Fold(batches, batches.at_most(1), None)  # Nothing is chosen, so nothing needs to validate.
    for attempt in range(attempts):
        net = untrained(name, attempt)
        net = Setup(name, net, split, OPTIMISERS[optimiser]).trained(seed=seed)
        if not gives_one_class(net, batches.x):
            break
    return net


def test_as(
    name, condition, network, optimiser, reduction, *, whole_images=False, attempts=1, training_range=False
):
    """Record the class given to each test image, since a comparison needs to know which ones are wrong."""
    whole_images = whole_images or reduction == "ae8"
    seen, unseen = features(reduction, whole_images)
    angles = to_angles(unseen, seen if training_range else unseen)
    classes = predict(trained(network, optimiser, reduction, whole_images, attempts), angles).argmax(axis=1)
    held_out = {"cases": test.ids, "labels": test.y, "predictions": classes}
    run.add_evaluation(name, condition=condition, scores={"accuracy": np.mean(classes == test.y)}, **held_out)


def accuracies(column="model", text=""):
    """A table of the evaluations so far whose model, or condition, has this text in its name."""
    scores = run.scores()
    chosen = scores[scores[column].str.contains(text)]
    return chosen.pivot_table("accuracy", index="model", columns="condition", sort=False).round(3)


for reduction in REDUCTIONS:
    for name, optimiser in AS_CODED.items():
        test_as(name, reduction, name, optimiser, reduction)
accuracies()

# %% [markdown]
# ## One change at a time
#
# Is a gap between `qcnn` and the CNN due to the circuit, or to some other choice in the code? Each *contest*
# changes one choice: it restarts a network that gives every image one class, lets Adam keep its moments from
# step to step, gives the CNN a third channel, gives PCA whole images, or scales the test images by the
# training range. `all five` does all of that. `mean loss` averages the circuit's loss, as the CNN's is.

# %%
from qfusion.papers.qcnn.training import CONTESTS

for reduction in REDUCTIONS:
    for change, contest in CONTESTS.items():
        shared = {key: getattr(contest, key) for key in ("whole_images", "attempts", "training_range")}
        contestants = {"qcnn": ("qcnn", contest.qcnn_optimiser), "cnn": (contest.cnn, contest.cnn_optimiser)}
        for name, (network, optimiser) in contestants.items():
            test_as(name, f"{reduction}, {change}", network, optimiser, reduction, **shared)
accuracies("condition", ",").T

# %% [markdown]
# ## The same tuning for all
#
# This comparison decides the verdict. PCA gets whole images, and a sixth of the training images is set aside
# to validate. Every network tries the same six settings: three optimisers, on angles with one range for all
# features and on angles with a range for each. Validation accuracy picks one. Logistic regression, fitted to
# the same draws, gives the scores a scale.

# %%
from sklearn.model_selection import train_test_split

from qfusion.models import baseline_probabilities
from qfusion.papers.qcnn.training import TUNED_AMONG, tune

rows = train_test_split(np.arange(len(training)), test_size=1 / 6, stratify=training.y, random_state=seed)


def split_of_angles(reduction, each_feature):
    seen, unseen = features(reduction, True)
    angles = replace(training, x=to_angles(seen, seen, each_feature=each_feature))
    batches = draw_batches(angles.take(rows[0]), steps=steps, seed=seed)
    return Fold(
        batches, angles.take(rows[1]), replace(test, x=to_angles(unseen, seen, each_feature=each_feature))
    )


def tuned(name, network, splits):
    protocols = [OPTIMISERS[optimiser] for optimiser in TUNED_AMONG]
    return tune(
        [Setup(name, network, split, protocol) for split in splits for protocol in protocols], seed=seed
    )


best = {}
for reduction in REDUCTIONS:
    splits, condition = [split_of_angles(reduction, each) for each in (False, True)], f"{reduction}, tuned"
    for name in ("qcnn", "replacement", "no_circuit", "cnn3", "rescaled"):
        found = best[reduction, name] = tuned(name, untrained(name), splits)
        probabilities = predict(found.network, found.setup.split.test.x)
        details = {"setting": found.number, "validation_accuracy": found.validation_accuracy}
        run.add_predictions(name, test, probabilities, condition=condition, details=details)
    batches, validation, held_out = splits[1]
    plain = baseline_probabilities(batches.examples, validation.examples, held_out.x, names=["logistic"])
    run.add_predictions("logistic", test, plain["logistic"], condition=condition)
accuracies("condition", "tuned")

# %% [markdown]
# ## Could a circuit have helped?
#
# Would our test notice a branch that knew more than the replacement does? We *plant* one: for a share of the
# images, it moves the replacement's output towards the true label, by as much as the trained circuit's output
# varies. That is a leak on purpose, so these models are named `planted`, and join no real result.

# %%
from qfusion.papers.qcnn.training import planted_on_replacement

for reduction in REDUCTIONS:
    for setup in planted_on_replacement(best[reduction, "qcnn"], best[reduction, "replacement"], seed=seed):
        run.add_predictions(setup.name, test, setup.tested(seed=seed), condition=f"{reduction}, tuned")
accuracies("model", "planted")

# %% [markdown]
# And can this circuit learn at all? We replace the labels by whether the untrained circuit's readout is above
# its median, so that a circuit of this design could get every one right. The circuit then learns them from
# those same angles and from new ones, beside its replacement. Each picks among the three optimisers.

# %%
from qfusion.models import teacher_scores, teacher_setups

if dataset == "fashion_01":  # One data set is enough for this question.
    for setup in teacher_setups(best["pca8", "qcnn"].setup, untrained("replacement"), seed=seed):
        scores = teacher_scores(tuned(setup.name, setup.network, [setup.split]).network, setup.split)
        run.add_evaluation(setup.name, scores=scores)
accuracies("model", "teacher")

# %% [markdown]
# ## The record

# %%
print(run.save())
