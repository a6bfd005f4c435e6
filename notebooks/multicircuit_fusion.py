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
# # One run of multi-circuit fusion
#
# Yurtseven (arXiv:2512.02066) adds two four-qubit circuits to a convolutional network, and reports that
# they improve its accuracy on breast ultrasound images. This notebook trains one model from one seed, tests
# it, and writes a record. One run settles nothing: the book's chapter compares the records of many.

# %% tags=["parameters"]
seed: int = 0
dataset: str = "breastmnist"  # any single-label 2D MedMNIST set
model: str = "hybrid"  # or twin, no_circuit, or another control. A wrong name lists them all.
augment: bool = False  # the augmentation of the author's script, which the paper does not mention
folds: int = 1  # 1 is the official split, and more cross-validate on all the images
epochs: int = 80
patience: int = 25
batch_size: int = 16
learning_rate: float = 0.002  # the peak of the one-cycle schedule
device: str = "cpu"  # or cuda
threads: int = 1

# %%
import numpy as np
import pandas as pd
import torch
from IPython.display import display

from qfusion.data import load_medmnist
from qfusion.data.medmnist import NAMES
from qfusion.models import use_hardware
from qfusion.papers.multicircuit_fusion.model import ARMS, POSITIVE_CONTROLS, MultiCircuitNet
from qfusion.report.style import use_style
from qfusion.runs import Run

run = Run("multicircuit_fusion", choices={"dataset": NAMES, "model": (*ARMS, *POSITIVE_CONTROLS)})
is_real = model in ARMS  # The positive controls have their own section, at the end.
use_hardware(device=device, threads=threads)
use_style()

# %% [markdown]
# ## The images
#
# MedMNIST (Yang et al. 2023) fixes which images train, validate and test. BreastMNIST is its 28-pixel
# version of the scans of Al-Dhabyani et al. (2020). Mind the labels there: **0 is malignant**, and 1 is
# normal or benign. With several `folds`, we follow the first fold, and come back to the others after testing.

# %%
from qfusion.models import stream

data = load_medmnist(dataset)
run.add_data(data.checksum)
if folds == 1:
    splits = {None: data.official_split}
else:
    splits = dict(enumerate(data.folds_without_copies(folds, generator=stream(seed, "split"))))
first, *further_folds = splits
training, validation, test = splits[first]
counts = {part: np.bincount(cases.y) for part, cases in splits[first]._asdict().items()}
pd.DataFrame(counts, index=data.classes)

# %% caption="The first training images of each class."
from qfusion.report.figures import show_images

examples = np.stack([training.x[training.y == label][:6] for label in range(len(data.classes))])
run.add_array("examples", examples)
show_images(examples, data.classes)

# %% [markdown]
# ## The two circuits
#
# Each is an ordinary PennyLane function with 16 trained angles. The first writes 16 numbers into the
# amplitudes of its state, and reads out 4 expectation values.

# %% caption="The amplitude circuit: a prepared state, then two layers of turns and CNOTs."
from qfusion.papers.multicircuit_fusion.circuits import WEIGHT_SHAPE, amplitude_circuit, angle_circuit
from qfusion.report.figures import show_circuit

show_circuit(amplitude_circuit, np.ones(16), np.zeros(WEIGHT_SHAPE))

# %% [markdown]
# The second turns 4 numbers into rotation angles, entangles its qubits in a ring, and reads out 6 values: Z
# on every qubit, and X on the first two.

# %% caption="The angle circuit: an RY for each input, then two layers of turns and CNOTs."
show_circuit(angle_circuit, np.ones(4), np.zeros(WEIGHT_SHAPE))

# %% [markdown]
# ## The model
#
# A convolutional *backbone* turns an image into 2,048 features. Two *encoders* squeeze those into the
# circuits' inputs, and the *fusion* layer widens the ten readouts to 128. The *classifier* sees these 128
# beside the original 2,048, so it is free to ignore the circuits. In the paper's `twin`, a linear layer
# with a ReLU replaces each circuit. The table counts the weights of each part.

# %%
from qfusion.models import count_weights

shape = {"seed": seed, "channels": training.x.shape[1], "classes": len(data.classes)}
net = MultiCircuitNet(model if is_real else "hybrid", **shape)
pd.DataFrame({name: count_weights(part) for name, part in net.named_children()}, index=["weights"])

# %% [markdown]
# ## Training
#
# The protocol is the paper's, filled in from the author's script; the chapter lists where we depart from
# that.

# %%
from qfusion.models import Augmentation, Protocol, fingerprint, predict, train

script_augmentation = Augmentation(
    horizontal_flip=0.5, vertical_flip=0.3, degrees=15, shift=0.1, zoom=0.1, brightness=0.2, contrast=0.2
)
protocol = Protocol(
    epochs=epochs,
    patience=patience,
    monitor="accuracy",
    batch_size=batch_size,
    drop_last=True,
    learning_rate=learning_rate,
    one_cycle=True,
    weight_decay=0.01,
    label_smoothing=0.1,
    clip_norm=1.0,
    augment=script_augmentation if augment else None,
)

