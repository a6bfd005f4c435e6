"""Writes a lowered circuit into the tables of a `Program`."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from pennylane.measurements import ProbabilityMP, StateMP

from qfusion.circuits._simulator import program as tables
from qfusion.circuits._simulator.lowering import Columns, Lowered, Parameter, Step
from qfusion.circuits._simulator.tapes import PauliWord, UnsupportedError
from qfusion.circuits._simulator.tracing import Amplitudes, Value

Number = tuple[int, int, float, float]  # origin, index, scale, offset
_AXES = {"RX": 0, "RY": 1, "RZ": 2}


class Compiled:
    """A program, and the tensors whose entries must be laid end to end to make its two tables."""

    def __init__(self, lowered: Lowered) -> None:
        self.sources: dict[bool, dict[Value, int]] = {True: {}, False: {}}  # by per_row, with their starts
        self.phases: list[Number] = []
        self.state_order: np.ndarray | None = None  # the position of each basis state, if that is the output
        self.noisy = lowered.noisy
        self._table_sizes = {tables.ROW: 0, tables.SHARED: 0}
        self._qubits = len(lowered.wires)
        self._flip = {wire: 1 << bit for bit, wire in enumerate(lowered.wires)}
        self._sign = dict(self._flip)
        self._waiting: dict[Any, list[Step]] = {wire: [] for wire in lowered.wires}
        self._rotations: list[tuple[Any, ...]] = []
        self._gates: list[tuple[Any, ...]] = []
        self._occupied = sum(self._flip[wire] for wire in lowered.first_wires)

        amplitudes, norm_rule = self._amplitudes(lowered)
        for step in lowered.steps:
            self._add(step)
        for wire in lowered.wires:
            self._flush(wire)
        columns, words, bins = self._readouts(lowered)
        self.program = tables.Program(
            self._qubits,
            columns,
            self._table_sizes[tables.ROW],
            self._table_sizes[tables.SHARED],
            norm_rule,
            np.array(amplitudes, tables.AMPLITUDE),
            np.array(self._rotations, tables.ROTATION),
            np.array(self._gates, tables.GATE),
            np.array(words, tables.WORD),
            np.array(bins, np.int64).reshape(len(bins), 1 << self._qubits),
        )

    def _numbers(self, parameter: Parameter, factor: float = 1.0) -> list[Number]:
        if isinstance(parameter, Columns):
            self._table_sizes[tables.ROW] = max(self._table_sizes[tables.ROW], parameter.stop)
            return [(tables.ROW, index, factor, 0.0) for index in range(parameter.start, parameter.stop)]
        if not isinstance(parameter, Value):
            return [(tables.CONSTANT, 0, 0.0, factor * parameter)]
        if parameter.example.is_complex():
            raise UnsupportedError("the circuit computes a complex gate parameter")
        source, positions, scale, offset = parameter.affine
        origin = tables.ROW if source.per_row else tables.SHARED
        starts = self.sources[source.per_row]
        if source not in starts:
            starts[source] = self._table_sizes[origin]
            self._table_sizes[origin] += source.example.numel()
        entries = zip(*(part.flatten().tolist() for part in (positions, scale, offset)), strict=True)
        return [(origin, starts[source] + index, factor * a, factor * b) for index, a, b in entries]

    def _amplitudes(self, lowered: Lowered) -> tuple[list[tuple[Any, ...]], int]:
        positions, first = self._positions(lowered.first_wires).tolist(), lowered.first_state
        if isinstance(first, Amplitudes):
            numbers = self._numbers(first.value)
            numbers += self._numbers(first.padding) * (len(positions) - len(numbers))
            return [
                (*n, position, 0.0) for n, position in zip(numbers, positions, strict=True)
            ], first.norm_rule
        pairs = zip(first, positions, strict=True)
        return [(tables.CONSTANT, 0, 0.0, a.real, position, a.imag) for a, position in pairs], tables.AS_GIVEN

    def _positions(self, wires: Iterable[Any]) -> np.ndarray:
        """Where each basis state of these wires is, the first wire being the most significant bit."""
        positions = np.zeros(1, np.int64)
        for wire in wires:
            positions = np.stack([positions, positions ^ self._flip[wire]], axis=1).ravel()
        return positions

    def _add(self, step: Step) -> None:
        if step.name == "phase":
            self.phases += self._numbers(step.parameter, step.factor)
        elif step.name == "CNOT":
            control, target = step.wires
            self._flush(control)
            self._flush(target)
            self._sign[target] ^= self._sign[control]
            self._flip[control] ^= self._flip[target]
        else:
            self._waiting[step.wires[0]].append(step)

    def _flush(self, wire: Any) -> None:
        steps, self._waiting[wire] = self._waiting[wire], []
        start = len(self._rotations)
        for step in steps:
            if step.name in _AXES and step.parameter != 0:
                (angle,) = self._numbers(step.parameter)
                self._rotations.append((*angle, _AXES[step.name]))
        # Depolarising noise commutes with the rotations of its wire, so it can all come last.
        shrink = math.prod(step.factor for step in steps if step.name == "noise")
        if steps:
            self._occupied |= self._flip[wire]
            extent = 1 << self._occupied.bit_length()
            self._gates.append(
                (self._flip[wire], self._sign[wire], extent, start, len(self._rotations), shrink)
            )

    def _readouts(self, lowered: Lowered) -> tuple[int, list[tuple[Any, ...]], list[np.ndarray]]:
        column, words, bins = 0, [], []
        for kind, wires, terms in lowered.readouts:
            if kind is StateMP:
                self.state_order = self._positions(wires)
            elif kind is ProbabilityMP:
                positions, outcome = np.arange(1 << self._qubits), np.zeros(1 << self._qubits, np.int64)
                for wire in wires:
                    outcome = 2 * outcome + np.bitwise_count(positions & self._sign[wire]) % 2
                bins.append(column + outcome)
                column += 1 << len(wires)
            else:
                words += [self._word(word, column, coefficient) for word, coefficient in terms]
                column += 1
        return column, words, bins

    def _word(self, word: PauliWord, column: int, coefficient: float) -> tuple[Any, ...]:
        flip = sign = 0
        for wire, letter in word:
            flip ^= self._flip[wire] if letter in "XY" else 0
            sign ^= self._sign[wire] if letter in "YZ" else 0
        ys = [letter for _, letter in word].count("Y")  # Y = iXZ
        return flip, sign, ys % 2, column, coefficient * (-1) ** (ys // 2)
