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
# # Adaptive fusion as its authors coded it
#
# The scripts of Sobrinho et al. (arXiv:2604.22903) differ from what their abstract suggests. ResNet learns
# nothing inside a fusion, and all five fusions behind a published score start from one trained
# ResNet. This notebook follows the scripts, so one run here is one published experiment. The notebook
# `adaptive_fusion` introduces the circuit and the models.

# %% tags=["parameters"]
seed: int = 0
dataset: str = "all"  # or breastmnist, which leaves out BUS-UCLM
model: str = "all"  # The arms share their trained branches, so they always run together.
folds: int = 1  # More than 1 cross-validates BreastMNIST.
fusions: int = 5  # from each trained classical branch
classical_epochs: int = 100
circuit_epochs: int = 10
fusion_epochs: int = 10
batch_size: int = 16
device: str = "cpu"  # or cuda
threads: int = 1

# %%
import numpy as np
import pandas as pd
import torch

from qfusion.models import stream, use_hardware
from qfusion.report.style import use_style
from qfusion.runs import Run

run = Run("adaptive_fusion_as_coded", choices={"dataset": ("all", "breastmnist"), "model": ("all",)})
if folds != 1 and dataset == "all":
    raise ValueError("Only BreastMNIST is cross-validated here, so set dataset to breastmnist.")
if fusions < 1:
    raise ValueError(f"fusions must be 1 or more, not {fusions}.")
use_hardware(device=device, threads=threads)
use_style()

# %% [markdown]
# ## The images
#
# BreastMNIST (Yang et al. 2023) has an official split, in which **0 is malignant**. Many of its scans appear
# twice, so cross-validation keeps an image and its copies in one fold. In BUS-UCLM (Vallez et al. 2025) 1 is
# malignant, and the authors fix which patients validate and which test. Note how differently the classes
# fall in those two.

# %%
from qfusion.data import load_medmnist
from qfusion.papers.adaptive_fusion.bus_uclm import authors_split, load_bus_uclm, turn_then_shrink

breast = load_medmnist("breastmnist")
run.add_data(breast.checksum)
if folds == 1:
    splits = {"breastmnist": [breast.official_split]}
else:
    splits = {"breastmnist": breast.folds_without_copies(folds, generator=stream(seed, "split"))}
if dataset == "all":
    scans = load_bus_uclm()
    run.add_data(scans.checksum)
    splits["bus_uclm"] = [authors_split(scans)]

counts = {}
for images, (first, *_) in splits.items():
    counts |= {(images, part): np.bincount(cases.y) for part, cases in first._asdict().items()}
pd.DataFrame(counts).rename_axis("label").T

# %% caption="The first training images of each class of BreastMNIST."
from qfusion.report.figures import show_images

training = splits["breastmnist"][0].training
show_images(np.stack([training.x[training.y == label][:6] for label in (0, 1)]), breast.classes)

# %% [markdown]
# ## The scripts' settings
#
# An epoch keeps its last, partial batch. BUS-UCLM's images are turned while they are still large. ResNet's
# weights are frozen in every fusion, while the shallow CNN and its circuit learn even in the *static* one.

# %% tags=["fingerprint"]
from dataclasses import replace

from qfusion.models import fingerprint, predict, train
from qfusion.models.pretrained import weights_checksum
from qfusion.papers.adaptive_fusion.arms import REPORTED
from qfusion.papers.adaptive_fusion.branches import RESNET_WEIGHTS
from qfusion.papers.adaptive_fusion.model import Alone, Fused
from qfusion.papers.adaptive_fusion.training import RULES, Checkpoints, Stages

stages = Stages(classical_epochs, circuit_epochs, fusion_epochs, batch_size)
run.add_data(weights_checksum(RESNET_WEIGHTS))


def as_coded(protocol, images, training):
    augment = turn_then_shrink if images == "bus_uclm" else protocol.augment
    last_is_single = len(training) % batch_size == 1  # Batch norm can't learn from one image.
    return replace(protocol, augment=augment, drop_last=last_is_single)


def fuse(branches, pairing, fusion_seed):
    net = Fused(branches[pairing.classical], branches[pairing.second], pairing.fusion, seed=fusion_seed)
    if pairing.classical == "resnet":
        net.classical.requires_grad_(False)
    else:
        net.classical.requires_grad_(True)
        net.second.requires_grad_(True)
    return net