# %% [markdown]
# The *fingerprint* keeps the numbers of the first few steps, so that anyone can check in seconds that today's
# code still trains the same model.

# %% tags=["fingerprint"]
options = {"seed": seed, "device": device}
if is_real:
    run.add_fingerprint(model, fingerprint(net, training.examples, protocol, **options))

# %% [markdown]
# `train` works on a copy, so `net` stays untrained. The paper's Figure 5 shows test accuracy for its two
# models, so for those we note it after every epoch. It is only looked at, and chooses nothing. The
# *checkpoint* is the first epoch with the best validation accuracy.

# %% caption="Loss and accuracy by epoch. The dotted line marks the checkpoint."
from qfusion.report.figures import show_learning_curves

test_curve = []


def note_test_accuracy(learner):
    if model in ("hybrid", "twin"):
        test_curve.append((predict(learner, test.x).argmax(axis=1) == test.y).mean())


def keep_curves(fit):
    run.add_array("test_accuracy", np.array(test_curve))
    for name, curve in fit.history.items():
        run.add_array(name, curve.to_numpy())
    show_learning_curves(fit.history, fit.best_epoch)


if is_real:
    examples = training.examples, validation.examples
    fit = train(net, *examples, protocol, after_epoch=note_test_accuracy, **options)
    keep_curves(fit)

# %% [markdown]
# ## Testing
#
# The paper scores the checkpoint and the author's script scores the last weights, so we do both. The record
# keeps the prediction for every test image, since comparing two models needs to know *which* images each
# gets wrong.

# %%
SHOWN = ["accuracy", "balanced_accuracy", "auc"]


def test_both(fit, test, fold):
    choices = {"best": (fit.best, fit.best_epoch), "last": (fit.last, len(fit.history))}
    scores = {}
    for condition, (weights, epoch) in choices.items():
        details = {"epoch": epoch, **fit.history.loc[epoch]}
        scores[condition] = run.add_predictions(
            model, test, predict(weights, test.x), condition=condition, fold=fold, details=details
        )
    display(pd.DataFrame(scores).T[SHOWN].round(3))


if is_real:
    test_both(fit, test, first)

# %% [markdown]
# Accuracy hides which class pays for the errors. The checkpoint's confusion matrix shows it.

# %% caption="The test images, counted by their true and their predicted class."
from sklearn.metrics import confusion_matrix

from qfusion.report.figures import show_confusion

if is_real:
    calls = predict(fit.best, test.x).argmax(axis=1)
    show_confusion({model: confusion_matrix(test.y, calls)}, data.classes)

# %% [markdown]
# One test set of 156 images can't show a gain of a point or two. Cross-validation tests every image once, by
# training the same untrained network again for each further fold.

# %%
if is_real:
    checkpoints = {first: fit.best}
    for fold in further_folds:
        split = splits[fold]
        further = train(net, split.training.examples, split.validation.examples, protocol, **options)
        checkpoints[fold] = further.best
        test_both(further, split.test, fold)

# %% [markdown]
# ## Does the trained hybrid use its circuits?
#
# Holding the readouts at their training mean removes all that they say about an image. If no prediction then
# changes, the network has learnt to do without its circuits.

# %%
from qfusion.circuits import hold_circuits

MOST_REFERENCE_IMAGES = 5000  # keeps the cells below quick on the largest sets


def test_variant(variant, checkpoint, test, condition, fold=None):
    """Test a changed copy of a checkpoint, and count the predictions that differ from the checkpoint's."""
    probabilities = predict(variant, test.x)
    differs = probabilities.argmax(axis=1) != predict(checkpoint, test.x).argmax(axis=1)
    changed = {"predictions_changed": int(differs.sum())}
    scores = run.add_predictions(model, test, probabilities, condition=condition, fold=fold, details=changed)
    return {name: scores[name] for name in SHOWN} | changed


def test_held(checkpoint, split, fold):
    images = torch.as_tensor(split.training.at_most(MOST_REFERENCE_IMAGES).x, device=device)
    return test_variant(hold_circuits(checkpoint, images), checkpoint, split.test, "held_at_mean", fold)


if model == "hybrid":
    rows = [test_held(checkpoints[fold], split, fold) for fold, split in splits.items()]
    display(pd.DataFrame(rows).rename_axis("fold").round(3))

# %% [markdown]
# From here to the positive controls, the cells run only for the hybrid, on the official split. A real device
# would add finite shots and noise, so we count the predictions that those change.

# %%
from functools import partial

from qfusion.circuits import replace_circuits, with_noise, with_shots

looks_inside = model == "hybrid" and folds == 1
if looks_inside:
    disturbed = {}
    for shots in (100, 1000, 10000):
        disturbed[f"shots_{shots}"] = replace_circuits(fit.best, partial(with_shots, shots=shots, seed=seed))
    for level, depolarising, readout in (("low", 0.001, 0.01), ("medium", 0.01, 0.02), ("high", 0.05, 0.05)):
        noise = partial(with_noise, depolarising=depolarising, readout=readout)
        disturbed[f"noise_{level}"] = replace_circuits(fit.best, noise)
    rows = {name: test_variant(variant, fit.best, test, name) for name, variant in disturbed.items()}
    display(pd.DataFrame.from_dict(rows, orient="index").round(3))

