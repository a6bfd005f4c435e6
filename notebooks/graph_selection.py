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
# # One run of graph feature selection
#
# Priyadharshni and Ravi (2025) turn each ultrasound image into 784 features, choose some of them with a graph
# and a quantum circuit, and classify those. They call the method DG-QFS. This notebook runs it on one split,
# with their rivals and our controls beside it, and writes a record.
#
# The default is the publisher's whole data set, a download of 2 GB. **The book's runs are a partial
# replication**, on the 1,561 images of four planes that `fetal_planes_1561` names.

# %% tags=["parameters"]
seed: int = 0
dataset: str = "fetal_planes"  # or fetal_planes_1561
split: str = "image"  # the paper's; or patient, or official
backbone: str = "mobilenet_v2"  # the paper's is mobilenet_v1; or resnet50, densenet121, inception_v3
model: str = "all"  # all, one method, several joined as in dg_qfs+random, or planted
k: int = 500
epochs: int = 15
blur_below: float = 0.0  # The paper drops images whose sharpness is below 100.
threshold: float = 0.3
beta: float = 0.5
cycles: int = 5
update: str = "add"  # or blend
measure: str = "entropy"  # or concurrence
layout: str = "alternating"  # or halves
angle_range: float = 0.3
qaoa_block: int = 10
sensitivity: bool = False  # also try other readings of what the paper leaves open
device: str = "cpu"  # or cuda
threads: int = 1

# %%
import numpy as np
import pandas as pd

from qfusion.data import load_fetal_planes
from qfusion.data.fetal_planes import NAMES, sharpness
from qfusion.models import use_hardware
from qfusion.papers.graph_selection.extractor import BACKBONES, FEATURES, make_extractor
from qfusion.report.style import use_style
from qfusion.runs import Run, choose_arms

choices = {"dataset": NAMES, "split": ("image", "patient", "official"), "backbone": tuple(BACKBONES)}
run = Run("graph_selection", choices=choices, half_precision=True)
if not 2 <= k <= FEATURES:
    raise ValueError(f"k must be from 2 to the {FEATURES} features, not {k}.")
use_hardware(device=device, threads=threads)
use_style()

# %% [markdown]
# ## The images and their split
#
# The images are from FETAL_PLANES_DB (Burgos-Artizzu et al. 2020). The paper tests on a quarter of each
# class, so one patient's images can fall on both sides. Our `patient` split and the data set's `official` one
# keep each patient on one side. A tenth of the other images decide when the extractor stops.

# %%
from dataclasses import replace

from qfusion.models import stream

data = load_fetal_planes(dataset)
run.add_data(data.checksum)
run.add_array("classes", data.classes)
sharp = sharpness(data.cases.x)
run.add_array("sharpness", sharp.astype(np.float32))
kept = sharp >= blur_below
data = replace(data, cases=data.cases.take(kept), parts=data.parts[kept] if split == "official" else None)
parts = data.own_split(
    test_share=0.25, validation_share=0.1, by_patient=split != "image", generator=stream(seed, "split")
)
training, validation, test = parts
run.add_array("patient_seen", np.isin(test.groups, [*training.groups, *validation.groups]))
pd.DataFrame({part: np.bincount(cases.y) for part, cases in parts._asdict().items()}, index=data.classes)

# %% [markdown]
# ## The circuit
#
# Two features rotate three qubits each, in each of three layers; the drawing shows one. The pair's *score* is
# how entangled the first qubit ends up, averaged over the training images. The paper calls the other angles
# trainable but gives no objective, so they are drawn from the seed and kept.

# %% caption="One layer of the pair circuit: three turns on each of six qubits, then a chain of CNOTs."
from qfusion.report.figures import show_circuit
from qfusion.selection.circuit import WEIGHT_SHAPE, reuploading_circuit

show_circuit(reuploading_circuit, np.zeros(2), np.zeros(WEIGHT_SHAPE)[:1])

# %% [markdown]
# ## The methods
#
# DG-QFS joins correlated features by edges, adds the pairs' scores to the edges in five cycles, and keeps the
# most central features. Our controls change only the scores: `distance` is |a − b| with no circuit, and
# `shuffled` deals the circuit's scores to random pairs. The paper standardises what it gives its classifier,
# which blows up the weakest principal components; `pca_unscaled` standardises before PCA instead.