for images, (first, *_) in splits.items():
    for pairing in REPORTED[images]:
        untrained = {name: Alone(name, classes=2, seed=seed) for name in (pairing.classical, pairing.second)}
        net, protocol = fuse(untrained, pairing, seed), stages.fusion(pairing.fusion)
        protocol = as_coded(protocol, images, first.training)
        steps = fingerprint(net, first.training.examples, protocol, seed=seed, device=device, steps=2)
        run.add_fingerprint(pairing.name, steps)

# %% [markdown]
# ## Three rules for a checkpoint
#
# A model is tested at the epoch that did best on the validation images, but *best* can mean accuracy,
# balanced accuracy or F1. One training keeps the checkpoint of each rule, and we test all three. On BUS-UCLM
# we also note the test accuracy after every epoch. It is only looked at, and chooses nothing.


# %%
def test(name, net, cases, condition, fold, details=None):
    # In single precision, confident predictions would all round to 1, and tie in the AUC.
    probabilities = predict(net, cases.x, dtype=torch.float64)
    details = (details or {}) | ({"gamma": net.gamma} if isinstance(net, Fused) else {})
    run.add_predictions(name, cases, probabilities, condition=condition, fold=fold, details=details)


def train_and_test(name, net, protocol, images, *, stage, fold=0, training_seed=seed):
    """Returns each rule's checkpoint. `stage` tells the evaluations of one model apart."""
    training, validation, held_out = splits[images][fold]
    checkpoints, test_curve = Checkpoints(validation), []

    def after_epoch(learner):
        checkpoints.consider(learner)
        if images == "bus_uclm":
            test_curve.append(np.mean(predict(learner, held_out.x).argmax(axis=1) == held_out.y))

    options = {"seed": training_seed, "device": device, "progress": False, "after_epoch": after_epoch}
    fit = train(net, training.examples, validation.examples, as_coded(protocol, images, training), **options)
    curves = {"validation_accuracy": fit.history.validation_accuracy, "test_accuracy": test_curve}
    for measure, curve in curves.items():
        if len(curve) and folds == 1:
            run.add_array(f"{name}/{images}/{stage}/{measure}", np.array(curve, dtype=np.float32))

    for rule in RULES if images == "bus_uclm" else ["accuracy"]:
        condition = f"{images}/{stage}/{rule}"
        test(name, checkpoints.models[rule], held_out, condition, fold, checkpoints.details[rule])
    return checkpoints.models


def train_branch(name, images, fold=0):
    net = Alone(name, classes=2, seed=seed)
    return train_and_test(name, net, stages.alone(name), images, stage="alone", fold=fold)


# %% [markdown]
# ## BreastMNIST
#
# Every checkpoint goes by accuracy here. First ResNet learns alone, once for each fold.

# %%
from tqdm import tqdm

breast_folds = range(len(splits["breastmnist"]))
resnets = [
    train_branch("resnet", "breastmnist", fold)["accuracy"] for fold in tqdm(breast_folds, unit="fold")
]
run.scores()[["model", "fold", "epoch", "validation_accuracy", "accuracy"]].round(3)

# %% [markdown]
# The reported model is then fused `fusions` times from that one ResNet. Its circuit learns nothing, and the
# scripts draw new angles for it each time.

# %%
from itertools import product

[reported] = REPORTED["breastmnist"]
protocol = stages.fusion(reported.fusion)
fusion_seeds = [seed] + [int(stream(seed, f"restart {n}").integers(2**31)) for n in range(1, fusions)]


def untrained_hybrid(fold, fusion_seed):
    branches = {"resnet": resnets[fold], "fixed": Alone("fixed", classes=2, seed=fusion_seed)}
    return fuse(branches, reported, fusion_seed)


first_hybrids = {}
for fold, (number, fusion_seed) in product(breast_folds, enumerate(fusion_seeds)):
    where = {"stage": f"frozen_{number}", "fold": fold, "training_seed": fusion_seed}
    found = train_and_test(
        reported.name, untrained_hybrid(fold, fusion_seed), protocol, "breastmnist", **where
    )
    first_hybrids.setdefault(fold, found["accuracy"])

# %% [markdown]
# Does the first fusion rely on its circuit? We test it again with the readouts held at their training mean.

# %%
from qfusion.circuits import hold_circuits

for fold, split in enumerate(splits["breastmnist"]):
    held = hold_circuits(first_hybrids[fold], torch.as_tensor(split.training.x, device=device))
    test(reported.name, held, split.test, "breastmnist/held/accuracy", fold)

