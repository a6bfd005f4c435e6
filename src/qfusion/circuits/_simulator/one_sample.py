"""Runs a `Program` on one sample at a time, with sixteen of its amplitudes in each vector.

Position i lies in lane i % 16 of vector i // 16, so a program needs four qubits or more. The outputs equal
those of statevector.py in every bit. Gradients are summed in another order, and agree up to rounding.
"""

from typing import Any

import numpy as np

from qfusion.circuits._simulator.lanes import (
    LANES,
    entry_point,
    filled,
    first_lane,
    flip_lanes,
    helper,
    load,
    odd_lanes,
    parity,
    store,
    where,
)
from qfusion.circuits._simulator.program import AS_GIVEN, NORMALISE, ROW, SHARED, Program
from qfusion.circuits._simulator.statevector import (
    Array,
    Overlaps,
    Pair,
    Quaternion,
    Vector,
    add_overlaps,
    add_up_lanes,
    check_sizes,
    clear,
    credit_rotations,
    fuse,
    half_angles,
    inverse,
    load_pair,
    normaliser,
    shared_number,
    store_pair,
    turn,
    vectors,
    walsh_transform,
)


@helper
def _real(position: int) -> int:
    """The index of a position's real part. Its imaginary part is sixteen further on."""
    return 2 * position - position % LANES


@helper
def _vector_count(program: Program) -> int:
    if 1 << program.qubits < LANES:
        raise ValueError("A state of fewer than four qubits does not fill a vector.")
    return (1 << program.qubits) // LANES