# %%
from functools import partial

from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectKBest, mutual_info_classif
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from qfusion import selection

state = int(stream(seed, "selection").integers(2**31))
reading = {"threshold": threshold, "beta": beta, "cycles": cycles, "update": update, "measure": measure}
reading |= {"layout": layout, "angle_range": angle_range, "rescale": False, "random_state": state}


def graph(**changes):
    return selection.GraphSelector(**reading | changes)


selectors = {
    "dg_qfs": graph(),
    "distance": graph(measure="distance"),
    "shuffled": graph(shuffle=True),
    "graph_only": graph(cycles=0),
    "quantum_only": selection.ScoreOnlySelector(**reading),
    "random": selection.RandomSelector(random_state=state),
    "mutual_information": SelectKBest(partial(mutual_info_classif, random_state=state)),
    "lasso": selection.LassoSelector(),
    "qaoa": selection.QAOASelector(block=qaoa_block),
}
# These make new features, and so are fitted anew for each number of them.
projections = {
    "pca": lambda size: PCA(size, svd_solver="full"),
    "pca_unscaled": lambda size: make_pipeline(StandardScaler(), PCA(size, svd_solver="full")),
    "autoencoder": lambda size: make_pipeline(
        StandardScaler(), selection.Autoencoder(size, random_state=state)
    ),
}
chosen = [] if model == "planted" else choose_arms(model, ["none", *selectors, *projections])

# %% [markdown]
# ## The extractor and the classifier
#
# Only the end of the pretrained backbone learns, with a new layer of 784 features and a head. The classifier
# is the paper's MLP, which stops early on a tenth of its own rows. The *fingerprint* keeps the first steps of
# both, and what each method makes of a few pixels, so that a change of code shows in seconds.

# %% tags=["fingerprint"]
from sklearn.base import clone
from sklearn.neural_network import MLPClassifier
from sklearn.utils import compute_class_weight

from qfusion.models import Protocol, fingerprint, predict, train
from qfusion.models.pretrained import in_batches, weights_checksum

run.add_data(weights_checksum(BACKBONES[backbone].weights))
frozen, extractor = make_extractor(backbone, classes=len(data.classes), seed=seed, device=device)
protocol = Protocol(
    epochs=epochs,
    halve_after=5,
    patience=8,
    batch_size=64,
    optimiser="adagrad",
    learning_rate=0.01,
    weight_decay=0,
    clip_norm=None,
    class_weights=tuple(compute_class_weight("balanced", classes=np.unique(training.y), y=training.y)),
)
mlp = MLPClassifier(
    (256, 128, 64),
    solver="sgd",
    learning_rate_init=0.01,
    alpha=0.0005,
    early_stopping=True,
    random_state=state,
)

few = training.at_most(8)
maps = in_batches(frozen, few.x, device=device)
run.add_fingerprint(
    "extractor", fingerprint(extractor, (maps, few.y), protocol, seed=seed, device=device, steps=1)
)
few = training.at_most(100)
pixels = few.x[:, 42:182:28, 42:182:28].reshape(len(few), -1) / 255
for name, method in (selectors | {name: make(10) for name, make in projections.items()}).items():
    if name in chosen:
        run.add_fingerprint(name, {"spread": clone(method).fit_transform(pixels, few.y).std(axis=0)})
run.add_fingerprint("mlp", {"losses": clone(mlp).fit(pixels, few.y).loss_curve_[:3]})

# %% [markdown]
# ## Training the extractor
#
# The frozen part sees each image once, and the rest trains on its stored output. The extractor is fitted anew
# for every split, since one that had seen the test images would hand their labels to every method.

# %% caption="The extractor's loss and accuracy by epoch. The dotted line marks its checkpoint."
from qfusion.report.figures import show_learning_curves

examples = [(in_batches(frozen, cases.x, device=device), cases.y) for cases in (training, validation)]
fit = train(extractor, *examples, protocol, seed=seed, device=device, progress=False)
x = np.concatenate([in_batches(fit.best.features, maps, device=device) for maps, _ in examples])
y = np.concatenate([training.y, validation.y])
del examples
maps = in_batches(frozen, test.x, device=device)
x_test = in_batches(fit.best.features, maps, device=device)
run.add_array("extractor_validation_loss", fit.history.validation_loss.to_numpy(np.float32))
show_learning_curves(fit.history, fit.best_epoch)

