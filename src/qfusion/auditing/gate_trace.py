"""Gives the table of a call's gate parameters without running the quantum function again.

One run is traced, for arguments of exactly those shapes, so nothing has to be known about which are data.
The trace is used only while all else that the function can reach is known to be unchanged.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pennylane as qml
import torch
from torch import Tensor, nn

from qfusion.auditing.gates import as_table, split_off_parameters
from qfusion.circuits._simulator.batching import random_streams, random_streams_restored
from qfusion.circuits._simulator.nesting import replaced
from qfusion.circuits._simulator.outside_state import OutsideState
from qfusion.circuits._simulator.program import NORMALISE
from qfusion.circuits._simulator.tapes import UnsupportedError, is_unseeded, record_call
from qfusion.circuits._simulator.traced_path import calls_behind
from qfusion.circuits._simulator.tracing import Affine, Tracer, Value


class _OutsideButForWeights(OutsideState):
    """A weight that the function reaches, as in `self.angles`, is read anew at each call like an argument."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.weights: list[Tensor] = []
        super().__init__(function)

    def _visit_array(self, array: Any) -> None:
        if isinstance(array, nn.Parameter):
            self.weights.append(array)
        else:
            super()._visit_array(array)


class GateTrace:
    """Raises if a trace can't be shown to repeat the function. `tensors` are the arrays in (args, kwargs)."""

    def __init__(self, qnode: qml.QNode, arguments: Any, tensors: Sequence[Tensor]) -> None:
        self.outside = _OutsideButForWeights(qnode.func)
        tracer, weights = Tracer(), self.outside.weights
        self.arguments = [tracer.watch(tensor, per_row=False) for tensor in (*tensors, *weights)]
        tracer.values |= dict(zip(map(id, weights), self.arguments[len(tensors) :], strict=True))
        examples = (value.example for value in self.arguments)
        arguments = replaced(Tensor | np.ndarray | np.floating, lambda _: next(examples), arguments)
        trainable = [weight.requires_grad_(False) for weight in weights if weight.requires_grad]
        try:
            with random_streams_restored():
                streams = random_streams()
                with tracer.recording():
                    recording = record_call(qnode, *arguments)
                is_random = random_streams() != streams or any(map(is_unseeded, recording.tape.operations))
        finally:
            for weight in trainable:
                weight.requires_grad_()
        if tracer.obstacle or is_random or self.outside.changed():
            raise UnsupportedError(
                tracer.obstacle or "the circuit is random, or changes values outside itself"
            )
        self.form, parameters = split_off_parameters(recording, qnode)
        self.dtype = as_table(parameters).dtype

        # Each entry of the table is offset + scale * (an entry of the sources, laid end to end).
        starts: dict[Value, int] = {}
        parts: tuple[list[Any], ...] = [], [], []
        for parameter, rows in parameters:
            if (affine := _as_affine(parameter, tracer)) is None:
                constant = as_table([(parameter, rows)], torch.float64)
                entries = torch.zeros_like(constant), torch.zeros_like(constant), constant
            else:
                start = starts.setdefault(affine.source, sum(each.example.numel() for each in starts))
                entries = affine.positions + start, affine.scale, affine.offset
            for part, entry in zip(parts, entries, strict=True):
                part.append((entry, rows))
        if not starts:
            raise UnsupportedError("the circuit gets no tensor")
        self.sources, device = list(starts), next(iter(starts)).example.device
        self.calls = calls_behind(self.sources)
        self.positions = as_table(parts[0], torch.int64).flatten().to(device)
        self.scale, self.offset = (as_table(part, self.dtype).to(device) for part in parts[1:])
        self.only_picks = bool((self.scale == 1).all() and not self.offset.any())

    def __call__(self, *tensors: Tensor) -> Tensor:
        known = dict(zip(self.arguments, (*tensors, *self.outside.weights), strict=True))
        for call in self.calls:
            known[call] = call.compute(known.__getitem__)
        entries = torch.cat([known[source].flatten() for source in self.sources]).to(self.dtype)
        table = entries.index_select(0, self.positions).view(self.scale.shape)
        return table if self.only_picks else torch.addcmul(self.offset, table, self.scale)


def _as_affine(parameter: Any, tracer: Tracer) -> Affine | None:
    """None for a constant."""
    value = tracer.values.get(id(parameter))
    if id(parameter) in tracer.amplitudes:
        raw, padding, rule = tracer.amplitudes[id(parameter)][1]
        arguments = raw, parameter.shape[-1], padding, rule == NORMALISE
        value = Value(parameter, False, _as_amplitudes, (arguments, {}))
    if isinstance(parameter, Tensor) and parameter.is_complex():
        raise UnsupportedError("the circuit computes a complex gate parameter")
    return None if value is None else value.affine


def _as_amplitudes(raw: Tensor, width: int, padding: float, normalises: bool) -> Tensor:
    """What an amplitude embedding does first. An all-zero row gives NaN, but spoils no gradient."""
    padded = nn.functional.pad(raw, (0, width - raw.shape[-1]), value=padding)
    if not normalises:
        return padded
    norms = padded.norm(dim=-1, keepdim=True)
    return torch.where(norms > 0, padded / torch.where(norms > 0, norms, 1), torch.nan)
