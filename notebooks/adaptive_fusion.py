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
#
# Here ResNet goes on learning inside a fusion, as the paper's abstract says. The notebook
# `adaptive_fusion_as_coded` follows the authors' scripts instead.

# %% tags=["parameters"]
seed: int = 0
dataset: str = "breastmnist"  # bus_uclm, or the name of a folder of your own in the data folder
model: str = "all"  # all, headline, one arm, several joined by +, or planted or teacher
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

from qfusion.models import use_hardware
from qfusion.report.style import use_style
from qfusion.runs import Run

run = Run("adaptive_fusion")
use_hardware(device=device, threads=threads)
use_style()

# %% [markdown]
# ## The images
#
# BreastMNIST (Yang et al. 2023) has its official split, and **0 is malignant** there. In BUS-UCLM (Vallez et
# al. 2025) 1 is malignant, and the authors test on five patients. A patient's images look alike, so wherever
# we know the patients, each stays whole in the training, the validation or the test images.

# %%
from qfusion.data import load_medmnist
from qfusion.models import stream
from qfusion.papers.adaptive_fusion.bus_uclm import load_bus_uclm
from qfusion.readers.own_scans import load_own_scans

if dataset == "breastmnist":
    if folds != 1:
        raise ValueError("Here folds must be 1 for BreastMNIST. adaptive_fusion_as_coded cross-validates it.")
    data = load_medmnist(dataset)
    splits = [data.official_split]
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
# ## The models
#
# A fused model is named by its classical branch, its second branch and its fusion. The fusion `shf` freezes
# both branches, `dhf` trains them, and `tshf` also learns γ, the weight of the second branch. The model that
# the paper reports is also run with each of our controls as its second branch: `conv` is a small convolution,
# and `zero` is no branch at all. `model=headline` runs only that model and its controls.

# %%
from qfusion.papers.adaptive_fusion.arms import CIRCUITS, select_arms

arms = select_arms(model, dataset)
if restarts < 0 or (restarts and arms.reported[0].name not in arms.fused):
    raise ValueError(f"restarts must be 0, or more if the arms include {arms.reported[0].name}.")
pd.DataFrame(arms.fused.values(), index=list(arms.fused))

# %% [markdown]
# Training has two stages: each branch learns alone, and then a fusion starts from two trained branches. That
# gives a fusion more epochs than its branches had, so the arms that end in `_longer` give a classical branch
# as many. The *fingerprint* keeps the first steps of each model, so that a change of code shows in seconds.

# %% tags=["fingerprint"]
from qfusion.models import fingerprint, predict, train
from qfusion.models.pretrained import weights_checksum
from qfusion.papers.adaptive_fusion.branches import RESNET_WEIGHTS
from qfusion.papers.adaptive_fusion.model import Alone, Fused
from qfusion.papers.adaptive_fusion.training import Stages

stages = Stages(classical_epochs, circuit_epochs, fusion_epochs, batch_size)
untrained = {name: Alone(name, classes=len(data.classes), seed=seed) for name in arms.branches}
if "resnet" in untrained:
    run.add_data(weights_checksum(RESNET_WEIGHTS))


def first_stage():
    for name, net in untrained.items():
        yield name, net, stages.alone(name)


def second_stage(branches):
    for name, branch in arms.longer.items():
        yield name, branches[branch], stages.longer()
    for name, (classical, second, fusion) in arms.fused.items():
        yield name, Fused(branches[classical], branches[second], fusion, seed=seed), stages.fusion(fusion)


for name, net, protocol in [*first_stage(), *second_stage(untrained)]:
    steps = fingerprint(net, splits[0].training.examples, protocol, seed=seed, device=device, steps=2)
    run.add_fingerprint(name, steps)

# %% [markdown]
# ## Training and testing
#
# The record keeps a model's prediction for every test image, since comparing two models needs to know *which*
# images each gets wrong.
#
# A model is tested at its *checkpoint*: the epoch with the best validation accuracy, where AUC breaks ties.
# Of a fusion we also keep γ and each branch's gradient norm by epoch. A hybrid is tested once more with its
# circuit's readouts held at their training mean, which shows whether it relies on them.

# %%
import torch

from qfusion.circuits import hold_circuits


def train_and_test(name, net, protocol, fold, condition="clean", fusion_seed=seed):
    training, validation, test = splits[fold]
    gammas = []

    def note_gamma(learner):
        if name in arms.fused:
            gammas.append(learner.gamma)

    options = {"seed": fusion_seed, "device": device, "progress": False, "after_epoch": note_gamma}
    fit = train(net, training.examples, validation.examples, protocol, **options)
    details = {"epoch": fit.best_epoch, **fit.history.loc[fit.best_epoch]}
    curves = fit.history.filter(regex="_gradient|validation_accuracy")
    if name in arms.fused:
        details["gamma"], curves = fit.best.gamma, curves.assign(gamma=gammas)
    if folds == 1 and condition in ("clean", "frozen_0"):
        for measure, curve in curves.items():
            run.add_array(f"{name}/{condition}/{measure}", curve.to_numpy(np.float32))

    if condition == "clean" and name in arms.fused and arms.fused[name].second in CIRCUITS:
        details |= {f"angle_{n}": angle for n, angle in enumerate(fit.best.second.layer.weights.tolist())}
        held = hold_circuits(fit.best, torch.as_tensor(training.x, device=device))
        run.add_predictions(
            name, test, predict(held, test.x, dtype=torch.float64), condition="held", fold=fold
        )
    # In single precision, confident predictions would all round to 1, and tie in the AUC.
    probabilities = predict(fit.best, test.x, dtype=torch.float64)
    run.add_predictions(name, test, probabilities, condition=condition, fold=fold, details=details)
    return fit.best