# %% [markdown]
# ## Selecting and classifying
#
# `classify` trains a fresh MLP on the features that a method keeps, and records its test predictions. The
# paper also reports times and three measures of a set of features, so those go into the record too.

# %%
from time import process_time

from qfusion.papers.graph_selection.quality import feature_quality


def timed(function, *arguments):
    start = process_time()
    return function(*arguments), process_time() - start


def classify(name, condition, transform, classifier=mlp, x=x, x_test=x_test, **details):
    features, net = transform(x), clone(classifier)
    whole = make_pipeline(StandardScaler(with_std=name != "pca_unscaled"), net)
    _, details["training_seconds"] = timed(whole.fit, features, y)
    probabilities, details["inference_seconds"] = timed(whole.predict_proba, transform(x_test))
    if classifier is mlp:
        details |= {"epochs_run": net.n_iter_, "epoch": 1 + np.argmax(net.validation_scores_)}
    if (name, condition) == ("dg_qfs", f"k={k}"):
        run.add_array("mlp_loss", net.loss_curve_)
    details["constant_features"] = np.sum(np.ptp(features, axis=0) == 0)
    details |= feature_quality(features, y)
    run.add_predictions(name, test, probabilities, condition=condition, details=details)


# %% [markdown]
# Two yardsticks come first: the extractor's own head, and the MLP on all 784 features.

# %%
run.add_predictions("extractor", test, predict(fit.best, maps), details={"epoch": fit.best_epoch})
if "none" in chosen:
    classify("none", "clean", np.asarray)

# %% [markdown]
# Now every method is fitted on the same training features, and hands the MLP 25 of them, 50, and so on. For
# the book's plots, `keep_choice` stores a selector's ranking and a summary of its graph.

# %%
from scipy.spatial.distance import squareform
from tqdm import tqdm

from qfusion.selection.pair_scores import score_table

sizes = sorted({25, 50, 100, 200, 300, 400, 500, k})


def keep_choice(name, fitted):
    run.add_array(f"ranking/{name}", fitted.ranking_.astype(np.uint16))
    if hasattr(fitted, "graph_"):
        varies = np.ptp(x, axis=0) > 0
        scores = squareform(fitted.pair_scores_[np.ix_(varies, varies)])
        run.add_array(f"scores/{name}", np.histogram(scores, bins=100, range=(0, 1))[0])
        run.add_array(f"degrees/{name}", np.count_nonzero(fitted.graph_, axis=1).astype(np.uint16))


for name in tqdm([name for name in chosen if name != "none"], unit="method"):
    if name in selectors:
        score_table.cache_clear()  # so that each time includes the circuit's
        method, seconds = timed(selectors[name].fit, x, y)
    for size in sizes:
        if name in selectors:
            method.set_params(k=size)
        else:
            method, seconds = timed(projections[name](size).fit, x)
        classify(name, f"k={size}", method.transform, selection_seconds=seconds)
    if hasattr(method, "ranking_"):
        keep_choice(name, method)

# %% [markdown]
# ## Inside DG-QFS
#
# We test its choice after each cycle, and with two other classifiers. For the book's figures we keep its
# score table, each feature's three heaviest edges, and a t-SNE map of the test images.

# %%
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import RandomForestClassifier
from sklearn.manifold import TSNE
from sklearn.svm import SVC

if "dg_qfs" in chosen:
    ours = selectors["dg_qfs"].set_params(k=k)
    for cycle, ranking in enumerate(ours.rankings_):
        classify("dg_qfs", f"cycle={cycle}", partial(np.compress, ranking <= k, axis=1))
    classify("dg_qfs_svm", f"k={k}", ours.transform, CalibratedClassifierCV(SVC(), ensemble=False))
    classify("dg_qfs_forest", f"k={k}", ours.transform, RandomForestClassifier(random_state=state))

    run.add_array("rankings", ours.rankings_.astype(np.uint16))
    heaviest = np.argsort(-ours.graph_, axis=1)[:, :3]
    run.add_array("neighbours", np.where(np.take_along_axis(ours.graph_, heaviest, 1) > 0, heaviest, -1))
    if measure != "distance":
        surface = score_table(tuple(ours.angles_.flat), measure, layout)
        run.add_array("score_surface", surface[::2, ::2].astype(np.float16))
    run.add_array("tsne", TSNE(random_state=state).fit_transform(ours.transform(x_test)).astype(np.float16))

