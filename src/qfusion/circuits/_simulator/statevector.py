"""Runs a `Program` on a batch, sixteen samples at a time, and differentiates it by the adjoint method.

Position i of a state holds two vectors: real parts at 2i and imaginary parts at 2i + 1. A one-qubit gate is
a unit quaternion (w, x, y, z), which stands for w - i(xX + yY + zZ). The order of sums is fixed, so
results repeat exactly.
"""

import math
from typing import Any

import numpy as np

from qfusion.circuits._simulator.lanes import (
    LANES,
    allocating_helper,
    entry_point,
    filled,
    helper,
    load,
    parity,
    store,
)
from qfusion.circuits._simulator.program import (
    AS_GIVEN,
    NO_STATE,
    NORMALISE,
    ROW,
    SHARED,
    NoStateError,
    Program,
)
from qfusion.circuits._simulator.trigonometry import cosines_and_sines

Array = np.ndarray
Vector = Any  # `Lanes`, which exists in compiled code only
Quaternion = tuple[Vector, Vector, Vector, Vector]
Pair = tuple[Vector, Vector, Vector, Vector]  # the real and imaginary parts of two amplitudes
Overlaps = tuple[Vector, Vector, Vector]  # Im <adjoint|P|state> for P = X, Y, Z


@allocating_helper
def vectors(count: int, like: Array) -> Array:
    """Room for `count` vectors, placed so that none straddles two cache lines."""
    room = np.empty((count + 1) * LANES, like.dtype)
    skip = (-np.intp(room.ctypes.data) % 64) // like.itemsize
    return room[skip : skip + count * LANES]


