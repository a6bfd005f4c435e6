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
# # One run of adaptive fusion
#
# Sobrinho et al. (arXiv:2604.22903) train a classical network and a small circuit on breast images, each by
# itself, and then fuse the two in three ways. This notebook does that from one seed, with our controls
# beside their models, and writes a record. The book's chapter compares the records of many seeds.

# %% tags=["parameters"]
seed: int = 0
dataset: str = "breastmnist"  # bus_uclm, or the name of a folder of your own in the data folder
model: str = "all"  # all, headline, one arm, or several joined as in shallow+shallow_fixed_tshf
folds: int = 1  # 1 is the data set's own split, and more cross-validate by patient
restarts: int = 0  # further fusions of the headline from the same trained branches
classical_epochs: int = 100
circuit_epochs: int = 10
fusion_epochs: int = 10
batch_size: int = 16
device: str = "cpu"  # or cuda
threads: int = 1

# %%
import numpy as np
import pandas as pd

from qfusion.models.hardware import use_hardware
from qfusion.papers.adaptive_fusion.branches import CLASSICAL_FEATURES
from qfusion.papers.adaptive_fusion.model import CIRCUITS, Alone, Fused, Pairing, fused_arms
from qfusion.report.style import use_style
from qfusion.runs import Run, choose_arms

run = Run("adaptive_fusion")
use_hardware(device=device, threads=threads)
use_style()

# %% [markdown]
# ## The arms
#
# A fused arm is named by its classical branch, its second branch and its fusion. The paper has a *headline*
# for each data set, and that one is also run with each of our controls as its second branch. A folder of your
# own gets the headline of INbreast. An arm that ends in `_longer` is a classical branch alone, trained for as
# many more epochs as a fusion has. `model=headline` leaves out the fusions that no verdict needs.

# %%
headlines = {
    "breastmnist": [Pairing("resnet", "fixed", "tshf")],
    "bus_uclm": [Pairing("resnet", "trainable", "shf"), Pairing("shallow", "trainable", "shf")],
}.get(dataset, [Pairing("resnet", "fixed", "shf")])
offered = fused_arms(headlines)
longer = {f"{name}_longer": name for name in CLASSICAL_FEATURES}
plain = ["majority", "nearest_neighbour", "logistic", "svm"]
chosen = choose_arms(model, ["headline", *CLASSICAL_FEATURES, *CIRCUITS, *longer, *offered, *plain])
if "headline" in chosen:
    chosen = [*chosen, *plain]
    for arm in headlines:
        chosen += [f"{arm.classical}_longer", *(each.name for each in (arm, *arm.controls))]

fused = {name: arm for name, arm in offered.items() if name in chosen}
longer = {name: branch for name, branch in longer.items() if name in chosen}
branches = {*longer.values(), *({*CLASSICAL_FEATURES, *CIRCUITS} & {*chosen})}
branches = sorted(branches.union(*(arm[:2] for arm in fused.values())))
if restarts and (restarts < 0 or headlines[0].name not in fused):
    raise ValueError(f"restarts must be 0, or more if the arms include {headlines[0].name}.")
pd.DataFrame(fused.values(), index=list(fused))

# %% [markdown]
# ## The images
#
# BreastMNIST (Yang et al. 2023) has its official split, and **0 is malignant** there. In BUS-UCLM (Vallez et
# al. 2025) 1 is malignant, and the authors test on five patients. A patient's images look alike, so wherever
# we know the patients, each stays whole in the training, the validation or the test images.

# %%
from qfusion.data.medmnist import load_medmnist
from qfusion.data.splits import Fold
from qfusion.models.streams import stream
from qfusion.papers.adaptive_fusion.bus_uclm import load_bus_uclm
from qfusion.readers.own_scans import load_own_scans

if dataset == "breastmnist":
    if folds != 1:
        raise ValueError("BreastMNIST names no patients, so folds must be 1.")
    data = load_medmnist(dataset)
    splits = [Fold(data.training, data.validation, data.test)]
