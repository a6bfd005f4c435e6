"""The authors' few hundred steps: as coded, with one choice changed at a time, and tuned."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import nn

from qfusion.data.cases import Cases
from qfusion.models.planting import SHARES, planted_setups
from qfusion.models.setups import Setup
from qfusion.models.streams import stream
from qfusion.models.training import Protocol, predict
from qfusion.models.tuning import TunedRate

BATCH_SIZE = 25

# The one "epoch" is a pass over what `draw_batches` gives, so the checkpoint is always the last step.
ADAM = Protocol(
    epochs=1, patience=1, batch_size=BATCH_SIZE, learning_rate=0.01, weight_decay=0, clip_norm=None
)
OPTIMISERS = {
    "Adam": ADAM,
    "Adam without moments": replace(ADAM, optimiser="adam_without_moments"),
    "Adam at 0.03": replace(ADAM, learning_rate=0.03),
    "Adam at 0.1": replace(ADAM, learning_rate=0.1),
    "Nesterov": replace(ADAM, optimiser="nesterov"),
    # Summing the loss over a batch multiplies every step by the batch's size.
    "Nesterov on the sum": replace(ADAM, optimiser="nesterov", learning_rate=BATCH_SIZE * ADAM.learning_rate),
}
AS_CODED = {
    "qcnn": "Nesterov on the sum",
    "double": "Nesterov",
    "cnn2": "Adam without moments",
    "cnn3": "Adam without moments",
}
TUNED_AMONG = ("Nesterov on the sum", "Adam at 0.03", "Adam at 0.1")


class Contest(NamedTuple):
    """The choices in the authors' comparison of the QCNN with the CNN. The defaults are their code's."""

    qcnn_optimiser: str = AS_CODED["qcnn"]
    cnn_optimiser: str = AS_CODED["cnn2"]
    cnn: str = "cnn2"
    attempts: int = 1  # With more, a network that gives all its training cases one class starts again.
    whole_images: bool = False  # for PCA. The autoencoder always sees them.
    training_range: bool = False  # Otherwise the test images become angles by their own range.


CONTESTS = {
    "as coded": Contest(),
    "restarts": Contest(attempts=10),
    "moments": Contest(cnn_optimiser="Adam"),
    "three channels": Contest(cnn="cnn3"),
    "whole images": Contest(whole_images=True),
    "training range": Contest(training_range=True),
    "all five": Contest(
        cnn_optimiser="Adam", cnn="cnn3", attempts=10, whole_images=True, training_range=True
    ),
    "mean loss": Contest(qcnn_optimiser="Nesterov"),
}


def draw_batches(training: Cases, *, steps: int, seed: int) -> Cases:
    """Enough cases for `steps` batches, drawn with replacement."""
    return training.take(stream(seed, "batches").integers(len(training), size=steps * BATCH_SIZE))


def gives_one_class(network: nn.Module, inputs: np.ndarray) -> bool:
    """Whether a network gives all these inputs the same class."""
    return len(np.unique(predict(network, inputs).argmax(axis=1))) == 1


class Tuned(NamedTuple):
    """The candidate that the validation cases chose: its number, its setup and its trained network."""

    number: int
    setup: Setup
    network: nn.Module
    validation_accuracy: float


def tune(candidates: Iterable[Setup], *, seed: int) -> Tuned:
    """Train every candidate, and keep the first with the best validation accuracy."""
    tried = []
    for number, setup in enumerate(candidates):
        network, validation = setup.trained(seed=seed), setup.split.validation
        accuracy = np.mean(predict(network, validation.x).argmax(axis=1) == validation.y)
        tried.append(Tuned(number, setup, network, float(accuracy)))
    return max(tried, key=lambda each: each.validation_accuracy)


def planted_on_replacement(
    qcnn: Tuned | TunedRate, replacement: Tuned | TunedRate, *, seed: int, shares: Iterable[int] = SHARES
) -> list[Setup]:
    """The replacement under its chosen settings, with told labels added at the trained circuit's spread.

    No layer follows the readouts, so none could learn a random pattern's meaning. The pattern therefore
    raises the chance of the told class, and lowers the other.
    """
    readouts = predict(qcnn.network, qcnn.setup.split.training.x)
    setups = planted_setups(
        replacement.setup._replace(name=qcnn.setup.name, network=qcnn.network),
        seed=seed,
        shares=shares,
        spreads={"circuit": float(readouts[:, 0].std())},
        on_top_of=replacement.setup.network,
        limits=(0, 1),
    )
    for setup in setups:
        codes = setup.network.get_buffer("circuit.codes")
        codes[:2] = codes[:2].abs() * (2 * torch.eye(2) - 1)
    return setups
