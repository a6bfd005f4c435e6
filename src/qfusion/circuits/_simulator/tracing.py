"""Watches a circuit run once, to learn how each gate parameter follows from the inputs and weights."""

import contextlib
import inspect
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pennylane as qml
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from qfusion.circuits._simulator.nesting import leaves, replaced
from qfusion.circuits._simulator.program import AS_GIVEN, NORMALISE, REQUIRE_UNIT_NORM
from qfusion.circuits._simulator.tapes import UnsupportedError, exclusive_pennylane

# These tell a circuit nothing about the numbers in a tensor.
_METADATA = {"shape", "size", "dim", "ndim", "ndimension", "__len__", "numel", "nelement", "dtype", "device"}
_METADATA |= {"requires_grad", "is_complex", "is_floating_point", "is_cuda", "is_sparse", "__hash__"}
_MOVES = {"__getitem__", "reshape", "view", "flatten", "ravel", "squeeze", "unsqueeze", "select", "narrow"}
_MOVES |= {"T", "t", "transpose", "permute", "unbind", "split", "chunk", "flip", "roll", "repeat", "expand"}
_MOVES |= {"clone", "contiguous"}
_SHIFTS = {"add", "__add__", "__radd__", "sub", "subtract", "__sub__", "__rsub__", "rsub"}
_SCALINGS = {"mul", "multiply", "__mul__", "__rmul__", "neg", "negative", "__neg__"}
_DIVISIONS = {"div", "divide", "true_divide", "__truediv__"}
_IN_PLACE = {"__setitem__", "__set__", "__iadd__", "__isub__", "__imul__", "__idiv__", "__itruediv__"}
_IN_PLACE |= {"__ifloordiv__", "__imod__", "__ipow__", "__iand__", "__ior__", "__ixor__"}


class Affine(NamedTuple):
    """A tensor written as offset + scale * source.flatten()[positions], which the kernel evaluates itself."""

    source: "Value"
    positions: Tensor
    scale: Tensor
    offset: Tensor


@dataclass(eq=False)
class Value:
    """A tensor that depends on inputs or weights, and the torch call that made it (none for those two)."""

    example: Tensor
    per_row: bool
    function: Any = None
    arguments: Any = ((), {})  # positional and named, with a Value in place of each traced tensor
    result_index: int = 0

    @cached_property
    def parents(self) -> list["Value"]:
        return [leaf for leaf in leaves(self.arguments) if isinstance(leaf, Value)]

    def compute(self, lookup: Callable[["Value"], Tensor]) -> Tensor:
        """Repeat the call, with `lookup` supplying the parents."""
        positional, named = replaced(Value, lookup, self.arguments)
        result = self.function(*positional, **named)
        return result if isinstance(result, Tensor) else result[self.result_index]

    def is_replayable(self) -> bool:
        """False for a call that is random, or whose shape depends on the data. `vmap` refuses both."""
        if self._only_moves() or self._only_scales_or_shifts():
            return True

        def replay(*parents: Tensor) -> Tensor:
            return self.compute(dict(zip(self.parents, parents, strict=True)).__getitem__)

        try:
            torch.vmap(replay)(*(torch.stack([parent.example] * 2) for parent in self.parents))
        except (RuntimeError, TypeError, ValueError, IndexError):
            return False
        return True

    @cached_property
    def affine(self) -> Affine:
        if self._only_moves():
            source, *parts = self.parents[0].affine
            # `view` may refuse these tensors, whose strides need not be those of the example.
            with contextlib.suppress(RuntimeError):
                return Affine(source, *map(self._call_on, parts))
        elif self._only_scales_or_shifts():
            source, positions, scale, offset = self.parents[0].affine
            # One more axis, because torch would round a lone float64 to the precision of a constant vector.
            slope = self._call_on(scale[None]) - self._call_on(torch.zeros_like(scale)[None])
            parts = [part.reshape(self.example.shape) for part in (slope, self._call_on(offset[None]))]
            return Affine(source, positions.broadcast_to(self.example.shape), *parts)
        positions = torch.arange(self.example.numel()).reshape(self.example.shape)
        ones = torch.ones(self.example.shape, dtype=torch.float64)
        return Affine(self, positions, ones, torch.zeros_like(ones))

    def _call_on(self, parent: Tensor) -> Tensor:
        return self.compute(lambda _: parent)

    def _has_one_real_parent(self) -> bool:
        real = all(value.example.is_floating_point() for value in (self, *self.parents))
        return real and len(self.parents) == 1 and not self.arguments[1]

    def _only_moves(self) -> bool:
        if _name(self.function) not in _MOVES or not self._has_one_real_parent():
            return False
        return self.arguments[0][0] is self.parents[0] and self.example.dtype == self.parents[0].example.dtype

    def _only_scales_or_shifts(self) -> bool:
        name = _name(self.function)
        if name not in _SHIFTS | _SCALINGS | _DIVISIONS or not self._has_one_real_parent():
            return False
        return name not in _DIVISIONS or self.arguments[0][0] is self.parents[0]


class Amplitudes(NamedTuple):
    """The argument of an amplitude embedding, before padding and normalising."""

    value: Any  # a `Value`, or the columns of a table
    padding: float
    norm_rule: int


def _name(function: Any) -> str:
    name = getattr(function, "__name__", "")
    return function.__self__.__name__ if name == "__get__" else name