# %% [markdown]
# Each branch is trained once in each split, and every fusion starts from copies of those checkpoints. All
# see the same batches, and the new layers of every fusion start from the same weights.

# %%
from tqdm import tqdm

trained = [] if model == "teacher" else [{} for _ in splits]  # A teacher has labels of its own.
for fold, branches in enumerate(trained):
    for name, net, protocol in tqdm(first_stage(), total=len(arms.branches)):
        branches[name] = train_and_test(name, net, protocol, fold)
    for name, net, protocol in tqdm(second_stage(branches), total=len(arms.longer) + len(arms.fused)):
        train_and_test(name, net, protocol, fold)

# %% [markdown]
# How much of the spread between seeds comes from the fusion, and how much from the branches? `restarts`
# repeats the reported model from this run's branches with other fusion seeds, once with ResNet learning and
# once with its weights frozen.

# %%
if restarts:
    name, (classical, second, fusion) = arms.reported[0].name, arms.reported[0]
    for fold, branches in enumerate(trained):
        for restart in range(restarts + 1):
            fusion_seed = int(stream(seed, f"restart {restart}").integers(2**31)) if restart else seed
            net = Fused(branches[classical], branches[second], fusion, seed=fusion_seed)
            if restart:  # The first was trained above.
                train_and_test(name, net, stages.fusion(fusion), fold, f"restart_{restart}", fusion_seed)
            if fusion != "shf":  # which is frozen already
                net.classical.requires_grad_(False)
                train_and_test(name, net, stages.fusion(fusion), fold, f"frozen_{restart}", fusion_seed)

# %% [markdown]
# Plain classifiers on the raw pixels give the networks' scores a scale.

# %%
from qfusion.models import baseline_probabilities

for fold, (training, validation, test) in enumerate(splits):
    plain = baseline_probabilities(training.examples, validation.examples, test.x, names=arms.baselines)
    for name, probabilities in plain.items():
        run.add_predictions(name, test, probabilities, fold=fold)

# %% [markdown]
# ## Could a circuit have helped?
#
# Two checks take the place of the real fusions. With `model=planted`, the reported model's circuit gives way
# to a branch that tells the true label of a share of the images. A network that can hear its circuit must
# gain from that.

# %%
from qfusion.models import Setup, planted_setups

for fold, branches in enumerate(trained if model == "planted" else []):
    for pairing in arms.reported:
        net = Fused(branches[pairing.classical], branches[pairing.second], pairing.fusion, seed=seed)
        hybrid = Setup(pairing.name, net, splits[fold], stages.fusion(pairing.fusion))
        for setup in tqdm(planted_setups(hybrid, seed=seed), unit="share"):
            probabilities = setup.tested(seed=seed, device=device)
            run.add_predictions(setup.name, splits[fold].test, probabilities, fold=fold)

# %% [markdown]
# With `model=teacher`, the labels say whether one readout of the untrained circuit, after the ReLU and
# averaged over the patches, is above its median. We take the readout that varies most, but not the first,
# which no angle touches. Both stages then run on those labels, in the first split. The second branch is that
# circuit, one with new angles, or the convolution.

# %%
from qfusion.models import teacher_scores, teacher_setups


@torch.no_grad()
def teacher_values(circuit, split):
    means = [circuit.branch(torch.from_numpy(cases.x)).view(len(cases), -1, 4).mean(dim=1) for cases in split]
    readout = 1 + means[0][:, 1:].std(dim=0).argmax()
    return [each[:, readout].numpy() for each in means]


for pairing in arms.reported if model == "teacher" else []:
    names = (pairing.classical, pairing.second, pairing.deciding_controls[0].second)
    classical, circuit, convolution = (Alone(name, classes=2, seed=seed) for name in names)
    teacher = Setup(pairing.name, circuit, splits[0], stages.alone(pairing.second))
    seconds = teacher_setups(teacher, convolution, seed=seed, values=teacher_values(circuit, splits[0]))
    split, options = seconds[0].split, {"seed": seed, "device": device}
    classical = Setup(pairing.classical, classical, split, stages.alone(pairing.classical)).trained(**options)
    for setup in seconds:
        second = setup.trained(**options)
        run.add_evaluation(setup.name, condition="alone", scores=teacher_scores(second, split))
        net = Fused(classical, second, pairing.fusion, seed=seed)
        fused = Setup(setup.name, net, split, stages.fusion(pairing.fusion)).trained(**options)
        run.add_evaluation(setup.name, scores=teacher_scores(fused, split))

# %% [markdown]
# ## Scores
#
# These are one seed's scores, averaged over any folds. On so few test images, a gap of several points between
# two arms can be luck.

# %%
scores = run.scores().query("condition == 'clean'").filter(["model", "accuracy", "f1_1", "auc"])
scores.groupby("model", sort=False).mean().round(3)

# %% [markdown]
# ## The record

# %%
print(run.save())