@helper
def _prepare(program: Program, row: Array, shared: Array, state: Array) -> float:
    """Write the first state, and return the factor that normalised it."""
    clear(state)
    squares = 0.0
    for entry in program.amplitudes:
        index = _real(entry.position)
        if entry.origin == ROW:
            state[index] = first_lane(filled(state, row[entry.index]) * entry.scale + entry.offset)
        else:
            state[index] = shared_number(entry, shared)
        state[index + LANES] = entry.imaginary
        squares += np.float64(state[index]) ** 2
    factor = first_lane(filled(state, normaliser(program.norm_rule, squares)))
    if program.norm_rule != AS_GIVEN:
        for i in range(len(state) // LANES // 2):
            store(state, 2 * i, load(state, 2 * i) * factor)
    return factor


@helper
def _pair_count(gate: Any) -> int:
    """A gate that moves amplitudes only between lanes pairs each vector with itself."""
    used = max(gate.extent // LANES, 1)
    return used // 2 if gate.flip >= LANES else used


@helper
def _pair(k: int, flip: int, sign: int, odd: int) -> tuple[int, int, int]:
    """The k-th pair of vectors, and the lanes of the first in which the gate's qubit is 1."""
    between = flip // LANES
    below = (between & -between) - 1
    first = ((k & ~below) << 1) | (k & below)
    return first, first ^ between, odd ^ -parity(first & (sign // LANES))


@helper
def _swapped(ones: int, pair: Pair) -> Pair:
    ar, ai, br, bi = pair
    return where(ones, br, ar), where(ones, bi, ai), where(ones, ar, br), where(ones, ai, bi)


@helper
def _lined_up(flip: int, pair: Pair) -> Pair:
    real, imaginary = flip_lanes(pair[2], pair[3], flip)
    return pair[0], pair[1], real, imaginary


@helper
def _apply(q: Quaternion, gate: Any, state: Array) -> None:
    """Partners are lined up lane by lane, swapped so that the qubit is 0 in the first, and put back."""
    flip, sign, odd = gate.flip, gate.sign, odd_lanes(gate.sign)
    for k in range(_pair_count(gate)):
        a, b, ones = _pair(k, flip, sign, odd)
        pair = _swapped(ones, _lined_up(flip, load_pair(state, a, b)))
        store_pair(state, a, b, _lined_up(flip, _swapped(ones, turn(q, pair))))


@helper
def _undo(q: Quaternion, gate: Any, state: Array, adjoint: Array) -> Overlaps:
    """Take both states back through a gate. Their overlaps just after it are the sums over the lanes."""
    back, flip, sign, odd, zero = inverse(q), gate.flip, gate.sign, odd_lanes(gate.sign), filled(state, 0.0)
    overlaps = zero, zero, zero
    for k in range(_pair_count(gate)):
        a, b, ones = _pair(k, flip, sign, odd)
        of_state = _swapped(ones, _lined_up(flip, load_pair(state, a, b)))
        of_adjoint = _swapped(ones, _lined_up(flip, load_pair(adjoint, a, b)))
        overlaps = add_overlaps(overlaps, of_state, of_adjoint)
        store_pair(state, a, b, _lined_up(flip, _swapped(ones, turn(back, of_state))))
        store_pair(adjoint, a, b, _lined_up(flip, _swapped(ones, turn(back, of_adjoint))))
    share = 1.0 if flip >= LANES else 0.5  # a vector paired with itself counts each pair twice
    return overlaps[0] * share, overlaps[1] * share, overlaps[2] * share


@helper
def _evolve(program: Program, halves: Array, state: Array) -> None:
    for gate in program.gates:
        _apply(fuse(gate, program.rotations, halves), gate, state)


@helper
def _butterfly(step: int, vector: Vector) -> Vector:
    partner, _ = flip_lanes(vector, vector, step)
    return where(odd_lanes(step), partner - vector, vector + partner)


@helper
def _walsh_transform(values: Array, count: int) -> None:
    for i in range(count):
        vector = load(values, i)
        store(values, i, _butterfly(8, _butterfly(4, _butterfly(2, _butterfly(1, vector)))))
    walsh_transform(values, count)


@helper
def _measure(program: Program, state: Array, diagonal: Array, outputs: Array) -> None:
    count = _vector_count(program)
    outputs[:] = 0
    for i in range(count):
        real, imaginary = load(state, 2 * i), load(state, 2 * i + 1)
        store(diagonal, i, real * real + imaginary * imaginary)
    for bins in program.bins:
        for position in range(count * LANES):
            outputs[bins[position]] += diagonal[position]
    _walsh_transform(diagonal, count)
    for word in program.words:
        total = diagonal[word.sign]
        if word.flip:
            for i in range(count):
                ar, ai, br, bi = _lined_up(word.flip, load_pair(state, i, i ^ (word.flip // LANES)))
                store(diagonal, count + i, bi * ar - br * ai if word.imaginary else br * ar + bi * ai)
            total = first_lane(filled(state, 0.0))
            for position in range(count * LANES):
                overlap = diagonal[count * LANES + position]
                total += -overlap if parity(position & word.sign) else overlap
        outputs[word.column] = first_lane(
            filled(state, outputs[word.column]) + filled(state, total) * word.factor
        )


@helper
def _seed_adjoint(program: Program, state: Array, upstream: Array, diagonal: Array, adjoint: Array) -> None:
    """adjoint = O state, where O is the sum of all observables, each weighted by its output's gradient."""
    count = _vector_count(program)
    clear(diagonal)
    for word in program.words:
        if not word.flip:
            diagonal[word.sign] += upstream[word.column] * word.factor
    _walsh_transform(diagonal, count)
    for bins in program.bins:
        for position in range(count * LANES):
            diagonal[position] += upstream[bins[position]]
    for i in range(2 * count):
        store(adjoint, i, load(diagonal, i // 2) * load(state, i))
    for word in program.words:
        if word.flip:
            weight = filled(state, upstream[word.column] * word.factor)
            for i in range(count):
                odd = odd_lanes(word.sign) ^ -parity(i & (word.sign // LANES))
                signed = where(odd, weight * -1.0, weight)
                real, imaginary = load(state, 2 * i) * signed, load(state, 2 * i + 1) * signed
                if word.imaginary:
                    real, imaginary = imaginary * -1.0, real
                real, imaginary = flip_lanes(real, imaginary, word.flip)
                j = i ^ (word.flip // LANES)
                store(adjoint, 2 * j, load(adjoint, 2 * j) + real)
                store(adjoint, 2 * j + 1, load(adjoint, 2 * j + 1) + imaginary)


@helper
def _credit_amplitudes(
    program: Program, state: Array, adjoint: Array, factor: float, by_row: Array, by_shared_lanes: Array
) -> None:
    radial = 0.0  # normalising removes the part of the gradient that lies along the state
    if program.norm_rule == NORMALISE:
        for entry in program.amplitudes:
            radial += adjoint[_real(entry.position)] * state[_real(entry.position)]
    for entry in program.amplitudes:
        index = _real(entry.position)
        gradient = 2 * factor * entry.scale * (adjoint[index] - radial * state[index])
        if entry.origin == ROW:
            by_row[entry.index] += gradient
        elif entry.origin == SHARED:
            by_shared_lanes[entry.index * LANES] += gradient


@entry_point
def measure(program: Program, rows: Array, shared: Array, outputs: Array) -> None:
    """Fill `outputs`, of shape (samples, columns)."""
    check_sizes(program, rows, shared, outputs, program.columns)
    count = _vector_count(program)
    state, diagonal = vectors(2 * count, rows), vectors(2 * count, rows)
    for sample in range(len(rows)):
        _prepare(program, rows[sample], shared, state)
        _evolve(program, half_angles(program.rotations, rows[sample], shared), state)
        _measure(program, state, diagonal, outputs[sample])


@entry_point
def differentiate(
    program: Program, rows: Array, shared: Array, upstream: Array, by_rows: Array, by_shared: Array
) -> None:
    """Fill `by_rows` and `by_shared` with the gradients of sum(upstream * outputs)."""
    check_sizes(program, rows, shared, upstream, program.columns)
    check_sizes(program, rows, shared, by_rows, rows.shape[1])
    count = _vector_count(program)
    state, adjoint, diagonal = vectors(2 * count, rows), vectors(2 * count, rows), vectors(count, rows)
    by_row_lanes, by_shared_lanes = vectors(rows.shape[1], rows), vectors(len(shared), rows)
    clear(by_shared_lanes)
    for sample in range(len(rows)):
        halves = half_angles(program.rotations, rows[sample], shared)
        factor = _prepare(program, rows[sample], shared, state)
        _evolve(program, halves, state)
        _seed_adjoint(program, state, upstream[sample], diagonal, adjoint)
        clear(by_row_lanes)
        for gate in program.gates[::-1]:
            overlaps = _undo(fuse(gate, program.rotations, halves), gate, state, adjoint)
            credit_rotations(gate, program.rotations, halves, overlaps, by_row_lanes, by_shared_lanes)
        add_up_lanes(by_row_lanes, by_rows[sample])
        _credit_amplitudes(program, state, adjoint, factor, by_rows[sample], by_shared_lanes)
    add_up_lanes(by_shared_lanes, by_shared)
