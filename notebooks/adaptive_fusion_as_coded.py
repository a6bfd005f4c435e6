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

from qfusion.models.hardware import use_hardware
from qfusion.models.streams import stream
from qfusion.runs import Run

run = Run("adaptive_fusion_as_coded", choices={"dataset": ("all", "breastmnist"), "model": ("all",)})
if folds != 1 and dataset == "all":
    raise ValueError("Only BreastMNIST is cross-validated here, so set dataset to breastmnist.")
if fusions < 1:
    raise ValueError(f"fusions must be 1 or more, not {fusions}.")
use_hardware(device=device, threads=threads)

# %% [markdown]
# ## The images
#
# BreastMNIST (Yang et al. 2023) has an official split, in which **0 is malignant**. Many of its scans appear
# twice, so cross-validation keeps an image and its copies in one fold. In BUS-UCLM (Vallez et al. 2025) 1 is
# malignant, and the authors fix which patients validate and which test. Note how differently the classes
# fall in those two.

# %%
from qfusion.data.medmnist import load_medmnist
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

# %% [markdown]
# ## The scripts' settings
#
# An epoch keeps its last, partial batch. BUS-UCLM's images are turned while they are still large. ResNet's
# weights are frozen in every fusion, while the shallow CNN and its circuit learn even in the *static* one.

# %% tags=["fingerprint"]
from dataclasses import replace

from qfusion.models.pretrained import weights_checksum
from qfusion.models.training import fingerprint, predict, train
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
from qfusion.stats.scores import classification_scores

results = []


def record(name, net, images, stage, rule="accuracy", fold=0, inputs=None, **details):
    test = splits[images][fold].test
    probabilities = predict(net, test.x if inputs is None else inputs, dtype=torch.float64)
    scores = classification_scores(test.y, probabilities)
    if isinstance(net, Fused):
        details["gamma"] = net.gamma
    held_out = {"cases": test.ids, "labels": test.y, "groups": test.groups, "probabilities": probabilities}
    condition = f"{images}/{stage}/{rule}"
    run.add_evaluation(name, condition=condition, fold=fold, scores=scores, details=details, **held_out)
    results.append({"images": images, "model": name, "stage": stage, "rule": rule} | scores)


def train_and_test(name, net, protocol, images, *, stage, fold=0, training_seed=seed):
    """Returns each rule's checkpoint. `stage` tells the evaluations of one model apart."""
    training, validation, test = splits[images][fold]
    checkpoints, test_curve = Checkpoints(validation), []

    def after_epoch(learner):
        checkpoints.consider(learner)
        if images == "bus_uclm":
            test_curve.append(np.mean(predict(learner, test.x).argmax(axis=1) == test.y))

    options = {"seed": training_seed, "device": device, "progress": False, "after_epoch": after_epoch}
    fit = train(net, training.examples, validation.examples, as_coded(protocol, images, training), **options)
    curves = {"validation_accuracy": fit.history.validation_accuracy, "test_accuracy": test_curve}
    for measure, curve in curves.items():
        if len(curve) and folds == 1:
            run.add_array(f"{name}/{images}/{stage}/{measure}", np.array(curve, dtype=np.float32))

    for rule in RULES if images == "bus_uclm" else ["accuracy"]:
        record(name, checkpoints.models[rule], images, stage, rule, fold, **checkpoints.details[rule])
    return checkpoints.models


def train_branch(name, images, fold=0):
    net = Alone(name, classes=2, seed=seed)
    return train_and_test(name, net, stages.alone(name), images, stage="alone", fold=fold)


# %% [markdown]
# ## BreastMNIST
#
# Every checkpoint goes by accuracy here. The reported model is fused `fusions` times from one trained ResNet.
# Its circuit learns nothing, and the scripts draw new angles for it each time. We also test the first fusion
# with its readouts held at their training mean, which shows whether it relies on them.

# %%
from tqdm import tqdm

from qfusion.circuits import hold_circuits

fusion_seeds = [seed] + [int(stream(seed, f"restart {n}").integers(2**31)) for n in range(1, fusions)]
[reported] = REPORTED["breastmnist"]
protocol = stages.fusion(reported.fusion)

