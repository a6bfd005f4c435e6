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
# # Targets made to need a quantum view
#
# On real data nobody knows which features the target needs. Alavi et al. (arXiv:2610.21395) build targets
# for which they do know: a share $w$ of the signal comes from a circuit's readouts, and the rest from a
# classical formula. A model then gets the classical *view* C, the circuit's view Q, or both.
#
# One run is one repetition of their Tables 1, 2 and 3, on data that the seed draws. No circuit is trained.
# The choices that the paper leaves open are listed in `notebooks/plan.yml`.

# %% tags=["parameters"]
seed: int = 0
dataset: str = "all"  # all, pairs (Table 1), same_input (Table 2), blocks (Table 3) or fixed
model: str = "all"  # all, or one arm, such as c, q or c_q
fixed_data_seed: int = 1000  # draws the one data set that all seeds share

# %%
import numpy as np
import pandas as pd
import pennylane as qml
from sklearn.model_selection import KFold

from qfusion.circuits import without_entanglers
from qfusion.models import stream, use_hardware
from qfusion.papers.multiview_fusion import classical_views, synthetic
from qfusion.papers.multiview_fusion.circuits import (
    QUBITS,
    READOUTS,
    fixed_pair,
    fixed_view,
    pair_readouts,
    readouts,
)
from qfusion.papers.multiview_fusion.kernel_fusion import (
    gaussian_kernels,
    linear_kernel,
    standardised,
    tuned_ridge,
)
from qfusion.papers.multiview_fusion.logistic_fusion import binary_losses, tuned_logistic
from qfusion.runs import Run

ARMS = {
    "pairs": ["c", "q", "c_q", "union", "rbf", "rbf_unscaled"],
    "same_input": ["c", "q", "c_q", "q_ind", "c_q_ind", "c_t", "c_rp", "c_rf", "c_qp"],
    "blocks": ["c", "q", "c_q", "c_q_products", "c_replacement", "c_replacement_products", "trig"],
    "fixed": ["c", "c_q", "c_rp"],
}
offered = {arm for name, arms in ARMS.items() if dataset in ("all", name) for arm in arms}
run = Run("multiview_synthetic", choices={"dataset": ("all", *ARMS), "model": ("all", *sorted(offered))})
use_hardware(device="cpu", threads=1)
results = {}


def arms_of(experiment):
    """The arms that this run's parameters ask for."""
    return [arm for arm in ARMS[experiment] if dataset in ("all", experiment) and model in ("all", arm)]


def three_folds(cases):
    """The same folds for every arm."""
    return list(KFold(3, shuffle=True, random_state=seed).split(np.arange(cases)))


def keep(arm, condition, scores, **more):
    results[arm, condition] = scores
    run.add_evaluation(arm, condition=condition, scores=scores, **more)


def show(score, conditions):
    cells = {key: scores[score] for key, scores in results.items() if key[1] in conditions}
    return pd.Series(cells).unstack(sort=False).round(3) if cells else None


# %% [markdown]
# ## What a readout is
#
# A qubit's state is a point on a sphere. Measuring Z gives +1 or −1, and the mean of many such outcomes is
# the point's height. That mean is the *readout*. The chapter draws these numbers as the paper's Figure 2.


# %%
@qml.qnode(qml.device("default.qubit", wires=1))
def qubit(polar, azimuth):
    qml.RY(polar, wires=0)
    qml.RZ(azimuth, wires=0)
    return qml.expval(qml.X(0)), qml.expval(qml.Y(0)), qml.expval(qml.Z(0)), qml.probs(wires=0)


polar = np.linspace(0, np.pi, 19)
meridian = np.column_stack([polar, *qubit(polar, np.pi / 3)])
run.add_array("meridian", meridian)
pd.DataFrame(meridian[::6], columns=["polar angle", "X", "Y", "Z", "P(+1)", "P(−1)"]).round(3)

# %% [markdown]
# ## Table 1: pairs of angles
#
# Two qubits start in $\cos\theta\,|00\rangle + \sin\theta\,|11\rangle$ and are rotated by one input each.
# Their ZZ readout is $\cos x_i \cos x_j + \kappa \sin x_i \sin x_j$, where $\kappa = \sin 2\theta$ measures
# their entanglement. So a classical formula gives the same features as the circuit.

# %% tags=["fingerprint"]
KAPPAS, SHARES = (0, 0.5, 1), (0, 0.25, 0.5, 0.75, 1)
pairs = {kappa: fixed_pair(kappa) for kappa in KAPPAS}
probe = synthetic.draw_angles(stream(seed, "probe"), 33, QUBITS)
measured, formula = pair_readouts(pairs[0.5], probe), synthetic.pair_formula(probe, 0.5)