@helper
def clear(block: Array) -> None:
    for i in range(len(block) // LANES):
        store(block, i, 0.0)


@helper
def _gather(table: Array, first: int, block: Array) -> None:
    """Transpose sixteen rows into vectors. Spare lanes repeat the last row, so they hold valid numbers."""
    for lane in range(LANES):
        row = min(first + lane, len(table) - 1)
        for column in range(table.shape[1]):
            block[column * LANES + lane] = table[row, column]


@helper
def _scatter(block: Array, first: int, table: Array) -> None:
    for lane in range(min(LANES, len(table) - first)):
        for column in range(table.shape[1]):
            table[first + lane, column] = block[column * LANES + lane]


@helper
def shared_number(entry: Any, shared: Array) -> float:
    return entry.offset + (entry.scale * shared[entry.index] if entry.origin == SHARED else 0.0)


@allocating_helper
def half_angles(rotations: Array, row: Array, shared: Array) -> Array:
    """The cosine and sine of half of every angle, for one row, in all lanes."""
    count = len(rotations)
    angles, results = np.empty(count), np.empty(2 * count, shared.dtype)
    for r in range(count):
        rotation = rotations[r]
        if rotation.origin == ROW:
            angles[r] = 0.5 * (rotation.offset + rotation.scale * row[rotation.index])
        else:
            angles[r] = 0.5 * shared_number(rotation, shared)
    cosines_and_sines(angles, results[:count], results[count:])
    halves = vectors(2 * count, shared)
    for r in range(count):
        store(halves, 2 * r, results[r])
        store(halves, 2 * r + 1, results[count + r])
    return halves


@helper
def _row_half_angles(rotations: Array, inputs: Array, halves: Array, room: tuple[Array, Array]) -> None:
    """Give each lane its own row's values, for the angles that differ between rows."""
    angles, results = room
    count = 0
    for rotation in rotations:
        if rotation.origin == ROW:
            offset, scale, index = rotation.offset, rotation.scale, rotation.index
            for lane in range(LANES):
                angles[count * LANES + lane] = 0.5 * (offset + scale * inputs[index * LANES + lane])
            count += 1
    cosines_and_sines(angles[: count * LANES], results, results[count * LANES :])
    done = 0
    for r in range(len(rotations)):
        if rotations[r].origin == ROW:
            store(halves, 2 * r, load(results, done))
            store(halves, 2 * r + 1, load(results, count + done))
            done += 1


@helper
def normaliser(norm_rule: int, squares: float) -> float:
    """The factor for amplitudes with this sum of squares."""
    if norm_rule == NORMALISE:
        if not squares > 0:
            raise NoStateError(NO_STATE)
        return 1 / math.sqrt(squares)
    if norm_rule != AS_GIVEN and not abs(math.sqrt(squares) - 1) <= 1e-5:
        raise ValueError("Amplitude embedding got a row whose norm is not 1. Use normalize=True.")
    return 1.0


@helper
def _prepare(program: Program, inputs: Array, shared: Array, state: Array, inverse_norm: Array) -> None:
    clear(state)
    for entry in program.amplitudes:
        if entry.origin == ROW:
            store(state, 2 * entry.position, load(inputs, entry.index) * entry.scale + entry.offset)
        else:
            store(state, 2 * entry.position, shared_number(entry, shared))
        store(state, 2 * entry.position + 1, entry.imaginary)
    store(inverse_norm, 0, 1.0)
    if program.norm_rule == AS_GIVEN:
        return
    for lane in range(LANES):
        squares = 0.0  # in double precision, where tiny float32 amplitudes don't vanish
        for entry in program.amplitudes:
            squares += np.float64(state[2 * entry.position * LANES + lane]) ** 2
        inverse_norm[lane] = normaliser(program.norm_rule, squares)
    for entry in program.amplitudes:
        store(state, 2 * entry.position, load(state, 2 * entry.position) * load(inverse_norm, 0))


@helper
def fuse(gate: Any, rotations: Array, halves: Array) -> Quaternion:
    w = filled(halves, 1.0)
    x = y = z = filled(halves, 0.0)
    for r in range(gate.start, gate.stop):
        c, s = load(halves, 2 * r), load(halves, 2 * r + 1)
        if rotations[r].axis == 0:
            w, x, y, z = c * w - s * x, c * x + s * w, c * y - s * z, c * z + s * y
        elif rotations[r].axis == 1:
            w, x, y, z = c * w - s * y, c * x + s * z, c * y + s * w, c * z - s * x
        else:
            w, x, y, z = c * w - s * z, c * x - s * y, c * y + s * x, c * z + s * w
    return w, x, y, z


@helper
def _pair(k: int, flip: int, sign: int) -> tuple[int, int]:
    """The k-th pair of positions that differ only in one qubit: where it is 0, and where it is 1."""
    below = (flip & -flip) - 1
    position = ((k & ~below) << 1) | (k & below)
    position ^= flip & -parity(position & sign)
    return position, position ^ flip


@helper
def turn(q: Quaternion, pair: Pair) -> Pair:
    w, x, y, z = q
    ar, ai, br, bi = pair
    return (
        w * ar + z * ai - y * br + x * bi,
        w * ai - z * ar - y * bi - x * br,
        y * ar + x * ai + w * br - z * bi,
        y * ai - x * ar + w * bi + z * br,
    )


@helper
def load_pair(state: Array, a: int, b: int) -> Pair:
    return load(state, 2 * a), load(state, 2 * a + 1), load(state, 2 * b), load(state, 2 * b + 1)


@helper
def store_pair(state: Array, a: int, b: int, pair: Pair) -> None:
    store(state, 2 * a, pair[0])
    store(state, 2 * a + 1, pair[1])
    store(state, 2 * b, pair[2])
    store(state, 2 * b + 1, pair[3])


@helper
def _apply(q: Quaternion, flip: int, sign: int, extent: int, state: Array) -> None:
    for k in range(extent // 2):
        a, b = _pair(k, flip, sign)
        store_pair(state, a, b, turn(q, load_pair(state, a, b)))


@helper
def _evolve(program: Program, halves: Array, state: Array) -> None:
    for gate in program.gates:
        _apply(fuse(gate, program.rotations, halves), gate.flip, gate.sign, gate.extent, state)


@helper
def walsh_transform(values: Array, size: int) -> None:
    """Turn probabilities into the expectations of all words of Zs, indexed by sign mask."""
    step = 1
    while step < size:
        for k in range(size // 2):
            a = ((k & -step) << 1) | (k & (step - 1))
            left, right = load(values, a), load(values, a + step)
            store(values, a, left + right)
            store(values, a + step, left - right)
        step *= 2


@helper
def _add_to_bins(bins: Array, probabilities: Array, outputs: Array) -> None:
    for m in range(bins.shape[0]):
        for i in range(bins.shape[1]):
            store(outputs, bins[m, i], load(outputs, bins[m, i]) + load(probabilities, i))


@helper
def _measure(program: Program, state: Array, diagonal: Array, outputs: Array) -> None:
    size = 1 << program.qubits
    clear(outputs)
    for i in range(size):
        real, imaginary = load(state, 2 * i), load(state, 2 * i + 1)
        store(diagonal, i, real * real + imaginary * imaginary)
    _add_to_bins(program.bins, diagonal, outputs)
    walsh_transform(diagonal, size)
    for word in program.words:
        total = load(diagonal, word.sign)
        if word.flip:
            total = filled(state, 0.0)
            for i in range(size):
                ar, ai = load(state, 2 * i), load(state, 2 * i + 1)
                br, bi = load(state, 2 * (i ^ word.flip)), load(state, 2 * (i ^ word.flip) + 1)
                overlap = bi * ar - br * ai if word.imaginary else br * ar + bi * ai
                total = total + overlap * (1 - 2 * parity(i & word.sign))
        store(outputs, word.column, load(outputs, word.column) + total * word.factor)


@helper
def _seed_adjoint(program: Program, state: Array, upstream: Array, diagonal: Array, adjoint: Array) -> None:
    """adjoint = O state, where O is the sum of all observables, each weighted by its output's gradient."""
    size = 1 << program.qubits
    clear(diagonal)
    for word in program.words:
        if not word.flip:
            store(diagonal, word.sign, load(diagonal, word.sign) + load(upstream, word.column) * word.factor)
    walsh_transform(diagonal, size)
    for i in range(size):
        weight = load(diagonal, i)
        for m in range(len(program.bins)):
            weight = weight + load(upstream, program.bins[m, i])
        store(adjoint, 2 * i, weight * load(state, 2 * i))
        store(adjoint, 2 * i + 1, weight * load(state, 2 * i + 1))
    for word in program.words:
        if word.flip:
            for i in range(size):
                weight = load(upstream, word.column) * (word.factor * (1 - 2 * parity(i & word.sign)))
                real, imaginary = load(state, 2 * i), load(state, 2 * i + 1)
                if word.imaginary:
                    real, imaginary = imaginary * -1.0, real
                j = i ^ word.flip
                store(adjoint, 2 * j, load(adjoint, 2 * j) + weight * real)
                store(adjoint, 2 * j + 1, load(adjoint, 2 * j + 1) + weight * imaginary)


@helper
def inverse(q: Quaternion) -> Quaternion:
    return q[0], q[1] * -1.0, q[2] * -1.0, q[3] * -1.0


@helper
def add_overlaps(overlaps: Overlaps, of_state: Pair, of_adjoint: Pair) -> Overlaps:
    gx, gy, gz = overlaps
    ar, ai, br, bi = of_state
    cr, ci, dr, di = of_adjoint
    return (
        gx + cr * bi - ci * br + dr * ai - di * ar,
        gy + dr * ar + di * ai - cr * br - ci * bi,
        gz + cr * ai - ci * ar - dr * bi + di * br,
    )


@helper
def _undo(q: Quaternion, gate: Any, state: Array, adjoint: Array) -> Overlaps:
    """Take both states back through a gate, and return their overlaps just after it."""
    back, flip, sign, zero = inverse(q), gate.flip, gate.sign, filled(state, 0.0)
    overlaps = zero, zero, zero
    for k in range(gate.extent // 2):
        a, b = _pair(k, flip, sign)
        of_state, of_adjoint = load_pair(state, a, b), load_pair(adjoint, a, b)
        overlaps = add_overlaps(overlaps, of_state, of_adjoint)
        store_pair(state, a, b, turn(back, of_state))
        store_pair(adjoint, a, b, turn(back, of_adjoint))
    return overlaps


@helper
def _credit(entry: Any, gradient: Vector, by_input: Array, by_shared: Array) -> None:
    if entry.origin == ROW:
        store(by_input, entry.index, load(by_input, entry.index) + gradient * entry.scale)
    elif entry.origin == SHARED:
        store(by_shared, entry.index, load(by_shared, entry.index) + gradient * entry.scale)


@helper
def credit_rotations(
    gate: Any, rotations: Array, halves: Array, overlaps: Overlaps, by_input: Array, by_shared: Array
) -> None:
    """An angle's gradient is the component of the overlaps along its axis.

    Turning that vector back through the gate gives all of its angles without another pass over the state.
    """
    gx, gy, gz = overlaps
    for r in range(gate.stop - 1, gate.start - 1, -1):
        rotation = rotations[r]
        half_c, half_s = load(halves, 2 * r), load(halves, 2 * r + 1)
        c, s = half_c * half_c - half_s * half_s, half_c * half_s * 2.0
        if rotation.axis == 0:
            gradient, gy, gz = gx, c * gy + s * gz, c * gz - s * gy
        elif rotation.axis == 1:
            gradient, gz, gx = gy, c * gz + s * gx, c * gx - s * gz
        else:
            gradient, gx, gy = gz, c * gx + s * gy, c * gy - s * gx
        _credit(rotation, gradient, by_input, by_shared)


@helper
def _sweep_back(
    program: Program, halves: Array, state: Array, adjoint: Array, by_input: Array, by_shared: Array
) -> None:
    for gate in program.gates[::-1]:
        overlaps = _undo(fuse(gate, program.rotations, halves), gate, state, adjoint)
        credit_rotations(gate, program.rotations, halves, overlaps, by_input, by_shared)


@helper
def add_up_lanes(block: Array, totals: Array) -> None:
    for index in range(min(len(totals), len(block) // LANES)):
        total = 0.0
        for lane in range(LANES):
            total += block[index * LANES + lane]
        totals[index] = total


@helper
def _credit_amplitudes(
    program: Program, state: Array, adjoint: Array, inverse_norm: Array, by_input: Array, by_shared: Array
) -> None:
    radial = filled(state, 0.0)  # normalising removes the part of the gradient that lies along the state
    if program.norm_rule == NORMALISE:
        for entry in program.amplitudes:
            radial = radial + load(adjoint, 2 * entry.position) * load(state, 2 * entry.position)
    for entry in program.amplitudes:
        tangent = load(adjoint, 2 * entry.position) - radial * load(state, 2 * entry.position)
        _credit(entry, tangent * load(inverse_norm, 0) * 2.0, by_input, by_shared)


@helper
def check_sizes(program: Program, rows: Array, shared: Array, outputs: Array, columns: int) -> None:
    """Loads and stores check no bounds, so every entry point starts here."""
    if not len(rows) or rows.shape[1] < program.row_width or len(shared) < program.shared_size:
        raise ValueError("The inputs or weights are smaller than those that the circuit was compiled for.")
    if outputs.shape != (len(rows), columns):
        raise ValueError("The results are not of the shape that the circuit was compiled for.")


@entry_point
def measure(program: Program, rows: Array, shared: Array, outputs: Array) -> None:
    """Fill `outputs`, of shape (samples, columns)."""
    check_sizes(program, rows, shared, outputs, program.columns)
    size = 1 << program.qubits
    state, diagonal, inverse_norm = vectors(2 * size, rows), vectors(size, rows), vectors(1, rows)
    inputs, block = vectors(rows.shape[1], rows), vectors(program.columns, rows)
    halves = half_angles(program.rotations, rows[0], shared)
    room = np.empty(len(program.rotations) * LANES), np.empty_like(halves)
    for first in range(0, len(rows), LANES):
        _gather(rows, first, inputs)
        _row_half_angles(program.rotations, inputs, halves, room)
        _prepare(program, inputs, shared, state, inverse_norm)
        _evolve(program, halves, state)
        _measure(program, state, diagonal, block)
        _scatter(block, first, outputs)


@entry_point
def differentiate(
    program: Program, rows: Array, shared: Array, upstream: Array, by_rows: Array, by_shared: Array
) -> None:
    """Fill `by_rows` and `by_shared` with the gradients of sum(upstream * outputs).

    The final states are computed again, so memory does not grow with the batch.
    """
    check_sizes(program, rows, shared, upstream, program.columns)
    check_sizes(program, rows, shared, by_rows, rows.shape[1])
    size = 1 << program.qubits
    state, adjoint, diagonal = vectors(2 * size, rows), vectors(2 * size, rows), vectors(size, rows)
    inputs, by_input = vectors(rows.shape[1], rows), vectors(rows.shape[1], rows)
    block, inverse_norm = vectors(program.columns, rows), vectors(1, rows)
    by_shared_lanes = vectors(len(shared), rows)
    clear(by_shared_lanes)
    halves = half_angles(program.rotations, rows[0], shared)
    room = np.empty(len(program.rotations) * LANES), np.empty_like(halves)
    for first in range(0, len(rows), LANES):
        _gather(rows, first, inputs)
        _gather(upstream, first, block)
        for spare in range(len(rows) - first, LANES):
            for column in range(program.columns):
                block[column * LANES + spare] = 0
        _row_half_angles(program.rotations, inputs, halves, room)
        _prepare(program, inputs, shared, state, inverse_norm)
        _evolve(program, halves, state)
        _seed_adjoint(program, state, block, diagonal, adjoint)
        clear(by_input)
        _sweep_back(program, halves, state, adjoint, by_input, by_shared_lanes)
        _credit_amplitudes(program, state, adjoint, inverse_norm, by_input, by_shared_lanes)
        _scatter(by_input, first, by_rows)
    add_up_lanes(by_shared_lanes, by_shared)


@entry_point
def final_states(program: Program, rows: Array, shared: Array, outputs: Array) -> None:
    """Fill `outputs`, of shape (samples, 2 * positions), with real and imaginary parts in turn."""
    check_sizes(program, rows, shared, outputs, 2 << program.qubits)
    state, inverse_norm = vectors(2 << program.qubits, rows), vectors(1, rows)
    inputs = vectors(rows.shape[1], rows)
    halves = half_angles(program.rotations, rows[0], shared)
    room = np.empty(len(program.rotations) * LANES), np.empty_like(halves)
    for first in range(0, len(rows), LANES):
        _gather(rows, first, inputs)
        _row_half_angles(program.rotations, inputs, halves, room)
        _prepare(program, inputs, shared, state, inverse_norm)
        _evolve(program, halves, state)
        _scatter(state, first, outputs)


@helper
def _depolarise(gate: Any, qubits: int, density: Array) -> None:
    half, kept, moved = 1 << (qubits - 1), (1 + gate.shrink) / 2, (1 - gate.shrink) / 2
    for k in range(half):
        c, d = _pair(k, gate.flip, gate.sign)
        for j in range(half):
            a, b = _pair(j, gate.flip, gate.sign)
            for part in range(2):
                zeros, ones = 2 * (a | c << qubits) + part, 2 * (b | d << qubits) + part
                upper, lower = load(density, zeros), load(density, ones)
                store(density, zeros, upper * kept + lower * moved)
                store(density, ones, lower * kept + upper * moved)
                for coherence in (2 * (a | d << qubits) + part, 2 * (b | c << qubits) + part):
                    store(density, coherence, load(density, coherence) * gate.shrink)


@entry_point
def measure_mixed(program: Program, rows: Array, shared: Array, outputs: Array) -> None:
    """`measure` with noise, for probabilities only. A density matrix is a state of twice the qubits."""
    check_sizes(program, rows, shared, outputs, program.columns)
    n, size = program.qubits, 1 << program.qubits
    state, diagonal, inverse_norm = vectors(2 * size, rows), vectors(size, rows), vectors(1, rows)
    density = vectors(2 * size * size, rows)
    inputs, block = vectors(rows.shape[1], rows), vectors(program.columns, rows)
    halves = half_angles(program.rotations, rows[0], shared)
    room = np.empty(len(program.rotations) * LANES), np.empty_like(halves)
    for first in range(0, len(rows), LANES):
        _gather(rows, first, inputs)
        _row_half_angles(program.rotations, inputs, halves, room)
        _prepare(program, inputs, shared, state, inverse_norm)
        for j in range(size):
            br, bi = load(state, 2 * j), load(state, 2 * j + 1)
            for i in range(size):
                ar, ai = load(state, 2 * i), load(state, 2 * i + 1)
                store(density, 2 * (i | j << n), ar * br + ai * bi)
                store(density, 2 * (i | j << n) + 1, ai * br - ar * bi)
        for gate in program.gates:
            if gate.stop > gate.start:
                w, x, y, z = fuse(gate, program.rotations, halves)
                _apply((w, x, y, z), gate.flip, gate.sign, gate.extent << n, density)
                _apply((w, x * -1.0, y, z * -1.0), gate.flip << n, gate.sign << n, gate.extent << n, density)
            if gate.shrink != 1:
                _depolarise(gate, n, density)
        for i in range(size):
            store(diagonal, i, load(density, 2 * (i | i << n)))
        clear(block)
        _add_to_bins(program.bins, diagonal, block)
        _scatter(block, first, outputs)
