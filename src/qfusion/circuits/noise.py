"""What a device would add to a circuit's results: gate noise, readout errors and finite shots."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from pennylane.measurements import ExpectationMP, ProbabilityMP
from pennylane.tape import QuantumScript
from torch import Tensor

from qfusion.circuits._simulator.circuit import Circuit
from qfusion.circuits._simulator.output_shape import OutputShape
from qfusion.circuits._simulator.pennylane_path import is_ideal
from qfusion.circuits._simulator.tapes import UnsupportedError, Weights, pauli_words


@dataclass
class _MeasurementSetting:
    """Measurements that one run of the device gives together, since they agree on each wire's basis."""

    basis: dict[Any, str] = field(default_factory=dict)
    words: list[tuple[int, list[Any], float]] = field(default_factory=list)  # column, wires, coefficient
    marginals: list[tuple[int, list[Any]]] = field(default_factory=list)  # first column, wires

    def add_to(self, columns: Tensor, frequencies: Tensor) -> None:
        """Add to `columns`, (samples, columns), the estimates from `frequencies`, (samples, outcomes)."""
        outcomes = torch.arange(frequencies.shape[1], device=frequencies.device)
        bit = {wire: (outcomes >> place) & 1 for place, wire in enumerate(reversed(self.basis))}
        for column, wires, coefficient in self.words:
            ones = sum((bit[wire] for wire in wires), torch.zeros_like(outcomes))
            columns[:, column] += coefficient * (frequencies @ (1 - 2 * (ones % 2)).to(frequencies))
        for column, wires in self.marginals:
            place_values = (bit[wire] << place for place, wire in enumerate(reversed(wires)))
            columns.index_add_(1, column + sum(place_values, torch.zeros_like(outcomes)), frequencies)


def _settings(tape: QuantumScript) -> list[_MeasurementSetting]:
    settings: list[_MeasurementSetting] = []

    def setting_for(word: dict[Any, str]) -> _MeasurementSetting:
        for setting in settings:
            if all(setting.basis.get(wire, letter) == letter for wire, letter in word.items()):
                break
        else:
            settings.append(setting := _MeasurementSetting())
        setting.basis.update(word)
        return setting

    column = 0
    for measurement in tape.measurements:
        if isinstance(measurement, ExpectationMP) and measurement.obs is not None:
            for letters, coefficient in pauli_words(measurement.obs):
                word = dict(letters)
                setting_for(word or {tape.wires[0]: "Z"}).words.append((column, list(word), coefficient))
            column += 1
        elif isinstance(measurement, ProbabilityMP) and measurement.obs is None and measurement.mv is None:
            wires = list(measurement.wires)
            setting_for(dict.fromkeys(wires, "Z")).marginals.append((column, wires))
            column += 1 << len(wires)
        else:
            raise UnsupportedError(f"the circuit returns {measurement}")
    return settings


@dataclass(frozen=True)
class Hardware:
    """The imperfections that `with_noise` and `with_shots` give a layer.

    Parameters
    ----------
    depolarising : float
        After every gate, each of its wires suffers X, Y or Z with this probability in all.
    readout : float
        Each measured bit is flipped with this probability.
    shots : int, optional
        Runs in each measurement basis. With none, the results are exact.
    generator : numpy.random.Generator
        Draws the shots.
    """

    depolarising: float = 0.0
    readout: float = 0.0
    shots: int | None = None
    generator: np.random.Generator = field(default_factory=lambda: np.random.default_rng(0))

    def run(self, circuit: Circuit, rows: Tensor, weights: Weights) -> tuple[Tensor, OutputShape]:
        """`Circuit.run` on this hardware: (samples, features) in, and (samples, columns) out."""
        if circuit.qnode.shots or not is_ideal(circuit.qnode.device):
            raise ValueError("Shots and noise are added to an ideal circuit, and this QNode has its own.")
        with torch.no_grad():
            tape = circuit.sample_tape(rows, weights)
            probe = circuit.plan(rows, weights).convention
            _, shape = circuit.run(probe.rows[:2], probe.weights)
        if any(isinstance(data, Tensor) for m in tape.measurements if m.obs for data in m.obs.data):
            raise ValueError("Shots and noise need fixed observables, and these are built from tensors.")
        try:
            settings = _settings(tape)
        except UnsupportedError as error:
            raise ValueError(f"Shots and noise need Pauli expectations or probs, but {error}.") from error

        width = sum(width for _, width in shape.measurements)
        columns = rows.new_zeros(len(rows), width, dtype=torch.float64)
        for setting in settings:
            variant = circuit.edited(depolarising=self.depolarising, basis=tuple(setting.basis.items()))
            probabilities = self._misread(variant.run(rows, weights)[0].double(), len(setting.basis))
            setting.add_to(columns, self._sample(probabilities))
            circuit.path, circuit.reason = variant.path, variant.reason
        return columns.to(rows.dtype), shape

    def _misread(self, probabilities: Tensor, bits: int) -> Tensor:
        """The probabilities of what is read, (samples, 2**bits), from those of the true outcomes."""
        outcomes = torch.arange(1 << bits, device=probabilities.device)
        for place in range(bits if self.readout else 0):
            probabilities = probabilities.lerp(probabilities[:, outcomes ^ (1 << place)], self.readout)
        return probabilities

    def _sample(self, probabilities: Tensor) -> Tensor:
        """The frequencies of the outcomes in `shots` runs, of the same shape as their probabilities."""
        if self.shots is None:
            return probabilities
        chances = probabilities.numpy(force=True).clip(min=0)
        counts = self.generator.multinomial(self.shots, chances / chances.sum(axis=1, keepdims=True))
        return _Sampled.apply(probabilities, torch.from_numpy(counts / self.shots).to(probabilities))


class _Sampled(torch.autograd.Function):
    """Makes training through shots an error, where a detached result would silently learn nothing."""

    @staticmethod
    def forward(ctx: Any, probabilities: Tensor, frequencies: Tensor) -> Tensor:
        return frequencies.clone()

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor) -> None:
        raise RuntimeError("with_shots is for evaluation: sampled results have no gradient.")