else:
    data = load_bus_uclm() if dataset == "bus_uclm" else load_own_scans(dataset)
    if folds == 1:  # Every seed has the same test patients.
        splits = [data.own_split(validation_share=0.15, generator=stream(seed, "split"))]
    else:
        splits = data.patient_folds(folds, validation_share=0.15, generator=stream(seed, "split"))
run.add_data(data.checksum)
pd.DataFrame({part: np.bincount(cases.y) for part, cases in splits[0]._asdict().items()}, index=data.classes)

# %% [markdown]
# ## The circuit
#
# The four pixels of a 2 × 2 patch rotate four qubits, and the four readouts pass through a ReLU. An image has
# 196 patches, and so 784 such features. The `fixed` circuit multiplies the pixels by π and keeps its random
# angles. The `trainable` one takes the pixels as they are, and learns its angles.

# %% caption="The patch circuit: four pixels turn four qubits, then come four turns and one CNOT."
from qfusion.papers.adaptive_fusion.circuit import WEIGHT_SHAPE, patch_circuit
from qfusion.report.figures import show_circuit

show_circuit(patch_circuit, np.zeros(4), np.zeros(WEIGHT_SHAPE))

# %% [markdown]
# ## Three stages of training
#
# All use Adam on flipped and rotated images, drawn so that both classes are as likely. The checkpoint is the
# epoch with the best validation accuracy, and AUC breaks ties. In a fusion the branches learn at rates of
# their own, and the projections and the head at the main one. The *fingerprint* keeps the first steps of each
# model, here from untrained branches, so that a change of code shows in seconds.

# %% tags=["fingerprint"]
from qfusion.models.augmentation import Augmentation
from qfusion.models.pretrained import weights_checksum
from qfusion.models.training import Protocol, fingerprint, predict, train
from qfusion.papers.adaptive_fusion.branches import RESNET_WEIGHTS


def protocol(epochs, rate, **part_rates):
    return Protocol(
        epochs=epochs,
        patience=epochs,
        monitor="accuracy_then_auc",
        batch_size=batch_size,
        drop_last=True,
        balanced_sampling=True,
        augment=Augmentation(horizontal_flip=0.5, degrees=15),
        learning_rate=rate,
        part_rates=part_rates,
        weight_decay=0,
        clip_norm=None,
    )


alone = {
    name: protocol(classical_epochs if name in CLASSICAL_FEATURES else circuit_epochs, 0.001)
    for name in branches
}
further = protocol(fusion_epochs, 0.0001)
own_rates = {"classical": 0.0001, "second": 0.01, "log_gamma": 0.01}
fusing = {
    fusion: protocol(fusion_epochs, rate, classical_projection=rate, second_projection=rate, **own_rates)
    for fusion, rate in {"shf": 0.001, "dhf": 0.1, "tshf": 0.1}.items()
}

if "resnet" in branches:
    run.add_data(weights_checksum(RESNET_WEIGHTS))
untrained = {name: Alone(name, classes=len(data.classes), seed=seed) for name in branches}
starts = {name: (net, alone[name]) for name, net in untrained.items()}
starts |= {name: (untrained[branch], further) for name, branch in longer.items()}
for name, arm in fused.items():
    starts[name] = (
        Fused(untrained[arm.classical], untrained[arm.second], arm.fusion, seed=seed),
        fusing[arm.fusion],
    )
first = splits[0].training
for name, (net, how) in starts.items():
    run.add_fingerprint(name, fingerprint(net, (first.x, first.y), how, seed=seed, device=device, steps=2))

# %% [markdown]
# ## Training and testing
#
# Each branch is trained once in each split, and every fusion starts from copies of those checkpoints. All
# see the same batches, and the new layers of every fusion start from the same weights. Of a fusion we also
# keep γ and each branch's gradient norm by epoch. A hybrid is tested once more with its circuit's
# readouts held at their training mean.