# %% [markdown]
# Our two controls, a fixed convolution in the circuit's place and zeros there, share the first fusion's seed.

# %%
for fold, control in product(breast_folds, reported.deciding_controls):
    branches = {"resnet": resnets[fold], control.second: Alone(control.second, classes=2, seed=seed)}
    net = fuse(branches, control, seed)
    train_and_test(control.name, net, protocol, "breastmnist", stage="frozen_0", fold=fold)

# %% [markdown]
# All three are also fused *end to end*, with ResNet learning, to show what freezing it changes.

# %%
for fold, pairing in product(breast_folds, [reported, *reported.deciding_controls]):
    net = Fused(resnets[fold], Alone(pairing.second, classes=2, seed=seed), pairing.fusion, seed=seed)
    train_and_test(pairing.name, net, protocol, "breastmnist", stage="end_to_end", fold=fold)

# %% caption="Test accuracy on BreastMNIST. Each dot is one fusion or fold, and the line is ResNet alone."
import matplotlib.pyplot as plt


def scores_by_stage():
    """The scores so far at the checkpoints that accuracy picks, with a stage's fusions under one name."""
    scores = run.scores()
    scores[["images", "stage", "rule"]] = scores.condition.str.split("/", expand=True)
    return scores.assign(stage=scores.stage.str.replace(r"_\d+$", "", regex=True)).query("rule == 'accuracy'")


scores = scores_by_stage()
fused = scores.query("stage != 'alone'")
plt.figure(figsize=(6.8, 2.8))
plt.plot(fused.accuracy, fused.model + ", " + fused.stage, "o", alpha=0.6)
plt.axvline(scores.query("stage == 'alone'").accuracy.mean(), color="black", linestyle=":")
plt.xlabel("test accuracy")
plt.show()

# %% [markdown]
# ## BUS-UCLM
#
# The scripts pick each branch's checkpoint by F1, and each fusion's by accuracy. We start fusions from the
# branches that each of the three rules picks. The scripts list only BreastMNIST's checkpoints as starting
# points, so a fourth set of fusions starts from branches trained there.

# %%
starts = {}
if dataset == "all":
    names = ["resnet", "shallow", "fixed", "trainable", "trainable_conv", "zero"]
    by_name = {name: train_branch(name, "bus_uclm") for name in tqdm(names, unit="branch")}
    starts = {rule: {name: by_name[name][rule] for name in names} for rule in RULES}
    starts["breastmnist"] = {"resnet": resnets[0]}
    for name in ("shallow", "trainable"):
        starts["breastmnist"][name] = train_branch(name, "breastmnist")["accuracy"]

# %% [markdown]
# Each reported model is fused `fusions` times from each start. Its controls are fused once, from the branches
# that F1 picks.

# %%
pairings = REPORTED["bus_uclm"] if dataset == "all" else []
static = stages.fusion("shf")
for pairing, start, (number, fusion_seed) in product(pairings, starts, enumerate(fusion_seeds)):
    where = {"stage": f"from_{start}_{number}", "training_seed": fusion_seed}
    train_and_test(pairing.name, fuse(starts[start], pairing, fusion_seed), static, "bus_uclm", **where)
for control in (control for pairing in pairings for control in pairing.deciding_controls):
    train_and_test(control.name, fuse(starts["f1"], control, seed), static, "bus_uclm", stage="from_f1_0")

# %% [markdown]
# ## Scores
#
# These are averaged over the fusions and any folds. They come from one pair of trained branches, so a gap of
# several points can be luck.

# %%
stage_by_stage = scores_by_stage().groupby(["images", "model", "stage"], sort=False)
stage_by_stage[["accuracy", "balanced_accuracy", "auc"]].mean().round(3)

# %% [markdown]
# ## Could a circuit have helped?
#
# In a cross-validation, we also fuse each ResNet with a branch that tells the true label of a share of the
# images. A network that can hear its circuit must gain from that.

# %%
from qfusion.models import Setup, planted_setups

for fold, split in enumerate(splits["breastmnist"] if folds > 1 else []):
    its_protocol = as_coded(protocol, "breastmnist", split.training)
    hybrid = Setup(reported.name, untrained_hybrid(fold, seed), split, its_protocol)
    for setup in planted_setups(hybrid, seed=seed):
        net = setup.trained(seed=seed, device=device)
        test(setup.name, net, setup.split.test, "breastmnist/frozen_0/accuracy", fold)

# %% [markdown]
# ## The record

# %%
print(run.save())