# A few numbers from each part of the code, by which a later replay can tell whether it has changed.
circuit = fixed_view(stream(seed, "circuit"))
view = readouts(circuit, probe)
rows = {"fit": np.arange(30), "folds": three_folds(30), "test": np.arange(30, 33)}
ridge = tuned_ridge([linear_kernel(measured[:, :3], 30)], formula[:30, :1], rows["folds"])
logistic = tuned_logistic(view, view[:, 8] > np.median(view[:, 8]), loss="brier", **rows)
run.add_fingerprint(model, {"view": view[0, :3], "ridge": ridge[:, 0], "logistic": logistic.chance})

print(qml.draw(pairs[0.5].qnode, level="device")(probe[0, :2], np.arcsin(0.5) / 2))
print(f"Largest gap between circuit and formula: {np.abs(measured - formula).max():.0e}")

# %% [markdown]
# The inputs are $d$ angles and one more number, $v$. C holds their monomials up to degree 2, which can
# express the target's polynomial in $v$. Q holds the pair readouts, and never sees $v$. An arm is a list of
# kernels for cross-validation to choose from: one for each $\kappa$, each weight, or each width.


# %%
def pair_kernels(inputs, n):
    angles = inputs[:, :-1]
    c = linear_kernel(classical_views.monomials(inputs), n)
    from_circuit = [linear_kernel(pair_readouts(layer, angles), n) for layer in pairs.values()]
    from_formula = [linear_kernel(synthetic.pair_formula(angles, kappa), n) for kappa in KAPPAS]
    blends = [(1 - weight) * c + weight * q for q in from_circuit for weight in (0.25, 0.5, 0.75)]
    return {
        "c": [c],
        "q": from_circuit,
        "c_q": [c, *blends, *from_circuit],
        "union": [(c + q) / 2 for q in from_formula],
        "rbf": gaussian_kernels(standardised(inputs, n), n),
        "rbf_unscaled": gaussian_kernels(inputs, n),
    }


# %% [markdown]
# Each combination of $w$ and $\kappa$ is a target, and a column of `signal`. The smaller training set is the
# first half of the larger, and the last 2,048 rows are the test set.