# %%
import torch

from qfusion.circuits import hold_circuits
from qfusion.stats.scores import classification_scores

results = []


def record(name, fold, probabilities, condition="clean", **details):
    test = splits[fold].test
    scores = classification_scores(test.y, probabilities)
    held_out = {"cases": test.ids, "labels": test.y, "groups": test.groups, "probabilities": probabilities}
    run.add_evaluation(name, condition=condition, fold=fold, scores=scores, details=details, **held_out)
    results.append({"arm": name, "condition": condition} | scores)


def train_and_test(name, net, how, fold, condition="clean", fusion_seed=seed):
    training, validation, (images, _) = ((cases.x, cases.y) for cases in splits[fold])
    gammas = []
    watch = (lambda learner: gammas.append(learner.gamma)) if name in fused else None
    fit = train(
        net, training, validation, how, seed=fusion_seed, device=device, progress=False, after_epoch=watch
    )
    details = {"epoch": fit.best_epoch, **fit.history.loc[fit.best_epoch]}
    curves = fit.history.filter(regex="_gradient|validation_accuracy")
    if name in fused:
        details["gamma"], curves = fit.best.gamma, curves.assign(gamma=gammas)
    if folds == 1 and condition in ("clean", "frozen_0"):
        for measure, curve in curves.items():
            run.add_array(f"{name}/{condition}/{measure}", curve.to_numpy(np.float32))
    if condition == "clean" and name in fused and fused[name].second in CIRCUITS:
        details |= {f"angle_{n}": angle for n, angle in enumerate(fit.best.second.layer.weights.tolist())}
        held = hold_circuits(fit.best, torch.as_tensor(training[0], device=device))
        record(name, fold, predict(held, images, dtype=torch.float64), "held")
    # In single precision, confident predictions would all round to 1, and tie in the AUC.
    record(name, fold, predict(fit.best, images, dtype=torch.float64), condition, **details)
    return fit.best


# %% [markdown]
# The authors' code starts all five of its fusion seeds from one checkpoint for each branch, and its ResNet
# gets no gradient during fusion. `restarts` repeats the headline in that way: from this run's branches with
# other fusion seeds, once with ResNet learning and once with its weights frozen.

# %%
from tqdm import tqdm

from qfusion.models.baselines import baseline_probabilities

for fold, split in enumerate(splits):
    trained = {name: train_and_test(name, untrained[name], alone[name], fold) for name in tqdm(branches)}
    for name, branch in longer.items():
        train_and_test(name, trained[branch], further, fold)
    for name, arm in tqdm(fused.items()):
        net = Fused(trained[arm.classical], trained[arm.second], arm.fusion, seed=seed)
        train_and_test(name, net, fusing[arm.fusion], fold)

    arm = headlines[0]
    for restart in range(restarts + 1 if restarts else 0):
        other = int(stream(seed, f"restart {restart}").integers(2**31)) if restart else seed
        net = Fused(trained[arm.classical], trained[arm.second], arm.fusion, seed=other)
        if restart:
            train_and_test(arm.name, net, fusing[arm.fusion], fold, f"restart_{restart}", other)
        if arm.fusion != "shf":  # which is frozen already
            net.classical.requires_grad_(False)
            train_and_test(arm.name, net, fusing[arm.fusion], fold, f"frozen_{restart}", other)

    training, validation, (images, _) = ((cases.x, cases.y) for cases in split)
    names = [name for name in plain if name in chosen]
    for name, probabilities in baseline_probabilities(training, validation, images, names=names).items():
        record(name, fold, probabilities)

# %% [markdown]
# These are one seed's scores, averaged over any folds. On so few test images, a gap of several points between
# two arms can be luck.

# %%
scores = pd.DataFrame(results).query("condition == 'clean'").groupby("arm", sort=False)
scores[["accuracy", "f1_1", "auc"]].mean().round(3)

# %% [markdown]
# ## The record

# %%
print(run.save())