# %% [markdown]
# Next, how entangled are the states that the test images produce? A qubit's entropy runs from 0 bits, when
# it is independent of the others, to 1. Amplitude encoding can entangle by itself, so we also measure each
# circuit without its CNOTs. Concurrence, from 0 to 1, measures the entanglement within one pair of qubits.
# The last column shows how much the readouts vary from image to image, on their scale of −1 to 1.

# %%
from itertools import combinations

from qfusion.circuits import circuit_inputs, concurrence, entanglement_entropy, without_entanglers

if looks_inside:
    inputs = circuit_inputs(fit.best, torch.as_tensor(test.x, device=device))
    rows = {}
    for name, layer in fit.best.circuits.items():
        x = inputs[f"circuits.{name}"]
        with torch.no_grad():
            states, encoded = layer.state(x).cpu(), without_entanglers(layer).state(x).cpu()
            readouts = layer(x).cpu().numpy()
        measures = {
            "entropy": [entanglement_entropy(states, wire).mean() for wire in range(4)],
            "entropy_without_cnots": [entanglement_entropy(encoded, wire).mean() for wire in range(4)],
            "concurrence": [concurrence(states, pair).mean() for pair in combinations(range(4), 2)],
            "readout_sd": readouts.std(axis=0),
        }
        for measure, values in measures.items():
            run.add_array(f"{name}_{measure}", np.array(values))
        rows[name] = {measure: np.mean(values) for measure, values in measures.items()}
    display(pd.DataFrame(rows).T.round(3))

# %% [markdown]
# ## How hard is the task?
#
# Four plain classifiers on the raw pixels give the network's score a scale.

# %%
from qfusion.models import baseline_probabilities

if looks_inside:
    reference = training.at_most(MOST_REFERENCE_IMAGES)
    plain = baseline_probabilities(reference.examples, validation.examples, test.x)
    rows = {name: run.add_predictions(name, test, plain[name], condition="best") for name in plain}
    display(pd.DataFrame(rows).T[SHOWN].round(3))

# %% [markdown]
# A test image with a near copy among the training images can be answered from memory, and one among the
# validation images has helped to pick the checkpoint. We keep each test image's highest pixel correlation
# with both, so that the book can score the others separately.

# %% caption="Test images above the training images that they resemble most."
from qfusion.data import nearest_training_cases

if looks_inside:
    nearest = nearest_training_cases(training.x, test.x)
    closest = np.argsort(-nearest.similarity, kind="stable")[:6]
    pairs = np.stack([test.x[closest], training.x[nearest.index[closest]]])
    run.add_array("nearest_similarity", nearest.similarity)
    run.add_array("nearest_label", training.y[nearest.index])
    in_validation = nearest_training_cases(validation.x, test.x)
    run.add_array("nearest_validation_similarity", in_validation.similarity)
    run.add_array("closest_cases", closest)
    run.add_array("closest_pairs", pairs)
    print(f"{nearest.is_near_duplicate.sum()} of {len(test)} test images have a near copy in training.")
    show_images(pairs, ["test", "nearest in training"])

# %% [markdown]
# ## Could a circuit have helped?
#
# Two kinds of *positive control* check that, and run in the real model's place. In `planted_30_hybrid`, the
# circuits give way to branches that tell the true label of 30% of the images. A network that can hear its
# circuits must gain from that. A model whose name starts with `teacher` learns labels that one readout of the
# untrained hybrid gives. A `Setup` holds such a network together with its own data.

# %% tags=["fingerprint"]
from qfusion.models import Setup, planted_setups, teacher_setups
from qfusion.papers.multicircuit_fusion.model import PLANTED_SHARES, TRAINED_SPREADS


def positive_control(split):
    hybrid = Setup("hybrid", net, split, protocol)
    if model.startswith("planted"):
        offered = planted_setups(hybrid, seed=seed, shares=PLANTED_SHARES, spreads=TRAINED_SPREADS[augment])
    else:
        offered = teacher_setups(hybrid, MultiCircuitNet("twin", **shape), seed=seed)
    return next(setup for setup in offered if setup.name == model)


if not is_real:
    setup = positive_control(splits[first])
    steps = fingerprint(setup.network, setup.split.training.examples, setup.protocol, **options)
    run.add_fingerprint(model, steps)

# %%
if not is_real:
    for fold in splits:
        _, network, split, its_protocol = positive_control(splits[fold])
        fit = train(network, split.training.examples, split.validation.examples, its_protocol, **options)
        if fold == first:
            keep_curves(fit)
        test_both(fit, split.test, fold)
        if model in ("teacher_own_angles_hybrid", "teacher_new_angles_hybrid"):
            test_held(fit.best, split, fold)

# %% [markdown]
# ## The record

# %%
print(run.save())