# %%
targets = [{"w": w, "kappa": kappa} for w in SHARES for kappa in KAPPAS]
for d in (3, 4, 5):
    rng = stream(seed, f"pairs {d}")
    angles, v = synthetic.draw_angles(rng, 256 + 2048, d), rng.uniform(-1, 1, 256 + 2048)
    signs = rng.choice([-1, 1], d * (d - 1) // 2)
    signal = np.column_stack([synthetic.pair_signal(angles, v, signs, **target) for target in targets])
    y = signal[:256] + rng.normal(0, synthetic.NOISE, (256, 1))
    for n in (128, 256):
        kernels = pair_kernels(np.delete(np.column_stack([angles, v]), np.s_[n:256], axis=0), n)
        for arm in arms_of("pairs"):
            errors = synthetic.expected_rmse(signal[256:], tuned_ridge(kernels[arm], y[:n], three_folds(n)))
            for target, rmse in zip(targets, errors, strict=True):
                keep(arm, "d={} w={w} kappa={kappa} n={n}".format(d, n=n, **target), {"rmse": rmse})

show("rmse", [f"d=4 w={w} kappa=1 n=256" for w in (0, 0.5, 1)])

# %% [markdown]
# No model can get below the noise, 0.1. Look at which arms come near it in each column.
#
# ## Table 2: the same input, a changing target
#
# Now both views see the same nine angles. Q is the 18 readouts of a nine-qubit circuit with random angles,
# and the label depends on the ninth of them. The controls add 18 other features to C: those of another such
# circuit (`q_ind`), of the same circuit without CNOTs (`qp`), random trigonometric products (`rp`), random
# Fourier features (`rf`), and C's own sines and cosines again (`t`).


# %%
def same_input_data(layer, rng):
    """1,800 cases: their angles and readouts, and each target's chance of label 1."""
    angles = synthetic.draw_angles(rng, 1800 + synthetic.REFERENCE_POINTS, QUBITS)
    q = readouts(layer, angles)
    chances = {f"w={w}": synthetic.same_input_chance(angles, q[:, 8], w=w) for w in SHARES}
    return angles[:1800], q[:1800], chances | {"coin flips": np.full(1800, 0.5)}


def same_input_views(angles, **added):
    """C, and C beside each of the other views."""
    added["t"] = classical_views.sines_and_cosines(angles)
    added["rp"] = classical_views.random_products(stream(seed, "rp"), angles, READOUTS)
    added["rf"] = classical_views.random_fourier(stream(seed, "rf"), angles, READOUTS)
    c = np.hstack([angles, added["t"]])
    return {"c": c} | added | {f"c_{name}": np.hstack([c, view]) for name, view in added.items()}


rng = stream(seed, "same input")
angles, q, chances = same_input_data(circuit, rng)
q_ind = readouts(fixed_view(stream(seed, "another circuit")), angles)
views = same_input_views(angles, q=q, q_ind=q_ind, qp=readouts(without_entanglers(circuit), angles))

# %% [markdown]
# Cross-validation on 600 cases picks the penalty, and the other 1,200 are the test set. `bayes` is the
# expected loss of someone who knows each case's true chance.

# %%
test = np.arange(600, 1800)
rows = {"fit": np.arange(600), "folds": three_folds(600), "test": test}
validation = {}
for target, chance in chances.items():
    labels = synthetic.draw_labels(rng, chance)
    for arm in arms_of("same_input"):
        tuned = tuned_logistic(views[arm], labels, loss="brier", **rows)
        validation[arm, target] = tuned.validation_loss
        details = {"validation_loss": tuned.validation_loss, "inverse_penalty": tuned.inverse_penalty}
        keep(arm, target, binary_losses(labels[test], tuned.chance), details=details)
    if arms_of("same_input"):
        keep("bayes", target, binary_losses(chance[test], chance[test]))

show("brier", chances)

# %% [markdown]
# Could we have told which views to use without the test set? Validation should pick fusion for the three
# mixed targets, the one right view for the two pure ones, and C alone when the other circuit is on offer.

# %%
mixed = ["w=0.25", "w=0.5", "w=0.75"]
questions = {
    "picks fusion": (["c", "q", "c_q"], dict.fromkeys(mixed, "c_q")),
    "picks single view": (["c", "q", "c_q"], {"w=0": "c", "w=1": "q"}),
    "rejects q_ind": (["c", "q_ind", "c_q_ind"], dict.fromkeys(mixed, "c")),
}
for question, (candidates, answers) in questions.items():
    if set(candidates) <= set(arms_of("same_input")):
        losses = pd.Series(validation).unstack().loc[candidates]
        right = [losses[target].idxmin() == answer for target, answer in answers.items()]
        keep("validation", question, {"share": np.mean(right)}, details={"choices": len(right)})

show("share", questions)

# %% [markdown]
# ## Table 3: two blocks of inputs
#
# Here C sees the first three angles and the circuit the other six. The target adds a score of each block,
# or multiplies them, or is $2 \sin x_4 \cos x_5$ and owes nothing to the circuit. A linear model cannot
# multiply, so the `products` arms are also given every feature of one view times every feature of the other.

# %%
rng = stream(seed, "blocks")
angles = synthetic.draw_angles(rng, 3900 + synthetic.REFERENCE_POINTS, QUBITS)
q = readouts(circuit, angles * (np.arange(QUBITS) >= 3))
chances = synthetic.block_chances(angles, q[:, 8])

angles, q = angles[:3900], q[:3900]
c = classical_views.low_order(angles[:, :3])
views = {"c": c, "q": q, "trig": classical_views.all_pair_products(angles)}
for name, view in {"q": q, "replacement": classical_views.ring_products(angles[:, 3:])}.items():
    views[f"c_{name}"] = np.hstack([c, view])
    # Centred on the first fitting rows, since a product of uncentred features repeats its factors.
    products = classical_views.cross_products(standardised(c, 600), standardised(view, 600))
    views[f"c_{name}_products"] = np.hstack([c, view, products])

# %% [markdown]
# A holdout of 300 cases picks the penalty. The products are many, so their target is also tried with more
# fitting cases.

# %%
held, test = np.arange(2400, 2700), np.arange(2700, 3900)
for target, chance in chances.items():
    labels = synthetic.draw_labels(rng, chance)
    for n in (600, 1200, 2400) if target == "interaction" else (600,):
        rows = {"fit": np.arange(n), "folds": [(np.arange(n), held)], "test": test}
        for arm in arms_of("blocks"):
            tuned = tuned_logistic(views[arm], labels, loss="log_loss", **rows)
            details = {"inverse_penalty": tuned.inverse_penalty}
            keep(arm, f"{target} n={n}", binary_losses(labels[test], tuned.chance), details=details)
        if arms_of("blocks"):
            keep("bayes", f"{target} n={n}", binary_losses(chance[test], chance[test]))

show("log_loss", [f"{target} n=600" for target in chances] + ["interaction n=2400"])

# %% [markdown]
# ## One fixed test set
#
# A real benchmark has one training set and one test set, whatever the seed. To try our statistics in that
# setting, every seed also fits one shared draw of Table 2's data, and keeps its prediction for each test
# case. The seed changes only the folds and the random products.

# %%
rng = stream(fixed_data_seed, "fixed")
angles, q, chances = same_input_data(fixed_view(rng), rng)
views = same_input_views(angles, q=q)
test = np.arange(600, 1800)
rows = {"fit": np.arange(600), "folds": three_folds(600), "test": test}
for target in ("w=0.5", "coin flips"):
    labels = synthetic.draw_labels(rng, chances[target])
    for arm in arms_of("fixed"):
        chance = tuned_logistic(views[arm], labels, loss="brier", **rows).chance
        probabilities = np.column_stack([1 - chance, chance]).astype(np.float32)
        held_out = {"cases": test, "labels": labels[test], "probabilities": probabilities}
        keep(arm, f"fixed {target}", binary_losses(labels[test], chance), **held_out)

show("brier", ["fixed w=0.5", "fixed coin flips"])

# %% [markdown]
# ## The record

# %%
print(run.save())