class Tracer(TorchFunctionMode):
    """Records the torch calls on traced tensors, and notes the first thing that a replay would miss.

    It notes rather than raises, because a circuit or PennyLane might catch the exception and carry on.
    """

    def __init__(self) -> None:
        super().__init__()
        self.values: dict[int, Value] = {}  # by id of the example, which the Value keeps alive
        self.amplitudes: dict[int, tuple[Tensor, Amplitudes]] = {}
        self.obstacle: str | None = None
        self.read_inputs = False  # whether Python code saw the numbers in an input
        self._paused = False

    def watch(self, tensor: Tensor, *, per_row: bool) -> Value:
        value = Value(tensor.detach().clone(), per_row)
        self.values[id(value.example)] = value
        return value

    def note(self, obstacle: str) -> None:
        self.obstacle = self.obstacle or obstacle

    def angle(self, parameter: Any) -> Value | float:
        return self.values.get(id(parameter)) or float(np.reshape(qml.math.toarray(parameter), ()))

    def first_state(self, op: qml.StatePrep) -> Amplitudes | tuple[complex, ...]:
        if id(op.data[0]) in self.amplitudes:
            return self.amplitudes[id(op.data[0])][1]
        return tuple(np.ravel(qml.math.toarray(op.data[0])).astype(complex))

    def check_decomposable(self, op: qml.operation.Operator) -> None:
        """Any gate may be opened, since the tracer sees what its decomposition does with the angles."""
        if self.obstacle:
            raise UnsupportedError(self.obstacle)

    @contextlib.contextmanager
    def recording(self) -> Iterator[None]:
        with exclusive_pennylane(), self._amplitudes_deferred(), self:
            yield

    @contextlib.contextmanager
    def _amplitudes_deferred(self) -> Iterator[None]:
        """PennyLane branches on the norm of the amplitudes. The kernel makes that check for every row.

        This needs a private method. Without it the tracer sees the branch, and the trace is not used.
        """
        original = vars(qml.StatePrep).get("_preprocess")
        expected = ["state", "wires", "pad_with", "normalize", "validate_norm"]
        if not isinstance(original, staticmethod) or list(inspect.signature(original).parameters) != expected:
            yield
            return

        def defer(state: Any, wires: Any, pad_with: Any, normalize: bool, validate_norm: bool) -> Any:
            value = self.values.get(id(state))
            if value is None or value.example.is_complex() or isinstance(pad_with, complex | Tensor):
                return original(state, wires, pad_with, normalize, validate_norm)
            self._paused = True
            try:
                result = original(state, wires, pad_with, normalize, validate_norm).clone()
            finally:
                self._paused = False
            rule = REQUIRE_UNIT_NORM if validate_norm else AS_GIVEN
            rule = NORMALISE if normalize or pad_with is not None else rule
            self.amplitudes[id(result)] = result, Amplitudes(value, pad_with or 0.0, rule)
            return result

        qml.StatePrep._preprocess = staticmethod(defer)
        try:
            yield
        finally:
            qml.StatePrep._preprocess = original

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs, name = kwargs or {}, _name(function)
        if self._paused or name in _METADATA:
            return function(*args, **kwargs)
        given = leaves((args, kwargs))
        tensors = [leaf for leaf in given if isinstance(leaf, Tensor)]
        bounds = [end for s in given if isinstance(s, slice) for end in (s.start, s.stop, s.step)]
        if any(id(bound) in self.values for bound in bounds):
            self.read_inputs = True
            self.note("the circuit takes a slice whose length depends on the data")
        if any(tensor.requires_grad for tensor in tensors):
            self.note("the circuit uses a trainable tensor that is not one of its arguments")
        if any(id(tensor) in self.amplitudes for tensor in tensors):
            self.note("the circuit has an amplitude embedding that is not its first operation")
        parents = [self.values[id(tensor)] for tensor in tensors if id(tensor) in self.values]
        if not parents:
            return function(*args, **kwargs)

        arguments = replaced(Tensor, lambda t: self.values.get(id(t)) or t.clone(), (args, kwargs))
        stream = torch.get_rng_state()
        result = function(*args, **kwargs)
        is_random = not torch.equal(stream, torch.get_rng_state())
        per_row = any(parent.per_row for parent in parents)
        results = list(result) if isinstance(result, tuple | list) else [result]
        is_in_place_method = name in _IN_PLACE or (name.endswith("_") and not name.endswith("__"))
        in_place = is_in_place_method or "out" in kwargs or kwargs.get("inplace")
        if in_place:
            self.note(f"the circuit edits a tensor in place ({name})")
        elif is_random:
            self.note("the circuit draws random numbers")
        elif not torch.is_grad_enabled():
            self.note("the circuit switches gradients off, or uses its own autograd function")
        elif not all(isinstance(item, Tensor) for item in results):
            self.read_inputs |= per_row
            self.note(f"the circuit reads the value of {'an input' if per_row else 'a weight'} ({name})")
        for index, item in enumerate(results):
            # A call such as `constant.to(inputs)` may hand back its own argument.
            if isinstance(item, Tensor) and not any(item is tensor for tensor in tensors):
                value = self.values[id(item)] = Value(item, per_row, function, arguments, index)
                if not (self.read_inputs or in_place or is_random or value.is_replayable()):
                    self.read_inputs |= per_row
                    self.note(f"the circuit calls {name}, whose course depends on the data or on chance")
        return result
