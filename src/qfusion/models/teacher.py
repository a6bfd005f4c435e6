"""Can a circuit learn? We replace the real labels by ones that a circuit of the same design gives."""

from copy import deepcopy
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from torch import nn

from qfusion.circuits import find_circuits, hold_circuits, redrawn, replace_circuits
from qfusion.data.splits import Fold
from qfusion.models.readouts import circuit_readouts
from qfusion.models.setups import Setup
from qfusion.models.streams import seeded, stream
from qfusion.models.training import predict


def label_by_median(split: Fold, values: list[np.ndarray]) -> Fold:
    """Label a case 1 if its value is above the training median. `values` has an array for each part."""
    median = np.median(values[0])
    return Fold(
        *(replace(cases, y=(own > median).astype(np.int64)) for cases, own in zip(split, values, strict=True))
    )


def teacher_names(hybrid: str) -> list[str]:
    """The names of the three learners: with the teacher's own angles, with new ones, and with no circuit."""
    return [f"teacher_{learner}_{hybrid}" for learner in ("own_angles", "new_angles", "replacement")]


def teacher_setups(
    hybrid: Setup, replacement: nn.Module, *, seed: int, values: list[np.ndarray] | None = None
) -> list[Setup]:
    """Three learners of labels that the untrained hybrid's circuit gives.

    A label says whether the circuit's last readout is above its median, so that readout alone would get every
    case right.

    Parameters
    ----------
    hybrid : Setup
        The real model, as its training would start.
    replacement : torch.nn.Module
        The same network with a classical replacement in the circuit's place.
    seed : int
        Draws the new angles.
    values : list of ndarray of shape (cases,), optional
        For each part of the split, another number from that circuit, to use in place of its last readout.

    Returns
    -------
    list of Setup
        The hybrid as it is, the hybrid with new random angles, and the replacement.
    """
    split = label_by_median(hybrid.split, values or _last_readouts(hybrid, seed))
    new_angles = partial(redrawn, seed=int(stream(seed, "new angles").integers(2**31)))
    learners = [hybrid.network, replace_circuits(hybrid.network, new_angles), replacement]
    names = teacher_names(hybrid.name)
    return [
        Setup(name, network, split, hybrid.protocol) for name, network in zip(names, learners, strict=True)
    ]


def teacher_scores(trained: nn.Module, split: Fold) -> dict[str, float]:
    """A learner's test `accuracy`, and its `held_accuracy` with any circuit held at its mean."""
    networks = {"accuracy": trained}
    if find_circuits(trained):
        inputs = torch.as_tensor(split.training.x, device=next(trained.parameters()).device)
        networks["held_accuracy"] = hold_circuits(trained, inputs)
    calls = {name: predict(network, split.test.x).argmax(axis=1) for name, network in networks.items()}
    return {name: float(np.mean(own == split.test.y)) for name, own in calls.items()}


def _last_readouts(hybrid: Setup, seed: int) -> list[np.ndarray]:
    teacher = deepcopy(hybrid.network)
    # An untrained batch norm would not scale its inputs as in training.
    with seeded(seed, "teacher"):
        torch.optim.swa_utils.update_bn(torch.as_tensor(hybrid.split.training.x).split(256), teacher)
    by_part = [list(circuit_readouts(teacher, cases.x).values()) for cases in hybrid.split]
    return [by_circuit[-1].reshape(len(by_circuit[-1]), -1)[:, -1] for by_circuit in by_part]
