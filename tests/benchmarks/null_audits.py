"""How often an audit says `better` of a circuit that can't help.

    python tests/benchmarks/null_audits.py [COUNT]

Each seed draws a circuit, a model around it, a way to train it and a task. The labels are a noisy linear
function of what the gates are given, or pure noise, so the model with no circuit can already be optimal.
It fails if more than 5% read `better`.
"""

import contextlib
import io
import sys
from collections import Counter

import numpy as np
import pennylane as qml
import torch
from torch import nn

import qfusion

CASES = 200
CHOICES = {
    "qubits": [2, 3, 4],
    "layers": [1, 2],
    "encoding": ["angles", "scaled", "arctan", "amplitudes", "uploaded again", "IQP"],
    "ansatz": ["basic", "strong", "CZ", "no entanglers"],
    "readout": ["Z", "ZZ", "probs"],
    "call": ["layer", "QNode"],
    "model": ["circuit first", "dressed", "beside"],
    "recipe": ["ours", "ours", "all weights", "groups", "head only"],
    "noise": [0.2, 0.5, 1.0, 1.0, 100.0],
}


def draw_task(way, generator):
    """The inputs, and labels that are linear in the angles or amplitudes that they become."""
    features = 2 ** way["qubits"] if way["encoding"] == "amplitudes" else way["qubits"]
    x = given = generator.normal(0, 0.6, (CASES, features))
    if way["encoding"] == "scaled":
        x = 100 * given
    elif way["encoding"] == "arctan":
        x = np.exp(4 * given)
        given = np.arctan(x)
    elif way["encoding"] == "amplitudes":
        x = (np.abs(given) + 0.1) * np.exp(generator.normal(size=(CASES, 1)))
        given = x / np.linalg.norm(x, axis=1, keepdims=True)
    score = given @ generator.normal(size=features)
    score = score / score.std() + way["noise"] * generator.normal(size=CASES)
    return x.astype("float32"), score > np.median(score)


def make_qnode(way):
    wires, encoding, ansatz, readout = range(way["qubits"]), way["encoding"], way["ansatz"], way["readout"]

    def circuit(inputs, weights):
        angles = {"scaled": inputs / 100, "arctan": inputs.arctan()}.get(encoding, inputs)
        for number, layer in enumerate(weights):
            if encoding == "amplitudes" and not number:
                qml.AmplitudeEmbedding(inputs, wires, normalize=True)
            elif encoding == "IQP" and not number:
                qml.IQPEmbedding(inputs, wires)
            elif encoding == "uploaded again" or not number:
                qml.AngleEmbedding(angles, wires, rotation="Y")
            if ansatz == "basic":
                qml.BasicEntanglerLayers(layer[None, :, 0], wires, rotation=qml.RY)
            elif ansatz == "strong":
                qml.StronglyEntanglingLayers(layer[None], wires)
            else:
                for wire in wires[1:] if ansatz == "CZ" else ():
                    qml.CZ([wire - 1, wire])
                for wire in wires:
                    qml.RY(layer[wire, 0], wire)
        if readout == "probs":
            return [qml.probs([0, 1])]
        pairs = [qml.Z(0) @ qml.Z(1)] if readout == "ZZ" else []
        return [qml.expval(observable) for observable in [*map(qml.Z, wires), *pairs]]

    return qml.QNode(circuit, qml.device("default.qubit", wires=wires))


class Model(nn.Module):
    def __init__(self, way, qnode, features):
        super().__init__()
        self.way, self.qnode = way, qnode
        self.down = nn.Linear(features, features) if way["model"] == "dressed" else nn.Identity()
        self.layer = qml.qnn.TorchLayer(qnode, {"weights": (way["layers"], way["qubits"], 3)})
        width = 4 if way["readout"] == "probs" else way["qubits"] + (way["readout"] == "ZZ")
        self.head = nn.Linear(width + features * (way["model"] == "beside"), 2)

    def forward(self, x):
        if self.way["call"] == "layer":
            readouts = self.layer(self.down(x))
        else:
            readouts = torch.column_stack(self.qnode(self.down(x), self.layer.weights)).float()
        if self.way["model"] == "beside":  # the direct path gets what the gates get
            same = {"scaled": x / 100, "arctan": x.arctan(), "amplitudes": nn.functional.normalize(x)}
            readouts = torch.cat([readouts, same.get(self.way["encoding"], x)], dim=1)
        return self.head(readouts)


def train(model, training, validation, rate):
    groups = {
        "groups": [{"params": part.parameters()} for part in (model.down, model.layer, model.head)],
        "head only": model.head.parameters(),
    }
    optimiser = torch.optim.Adam(groups.get(model.way["recipe"], model.parameters()), rate)
    for _ in range(30):
        optimiser.zero_grad()
        nn.functional.cross_entropy(model(training[0]), training[1]).backward()
        optimiser.step()


def audit(seed):
    generator = np.random.default_rng(seed)
    way = {name: choices[generator.integers(len(choices))] for name, choices in CHOICES.items()}
    (x, y), qnode = draw_task(way, generator), make_qnode(way)
    options = {"seeds": range(4), "folds": 2, "epochs": 10, "learning_rates": [0.1], "controls": []}
    recipe = None if way["recipe"] == "ours" else train
    with contextlib.redirect_stdout(io.StringIO()):
        result = qfusion.audit(
            lambda: Model(way, qnode, x.shape[1]), x, y, train=recipe, jobs=1, progress=False, **options
        )
    return way, result


if __name__ == "__main__":
    count, verdicts = int(sys.argv[1]) if sys.argv[1:] else 200, Counter()
    for seed in range(count):
        way, result = audit(seed)
        verdicts[result.verdict] += 1
        reason = result.headline[:90] if result.verdict == "no verdict" else ""
        print(
            seed,
            result.verdict,
            f"({len(result.deciding)} controls)",
            *way.values(),
            reason,
            sep=", ",
            flush=True,
        )
    print(dict(verdicts))
    sys.exit(verdicts["better"] > 0.05 * count)
