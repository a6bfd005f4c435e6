"""Finds out whether a circuit was written for one sample, for a batch, or for either.

`inputs[i]` means a feature to one author and a row to another. TorchLayer always passes the batch, which
silently swaps the two when the batch is as long as a row. Here the circuit is tried both ways.
"""

import contextlib
import random
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pennylane as qml
import torch
from pennylane.tape import QuantumScript
from torch import Tensor

from qfusion.circuits._simulator.tapes import Weights, exclusive_pennylane, record


class Convention(NamedTuple):
    sample_shape: tuple[int, ...] | None  # how to pass one sample; None if its result depends on the others
    takes_batch: bool
    rows: Tensor  # arguments that the circuit is known to accept
    weights: Weights


@contextlib.contextmanager
def random_streams_restored() -> Iterator[None]:
    """Trial runs must not shift the user's random numbers."""
    states = torch.get_rng_state(), np.random.get_state(), random.getstate()  # noqa: NPY002
    try:
        yield
    finally:
        torch.set_rng_state(states[0])
        np.random.set_state(states[1])  # noqa: NPY002
        random.setstate(states[2])


def random_streams() -> tuple[object, ...]:
    _, keys, *position = np.random.get_state()  # noqa: NPY002
    return torch.get_rng_state().numpy().tobytes(), np.asarray(keys).tobytes(), position, random.getstate()


@exclusive_pennylane()
def find_convention(qnode: qml.QNode, rows: Tensor, weights: Weights) -> Convention:
    width = rows.shape[1]
    count = width + 1 if width < 64 else 63  # a length that can't be mistaken for a row's, or part of one
    generator = torch.Generator().manual_seed(0)

    def uniform(like: Tensor, *shape: int) -> Tensor:
        return torch.rand(shape, generator=generator, dtype=torch.float64).to(like)

    # The caller's rows and weights may be zeros, which hide mistakes. Positive rows of unit norm suit
    # nearly every encoding; the caller's rows serve for the rest, such as bits.
    generic = torch.nn.functional.normalize(0.1 + uniform(rows, count, width))
    moved = {name: weight.detach() + uniform(weight, *weight.shape) for name, weight in weights.items()}
    trials = [(generic, moved)]
    if len(rows):
        own = rows.detach()[torch.arange(count) % len(rows)]
        trials.append((own, {name: weight.detach() for name, weight in weights.items()}))

    for trial_rows, trial_weights in trials:
        shapes = [(width,), (1, width)]
        singles = [_attempt(qnode, trial_rows[0].reshape(shape), trial_weights) for shape in shapes]
        shape = next((s for s, tape in zip(shapes, singles, strict=True) if _holds(tape, 1)), None)
        takes_batch = all(_holds(_attempt(qnode, trial_rows[:n], trial_weights), n) for n in (2, count))
        if shape is not None and takes_batch:
            wide = 20 * uniform(rows, count, width) - 10
            differences = {_difference(qnode, batch, trial_weights, shape) for batch in (trial_rows, wide)}
            if len(shape) == 2 and any(differences):
                shape = None
            elif "gates" in differences:  # as with wires=range(len(inputs)), which no batch circuit means
                takes_batch = False
            elif "parameters" in differences:
                raise ValueError(
                    "The circuit gives a sample different angles alone and in a batch, so it is unclear "
                    "which is meant. Reduce over features with dim=-1, as in inputs.norm(dim=-1, "
                    "keepdim=True), and move statistics of the batch out of the circuit."
                )
        if shape is not None or takes_batch:
            return Convention(shape, takes_batch, trial_rows, trial_weights)

    for failure in singles:
        if isinstance(failure, Exception):
            failure.add_note(f"The circuit failed both on one sample of {width} features and on a batch.")
            raise failure
    raise ValueError("The circuit turns one sample into several circuits: a gate got a vector, not an angle.")


def _attempt(qnode: qml.QNode, inputs: Tensor, weights: Weights) -> QuantumScript | Exception:
    try:
        with random_streams_restored():
            tape = record(qnode, inputs, weights).tape
        tape.batch_size  # noqa: B018  # PennyLane checks the parameters' shapes only when asked for this
    except Exception as error:  # the wrong convention can fail in any way
        return error
    return tape


def _holds(tape: QuantumScript | Exception, samples: int) -> bool:
    return not isinstance(tape, Exception) and (tape.batch_size or 1) == samples


def _difference(qnode: qml.QNode, rows: Tensor, weights: Weights, shape: tuple[int, ...]) -> str | None:
    """What changes for a sample when it is in a batch: its "gates", only their "parameters", or nothing."""
    batch = _attempt(qnode, rows, weights)
    for row in (0, len(rows) - 1):
        alone = _attempt(qnode, rows[row].reshape(shape), weights)
        if isinstance(batch, Exception) or isinstance(alone, Exception):
            return None
        if difference := _compare(alone, batch, row):
            # If the circuit is random, the difference says nothing.
            streams = random_streams()
            again, _ = record(qnode, rows[row].reshape(shape), weights)
            return None if random_streams() != streams or _compare(alone, again, 0) else difference
    return None


def _compare(alone: QuantumScript, batch: QuantumScript, row: int) -> str | None:
    outlines = [[(type(step), step.wires) for step in tape.circuit] for tape in (alone, batch)]
    parameters = [tape.get_parameters(trainable_only=False) for tape in (alone, batch)]
    if outlines[0] != outlines[1] or len(parameters[0]) != len(parameters[1]):
        return "gates"
    for one, many in zip(*parameters, strict=True):
        if isinstance(one, Tensor | np.ndarray | float):
            one, many = qml.math.toarray(one), qml.math.toarray(many)
            many = many if np.size(many) == np.size(one) else many[row]
            if np.size(many) != np.size(one):
                return "gates"
            if not np.allclose(np.ravel(one), np.ravel(many), rtol=1e-4, atol=1e-4, equal_nan=True):
                return "parameters"
    return None