resnets = []
for fold, split in enumerate(tqdm(splits["breastmnist"], unit="fold")):
    resnets.append(train_branch("resnet", "breastmnist", fold)["accuracy"])
    for number, fusion_seed in enumerate(fusion_seeds):
        branches = {"resnet": resnets[fold], "fixed": Alone("fixed", classes=2, seed=fusion_seed)}
        net = fuse(branches, reported, fusion_seed)
        where = {"stage": f"frozen_{number}", "fold": fold, "training_seed": fusion_seed}
        hybrid = train_and_test(reported.name, net, protocol, "breastmnist", **where)["accuracy"]
        if number == 0:
            held = hold_circuits(hybrid, torch.as_tensor(split.training.x, device=device))
            record(reported.name, held, "breastmnist", "held", fold=fold)

# %% [markdown]
# Our two controls, a fixed convolution in the circuit's place and zeros there, share the first fusion's seed.
# All three are also fused *end to end*, with ResNet learning, to show what freezing it changes.

# %%
for fold, resnet in enumerate(resnets):
    for pairing in [reported, *reported.deciding_controls]:
        second = Alone(pairing.second, classes=2, seed=seed)
        if pairing != reported:
            net = fuse({"resnet": resnet, pairing.second: second}, pairing, seed)
            train_and_test(pairing.name, net, protocol, "breastmnist", stage="frozen_0", fold=fold)
        net = Fused(resnet, second, pairing.fusion, seed=seed)
        train_and_test(pairing.name, net, protocol, "breastmnist", stage="end_to_end", fold=fold)

# %% [markdown]
# Could a circuit have helped? In a cross-validation, we also fuse each ResNet with a branch that tells the
# true label of a share of the images. A network that can hear its circuit must gain from that.

# %%
from qfusion.models.planting import planted_setups
from qfusion.models.setups import Setup

for fold, resnet in enumerate(resnets if folds > 1 else []):
    split = splits["breastmnist"][fold]
    net = fuse({"resnet": resnet, "fixed": Alone("fixed", classes=2, seed=seed)}, reported, seed)
    hybrid = Setup(reported.name, net, split, as_coded(protocol, "breastmnist", split.training))
    for setup in planted_setups(hybrid, seed=seed):
        net = setup.trained(seed=seed, device=device)
        record(setup.name, net, "breastmnist", "frozen_0", fold=fold, inputs=setup.split.test.x)

# %% [markdown]
# ## BUS-UCLM
#
# The scripts pick each branch's checkpoint by F1, and each fusion's by accuracy. We start fusions from the
# branches that each of the three rules picks. The scripts list only BreastMNIST's checkpoints as starting
# points, so a fourth set of fusions starts from branches trained there.

# %%
if dataset == "all":
    names = ["resnet", "shallow", "fixed", "trainable", "trainable_conv", "zero"]
    by_name = {name: train_branch(name, "bus_uclm") for name in tqdm(names, unit="branch")}
    starts = {rule: {name: by_name[name][rule] for name in names} for rule in RULES}
    starts["breastmnist"] = {"resnet": resnets[0]}
    for name in ("shallow", "trainable"):
        starts["breastmnist"][name] = train_branch(name, "breastmnist")["accuracy"]

    protocol = stages.fusion("shf")
    for reported in REPORTED["bus_uclm"]:
        for start in tqdm(starts, unit="start"):
            for number, fusion_seed in enumerate(fusion_seeds):
                net = fuse(starts[start], reported, fusion_seed)
                where = {"stage": f"from_{start}_{number}", "training_seed": fusion_seed}
                train_and_test(reported.name, net, protocol, "bus_uclm", **where)
        for control in reported.deciding_controls:
            net = fuse(starts["f1"], control, seed)
            train_and_test(control.name, net, protocol, "bus_uclm", stage="from_f1_0")

# %% [markdown]
# These are the scores at the checkpoints that accuracy picks, averaged over the fusions and any folds. They
# come from one pair of trained branches, so a gap of several points can be luck.

# %%
scores = pd.DataFrame(results).query("rule == 'accuracy'")
scores["stage"] = scores.stage.str.replace(r"_\d+$", "", regex=True)
scores.groupby(["images", "model", "stage"], sort=False)[
    ["accuracy", "balanced_accuracy", "auc"]
].mean().round(3)

# %% [markdown]
# ## The record

# %%
print(run.save())