# %% [markdown]
# ## Other readings of the paper
#
# The paper leaves several settings of the graph open. With `sensitivity`, each in turn gets another reading,
# with controls under the same reading.

# %%
from itertools import product

other_readings = {
    "full_angles": {"angle_range": np.pi},
    "concurrence": {"measure": "concurrence"},
    "halves": {"layout": "halves"},
    "blend": {"update": "blend"},
    "low_threshold": {"threshold": 0.1},
    "high_threshold": {"threshold": 0.5},
    "low_beta": {"beta": 0.1},
    "high_beta": {"beta": 0.9},
}
controls = {"dg_qfs": {}, "distance": {"measure": "distance"}, "shuffled": {"shuffle": True}}
if sensitivity:
    for (other, changes), (name, control) in product(other_readings.items(), controls.items()):
        method = graph(**changes | control).fit(x)
        keep_choice(f"{other}/{name}", method)
        for size in (50, k):
            classify(f"{other}/{name}", f"k={size}", method.set_params(k=size).transform)

# %% [markdown]
# Two more readings concern the MLP, whose early stop rests on few rows. The last concerns features that have
# no edge, and so no centrality: we rank those by their weights before pruning, and the other reading ranks
# them at random.

# %%
other_classifiers = {
    "adaptive_rate": clone(mlp).set_params(learning_rate="adaptive"),
    "no_early_stop": clone(mlp).set_params(early_stopping=False),
}
if sensitivity:
    for name, size in product(("dg_qfs", "distance", "random"), (50, k)):
        method = clone(selectors[name]).set_params(k=size).fit(x)
        for other, classifier in other_classifiers.items():
            classify(f"{other}/{name}", f"k={size}", method.transform, classifier)
        if name != "random":
            lots = FEATURES + stream(seed, "ties").random(FEATURES)
            order = np.where(method.graph_.any(axis=1), method.ranking_, lots).argsort()
            keep_columns = partial(np.take, indices=np.sort(order[:size]), axis=1)
            classify(f"random_ties/{name}", f"k={size}", keep_columns)
    classify("no_early_stop/none", "clean", np.asarray, other_classifiers["no_early_stop"])

# %% [markdown]
# ## Could a circuit have helped?
#
# With `model=planted`, we add 16 features that tell the true label of a share of the images. Each has the
# mean and the spread of a real feature. A selector can gain from them only if it keeps them, so we count how
# many DG-QFS keeps, and how many its two controls would.

# %%
from qfusion.models import planted_name
from qfusion.models.planting import SHARES, code_book, told_labels

if model == "planted":
    draw = stream(seed, "planted codes")
    real = x[:, draw.choice(np.flatnonzero(np.ptp(x, axis=0) > 0), 16, replace=False)]
    codes = (real.mean(axis=0) + code_book(real.std(axis=0), len(data.classes), draw)).clip(0, 1)
    for share in tqdm(SHARES, unit="share"):
        told = [codes[told_labels(cases, share, seed=seed)] for cases in parts]
        wider = {"x": np.hstack([x, np.vstack(told[:2])]), "x_test": np.hstack([x_test, told[2]])}
        fitted = {name: clone(selectors[name]).fit(wider["x"]) for name in ("dg_qfs", "distance", "random")}
        for size in sizes:
            kept = {
                f"kept_by_{name}": np.mean(each.ranking_[FEATURES:] <= size) for name, each in fitted.items()
            }
            transform = fitted["dg_qfs"].set_params(k=size).transform
            classify(planted_name("dg_qfs", share), f"k={size}", transform, **wider, **kept)

# %% [markdown]
# ## Scores
#
# These are one split's accuracies. Whether a gap between two methods is real takes the records of many.

# %%
shown = [planted_name("dg_qfs", share) for share in SHARES] if model == "planted" else chosen
by_size = run.scores().pivot_table("accuracy", index="model", columns="condition").loc[["extractor", *shown]]
by_size.filter(["clean", "k=25", "k=100", f"k={k}"]).round(3).astype("string").fillna("")

# %% [markdown]
# ## The record

# %%
print(run.save())
